//! The interpreter is the oracle for everything else, so it is held to answers worked out by hand.

mod support;

use vitric_abi::Status;
use vitric_kernel::{FunctionId, parse};
use vitric_pass::Ir;

/// The first function takes one pointer, which is to `memory`.
fn run(text: &str, memory: &mut [i64]) -> Status {
    let module = parse(text).unwrap();
    module.verify().unwrap();
    support::interpret(&module, FunctionId::from_u32(0), &[memory.as_mut_ptr() as u64])
}

fn function(body: &str) -> String {
    format!("function \"test\" (v2: ptr) task v0 worker v1 {{ {body} }}")
}

#[test]
fn operations_at_their_edges() {
    let float = |number: f32| i64::from(number.to_bits());
    for (ty, a, b, operation, expected) in [
        ("i32", "-7", "2", "i32 = div v3, v4", 0xffff_fffd),
        ("i32", "-2147483648", "-1", "i32 = div v3, v4", 0x8000_0000),
        ("i64", "5", "0", "i64 = div v3, v4", 0),
        ("i32", "-1", "2", "i32 = div_unsigned v3, v4", 0x7fff_ffff),
        ("i32", "-8", "33", "i32 = shift_right v3, v4", 0xffff_fffc),
        ("i32", "-8", "33", "i32 = shift_right_unsigned v3, v4", 0x7fff_fffc),
        ("i32", "-2", "0", "i64 = convert v3", -2),
        ("i32", "-2", "0", "i64 = zero_extend v3", 0xffff_fffe),
        ("f32", "NaN", "1", "f32 = min v3, v4", float(1.0)),
        ("f32", "0", "-0", "f32 = max v3, v4", float(-0.0)),
        ("f32", "2.5", "0", "f32 = round v3", float(2.0)),
        ("f32", "4097", "-16785408", "f32 = mul_add v3, v3, v4", float(1.0)),
        ("f32", "2049", "0", "i32 = to_half v3", 0x6800),
        ("f64", "-2.9", "0", "i64 = convert v3", -2),
        ("i32x2", "0xfffe0003", "10", "i32x2 = dot_pairs v3, v3, v4", 23 << 32 | 23),
        ("i32x2", "0xff020304", "10", "i32x2 = dot_quads.signed v3, v3, v4", 40 << 32 | 40),
        ("i32x2", "0xff020304", "300", "i32x2 = dot_quads.unsigned v3, v3, v4", 74 << 32 | 74),
    ] {
        let body = format!("v3: {ty} = const {a} v4: {ty} = const {b} v5: {operation} store [v2], v5");
        let mut memory = [0];
        assert_eq!((run(&function(&body), &mut memory), memory[0]), (0, expected), "{body}");
    }
}

#[test]
fn counts_and_widths_touch_only_their_bytes() {
    let body = "
        v3: i64 = const 3
        v4: i32x4 = load.i8 [v2 + 1] count v3
        store.u16 [v2 + 8] count v3, v4
        v5: i32 = fold.add v4
        store [v2 + 16], v5";
    let mut memory = [0x7f_05_02_ff_7f, 0x1111 << 48, 0];
    assert_eq!(run(&function(body), &mut memory), 0);
    assert_eq!(memory[1..], [0x1111_0005_0002_ffff, 6]);
}

#[test]
fn carried_values_move_at_once_and_a_failed_launch_adds_its_base() {
    let kernel = "
        v3: i64 = const 1
        v4: i64 = const 20
        for v5 = v0 to v4 step 2 carry (v6: i64 = v3 -> v7, v8: i64 = v0 -> v9) {
          v10: i64 = add v6, v8
          yield v10, v6
        }
        store [v2], v9
        v11: bool = less v7, v9
        check v11 else 7
        store [v2], v0";
    let mut memory = [0];
    let status = run(&(function("launch f1(v2) host v2 status 100") + &function(kernel)), &mut memory);
    assert_eq!((status, memory), (107, [55]));
}

#[test]
fn division_by_a_constant_is_exact_up_to_the_bound_of_its_dividend() {
    for (end, divisor) in [(200, 3), (256, 7), (1 << 30, 7), (1 << 30, 641), (1 << 30, (1 << 29) - 1), (1 << 31, 7)] {
        let body = format!(
            "v3: i64 = const {} v4: i64 = const {end} v5: i64 = const {divisor}
            for v6 = v3 to v4 step 1 carry (v7: i64 = v0 -> v8) {{ v9: i64 = div v6, v5 v10: i64 = add v7, v9 yield v10 }}
            store [v2], v8",
            (end - 1000_i64).max(0)
        );
        let mut simplified = parse(&function(&body)).unwrap().functions[FunctionId::from_u32(0)].clone();
        (vitric_kernel::simplify::apply_algebra().run)(&mut simplified, &mut Default::default());
        let mut memory = [0];
        run(&simplified.to_string(), &mut memory);
        assert_eq!(memory[0], ((end - 1000).max(0)..end).map(|number| number / divisor).sum(), "{simplified}");
    }
}
