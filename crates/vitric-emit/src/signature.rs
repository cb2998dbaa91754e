//! What a compiled model says about itself. As JSON, this is part of the public interface.

use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};
use vitric_abi::{CommonStatus, Dim};
use vitric_graph::{DType, Literal, Tensor};
use vitric_text::Dictionary;

/// Rises with any change that an older vitric, or a program built against an older header, could not follow.
///
/// Format 2 has inputs that a run writes to, and format 3 strings and maps. A model is written in the first that suits it.
pub const FORMAT: u64 = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    /// The prefix of its symbols.
    pub name: String,
    pub target: String,
    pub inputs: Vec<Member>,
    pub outputs: Vec<Member>,
    /// What named sizes must satisfy besides being at least 1, in words. Any one entry will do; none means no limit.
    pub conditions: Vec<String>,
    pub weights_bytes: u64,
    /// The name of the file beside the model's own that holds the weights, unless they are inside.
    pub weights_file: Option<String>,
    /// For one thread, if no size is open.
    pub workspace_bytes: Option<i64>,
    pub needs_allocator: bool,
    /// Whether it has random operators, and so a function `run_seeded`.
    pub draws: bool,
    /// The seed that it was compiled with, if it draws and was given one.
    pub seed: Option<u64>,
    /// What the numbers stand for, if any input or output is of strings.
    pub strings: Option<Arc<Dictionary>>,
}

/// One tensor in the header's struct of inputs, or of outputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub name: String,
    pub dtype: DType,
    pub shape: Vec<Dim>,
    /// For an output: it comes from the host's allocator rather than the workspace.
    pub is_allocated: bool,
    /// For an input: the only value that it may have, in words.
    pub value: Option<String>,
    /// For an input: the output that a run writes over it.
    pub replaced_by: Option<String>,
    /// For an output: each row stands for a map with these keys.
    pub keys: Option<Tensor>,
}

impl Signature {
    pub fn format(&self) -> u64 {
        match () {
            () if self.strings.is_some() || self.outputs.iter().any(|output| output.keys.is_some()) => FORMAT,
            () if self.inputs.iter().any(|input| input.replaced_by.is_some()) => 2,
            () => 1,
        }
    }

    /// What each status means, from 0 on. `checks` are the model's own.
    pub fn messages(&self, checks: impl Iterator<Item = String>) -> Vec<String> {
        let mut messages = vec![String::from("unknown status"); CommonStatus::FIRST_CHECK as usize];
        messages[0] = "success".into();
        CommonStatus::ALL.into_iter().for_each(|code| messages[code as usize] = self.message(code));
        messages.extend(checks);
        messages
    }

    fn message(&self, code: CommonStatus) -> String {
        match code {
            CommonStatus::Processor => format!("this processor cannot run the target {}", self.target),
            CommonStatus::Argument => "a pointer is null, or the host has too many workers".into(),
            CommonStatus::Shape => {
                let inputs: Vec<String> = self.inputs.iter().map(Member::to_string).collect();
                let conditions = self.conditions.join("; or where ");
                let link = if conditions.is_empty() { "" } else { ", where " };
                format!("the inputs' sizes do not fit: the model takes {}{link}{conditions}", inputs.join(", "))
            }
            CommonStatus::Value => {
                let fixed =
                    |member: &Member| Some(format!("{} = {}", member.name.escape_debug(), member.value.as_ref()?));
                let values: Vec<String> = self.inputs.iter().filter_map(fixed).collect();
                format!("an input lacks the value that the model was compiled for: {}", values.join(", "))
            }
            CommonStatus::Workspace => "the workspace is missing or too small".into(),
            CommonStatus::Weights => "the weights are missing, or come from another compilation".into(),
            CommonStatus::Memory => "there is not enough memory, or the host has no allocator".into(),
            CommonStatus::Cancelled => "the run was cancelled".into(),
        }
    }

