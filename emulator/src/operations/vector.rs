//! The vector ALU. A code is the opcode in the VOP3 encoding, or a VOP3P opcode plus its base.
//!
//! The hardware only approximates reciprocals, roots and transcendental functions. These rows give
//! the rounded true value, which is within every error bound that Vulkan sets.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use super::Rule::{Carry, Dot, Flag, IntegerDot, Mixed, Packed, Pair};
use super::*;
use crate::float::{Format, Rounding, add, fma, frexp, ldexp, mul};

pub const VOP2: u32 = 0x100;
pub const VOP1: u32 = 0x180;
pub const VOP3P: u32 = 0x400;
/// A comparison with this bit in its code writes EXEC.
pub const CMPX: u32 = 0x80;

pub const MOV_B32: u32 = 0x181;
pub const MOV_B16: u32 = 0x19c;

pub static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let comparisons = COMPARISONS.iter().flat_map(|row| {
        let names = match row.sources[0].class {
            Class::Float => "f lt eq le gt lg ge o u nge nlg ngt nle neq nlt t",
            Class::FloatBits => "class",
            _ => "f lt eq le gt ne ge t",
        };
        (0..).zip(names.split(' ')).flat_map(move |(condition, name)| {
            [(0, "cmp"), (CMPX, "cmpx")].map(|(base, stem)| {
                let name = row.name.replace("cmp_cc", &format!("{stem}_{name}"));
                row.with_condition(base + row.code + condition, name, condition)
            })
        })
    });
    Index::new(ROWS.iter().copied().chain(comparisons))
});

/// The parts of a dual-issue instruction by their opcode, each with the code of the row that it runs.
pub const DUAL: [(u32, &str, u32); 16] = [
    (0x00, "v_dual_fmac_f32", 0x12b),
    (0x01, "v_dual_fmaak_f32", 0x12d),
    (0x02, "v_dual_fmamk_f32", 0x12c),
    (0x03, "v_dual_mul_f32", 0x108),
    (0x04, "v_dual_add_f32", 0x103),
    (0x05, "v_dual_sub_f32", 0x104),
    (0x06, "v_dual_subrev_f32", 0x105),
    (0x07, "v_dual_mul_dx9_zero_f32", 0x107),
    (0x08, "v_dual_mov_b32", MOV_B32),
    (0x09, "v_dual_cndmask_b32", 0x101),
    (0x0a, "v_dual_max_f32", 0x110),
    (0x0b, "v_dual_min_f32", 0x10f),
    (0x0c, "v_dual_dot2acc_f32_f16", 0x102),
    (0x10, "v_dual_add_nc_u32", 0x125),
    (0x11, "v_dual_lshlrev_b32", 0x118),
    (0x12, "v_dual_and_b32", 0x11b),
];

const COMPARISONS: &[Operation] = table! {
    0x00 v_cmp_cc_f16(a: F16, b: F16, c: CONDITION) -> FLAG [Flag] = compare(a, b, c);
    0x10 v_cmp_cc_f32(a: F32, b: F32, c: CONDITION) -> FLAG [Flag] = compare(a, b, c);
    0x20 v_cmp_cc_f64(a: F64, b: F64, c: CONDITION) -> FLAG [Flag] = compare(a, b, c);
    0x30 v_cmp_cc_i16(a: I16, b: I16, c: CONDITION) -> FLAG [Flag] = compare(a, b, c);
    0x38 v_cmp_cc_u16(a: U16, b: U16, c: CONDITION) -> FLAG [Flag] = compare(a, b, c);
    0x40 v_cmp_cc_i32(a: I32, b: I32, c: CONDITION) -> FLAG [Flag] = compare(a, b, c);
    0x48 v_cmp_cc_u32(a: U32, b: U32, c: CONDITION) -> FLAG [Flag] = compare(a, b, c);
    0x50 v_cmp_cc_i64(a: I64, b: I64, c: CONDITION) -> FLAG [Flag] = compare(a, b, c);
    0x58 v_cmp_cc_u64(a: U64, b: U64, c: CONDITION) -> FLAG [Flag] = compare(a, b, c);
    0x7d v_cmp_cc_f16(a: RAW_F16, b: U16) -> FLAG [Flag] = b >> Format(16).class(a as u64) & 1;
    0x7e v_cmp_cc_f32(a: RAW_F32, b: U32) -> FLAG [Flag] = b >> Format(32).class(a as u64) & 1;
    0x7f v_cmp_cc_f64(a: RAW_F64, b: U32) -> FLAG [Flag] = b >> Format(64).class(a as u64) & 1;
};

