//! The forms of the instructions that come in several: by encoding, by type or by size.

use iced_x86::Code::{self, *};
use vitric_target::{Feature, Target};

use crate::function::Condition;

/// An instruction as AVX2 and as AVX-512 encode it. `XMM` marks the 128-bit form of one that also takes whole vectors.
#[derive(Clone, Copy)]
pub(super) struct Avx(Code, Code);

impl Avx {
    pub fn on(self, target: Target) -> Code {
        if target.has(Feature::Avx512) { self.1 } else { self.0 }
    }
}

/// An instruction for a vector of `F32`, for an `F32` and for an `F64`.
#[derive(Clone, Copy)]
pub(super) struct Float(pub Avx, pub Avx, pub Avx);

/// An instruction for 32 and for 64 bits.
#[derive(Clone, Copy)]
pub(super) struct Integer(pub Code, pub Code);

/// An instruction with a register or memory on its right, with an 8-bit immediate and with a 32-bit one.
#[derive(Clone, Copy)]
pub(super) struct Arithmetic(pub Integer, pub Integer, pub Integer);

pub(super) const ADD: Arithmetic = Arithmetic(
    Integer(Add_r32_rm32, Add_r64_rm64),
    Integer(Add_rm32_imm8, Add_rm64_imm8),
    Integer(Add_rm32_imm32, Add_rm64_imm32),
);
pub(super) const SUB: Arithmetic = Arithmetic(
    Integer(Sub_r32_rm32, Sub_r64_rm64),
    Integer(Sub_rm32_imm8, Sub_rm64_imm8),
    Integer(Sub_rm32_imm32, Sub_rm64_imm32),
);
pub(super) const AND: Arithmetic = Arithmetic(
    Integer(And_r32_rm32, And_r64_rm64),
    Integer(And_rm32_imm8, And_rm64_imm8),
    Integer(And_rm32_imm32, And_rm64_imm32),
);
pub(super) const OR: Arithmetic = Arithmetic(
    Integer(Or_r32_rm32, Or_r64_rm64),
    Integer(Or_rm32_imm8, Or_rm64_imm8),
    Integer(Or_rm32_imm32, Or_rm64_imm32),
);
pub(super) const XOR: Arithmetic = Arithmetic(
    Integer(Xor_r32_rm32, Xor_r64_rm64),
    Integer(Xor_rm32_imm8, Xor_rm64_imm8),
    Integer(Xor_rm32_imm32, Xor_rm64_imm32),
);
pub(super) const CMP: Arithmetic = Arithmetic(
    Integer(Cmp_r32_rm32, Cmp_r64_rm64),
    Integer(Cmp_rm32_imm8, Cmp_rm64_imm8),
    Integer(Cmp_rm32_imm32, Cmp_rm64_imm32),
);
pub(super) const IMUL: Integer = Integer(Imul_r32_rm32, Imul_r64_rm64);
pub(super) const IMUL_IMMEDIATE: Integer = Integer(Imul_r32_rm32_imm32, Imul_r64_rm64_imm32);
pub(super) const LOAD: Integer = Integer(Mov_r32_rm32, Mov_r64_rm64);
pub(super) const STORE: Integer = Integer(Mov_rm32_r32, Mov_rm64_r64);
pub(super) const STORE_IMMEDIATE: Integer = Integer(Mov_rm32_imm32, Mov_rm64_imm32);
pub(super) const LEA: Integer = Integer(Lea_r32_m, Lea_r64_m);
pub(super) const NEG: Integer = Integer(Neg_rm32, Neg_rm64);
pub(super) const NOT: Integer = Integer(Not_rm32, Not_rm64);
pub(super) const DIV: Integer = Integer(Div_rm32, Div_rm64);
pub(super) const IDIV: Integer = Integer(Idiv_rm32, Idiv_rm64);
pub(super) const SHL: Integer = Integer(Shl_rm32_imm8, Shl_rm64_imm8);
pub(super) const SHR: Integer = Integer(Shr_rm32_imm8, Shr_rm64_imm8);
pub(super) const SAR: Integer = Integer(Sar_rm32_imm8, Sar_rm64_imm8);
pub(super) const SHLX: Integer = Integer(VEX_Shlx_r32_rm32_r32, VEX_Shlx_r64_rm64_r64);
pub(super) const SHRX: Integer = Integer(VEX_Shrx_r32_rm32_r32, VEX_Shrx_r64_rm64_r64);
pub(super) const SARX: Integer = Integer(VEX_Sarx_r32_rm32_r32, VEX_Sarx_r64_rm64_r64);