    pub fn to_json(&self) -> String {
        let members = |members: &[Member]| Value::from_iter(members.iter().map(Member::to_json));
        let mut object = json!({
            "format": self.format(),
            "name": self.name,
            "target": self.target,
            "inputs": members(&self.inputs),
            "outputs": members(&self.outputs),
            "conditions": self.conditions,
            "weights_bytes": self.weights_bytes,
            "weights_file": self.weights_file,
            "workspace_bytes": self.workspace_bytes,
            "needs_allocator": self.needs_allocator,
        });
        if self.draws {
            object["draws"] = true.into();
        }
        if let Some(seed) = self.seed {
            object["seed"] = seed.into();
        }
        if let Some(strings) = &self.strings {
            object["strings"] = strings.iter().collect();
        }
        object.to_string()
    }

    pub fn from_json(text: &[u8]) -> Option<Self> {
        let object: Value = serde_json::from_slice(text).ok()?;
        Some(Self {
            name: string(&object["name"])?,
            target: string(&object["target"])?,
            inputs: list(&object["inputs"], Member::from_json)?,
            outputs: list(&object["outputs"], Member::from_json)?,
            conditions: list(&object["conditions"], string)?,
            weights_bytes: object["weights_bytes"].as_u64()?,
            weights_file: string(&object["weights_file"]),
            workspace_bytes: object["workspace_bytes"].as_i64(),
            needs_allocator: object["needs_allocator"].as_bool()?,
            draws: object["draws"] == true,
            seed: object["seed"].as_u64(),
            strings: optional(&object["strings"], dictionary)?,
        })
    }
}

impl Member {
    pub(crate) fn to_json(&self) -> Value {
        let dim = |dim: &Dim| match dim {
            Dim::Fixed(size) => json!(size),
            Dim::Named(name) => json!(name),
            Dim::Open => Value::Null,
        };
        let shape = Value::from_iter(self.shape.iter().map(dim));
        let mut object = json!({ "name": self.name, "type": self.dtype.to_string(), "shape": shape });
        if self.is_allocated {
            object["allocated"] = true.into();
        }
        if let Some(value) = &self.value {
            object["value"] = json!(value);
        }
        if let Some(output) = &self.replaced_by {
            object["replaced_by"] = json!(output);
        }
        if let Some(keys) = &self.keys {
            object["keys"] = keys_to_json(keys);
        }
        object
    }

    fn from_json(object: &Value) -> Option<Self> {
        let dim = |dim: &Value| match dim {
            Value::Null => Some(Dim::Open),
            Value::String(name) => Some(Dim::Named(name.clone())),
            _ => dim.as_u64()?.try_into().ok().map(Dim::Fixed),
        };
        Some(Self {
            name: string(&object["name"])?,
            dtype: DType::ALL.into_iter().find(|dtype| object["type"] == dtype.to_string())?,
            shape: list(&object["shape"], dim)?,
            is_allocated: object["allocated"] == true,
            value: string(&object["value"]),
            replaced_by: string(&object["replaced_by"]),
            keys: optional(&object["keys"], keys_from_json)?,
        })
    }
}

pub(crate) fn keys_to_json(keys: &Tensor) -> Value {
    if keys.dtype == DType::String { keys.strings().collect() } else { keys.elements().map(Literal::to_i64).collect() }
}

fn keys_from_json(keys: &Value) -> Option<Tensor> {
    let shape = vec![keys.as_array()?.len()];
    match list(keys, |key| Some(Literal::from_i64(DType::I64, key.as_i64()?))) {
        Some(numbers) => Some(Tensor::from_literals(DType::I64, shape, numbers)),
        None => Tensor::from_strings(shape, list(keys, string)?.iter()).ok(),
    }
}

fn dictionary(strings: &Value) -> Option<Arc<Dictionary>> {
    let mut dictionary = Dictionary::default();
    strings.as_array()?.iter().try_for_each(|string| dictionary.intern(string.as_str()?).ok().map(drop))?;
    Some(dictionary.into())
}

fn optional<T>(value: &Value, read: impl Fn(&Value) -> Option<T>) -> Option<Option<T>> {
    if value.is_null() { Some(None) } else { read(value).map(Some) }
}

fn string(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}

fn list<T>(value: &Value, read: impl Fn(&Value) -> Option<T>) -> Option<Vec<T>> {
    value.as_array()?.iter().map(read).collect()
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape: Vec<String> = self.shape.iter().map(Dim::to_string).collect();
        write!(f, "{}: {}[{}]", self.name.escape_debug(), self.dtype, shape.join(", "))
    }
}
