//! Checks, branches and loops. A closure builds each region, through the same builder.

use vitric_size::{Size, Symbol};

use crate::{Builder, DType, Error, If, Loop, Op, RegionId, Result, TensorType, Value};

impl Builder<'_> {
    /// Fails the run with this message unless a `Bool` with one element holds.
    pub fn assert(&self, condition: Value, message: &str) -> Result<()> {
        let node = self.push_node(Op::Assert(message.into()), &[self.condition(condition)?], []);
        self.graph.borrow_mut().regions[self.region.get()].effects.push(node);
        Ok(())
    }

    /// Builds both branches, which must give the same types and ranks. Sizes on which they differ become symbols.
    pub fn if_else<E: From<Error>>(
        &self,
        condition: Value,
        then: impl FnOnce() -> Result<Vec<Value>, E>,
        otherwise: impl FnOnce() -> Result<Vec<Value>, E>,
    ) -> Result<Vec<Value>, E> {
        let (then, otherwise) = (self.branch(then)?, self.branch(otherwise)?);
        Ok(self.join(condition, then, otherwise)?)
    }

    /// A region for [`Builder::join`].
    pub fn branch<E>(&self, build: impl FnOnce() -> Result<Vec<Value>, E>) -> Result<RegionId, E> {
        let region = self.graph.borrow_mut().add_region(self.region.get());
        self.extend_branch(region, |_| build())?;
        Ok(region)
    }

    /// Builds more in a branch that is not yet joined, from its results so far to new ones.
    pub fn extend_branch<E>(
        &self,
        region: RegionId,
        build: impl FnOnce(&[Value]) -> Result<Vec<Value>, E>,
    ) -> Result<(), E> {
        let so_far = self.results(region);
        let results = self.within(region, || build(&so_far))?;
        self.graph.borrow_mut().regions[region].results = results;
        Ok(())
    }

    /// As [`Builder::if_else`], for branches that are already built.
    pub fn join(&self, condition: Value, then: RegionId, otherwise: RegionId) -> Result<Vec<Value>> {
        let condition = self.condition(condition)?;
        let (firsts, seconds) = (self.results(then), self.results(otherwise));
        ensure!(firsts.len() == seconds.len(), "the branches give {} and {} results", firsts.len(), seconds.len());
        let mut merged: Vec<((Size, Size), Symbol)> = Vec::new();
        let mut types = Vec::new();
        for (&first, &second) in firsts.iter().zip(&seconds) {
            let (mut ty, other) = (self.ty(first), self.ty(second));
            ensure!(ty.dtype == other.dtype, "the branches must agree in type: found {ty} and {other}");
            if ty.shape.len() != other.shape.len() {
                self.need_value(condition);
                return Err(self.lacking(format!("the branches must agree in rank: found {ty} and {other}")));
            }
            for (size, other) in ty.shape.iter_mut().zip(other.shape).filter(|(size, other)| *size != other) {
                let least = size.range().0.min(other.range().0).max(0);
                *size = self.symbol_for(&mut merged, (size.clone(), other), least);
            }
            types.push(ty);
        }
        let defines = merged.into_iter().map(|(_, symbol)| symbol).collect();
        Ok(self.push_many(Op::If(If { then, otherwise, defines }), &[condition], types))
    }

    /// Runs `body` at most `limit` times and, if `conditional`, only while the first state holds. It takes the trip's
    /// number and the state, and gives the next state followed by what the trip emits. The result is the last state,
    /// followed by what was emitted, stacked.
    ///
    /// `body` is built anew whenever it turns out to change a size of the state.
    pub fn repeat<E: From<Error>>(
        &self,
        limit: Option<Size>,
        conditional: bool,
        state: &[Value],
        mut body: impl FnMut(Size, &[Value]) -> Result<Vec<Value>, E>,
    ) -> Result<Vec<Value>, E> {
        let mut state = state.to_vec();
        if conditional {
            state[0] = self.condition(state[0])?;
        }
        let limit = limit.map(|limit| self.resolve(limit).maximum(0));
        let mut varying = Vec::new();
        loop {
            let mut op = self.open_loop(limit.clone(), conditional, &state, &varying);
            let params = self.graph().regions[op.body].params.clone();
            self.extend_branch(op.body, |_| {
                self.notes.borrow_mut().trips.push(op.trips);
                let results = body(self.symbol_size(op.trips), &params);
                self.notes.borrow_mut().trips.pop();
                let mut results = results?;
                if let Some(first) = results.first_mut().filter(|_| conditional) {
                    *first = self.condition(*first)?;
                }
                Ok::<_, E>(results)
            })?;
            let changed = self.changed_sizes(&params, &self.results(op.body), &varying)?;
            if changed.is_empty() {
                let types = self.loop_types(&mut op, &params);
                types.iter().try_for_each(|ty| self.check_extent(&ty.shape))?;
                return Ok(self.push_many(Op::Loop(op), &state, types));
            }
            varying.extend(changed);
        }
    }

    /// The trip number of each loop around the nodes that are built now, outermost first.
    pub fn enclosing_trips(&self) -> Vec<Size> {
        let trips = self.notes.borrow().trips.clone();
        trips.into_iter().map(|symbol| self.symbol_size(symbol)).collect()
    }

    /// `varying` lists the state's number and the axis for each size that changes.
    fn open_loop(&self, limit: Option<Size>, conditional: bool, state: &[Value], varying: &[(usize, usize)]) -> Loop {
        let around = self.region.get();
        let body = self.graph.borrow_mut().add_region(around);
        let trips = self.new_symbol(0, if conditional || limit.is_none() { around } else { body });
        let defines: Vec<Symbol> = varying.iter().map(|_| self.new_symbol(0, around)).collect();
        let mut types: Vec<TensorType> = state.iter().map(|&value| self.ty(value)).collect();
        for (&(number, axis), &symbol) in varying.iter().zip(&defines) {
            types[number].shape[axis] = self.symbol_size(symbol);
        }
        for ty in types {
            let param = self.graph.borrow_mut().add_param(body, ty);
            self.notes.borrow_mut().unknowable.insert(param);
        }
        Loop { body, limit, conditional, trips, defines }
    }

    fn changed_sizes(&self, state: &[Value], next: &[Value], known: &[(usize, usize)]) -> Result<Vec<(usize, usize)>> {
        ensure!(next.len() >= state.len(), "a loop with {} states gives only {} results", state.len(), next.len());
        let mut changed = Vec::new();
        for (number, (&before, &after)) in state.iter().zip(next).enumerate() {
            let (before, after) = (self.ty(before), self.ty(after));
            ensure!(
                before.dtype == after.dtype && before.shape.len() == after.shape.len(),
                "a loop's state must keep its type and rank: found {before} and {after}"
            );
            let axes = (0..before.shape.len()).filter(|&axis| before.shape[axis] != after.shape[axis]);
            changed.extend(axes.map(|axis| (number, axis)).filter(|place| !known.contains(place)));
        }
        Ok(changed)
    }

    fn loop_types(&self, op: &mut Loop, params: &[Value]) -> Vec<TensorType> {
        let rows = op.limit.clone().filter(|_| !op.conditional).unwrap_or_else(|| self.symbol_size(op.trips));
        let mut types: Vec<TensorType> = params.iter().map(|&param| self.ty(param)).collect();
        let mut of_rows = Vec::new();
        for &emitted in &self.results(op.body)[params.len()..] {
            let mut ty = self.ty(emitted);
            for size in &mut ty.shape {
                let mut changes = !self.is_in_scope(size);
                size.each_symbol(&mut |symbol| changes |= symbol == op.trips || op.defines.contains(&symbol));
                if changes {
                    *size = self.symbol_for(&mut of_rows, size.clone(), 0);
                }
            }
            ty.shape.insert(0, rows.clone());
            types.push(ty);
        }
        op.defines.extend(of_rows.into_iter().map(|(_, symbol)| symbol));
        types
    }

    /// One new symbol for each different key.
    fn symbol_for<K: PartialEq>(&self, made: &mut Vec<(K, Symbol)>, key: K, least: i64) -> Size {
        let at = made.iter().position(|(other, _)| *other == key).unwrap_or_else(|| {
            made.push((key, self.new_symbol(least, self.region.get())));
            made.len() - 1
        });
        self.symbol_size(made[at].1)
    }

    pub(super) fn within<T>(&self, region: RegionId, build: impl FnOnce() -> T) -> T {
        let around = self.region.replace(region);
        let built = build();
        self.region.set(around);
        built
    }

    fn results(&self, region: RegionId) -> Vec<Value> {
        self.graph().regions[region].results.clone()
    }

    fn push_many(&self, op: Op, operands: &[Value], types: Vec<TensorType>) -> Vec<Value> {
        let node = self.push_node(op, operands, types);
        self.graph().nodes[node].results.to_vec()
    }

    fn condition(&self, value: Value) -> Result<Value> {
        ensure!(self.dtype(value) == DType::Bool, "a condition must be bool, found {}", self.dtype(value));
        self.reshape(value, &[]).map_err(|_| Error(format!("a condition has one element, found {}", self.ty(value))))
    }
}
