//! Every instruction form that is ever encoded. The tests hold each against binutils' disassembler.

use super::form::{Form, Opcode};
use super::timing::Unit;

/// A load, a store or a prefetch, in each of its addressing modes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    /// A base and a multiple of the access's size.
    pub scaled: Opcode,
    /// A base and any small displacement.
    pub unscaled: Opcode,
    /// A base and an index, which may be scaled by the access's size.
    pub indexed: Opcode,
}

macro_rules! opcode {
    ($bits:expr, $syntax:expr, $unit:ident, $bytes:expr) => {
        Opcode::new(&Form::new($bits, $syntax, Unit::$unit, $bytes))
    };
}

macro_rules! forms {
    ($($unit:ident { $($name:ident $bits:literal $syntax:literal $($bytes:literal)?;)* })*) => {
        $($(pub(super) const $name: Opcode = opcode!($bits, $syntax, $unit, 0 $(+ $bytes)?);)*)*
        const PLAIN: &[Opcode] = &[$($($name,)*)*];
    };
}

macro_rules! transfers {
    ($($unit:ident { $($name:ident $bits:literal $bytes:literal $scaled:literal $unscaled:literal $data:literal;)* })*) => {
        $($(pub(super) const $name: Transfer = Transfer {
            scaled: opcode!($bits, concat!($scaled, " ", $data, ", [<Xn>, #<offset>]"), $unit, $bytes),
            unscaled: opcode!($bits & !(1 << 24), concat!($unscaled, " ", $data, ", [<Xn>, #<unscaled>]"), $unit, $bytes),
            indexed: opcode!(
                $bits & !(1 << 24) | 0x0020_6800,
                concat!($scaled, " ", $data, ", [<Xn>, <Xm>, lsl #<scale>]"), $unit, $bytes
            ),
        };)*)*
        const TRANSFERS: &[Transfer] = &[$($($name,)*)*];
    };
}

/// An alias comes before the form that it is a case of.
pub(super) fn all() -> impl Iterator<Item = Opcode> {
    PLAIN.iter().copied().chain(TRANSFERS.iter().flat_map(|it| [it.scaled, it.unscaled, it.indexed]))
}

transfers! {
    Load {
        LOAD_U8 0x3940_0000 1 "ldrb" "ldurb" "<Wt>";
        LOAD_I8 0x39c0_0000 1 "ldrsb" "ldursb" "<Wt>";
        LOAD_U16 0x7940_0000 2 "ldrh" "ldurh" "<Wt>";
        LOAD_I16 0x79c0_0000 2 "ldrsh" "ldursh" "<Wt>";
        LOAD_W 0xb940_0000 4 "ldr" "ldur" "<Wt>";
        LOAD_X 0xf940_0000 8 "ldr" "ldur" "<Xt>";
        LOAD_B 0x3d40_0000 1 "ldr" "ldur" "<Bt>";
        LOAD_H 0x7d40_0000 2 "ldr" "ldur" "<Ht>";
        LOAD_S 0xbd40_0000 4 "ldr" "ldur" "<St>";
        LOAD_D 0xfd40_0000 8 "ldr" "ldur" "<Dt>";
        LOAD_Q 0x3dc0_0000 16 "ldr" "ldur" "<Qt>";
    }
    Store {
        STORE_8 0x3900_0000 1 "strb" "sturb" "<Wt>";
        STORE_16 0x7900_0000 2 "strh" "sturh" "<Wt>";
        STORE_W 0xb900_0000 4 "str" "stur" "<Wt>";
        STORE_X 0xf900_0000 8 "str" "stur" "<Xt>";
        STORE_B 0x3d00_0000 1 "str" "stur" "<Bt>";
        STORE_H 0x7d00_0000 2 "str" "stur" "<Ht>";
        STORE_S 0xbd00_0000 4 "str" "stur" "<St>";
        STORE_D 0xfd00_0000 8 "str" "stur" "<Dt>";
        STORE_Q 0x3d80_0000 16 "str" "stur" "<Qt>";
    }
    Prefetch {
        PREFETCH_L1 0xf980_0000 8 "prfm" "prfum" "pldl1keep";
        PREFETCH_L2 0xf980_0002 8 "prfm" "prfum" "pldl2keep";
    }
}