const ROWS: &[Operation] = table! {
    0x101 v_cndmask_b32(a: B32, b: B32, c: FLAG) -> U32 = select(c, b, a);
    0x102 v_dot2acc_f32_f16(a: F16, b: F16, c: F16, d: F16, e: OLD_F32) -> F32 [Dot] = add(a * b + c * d, e);
    0x103 v_add_f32(a: F32, b: F32) -> F32 = add(a, b);
    0x104 v_sub_f32(a: F32, b: F32) -> F32 = add(a, -b);
    0x105 v_subrev_f32(a: F32, b: F32) -> F32 = add(b, -a);
    0x106 v_fmac_dx9_zero_f32(a: F32, b: F32, d: OLD_F32) -> F32 = fma_zero_wins(a, b, d);
    0x107 v_mul_dx9_zero_f32(a: F32, b: F32) -> F32 = if a == 0.0 || b == 0.0 { 0.0 } else { a * b };
    0x108 v_mul_f32(a: F32, b: F32) -> F32 = a * b;
    0x109 v_mul_i32_i24(a: I24, b: I24) -> SAT_I32 = a * b;
    0x10a v_mul_hi_i32_i24(a: I24, b: I24) -> I32 = (a * b) >> 32;
    0x10b v_mul_u32_u24(a: U24, b: U24) -> SAT_U32 = a * b;
    0x10c v_mul_hi_u32_u24(a: U24, b: U24) -> U32 = (a * b) >> 32;
    0x10f v_min_f32(a: F32, b: F32) -> F32 = min(a, b);
    0x110 v_max_f32(a: F32, b: F32) -> F32 = max(a, b);
    0x111 v_min_i32(a: I32, b: I32) -> I32 = a.min(b);
    0x112 v_max_i32(a: I32, b: I32) -> I32 = a.max(b);
    0x113 v_min_u32(a: U32, b: U32) -> U32 = a.min(b);
    0x114 v_max_u32(a: U32, b: U32) -> U32 = a.max(b);
    0x118 v_lshlrev_b32(a: U32, b: U32) -> U32 = b << (a & 31);
    0x119 v_lshrrev_b32(a: U32, b: U32) -> U32 = b >> (a & 31);
    0x11a v_ashrrev_i32(a: U32, b: I32) -> I32 = b >> (a & 31);
    0x11b v_and_b32(a: U32, b: U32) -> U32 = a & b;
    0x11c v_or_b32(a: U32, b: U32) -> U32 = a | b;
    0x11d v_xor_b32(a: U32, b: U32) -> U32 = a ^ b;
    0x11e v_xnor_b32(a: U32, b: U32) -> U32 = !(a ^ b);
    0x120 v_add_co_ci_u32(a: U32, b: U32, c: FLAG) -> SAT_U32 [Carry] = a + b + i128::from(c);
    0x121 v_sub_co_ci_u32(a: U32, b: U32, c: FLAG) -> SAT_U32 [Carry] = a - b - i128::from(c);
    0x122 v_subrev_co_ci_u32(a: U32, b: U32, c: FLAG) -> SAT_U32 [Carry] = b - a - i128::from(c);
    0x125 v_add_nc_u32(a: U32, b: U32) -> SAT_U32 = a + b;
    0x126 v_sub_nc_u32(a: U32, b: U32) -> SAT_U32 = a - b;
    0x127 v_subrev_nc_u32(a: U32, b: U32) -> SAT_U32 = b - a;
    0x12b v_fmac_f32(a: F32, b: F32, d: OLD_F32) -> F32 = fma(a, b, d);
    0x12c v_fmamk_f32(a: F32, k: IMM_F32, b: F32) -> F32 = fma(a, k, b);
    0x12d v_fmaak_f32(a: F32, b: F32, k: IMM_F32) -> F32 = fma(a, b, k);
    0x12f v_cvt_pk_rtz_f16_f32(a: F32) -> F16 [Pair] = Format(16).round(a.into(), Rounding::TowardZero);
    0x132 v_add_f16(a: F16, b: F16) -> F16 = a + b;
    0x133 v_sub_f16(a: F16, b: F16) -> F16 = a - b;
    0x134 v_subrev_f16(a: F16, b: F16) -> F16 = b - a;
    0x135 v_mul_f16(a: F16, b: F16) -> F16 = a * b;
    0x136 v_fmac_f16(a: F16, b: F16, d: OLD_F16) -> F16 = fma(a, b, d);
    0x137 v_fmamk_f16(a: F16, k: IMM_F16, b: F16) -> F16 = fma(a, k, b);
    0x138 v_fmaak_f16(a: F16, b: F16, k: IMM_F16) -> F16 = fma(a, b, k);
    0x139 v_max_f16(a: F16, b: F16) -> F16 = max(a, b);
    0x13a v_min_f16(a: F16, b: F16) -> F16 = min(a, b);
    0x13b v_ldexp_f16(a: F16, b: I16) -> F16 = ldexp(a, b);
    0x13c v_pk_fmac_f16(a: F16, b: F16, d: OLD_F16) -> F16 [Packed] = fma(a, b, d);

    0x181 v_mov_b32(a: B32) -> U32 = a;
    0x183 v_cvt_i32_f64(a: F64) -> I32 = a as i32;
    0x184 v_cvt_f64_i32(a: I32) -> F64 = a as f64;
    0x185 v_cvt_f32_i32(a: I32) -> F32 = a as f64;
    0x186 v_cvt_f32_u32(a: U32) -> F32 = a as f64;
    0x187 v_cvt_u32_f32(a: F32) -> U32 = a as u32;
    0x188 v_cvt_i32_f32(a: F32) -> I32 = a as i32;
    0x18a v_cvt_f16_f32(a: F32) -> F16 = quiet(a);
    0x18b v_cvt_f32_f16(a: F16) -> F32 = quiet(a);
    0x18c v_cvt_nearest_i32_f32(a: F32) -> I32 = (a + 0.5).floor() as i32;
    0x18d v_cvt_floor_i32_f32(a: F32) -> I32 = a.floor() as i32;
    0x18f v_cvt_f32_f64(a: F64) -> F32 = quiet(a);
    0x190 v_cvt_f64_f32(a: F32) -> F64 = quiet(a);
    0x191 v_cvt_f32_ubyte0(a: U32) -> F32 = f64::from(a as u8);
    0x192 v_cvt_f32_ubyte1(a: U32) -> F32 = f64::from((a >> 8) as u8);
    0x193 v_cvt_f32_ubyte2(a: U32) -> F32 = f64::from((a >> 16) as u8);
    0x194 v_cvt_f32_ubyte3(a: U32) -> F32 = f64::from((a >> 24) as u8);
    0x195 v_cvt_u32_f64(a: F64) -> U32 = a as u32;
    0x196 v_cvt_f64_u32(a: U32) -> F64 = a as f64;
    0x197 v_trunc_f64(a: F64) -> F64 = a.trunc();
    0x198 v_ceil_f64(a: F64) -> F64 = a.ceil();
    0x199 v_rndne_f64(a: F64) -> F64 = a.round_ties_even();
    0x19a v_floor_f64(a: F64) -> F64 = a.floor();
    0x19c v_mov_b16(a: B16) -> U16 = a;
    0x1a0 v_fract_f32(a: F32) -> F32 = fract(a, 24);
    0x1a1 v_trunc_f32(a: F32) -> F32 = a.trunc();
    0x1a2 v_ceil_f32(a: F32) -> F32 = a.ceil();
    0x1a3 v_rndne_f32(a: F32) -> F32 = a.round_ties_even();
    0x1a4 v_floor_f32(a: F32) -> F32 = a.floor();
    0x1a5 v_exp_f32(a: F32) -> F32 = without_denormals(a, f64::exp2);
    0x1a7 v_log_f32(a: F32) -> F32 = without_denormals(a, f64::log2);
    0x1aa v_rcp_f32(a: F32) -> F32 = without_denormals(a, f64::recip);
    0x1ab v_rcp_iflag_f32(a: F32) -> F32 = without_denormals(a, f64::recip);
    0x1ae v_rsq_f32(a: F32) -> F32 = without_denormals(a, |a| a.sqrt().recip());
    0x1af v_rcp_f64(a: F64) -> F64 = a.recip();
    0x1b1 v_rsq_f64(a: F64) -> F64 = a.sqrt().recip();
    0x1b3 v_sqrt_f32(a: F32) -> F32 = without_denormals(a, f64::sqrt);
    0x1b4 v_sqrt_f64(a: F64) -> F64 = a.sqrt();
    0x1b5 v_sin_f32(a: F32) -> F32 = (a.fract() * TAU).sin();
    0x1b6 v_cos_f32(a: F32) -> F32 = (a.fract() * TAU).cos();
    0x1b7 v_not_b32(a: U32) -> U32 = !a;
    0x1b8 v_bfrev_b32(a: U32) -> U32 = (a as u32).reverse_bits();
    0x1b9 v_clz_i32_u32(a: U32) -> I32 = leading_bits(a, 32);
    0x1ba v_ctz_i32_b32(a: U32) -> I32 = lowest_bit(a);
    0x1bb v_cls_i32(a: I32) -> I32 = leading_bits(a, 32);
    0x1bc v_frexp_exp_i32_f64(a: F64) -> I32 = frexp(a).1;
    0x1bd v_frexp_mant_f64(a: F64) -> F64 = frexp(a).0;
    0x1be v_fract_f64(a: F64) -> F64 = fract(a, 53);
    0x1bf v_frexp_exp_i32_f32(a: F32) -> I32 = frexp(a).1;
    0x1c0 v_frexp_mant_f32(a: F32) -> F32 = frexp(a).0;
    0x1d0 v_cvt_f16_u16(a: U16) -> F16 = a as f64;
    0x1d1 v_cvt_f16_i16(a: I16) -> F16 = a as f64;
    0x1d2 v_cvt_u16_f16(a: F16) -> U16 = u32::from(a as u16);
    0x1d3 v_cvt_i16_f16(a: F16) -> I16 = i32::from(a as i16);
    0x1d4 v_rcp_f16(a: F16) -> F16 = a.recip();
    0x1d5 v_sqrt_f16(a: F16) -> F16 = a.sqrt();
    0x1d6 v_rsq_f16(a: F16) -> F16 = a.sqrt().recip();
    0x1d7 v_log_f16(a: F16) -> F16 = a.log2();
    0x1d8 v_exp_f16(a: F16) -> F16 = a.exp2();
    0x1d9 v_frexp_mant_f16(a: F16) -> F16 = frexp(a).0;
    0x1da v_frexp_exp_i16_f16(a: F16) -> I16 = frexp(a).1;
    0x1db v_floor_f16(a: F16) -> F16 = a.floor();
    0x1dc v_ceil_f16(a: F16) -> F16 = a.ceil();
    0x1dd v_trunc_f16(a: F16) -> F16 = a.trunc();
    0x1de v_rndne_f16(a: F16) -> F16 = a.round_ties_even();
    0x1df v_fract_f16(a: F16) -> F16 = fract(a, 11);
    0x1e0 v_sin_f16(a: F16) -> F16 = (a.fract() * TAU).sin();
    0x1e1 v_cos_f16(a: F16) -> F16 = (a.fract() * TAU).cos();
    0x1e2 v_sat_pk_u8_i16(a: I32) -> U16 = (a >> 16).clamp(0, 255) << 8 | signed_field(a, 0, 16).clamp(0, 255);
    0x1e3 v_cvt_norm_i16_f16(a: F16) -> I16 = snorm(a);
    0x1e4 v_cvt_norm_u16_f16(a: F16) -> U16 = unorm(a);
    0x1e9 v_not_b16(a: U16) -> U16 = !a;
    0x1ea v_cvt_i32_i16(a: I16) -> I32 = a;
    0x1eb v_cvt_u32_u16(a: U16) -> U32 = a;

    0x209 v_fma_dx9_zero_f32(a: F32, b: F32, c: F32) -> F32 = fma_zero_wins(a, b, c);
    0x20a v_mad_i32_i24(a: I24, b: I24, c: I32) -> SAT_I32 = a * b + c;
    0x20b v_mad_u32_u24(a: U24, b: U24, c: U32) -> SAT_U32 = a * b + c;
    0x210 v_bfe_u32(a: U32, b: U32, c: U32) -> U32 = a >> (b & 31) & mask(c & 31);
    0x211 v_bfe_i32(a: I32, b: U32, c: U32) -> I32 = signed_field(a, b & 31, c & 31);
    0x212 v_bfi_b32(a: U32, b: U32, c: U32) -> U32 = a & b | !a & c;
    0x213 v_fma_f32(a: F32, b: F32, c: F32) -> F32 = fma(a, b, c);
    0x214 v_fma_f64(a: F64, b: F64, c: F64) -> F64 = fma(a, b, c);
    0x215 v_lerp_u8(a: U32, b: U32, c: U32) -> U32 = bytes(|i| (byte(a, i) + byte(b, i) + (byte(c, i) & 1)) >> 1);
    0x216 v_alignbit_b32(a: U32, b: U32, c: U32) -> U32 = (a << 32 | b) >> (c & 31);
    0x217 v_alignbyte_b32(a: U32, b: U32, c: U32) -> U32 = (a << 32 | b) >> (8 * (c & 3));
    0x219 v_min3_f32(a: F32, b: F32, c: F32) -> F32 = min(min(a, b), c);
    0x21a v_min3_i32(a: I32, b: I32, c: I32) -> I32 = a.min(b).min(c);
    0x21b v_min3_u32(a: U32, b: U32, c: U32) -> U32 = a.min(b).min(c);
    0x21c v_max3_f32(a: F32, b: F32, c: F32) -> F32 = max(max(a, b), c);
    0x21d v_max3_i32(a: I32, b: I32, c: I32) -> I32 = a.max(b).max(c);
    0x21e v_max3_u32(a: U32, b: U32, c: U32) -> U32 = a.max(b).max(c);
    0x21f v_med3_f32(a: F32, b: F32, c: F32) -> F32 = median(a, b, c);
    0x220 v_med3_i32(a: I32, b: I32, c: I32) -> I32 = c.clamp(a.min(b), a.max(b));
    0x221 v_med3_u32(a: U32, b: U32, c: U32) -> U32 = c.clamp(a.min(b), a.max(b));
    0x222 v_sad_u8(a: U32, b: U32, c: U32) -> SAT_U32 = (0..4).fold(c, |sum, i| sum + (byte(a, i) - byte(b, i)).abs());
    0x225 v_sad_u32(a: U32, b: U32, c: U32) -> SAT_U32 = (a - b).abs() + c;
    0x226 v_cvt_pk_u8_f32(a: F32, b: U32, c: U32, r: ROUNDING) -> U32 =
        bytes(|i| select(i == b & 3, (rounding(r).to_integer(a) as u8).into(), byte(c, i)));
    0x240 v_xor3_b32(a: U32, b: U32, c: U32) -> U32 = a ^ b ^ c;
    0x241 v_mad_u16(a: U16, b: U16, c: U16) -> SAT_U16 = a * b + c;
    0x244 v_perm_b32(a: U32, b: U32, c: U32) -> U32 = bytes(|i| permuted_byte(a << 32 | b, byte(c, i)));
    0x245 v_xad_u32(a: U32, b: U32, c: U32) -> U32 = (a ^ b) + c;
    0x246 v_lshl_add_u32(a: U32, b: U32, c: U32) -> U32 = (a << (b & 31)) + c;
    0x247 v_add_lshl_u32(a: U32, b: U32, c: U32) -> U32 = (a + b) << (c & 31);
    0x248 v_fma_f16(a: F16, b: F16, c: F16) -> F16 = fma(a, b, c);
    0x249 v_min3_f16(a: F16, b: F16, c: F16) -> F16 = min(min(a, b), c);
    0x24a v_min3_i16(a: I16, b: I16, c: I16) -> I16 = a.min(b).min(c);
    0x24b v_min3_u16(a: U16, b: U16, c: U16) -> U16 = a.min(b).min(c);
    0x24c v_max3_f16(a: F16, b: F16, c: F16) -> F16 = max(max(a, b), c);
    0x24d v_max3_i16(a: I16, b: I16, c: I16) -> I16 = a.max(b).max(c);
    0x24e v_max3_u16(a: U16, b: U16, c: U16) -> U16 = a.max(b).max(c);
    0x24f v_med3_f16(a: F16, b: F16, c: F16) -> F16 = median(a, b, c);
    0x250 v_med3_i16(a: I16, b: I16, c: I16) -> I16 = c.clamp(a.min(b), a.max(b));
    0x251 v_med3_u16(a: U16, b: U16, c: U16) -> U16 = c.clamp(a.min(b), a.max(b));
    0x253 v_mad_i16(a: I16, b: I16, c: I16) -> SAT_I16 = a * b + c;
    0x255 v_add3_u32(a: U32, b: U32, c: U32) -> U32 = a + b + c;
    0x256 v_lshl_or_b32(a: U32, b: U32, c: U32) -> U32 = a << (b & 31) | c;
    0x257 v_and_or_b32(a: U32, b: U32, c: U32) -> U32 = a & b | c;
    0x258 v_or3_b32(a: U32, b: U32, c: U32) -> U32 = a | b | c;
    0x259 v_mad_u32_u16(a: U16, b: U16, c: U32) -> SAT_U32 = a * b + c;
    0x25a v_mad_i32_i16(a: I16, b: I16, c: I32) -> SAT_I32 = a * b + c;
    0x25d v_cndmask_b16(a: B16, b: B16, c: FLAG) -> U16 = select(c, b, a);
    0x25e v_maxmin_f32(a: F32, b: F32, c: F32) -> F32 = min(max(a, b), c);
    0x25f v_minmax_f32(a: F32, b: F32, c: F32) -> F32 = max(min(a, b), c);
    0x260 v_maxmin_f16(a: F16, b: F16, c: F16) -> F16 = min(max(a, b), c);
    0x261 v_minmax_f16(a: F16, b: F16, c: F16) -> F16 = max(min(a, b), c);
    0x262 v_maxmin_u32(a: U32, b: U32, c: U32) -> U32 = a.max(b).min(c);
    0x263 v_minmax_u32(a: U32, b: U32, c: U32) -> U32 = a.min(b).max(c);
    0x264 v_maxmin_i32(a: I32, b: I32, c: I32) -> I32 = a.max(b).min(c);
    0x265 v_minmax_i32(a: I32, b: I32, c: I32) -> I32 = a.min(b).max(c);
    0x266 v_dot2_f16_f16(a: F16, b: F16, c: F16, d: F16, e: F16) -> F16 [Dot] = add(a * b + c * d, e);
    0x2fe v_mad_u64_u32(a: U32, b: U32, c: U64) -> U64 [Carry] = a * b + c;
    0x2ff v_mad_i64_i32(a: I32, b: I32, c: I64) -> I64 [Flag] = (a * b + c, a * b + c < 0);
    0x300 v_add_co_u32(a: U32, b: U32) -> SAT_U32 [Carry] = a + b;
    0x301 v_sub_co_u32(a: U32, b: U32) -> SAT_U32 [Carry] = a - b;
    0x302 v_subrev_co_u32(a: U32, b: U32) -> SAT_U32 [Carry] = b - a;
    0x303 v_add_nc_u16(a: U16, b: U16) -> SAT_U16 = a + b;
    0x304 v_sub_nc_u16(a: U16, b: U16) -> SAT_U16 = a - b;
    0x305 v_mul_lo_u16(a: U16, b: U16) -> U16 = a * b;
    0x306 v_cvt_pk_i16_f32(a: F32) -> I16 [Pair] = i32::from(a as i16);
    0x307 v_cvt_pk_u16_f32(a: F32) -> U16 [Pair] = u32::from(a as u16);
    0x309 v_max_u16(a: U16, b: U16) -> U16 = a.max(b);
    0x30a v_max_i16(a: I16, b: I16) -> I16 = a.max(b);
    0x30b v_min_u16(a: U16, b: U16) -> U16 = a.min(b);
    0x30c v_min_i16(a: I16, b: I16) -> I16 = a.min(b);
    0x30d v_add_nc_i16(a: I16, b: I16) -> SAT_I16 = a + b;
    0x30e v_sub_nc_i16(a: I16, b: I16) -> SAT_I16 = a - b;
    0x311 v_pack_b32_f16(a: F16) -> F16 [Pair] = a;
    0x312 v_cvt_pk_norm_i16_f16(a: F16) -> I16 [Pair] = snorm(a);
    0x313 v_cvt_pk_norm_u16_f16(a: F16) -> U16 [Pair] = unorm(a);
    0x31c v_ldexp_f32(a: F32, b: I32) -> F32 = ldexp(a, b);
    0x31d v_bfm_b32(a: U32, b: U32) -> U32 = mask(a & 31) << (b & 31);
    0x31e v_bcnt_u32_b32(a: U32, b: U32) -> U32 = b + i128::from(a.count_ones());
    0x31f v_mbcnt_lo_u32_b32(a: U32, b: U32, l: LANE) -> U32 = b + i128::from((a & mask(l)).count_ones());
    0x320 v_mbcnt_hi_u32_b32(a: U32, b: U32, l: LANE) -> U32 = b + i128::from((a & mask(l) >> 32).count_ones());
    0x321 v_cvt_pk_norm_i16_f32(a: F32) -> I16 [Pair] = snorm(a);
    0x322 v_cvt_pk_norm_u16_f32(a: F32) -> U16 [Pair] = unorm(a);
    0x323 v_cvt_pk_u16_u32(a: U32) -> U16 [Pair] = a.min(0xffff);
    0x324 v_cvt_pk_i16_i32(a: I32) -> I16 [Pair] = a.clamp(-0x8000, 0x7fff);
    0x325 v_sub_nc_i32(a: I32, b: I32) -> SAT_I32 = a - b;
    0x326 v_add_nc_i32(a: I32, b: I32) -> SAT_I32 = a + b;
    0x327 v_add_f64(a: F64, b: F64) -> F64 = add(a, b);
    0x328 v_mul_f64(a: F64, b: F64) -> F64 = mul(a, b);
    0x329 v_min_f64(a: F64, b: F64) -> F64 = min(a, b);
    0x32a v_max_f64(a: F64, b: F64) -> F64 = max(a, b);
    0x32b v_ldexp_f64(a: F64, b: I32) -> F64 = ldexp(a, b);
    0x32c v_mul_lo_u32(a: U32, b: U32) -> U32 = a * b;
    0x32d v_mul_hi_u32(a: U32, b: U32) -> U32 = (a * b) >> 32;
    0x32e v_mul_hi_i32(a: I32, b: I32) -> I32 = (a * b) >> 32;
    0x338 v_lshlrev_b16(a: U16, b: U16) -> U16 = b << (a & 15);
    0x339 v_lshrrev_b16(a: U16, b: U16) -> U16 = b >> (a & 15);
    0x33a v_ashrrev_i16(a: U16, b: I16) -> I16 = b >> (a & 15);
    0x33c v_lshlrev_b64(a: U32, b: U64) -> U64 = b << (a & 63);
    0x33d v_lshrrev_b64(a: U32, b: U64) -> U64 = b >> (a & 63);
    0x33e v_ashrrev_i64(a: U32, b: I64) -> I64 = b >> (a & 63);
    0x362 v_and_b16(a: U16, b: U16) -> U16 = a & b;
    0x363 v_or_b16(a: U16, b: U16) -> U16 = a | b;
    0x364 v_xor_b16(a: U16, b: U16) -> U16 = a ^ b;

    0x400 v_pk_mad_i16(a: I16, b: I16, c: I16) -> SAT_I16 [Packed] = a * b + c;
    0x401 v_pk_mul_lo_u16(a: U16, b: U16) -> U16 [Packed] = a * b;
    0x402 v_pk_add_i16(a: I16, b: I16) -> SAT_I16 [Packed] = a + b;
    0x403 v_pk_sub_i16(a: I16, b: I16) -> SAT_I16 [Packed] = a - b;
    0x404 v_pk_lshlrev_b16(a: U16, b: U16) -> U16 [Packed] = b << (a & 15);
    0x405 v_pk_lshrrev_b16(a: U16, b: U16) -> U16 [Packed] = b >> (a & 15);
    0x406 v_pk_ashrrev_i16(a: U16, b: I16) -> I16 [Packed] = b >> (a & 15);
    0x407 v_pk_max_i16(a: I16, b: I16) -> I16 [Packed] = a.max(b);
    0x408 v_pk_min_i16(a: I16, b: I16) -> I16 [Packed] = a.min(b);
    0x409 v_pk_mad_u16(a: U16, b: U16, c: U16) -> SAT_U16 [Packed] = a * b + c;
    0x40a v_pk_add_u16(a: U16, b: U16) -> SAT_U16 [Packed] = a + b;
    0x40b v_pk_sub_u16(a: U16, b: U16) -> SAT_U16 [Packed] = a - b;
    0x40c v_pk_max_u16(a: U16, b: U16) -> U16 [Packed] = a.max(b);
    0x40d v_pk_min_u16(a: U16, b: U16) -> U16 [Packed] = a.min(b);
    0x40e v_pk_fma_f16(a: F16, b: F16, c: F16) -> F16 [Packed] = fma(a, b, c);
    0x40f v_pk_add_f16(a: F16, b: F16) -> F16 [Packed] = a + b;
    0x410 v_pk_mul_f16(a: F16, b: F16) -> F16 [Packed] = a * b;
    0x411 v_pk_min_f16(a: F16, b: F16) -> F16 [Packed] = min(a, b);
    0x412 v_pk_max_f16(a: F16, b: F16) -> F16 [Packed] = max(a, b);
    0x413 v_dot2_f32_f16(a: F16, b: F16, c: F16, d: F16, e: F32) -> F32 [Dot] = add(a * b + c * d, e);
    0x416 v_dot4_i32_iu8(a: U16, b: U16, c: U16, d: U16, e: I32, s: U8) -> SAT_I32 [IntegerDot] = dot(a, b, 8, s) + dot(c, d, 8, s) + e;
    0x417 v_dot4_u32_u8(a: U16, b: U16, c: U16, d: U16, e: U32) -> SAT_U32 [IntegerDot] = dot(a, b, 8, 0) + dot(c, d, 8, 0) + e;
    0x418 v_dot8_i32_iu4(a: U16, b: U16, c: U16, d: U16, e: I32, s: U8) -> SAT_I32 [IntegerDot] = dot(a, b, 4, s) + dot(c, d, 4, s) + e;
    0x419 v_dot8_u32_u4(a: U16, b: U16, c: U16, d: U16, e: U32) -> SAT_U32 [IntegerDot] = dot(a, b, 4, 0) + dot(c, d, 4, 0) + e;
    0x420 v_fma_mix_f32(a: F32, b: F32, c: F32) -> F32 [Mixed { high: false }] = fma(a, b, c);
    0x421 v_fma_mixlo_f16(a: F32, b: F32, c: F32, r: ROUNDING) -> F16 [Mixed { high: false }] = Format(32).round(fma(a, b, c), rounding(r));
    0x422 v_fma_mixhi_f16(a: F32, b: F32, c: F32, r: ROUNDING) -> F16 [Mixed { high: true }] = Format(32).round(fma(a, b, c), rounding(r));
};