pub(super) const VADD: Float = Float(
    Avx(VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er),
    Avx(VEX_Vaddss_xmm_xmm_xmmm32, EVEX_Vaddss_xmm_k1z_xmm_xmmm32_er),
    Avx(VEX_Vaddsd_xmm_xmm_xmmm64, EVEX_Vaddsd_xmm_k1z_xmm_xmmm64_er),
);
pub(super) const VSUB: Float = Float(
    Avx(VEX_Vsubps_ymm_ymm_ymmm256, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er),
    Avx(VEX_Vsubss_xmm_xmm_xmmm32, EVEX_Vsubss_xmm_k1z_xmm_xmmm32_er),
    Avx(VEX_Vsubsd_xmm_xmm_xmmm64, EVEX_Vsubsd_xmm_k1z_xmm_xmmm64_er),
);
pub(super) const VMUL: Float = Float(
    Avx(VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er),
    Avx(VEX_Vmulss_xmm_xmm_xmmm32, EVEX_Vmulss_xmm_k1z_xmm_xmmm32_er),
    Avx(VEX_Vmulsd_xmm_xmm_xmmm64, EVEX_Vmulsd_xmm_k1z_xmm_xmmm64_er),
);
pub(super) const VDIV: Float = Float(
    Avx(VEX_Vdivps_ymm_ymm_ymmm256, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er),
    Avx(VEX_Vdivss_xmm_xmm_xmmm32, EVEX_Vdivss_xmm_k1z_xmm_xmmm32_er),
    Avx(VEX_Vdivsd_xmm_xmm_xmmm64, EVEX_Vdivsd_xmm_k1z_xmm_xmmm64_er),
);
pub(super) const VMIN: Float = Float(
    Avx(VEX_Vminps_ymm_ymm_ymmm256, EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae),
    Avx(VEX_Vminss_xmm_xmm_xmmm32, EVEX_Vminss_xmm_k1z_xmm_xmmm32_sae),
    Avx(VEX_Vminsd_xmm_xmm_xmmm64, EVEX_Vminsd_xmm_k1z_xmm_xmmm64_sae),
);
pub(super) const VMAX: Float = Float(
    Avx(VEX_Vmaxps_ymm_ymm_ymmm256, EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae),
    Avx(VEX_Vmaxss_xmm_xmm_xmmm32, EVEX_Vmaxss_xmm_k1z_xmm_xmmm32_sae),
    Avx(VEX_Vmaxsd_xmm_xmm_xmmm64, EVEX_Vmaxsd_xmm_k1z_xmm_xmmm64_sae),
);
pub(super) const VFMADD132: Float = Float(
    Avx(VEX_Vfmadd132ps_ymm_ymm_ymmm256, EVEX_Vfmadd132ps_zmm_k1z_zmm_zmmm512b32_er),
    Avx(VEX_Vfmadd132ss_xmm_xmm_xmmm32, EVEX_Vfmadd132ss_xmm_k1z_xmm_xmmm32_er),
    Avx(VEX_Vfmadd132sd_xmm_xmm_xmmm64, EVEX_Vfmadd132sd_xmm_k1z_xmm_xmmm64_er),
);
pub(super) const VFMADD213: Float = Float(
    Avx(VEX_Vfmadd213ps_ymm_ymm_ymmm256, EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er),
    Avx(VEX_Vfmadd213ss_xmm_xmm_xmmm32, EVEX_Vfmadd213ss_xmm_k1z_xmm_xmmm32_er),
    Avx(VEX_Vfmadd213sd_xmm_xmm_xmmm64, EVEX_Vfmadd213sd_xmm_k1z_xmm_xmmm64_er),
);
pub(super) const VFMADD231: Float = Float(
    Avx(VEX_Vfmadd231ps_ymm_ymm_ymmm256, EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er),
    Avx(VEX_Vfmadd231ss_xmm_xmm_xmmm32, EVEX_Vfmadd231ss_xmm_k1z_xmm_xmmm32_er),
    Avx(VEX_Vfmadd231sd_xmm_xmm_xmmm64, EVEX_Vfmadd231sd_xmm_k1z_xmm_xmmm64_er),
);
pub(super) const VSQRT: Float = Float(
    Avx(VEX_Vsqrtps_ymm_ymmm256, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er),
    Avx(VEX_Vsqrtss_xmm_xmm_xmmm32, EVEX_Vsqrtss_xmm_k1z_xmm_xmmm32_er),
    Avx(VEX_Vsqrtsd_xmm_xmm_xmmm64, EVEX_Vsqrtsd_xmm_k1z_xmm_xmmm64_er),
);
pub(super) const VROUND: Float = Float(
    Avx(VEX_Vroundps_ymm_ymmm256_imm8, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae),
    Avx(VEX_Vroundss_xmm_xmm_xmmm32_imm8, EVEX_Vrndscaless_xmm_k1z_xmm_xmmm32_imm8_sae),
    Avx(VEX_Vroundsd_xmm_xmm_xmmm64_imm8, EVEX_Vrndscalesd_xmm_k1z_xmm_xmmm64_imm8_sae),
);
pub(super) const VCMP: Float = Float(
    Avx(VEX_Vcmpps_ymm_ymm_ymmm256_imm8, EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae),
    Avx(VEX_Vcmpss_xmm_xmm_xmmm32_imm8, EVEX_Vcmpss_kr_k1_xmm_xmmm32_imm8_sae),
    Avx(VEX_Vcmpsd_xmm_xmm_xmmm64_imm8, EVEX_Vcmpsd_kr_k1_xmm_xmmm64_imm8_sae),
);
pub(super) const VLOAD: Float = Float(
    Avx(VEX_Vmovups_ymm_ymmm256, EVEX_Vmovups_zmm_k1z_zmmm512),
    Avx(VEX_Vmovss_xmm_m32, EVEX_Vmovss_xmm_k1z_m32),
    Avx(VEX_Vmovsd_xmm_m64, EVEX_Vmovsd_xmm_k1z_m64),
);
pub(super) const VSTORE: Float = Float(
    Avx(VEX_Vmovups_ymmm256_ymm, EVEX_Vmovups_zmmm512_k1z_zmm),
    Avx(VEX_Vmovss_m32_xmm, EVEX_Vmovss_m32_k1_xmm),
    Avx(VEX_Vmovsd_m64_xmm, EVEX_Vmovsd_m64_k1_xmm),
);

