//! Reads a stage. Its axes and expressions keep their numbers, which must leave no gap.

use std::collections::BTreeMap;

use vitric_graph::{Combine, DType, MapOp, Parsed, Reader};
use vitric_size::{Size, Var};

use super::below;
use crate::{Expr, ExprId, Formula, Place, Slot, Stage};

/// What follows `for`.
pub fn stage(text: &mut Reader) -> Parsed<Stage> {
    let mut exprs = Exprs::default();
    let mut axes = text.separated("i", |text| exprs.define_axis(text))?;
    while text.eat("over") {
        text.separated("i", |text| exprs.define_axis(text))?;
        axes.extend(
            text.optional("for", |text| text.separated("i", |text| exprs.define_axis(text)))?.unwrap_or_default(),
        );
    }
    while !text.sees("$") {
        if text.sees("i") {
            exprs.define_position(text)?
        } else {
            exprs.define_value(text)?
        };
    }
    let (target, value) = (place(text)?, text.after("=", |text| exprs.operand(text))?);
    text.variables.retain(|var| !var.is_index());
    let mut formula = Formula::default();
    for (id, (expr, dtype)) in exprs.0 {
        let next = formula.add(expr, dtype);
        if next != id {
            return Err(format!("the stage has no expression or axis with the number {}", next.as_u32()));
        }
    }
    Ok(Stage { formula, axes, target, value })
}

pub fn slot(text: &mut Reader) -> Parsed<Slot> {
    below(text, "$", u32::MAX as usize)
}

fn place(text: &mut Reader) -> Parsed<Place> {
    Ok(Place { slot: slot(text)?, index: text.list(Reader::size)? })
}

fn name(text: &mut Reader, prefix: &str) -> Parsed<ExprId> {
    below(text, prefix, u32::MAX as usize)
}

/// The end of an axis or a position, whose variable sizes may mention from here on.
fn end(text: &mut Reader, id: ExprId) -> Parsed<Size> {
    let (end, claimed) = (text.size()?, text.optional("<=", Reader::size)?);
    text.variables.push(Var::index(id.as_u32(), claimed.unwrap_or_else(|| end.clone())));
    Ok(end)
}

#[derive(Default)]
struct Exprs(BTreeMap<ExprId, (Expr, DType)>);

impl Exprs {
    fn define(&mut self, id: ExprId, expr: Expr, dtype: DType) -> Parsed<ExprId> {
        let is_axis = |expr: &Expr| matches!(expr, Expr::Axis(_));
        if self.0.contains_key(&id) || self.0.range(id..).any(|(_, (later, _))| !is_axis(later)) {
            return Err(format!("the number {} is taken, or out of order", id.as_u32()));
        }
        self.0.insert(id, (expr, dtype));
        Ok(id)
    }

    fn define_axis(&mut self, text: &mut Reader) -> Parsed<ExprId> {
        let id = name(text, "i")?;
        self.define(id, Expr::Axis(text.after("<", |text| end(text, id))?), DType::I64)
    }

    fn define_position(&mut self, text: &mut Reader) -> Parsed<ExprId> {
        let (id, index) = (name(text, "i")?, text.after("=", |text| self.operand(text))?);
        self.define(id, Expr::Position { index, end: text.after("checked below", |text| end(text, id))? }, DType::I64)
    }

    fn define_value(&mut self, text: &mut Reader) -> Parsed<ExprId> {
        let (id, dtype) = (name(text, "e")?, text.after(":", |text| text.named(&DType::ALL))?);
        self.define(id, text.after("=", |text| self.expr(text, dtype))?, dtype)
    }

    fn expr(&self, text: &mut Reader, dtype: DType) -> Parsed<Expr> {
        if text.sees("$") {
            return place(text).map(Expr::Load);
        }
        let word = text.word();
        Ok(match word.split_once('.').unwrap_or((word, "")) {
            ("constant", "") => Expr::Literal(text.literal(dtype)?),
            ("size", "") => Expr::Size(text.size()?),
            ("codes", "") => Expr::Codes(self.operands(text)?.into()),
            ("procedure", "") => Expr::Procedure(self.operands(text)?.into()),
            ("guard", "") => {
                let range = |text: &mut Reader| Ok((text.after("0 <=", Reader::size)?, text.after("<", Reader::size)?));
                Expr::Guard {
                    inside: self.operand(text)?,
                    ranges: text.after("if", |text| text.separated("0", range))?,
                    outside: text.after("else", |text| self.operand(text))?,
                }
            }
            ("reduce", combine) => Expr::Reduce {
                combine: Reader::find(&Combine::ALL, combine)?,
                body: self.operand(text)?,
                axes: self.own_axes(text)?,
            },
            ("choice", "") => {
                Expr::Choice { options: self.operands(text)?, axis: text.after("by", |text| self.axis(text))? }
            }
            ("product", "") => Expr::Product {
                left: self.operand(text)?,
                right: text.after(",", |text| self.operand(text))?,
                depth: self.own_axes(text)?,
            },
            _ => match (Reader::find(&MapOp::ALL, word)?, self.operands(text)?) {
                (op, operands) if operands.len() == op.arity() => Expr::Map(op, operands.into()),
                (op, operands) => return Err(format!("{word} takes {} operands, not {}", op.arity(), operands.len())),
            },
        })
    }

    fn operand(&self, text: &mut Reader) -> Parsed<ExprId> {
        let id = name(text, "e")?;
        if self.0.contains_key(&id) { Ok(id) } else { Err(format!("{id} is not defined")) }
    }

    fn operands(&self, text: &mut Reader) -> Parsed<Vec<ExprId>> {
        text.separated("e", |text| self.operand(text))
    }

    fn axis(&self, text: &mut Reader) -> Parsed<ExprId> {
        let id = name(text, "i")?;
        if let Some((Expr::Axis(_), _)) = self.0.get(&id) { Ok(id) } else { Err(format!("{} is no axis", id.name())) }
    }

    fn own_axes(&self, text: &mut Reader) -> Parsed<Vec<ExprId>> {
        text.after("over", |text| text.separated("i", |text| self.axis(text)))
    }
}
