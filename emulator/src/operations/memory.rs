//! Loads, stores and atomics. Buffer, global and scratch instructions share their opcodes.

use super::vector::{max, min};
use super::*;
use crate::float::add;

/// The part of a register that a load or store uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Whole,
    Low,
    High,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Load,
    SignedLoad,
    Store,
}

/// The opcode, the name without its prefix, and the number of bytes.
pub type Transfer = (u32, &'static str, u32, Direction, Part);

use Direction::{Load, SignedLoad, Store};
use Part::{High, Low, Whole};

pub const VECTOR_TRANSFERS: &[Transfer] = &[
    (0x10, "load_u8", 1, Load, Whole),
    (0x11, "load_i8", 1, SignedLoad, Whole),
    (0x12, "load_u16", 2, Load, Whole),
    (0x13, "load_i16", 2, SignedLoad, Whole),
    (0x14, "load_b32", 4, Load, Whole),
    (0x15, "load_b64", 8, Load, Whole),
    (0x16, "load_b96", 12, Load, Whole),
    (0x17, "load_b128", 16, Load, Whole),
    (0x18, "store_b8", 1, Store, Whole),
    (0x19, "store_b16", 2, Store, Whole),
    (0x1a, "store_b32", 4, Store, Whole),
    (0x1b, "store_b64", 8, Store, Whole),
    (0x1c, "store_b96", 12, Store, Whole),
    (0x1d, "store_b128", 16, Store, Whole),
    (0x1e, "load_d16_u8", 1, Load, Low),
    (0x1f, "load_d16_i8", 1, SignedLoad, Low),
    (0x20, "load_d16_b16", 2, Load, Low),
    (0x21, "load_d16_hi_u8", 1, Load, High),
    (0x22, "load_d16_hi_i8", 1, SignedLoad, High),
    (0x23, "load_d16_hi_b16", 2, Load, High),
    (0x24, "store_d16_hi_b8", 1, Store, High),
    (0x25, "store_d16_hi_b16", 2, Store, High),
];

/// Those named `2addr` make two accesses of this size.
pub const LDS_TRANSFERS: &[Transfer] = &[
    (0x0d, "store_b32", 4, Store, Whole),
    (0x0e, "store_2addr_b32", 4, Store, Whole),
    (0x0f, "store_2addr_stride64_b32", 4, Store, Whole),
    (0x1e, "store_b8", 1, Store, Whole),
    (0x1f, "store_b16", 2, Store, Whole),
    (0x36, "load_b32", 4, Load, Whole),
    (0x37, "load_2addr_b32", 4, Load, Whole),
    (0x38, "load_2addr_stride64_b32", 4, Load, Whole),
    (0x39, "load_i8", 1, SignedLoad, Whole),
    (0x3a, "load_u8", 1, Load, Whole),
    (0x3b, "load_i16", 2, SignedLoad, Whole),
    (0x3c, "load_u16", 2, Load, Whole),
    (0x4d, "store_b64", 8, Store, Whole),
    (0x4e, "store_2addr_b64", 8, Store, Whole),
    (0x4f, "store_2addr_stride64_b64", 8, Store, Whole),
    (0x76, "load_b64", 8, Load, Whole),
    (0x77, "load_2addr_b64", 8, Load, Whole),
    (0x78, "load_2addr_stride64_b64", 8, Load, Whole),
    (0xa0, "store_b8_d16_hi", 1, Store, High),
    (0xa1, "store_b16_d16_hi", 2, Store, High),
    (0xa2, "load_u8_d16", 1, Load, Low),
    (0xa3, "load_u8_d16_hi", 1, Load, High),
    (0xa4, "load_i8_d16", 1, SignedLoad, Low),
    (0xa5, "load_i8_d16_hi", 1, SignedLoad, High),
    (0xa6, "load_u16_d16", 2, Load, Low),
    (0xa7, "load_u16_d16_hi", 2, Load, High),
    (0xb0, "store_addtid_b32", 4, Store, Whole),
    (0xb1, "load_addtid_b32", 4, Load, Whole),
    (0xde, "store_b96", 12, Store, Whole),
    (0xdf, "store_b128", 16, Store, Whole),
    (0xfe, "load_b96", 12, Load, Whole),
    (0xff, "load_b128", 16, Load, Whole),
];

/// Each row gives the new value in memory from the old one, `m`.
pub const ATOMICS: &[Operation] = table! {
    0x33 atomic_swap_b32(_m: U32, a: U32) -> U32 = a;
    0x34 atomic_cmpswap_b32(m: U32, a: U32, b: U32) -> U32 = select(m == b, a, m);
    0x35 atomic_add_u32(m: U32, a: U32) -> U32 = m + a;
    0x36 atomic_sub_u32(m: U32, a: U32) -> U32 = m - a;
    0x38 atomic_min_i32(m: I32, a: I32) -> I32 = m.min(a);
    0x39 atomic_min_u32(m: U32, a: U32) -> U32 = m.min(a);
    0x3a atomic_max_i32(m: I32, a: I32) -> I32 = m.max(a);
    0x3b atomic_max_u32(m: U32, a: U32) -> U32 = m.max(a);
    0x3c atomic_and_b32(m: U32, a: U32) -> U32 = m & a;
    0x3d atomic_or_b32(m: U32, a: U32) -> U32 = m | a;
    0x3e atomic_xor_b32(m: U32, a: U32) -> U32 = m ^ a;
    0x41 atomic_swap_b64(_m: U64, a: U64) -> U64 = a;
    0x42 atomic_cmpswap_b64(m: U64, a: U64, b: U64) -> U64 = select(m == b, a, m);
    0x43 atomic_add_u64(m: U64, a: U64) -> U64 = m + a;
    0x44 atomic_sub_u64(m: U64, a: U64) -> U64 = m - a;
    0x45 atomic_min_i64(m: I64, a: I64) -> I64 = m.min(a);
    0x46 atomic_min_u64(m: U64, a: U64) -> U64 = m.min(a);
    0x47 atomic_max_i64(m: I64, a: I64) -> I64 = m.max(a);
    0x48 atomic_max_u64(m: U64, a: U64) -> U64 = m.max(a);
    0x49 atomic_and_b64(m: U64, a: U64) -> U64 = m & a;
    0x4a atomic_or_b64(m: U64, a: U64) -> U64 = m | a;
    0x4b atomic_xor_b64(m: U64, a: U64) -> U64 = m ^ a;
    0x51 atomic_min_f32(m: F32, a: F32) -> F32 = min(m, a);
    0x52 atomic_max_f32(m: F32, a: F32) -> F32 = max(m, a);
    0x56 atomic_add_f32(m: F32, a: F32) -> F32 = add(m, a);
};

/// The opcodes of an LDS atomic without and with a result, its name, and its row in [`ATOMICS`].
pub const LDS_ATOMICS: &[(Option<u32>, u32, &str, u32)] = &[
    (Some(0x00), 0x20, "add_u32", 0x35),
    (Some(0x01), 0x21, "sub_u32", 0x36),
    (Some(0x05), 0x25, "min_i32", 0x38),
    (Some(0x06), 0x26, "max_i32", 0x3a),
    (Some(0x07), 0x27, "min_u32", 0x39),
    (Some(0x08), 0x28, "max_u32", 0x3b),
    (Some(0x09), 0x29, "and_b32", 0x3c),
    (Some(0x0a), 0x2a, "or_b32", 0x3d),
    (Some(0x0b), 0x2b, "xor_b32", 0x3e),
    (None, 0x2d, "storexchg_b32", 0x33),
    (Some(0x10), 0x30, "cmpstore_b32", 0x34),
    (Some(0x12), 0x32, "min_f32", 0x51),
    (Some(0x13), 0x33, "max_f32", 0x52),
    (Some(0x15), 0x79, "add_f32", 0x56),
    (Some(0x40), 0x60, "add_u64", 0x43),
    (Some(0x41), 0x61, "sub_u64", 0x44),
    (Some(0x45), 0x65, "min_i64", 0x45),
    (Some(0x46), 0x66, "max_i64", 0x47),
    (Some(0x47), 0x67, "min_u64", 0x46),
    (Some(0x48), 0x68, "max_u64", 0x48),
    (Some(0x49), 0x69, "and_b64", 0x49),
    (Some(0x4a), 0x6a, "or_b64", 0x4a),
    (Some(0x4b), 0x6b, "xor_b64", 0x4b),
    (None, 0x6d, "storexchg_b64", 0x41),
    (Some(0x50), 0x70, "cmpstore_b64", 0x42),
];
