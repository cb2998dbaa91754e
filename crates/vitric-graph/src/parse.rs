//! Reads the printed form back.

use std::str::FromStr;

use rustc_hash::FxHashMap;

use crate::{Combine, Conv, Graph, If, Leeway, Loop, MapOp, Op, Parsed, Reader, RegionId, TensorType, Value, View};

impl FromStr for Graph {
    type Err = String;

    fn from_str(text: &str) -> Parsed<Graph> {
        let mut parser = Parser::default();
        parser.graph.facts = Reader::read(text, |text| parser.region(text, Graph::TOP))?;
        Ok(parser.graph)
    }
}

#[derive(Default)]
struct Parser<'a> {
    graph: Graph,
    values: FxHashMap<&'a str, Value>,
}

impl<'a> Parser<'a> {
    fn region(&mut self, text: &mut Reader<'a>, region: RegionId) -> Parsed<()> {
        while !text.eat("return") {
            if text.is_done() {
                return text.expected("return");
            }
            self.statement(text, region)?;
        }
        self.graph.regions[region].results = self.values(text)?;
        Ok(())
    }

    fn statement(&mut self, text: &mut Reader<'a>, region: RegionId) -> Parsed<()> {
        let (mut names, mut types) = (Vec::new(), Vec::new());
        while text.eat("%") {
            names.push(text.word());
            text.expect(":")?;
            types.push(text.tensor_type()?);
            text.eat(",");
        }
        text.eat("=");
        if text.eat("param") {
            self.values.extend(names.into_iter().zip(types.into_iter().map(|ty| self.graph.add_param(region, ty))));
            return Ok(());
        }
        let op = self.op(text, region, types.first())?;
        let (operands, origin) = (self.values(text)?, text.origin()?);
        for inner in op.regions() {
            text.braced(|text| self.region(text, inner))?;
        }
        let is_effect = matches!(op, Op::Assert(_));
        let node = self.graph.add_node(region, op, &operands, types, origin);
        self.graph.regions[region].effects.extend(is_effect.then_some(node));
        self.values.extend(names.into_iter().zip(self.graph.nodes[node].results.iter().copied()));
        Ok(())
    }

    fn op(&mut self, text: &mut Reader, region: RegionId, result: Option<&TensorType>) -> Parsed<Op> {
        let word = text.word();
        let (name, suffix) = word.split_once('.').unwrap_or((word, ""));
        let leeway = || if suffix.is_empty() { Ok(Leeway::None) } else { Reader::find(&Leeway::ALL, suffix) };
        let combine = || Reader::find(&Combine::ALL, suffix);
        Ok(match name {
            "constant" => Op::Constant(text.tensor(result.ok_or("a constant needs a type")?)?),
            "size" => Op::Size(text.single(Reader::size)?),
            "iota" => Op::Iota,
            "reshape" => Op::View(View::Reshape),
            "transpose" => Op::View(View::Transpose(text.list(Reader::number)?)),
            "broadcast" => Op::View(View::Broadcast),
            "slice" => Op::View(View::Slice { starts: text.list(Reader::size)?, steps: text.list(Reader::size)? }),
            "pad" => Op::View(View::Pad { before: text.list(Reader::size)? }),
            "windows" => {
                Op::View(View::Windows { strides: text.list(Reader::number)?, dilations: text.list(Reader::number)? })
            }
            "reduce" => Op::Reduce { combine: combine()?, axes: text.list(Reader::number)? },
            "matmul" => Op::MatMul(leeway()?),
            "conv" => Op::Conv(Conv {
                strides: text.list(Reader::number)?,
                dilations: text.list(Reader::number)?,
                groups: text.single(Reader::number)?,
                leeway: leeway()?,
            }),
            "gather" => Op::Gather,
            "scatter" => Op::Scatter((!suffix.is_empty()).then(combine).transpose()?),
            "concat" => Op::Concat { axis: text.single(Reader::number)? },
            "scan" => Op::Scan { combine: combine()?, axis: text.single(Reader::number)? },
            "sort" => Op::Sort { axis: text.single(Reader::number)?, descending: suffix == "down" },
            "suppress" => Op::Suppress,
            "walk" => Op::Walk(combine()?),
            "text" => Op::Text(text.text_op()?),
            "measure" => Op::Measure(text.single(Reader::symbol)?),
            "assert" => Op::Assert(text.quoted()?.into()),
            "if" => Op::If(If {
                then: self.graph.add_region(region),
                otherwise: self.graph.add_region(region),
                defines: text.list(Reader::symbol)?,
            }),
            "loop" | "while" => Op::Loop(Loop {
                body: self.graph.add_region(region),
                conditional: name == "while",
                trips: text.single(Reader::symbol)?,
                limit: text.list(Reader::size)?.pop(),
                defines: text.list(Reader::symbol)?,
            }),
            _ => Op::Map(Reader::find(&MapOp::ALL, name)?),
        })
    }

    /// Those on the rest of the line.
    fn values(&self, text: &mut Reader) -> Parsed<Vec<Value>> {
        let mut values = Vec::new();
        while !text.ends_line() && text.eat("%") {
            let name = text.word();
            values.push(*self.values.get(name).ok_or_else(|| format!("%{name} is not defined"))?);
            text.eat(",");
        }
        Ok(values)
    }
}
