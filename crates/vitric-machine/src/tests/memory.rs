//! Partial vectors next to a page that faults, and large frames.
#![cfg(unix)]

use memmap2::MmapMut;
use vitric_kernel::{Access, Binary, Builder, Function, Module, Scalar, Type, Width};
use vitric_pass::Origin;
use vitric_target::Target;

use super::program::guarded;
use super::{Arguments, Program, module_of};

/// A multiple of every page size.
const PAGE: usize = 1 << 16;

/// Takes memory that holds `count` lanes, a whole vector to load them into, one to store them from, and the count.
fn exchange(lanes: u8, width: Width, constant_count: Option<u8>) -> Function {
    let (mut b, ty) = (Builder::new("exchange", Origin::default()), Type::I32.with_lanes(lanes));
    let [partial, loaded, stored] = [Type::PTR; 3].map(|ty| Access::at(b.param(ty), 0));
    let count = b.param(Type::I64);
    let partial = Access { width, count: Some(constant_count.map_or(count, |count| b.index(count.into()))), ..partial };
    let (old, new) = (b.load(ty, partial), b.load(ty, stored));
    b.store(old, loaded);
    b.store(new, partial);
    b.finish()
}

/// Returns the vector that was loaded, and the memory around what was stored.
fn run_at_the_end(pages: &mut MmapMut, bytes: usize, count: u8, call: &dyn Fn(Arguments)) -> ([u32; 16], Vec<u8>) {
    let tail = &mut pages[PAGE - 128..PAGE];
    tail.iter_mut().zip(0u8..).for_each(|(byte, number)| *byte = number.wrapping_mul(37));
    let mut stored: [u32; 16] = std::array::from_fn(|lane| 0x8765_4321_u32.wrapping_mul(lane as u32 + 1));
    let mut loaded = [u32::MAX; 16];
    call(
        Arguments::default()
            .memory(&mut tail[128 - bytes..])
            .memory(&mut loaded)
            .memory(&mut stored)
            .word(count.into()),
    );
    (loaded, tail.to_vec())
}

#[test]
fn a_count_keeps_an_access_off_the_next_page() {
    let mut pages = guarded(PAGE);
    for target in Target::machines() {
        for width in [Width::Full, Width::I8, Width::U8, Width::I16, Width::U16] {
            for (count, is_constant) in (0..=target.lanes).flat_map(|count| [(count, false), (count, true)]) {
                let module = module_of(exchange(target.lanes, width, is_constant.then_some(count)));
                let Some(program) = Program::new(target, &module) else { continue };
                let bytes = usize::from(count) * width.bytes(Scalar::I32);
                let [compiled, expected] = program.both_ways(|call| run_at_the_end(&mut pages, bytes, count, call));
                assert_eq!(compiled, expected, "{}, {count} lanes of {width:?}", target.name);
            }
        }
    }
}

/// Fills a slot, and stores the slot's address and then the sum of its words.
fn fill_slot(bytes: u32) -> Module {
    let mut b = Builder::new("fill", Origin::default());
    let (results, slot, start, end) = (b.param(Type::PTR), b.slot(bytes), b.index(0), b.index(bytes.into()));
    let filling = b.open_loop(start, end, 8, &[]);
    let place = b.offset(slot, filling.index);
    b.store(filling.index, Access::at(place, 0));
    b.close_loop(filling, &[]);
    let adding = b.open_loop(start, end, 8, &[start]);
    let place = b.offset(slot, adding.index);
    let word = b.load(Type::I64, Access::at(place, 0));
    let sum = b.binary(Binary::Add, adding.current[0], word);
    let sum = b.close_loop(adding, &[sum])[0];
    b.store(slot, Access::at(results, 0));
    b.store(sum, Access::at(results, 8));
    module_of(b.finish())
}

#[test]
fn slots_of_any_size_are_aligned_and_whole() {
    let sizes = [8, 3904, 3968, 4032, 4096, 4160, 8128, 8192, 300_000];
    for (target, bytes) in
        sizes.into_iter().flat_map(|bytes| [(Target::X86_64_V3, bytes), (Target::AARCH64_BASELINE, bytes)])
    {
        let module = fill_slot(bytes);
        let Some(program) = Program::new(target, &module) else { continue };
        let mut results = [1u64; 2];
        program.call(&Arguments::default().memory(&mut results));
        assert_eq!([results[0] % 64, results[1]], [0, (0..u64::from(bytes)).step_by(8).sum()]);
    }
}
