//! What each of a decoder's inputs and outputs is for.

use vitric::{Dim, ElementType, Model, Port};

use crate::folder::Folder;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Tokens,
    Mask,
    Positions,
    /// Whether there is a cache to read, in a model that has a branch for each case.
    HasPast,
    /// For how many of the last tokens logits are wanted.
    LogitsWanted,
}

const ROLES: [(&str, Role); 7] = [
    ("input_ids", Role::Tokens),
    ("attention_mask", Role::Mask),
    ("position_ids", Role::Positions),
    ("cache_position", Role::Positions),
    ("use_cache_branch", Role::HasPast),
    ("num_logits_to_keep", Role::LogitsWanted),
    ("logits_to_keep", Role::LogitsWanted),
];

pub struct Input {
    pub name: String,
    pub role: Role,
    pub element: ElementType,
    pub rank: usize,
}

/// A part of what the model remembers.
pub struct Memory {
    pub input: String,
    pub output: String,
    pub element: ElementType,
    /// Before the first token.
    pub shape: Vec<usize>,
    /// The axis with an entry for each token. A recurrent state has none.
    pub tokens: Option<usize>,
}

pub struct Ports {
    pub inputs: Vec<Input>,
    pub memories: Vec<Memory>,
    pub logits: String,
}

impl Ports {
    pub fn new(model: &Model, folder: &Folder) -> Result<Self> {
        let unfit = |why: String| {
            Error::model(format!("{:?} is no language model that vitric knows: {why}", folder.model_file))
        };
        let mut ports = Self { inputs: Vec::new(), memories: Vec::new(), logits: folder.port_name("logits").into() };
        for port in model.inputs().iter().filter(|port| !port.has_default()) {
            let (name, element) = (port.name().into(), port.element_type().unwrap_or(ElementType::I64));
            if let Some(&(_, role)) = ROLES.iter().find(|(standard, _)| folder.port_name(standard) == name) {
                ports.inputs.push(Input { name, role, element, rank: port.shape().map_or(2, <[_]>::len) });
                continue;
            }
            let output = present(model, folder, &name).ok_or_else(|| unfit(format!("it takes {port}")))?;
            let (shape, tokens) =
                first_shape(port, folder).ok_or_else(|| unfit(format!("it leaves the sizes of {port} open")))?;
            ports.memories.push(Memory { input: name, output, element, shape, tokens });
        }
        if !ports.inputs.iter().any(|input| input.role == Role::Tokens) {
            return Err(unfit(format!("it has no input {:?}", folder.port_name("input_ids"))));
        }
        if !model.outputs().iter().any(|port| port.name() == ports.logits) {
            return Err(unfit(format!("it has no output {:?}", ports.logits)));
        }
        Ok(ports)
    }
}

/// The output that comes back as this input.
fn present(model: &Model, folder: &Folder, input: &str) -> Option<String> {
    let by_pattern = folder.cache_patterns().filter_map(|(past, present)| {
        let (before, after) = past.split_once("%d")?;
        Some(present.replacen("%d", input.strip_prefix(before)?.strip_suffix(after)?, 1))
    });
    let by_custom = ["past_key_values", "past"].into_iter().filter(|it| input.contains(it));
    let mut names = by_pattern.chain(by_custom.map(|it| input.replacen(it, "present", 1)));
    names.find(|name| model.outputs().iter().any(|port| port.name() == name))
}

/// A cache is `[batch, heads, tokens, width]`, or lacks the heads.
fn first_shape(port: &Port, folder: &Folder) -> Option<(Vec<usize>, Option<usize>)> {
    let dims = port.shape()?;
    let is_open = |&axis: &usize| !matches!(dims[axis], Dim::Fixed(_));
    let by_name = (1..dims.len()).find(|&axis| matches!(&dims[axis], Dim::Named(name) if name.contains("seq")));
    let tokens = by_name.or(dims.len().checked_sub(2).filter(|axis| *axis > 0 && is_open(axis)));
    let size = |(axis, dim): (usize, &Dim)| match (dim, axis, dims.len()) {
        (&Dim::Fixed(size), ..) => Some(size),
        _ if Some(axis) == tokens => Some(0),
        (_, 0, _) => Some(1),
        (_, 1, 4) => folder.cached_heads(),
        (_, _, 4) => folder.head_size(),
        _ => None,
    };
    Some((dims.iter().enumerate().map(size).collect::<Option<_>>()?, tokens))
}
