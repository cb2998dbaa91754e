//! A C expression, with what is needed to put it inside another.

use vitric_recover::{TypeId, Types};
use vitric_size::range::{ANY, INT32, Range, is_within};

/// How tightly an expression binds. Operators whose mixing compilers warn about share the loosest levels.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    Choice,
    Or,
    And,
    Bitwise,
    Comparison,
    Sum,
    Product,
    Prefix,
    Atom,
}

/// The type of a pointer.
#[derive(Clone, Copy, Default)]
pub struct Pointer {
    /// `None` is `void`.
    pub target: Option<TypeId>,
    pub is_const: bool,
}

#[derive(Clone)]
pub struct Code {
    pub text: String,
    pub binding: Binding,
    /// For an integer.
    pub range: Range,
    /// It stands for 64 bits, but C may work it out in 32.
    pub is_narrow: bool,
    pub pointer: Pointer,
    pub reads_memory: bool,
    /// For a condition, a plainer way to say the opposite than `!`.
    pub opposite: Option<String>,
    /// For a sum, the length of its left operand.
    pub augend: Option<usize>,
}

impl Code {
    pub fn new(text: String, binding: Binding) -> Self {
        Self {
            text,
            binding,
            range: ANY,
            is_narrow: false,
            pointer: Pointer::default(),
            reads_memory: false,
            opposite: None,
            augend: None,
        }
    }

    pub fn atom(text: impl Into<String>) -> Self {
        Self::new(text.into(), Binding::Atom)
    }

    pub fn integer(number: i64) -> Self {
        let text = match number {
            i64::MIN => "INT64_MIN".into(),
            i64::MAX => "INT64_MAX".into(),
            -0x8000_0000 => "INT32_MIN".into(),
            _ => number.to_string(),
        };
        let range = (number, number);
        Self { range, is_narrow: is_within(range, INT32), ..Self::literal(text) }
    }

    /// `shortest` are the fewest digits that give the number back, and `suffix` gives them their type.
    pub fn float(number: f64, shortest: impl std::fmt::Debug, suffix: &str) -> Self {
        let (sign, widened) =
            (if number.is_sign_negative() { "-" } else { "" }, if suffix.is_empty() { "(double)" } else { "" });
        match number.is_finite() {
            true => Self::literal(format!("{shortest:?}{suffix}")),
            false => Self::literal(format!("{sign}{widened}{}", if number.is_nan() { "NAN" } else { "INFINITY" })),
        }
    }

    fn literal(text: String) -> Self {
        let binding = if text.starts_with(['-', '(']) { Binding::Prefix } else { Binding::Atom };
        Self::new(text, binding)
    }

    pub fn within(self, range: Range) -> Self {
        Self { range, ..self }
    }

    /// Its text, in parentheses unless it binds at least so tightly.
    pub fn bound(&self, binding: Binding) -> String {
        if self.binding >= binding { self.text.clone() } else { format!("({})", self.text) }
    }

    pub fn prefixed(&self, operator: &str) -> Self {
        let would_merge = operator == "-" && self.text.starts_with('-');
        let operand = self.bound(if would_merge { Binding::Atom } else { Binding::Prefix });
        Self::new(format!("{operator}{operand}"), Binding::Prefix)
    }

    pub fn cast(&self, ty: &str) -> Self {
        self.prefixed(&format!("({ty})"))
    }

    pub fn infix(&self, operator: &str, other: &Code) -> Self {
        use Binding::*;
        let (binding, left, right) = match operator.trim() {
            "*" | "/" | "%" => (Product, Product, Prefix),
            "+" | "-" => (Sum, Sum, Product),
            "&&" => (And, if self.binding == And { And } else { Comparison }, Comparison),
            "||" => (Or, if self.binding == Or { Or } else { Comparison }, Comparison),
            "&" | "|" | "^" => (Bitwise, Prefix, Prefix),
            _ => (Comparison, if self.text.starts_with('!') { Atom } else { Sum }, Sum),
        };
        let left = self.bound(left);
        let augend = (operator == " + ").then_some(left.len());
        Self { augend, ..Self::new(format!("{left}{operator}{}", other.bound(right)), binding) }
    }

    pub fn call(function: &str, arguments: &[&Code]) -> Self {
        Self::atom(format!("{function}({})", Vec::from_iter(arguments.iter().map(|it| it.text.as_str())).join(", ")))
    }

    pub fn negated(&self) -> Self {
        let opposite =
            self.opposite.clone().map_or_else(|| self.prefixed("!"), |it| Self::new(it, Binding::Comparison));
        Self { opposite: (self.binding >= Binding::Comparison).then(|| self.text.clone()), ..opposite }
    }

    /// As a pointer of another type, with a cast where C wants one.
    pub fn pointing(&self, to: Pointer, types: &Types) -> Self {
        let from = self.pointer;
        let is_array = |target: TypeId| types.innermost(target) != target;
        let is_implicit = match (from.target, to.target) {
            _ if from.is_const && !to.is_const => false,
            // Before C23, qualifiers on the elements of an array are not those of the array.
            (None, Some(target)) => !from.is_const || !is_array(target),
            (_, None) => true,
            (Some(a), Some(b)) => types.are_alike(a, b) && (from.is_const == to.is_const || !is_array(b)),
        };
        let code = if is_implicit { self.clone() } else { self.cast(&to.declare(types, "")) };
        Self { pointer: to, ..code }
    }

    /// Whether it is more than a variable, a number or a place.
    pub fn is_compound(&self) -> bool {
        self.binding < Binding::Prefix || self.text.ends_with(')')
    }

    /// Whether it names this variable.
    pub fn mentions(&self, name: &str) -> bool {
        self.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name)
    }
}

impl Pointer {
    pub fn declare(self, types: &Types, name: &str) -> String {
        let declaration = self.target.map_or_else(|| format!("void *{name}"), |it| types.declare_pointer(it, name));
        format!("{}{declaration}", if self.is_const { "const " } else { "" })
    }
}
