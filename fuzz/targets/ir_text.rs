//! Any text is refused, or is a graph, a plan or kernels whose printed form can be read again.
#![no_main]

use vitric_graph::Graph;
use vitric_pass::Ir;
use vitric_plan::Plan;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(graph) = text.parse::<Graph>()
        && graph.verify().is_ok()
    {
        graph.to_string().parse::<Graph>().expect("a printed graph parses");
    }
    if let Ok(plan) = text.parse::<Plan>()
        && plan.verify().is_ok()
    {
        plan.to_string().parse::<Plan>().expect("a printed plan parses");
    }
    if let Ok(module) = vitric_kernel::parse(text)
        && module.verify().is_ok()
    {
        vitric_kernel::parse(&module.to_string()).expect("printed kernels parse");
    }
});