pub(super) const VPADDD: Avx = Avx(VEX_Vpaddd_ymm_ymm_ymmm256, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32);
pub(super) const VPSUBD: Avx = Avx(VEX_Vpsubd_ymm_ymm_ymmm256, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32);
pub(super) const VPMULLD: Avx = Avx(VEX_Vpmulld_ymm_ymm_ymmm256, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32);
pub(super) const VPMINSD: Avx = Avx(VEX_Vpminsd_ymm_ymm_ymmm256, EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32);
pub(super) const VPMAXSD: Avx = Avx(VEX_Vpmaxsd_ymm_ymm_ymmm256, EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32);
pub(super) const VPSLLVD: Avx = Avx(VEX_Vpsllvd_ymm_ymm_ymmm256, EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32);
pub(super) const VPSRAVD: Avx = Avx(VEX_Vpsravd_ymm_ymm_ymmm256, EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32);
pub(super) const VPSRLVD: Avx = Avx(VEX_Vpsrlvd_ymm_ymm_ymmm256, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32);
pub(super) const VPMADDWD: Avx = Avx(VEX_Vpmaddwd_ymm_ymm_ymmm256, EVEX_Vpmaddwd_zmm_k1z_zmm_zmmm512);
pub(super) const VPMADDUBSW: Avx = Avx(VEX_Vpmaddubsw_ymm_ymm_ymmm256, EVEX_Vpmaddubsw_zmm_k1z_zmm_zmmm512);
pub(super) const VPADDW: Avx = Avx(VEX_Vpaddw_ymm_ymm_ymmm256, EVEX_Vpaddw_zmm_k1z_zmm_zmmm512);
pub(super) const VPDPWSSD: Avx = Avx(VEX_Vpdpwssd_ymm_ymm_ymmm256, EVEX_Vpdpwssd_zmm_k1z_zmm_zmmm512b32);
pub(super) const VPDPBUSD: Avx = Avx(VEX_Vpdpbusd_ymm_ymm_ymmm256, EVEX_Vpdpbusd_zmm_k1z_zmm_zmmm512b32);
pub(super) const VANDPS: Avx = Avx(VEX_Vandps_ymm_ymm_ymmm256, EVEX_Vandps_zmm_k1z_zmm_zmmm512b32);
pub(super) const VORPS: Avx = Avx(VEX_Vorps_ymm_ymm_ymmm256, EVEX_Vorps_zmm_k1z_zmm_zmmm512b32);
pub(super) const VXORPS: Avx = Avx(VEX_Vxorps_ymm_ymm_ymmm256, EVEX_Vxorps_zmm_k1z_zmm_zmmm512b32);
pub(super) const VPABSD: Avx = Avx(VEX_Vpabsd_ymm_ymmm256, EVEX_Vpabsd_zmm_k1z_zmmm512b32);
pub(super) const VCVTDQ2PS: Avx = Avx(VEX_Vcvtdq2ps_ymm_ymmm256, EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er);
pub(super) const VCVTTPS2DQ: Avx = Avx(VEX_Vcvttps2dq_ymm_ymmm256, EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae);
pub(super) const VPERMILPS: Avx = Avx(VEX_Vpermilps_ymm_ymmm256_imm8, EVEX_Vpermilps_zmm_k1z_zmmm512b32_imm8);
pub(super) const VPERMPS: Avx = Avx(VEX_Vpermps_ymm_ymm_ymmm256, EVEX_Vpermps_zmm_k1z_zmm_zmmm512b32);
pub(super) const VPSLLD: Avx = Avx(VEX_Vpslld_ymm_ymm_imm8, EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8);
pub(super) const VPSRAD: Avx = Avx(VEX_Vpsrad_ymm_ymm_imm8, EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8);
pub(super) const VPSRLD: Avx = Avx(VEX_Vpsrld_ymm_ymm_imm8, EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8);
pub(super) const VPMOVSXBD: Avx = Avx(VEX_Vpmovsxbd_ymm_xmmm64, EVEX_Vpmovsxbd_zmm_k1z_xmmm128);
pub(super) const VPMOVZXBD: Avx = Avx(VEX_Vpmovzxbd_ymm_xmmm64, EVEX_Vpmovzxbd_zmm_k1z_xmmm128);
pub(super) const VPMOVSXWD: Avx = Avx(VEX_Vpmovsxwd_ymm_xmmm128, EVEX_Vpmovsxwd_zmm_k1z_ymmm256);
pub(super) const VPMOVZXWD: Avx = Avx(VEX_Vpmovzxwd_ymm_xmmm128, EVEX_Vpmovzxwd_zmm_k1z_ymmm256);
pub(super) const VCVTPH2PS: Avx = Avx(VEX_Vcvtph2ps_ymm_xmmm128, EVEX_Vcvtph2ps_zmm_k1z_ymmm256_sae);
pub(super) const VCVTPS2PH: Avx = Avx(VEX_Vcvtps2ph_xmmm128_ymm_imm8, EVEX_Vcvtps2ph_ymmm256_k1z_zmm_imm8_sae);
pub(super) const VBROADCAST_MEMORY: Avx = Avx(VEX_Vbroadcastss_ymm_m32, EVEX_Vbroadcastss_zmm_k1z_xmmm32);
pub(super) const VBROADCAST_REGISTER: Avx = Avx(VEX_Vbroadcastss_ymm_xmm, EVEX_Vbroadcastss_zmm_k1z_xmmm32);
pub(super) const VINSERT_QUAD: Avx =
    Avx(VEX_Vinsertf128_ymm_ymm_xmmm128_imm8, EVEX_Vinsertf32x4_zmm_k1z_zmm_xmmm128_imm8);
