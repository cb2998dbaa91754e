//! The files of an exported model, and what its configuration says.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;
use vitric::ErrorKind;

use crate::{Error, Result};

/// By preference, where no configuration names the model's file.
const MODEL_FILES: [&str; 3] = ["model.onnx", "decoder_model_merged.onnx", "decoder_model.onnx"];
const TOKENIZER: &str = "tokenizer.json";

pub struct Folder {
    pub path: PathBuf,
    pub model_file: PathBuf,
    /// Each of these is null if its file is not there.
    genai: Value,
    config: Value,
    generation: Value,
    tokenizer: Value,
    special_tokens: Value,
}

/// `None` if there is no such file.
fn read(path: &Path) -> Result<Option<String>> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.strip_prefix('\u{feff}').map(String::from).unwrap_or(text))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::new(ErrorKind::Io, format!("cannot read {path:?}: {error}"))),
    }
}

fn read_json(path: &Path) -> Result<Value> {
    let parse =
        |text: String| serde_json::from_str(&text).map_err(|it| Error::model(format!("{path:?} is no JSON: {it}")));
    read(path)?.map_or(Ok(Value::Null), parse)
}

fn lacking(folder: &Path, what: &str) -> Error {
    Error::new(ErrorKind::Io, format!("the folder {folder:?} has no {what}"))
}

/// One of the usual names, or else the only model, in the folder or in its subfolder `onnx`.
fn find_model(folder: &Path) -> Result<PathBuf> {
    let entries = [folder.into(), folder.join("onnx")].into_iter().flat_map(|it: PathBuf| it.read_dir()).flatten();
    let mut models: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    models.retain(|path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("onnx")) && path.is_file());
    let usual = MODEL_FILES.iter().find_map(|name| models.iter().find(|path| path.ends_with(name)));
    match (usual, &models[..]) {
        (Some(model), _) | (None, [model]) => Ok(model.clone()),
        (None, []) => Err(lacking(folder, ".onnx file")),
        _ => {
            models.sort();
            Err(Error::model(format!("the folder {folder:?} has several models; name one of {models:?}")))
        }
    }
}

impl Folder {
    /// `given` is the folder, or a model's file in it or in a subfolder.
    pub fn open(given: &Path) -> Result<Self> {
        let unreadable = |error| Error::new(ErrorKind::Io, format!("cannot open {given:?}: {error}"));
        let is_file = given.metadata().map_err(unreadable)?.is_file();
        let mut around = given.ancestors().skip(is_file.into()).take(1 + usize::from(is_file));
        let nearest = around.clone().next().unwrap_or(given);
        let path = around.find(|it| it.join(TOKENIZER).exists()).ok_or_else(|| lacking(nearest, TOKENIZER))?;
        let json = |name| read_json(&path.join(name));
        let (genai, config) = (json("genai_config.json")?, json("config.json")?);
        if genai.is_null() && config.is_null() {
            return Err(lacking(path, "genai_config.json and no config.json"));
        }
        let model_file = match genai["model"]["decoder"]["filename"].as_str() {
            _ if is_file => given.into(),
            Some(name) => Some(path.join(name)).filter(|it| it.exists()).ok_or_else(|| lacking(path, name))?,
            None => find_model(path)?,
        };
        let (generation, tokenizer) = (json("generation_config.json")?, json("tokenizer_config.json")?);
        let special_tokens = json("special_tokens_map.json")?;
        Ok(Self { path: path.into(), model_file, genai, config, generation, tokenizer, special_tokens })
    }

    pub fn tokenizer(&self) -> Result<tokenizers::Tokenizer> {
        let path = self.path.join(TOKENIZER);
        let text = read(&path)?.ok_or_else(|| lacking(&self.path, TOKENIZER))?;
        tokenizers::from_str(&text).map_err(|error| Error::model(format!("{path:?} is no tokenizer: {error}")))
    }

    pub fn template(&self) -> Result<Option<String>> {
        let listed = |template: &Value| match template {
            Value::Array(all) => all.iter().find(|it| it["name"] == "default")?["template"].as_str().map(String::from),
            one => one.as_str().map(String::from),
        };
        let own_file = read(&self.path.join("chat_template.jinja"))?;
        let older = read_json(&self.path.join("chat_template.json"))?;
        Ok(own_file.or_else(|| listed(&self.tokenizer["chat_template"])).or_else(|| listed(&older["chat_template"])))
    }

    /// The text of a token with a role, such as `eos_token`.
    pub fn special_token(&self, role: &str) -> Option<&str> {
        let entries = [&self.tokenizer[role], &self.special_tokens[role]];
        entries.into_iter().find_map(|it| it.as_str().or(it["content"].as_str()))
    }

    pub fn end_tokens(&self) -> Vec<u32> {
        let entries = [&self.genai["model"], &self.generation, &self.config].map(|it| &it["eos_token_id"]);
        let ids = entries.into_iter().flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        ids.filter_map(|id| id.as_u64()?.try_into().ok()).collect()
    }

    /// The first of these that the model's configuration has.
    fn count(&self, names: &[&str]) -> Option<usize> {
        let model = &self.genai["model"];
        let sections = [model, &model["decoder"], &self.config, &self.config["text_config"]];
        sections.iter().find_map(|section| names.iter().find_map(|&name| section[name].as_u64()?.try_into().ok()))
    }

    pub fn context(&self) -> Option<usize> {
        self.count(&["context_length", "max_position_embeddings", "n_positions", "max_seq_len", "seq_length"])
    }

    pub fn cached_heads(&self) -> Option<usize> {
        self.count(&["num_key_value_heads", "num_attention_heads", "n_head"])
    }

    pub fn head_size(&self) -> Option<usize> {
        let even_share =
            || self.count(&["hidden_size", "n_embd"])?.checked_div(self.count(&["num_attention_heads", "n_head"])?);
        self.count(&["head_size", "head_dim"]).or_else(even_share)
    }

    /// A setting of the sampler.
    pub fn advice(&self, name: &str) -> &Value {
        let entries = [&self.genai["search"][name], &self.generation[name]];
        entries.into_iter().find(|it| !it.is_null()).unwrap_or(&Value::Null)
    }

    /// The pairs of patterns, such as `past.%d.key` and `present.%d.key`, that name the cache's inputs and outputs.
    pub fn cache_patterns(&self) -> impl Iterator<Item = (&str, &str)> {
        let decoder = &self.genai["model"]["decoder"];
        decoder["inputs"].as_object().into_iter().flatten().filter_map(|(key, past)| {
            Some((past.as_str()?, decoder["outputs"][key.replacen("past", "present", 1)].as_str()?))
        })
    }

    /// The model's own name for an input or output with a standard one.
    pub fn port_name<'a>(&'a self, standard: &'a str) -> &'a str {
        let decoder = &self.genai["model"]["decoder"];
        decoder["inputs"][standard].as_str().or(decoder["outputs"][standard].as_str()).unwrap_or(standard)
    }
}
