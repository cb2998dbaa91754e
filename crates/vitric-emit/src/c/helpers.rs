//! Small C functions for what C leaves undefined or has no operator for. A file gets only those that it calls.

use std::collections::BTreeMap;

use vitric_kernel::Scalar;
use vitric_recover::Primitive;

use super::code::Code;

/// Each one's stem and definition. `NAME` is its name, `T` its type, `U` that without a sign, `BITS` the number of its
/// bits, and `EXP` the exponential function for it.
const DEFINITIONS: [(&str, &str); 24] = [
    ("add", "T NAME(T a, T b) { return (T)((U)a + (U)b); }"),
    ("sub", "T NAME(T a, T b) { return (T)((U)a - (U)b); }"),
    ("mul", "T NAME(T a, T b) { return (T)((U)a * (U)b); }"),
    ("div", "T NAME(T a, T b) { return b == 0 ? 0 : b == -1 ? (T)(0 - (U)a) : a / b; }"),
    ("div_unsigned", "T NAME(T a, T b) { return b == 0 ? 0 : (T)((U)a / (U)b); }"),
    ("div_floor", "T NAME(T a, T b) { return a / b - (a % b < 0); }"),
    ("mod", "T NAME(T a, T b) { return a % b + (a % b < 0 ? b : 0); }"),
    ("abs", "T NAME(T a) { return a < 0 ? (T)(0 - (U)a) : a; }"),
    ("min", "T NAME(T a, T b) { return a < b ? a : b; }"),
    ("max", "T NAME(T a, T b) { return a > b ? a : b; }"),
    ("shift_left", "T NAME(T a, T n) { return (T)((U)a << (n & (BITS - 1))); }"),
    ("shift_right", "T NAME(T a, T n) { return a < 0 ? ~(~a >> (n & (BITS - 1))) : a >> (n & (BITS - 1)); }"),
    ("shift_unsigned", "T NAME(T a, T n) { return (T)((U)a >> (n & (BITS - 1))); }"),
    ("within", "bool NAME(T index, T end) { return (U)index < (U)end; }"),
    (
        "truncate",
        "T NAME(double x) { return x >= (double)INTBITS_MIN && x < -(double)INTBITS_MIN ? (T)x : INTBITS_MIN; }",
    ),
    ("sigmoid", "T NAME(T x) { const T e = EXP(x < 0 ? x : -x); return (x < 0 ? e : 1) / (1 + e); }"),
    ("bits_of", "intBITS_t NAME(T x) { intBITS_t bits; memcpy(&bits, &x, sizeof x); return bits; }"),
    ("bits_to", "T NAME(intBITS_t bits) { T x; memcpy(&x, &bits, sizeof x); return x; }"),
    ("load", "T NAME(const void *from) { T x; memcpy(&x, from, sizeof x); return x; }"),
    ("store", "void NAME(void *to, T x) { memcpy(to, &x, sizeof x); }"),
    ("offset", "void *NAME(const void *from, int64_t bytes) { return (unsigned char *)from + bytes; }"),
    ("half_of", include_str!("half_of.c")),
    ("half_to", include_str!("half_to.c")),
    ("is_nan", "bool NAME(T x) { return x != x; }"),
];

const SUFFIXES: [&str; 9] = ["i8", "u8", "i16", "u16", "i32", "i64", "f32", "f64", "pointer"];

/// By name.
#[derive(Default)]
pub struct Helpers(BTreeMap<String, String>);

impl Helpers {
    pub fn call(&mut self, stem: &str, ty: Primitive, arguments: &[&Code]) -> Code {
        let name = format!("{stem}_{}", SUFFIXES[ty as usize]);
        self.0.entry(name.clone()).or_insert_with(|| definition(stem, &name, ty));
        Code::call(&name, arguments)
    }

    pub fn definitions(&self) -> String {
        self.0.values().map(|it| format!("static inline {}\n", it.trim_end())).collect()
    }

    /// Whether a helper may have this name, or a function of the standard library that the code calls.
    pub fn is_taken(name: &str) -> bool {
        let is_own = name.rsplit_once('_').is_some_and(|(_, suffix)| SUFFIXES.contains(&suffix));
        let is_standard = |name: &str| {
            ["fabs", "sqrt", "floor", "ceil", "trunc", "rint", "fma"].contains(&name)
                || vitric_kernel::Opaque::function(name).is_some()
        };
        is_own || is_standard(name) || name.strip_suffix('f').is_some_and(is_standard)
    }
}

/// The function of `<math.h>` for a float of this width.
pub fn standard(name: &str, scalar: Scalar) -> String {
    format!("{name}{}", if scalar == Scalar::F32 { "f" } else { "" })
}

fn definition(stem: &str, name: &str, ty: Primitive) -> String {
    let (_, template) = DEFINITIONS.iter().find(|it| it.0 == stem).expect("there is such a helper");
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let filled = template.split_inclusive(|c| !is_word(c)).map(|piece| {
        let (word, rest) = piece.split_at(piece.trim_end_matches(|c| !is_word(c)).len());
        match word {
            "NAME" => format!("{name}{rest}"),
            "T" if ty == Primitive::Pointer => format!("{}{}", ty.name(), rest.trim()),
            "T" => format!("{}{rest}", ty.name()),
            "U" => format!("u{}{rest}", ty.name()),
            "EXP" => format!("{}{rest}", if ty == Primitive::F32 { "expf" } else { "exp" }),
            _ => piece.replace("BITS", &(8 * ty.bytes()).to_string()),
        }
    });
    filled.collect()
}
