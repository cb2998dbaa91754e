//! Latencies, ports and memory accesses, for the scheduler.
//!
//! The figures are rounded from those of AMD's Zen 3 for AVX2, and of Intel's Skylake server for AVX-512. They only
//! rank orders, so one table serves all processors of a kind.

use iced_x86::Mnemonic::{self, *};
use vitric_target::{Feature, Target};

use super::instruction::{Base, Single};
use crate::function::{Effect, Instruction, Operation};
use crate::schedule::{Access, Area, CYCLE, Cost, Port};

/// A load has no latency here: in a loop, its address is known long before the arithmetic needs the data.
const LOAD: (Port, u32) = (Port::Load, CYCLE / 2);
const STORE: (Port, u32) = (Port::Store, CYCLE);

/// The ports, the latency in cycles, and the time for which the ports take no other work. Absent for a plain move.
fn execution(mnemonic: Mnemonic, is_vector: bool, target: Target) -> Option<(Port, u32, u32)> {
    let on = |avx2, avx512| if target.has(Feature::Avx512) { avx512 } else { avx2 };
    let add = on((Port::Add, 3, CYCLE / 2), (Port::Multiply, 4, CYCLE / 2));
    Some(match mnemonic {
        Mov | Movzx | Movsx | Movsxd | Vmovups | Vmovss | Vmovsd | Prefetcht0 | Prefetcht1 => return None,
        Vmulps | Vmulss | Vmulsd | Vfmadd132ps | Vfmadd132ss | Vfmadd132sd | Vfmadd213ps | Vfmadd213ss
        | Vfmadd213sd | Vfmadd231ps | Vfmadd231ss | Vfmadd231sd => (Port::Multiply, 4, CYCLE / 2),
        Vmulpd | Vfmadd132pd | Vfmadd213pd | Vfmadd231pd => (Port::Multiply, 4, CYCLE / 2),
        Vpmaddwd | Vpmaddubsw | Vpdpwssd | Vpdpbusd => {
            on((Port::Multiply, 3, CYCLE / 2), (Port::Multiply, 5, CYCLE / 2))
        }
        Vpmulld => on((Port::Multiply, 3, CYCLE / 2), (Port::Multiply, 10, CYCLE)),
        Vaddps | Vaddss | Vaddsd | Vsubps | Vsubss | Vsubsd | Vaddpd | Vsubpd => add,
        Vcvtps2pd | Vcvtdq2pd | Vcvtpd2ps | Vcvttpd2dq | Vroundpd | Vrndscalepd => add,
        Vcvtdq2ps | Vcvttps2dq | Vcvtph2ps | Vcvtps2ph | Vcvtss2sd | Vcvtsd2ss | Vcvtsi2ss | Vcvtsi2sd | Vcvttss2si
        | Vcvttsd2si | Vroundps | Vroundss | Vroundsd | Vrndscaleps | Vrndscaless | Vrndscalesd => add,
        Vminps | Vminss | Vminsd | Vmaxps | Vmaxss | Vmaxsd | Vcmpps | Vcmpss | Vcmpsd | Vblendvps | Vminpd
        | Vmaxpd | Vcmppd => on((Port::Multiply, 1, CYCLE / 2), add),
        Vdivps => on((Port::Divide, 11, 3 * CYCLE), (Port::Divide, 18, 11 * CYCLE)),
        Vsqrtps | Vdivpd | Vsqrtpd => on((Port::Divide, 14, 5 * CYCLE), (Port::Divide, 19, 12 * CYCLE)),
        Vdivss | Vdivsd | Vsqrtss | Vsqrtsd | Div | Idiv => (Port::Divide, 14, 5 * CYCLE),
        Vpermilps | Vshufps | Vunpcklps | Vunpckhps | Vinsertps | Vinsertf128 | Vpshufb | Vpackssdw | Vpackusdw
        | Vpackuswb | Vpslld | Vpsrad | Vpsrld | Vpsllvd | Vpsravd | Vpsrlvd => {
            on((Port::Shuffle, 1, CYCLE / 2), (Port::Shuffle, 1, CYCLE))
        }
        Vbroadcastss | Vbroadcastsd | Vpermpd | Vpermt2ps | Vpbroadcastd | Vperm2f128 | Vpermps | Vpermd | Vpermq
        | Vextractf128 | Vextractf32x4 | Vinsertf32x4 | Vextractps | Vpextrd | Vpinsrd | Vmovd | Vmovq | Vpmovsxbd
        | Vpmovzxbd | Vpmovsxwd | Vpmovzxwd | Vpmovdb | Vpmovdw => (Port::Shuffle, 3, CYCLE),
        Imul | Mul | Mulx => (Port::Integer, 3, CYCLE),
        _ if is_vector => on((Port::Logic, 1, CYCLE / 4), (Port::Logic, 1, CYCLE / 2)),
        _ => (Port::Integer, 1, CYCLE / 4),
    })
}

fn single(instruction: &Instruction) -> Option<&Single> {
    match &instruction.operation {
        Operation::X86_64(super::Operation::Single(single)) => Some(single),
        _ => None,
    }
}

pub(super) fn cost(instruction: &Instruction, target: Target) -> Option<Cost> {
    let Some(single) = single(instruction).filter(|single| single.effect.ignores_flags()) else {
        let transfer = match instruction.operation {
            Operation::Spill(_) => Some(STORE),
            Operation::Reload(_) => Some(LOAD),
            Operation::Copy => None,
            _ => return None,
        };
        return Some(Cost { latency: 0, ports: [None, transfer] });
    };
    let mnemonic = single.code.mnemonic();
    let transfer = match mnemonic {
        _ if single.address.is_none() => None,
        Lea => None,
        Prefetcht0 | Prefetcht1 => Some(LOAD),
        _ => Some(if single.effect == Effect::Acts { STORE } else { LOAD }),
    };
    let is_vector = instruction.operands.iter().any(|operand| operand.class() != regalloc2::RegClass::Int);
    // The load ports broadcast by themselves.
    let is_only_a_load = transfer.is_some() && matches!(mnemonic, Vbroadcastss | Vbroadcastsd | Vpbroadcastd);
    Some(match execution(mnemonic, is_vector, target).filter(|_| !is_only_a_load) {
        Some((port, cycles, busy)) => Cost { latency: cycles * CYCLE, ports: [Some((port, busy)), transfer] },
        None => Cost { latency: 0, ports: [None, transfer] },
    })
}

pub(crate) fn takes_frame_address(instruction: &Instruction) -> bool {
    single(instruction).is_some_and(|single| {
        single.address.is_some_and(|address| matches!(address.base, Base::Frame)) && single.code.mnemonic() == Lea
    })
}

pub(super) fn access(instruction: &Instruction) -> Option<Access<u8>> {
    let single =
        single(instruction).filter(|single| !matches!(single.code.mnemonic(), Lea | Prefetcht0 | Prefetcht1))?;
    let address = single.address?;
    let (area, base) = match address.base {
        Base::Symbol(_) => return None,
        Base::Register(register) => (Area::Anywhere, Some(register)),
        Base::Frame => (Area::Frame, None),
    };
    let (index, start) = (address.index.map(|index| (index, address.scale)), i64::from(address.displacement));
    let mut native = iced_x86::Instruction::default();
    native.set_code(single.code);
    let end = start + native.memory_size().size() as i64;
    Some(Access { area, base, index, start, end, writes: single.effect == Effect::Acts })
}
