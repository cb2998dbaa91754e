//! Kernel IR's operations in C. An operator is used wherever the operands' ranges show that C defines its result; the
//! rest goes through helpers that wrap, as kernel IR does.

use vitric_kernel::{Binary, Compare, Convert, Expr, Scalar, Unary, Value, Width};
use vitric_recover::{Form, Operator, Primitive};
use vitric_size::range::{self, ANY, INT32, Range, hull, intersection, is_within};

use super::code::{Binding, Code, Pointer};
use super::function::Printer;
use super::helpers::standard;

const LONGEST: usize = 84;
/// What a plan's arithmetic on sizes stays within. The inputs' sizes have been checked for that.
const SIZES: Range = (-1 << 56, 1 << 56);

pub fn primitive(scalar: Scalar) -> Primitive {
    Primitive::of(scalar, Width::Full)
}

pub fn limits(primitive: Primitive) -> Range {
    match primitive {
        Primitive::I8 => (i8::MIN.into(), i8::MAX.into()),
        Primitive::U8 => (0, u8::MAX.into()),
        Primitive::I16 => (i16::MIN.into(), i16::MAX.into()),
        Primitive::U16 => (0, u16::MAX.into()),
        Primitive::I32 => INT32,
        Primitive::I64 | Primitive::F32 | Primitive::F64 | Primitive::Pointer => ANY,
    }
}

pub fn constant(scalar: Scalar, bits: u64) -> Code {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    match scalar {
        Scalar::Bool => Code::atom((bits != 0).to_string()),
        Scalar::I32 | Scalar::I64 => Code::integer(scalar.signed(bits)),
        Scalar::F32 => Code::float(single.into(), single, "f"),
        Scalar::F64 => Code::float(double, double, ""),
        Scalar::Ptr => Code::atom("NULL"),
    }
}

impl Printer<'_, '_> {
    pub(super) fn operation(&mut self, scalar: Scalar, expr: &Expr) -> Code {
        let operands = self.operands(expr);
        let code = match (expr, &operands[..]) {
            (&Expr::Unary(op, _), [a]) => self.unary(op, scalar, a),
            (&Expr::Binary(op, ..), [a, b]) => self.binary(op, scalar, a, b),
            (&Expr::Compare(op, first, second), [a, b]) => self.compare(op, (first, a), (second, b)),
            (&Expr::Convert(how, from), [a]) => self.convert(how, self.scalar(from), scalar, a),
            (Expr::MulAdd(..), [a, b, c]) => Code::call(&standard("fma", scalar), &[a, b, c]),
            (Expr::Select(..), [condition, a, b]) => self.select(scalar, condition, a, b),
            (Expr::Offset(..), [pointer, bytes]) => self.offset(pointer, bytes),
            (Expr::Opaque(opaque, _), _) => match opaque.function_name().expect("places have been restored") {
                "sigmoid" => self.helper("sigmoid", scalar, &[&operands[0]]),
                name => Code::call(&standard(name, scalar), &Vec::from_iter(&operands)),
            },
            _ => unreachable!("source code has no vectors"),
        };
        Code { reads_memory: operands.iter().any(|it| it.reads_memory), ..code }
    }

    /// The longest get variables, until the rest fit on a line.
    fn operands(&mut self, expr: &Expr) -> Vec<Code> {
        let mut operands = Vec::new();
        expr.for_each_operand(|value| operands.push((value, self.take(value))));
        while operands.iter().map(|it| it.1.text.len()).sum::<usize>() > LONGEST {
            let waiting = operands.iter_mut().filter(|(value, it)| self.uses[*value].is_single() && it.is_compound());
            let Some((value, code)) = waiting.max_by_key(|it| it.1.text.len()) else { break };
            *code = self.declare(*value, code.clone());
        }
        operands.into_iter().map(|it| it.1).collect()
    }

    fn helper(&mut self, stem: &str, scalar: Scalar, arguments: &[&Code]) -> Code {
        self.file.helpers.call(stem, primitive(scalar), arguments).within(limits(primitive(scalar)))
    }

