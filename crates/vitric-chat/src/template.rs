//! A conversation as the text that the model was trained on.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Value};

use crate::folder::Folder;
use crate::{Error, Result};

const SPECIAL_TOKENS: [&str; 4] = ["bos_token", "eos_token", "unk_token", "pad_token"];

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    role: String,
    content: String,
}

impl Message {
    /// With any role that the model's template knows.
    pub fn new(role: impl Into<String>, content: impl Into<String>) -> Self {
        Self { role: role.into(), content: content.into() }
    }

    /// Instructions for the whole conversation. They come first.
    pub fn system(content: impl Into<String>) -> Self {
        Self::new("system", content)
    }

    /// What the user said.
    pub fn user(content: impl Into<String>) -> Self {
        Self::new("user", content)
    }

    /// What the model answered.
    pub fn assistant(content: impl Into<String>) -> Self {
        Self::new("assistant", content)
    }
}

/// Up to where the model's next answer starts.
pub(crate) fn render(folder: &Folder, messages: &[Message]) -> Result<String> {
    let missing = || {
        let advice = "so the model can only continue a text, as with --raw";
        Error::model(format!("the folder {:?} has no chat template, {advice}", folder.path))
    };
    let turn = |it: &Message| Value::from_pairs([("role", it.role.as_str()), ("content", it.content.as_str())]);
    let turns = Value::from(Vec::from_iter(messages.iter().map(turn)));
    let tokens = SPECIAL_TOKENS.into_iter().filter_map(|role| Some((role, folder.special_token(role)?.into())));
    let context = Value::from_pairs(tokens.chain([("messages", turns), ("add_generation_prompt", true.into())]));
    let source = portable(&folder.template()?.ok_or_else(missing)?);
    let rendered =
        environment().and_then(|environment| environment.render_named_str("chat_template", &source, context));
    rendered.map_err(|error| Error::model(format!("the chat template of {:?} fails: {error}", folder.path)))
}

/// Line ends become Jinja's, and transformers' own tag, which only marks answers for training, a plain block.
fn portable(source: &str) -> String {
    let tags = [(" endgeneration", " endif"), (" generation", " if true")];
    let ends =
        tags.into_iter().flat_map(|(from, to)| [" %}", " -%}"].map(|end| (from.to_owned() + end, to.to_owned() + end)));
    ends.fold(source.replace("\r\n", "\n"), |source, (from, to)| source.replace(&from, &to))
}

/// As transformers sets Jinja up.
fn environment() -> Result<Environment<'static>, minijinja::Error> {
    let refusal = |message: String| minijinja::Error::new(minijinja::ErrorKind::InvalidOperation, message);
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("raise_exception", move |message: String| Err::<String, _>(refusal(message)));
    environment.add_function("strftime_now", move |format: String| {
        jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now()).map_err(|error| refusal(error.to_string()))
    });
    Ok(environment)
}
