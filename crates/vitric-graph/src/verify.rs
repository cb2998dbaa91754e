//! Checks what [`Op`] states: each node's types, and that every value and symbol is defined around its use.
//!
//! A bound that only a guard or a run-time check establishes is an error only where it provably fails.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use vitric_size::{Size, Symbol, volume};
use vitric_text::TextOp;

use crate::builder::text_types;
use crate::facts::{prove_at_most, prove_equal};
use crate::{
    BOX_NUMBERS, Combine, DType, Definition, Forest, Graph, Loop, MapOp, Node, NodeId, Op, Order, RegionId, Source,
    TensorType, Value, View,
};

type Check = Result<(), &'static str>;

fn require(holds: bool, otherwise: &'static str) -> Check {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl vitric_pass::Ir for Graph {
    fn draw(&self) -> Option<vitric_pass::Drawing> {
        Some(crate::draw::draw(self))
    }

    fn verify(&self) -> Result<(), String> {
        let order = Order::new(self);
        let mut scopes = Scopes::new(self, &order);
        for &id in &order.nodes {
            let node = &self.nodes[id];
            scopes.node(id).and_then(|()| check_types(self, node)).map_err(|fault| {
                let list = |values: &[Value]| values.iter().map(|&it| self.ty(it).to_string()).collect::<Vec<_>>();
                let (from, to) = (list(&node.operands).join(", "), list(&node.results).join(", "));
                format!("{id} {}, {} from ({from}) to ({to}): {fault}", node.origin, node.op)
            })?;
        }
        scopes.region(Graph::TOP).map_err(|fault| format!("the top level: {fault}"))
    }
}

struct Scopes<'a> {
    graph: &'a Graph,
    done: EntitySet<NodeId>,
    definers: FxHashMap<Symbol, NodeId>,
}

impl<'a> Scopes<'a> {
    fn new(graph: &'a Graph, order: &Order) -> Self {
        let defined = order.nodes.iter().flat_map(|&id| graph.nodes[id].op.defines().map(move |symbol| (symbol, id)));
        Self { graph, done: EntitySet::new(), definers: defined.collect() }
    }

    fn node(&mut self, id: NodeId) -> Check {
        let (graph, node) = (self.graph, &self.graph.nodes[id]);
        node.operands.iter().try_for_each(|&operand| self.value(operand, node.region))?;
        for size in node.op.sizes().chain(node.results.iter().flat_map(|&result| &graph.ty(result).shape)) {
            self.size(size, node.region)?;
        }
        for region in node.op.regions() {
            require(graph.regions[region].parent == Some(node.region), "its region belongs elsewhere")?;
            self.region(region)?;
        }
        let owns = |symbol| self.definers[&symbol] == id && graph.facts.source(symbol) == Source::Computed;
        require(node.op.defines().all(owns), "it defines a symbol that has another source")?;
        self.done.insert(id);
        Ok(())
    }

    fn region(&self, id: RegionId) -> Check {
        let region = &self.graph.regions[id];
        require(region.effects.iter().all(|&it| self.graph.nodes[it].region == id), "an effect lies elsewhere")?;
        region.results.iter().try_for_each(|&result| self.value(result, id))
    }

    fn value(&self, value: Value, region: RegionId) -> Check {
        require(self.graph.encloses(self.graph.region_of(value), region), "it reads a value that is out of scope")?;
        let ready = !matches!(self.graph.definition(value), Definition::Result(node) if !self.done.contains(node));
        require(ready, "it depends on itself")
    }

    fn size(&self, size: &Size, region: RegionId) -> Check {
        require(self.graph.facts.is_current(size), "a size mentions a symbol that has been replaced")?;
        let mut defined = true;
        size.each_symbol(&mut |symbol| {
            let in_scope = |&id: &NodeId| self.graph.encloses(self.graph.nodes[id].region, region);
            defined &=
                self.graph.facts.source(symbol) != Source::Computed || self.definers.get(&symbol).is_some_and(in_scope);
        });
        require(defined, "a size mentions a symbol that is out of scope")
    }
}