pub(super) const VEXTRACT_QUAD: Avx = Avx(VEX_Vextractf128_xmmm128_ymm_imm8, EVEX_Vextractf32x4_xmmm128_k1z_zmm_imm8);

pub(super) const VADDPD: Avx = Avx(VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er);
pub(super) const VSUBPD: Avx = Avx(VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er);
pub(super) const VMULPD: Avx = Avx(VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er);
pub(super) const VDIVPD: Avx = Avx(VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er);
pub(super) const VFMADD132PD: Avx = Avx(VEX_Vfmadd132pd_ymm_ymm_ymmm256, EVEX_Vfmadd132pd_zmm_k1z_zmm_zmmm512b64_er);
pub(super) const VFMADD213PD: Avx = Avx(VEX_Vfmadd213pd_ymm_ymm_ymmm256, EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er);
pub(super) const VFMADD231PD: Avx = Avx(VEX_Vfmadd231pd_ymm_ymm_ymmm256, EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er);
pub(super) const VMINPD: Avx = Avx(VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae);
pub(super) const VMAXPD: Avx = Avx(VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae);
pub(super) const VSQRTPD: Avx = Avx(VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er);
pub(super) const VROUNDPD: Avx = Avx(VEX_Vroundpd_ymm_ymmm256_imm8, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae);
pub(super) const VCMPPD: Avx = Avx(VEX_Vcmppd_ymm_ymm_ymmm256_imm8, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae);
pub(super) const VCVTPS2PD: Avx = Avx(VEX_Vcvtps2pd_ymm_xmmm128, EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae);
pub(super) const VCVTDQ2PD: Avx = Avx(VEX_Vcvtdq2pd_ymm_xmmm128, EVEX_Vcvtdq2pd_zmm_k1z_ymmm256b32_er);
pub(super) const VCVTPD2PS: Avx = Avx(VEX_Vcvtpd2ps_xmm_ymmm256, EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er);
pub(super) const VCVTTPD2DQ: Avx = Avx(VEX_Vcvttpd2dq_xmm_ymmm256, EVEX_Vcvttpd2dq_ymm_k1z_zmmm512b64_sae);
pub(super) const VBROADCASTSD_MEMORY: Avx = Avx(VEX_Vbroadcastsd_ymm_m64, EVEX_Vbroadcastsd_zmm_k1z_xmmm64);
pub(super) const VBROADCASTSD_REGISTER: Avx = Avx(VEX_Vbroadcastsd_ymm_xmm, EVEX_Vbroadcastsd_zmm_k1z_xmmm64);
pub(super) const VUNPCKLPD_XMM: Avx = Avx(VEX_Vunpcklpd_xmm_xmm_xmmm128, EVEX_Vunpcklpd_xmm_k1z_xmm_xmmm128b64);
pub(super) const VINSERT_HALF: Avx =
    Avx(VEX_Vinsertf128_ymm_ymm_xmmm128_imm8, EVEX_Vinsertf64x4_zmm_k1z_zmm_ymmm256_imm8);
