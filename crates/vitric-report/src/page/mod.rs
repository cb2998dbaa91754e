//! The explain page. Its script builds everything from one JSON value, and puts the model's names only into text nodes.

pub use serde_json::{Value as Json, json};

pub fn render(title: &str, data: &Json) -> String {
    // Within a script, only a `<` can end it or begin a comment.
    let data = json!({ "title": title, "data": data }).to_string().replace('<', "\\u003c");
    let script =
        [include_str!("common.js"), include_str!("charts.js"), include_str!("memory.js"), include_str!("tables.js")]
            .concat();
    format!(include_str!("page.html"), style = include_str!("page.css"), data = data, script = script)
}