forms! {
    Integer {
        MOV 0x2a00_03e0 "mov <Rd>, <Rm>";
        MOV_FROM_SP 0x9100_03e0 "mov <Xd>, sp";
        MOV_TO_SP 0x9100_001f "mov sp, <Xn>";
        MOVZ 0x5280_0000 "mov <Rd>, #<halfword>";
        MOVN 0x1280_0000 "mov <Rd>, #<not_halfword>";
        MOV_BITMASK 0x3200_03e0 "mov <Rd>, #<bitmask>";
        MOVK 0x7280_0000 "movk <Rd>, #<imm16>, lsl #<place>";
        ADR 0x1000_0000 "adr <Xd>, <near>";
        NEG 0x4b00_03e0 "neg <Rd>, <Rm>";
        MVN 0x2a20_03e0 "mvn <Rd>, <Rm>";
        CMP 0x6b00_001f "cmp <Rn>, <Rm>";
        CMP_LOW 0x7100_001f "cmp <Rn>, #<imm12>";
        CMP_HIGH 0x7140_001f "cmp <Rn>, #<imm12>, lsl #12";
        CMN_LOW 0x3100_001f "cmn <Rn>, #<imm12>";
        ADD 0x0b00_0000 "add <Rd>, <Rn>, <Rm>, lsl #<amount>";
        ADD_LOW 0x1100_0000 "add <Rd>, <Rn>, #<imm12>";
        ADD_HIGH 0x1140_0000 "add <Rd>, <Rn>, #<imm12>, lsl #12";
        ADD_WORD 0x8b20_c000 "add <Xd>, <Xn>, <Wm>, sxtw";
        SUB 0x4b00_0000 "sub <Rd>, <Rn>, <Rm>, lsl #<amount>";
        SUB_LOW 0x5100_0000 "sub <Rd>, <Rn>, #<imm12>";
        SUB_HIGH 0x5140_0000 "sub <Rd>, <Rn>, #<imm12>, lsl #12";
        AND 0x0a00_0000 "and <Rd>, <Rn>, <Rm>";
        AND_BITMASK 0x1200_0000 "and <Rd>, <Rn>, #<bitmask>";
        ORR 0x2a00_0000 "orr <Rd>, <Rn>, <Rm>";
        ORR_BITMASK 0x3200_0000 "orr <Rd>, <Rn>, #<bitmask>";
        EOR 0x4a00_0000 "eor <Rd>, <Rn>, <Rm>";
        EOR_BITMASK 0x5200_0000 "eor <Rd>, <Rn>, #<bitmask>";
        LSL 0x1ac0_2000 "lsl <Rd>, <Rn>, <Rm>";
        LSL_BY 0x5300_0000 "lsl <Rd>, <Rn>, #<left>";
        LSR 0x1ac0_2400 "lsr <Rd>, <Rn>, <Rm>";
        LSR_BY 0x5300_0000 "lsr <Rd>, <Rn>, #<right>";
        ASR 0x1ac0_2800 "asr <Rd>, <Rn>, <Rm>";
        ASR_BY 0x1300_0000 "asr <Rd>, <Rn>, #<right>";
        SXTW 0x9340_7c00 "sxtw <Xd>, <Wn>";
        CSEL 0x1a80_0000 "csel <Rd>, <Rn>, <Rm>, <cond>";
        CSET 0x1a9f_07e0 "cset <Rd>, <not_cond>";
        CNEG 0x5a80_0400 "cneg <Rd>, <Rnm>, <not_cond>";
    }
    IntegerMultiply {
        MUL 0x1b00_7c00 "mul <Rd>, <Rn>, <Rm>";
        MADD 0x1b00_0000 "madd <Rd>, <Rn>, <Rm>, <Ra>";
        MSUB 0x1b00_8000 "msub <Rd>, <Rn>, <Rm>, <Ra>";
        UMULH 0x9bc0_7c00 "umulh <Xd>, <Xn>, <Xm>";
    }
    IntegerDivide {
        UDIV 0x1ac0_0800 "udiv <Rd>, <Rn>, <Rm>";
        SDIV 0x1ac0_0c00 "sdiv <Rd>, <Rn>, <Rm>";
    }
    Control {
        B 0x1400_0000 "b <far>";
        B_IF 0x5400_0000 "b.<branch_if> <near>";
        CBNZ 0x3500_0000 "cbnz <Wt>, <near>";
        TBZ 0x3600_0000 "tbz <Wt>, #<bit>, <close>";
        BL 0x9400_0000 "bl <far>";
        BLR 0xd63f_0000 "blr <Xn>";
        RET 0xd65f_03c0 "ret";
        GET_FPCR 0xd53b_4400 "mrs <Xt>, fpcr";
        SET_FPCR 0xd51b_4400 "msr fpcr, <Xt>";
        GET_FEATURES 0xd538_0600 "mrs <Xt>, id_aa64isar0_el1";
        NOP 0xd503_201f "nop";
    }
    Load {
        LOAD_LITERAL 0x9c00_0000 "ldr <Qt>, <near>" 16;
        LOAD_THIRD_B 0x0d40_0800 "ld1 {<Vt>.b}[2], [<Xn>]" 1;
        LOAD_THIRD_H 0x0d40_5000 "ld1 {<Vt>.h}[2], [<Xn>]" 2;
        LOAD_THIRD_S 0x4d40_8000 "ld1 {<Vt>.s}[2], [<Xn>]" 4;
        POP_X 0xa8c1_03e0 "ldp <Xt>, <Xa>, [sp], #16" 16;
        POP_D 0x6cc1_03e0 "ldp <Dt>, <Da>, [sp], #16" 16;
    }
    Store {
        STORE_THIRD_B 0x0d00_0800 "st1 {<Vt>.b}[2], [<Xn>]" 1;
        STORE_THIRD_H 0x0d00_5000 "st1 {<Vt>.h}[2], [<Xn>]" 2;
        STORE_THIRD_S 0x4d00_8000 "st1 {<Vt>.s}[2], [<Xn>]" 4;
        PUSH_X 0xa9bf_03e0 "stp <Xt>, <Xa>, [sp, #-16]!" 16;
        PUSH_D 0x6dbf_03e0 "stp <Dt>, <Da>, [sp, #-16]!" 16;
    }
    Simple {
        FADD 0x1e20_2800 "fadd <Fd>, <Fn>, <Fm>";
        FSUB 0x1e20_3800 "fsub <Fd>, <Fn>, <Fm>";
        FABS 0x1e20_c000 "fabs <Fd>, <Fn>";
        FNEG 0x1e21_4000 "fneg <Fd>, <Fn>";
        FCMP 0x1e20_2000 "fcmp <Fn>, <Fm>";
        FCSEL 0x1e20_0c00 "fcsel <Fd>, <Fn>, <Fm>, <cond>";
        V_FADD 0x4e20_d400 "fadd <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_FSUB 0x4ea0_d400 "fsub <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_FMAX 0x4e20_f400 "fmax <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_FMIN 0x4ea0_f400 "fmin <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_FABS 0x4ea0_f800 "fabs <Vd>.4s, <Vn>.4s";
        V_FNEG 0x6ea0_f800 "fneg <Vd>.4s, <Vn>.4s";
        D_FADD 0x4e60_d400 "fadd <Vd>.2d, <Vn>.2d, <Vm>.2d";
        D_FSUB 0x4ee0_d400 "fsub <Vd>.2d, <Vn>.2d, <Vm>.2d";
        D_FCMEQ 0x4e60_e400 "fcmeq <Vd>.2d, <Vn>.2d, <Vm>.2d";
        D_FCMGE 0x6e60_e400 "fcmge <Vd>.2d, <Vn>.2d, <Vm>.2d";
        D_FCMGT 0x6ee0_e400 "fcmgt <Vd>.2d, <Vn>.2d, <Vm>.2d";
        V_FCMEQ 0x4e20_e400 "fcmeq <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_FCMGE 0x6e20_e400 "fcmge <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_FCMGT 0x6ea0_e400 "fcmgt <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_ADD 0x4ea0_8400 "add <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_SUB 0x6ea0_8400 "sub <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_SMAX 0x4ea0_6400 "smax <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_SMIN 0x4ea0_6c00 "smin <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_NEG 0x6ea0_b800 "neg <Vd>.4s, <Vn>.4s";
        V_ABS 0x4ea0_b800 "abs <Vd>.4s, <Vn>.4s";
        V_CMEQ 0x6ea0_8c00 "cmeq <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_CMGE 0x4ea0_3c00 "cmge <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_CMGT 0x4ea0_3400 "cmgt <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_CMHI 0x6ea0_3400 "cmhi <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_ZERO 0x6f00_e400 "movi <Vd>.2d, #0";
        V_MOV 0x4ea0_1c00 "mov <Vd>.16b, <Vnm>.16b";
        V_AND 0x4e20_1c00 "and <Vd>.16b, <Vn>.16b, <Vm>.16b";
        V_BIC 0x4e60_1c00 "bic <Vd>.16b, <Vn>.16b, <Vm>.16b";
        V_ORR 0x4ea0_1c00 "orr <Vd>.16b, <Vn>.16b, <Vm>.16b";
        V_EOR 0x6e20_1c00 "eor <Vd>.16b, <Vn>.16b, <Vm>.16b";
        V_MVN 0x6e20_5800 "mvn <Vd>.16b, <Vn>.16b";
        V_BSL 0x6e60_1c00 "bsl <Vd>.16b, <Vn>.16b, <Vm>.16b";
        V_BIT 0x6ea0_1c00 "bit <Vd>.16b, <Vn>.16b, <Vm>.16b";
        V_BIF 0x6ee0_1c00 "bif <Vd>.16b, <Vn>.16b, <Vm>.16b";
        V_ADDP 0x4ea0_bc00 "addp <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_SADDLP 0x4e60_2800 "saddlp <Vd>.4s, <Vn>.8h";
        V_SDOT 0x4e80_9400 "sdot <Vd>.4s, <Vn>.16b, <Vm>.16b";
        V_SDOT_LANE 0x4f80_e000 "sdot <Vd>.4s, <Vn>.16b, <Vm>.4b[<element>]";
        V_ADD_H 0x4e60_8400 "add <Vd>.8h, <Vn>.8h, <Vm>.8h";
        V_SMAX_B 0x4e20_6400 "smax <Vd>.16b, <Vn>.16b, <Vm>.16b";
        V_SMIN_B 0x4e20_6c00 "smin <Vd>.16b, <Vn>.16b, <Vm>.16b";
        V_TBL 0x4e00_0000 "tbl <Vd>.16b, {<Vn>.16b}, <Vm>.16b";
        V_UZP1 0x4e80_1800 "uzp1 <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_UZP2 0x4e80_5800 "uzp2 <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_ZIP1 0x4e80_3800 "zip1 <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_ZIP2 0x4e80_7800 "zip2 <Vd>.4s, <Vn>.4s, <Vm>.4s";
        D_ZIP1 0x4ec0_3800 "zip1 <Vd>.2d, <Vn>.2d, <Vm>.2d";
        V_EXT_8 0x6e00_4000 "ext <Vd>.16b, <Vn>.16b, <Vm>.16b, #8";
        V_DUP_LANE 0x4e04_0400 "dup <Vd>.4s, <Vn>.s[<lane>]";
        V_GET_LANE 0x5e04_0400 "mov <Sd>, <Vn>.s[<lane>]";
        V_SET_LANE 0x6e04_0400 "mov <Vd>.s[<lane>], <Vn>.s[<from_lane>]";
        V_XTN_H 0x0e61_2800 "xtn <Vd>.4h, <Vn>.4s";
        V_XTN_B 0x0e21_2800 "xtn <Vd>.8b, <Vn>.8h";
    }
    Multiply {
        FMUL 0x1e20_0800 "fmul <Fd>, <Fn>, <Fm>";
        D_FMUL 0x6e60_dc00 "fmul <Vd>.2d, <Vn>.2d, <Vm>.2d";
        V_FMUL 0x6e20_dc00 "fmul <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_FMUL_LANE 0x4f80_9000 "fmul <Vd>.4s, <Vn>.4s, <Vm>.s[<element>]";
    }
    MultiplyAdd {
        FMADD 0x1f00_0000 "fmadd <Fd>, <Fn>, <Fm>, <Fa>";
        D_FMLA 0x4e60_cc00 "fmla <Vd>.2d, <Vn>.2d, <Vm>.2d";
        V_FMLA 0x4e20_cc00 "fmla <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_FMLA_LANE 0x4f80_1000 "fmla <Vd>.4s, <Vn>.4s, <Vm>.s[<element>]";
    }
    Divide {
        FDIV 0x1e20_1800 "fdiv <Fd>, <Fn>, <Fm>";
        FSQRT 0x1e21_c000 "fsqrt <Fd>, <Fn>";
        D_FDIV 0x6e60_fc00 "fdiv <Vd>.2d, <Vn>.2d, <Vm>.2d";
        D_FSQRT 0x6ee1_f800 "fsqrt <Vd>.2d, <Vn>.2d";
        V_FDIV 0x6e20_fc00 "fdiv <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_FSQRT 0x6ea1_f800 "fsqrt <Vd>.4s, <Vn>.4s";
    }
    FirstPipe {
        FRINTN 0x1e24_4000 "frintn <Fd>, <Fn>";
        FRINTP 0x1e24_c000 "frintp <Fd>, <Fn>";
        FRINTM 0x1e25_4000 "frintm <Fd>, <Fn>";
        FRINTZ 0x1e25_c000 "frintz <Fd>, <Fn>";
        FCVT_D_S 0x1e22_c000 "fcvt <Dd>, <Sn>";
        FCVT_S_D 0x1e62_4000 "fcvt <Sd>, <Dn>";
        FCVT_H_S 0x1e23_c000 "fcvt <Hd>, <Sn>";
        FCVT_S_H 0x1ee2_4000 "fcvt <Sd>, <Hn>";
        FCVTZS 0x1e38_0000 "fcvtzs <Rd>, <Fn>";
        SCVTF 0x1e22_0000 "scvtf <Fd>, <Rn>";
        V_MUL_B 0x4e20_9c00 "mul <Vd>.16b, <Vn>.16b, <Vm>.16b";
        V_MUL_H 0x4e60_9c00 "mul <Vd>.8h, <Vn>.8h, <Vm>.8h";
        V_SQADD_H 0x4e60_0c00 "sqadd <Vd>.8h, <Vn>.8h, <Vm>.8h";
        V_SHL_H_8 0x4f18_5400 "shl <Vd>.8h, <Vn>.8h, #8";
        V_SSHR_H_8 0x4f18_0400 "sshr <Vd>.8h, <Vn>.8h, #8";
        V_USHR_H_8 0x6f18_0400 "ushr <Vd>.8h, <Vn>.8h, #8";
        V_SMULL_B 0x0e20_c000 "smull <Vd>.8h, <Vn>.8b, <Vm>.8b";
        V_SMULL2_B 0x4e20_c000 "smull2 <Vd>.8h, <Vn>.16b, <Vm>.16b";
        V_SMLAL 0x0e60_8000 "smlal <Vd>.4s, <Vn>.4h, <Vm>.4h";
        V_SMLAL2 0x4e60_8000 "smlal2 <Vd>.4s, <Vn>.8h, <Vm>.8h";
    }
    FirstPipeTwice {
        D_FRINTN 0x4e61_8800 "frintn <Vd>.2d, <Vn>.2d";
        D_FRINTP 0x4ee1_8800 "frintp <Vd>.2d, <Vn>.2d";
        D_FRINTM 0x4e61_9800 "frintm <Vd>.2d, <Vn>.2d";
        D_FRINTZ 0x4ee1_9800 "frintz <Vd>.2d, <Vn>.2d";
        D_FCVTZS 0x4ee1_b800 "fcvtzs <Vd>.2d, <Vn>.2d";
        D_SCVTF 0x4e61_d800 "scvtf <Vd>.2d, <Vn>.2d";
        D_FCVTL 0x0e61_7800 "fcvtl <Vd>.2d, <Vn>.2s";
        D_FCVTL2 0x4e61_7800 "fcvtl2 <Vd>.2d, <Vn>.4s";
        D_FCVTN 0x0e61_6800 "fcvtn <Vd>.2s, <Vn>.2d";
        V_FRINTN 0x4e21_8800 "frintn <Vd>.4s, <Vn>.4s";
        V_FRINTP 0x4ea1_8800 "frintp <Vd>.4s, <Vn>.4s";
        V_FRINTM 0x4e21_9800 "frintm <Vd>.4s, <Vn>.4s";
        V_FRINTZ 0x4ea1_9800 "frintz <Vd>.4s, <Vn>.4s";
        V_FCVTN 0x0e21_6800 "fcvtn <Vd>.4h, <Vn>.4s";
        V_FCVTL 0x0e21_7800 "fcvtl <Vd>.4s, <Vn>.4h";
        V_FCVTZS 0x4ea1_b800 "fcvtzs <Vd>.4s, <Vn>.4s";
        V_SCVTF 0x4e21_d800 "scvtf <Vd>.4s, <Vn>.4s";
        V_MUL 0x4ea0_9c00 "mul <Vd>.4s, <Vn>.4s, <Vm>.4s";
    }
    SecondPipe {
        V_SSHL 0x4ea0_4400 "sshl <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_USHL 0x6ea0_4400 "ushl <Vd>.4s, <Vn>.4s, <Vm>.4s";
        V_SHL_BY 0x4f20_5400 "shl <Vd>.4s, <Vn>.4s, #<lanes_left>";
        V_SSHR_BY 0x4f20_0400 "sshr <Vd>.4s, <Vn>.4s, #<lanes_right>";
        V_USHR_BY 0x6f20_0400 "ushr <Vd>.4s, <Vn>.4s, #<lanes_right>";
        V_SHRN2_16 0x4f10_8400 "shrn2 <Vd>.8h, <Vn>.4s, #16";
        D_SXTL 0x0f20_a400 "sxtl <Vd>.2d, <Vn>.2s";
        D_SXTL2 0x4f20_a400 "sxtl2 <Vd>.2d, <Vn>.4s";
        V_SXTL_B 0x0f08_a400 "sxtl <Vd>.8h, <Vn>.8b";
        V_UXTL_B 0x2f08_a400 "uxtl <Vd>.8h, <Vn>.8b";
        V_SXTL_H 0x0f10_a400 "sxtl <Vd>.4s, <Vn>.4h";
        V_UXTL_H 0x2f10_a400 "uxtl <Vd>.4s, <Vn>.4h";
        V_UMAXV 0x6eb0_a800 "umaxv <Sd>, <Vn>.4s";
        V_UMINV 0x6eb1_a800 "uminv <Sd>, <Vn>.4s";
        FMOV_W_S 0x1e26_0000 "fmov <Wd>, <Sn>";
        FMOV_X_D 0x9e66_0000 "fmov <Xd>, <Dn>";
        V_GET_WORD 0x0e04_3c00 "mov <Wd>, <Vn>.s[<lane>]";
    }
    FromGeneral {
        FMOV_S_W 0x1e27_0000 "fmov <Sd>, <Wn>";
        FMOV_D_X 0x9e67_0000 "fmov <Dd>, <Xn>";
        V_DUP_WORD 0x4e04_0c00 "dup <Vd>.4s, <Wn>";
        V_SET_WORD 0x4e04_1c00 "mov <Vd>.s[<lane>], <Wn>";
    }
}
