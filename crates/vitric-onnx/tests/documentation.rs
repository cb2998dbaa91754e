//! The published list of operators is the importer's own table.

#[test]
fn the_page_of_operators_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/operators.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (prose, _) = page.split_once("-->\n").expect("a comment marks where the table begins");
    let current = format!("{prose}-->\n\n{}", vitric_onnx::operator_table());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, current).unwrap();
    }
    assert!(page == current, "docs/operators.md is stale; run: UPDATE_DOCS=1 cargo test --package vitric-onnx");
}

#[test]
fn rows_are_sorted_and_distinct() {
    let table = vitric_onnx::operator_table();
    let names = Vec::from_iter(table.lines().skip(2).filter_map(|row| row.split(' ').nth(1)));
    for [a, b] in names.array_windows() {
        assert!(a < b, "{a} must come after {b}");
    }
}
