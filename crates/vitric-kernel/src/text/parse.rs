//! Text to functions. Whether they make sense is for the verifier to say.

use cranelift_entity::PrimaryMap;
use vitric_pass::Origin;
use vitric_target::MatrixShape;

use super::names::Named;
use super::tokens::{Result, Tokens};
use crate::Opaque;
use crate::{Access, Block, Carried, Expr, Function, FunctionId, HostCall, Module, Scalar, Slot, Statement, Type};
use crate::{Collective, Matrix, Value, Values, Workgroup};

/// A value's number sizes a table, and nesting takes stack, so text may ask for only so much of each.
const MOST_VALUES: u32 = 1 << 22;
const DEEPEST_BLOCK: usize = 100;

/// Reads what a [`Module`] or a [`Function`] prints. Values keep their numbers.
pub fn parse(text: &str) -> Result<Module> {
    let mut parser = Parser { tokens: Tokens::new(text), types: PrimaryMap::new(), depth: 0 };
    let mut module = Module::default();
    while !parser.tokens.current.is_empty() {
        if parser.tokens.eat(&module.functions.next_key().to_string()) {
            parser.tokens.expect("=")?;
        }
        module.functions.push(parser.function()?);
    }
    Ok(module)
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    types: PrimaryMap<Value, Type>,
    depth: usize,
}

fn numbered(token: &str, prefix: &str) -> Option<u32> {
    token.strip_prefix(prefix)?.parse().ok().filter(|&number| number < MOST_VALUES)
}

fn constant(token: &str, scalar: Scalar) -> Option<u64> {
    if let Some(digits) = token.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok();
    }
    match scalar {
        Scalar::Bool => token.parse::<bool>().ok().map(u64::from),
        Scalar::I32 => token.parse::<i32>().ok().map(|number| u64::from(number as u32)),
        Scalar::I64 | Scalar::Ptr => token.parse::<i64>().ok().map(|number| number as u64),
        Scalar::F32 => token.parse::<f32>().ok().map(|number| number.to_bits().into()),
        Scalar::F64 => token.parse::<f64>().ok().map(f64::to_bits),
    }
}

