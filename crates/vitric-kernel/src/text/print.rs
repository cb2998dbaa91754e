//! Functions to text.

use std::fmt::{self, Display, Formatter, from_fn};

use super::names::Named;
use crate::{Access, Block, Carried, Expr, Function, HostCall, Module, Scalar, Statement, Type, Value};
use crate::{Collective, Matrix, Workgroup};

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.scalar.name())?;
        if self.lanes != 1 { write!(f, "x{}", self.lanes) } else { Ok(()) }
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (id, function) in &self.functions {
            let gap = if id.as_u32() == 0 { "" } else { "\n" };
            write!(f, "{gap}{id} = {function}")?;
        }
        Ok(())
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Function { name, origin, task, worker, .. } = self;
        let params = list(self.params.iter().map(|&param| self.typed(param)));
        write!(f, "function \"{}\" ", from_fn(|f| name.chars().try_for_each(|letter| escape(f, letter))))?;
        if !origin.nodes().is_empty() {
            write!(f, "{origin} ")?;
        }
        write!(f, "({params}) task {task} worker {worker}")?;
        if let Some(Workgroup { threads, matrix }) = self.workgroup {
            let shape = matrix.map(|it| format!("{}, {}, {}", it.rows, it.columns, it.depth));
            write!(f, " threads {threads}{}", clause("matrix", shape))?;
        }
        writeln!(f, " {{")?;
        self.slots.iter().try_for_each(|(slot, bytes)| writeln!(f, "  {slot}: {bytes} bytes"))?;
        self.print_block(f, &self.body, 0)?;
        writeln!(f)
    }
}

/// A name may come from the user's model, so it must neither end the quotation nor steer a terminal.
fn escape(f: &mut Formatter<'_>, letter: char) -> fmt::Result {
    if letter.escape_debug().len() > 1 { write!(f, "{}", letter.escape_unicode()) } else { write!(f, "{letter}") }
}

fn list<T: Display>(items: impl Iterator<Item = T> + Clone) -> impl Display {
    from_fn(move |f| {
        items.clone().enumerate().try_for_each(|(i, item)| write!(f, "{}{item}", if i == 0 { "" } else { ", " }))
    })
}

/// ` word value`, where there is a value.
fn clause(word: &str, value: Option<impl Display>) -> impl Display {
    from_fn(move |f| value.iter().try_for_each(|value| write!(f, " {word} {value}")))
}

fn address(pointer: Value, offset: i32) -> impl Display {
    from_fn(move |f| match offset {
        0 => write!(f, "[{pointer}]"),
        1.. => write!(f, "[{pointer} + {offset}]"),
        ..0 => write!(f, "[{pointer} - {}]", offset.unsigned_abs()),
    })
}

fn place(access: &Access) -> impl Display {
    let Access { pointer, offset, width, count } = *access;
    from_fn(move |f| write!(f, "{} {}{}", width.name(), address(pointer, offset), clause("count", count)))
}

impl Display for Matrix {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} stride {}", self.pointer, self.stride)
    }
}

fn print_constant(f: &mut Formatter<'_>, scalar: Scalar, bits: u64) -> fmt::Result {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    match scalar {
        _ if bits > scalar.mask() => write!(f, "{bits:#x}"),
        Scalar::Bool => write!(f, "{}", bits != 0),
        Scalar::I32 | Scalar::I64 => write!(f, "{}", scalar.signed(bits)),
        Scalar::F32 if !single.is_nan() => write!(f, "{single:?}"),
        Scalar::F64 if !double.is_nan() => write!(f, "{double:?}"),
        Scalar::F32 | Scalar::F64 | Scalar::Ptr => write!(f, "{bits:#x}"),
    }
}

fn print_expr(f: &mut Formatter<'_>, expr: &Expr, scalar: Scalar) -> fmt::Result {
    match expr {
        Expr::Const(bits) => write!(f, "const {}", from_fn(|f| print_constant(f, scalar, *bits))),
        Expr::Unary(op, a) => write!(f, "{} {a}", op.name()),
        Expr::Binary(op, a, b) => write!(f, "{} {a}, {b}", op.name()),
        Expr::Compare(op, a, b) => write!(f, "{} {a}, {b}", op.name()),
        Expr::Convert(how, a) => write!(f, "{} {a}", how.name()),
        Expr::MulAdd(a, b, c) => write!(f, "mul_add {a}, {b}, {c}"),
        Expr::DotPairs(a, b, c) => write!(f, "dot_pairs {a}, {b}, {c}"),
        Expr::DotQuads(left, a, b, c) => write!(f, "dot_quads.{} {a}, {b}, {c}", left.name()),
        Expr::DotBytes(a, b, c) => write!(f, "dot_bytes {a}, {b}, {c}"),
        Expr::SignBytes(a, b) => write!(f, "sign_bytes {a}, {b}"),
        Expr::Permute(a, lanes) => write!(f, "permute {a}, {lanes}"),
        Expr::Select(a, b, c) => write!(f, "select {a}, {b}, {c}"),
        Expr::Offset(a, b) => write!(f, "offset {a}, {b}"),
        Expr::Slot(slot) => write!(f, "address {slot}"),
        Expr::Splat(a) => write!(f, "splat {a}"),
        Expr::Pack(lanes) => write!(f, "pack {}", list(lanes.iter())),
        Expr::Extract(a, lane) => write!(f, "extract {a}, {lane}"),
        Expr::Opaque(op, operands) => write!(f, "{op}({})", list(operands.iter())),
        Expr::Shuffle(how, a, b) => write!(f, "{} {a}, {b}", how.name()),
        Expr::Doubles(op, operands) => write!(f, "doubles.{} {}", op.name(), list(operands.iter())),
        Expr::LaneNumbers => write!(f, "lane_numbers"),
        Expr::Fold(op, a) => write!(f, "fold.{} {a}", op.name()),
    }
}