fn check_types(graph: &Graph, node: &Node) -> Check {
    let types = |values: &[Value]| values.iter().map(|&value| graph.ty(value)).collect::<Vec<_>>();
    let (operands, results) = (types(&node.operands), types(&node.results));
    let is_scalar = |dtype| operands == [&TensorType::new(dtype, [])];
    require(
        results.iter().flat_map(|ty| &ty.shape).all(|size| may_be_ordered(&Size::ZERO, size)),
        "a size is negative",
    )?;
    match (&node.op, &results[..]) {
        (Op::Measure(_), []) => require(is_scalar(DType::I64), "expected an i64 scalar"),
        (Op::Assert(_), []) => require(is_scalar(DType::Bool), "expected a bool scalar"),
        (Op::If(it), _) => {
            require(is_scalar(DType::Bool), "expected a bool scalar")?;
            node.op.regions().map(|region| &graph.regions[region]).try_for_each(|branch| {
                require(branch.params.is_empty(), "a branch has parameters")?;
                require(arrive(&types(&branch.results), &results, &it.defines), "a branch gives other types")
            })
        }
        (Op::Loop(it), _) => {
            let body = &graph.regions[it.body];
            check_loop(graph, it, &operands, &types(&body.params), &types(&body.results), &results)
        }
        (op, [result]) => check_plain(op, &operands, result),
        _ => Err("it has the wrong number of results"),
    }
}

fn check_plain(op: &Op, operands: &[&TensorType], result: &TensorType) -> Check {
    let are_indices = |indices: &[&TensorType], of: &TensorType, like: &TensorType| {
        indices.len() == of.shape.len() && indices.iter().all(|it| it.dtype == DType::I64 && it.shape == like.shape)
    };
    let fits = match (op, operands) {
        (Op::Constant(tensor), []) => {
            tensor.ty() == *result && tensor.data.len() == tensor.shape.iter().product::<usize>() * result.dtype.bytes()
        }
        (Op::Size(_), []) => *result == TensorType::new(DType::I64, []),
        (Op::Iota, []) => result.dtype == DType::I64 && result.shape.len() == 1,
        (Op::Map(op), _) => operands.len() == op.arity() && map_fits(*op, operands, result),
        (Op::View(view @ View::Pad { .. }), [x, fill]) => {
            **fill == TensorType::new(x.dtype, []) && view_fits(view, x, result)
        }
        (Op::View(view), [x]) => !matches!(view, View::Pad { .. }) && view_fits(view, x, result),
        (Op::Reduce { combine, axes }, [x]) => {
            let kept = (0..x.shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| &x.shape[axis]);
            let axes_fit = axes.is_sorted_by(|a, b| a < b) && axes.iter().all(|&axis| axis < x.shape.len());
            axes_fit && kept.eq(&result.shape) && x.dtype == result.dtype && combine.accepts(x.dtype)
        }
        (Op::MatMul(_), [a, b]) => product_dtypes_fit(a, b, result) && matmul_fits(&a.shape, &b.shape, &result.shape),
        (Op::Conv(conv), [x, w]) => {
            product_dtypes_fit(x, w, result) && conv_fits(conv, &x.shape, &w.shape, &result.shape)
        }
        (Op::Gather, [x, indices @ ..]) => x.dtype == result.dtype && are_indices(indices, x, result),
        (Op::Scatter(combine), [x, updates, indices @ ..]) => {
            let combines = combine.is_none_or(|it| it.accepts(x.dtype));
            *x == result && updates.dtype == x.dtype && combines && are_indices(indices, x, updates)
        }
        (&Op::Concat { axis }, [_, ..]) => {
            let alike = |part: &&TensorType| {
                let same = |(at, (a, b)): (usize, (&Size, &Size))| at == axis || a == b;
                is_like(part, result) && part.shape.iter().zip(&result.shape).enumerate().all(same)
            };
            let total = || operands.iter().map(|part| &part.shape[axis]).sum::<Size>();
            axis < result.shape.len() && operands.iter().all(alike) && total() == result.shape[axis]
        }
        (Op::Scan { combine, axis }, [x]) => *x == result && *axis < x.shape.len() && combine.accepts(x.dtype),
        (Op::Sort { axis, .. }, [x]) => {
            let others_agree = || (0..x.shape.len()).all(|it| it == *axis || x.shape[it] == result.shape[it]);
            result.dtype == DType::I64 && *axis < x.shape.len() && x.shape.len() == result.shape.len() && others_agree()
        }
        (Op::Suppress, [scores, numbers @ ..]) if numbers.len() == BOX_NUMBERS => {
            let ([batch, classes, boxes], [rows @ .., _]) = (&scores.shape[..], &result.shape[..]) else {
                return Err("its scores need three axes");
            };
            let fits = |it: &&TensorType| it.dtype == numbers[0].dtype && it.shape.iter().eq([batch, boxes]);
            let are_floats = scores.dtype.is_float() && matches!(numbers[0].dtype, DType::F32 | DType::F64);
            result.dtype == DType::I64 && rows.iter().eq([batch, classes]) && are_floats && numbers.iter().all(fits)
        }
        (Op::Walk(combine), [keys, tables @ ..]) if let Ok(tables) = tables.try_into() => {
            *combine != Combine::Mul && walk_fits(keys, Forest::from_tables(tables), result)
        }
        (Op::Text(op), [_] | [_, _]) => text_fits(op, operands, result),
        _ => return Err("it has the wrong number of operands"),
    };
    require(fits, "its types do not fit the operation")
}