pub(super) const VEXTRACT_HALF: Avx = Avx(VEX_Vextractf128_xmmm128_ymm_imm8, EVEX_Vextractf64x4_ymmm256_k1z_zmm_imm8);

pub(super) const VANDPS_XMM: Avx = Avx(VEX_Vandps_xmm_xmm_xmmm128, EVEX_Vandps_xmm_k1z_xmm_xmmm128b32);
pub(super) const VXORPS_XMM: Avx = Avx(VEX_Vxorps_xmm_xmm_xmmm128, EVEX_Vxorps_xmm_k1z_xmm_xmmm128b32);
pub(super) const VLOAD_XMM: Avx = Avx(VEX_Vmovups_xmm_xmmm128, EVEX_Vmovups_xmm_k1z_xmmm128);
pub(super) const VSTORE_XMM: Avx = Avx(VEX_Vmovups_xmmm128_xmm, EVEX_Vmovups_xmmm128_k1z_xmm);
pub(super) const VBROADCAST_XMM: Avx = Avx(VEX_Vbroadcastss_xmm_m32, EVEX_Vbroadcastss_xmm_k1z_xmmm32);
pub(super) const VPERMILPS_XMM: Avx = Avx(VEX_Vpermilps_xmm_xmmm128_imm8, EVEX_Vpermilps_xmm_k1z_xmmm128b32_imm8);
pub(super) const VCVTPH2PS_XMM: Avx = Avx(VEX_Vcvtph2ps_xmm_xmmm64, EVEX_Vcvtph2ps_xmm_k1z_xmmm64);
pub(super) const VCVTPS2PH_XMM: Avx = Avx(VEX_Vcvtps2ph_xmmm64_xmm_imm8, EVEX_Vcvtps2ph_xmmm64_k1z_xmm_imm8);

