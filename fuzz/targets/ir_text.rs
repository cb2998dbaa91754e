//! Any text is refused, or is a graph or kernels whose printed form can be read again.
#![no_main]

use vitric_graph::Graph;
use vitric_pass::Ir;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(graph) = text.parse::<Graph>()
        && graph.verify().is_ok()
    {
        graph.to_string().parse::<Graph>().expect("a printed graph parses");
    }
    if let Ok(module) = vitric_kernel::parse(text)
        && module.verify().is_ok()
    {
        vitric_kernel::parse(&module.to_string()).expect("printed kernels parse");
    }
});