fn walk_fits(keys: &TensorType, forest: Forest<&TensorType>, result: &TensorType) -> bool {
    let Forest { roots, depths, links, columns, leaves } = forest;
    let ([rows, _], [groups, _], [_], [_, width]) =
        (&keys.shape[..], &roots.shape[..], &links.shape[..], &leaves.shape[..])
    else {
        return false;
    };
    [keys.dtype, roots.dtype, links.dtype] == [DType::U32, DType::U32, DType::U64]
        && (roots, &links.shape) == (depths, &columns.shape)
        && matches!((columns.dtype, leaves.dtype), (DType::U8 | DType::U16 | DType::U32, DType::F32 | DType::F64))
        && result.dtype == leaves.dtype
        && result.shape.iter().eq([rows, groups, width])
}

fn text_fits(op: &TextOp, operands: &[&TensorType], result: &TensorType) -> bool {
    let (takes, gives) = text_types(op);
    let (first, last) = (&operands[0].shape[..], &operands[operands.len() - 1].shape[..]);
    let are_pairs = |shape: &[Size], of: &[Size]| shape.split_last() == Some((&2.into(), of));
    let shape_fits = match op {
        TextOp::Split(_) => are_pairs(&result.shape, first),
        TextOp::Pieces => last.is_empty() && result.shape.split_last().is_some_and(|(_, rows)| are_pairs(first, rows)),
        _ => first == last && first == result.shape,
    };
    shape_fits && result.dtype == gives && operands.iter().map(|it| &it.dtype).eq(&takes)
}

fn map_fits(op: MapOp, operands: &[&TensorType], result: &TensorType) -> bool {
    let (conditions, data) = operands.split_at(usize::from(op == MapOp::Select));
    let dtype = data[0].dtype;
    let result_fits = match op {
        MapOp::Cast => op.accepts(result.dtype),
        MapOp::Narrow => result.dtype.is_half(),
        MapOp::Bitcast => op.accepts(result.dtype) && dtype.bytes() == result.dtype.bytes(),
        _ => result.dtype == if op.is_comparison() { DType::Bool } else { dtype },
    };
    result_fits
        && op.accepts(dtype)
        && conditions.iter().all(|it| it.dtype == DType::Bool)
        && data.iter().all(|it| it.dtype == dtype)
        && operands.iter().all(|it| it.shape == result.shape)
}

fn view_fits(view: &View, x: &TensorType, result: &TensorType) -> bool {
    let (from, to, rank) = (&x.shape, &result.shape, x.shape.len());
    let shape_fits = match view {
        View::Reshape => prove_equal(&volume(from), &volume(to)) != Some(false),
        View::Transpose(order) => {
            let is_order = order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
            is_order && order.iter().map(|&axis| &from[axis]).eq(to)
        }
        View::Broadcast => to.len() == rank && from.iter().zip(to).all(|(from, to)| from == to || from.is(1)),
        View::Slice { starts, steps } => {
            let in_range = |axis: usize| {
                let ends = [starts[axis].clone(), &starts[axis] + (&to[axis] - 1) * &steps[axis]];
                let within = |it: &Size| may_be_ordered(&Size::ZERO, it) && may_be_ordered(&(it + 1), &from[axis]);
                // A loop over the rows of an empty axis has this slice in a body that never runs.
                let never_runs = from[axis].is(0) && starts[axis].known().is_none();
                never_runs || !to[axis].at_least(1) || ends.iter().all(within)
            };
            [to.len(), starts.len(), steps.len()] == [rank; 3] && (0..rank).all(in_range)
        }
        View::Pad { before } => to.len() == rank && before.len() == rank,
        View::Windows { strides, dilations } => rank.checked_sub(strides.len()).is_some_and(|outer| {
            to.len() == rank + strides.len()
                && from[..outer] == to[..outer]
                && windows_fit(&from[outer..], &to[outer..rank], &to[rank..], strides, dilations)
        }),
    };
    shape_fits && x.dtype == result.dtype
}

