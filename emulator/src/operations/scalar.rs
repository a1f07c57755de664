//! The scalar ALU. A code is the opcode plus the base of its encoding.

use std::sync::LazyLock;

use super::Rule::{Carry, Flag, SaveExec, WriteExec};
use super::*;

pub const SOP2: u32 = 0x000;
pub const SOP1: u32 = 0x100;
pub const SOPC: u32 = 0x200;
pub const SOPK: u32 = 0x300;

pub static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let conditions = [("eq", 2), ("lg", 5), ("gt", 4), ("ge", 6), ("lt", 1), ("le", 3)];
    let comparisons = COMPARISONS.iter().flat_map(|row| {
        // Only the first two conditions exist for 64 bits.
        let count = if row.sources[0].bits == 64 { 2 } else { conditions.len() };
        (row.code..).zip(conditions).take(count).map(|(code, (name, condition))| {
            row.with_condition(code, row.name.replace("cc", name), condition)
        })
    });
    Index::new(ROWS.iter().copied().chain(comparisons))
});

const COMPARISONS: &[Operation] = table! {
    0x200 s_cmp_cc_i32(a: I32, b: I32, c: CONDITION) -> FLAG [Flag] = compare(a, b, c);
    0x206 s_cmp_cc_u32(a: U32, b: U32, c: CONDITION) -> FLAG [Flag] = compare(a, b, c);
    0x210 s_cmp_cc_u64(a: U64, b: U64, c: CONDITION) -> FLAG [Flag] = compare(a, b, c);
    0x303 s_cmpk_cc_i32(a: OLD_I32, k: IMM_I16, c: CONDITION) -> FLAG [Flag] = compare(a, k, c);
    0x309 s_cmpk_cc_u32(a: OLD_U32, k: IMM_U16, c: CONDITION) -> FLAG [Flag] = compare(a, k, c);
};