    pub(super) fn offset(&mut self, pointer: &Code, bytes: &Code) -> Code {
        let plain = pointer.pointing(Pointer { target: None, is_const: true }, self.types);
        self.file.helpers.call("offset", Primitive::Pointer, &[&plain, bytes])
    }

    fn unary(&mut self, op: Unary, scalar: Scalar, a: &Code) -> Code {
        let function = |name| Code::call(&standard(name, scalar), &[a]);
        match (op, scalar) {
            (Unary::Not, Scalar::Bool) => a.negated(),
            (Unary::Not, _) => Code { range: (!a.range.1, !a.range.0), is_narrow: a.is_narrow, ..a.prefixed("~") },
            (Unary::Neg, Scalar::F32 | Scalar::F64) => a.prefixed("-"),
            (Unary::Neg, _) => self.binary(Binary::Sub, scalar, &Code::integer(0), a),
            (Unary::Abs, Scalar::F32 | Scalar::F64) => function("fabs"),
            (Unary::Abs, _) => self.helper("abs", scalar, &[a]),
            (Unary::Sqrt, _) => function("sqrt"),
            (Unary::Floor, _) => function("floor"),
            (Unary::Ceil, _) => function("ceil"),
            (Unary::Trunc, _) => function("trunc"),
            (Unary::Round, _) => function("rint"),
        }
    }

    fn binary(&mut self, op: Binary, scalar: Scalar, a: &Code, b: &Code) -> Code {
        match (op, scalar) {
            (Binary::And, Scalar::Bool) => a.infix(" && ", b),
            (Binary::Or, Scalar::Bool) => a.infix(" || ", b),
            (_, Scalar::Bool) => a.infix(" != ", b),
            (Binary::Min | Binary::Max, _) => {
                let (stem, operator) = if op == Binary::Min { ("min", Operator::Min) } else { ("max", Operator::Max) };
                self.helper(stem, scalar, &[a, b]).within(operator.range(a.range, b.range))
            }
            (Binary::Add, Scalar::F32 | Scalar::F64) => add(a, b),
            (Binary::Sub, Scalar::F32 | Scalar::F64) => a.infix(" - ", b),
            (Binary::Mul, Scalar::F32 | Scalar::F64) => a.infix(" * ", b),
            (_, Scalar::F32 | Scalar::F64) => a.infix(" / ", b),
            _ => self.integer(op, scalar, a, b),
        }
    }

    fn integer(&mut self, op: Binary, scalar: Scalar, a: &Code, b: &Code) -> Code {
        let (all, is_natural) = (limits(primitive(scalar)), a.range.0 >= 0);
        let power = (b.range.0 == b.range.1 && (0..31).contains(&b.range.0)).then(|| Code::integer(1 << b.range.0));
        let (stem, operator, b_then) = match (op, &power) {
            (Binary::Add, _) => ("add", Some("+"), b),
            (Binary::Sub, _) => ("sub", Some("-"), b),
            (Binary::Mul, _) => ("mul", Some("*"), b),
            (Binary::Div, _) => ("div", (b.range.0 > 0).then_some("/"), b),
            (Binary::DivUnsigned, _) => ("div_unsigned", (is_natural && b.range.0 > 0).then_some("/"), b),
            (Binary::ShiftLeft, _) => ("shift_left", None, b),
            (Binary::ShiftRight, Some(power)) if is_natural => ("shift_right", Some("/"), power),
            (Binary::ShiftRight, _) => ("shift_right", None, b),
            (Binary::ShiftRightUnsigned, Some(power)) if is_natural => ("shift_unsigned", Some("/"), power),
            (Binary::ShiftRightUnsigned, _) => ("shift_unsigned", None, b),
            (Binary::And, _) => {
                let most = [a, b].iter().filter(|it| it.range.0 >= 0).map(|it| it.range.1).min();
                return bitwise(a, " & ", b).within(most.map_or(all, |most| (0, most)));
            }
            (Binary::Or, _) => return bitwise(a, " | ", b).within(all),
            (Binary::Xor, _) => return bitwise(a, " ^ ", b).within(all),
            (Binary::Min | Binary::Max, _) => unreachable!("floats have these too"),
        };
        let Some(plain) = operator.map(|operator| arithmetic(a, operator, b_then, scalar)) else {
            return self.helper(stem, scalar, &[a, b]);
        };
        if is_within(plain.range, (all.0 + 1, all.1 - 1)) || operator == Some("/") {
            plain
        } else if self.is_plan && is_within(a.range, SIZES) && is_within(b.range, SIZES) && scalar == Scalar::I64 {
            Code { range: intersection(plain.range, SIZES), ..plain }
        } else {
            self.helper(stem, scalar, &[a, b])
        }
    }

