//! The lane patterns of DPP and `ds_swizzle_b32`.

use crate::instruction::{FIRST_VGPR, Pattern, Shuffle};
use crate::{Result, bit, field, not_run};

// The codes in the first source field that announce a DPP word.
pub const DPP8: u32 = 233;
pub const DPP8_FETCH_INACTIVE: u32 = 234;
pub const DPP16: u32 = 250;

impl Shuffle {
    /// Every lane may write, and gets zero from an inactive one.
    pub(super) fn new(register: u32, pattern: Pattern) -> Self {
        Self { register, pattern, reads_inactive: false, zeroes_invalid: true, enabled: u64::MAX }
    }
}

pub fn fixed(source_of: impl Fn(u32) -> Option<u32>) -> Pattern {
    Pattern::Fixed(Box::new(std::array::from_fn(|lane| source_of(lane as u32).map(|it| it as u8))))
}

/// Gives the name of the pattern too, which is verified as a form of its own.
pub fn dpp(code: u32, word: u32) -> Result<(&'static str, Shuffle)> {
    let register = FIRST_VGPR + field(word, 0, 8);
    if code != DPP16 {
        let pattern = fixed(|lane| Some(lane & !7 | field(word, 8 + 3 * (lane & 7), 3)));
        let reads_inactive = code == DPP8_FETCH_INACTIVE;
        return Ok(("dpp8", Shuffle { reads_inactive, ..Shuffle::new(register, pattern) }));
    }
    let control = field(word, 8, 9);
    // Each gives the source of a lane within its row of 16, from the low byte of the control.
    let (name, in_row): (_, fn(u32, u32) -> u32) = match control {
        0x000..=0x0ff => ("dpp_quad_perm", |lane, n| lane & 12 | field(n, 2 * (lane & 3), 2)),
        0x101..=0x10f => ("dpp_row_shl", |lane, n| lane + n % 16),
        0x111..=0x11f => ("dpp_row_shr", |lane, n| lane.wrapping_sub(n % 16)),
        0x121..=0x12f => ("dpp_row_ror", |lane, n| lane.wrapping_sub(n) % 16),
        0x140 => ("dpp_row_mirror", |lane, _| lane ^ 15),
        0x141 => ("dpp_row_half_mirror", |lane, _| lane ^ 7),
        0x150..=0x15f => ("dpp_row_share", |_, n| n % 16),
        0x160..=0x16f => ("dpp_row_xmask", |lane, n| lane ^ (n % 16)),
        _ => not_run!("the DPP control {control:#x}"),
    };
    let pattern = fixed(|lane| {
        let source = in_row(lane % 16, control & 0xff);
        (source < 16).then_some(lane & !15 | source)
    });
    let is_enabled = |lane: &u32| bit(word, 28 + lane / 16) && bit(word, 24 + lane / 4 % 4);
    let enabled = (0..64).filter(is_enabled).map(|lane| 1 << lane).sum();
    let (reads_inactive, zeroes_invalid) = (bit(word, 18), bit(word, 19));
    Ok((name, Shuffle { register, pattern, reads_inactive, zeroes_invalid, enabled }))
}

pub fn swizzle(offset: u32) -> Result<(&'static str, Pattern)> {
    let [and, or, xor] = [0, 5, 10].map(|first| field(offset, first, 5));
    Ok(match offset {
        0..0x8000 => ("swizzle_bit_mask", fixed(|lane| Some((lane & (32 | and) | or) ^ xor))),
        0x8000..0xc000 => {
            ("swizzle_quad", fixed(|lane| Some(lane & !3 | field(offset, 2 * (lane & 3), 2))))
        }
        0xc000..0xe000 => {
            let (kept, step) = (32 | and, if bit(offset, 10) { 32 - or } else { or });
            ("swizzle_rotate", fixed(|lane| Some(lane & kept | (lane + step) & 31 & !kept)))
        }
        _ => not_run!("the swizzle {offset:#x}"),
    })
}