const ROWS: &[Operation] = table! {
    0x000 s_add_u32(a: U32, b: U32) -> U32 [Carry] = a + b;
    0x001 s_sub_u32(a: U32, b: U32) -> U32 [Carry] = a - b;
    0x002 s_add_i32(a: I32, b: I32) -> I32 [Carry] = a + b;
    0x003 s_sub_i32(a: I32, b: I32) -> I32 [Carry] = a - b;
    0x004 s_addc_u32(a: U32, b: U32, c: SCC) -> U32 [Carry] = a + b + i128::from(c);
    0x005 s_subb_u32(a: U32, b: U32, c: SCC) -> U32 [Carry] = a - b - i128::from(c);
    0x006 s_absdiff_i32(a: I32, b: I32) -> I32 [Flag] = ((a - b) as i32).unsigned_abs();
    0x008 s_lshl_b32(a: U32, b: U32) -> U32 [Flag] = a << (b & 31);
    0x009 s_lshl_b64(a: U64, b: U32) -> U64 [Flag] = a << (b & 63);
    0x00a s_lshr_b32(a: U32, b: U32) -> U32 [Flag] = a >> (b & 31);
    0x00b s_lshr_b64(a: U64, b: U32) -> U64 [Flag] = a >> (b & 63);
    0x00c s_ashr_i32(a: I32, b: U32) -> I32 [Flag] = a >> (b & 31);
    0x00d s_ashr_i64(a: I64, b: U32) -> I64 [Flag] = a >> (b & 63);
    0x00e s_lshl1_add_u32(a: U32, b: U32) -> U32 [Carry] = (a << 1) + b;
    0x00f s_lshl2_add_u32(a: U32, b: U32) -> U32 [Carry] = (a << 2) + b;
    0x010 s_lshl3_add_u32(a: U32, b: U32) -> U32 [Carry] = (a << 3) + b;
    0x011 s_lshl4_add_u32(a: U32, b: U32) -> U32 [Carry] = (a << 4) + b;
    0x012 s_min_i32(a: I32, b: I32) -> I32 [Flag] = (a.min(b), a < b);
    0x013 s_min_u32(a: U32, b: U32) -> U32 [Flag] = (a.min(b), a < b);
    0x014 s_max_i32(a: I32, b: I32) -> I32 [Flag] = (a.max(b), a >= b);
    0x015 s_max_u32(a: U32, b: U32) -> U32 [Flag] = (a.max(b), a >= b);
    0x016 s_and_b32(a: U32, b: U32) -> U32 [Flag] = a & b;
    0x017 s_and_b64(a: U64, b: U64) -> U64 [Flag] = a & b;
    0x018 s_or_b32(a: U32, b: U32) -> U32 [Flag] = a | b;
    0x019 s_or_b64(a: U64, b: U64) -> U64 [Flag] = a | b;
    0x01a s_xor_b32(a: U32, b: U32) -> U32 [Flag] = a ^ b;
    0x01b s_xor_b64(a: U64, b: U64) -> U64 [Flag] = a ^ b;
    0x01c s_nand_b32(a: U32, b: U32) -> U32 [Flag] = !(a & b);
    0x01d s_nand_b64(a: U64, b: U64) -> U64 [Flag] = !(a & b);
    0x01e s_nor_b32(a: U32, b: U32) -> U32 [Flag] = !(a | b);
    0x01f s_nor_b64(a: U64, b: U64) -> U64 [Flag] = !(a | b);
    0x020 s_xnor_b32(a: U32, b: U32) -> U32 [Flag] = !(a ^ b);
    0x021 s_xnor_b64(a: U64, b: U64) -> U64 [Flag] = !(a ^ b);
    0x022 s_and_not1_b32(a: U32, b: U32) -> U32 [Flag] = a & !b;
    0x023 s_and_not1_b64(a: U64, b: U64) -> U64 [Flag] = a & !b;
    0x024 s_or_not1_b32(a: U32, b: U32) -> U32 [Flag] = a | !b;
    0x025 s_or_not1_b64(a: U64, b: U64) -> U64 [Flag] = a | !b;
    0x026 s_bfe_u32(a: U32, b: U32) -> U32 [Flag] = a >> (b & 31) & mask(b >> 16 & 127);
    0x027 s_bfe_i32(a: I32, b: U32) -> I32 [Flag] = signed_field(a, b & 31, b >> 16 & 127);
    0x028 s_bfe_u64(a: U64, b: U32) -> U64 [Flag] = a >> (b & 63) & mask(b >> 16 & 127);
    0x029 s_bfe_i64(a: I64, b: U32) -> I64 [Flag] = signed_field(a, b & 63, b >> 16 & 127);
    0x02a s_bfm_b32(a: U32, b: U32) -> U32 = mask(a & 31) << (b & 31);
    0x02b s_bfm_b64(a: U32, b: U32) -> U64 = mask(a & 63) << (b & 63);
    0x02c s_mul_i32(a: I32, b: I32) -> I32 = a * b;
    0x02d s_mul_hi_u32(a: U32, b: U32) -> U32 = (a * b) >> 32;
    0x02e s_mul_hi_i32(a: I32, b: I32) -> I32 = (a * b) >> 32;
    0x030 s_cselect_b32(a: U32, b: U32, c: SCC) -> U32 = select(c, a, b);
    0x031 s_cselect_b64(a: U64, b: U64, c: SCC) -> U64 = select(c, a, b);
    0x032 s_pack_ll_b32_b16(a: U32, b: U32) -> U32 = b << 16 | a & 0xffff;
    0x033 s_pack_lh_b32_b16(a: U32, b: U32) -> U32 = b & !0xffff | a & 0xffff;
    0x034 s_pack_hh_b32_b16(a: U32, b: U32) -> U32 = b & !0xffff | a >> 16;
    0x035 s_pack_hl_b32_b16(a: U32, b: U32) -> U32 = b << 16 | a >> 16;

    0x100 s_mov_b32(a: U32) -> U32 = a;
    0x101 s_mov_b64(a: U64) -> U64 = a;
    0x102 s_cmov_b32(a: U32, d: OLD_U32, c: SCC) -> U32 = select(c, a, d);
    0x103 s_cmov_b64(a: U64, d: OLD_U64, c: SCC) -> U64 = select(c, a, d);
    0x104 s_brev_b32(a: U32) -> U32 = (a as u32).reverse_bits();
    0x105 s_brev_b64(a: U64) -> U64 = (a as u64).reverse_bits();
    0x108 s_ctz_i32_b32(a: U32) -> I32 = lowest_bit(a);
    0x109 s_ctz_i32_b64(a: U64) -> I32 = lowest_bit(a);
    0x10a s_clz_i32_u32(a: U32) -> I32 = leading_bits(a, 32);
    0x10b s_clz_i32_u64(a: U64) -> I32 = leading_bits(a, 64);
    0x10c s_cls_i32(a: I32) -> I32 = leading_bits(a, 32);
    0x10d s_cls_i32_i64(a: I64) -> I32 = leading_bits(a, 64);
    0x10e s_sext_i32_i8(a: U32) -> I32 = signed_field(a, 0, 8);
    0x10f s_sext_i32_i16(a: U32) -> I32 = signed_field(a, 0, 16);
    0x110 s_bitset0_b32(a: U32, d: OLD_U32) -> U32 = d & !(1 << (a & 31));
    0x111 s_bitset0_b64(a: U32, d: OLD_U64) -> U64 = d & !(1 << (a & 63));
    0x112 s_bitset1_b32(a: U32, d: OLD_U32) -> U32 = d | 1 << (a & 31);
    0x113 s_bitset1_b64(a: U32, d: OLD_U64) -> U64 = d | 1 << (a & 63);
    0x114 s_bitreplicate_b64_b32(a: U32) -> U64 = (0..32).map(|i| ((a >> i & 1) * 3) << (2 * i)).sum::<i128>();
    0x115 s_abs_i32(a: I32) -> I32 [Flag] = a.abs();
    0x116 s_bcnt0_i32_b32(a: U32) -> I32 [Flag] = 32 - a.count_ones();
    0x117 s_bcnt0_i32_b64(a: U64) -> I32 [Flag] = 64 - a.count_ones();
    0x118 s_bcnt1_i32_b32(a: U32) -> I32 [Flag] = a.count_ones();
    0x119 s_bcnt1_i32_b64(a: U64) -> I32 [Flag] = a.count_ones();
    0x11c s_wqm_b32(a: U32) -> U32 [Flag] = whole_quads(a);
    0x11d s_wqm_b64(a: U64) -> U64 [Flag] = whole_quads(a);
    0x11e s_not_b32(a: U32) -> U32 [Flag] = !a;
    0x11f s_not_b64(a: U64) -> U64 [Flag] = !a;
    0x120 s_and_saveexec_b32(a: U32, e: EXEC32) -> U32 [SaveExec] = a & e;
    0x121 s_and_saveexec_b64(a: U64, e: EXEC64) -> U64 [SaveExec] = a & e;
    0x122 s_or_saveexec_b32(a: U32, e: EXEC32) -> U32 [SaveExec] = a | e;
    0x123 s_or_saveexec_b64(a: U64, e: EXEC64) -> U64 [SaveExec] = a | e;
    0x124 s_xor_saveexec_b32(a: U32, e: EXEC32) -> U32 [SaveExec] = a ^ e;
    0x125 s_xor_saveexec_b64(a: U64, e: EXEC64) -> U64 [SaveExec] = a ^ e;
    0x12c s_and_not0_saveexec_b32(a: U32, e: EXEC32) -> U32 [SaveExec] = !a & e;
    0x12d s_and_not0_saveexec_b64(a: U64, e: EXEC64) -> U64 [SaveExec] = !a & e;
    0x130 s_and_not1_saveexec_b32(a: U32, e: EXEC32) -> U32 [SaveExec] = a & !e;
    0x131 s_and_not1_saveexec_b64(a: U64, e: EXEC64) -> U64 [SaveExec] = a & !e;
    0x132 s_or_not1_saveexec_b32(a: U32, e: EXEC32) -> U32 [SaveExec] = a | !e;
    0x133 s_or_not1_saveexec_b64(a: U64, e: EXEC64) -> U64 [SaveExec] = a | !e;
    0x134 s_and_not0_wrexec_b32(a: U32, e: EXEC32) -> U32 [WriteExec] = !a & e;
    0x135 s_and_not0_wrexec_b64(a: U64, e: EXEC64) -> U64 [WriteExec] = !a & e;
    0x136 s_and_not1_wrexec_b32(a: U32, e: EXEC32) -> U32 [WriteExec] = a & !e;
    0x137 s_and_not1_wrexec_b64(a: U64, e: EXEC64) -> U64 [WriteExec] = a & !e;

    0x20c s_bitcmp0_b32(a: U32, b: U32) -> FLAG [Flag] = a >> (b & 31) & 1 == 0;
    0x20d s_bitcmp1_b32(a: U32, b: U32) -> FLAG [Flag] = a >> (b & 31) & 1 == 1;
    0x20e s_bitcmp0_b64(a: U64, b: U32) -> FLAG [Flag] = a >> (b & 63) & 1 == 0;
    0x20f s_bitcmp1_b64(a: U64, b: U32) -> FLAG [Flag] = a >> (b & 63) & 1 == 1;

    0x300 s_movk_i32(k: IMM_I16) -> I32 = k;
    0x302 s_cmovk_i32(k: IMM_I16, d: OLD_I32, c: SCC) -> I32 = select(c, k, d);
    0x30f s_addk_i32(k: IMM_I16, d: OLD_I32) -> I32 [Carry] = d + k;
    0x310 s_mulk_i32(k: IMM_I16, d: OLD_I32) -> I32 = d * k;
};

/// Sets all four bits of each group that has any set.
fn whole_quads(lanes: i128) -> i128 {
    (0..16).map(|quad| 15 << (4 * quad)).filter(|quad| lanes & quad != 0).sum()
}