    /// The index of a valid access is small, so its arithmetic does not overflow.
    pub(super) fn index(&mut self, form: &Form) -> Code {
        let combine = |a: &Code, operator, b: &Code| arithmetic(a, operator, b, Scalar::I64);
        match form {
            Form::Variable { number, range } => {
                let code = self.take(Value::from_u32(*number));
                Code { range: intersection(code.range, *range), ..code }
            }
            Form::Sum(constant, terms) => {
                let mut parts: Vec<(i64, Option<Code>)> =
                    terms.iter().map(|it| (it.0, Some(self.index(&it.1)))).collect();
                parts.extend((*constant != 0 || parts.is_empty()).then_some((*constant, None)));
                parts.sort_by_key(|part| part.0 < 0);
                let scaled = |factor: i64, code: Option<Code>| match code {
                    Some(code) if factor == 1 => code,
                    Some(code) if code.binding == Binding::Product && !code.text.contains(['/', '%']) => {
                        combine(&Code::integer(factor), "*", &Code { binding: Binding::Prefix, ..code })
                    }
                    Some(code) => combine(&Code::integer(factor), "*", &code),
                    None => Code::integer(factor),
                };
                let (factor, first) = parts.remove(0);
                parts.into_iter().fold(scaled(factor, first), |sum, (factor, code)| {
                    combine(&sum, if factor < 0 { "-" } else { "+" }, &scaled(factor.abs(), code))
                })
            }
            Form::Binary(operator, sides) => {
                let (a, b) = (self.index(&sides[0]), self.index(&sides[1]));
                let stem = match operator {
                    Operator::Product => return combine(&a, "*", &b),
                    Operator::Quotient if a.range.0 >= 0 => return combine(&a, "/", &b),
                    Operator::Remainder if a.range.0 >= 0 => return combine(&a, "%", &b),
                    Operator::Quotient => "div_floor",
                    Operator::Remainder => "mod",
                    Operator::Min => "min",
                    Operator::Max => "max",
                };
                self.helper(stem, Scalar::I64, &[&a, &b]).within(operator.range(a.range, b.range))
            }
        }
    }

    fn compare(&mut self, op: Compare, (first, a): (Value, &Code), (second, b): (Value, &Code)) -> Code {
        let scalar = self.scalar(first);
        let is_float = matches!(scalar, Scalar::F32 | Scalar::F64);
        let (operator, opposite) = match op {
            Compare::NotEqual if first == second && is_float => return self.helper("is_nan", scalar, &[a]),
            Compare::LessUnsigned if a.range.0 < 0 || b.range.0 < 0 => return self.helper("within", scalar, &[a, b]),
            Compare::Equal => (" == ", Some(" != ")),
            Compare::NotEqual => (" != ", Some(" == ")),
            Compare::Less | Compare::LessUnsigned => (" < ", (!is_float).then_some(" >= ")),
            Compare::LessEqual => (" <= ", (!is_float).then_some(" > ")),
        };
        let [a, b] = match scalar {
            Scalar::Ptr if b.text != "NULL" => [a, b].map(|it| it.cast("const void *")),
            // Compilers warn of a comparison that a narrow type decides, unless a variable stands between.
            Scalar::I32 | Scalar::I64 if a.range.1 <= b.range.0 || b.range.1 <= a.range.0 => [(first, a), (second, b)]
                .map(|(value, it)| if it.reads_memory { self.declare(value, it.clone()) } else { it.clone() }),
            _ => [a.clone(), b.clone()],
        };
        Code { opposite: opposite.map(|it| a.infix(it, &b).text), ..a.infix(operator, &b) }
    }

