//! The explain page. Its script builds everything from one JSON value, and puts the model's names only into text nodes.

pub use serde_json::{Value as Json, json};

const SCRIPTS: [&str; 10] = [
    include_str!("common.js"),
    include_str!("names.js"),
    include_str!("table.js"),
    include_str!("charts.js"),
    include_str!("summary.js"),
    include_str!("time.js"),
    include_str!("step.js"),
    include_str!("memory.js"),
    include_str!("nodes.js"),
    include_str!("navigation.js"),
];

/// Each side is a title and its data. Two are compared.
pub fn render(sides: &[(&str, &Json)]) -> String {
    let sides = Json::from_iter(sides.iter().map(|(title, data)| json!({ "title": title, "data": data })));
    // Within a script, only a `<` can end it or begin a comment.
    let data = sides.to_string().replace('<', "\\u003c");
    format!(include_str!("page.html"), style = include_str!("page.css"), data = data, script = SCRIPTS.concat())
}