impl Function {
    /// A statement's first line: all of it but its blocks.
    pub fn headline<'a>(&'a self, statement: &'a Statement) -> impl Display + 'a {
        from_fn(move |f| match statement {
            Statement::Let(value, expr) => {
                write!(f, "{} = ", self.typed(*value))?;
                print_expr(f, expr, self.types.get(*value).map_or(Scalar::I64, |ty| ty.scalar))
            }
            Statement::Load(value, access) => write!(f, "{} = load{}", self.typed(*value), place(access)),
            Statement::Store(value, access) => write!(f, "store{}, {value}", place(access)),
            Statement::Prefetch { pointer, offset, locality } => {
                write!(f, "{} {}", locality.name(), address(*pointer, *offset))
            }
            Statement::For { index, start, end, step, carried, .. } => {
                write!(f, "for {index} = {start} to {end} step {step}{}", self.carried(carried))
            }
            Statement::While { carried, .. } => write!(f, "while{}", self.carried(carried)),
            Statement::If { condition, results, .. } if results.is_empty() => write!(f, "if {condition}"),
            Statement::If { condition, results, .. } => {
                write!(f, "if {condition} -> ({})", list(results.iter().map(|&result| self.typed(result))))
            }
            Statement::Check { condition, status } => write!(f, "check {condition} else {status}"),
            Statement::Launch { host, kernel, arguments, tasks, status_base } => {
                let (arguments, tasks) = (list(arguments.iter()), clause("tasks", *tasks));
                write!(f, "launch {kernel}({arguments}) host {host}{tasks} status {status_base}")
            }
            Statement::Host { host, call: HostCall::Allocate { result, previous, bytes, purpose } } => {
                write!(f, "{} = {} {previous}, {bytes} host {host}", self.typed(*result), purpose.name())
            }
            Statement::Host { host, call: HostCall::Free { block } } => write!(f, "free {block} host {host}"),
            Statement::Host { host, call: HostCall::Clock { result } } => {
                write!(f, "{} = clock host {host}", self.typed(*result))
            }
            Statement::Host { host, call: HostCall::Request { result, request, words } } => {
                write!(f, "{} = {} {words} host {host}", self.typed(*result), request.name())
            }
            Statement::Collective(Collective::Barrier) => write!(f, "barrier"),
            Statement::Collective(Collective::Exchange { result, value, bits }) => {
                write!(f, "{} = exchange {value}, {bits}", self.typed(*result))
            }
            Statement::Collective(Collective::MultiplyMatrices { sums, left, right }) => {
                write!(f, "multiply_matrices {sums}, {left}, {right}")
            }
            Statement::Collective(Collective::StoreMatrix { sums, to }) => write!(f, "store_matrix {sums}, {to}"),
        })
    }

    fn typed(&self, value: Value) -> impl Display {
        from_fn(move |f| match self.types.get(value) {
            Some(ty) => write!(f, "{value}: {ty}"),
            None => write!(f, "{value}: ?"),
        })
    }

    fn carried(&self, carried: &[Carried]) -> impl Display {
        let each = carried.iter().map(move |&Carried { initial, current, result }| {
            from_fn(move |f| write!(f, "{} = {initial} -> {result}", self.typed(current)))
        });
        from_fn(move |f| if carried.is_empty() { Ok(()) } else { write!(f, " carry ({})", list(each.clone())) })
    }

    /// Everything after the opening brace, whose line is indented by `indent`.
    fn print_block(&self, f: &mut Formatter<'_>, block: &Block, indent: usize) -> fmt::Result {
        let inner = indent + 2;
        for statement in &block.statements {
            write!(f, "{:inner$}{}", "", self.headline(statement))?;
            for (i, block) in statement.blocks().enumerate() {
                match statement {
                    _ if i == 0 => writeln!(f, " {{")?,
                    Statement::While { .. } => writeln!(f, " do {{")?,
                    _ if *block == Block::default() => continue,
                    _ => writeln!(f, " else {{")?,
                }
                self.print_block(f, block, inner)?;
            }
            writeln!(f)?;
        }
        if !block.yields.is_empty() {
            writeln!(f, "{:inner$}yield {}", "", list(block.yields.iter()))?;
        }
        write!(f, "{:indent$}}}", "")
    }
}