/// A NaN loses to a number, and -0 is less than +0.
pub fn min(a: f64, b: f64) -> f64 {
    if b.is_nan() || (!a.is_nan() && a.total_cmp(&b).is_lt()) { a } else { b }
}

pub fn max(a: f64, b: f64) -> f64 {
    -min(-a, -b)
}

fn median(a: f64, b: f64, c: f64) -> f64 {
    if a.is_nan() || b.is_nan() || c.is_nan() {
        min(min(a, b), c)
    } else {
        max(min(a, b), min(max(a, b), c))
    }
}

fn quiet(value: f64) -> f64 {
    if value.is_nan() { f64::from_bits(value.to_bits() | 1 << 51) } else { value }
}

fn rounding(field: i128) -> Rounding {
    Rounding::from_field(field as u32)
}

/// Zero times anything, even infinity or a NaN, is zero.
fn fma_zero_wins(a: f64, b: f64, c: f64) -> Real {
    if a == 0.0 || b == 0.0 { add(0.0, c) } else { fma(a, b, c) }
}

/// It stays below one in a format with this many digits.
fn fract(value: f64, digits: i32) -> Real {
    let (fraction, limit) = (add(value, -value.floor()), 1.0 - 0.5f64.powi(digits));
    if fraction.nearest > limit { limit.into() } else { fraction }
}