    fn convert(&mut self, how: Convert, from: Scalar, to: Scalar, a: &Code) -> Code {
        let all = limits(primitive(to));
        match (how, from, to) {
            (Convert::Numeric, Scalar::F32 | Scalar::F64, Scalar::I32 | Scalar::I64) => {
                self.helper("truncate", to, &[a])
            }
            (Convert::Numeric, ..) => {
                a.cast(primitive(to).name()).within(if is_within(a.range, all) { a.range } else { all })
            }
            (Convert::ZeroExtend, ..) => a.cast("uint32_t").cast("int64_t").within((0, u32::MAX.into())),
            (Convert::Bits, Scalar::F32 | Scalar::F64, _) => self.helper("bits_of", from, &[a]).within(all),
            (Convert::Bits, ..) => self.helper("bits_to", to, &[a]),
            (Convert::ToHalf, ..) => self.helper("half_of", from, &[a]).within(limits(Primitive::U16)),
            (Convert::FromHalf, ..) => self.helper("half_to", to, &[a]),
        }
    }

    fn select(&mut self, scalar: Scalar, condition: &Code, a: &Code, b: &Code) -> Code {
        let pointer = Pointer { target: None, is_const: a.pointer.is_const || b.pointer.is_const };
        let needs_cast = |it: &Code| scalar == Scalar::Ptr && it.pointer.target.is_some();
        let arm = |it: &Code| if needs_cast(it) { it.cast(&pointer.declare(self.types, "")) } else { it.clone() };
        let [condition, first, second] = [condition.clone(), arm(a), arm(b)].map(|it| it.bound(Binding::Or));
        let (range, is_narrow) = (hull(a.range, b.range), a.is_narrow && b.is_narrow);
        Code { range, is_narrow, pointer, ..Code::new(format!("{condition} ? {first} : {second}"), Binding::Choice) }
    }
}

/// Adding a negative number is written as subtracting.
fn add(a: &Code, b: &Code) -> Code {
    match b
        .text
        .strip_prefix('-')
        .filter(|it| b.binding >= Binding::Product && it.starts_with(|c: char| c.is_ascii_digit()))
    {
        Some(magnitude) => a.infix(" - ", &Code::atom(magnitude)),
        None => a.infix(" + ", b),
    }
}

fn bitwise(a: &Code, operator: &str, b: &Code) -> Code {
    Code { is_narrow: a.is_narrow && b.is_narrow, ..a.infix(operator, b) }
}

/// With C's own operator, and the range that the result has if nothing overflows.
fn arithmetic(a: &Code, operator: &str, b: &Code, scalar: Scalar) -> Code {
    let range = match operator {
        "+" => range::sum(0, [(1, a.range), (1, b.range)]),
        "-" => range::sum(0, [(1, a.range), (-1, b.range)]),
        "*" => Operator::Product.range(a.range, b.range),
        "%" => range::remainder(a.range, b.range),
        _ if a.range.0 >= 0 => range::quotient(a.range, b.range),
        _ => (a.range.0, a.range.1.max(0)),
    };
    let is_narrow = a.is_narrow && b.is_narrow;
    let is_widened = is_narrow && scalar == Scalar::I64 && !is_within(range, INT32);
    let a = if is_widened { a.cast("int64_t") } else { a.clone() };
    let code = match operator {
        "+" => add(&a, b),
        "*" if a.range.0 != a.range.1 && b.range.0 == b.range.1 && a.binding > Binding::Product => b.infix("*", &a),
        "*" if a.binding == Binding::Product && a.text.contains(' ') => a.infix(" * ", b),
        "*" => a.infix("*", b),
        _ => a.infix(&format!(" {operator} "), b),
    };
    Code { range, is_narrow: is_narrow && !is_widened, ..code }
}
