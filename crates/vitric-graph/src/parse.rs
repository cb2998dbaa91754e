//! Reads the printed form back. Input sizes start at 1 unless their ranges are given.

use std::str::FromStr;

use rustc_hash::FxHashMap;
use vitric_pass::Origin;
use vitric_size::{Size, Symbol, Var};

use crate::limits;
use crate::{
    Combine, Conv, DType, Graph, If, Literal, Loop, MapOp, Op, RegionId, Source, Tensor, TensorType, Value, View,
};

type Parsed<T> = Result<T, String>;

/// A symbol's number sizes a table, and nesting takes stack, so text may ask for only so much.
const MOST_SYMBOLS: u32 = 1 << 16;
const DEEPEST: usize = 100;
const MOST_VARIABLES: usize = 256;
/// A constant that is cut short repeats its printed elements this far. The rest are 0, and take no memory.
const MOST_ELEMENTS_REPEATED: usize = 1 << 12;

impl FromStr for Graph {
    type Err = String;

    fn from_str(text: &str) -> Parsed<Graph> {
        let mut parser = Parser { rest: text, graph: Graph::default(), values: FxHashMap::default(), depth: 0 };
        let outcome = parser.whole();
        let line = text[..text.len() - parser.rest.len()].matches('\n').count() + 1;
        outcome.map(|()| parser.graph).map_err(|fault| format!("line {line}: {fault}"))
    }
}