/// The 32-bit transcendental unit flushes denormals whatever the float mode says.
fn without_denormals(value: f64, function: fn(f64) -> f64) -> f64 {
    let flush = |x: f64| if x.abs() < f32::MIN_POSITIVE.into() { 0f64.copysign(x) } else { x };
    flush(function(flush(value)))
}

fn snorm(value: f64) -> i32 {
    (value.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i32
}

fn unorm(value: f64) -> u32 {
    (value.clamp(0.0, 1.0) * 65535.0).round_ties_even() as u32
}

fn byte(value: i128, index: i128) -> i128 {
    value >> (8 * index) & 255
}

/// A word made of the four bytes that `each` gives.
fn bytes(each: impl Fn(i128) -> i128) -> i128 {
    (0..4).map(|index| each(index) << (8 * index)).sum()
}

fn permuted_byte(data: i128, selector: i128) -> i128 {
    match selector {
        0..8 => byte(data, selector),
        8..12 => (data >> (16 * (selector - 8) + 15) & 1) * 255,
        12 => 0,
        _ => 255,
    }
}

/// The dot product of the elements in two 16-bit values. `signs` has a bit for each that is signed.
fn dot(a: i128, b: i128, width: i128, signs: i128) -> i128 {
    let element = |value: i128, first: i128, sign: i128| {
        select(signs & sign != 0, signed_field(value, first, width), value >> first & mask(width))
    };
    (0..16 / width).map(|i| element(a, i * width, 1) * element(b, i * width, 2)).sum()
}
