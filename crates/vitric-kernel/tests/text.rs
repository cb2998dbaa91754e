//! The printed form, the parser and the verifier.

use vitric_kernel::parse;
use vitric_kernel::random::Case;
use vitric_pass::Ir;

#[test]
fn random_modules_are_valid_and_survive_printing() {
    for seed in 0..300 {
        let case = Case::new(seed, [4, 8, 16][seed as usize % 3]);
        let text = case.module.to_string();
        case.module.verify().unwrap_or_else(|fault| panic!("seed {seed}: {fault}\n{text}"));
        let parsed = parse(&text).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
        assert!(parsed.functions == case.module.functions, "seed {seed}:\n{text}");
        assert_eq!(case.expected(), case.expected(), "seed {seed}");
    }
}

fn function(body: &str) -> String {
    format!("function \"test\" (v2: ptr, v3: i64) task v0 worker v1 {{\n{body}\n}}")
}

#[test]
fn any_name_stays_inside_its_quotes() {
    let mut module = parse(&function("")).unwrap();
    module.functions.values_mut().for_each(|function| function.name = "a\"\\u{41}\n\x1b[2J // é".into());
    let text = module.to_string();
    assert!(text.lines().count() == 2 && !text.contains('\x1b'), "{text}");
    assert!(parse(&text).unwrap().functions == module.functions);
}

#[test]
fn parse_errors_name_the_line_and_the_word() {
    let deep = "if v3 {".repeat(10_000);
    for (body, message) in [
        ("// note\r\n\r\nv4: f33 = const 1", "line 4: expected a type, found `f33`"),
        ("v4: i64 = times v3, v3", "line 2: expected an operation, found `times`"),
        ("v4: i32 = const 3000000000", "line 2: expected a constant of its type, found `3000000000`"),
        ("store [v2], v999999999", "line 2: expected a value such as `v7`, found `v999999999`"),
        ("if v3 {", "line 3: expected a statement, found the end of the text"),
        (&deep, "line 2: expected blocks at most 100 deep, found `{`"),
    ] {
        assert_eq!(parse(&function(body)).unwrap_err().to_string(), message);
    }
}

#[test]
fn damaged_text_is_refused_or_read_but_never_panics() {
    let (text, mut rng) = (Case::new(5, 8).module.to_string(), fastrand::Rng::with_seed(0));
    let words: Vec<&str> = text.split(' ').collect();
    let mut refused = 0;
    for _ in 0..1000 {
        let mut damaged = words.clone();
        let odd = ["\"", "é", "\0", "f32x0", "slot9", "v4000", words[rng.usize(..words.len())]];
        damaged[rng.usize(..words.len())] = odd[rng.usize(..odd.len())];
        refused += usize::from(!parse(&damaged.join(" ")).is_ok_and(|module| module.verify().is_ok()));
    }
    assert!(refused > 500);
}

#[test]
fn the_verifier_names_each_kind_of_fault() {
    for (body, message) in [
        ("v4: i64 = add v3, v4", "`v4: i64 = add v3, v4`: v4 is used before it is defined"),
        ("v3: i64 = const 1", "v3 is defined twice"),
        ("for v4 = v3 to v3 step 1 {} store [v2], v4", "v4 is used outside the block that defines it"),
        ("while { v4: bool = const true yield v4 } do { check v4 else 1 }", "v4 is used outside"),
        ("v4: ptrx8 = const 1", "v4 is of type ptrx8, which does not exist"),
        ("v4: f32x8 = const 1 v5: f32x4 = const 1", "v5 has 4 lanes"),
        ("v4: i64 = add v2, v3", "v2 is of type ptr, not i64"),
        ("v4: i32x8 = const 1 v5: i32x8 = div v4, v4", "the operation does not exist for these types"),
        ("v4: i32 = const 0x100000000", "the operation does not exist"),
        ("v4: ptr = address slot0", "there is no such slot"),
        ("v4: bool = load [v2]", "a bool is never in memory"),
        ("store.u8 [v2], v3", "only i32 has narrow widths"),
        ("v4: f32 = load [v2] count v3", "only a vector has a count"),
        ("for v4 = v3 to v3 step 0 {}", "the step is not positive"),
        ("for v4 = v3 to v3 step 1 carry (v5: i64 = v3 -> v6) {}", "expected 1 values, found 0"),
        ("v4: bool = const true check v4 else 0", "status 0 means success"),
        ("launch f1() host v2 status 0", "the module has no such function"),
        ("launch f0(v3, v2) host v2 status 0", "v3 is of type i64, not ptr"),
    ] {
        let fault = parse(&function(body)).unwrap().verify().unwrap_err();
        assert!(fault.contains(message), "{body}: {fault}");
    }
}