fn windows_fit(space: &[Size], places: &[Size], taps: &[Size], strides: &[i64], dilations: &[i64]) -> bool {
    let fits = |axis: usize| {
        let reach = (&places[axis] - 1) * strides[axis] + (&taps[axis] - 1) * dilations[axis] + 1;
        strides[axis] >= 1
            && dilations[axis] >= 1
            && (!places[axis].at_least(1) || may_be_ordered(&reach, &space[axis]))
    };
    [places.len(), taps.len(), strides.len(), dilations.len()] == [space.len(); 4] && (0..space.len()).all(fits)
}

fn product_dtypes_fit(a: &TensorType, b: &TensorType, result: &TensorType) -> bool {
    let plain = (a.dtype.is_integer() || matches!(a.dtype, DType::F32 | DType::F64)) && a.dtype == result.dtype;
    let widens = matches!((a.dtype, b.dtype), (DType::I16, DType::I16) | (DType::I8 | DType::U8, DType::I8));
    (plain && a.dtype == b.dtype) || (widens && result.dtype == DType::I32)
}

fn matmul_fits(a: &[Size], b: &[Size], result: &[Size]) -> bool {
    match (a, b, result) {
        ([a_batch @ .., m, k], [b_batch @ .., b_k, n], [batch @ .., rows, columns]) => {
            a_batch == batch && b_batch == batch && (m, k, n) == (rows, b_k, columns)
        }
        _ => false,
    }
}

fn conv_fits(conv: &crate::Conv, x: &[Size], weights: &[Size], result: &[Size]) -> bool {
    match (x, weights, result) {
        ([batch, channels, space @ ..], [filters, per_group, taps @ ..], [images, features, places @ ..]) => {
            (batch, filters) == (images, features)
                && conv.groups >= 1
                && *channels == per_group * conv.groups
                && filters.known().is_none_or(|filters| filters % conv.groups == 0)
                && windows_fit(space, places, taps, &conv.strides, &conv.dilations)
        }
        _ => false,
    }
}

fn check_loop(
    graph: &Graph,
    op: &Loop,
    first: &[&TensorType],
    params: &[&TensorType],
    given: &[&TensorType],
    results: &[&TensorType],
) -> Check {
    require(given.len() == results.len() && params.len() <= given.len(), "its body gives too many or too few results")?;
    let ((next, emitted), (last, stacked)) = (given.split_at(params.len()), results.split_at(params.len()));
    require(arrive(first, params, &op.defines), "its operands do not fit its state")?;
    require(arrive(next, params, &op.defines) && last == params, "its state changes type")?;
    require(!op.conditional || params.first() == Some(&&TensorType::new(DType::Bool, [])), "it has no condition")?;
    let rows = op.limit.clone().filter(|_| !op.conditional).unwrap_or_else(|| graph.facts.size(op.trips));
    emitted.iter().zip(stacked).try_for_each(|(row, all)| {
        require(all.shape.first() == Some(&rows), "a stacked result has the wrong number of rows")?;
        require(arrive(&[row], &[&TensorType::new(all.dtype, &all.shape[1..])], &op.defines), "a row has another type")
    })
}

/// Whether values of these types may take places of those, where the symbols in `open` take any size.
fn arrive(values: &[&TensorType], places: &[&TensorType], open: &[Symbol]) -> bool {
    let is_open =
        |size: &Size| size.as_var().is_some() && open.iter().any(|&it| size.mentions(vitric_size::Name::Symbol(it)));
    let fits = |(value, place): (&&TensorType, &&TensorType)| {
        is_like(value, place) && value.shape.iter().zip(&place.shape).all(|(own, size)| own == size || is_open(size))
    };
    values.len() == places.len() && values.iter().zip(places).all(fits)
}

fn is_like(a: &TensorType, b: &TensorType) -> bool {
    a.dtype == b.dtype && a.shape.len() == b.shape.len()
}

fn may_be_ordered(low: &Size, high: &Size) -> bool {
    prove_at_most(low, high) != Some(false)
}