pub(super) const VINSERTPS: Avx = Avx(VEX_Vinsertps_xmm_xmm_xmmm32_imm8, EVEX_Vinsertps_xmm_xmm_xmmm32_imm8);
pub(super) const VPINSRD: Avx = Avx(VEX_Vpinsrd_xmm_xmm_rm32_imm8, EVEX_Vpinsrd_xmm_xmm_rm32_imm8);
pub(super) const VPEXTRD: Avx = Avx(VEX_Vpextrd_rm32_xmm_imm8, EVEX_Vpextrd_rm32_xmm_imm8);
pub(super) const VMOVD_IN: Avx = Avx(VEX_Vmovd_xmm_rm32, EVEX_Vmovd_xmm_rm32);
pub(super) const VMOVD_OUT: Avx = Avx(VEX_Vmovd_rm32_xmm, EVEX_Vmovd_rm32_xmm);
pub(super) const VMOVQ_IN: Avx = Avx(VEX_Vmovq_xmm_rm64, EVEX_Vmovq_xmm_rm64);
pub(super) const VMOVQ_OUT: Avx = Avx(VEX_Vmovq_rm64_xmm, EVEX_Vmovq_rm64_xmm);
pub(super) const VUCOMISS: Avx = Avx(VEX_Vucomiss_xmm_xmmm32, EVEX_Vucomiss_xmm_xmmm32_sae);
pub(super) const VUCOMISD: Avx = Avx(VEX_Vucomisd_xmm_xmmm64, EVEX_Vucomisd_xmm_xmmm64_sae);
pub(super) const I32_TO_F32: Avx = Avx(VEX_Vcvtsi2ss_xmm_xmm_rm32, EVEX_Vcvtsi2ss_xmm_xmm_rm32_er);
pub(super) const I32_TO_F64: Avx = Avx(VEX_Vcvtsi2sd_xmm_xmm_rm32, EVEX_Vcvtsi2sd_xmm_xmm_rm32_er);
pub(super) const I64_TO_F32: Avx = Avx(VEX_Vcvtsi2ss_xmm_xmm_rm64, EVEX_Vcvtsi2ss_xmm_xmm_rm64_er);
pub(super) const I64_TO_F64: Avx = Avx(VEX_Vcvtsi2sd_xmm_xmm_rm64, EVEX_Vcvtsi2sd_xmm_xmm_rm64_er);
pub(super) const F32_TO_I32: Avx = Avx(VEX_Vcvttss2si_r32_xmmm32, EVEX_Vcvttss2si_r32_xmmm32_sae);
pub(super) const F64_TO_I32: Avx = Avx(VEX_Vcvttsd2si_r32_xmmm64, EVEX_Vcvttsd2si_r32_xmmm64_sae);
pub(super) const F32_TO_I64: Avx = Avx(VEX_Vcvttss2si_r64_xmmm32, EVEX_Vcvttss2si_r64_xmmm32_sae);
pub(super) const F64_TO_I64: Avx = Avx(VEX_Vcvttsd2si_r64_xmmm64, EVEX_Vcvttsd2si_r64_xmmm64_sae);
pub(super) const F32_TO_F64: Avx = Avx(VEX_Vcvtss2sd_xmm_xmm_xmmm32, EVEX_Vcvtss2sd_xmm_k1z_xmm_xmmm32_sae);
pub(super) const F64_TO_F32: Avx = Avx(VEX_Vcvtsd2ss_xmm_xmm_xmmm64, EVEX_Vcvtsd2ss_xmm_k1z_xmm_xmmm64_er);

/// The instructions that test one condition.
pub(super) struct Conditional {
    /// The low four bits of a jump's opcode.
    pub number: u8,
    pub set: Code,
    pub cmov: Code,
}

pub(super) fn conditional(condition: Condition) -> Conditional {
    let (number, set, cmov) = match condition {
        Condition::Below => (0x2, Setb_rm8, Cmovb_r64_rm64),
        Condition::AboveEqual => (0x3, Setae_rm8, Cmovae_r64_rm64),
        Condition::Equal => (0x4, Sete_rm8, Cmove_r64_rm64),
        Condition::NotEqual => (0x5, Setne_rm8, Cmovne_r64_rm64),
        Condition::BelowEqual => (0x6, Setbe_rm8, Cmovbe_r64_rm64),
        Condition::Above => (0x7, Seta_rm8, Cmova_r64_rm64),
        Condition::Unordered => (0xa, Setp_rm8, Cmovp_r64_rm64),
        Condition::Ordered => (0xb, Setnp_rm8, Cmovnp_r64_rm64),
        Condition::Less => (0xc, Setl_rm8, Cmovl_r64_rm64),
        Condition::GreaterEqual => (0xd, Setge_rm8, Cmovge_r64_rm64),
        Condition::LessEqual => (0xe, Setle_rm8, Cmovle_r64_rm64),
        Condition::Greater => (0xf, Setg_rm8, Cmovg_r64_rm64),
    };
    Conditional { number, set, cmov }
}
