//! ONNX's operators, each as an expansion into the graph's core.
//!
//! An operator is a function from the builder and its [`Node`] to its outputs, and one row in [`table`].

mod activation;
mod arg_extreme;
mod atrous;
mod attention;
mod batch_normalization;
mod binary;
pub mod bits;
mod blocks;
mod branch;
mod cast;
mod causal_conv;
mod center_crop;
mod clip;
mod compress;
mod concat;
mod constant;
mod conv;
mod conv_transpose;
mod cumulative;
mod deform_conv;
mod dequantize_packed;
mod determinant;
mod diagonal;
mod dropout;
mod einsum;
mod expand;
mod experimental;
mod fourier;
mod gated;
mod gather;
mod gemm;
mod grid;
mod grouped_matmul;
mod integer_product;
mod local_response;
mod log_cum_sum_exp;
mod logarithm;
mod lookup;
mod loops;
mod loss;
mod microsoft;
mod ml;
mod narrow;
mod ngrams;
mod noise;
mod non_zero;
mod normalization;
mod one_hot;
mod optional;
mod pack;
mod pad;
mod pool;
mod quantize;
mod random;
mod range;
mod recurrent;
mod reduce;
mod region;
mod reshape;
mod resize;
mod reverse_sequence;
mod sampling;
mod scan;
mod scatter;
mod sequence;
mod sequence_concat;
mod shape;
mod slice;
mod softmax;
mod spectral;
mod split;
mod suppression;
mod table;
mod tensor_scatter;
mod text;
mod top_k;
mod transpose;
mod unary;
mod unique;
mod unpool;
mod window;

use std::fmt::Write;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use vitric_graph::{Builder, DType, Result, Value};

pub(crate) use self::ml::trees::{Ensemble, check_features, read_trees};
use crate::NodeInfo;
use crate::error::ensure;
use crate::import::{Item, Node};

/// What nearly every operator needs.
mod prelude {
    pub(crate) use vitric_graph::{Builder, Combine, DType, Result, Shape, Size, Value};
    pub(crate) use vitric_size::volume;

    pub(crate) use super::{axes_of, single_number};
    pub(crate) use crate::error::{bail, ensure, invalid};
    pub(crate) use crate::import::{Item, Node};
}

/// Each domain that has operators here, with its newest opset. A later one may change what any of them means.
const DOMAINS: [(&str, i64); 4] = [("", 29), ("ai.onnx.ml", 5), ("ai.onnx.preview", 1), ("com.microsoft", 1)];

pub struct Operator {
    /// With its domain, unless that is the default one.
    name: &'static str,
    /// The first opset of its domain whose meaning is implemented. So is that of each later one.
    since: i64,
    types: Types,
    function: fn(&Builder, &Node) -> Result<Vec<Item>>,
    limits: &'static str,
}

/// The element types that an operator's first input may have.
#[derive(Clone, Copy)]
enum Types {
    All,
    /// All but those that serve only as storage.
    Computed,
    /// Those, and text.
    Compared,
    Numbers,
    /// Numbers and text, as the columns of a table have.
    Columns,
    Text,
    Floats,
    Integers,
    Bool,
}

impl Types {
    fn contains(self, dtype: DType) -> bool {
        match self {
            Types::All => true,
            Types::Computed => !dtype.is_storage_only(),
            Types::Compared => Types::Computed.contains(dtype) || dtype == DType::Text,
            Types::Columns => Types::Numbers.contains(dtype) || dtype == DType::Text,
            Types::Text => dtype == DType::Text,
            Types::Numbers => dtype.is_float() || dtype.is_integer(),
            Types::Floats => dtype.is_float(),
            Types::Integers => dtype.is_integer(),
            Types::Bool => dtype == DType::Bool,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Types::All => "all",
            Types::Computed => "floats, integers, bool",
            Types::Compared => "floats, integers, bool, strings",
            Types::Columns => "floats, integers, strings",
            Types::Text => "strings",
            Types::Numbers => "floats, integers",
            Types::Floats => "floats",
            Types::Integers => "integers",
            Types::Bool => "bool",
        }
    }
}

impl Operator {
    pub fn expand(&self, b: &Builder, node: &Node) -> Result<Vec<Item>> {
        if let Item::Tensor(first) = *node.item(0) {
            let dtype = b.dtype(first);
            ensure!(
                self.types.contains(dtype),
                "input 0 is {}, but it takes only {}",
                dtype.outside(),
                self.types.name()
            );
        }
        (self.function)(b, node)
    }
}

/// The node's operator and opset, or why it is refused.
pub fn find(node: &NodeInfo) -> Result<(&'static Operator, i64), String> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Operator>> =
        LazyLock::new(|| table::OPERATORS.iter().map(|operator| (operator.name, operator)).collect());
    let domain = DOMAINS.into_iter().find(|(name, _)| *name == node.domain);
    let (&operator, (_, newest)) =
        BY_NAME.get(&*node.qualified_operator()).zip(domain).ok_or("it is not implemented")?;
    match node.opset {
        // onnxruntime's optimiser can leave the import out, and a domain with one opset leaves no doubt.
        None if newest == 1 => Ok((operator, newest)),
        None => Err("the model does not import its domain".into()),
        Some(opset) if (operator.since..=newest).contains(&opset) => Ok((operator, opset)),
        Some(opset) if operator.since == newest => Err(format!("it is implemented for opset {newest}, not {opset}")),
        Some(opset) => Err(format!("it is implemented for opsets {} to {newest}, not {opset}", operator.since)),
    }
}

/// The strings that an operator can give though no attribute has them.
pub(crate) fn implied_strings(node: &NodeInfo) -> &'static [&'static str] {
    match &node.operator[..] {
        "CategoryMapper" | "LabelEncoder" => &[ml::encoders::UNUSED],
        "CastMap" => &[ml::maps::ZERO],
        "Tokenizer" => &microsoft::tokenizer::MARKS,
        _ => &[],
    }
}

/// The supported operators, as a Markdown table.
pub fn operator_table() -> String {
    let mut text = String::from("| Operator | From opset | Types | Limits |\n| --- | --- | --- | --- |\n");
    for Operator { name, since, types, limits, .. } in table::OPERATORS {
        writeln!(text, "| {name} | {since} | {} | {limits} |", types.name()).expect("a string takes any text");
    }
    text
}

/// Distinct axes of a tensor of this rank, counted from the end where they are negative.
pub(crate) fn axes_of(rank: usize, axes: &[i64]) -> Result<Vec<usize>> {
    vitric_graph::limits::check_rank(rank)?;
    let (count, mut found) = (rank as i64, Vec::with_capacity(axes.len()));
    for axis in axes {
        ensure!((-count..count).contains(axis), "a tensor of rank {rank} has no axis {axis}");
        ensure!(!found.contains(&(axis.rem_euclid(count) as usize)), "the axes {axes:?} name one axis twice");
        found.push(axis.rem_euclid(count) as usize);
    }
    Ok(found)
}

/// The one element of an integer input, which must be known when compiling.
pub(crate) fn single_number(b: &Builder, value: Value, what: &str) -> Result<i64> {
    let numbers = b.numbers(value, what)?;
    ensure!(numbers.len() == 1, "{what} must be one integer, found {}", b.ty(value));
    Ok(numbers[0])
}