impl Parser<'_> {
    fn function(&mut self) -> Result<Function> {
        self.tokens.expect("function")?;
        let name = self.tokens.quotation()?;
        let mut origin = Origin::default();
        if self.tokens.eat("@") {
            origin = self.enclosed("[", "]", |parser| parser.tokens.number())?.into_iter().collect();
        }
        let params = self.enclosed("(", ")", Self::typed)?;
        let (task, worker) = (self.after("task")?, self.after("worker")?);
        let workgroup = self.tokens.eat("threads").then(|| self.workgroup()).transpose()?;
        self.tokens.expect("{")?;
        let mut slots = PrimaryMap::<Slot, u32>::new();
        while self.tokens.eat(&slots.next_key().to_string()) {
            self.tokens.expect(":")?;
            slots.push(self.tokens.number()?);
            self.tokens.expect("bytes")?;
        }
        let body = self.rest_of_block()?;
        let types = std::mem::take(&mut self.types);
        Ok(Function { name, origin, params, task, worker, workgroup, body, types, slots, labels: Vec::new() })
    }

    fn workgroup(&mut self) -> Result<Workgroup> {
        let threads = self.tokens.number()?;
        if !self.tokens.eat("matrix") {
            return Ok(Workgroup { threads, matrix: None });
        }
        let shape = MatrixShape { rows: self.tokens.number()?, columns: self.next_byte()?, depth: self.next_byte()? };
        Ok(Workgroup { threads, matrix: Some(shape) })
    }

    fn next_byte(&mut self) -> Result<u8> {
        self.tokens.expect(",").and_then(|()| self.tokens.number())
    }

    fn next_matrix(&mut self) -> Result<Matrix> {
        let pointer = self.after(",")?;
        self.tokens.expect("stride")?;
        Ok(Matrix { pointer, stride: self.tokens.number()? })
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.tokens.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn enclosed<T>(&mut self, open: &str, close: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.tokens.expect(open)?;
        let items = if self.tokens.current == close { Vec::new() } else { self.list(item)? };
        self.tokens.expect(close)?;
        Ok(items)
    }

    /// A value is an `I64` until it is given a type.
    fn value(&mut self) -> Result<Value> {
        let number = self.tokens.take("a value such as `v7`", |token| numbered(token, "v"))?;
        while self.types.len() <= number as usize {
            self.types.push(Type::I64);
        }
        Ok(Value::from_u32(number))
    }

    fn after(&mut self, word: &str) -> Result<Value> {
        self.tokens.expect(word)?;
        self.value()
    }

    fn optional(&mut self, word: &str) -> Result<Option<Value>> {
        self.tokens.eat(word).then(|| self.value()).transpose()
    }

    fn typed(&mut self) -> Result<Value> {
        let value = self.value()?;
        self.tokens.expect(":")?;
        self.types[value] = self.tokens.take("a type", |token| {
            let (scalar, lanes) = token.split_once('x').unwrap_or((token, "1"));
            Some(Type { scalar: Scalar::named(scalar)?, lanes: lanes.parse().ok()? })
        })?;
        Ok(value)
    }

    fn block(&mut self) -> Result<Block> {
        if self.depth == DEEPEST_BLOCK {
            return Err(self.tokens.expected(&format!("blocks at most {DEEPEST_BLOCK} deep")));
        }
        self.tokens.expect("{")?;
        self.depth += 1;
        let block = self.rest_of_block();
        self.depth -= 1;
        block
    }

    fn rest_of_block(&mut self) -> Result<Block> {
        let mut block = Block::default();
        while !matches!(self.tokens.current, "yield" | "}") {
            block.statements.push(self.statement()?);
        }
        if self.tokens.eat("yield") {
            block.yields = self.list(Self::value)?.into();
        }
        self.tokens.expect("}")?;
        Ok(block)
    }

    fn statement(&mut self) -> Result<Statement> {
        if numbered(self.tokens.current, "v").is_some() {
            self.definition()
        } else if let Some(access) = self.access("store")? {
            Ok(Statement::Store(self.after(",")?, access))
        } else if let Some(locality) = self.tokens.take_if(Named::named) {
            self.address().map(|(pointer, offset)| Statement::Prefetch { pointer, offset, locality })
        } else if let Some(index) = self.optional("for")? {
            let (start, end) = (self.after("=")?, self.after("to")?);
            self.tokens.expect("step")?;
            Ok(Statement::For {
                index,
                start,
                end,
                step: self.tokens.number()?,
                carried: self.carried()?,
                body: self.block()?,
            })
        } else if self.tokens.eat("while") {
            let (carried, test) = (self.carried()?, self.block()?);
            self.tokens.expect("do")?;
            Ok(Statement::While { carried, test, body: self.block()? })
        } else if let Some(condition) = self.optional("if")? {
            let results =
                if self.tokens.eat("->") { self.enclosed("(", ")", Self::typed)?.into() } else { Values::new() };
            let then = self.block()?;
            let otherwise = if self.tokens.eat("else") { self.block()? } else { Block::default() };
            Ok(Statement::If { condition, then, otherwise, results })
        } else if let Some(condition) = self.optional("check")? {
            self.tokens.expect("else")?;
            Ok(Statement::Check { condition, status: self.tokens.number()? })
        } else if self.tokens.eat("launch") {
            let kernel =
                FunctionId::from_u32(self.tokens.take("a function such as `f0`", |token| numbered(token, "f"))?);
            let (arguments, host) = (self.enclosed("(", ")", Self::value)?, self.after("host")?);
            let tasks = self.optional("tasks")?;
            self.tokens.expect("status")?;
            Ok(Statement::Launch { host, kernel, arguments, tasks, status_base: self.tokens.number()? })
        } else if let Some(block) = self.optional("free")? {
            self.host_call(HostCall::Free { block })
        } else if self.tokens.eat("barrier") {
            Ok(Statement::Collective(Collective::Barrier))
        } else if self.tokens.eat("multiply_matrices") {
            let (sums, left, right) = (self.tokens.number()?, self.next_matrix()?, self.next_matrix()?);
            Ok(Statement::Collective(Collective::MultiplyMatrices { sums, left, right }))
        } else if self.tokens.eat("store_matrix") {
            Ok(Statement::Collective(Collective::StoreMatrix { sums: self.tokens.number()?, to: self.next_matrix()? }))
        } else {
            Err(self.tokens.expected("a statement"))
        }
    }

    fn definition(&mut self) -> Result<Statement> {
        let result = self.typed()?;
        self.tokens.expect("=")?;
        if let Some(access) = self.access("load")? {
            Ok(Statement::Load(result, access))
        } else if let Some(purpose) = self.tokens.take_if(Named::named) {
            let (previous, bytes) = (self.value()?, self.after(",")?);
            self.host_call(HostCall::Allocate { result, previous, bytes, purpose })
        } else if self.tokens.eat("clock") {
            self.host_call(HostCall::Clock { result })
        } else if let Some(request) = self.tokens.take_if(Named::named) {
            let words = self.value()?;
            self.host_call(HostCall::Request { result, request, words })
        } else if let Some(value) = self.optional("exchange")? {
            Ok(Statement::Collective(Collective::Exchange { result, value, bits: self.next_byte()? }))
        } else {
            Ok(Statement::Let(result, self.expr(self.types[result])?))
        }
    }

    fn host_call(&mut self, call: HostCall) -> Result<Statement> {
        Ok(Statement::Host { host: self.after("host")?, call })
    }

    fn expr(&mut self, ty: Type) -> Result<Expr> {
        let (name, unknown) = (self.tokens.current, self.tokens.expected("an operation"));
        self.tokens.advance();
        Ok(match name {
            "const" => Expr::Const(self.tokens.take("a constant of its type", |token| constant(token, ty.scalar))?),
            "mul_add" => Expr::MulAdd(self.value()?, self.after(",")?, self.after(",")?),
            "dot_pairs" => Expr::DotPairs(self.value()?, self.after(",")?, self.after(",")?),
            "dot_bytes" => Expr::DotBytes(self.value()?, self.after(",")?, self.after(",")?),
            "sign_bytes" => Expr::SignBytes(self.value()?, self.after(",")?),
            "permute" => Expr::Permute(self.value()?, self.after(",")?),
            "select" => Expr::Select(self.value()?, self.after(",")?, self.after(",")?),
            "offset" => Expr::Offset(self.value()?, self.after(",")?),
            "address" => Expr::Slot(Slot::from_u32(self.tokens.take("a slot", |token| numbered(token, "slot"))?)),
            "splat" => Expr::Splat(self.value()?),
            "pack" => Expr::Pack(self.list(Self::value)?.into()),
            "extract" => Expr::Extract(self.value()?, self.next_byte()?),
            "lane_numbers" => Expr::LaneNumbers,
            _ if let Some(op) = Opaque::parse(name) => Expr::Opaque(op, self.enclosed("(", ")", Self::value)?.into()),
            _ if let Some(left) = name.strip_prefix("dot_quads.").and_then(Named::named) => {
                Expr::DotQuads(left, self.value()?, self.after(",")?, self.after(",")?)
            }
            _ if let Some(op) = name.strip_prefix("fold.").and_then(Named::named) => Expr::Fold(op, self.value()?),
            _ if let Some(op) = name.strip_prefix("doubles.").and_then(Named::named) => {
                Expr::Doubles(op, self.list(Self::value)?.into())
            }
            _ if let Some(how) = Named::named(name) => Expr::Shuffle(how, self.value()?, self.after(",")?),
            _ if let Some(op) = Named::named(name) => Expr::Unary(op, self.value()?),
            _ if let Some(op) = Named::named(name) => Expr::Binary(op, self.value()?, self.after(",")?),
            _ if let Some(op) = Named::named(name) => Expr::Compare(op, self.value()?, self.after(",")?),
            _ if let Some(how) = Named::named(name) => Expr::Convert(how, self.value()?),
            _ => return Err(unknown),
        })
    }

    /// Where the next word is `verb`, with or without a width.
    fn access(&mut self, verb: &str) -> Result<Option<Access>> {
        let Some(width) = self.tokens.take_if(|token| Named::named(token.strip_prefix(verb)?)) else { return Ok(None) };
        let (pointer, offset) = self.address()?;
        Ok(Some(Access { pointer, offset, width, count: self.optional("count")? }))
    }

    fn address(&mut self) -> Result<(Value, i32)> {
        let pointer = self.after("[")?;
        let offset = match self.tokens.take_if(|token| matches!(token, "+" | "-").then_some(token)) {
            Some(sign) => self.tokens.take("an offset of 32 bits", |digits| format!("{sign}{digits}").parse().ok())?,
            None => 0,
        };
        self.tokens.expect("]")?;
        Ok((pointer, offset))
    }

    fn carried(&mut self) -> Result<Vec<Carried>> {
        if !self.tokens.eat("carry") {
            return Ok(Vec::new());
        }
        self.enclosed("(", ")", |parser| {
            let (current, initial, result) = (parser.typed()?, parser.after("=")?, parser.after("->")?);
            parser.types[result] = parser.types[current];
            Ok(Carried { initial, current, result })
        })
    }
}