struct Parser<'a> {
    rest: &'a str,
    graph: Graph,
    values: FxHashMap<&'a str, Value>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn whole(&mut self) -> Parsed<()> {
        while self.eat(";") {
            self.declaration()?;
        }
        self.region(Graph::TOP)?;
        if self.rest.trim().is_empty() { Ok(()) } else { self.expected("the end") }
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == DEEPEST {
            return Err(format!("this is nested more than {DEEPEST} deep"));
        }
        self.depth += 1;
        inner(self).inspect(|_| self.depth -= 1)
    }

    fn declaration(&mut self) -> Parsed<()> {
        let Symbol(number) = self.symbol_name()?;
        if self.eat("in") {
            return self.range(Symbol(number));
        }
        self.expect("is")?;
        let (kind, at) = (self.word(), self.number()?);
        self.expect("of input")?;
        let input = self.number()?;
        self.declare_below(number);
        match kind {
            "axis" => self.graph.facts.declare(Source::InputSize { input, axis: at }, 1, None),
            _ => self.graph.facts.declare(Source::InputElement { input, position: at }, -Var::LIMIT, None),
        };
        Ok(())
    }

    fn range(&mut self, symbol: Symbol) -> Parsed<()> {
        self.declare_below(symbol.0 + 1);
        match self.list(Self::number)?[..] {
            [start, end] if -Var::LIMIT <= start && start < end && end <= Var::LIMIT => {
                self.graph.facts.set_range(symbol, start, end);
                Ok(())
            }
            _ => self.expected("a start and a greater end before this"),
        }
    }

    fn region(&mut self, region: RegionId) -> Parsed<()> {
        while !self.eat("return") {
            if self.rest.trim().is_empty() {
                return self.expected("return");
            }
            self.statement(region)?;
        }
        self.graph.regions[region].results = self.values()?;
        Ok(())
    }

    fn statement(&mut self, region: RegionId) -> Parsed<()> {
        let mut results = Vec::new();
        while self.eat("%") {
            let name = self.word();
            self.expect(":")?;
            let ty = TensorType { dtype: self.named(&DType::ALL)?, shape: self.list(Self::size)? };
            limits::check_shape(&ty.shape, |size| size.known()).map_err(|refusal| refusal.0)?;
            results.push((name, ty));
            self.eat(",");
        }
        let (names, types): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        self.eat("=");
        if self.eat("param") {
            self.values.extend(names.into_iter().zip(types.into_iter().map(|ty| self.graph.add_param(region, ty))));
            return Ok(());
        }
        let op = self.op(region, types.first())?;
        let operands = self.values()?;
        let origin =
            if self.eat("@") { self.list(Self::number::<u32>)?.into_iter().collect() } else { Origin::default() };
        for inner in op.regions() {
            self.expect("{")?;
            self.nested(|parser| parser.region(inner))?;
            self.expect("}")?;
        }
        let is_effect = matches!(op, Op::Assert(_));
        let node = self.graph.add_node(region, op, &operands, types, origin);
        self.graph.regions[region].effects.extend(is_effect.then_some(node));
        self.values.extend(names.into_iter().zip(self.graph.nodes[node].results.iter().copied()));
        Ok(())
    }

    fn op(&mut self, region: RegionId, result: Option<&TensorType>) -> Parsed<Op> {
        const COMBINES: [Combine; 4] = [Combine::Add, Combine::Mul, Combine::Min, Combine::Max];
        let word = self.word();
        let (name, suffix) = word.split_once('.').unwrap_or((word, ""));
        let combine = || find(&COMBINES, suffix);
        Ok(match name {
            "constant" => Op::Constant(self.tensor(result.ok_or("a constant needs a type")?)?),
            "size" => Op::Size(self.single(Self::size)?),
            "iota" => Op::Iota,
            "reshape" => Op::View(View::Reshape),
            "transpose" => Op::View(View::Transpose(self.list(Self::number)?)),
            "broadcast" => Op::View(View::Broadcast),
            "slice" => Op::View(View::Slice { starts: self.list(Self::size)?, steps: self.list(Self::size)? }),
            "pad" => Op::View(View::Pad { before: self.list(Self::size)? }),
            "windows" => {
                Op::View(View::Windows { strides: self.list(Self::number)?, dilations: self.list(Self::number)? })
            }
            "reduce" => Op::Reduce { combine: combine()?, axes: self.list(Self::number)? },
            "matmul" => Op::MatMul,
            "conv" => Op::Conv(Conv {
                strides: self.list(Self::number)?,
                dilations: self.list(Self::number)?,
                groups: self.single(Self::number)?,
            }),
            "gather" => Op::Gather,
            "scatter" => Op::Scatter((!suffix.is_empty()).then(combine).transpose()?),
            "concat" => Op::Concat { axis: self.single(Self::number)? },
            "scan" => Op::Scan { combine: combine()?, axis: self.single(Self::number)? },
            "sort" => Op::Sort { axis: self.single(Self::number)?, descending: suffix == "down" },
            "measure" => Op::Measure(self.single(Self::symbol)?),
            "assert" => Op::Assert(self.quoted()?.into()),
            "if" => Op::If(If {
                then: self.graph.add_region(region),
                otherwise: self.graph.add_region(region),
                defines: self.list(Self::symbol)?,
            }),
            "loop" | "while" => Op::Loop(Loop {
                body: self.graph.add_region(region),
                conditional: name == "while",
                trips: self.single(Self::symbol)?,
                limit: self.list(Self::size)?.pop(),
                defines: self.list(Self::symbol)?,
            }),
            _ => Op::Map(find(&MapOp::ALL, name)?),
        })
    }

    fn tensor(&mut self, ty: &TensorType) -> Parsed<Tensor> {
        let shape = ty.known_shape().ok_or("a constant's sizes are numbers")?;
        if ty.shape.iter().any(|size| size.constant() < 0) {
            return Err("a size is negative".into());
        }
        let items = self.list(|parser| match ty.dtype {
            _ if parser.eat("..") => Ok(None),
            DType::Bool => Ok(Some(Literal::from_i64(ty.dtype, parser.number::<bool>()?.into()))),
            dtype if dtype.is_float() => Ok(Some(Literal::from_f64(dtype, parser.number()?))),
            dtype => Ok(Some(Literal::from_i64(dtype, parser.number::<i128>()? as i64))),
        })?;
        let (printed, count) = (Vec::from_iter(items.iter().flatten().copied()), shape.iter().product());
        let is_cut_short = items.last() == Some(&None) && (1..count).contains(&printed.len());
        if printed.len() != count && !is_cut_short {
            return Err(format!("{ty} has {count} elements, but there are {}", printed.len()));
        }
        let repeated = printed.iter().copied().cycle().take(count.min(MOST_ELEMENTS_REPEATED).max(printed.len()));
        let front = Tensor::from_literals(ty.dtype, shape, repeated);
        let mut data = bytemuck::try_zeroed_vec(count * ty.dtype.bytes()).map_err(|()| format!("{ty} is too large"))?;
        data[..front.data.len()].copy_from_slice(&front.data);
        Ok(Tensor { data: data.into(), ..front })
    }

    fn size(&mut self) -> Parsed<Size> {
        let mut sum = if self.eat("-") { -&self.product()? } else { self.product()? };
        loop {
            sum = match () {
                () if self.eat("+") => sum + self.product()?,
                () if self.eat("-") => sum - self.product()?,
                () => return Ok(sum),
            };
        }
    }

    fn product(&mut self) -> Parsed<Size> {
        let mut product = self.nested(Self::factor)?;
        loop {
            product = match () {
                () if self.eat("*") => product * self.nested(Self::factor)?,
                () if self.eat("/") => product.floor_div(self.nested(Self::factor)?),
                () => return Ok(product),
            };
            let mut variables = 0;
            product.each_var(&mut |_| variables += 1);
            if variables > MOST_VARIABLES {
                return Err(format!("a product has at most {MOST_VARIABLES} variables, once it is multiplied out"));
            }
        }
    }

    fn factor(&mut self) -> Parsed<Size> {
        let size = match () {
            () if self.eat("(") => self.size()?,
            () if self.eat("f32(") => self.size()?.rounded(),
            () if self.eat("min(") => self.size()?.minimum(self.expect(",").and_then(|()| self.size())?),
            () if self.eat("max(") => self.size()?.maximum(self.expect(",").and_then(|()| self.size())?),
            () if self.rest.trim_start().starts_with('s') => return self.symbol().map(|it| self.graph.facts.size(it)),
            () => return self.number::<i64>().map(Size::from),
        };
        self.expect(")").map(|()| size)
    }

    fn symbol(&mut self) -> Parsed<Symbol> {
        let symbol = self.symbol_name()?;
        self.declare_below(symbol.0 + 1);
        Ok(symbol)
    }

    fn symbol_name(&mut self) -> Parsed<Symbol> {
        match self.expect("s").and_then(|()| self.number())? {
            number @ ..MOST_SYMBOLS => Ok(Symbol(number)),
            _ => Err(format!("symbols are numbered below {MOST_SYMBOLS}")),
        }
    }

    fn declare_below(&mut self, end: u32) {
        while self.graph.facts.symbols().len() < end as usize {
            self.graph.facts.declare(Source::Computed, 0, None);
        }
    }

    /// Those on the rest of the line.
    fn values(&mut self) -> Parsed<Vec<Value>> {
        let mut values = Vec::new();
        while let Some(rest) = self.rest.trim_start_matches([' ', ',']).strip_prefix('%') {
            self.rest = rest;
            let name = self.word();
            values.push(*self.values.get(name).ok_or_else(|| format!("%{name} is not defined"))?);
        }
        Ok(values)
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("[")?;
        let mut items = Vec::new();
        while !self.eat("]") {
            items.push(item(self)?);
            self.eat(",");
        }
        Ok(items)
    }

    fn single<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<T> {
        <[T; 1]>::try_from(self.list(item)?).map(|[only]| only).or_else(|_| self.expected("one item before this"))
    }

    fn quoted(&mut self) -> Parsed<String> {
        self.expect("\"")?;
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        while let Some(character) = characters.next() {
            if character == '"' {
                self.rest = characters.as_str();
                return Ok(text);
            }
            text.extend(if character == '\\' { characters.next() } else { Some(character) });
        }
        self.expected("a closing quote")
    }

    fn named<T: Copy + std::fmt::Debug>(&mut self, all: &[T]) -> Parsed<T> {
        find(all, self.word())
    }

    fn number<T: FromStr>(&mut self) -> Parsed<T> {
        self.word().parse().or_else(|_| self.expected("a number before this"))
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let end = text.find(|it: char| !it.is_alphanumeric() && !"._-".contains(it)).unwrap_or(text.len());
        self.rest = &text[end..];
        &text[..end]
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.expected(token) }
    }

    fn expected<T>(&self, what: &str) -> Parsed<T> {
        let found: String = self.rest.trim_start().lines().next().unwrap_or_default().chars().take(40).collect();
        Err(format!("expected {what}, found {found:?}"))
    }
}

fn find<T: Copy + std::fmt::Debug>(all: &[T], name: &str) -> Parsed<T> {
    all.iter()
        .copied()
        .find(|it| format!("{it:?}").eq_ignore_ascii_case(name))
        .ok_or_else(|| format!("unknown word {name:?}"))
}
