//! Instruction forms, and the list of those that are verified.
//!
//! The emulator's reading of AMD's manual could be wrong for one opcode, or for one modifier or kind
//! of operand with that opcode. Each such pair is a form. It is verified once the outputs of other
//! programs have depended on it and have been right. `scripts/survey-emulator` finds those forms and
//! writes `verified.txt`, where each line has an opcode and then its verified features.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

macro_rules! features {
    ($($(#[$doc:meta])* $feature:ident $name:literal,)*) => {
        #[derive(Clone, Copy)]
        pub enum Feature { $($(#[$doc])* $feature,)* }
        const FEATURE_NAMES: &[&str] = &[$($name,)*];
    };
}

features! {
    Vop3 "vop3",
    Dpp "dpp",
    Clamp "clamp",
    Omod "omod",
    Neg "neg",
    Abs "abs",
    Sgpr "sgpr",
    Literal "literal",
    Inline "inline",
    InlineFloat "inline-float",
    /// `op_sel` chooses the high half of an inline constant.
    InlineHigh "inline-high",
    /// An inline constant has an `op_sel` that the manual says is ignored.
    IgnoredOpsel "inline-opsel",
    HighSource "high-source",
    HighResult "high-result",
    /// A mixed-precision source is a 16-bit float.
    HalfSource "half-source",
    Offset "offset",
    VgprAddress "vgpr-address",
    SgprAddress "sgpr-address",
    Returns "returns",
}

/// An opcode with a set of features.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Form {
    pub name: &'static str,
    features: u32,
    /// It changes no value, so there is nothing to verify.
    is_hint: bool,
}

static VERIFIED: LazyLock<HashMap<&str, u32>> = LazyLock::new(|| {
    let entry = |line: &'static str| {
        let mut words = line.split(' ');
        let name = words.next()?;
        let indices = words.filter_map(|word| FEATURE_NAMES.iter().position(|own| *own == word));
        Some((name, indices.map(|index| 1 << index).sum()))
    };
    include_str!("verified.txt").lines().filter_map(entry).collect()
});

impl Form {
    pub fn new(name: &'static str) -> Self {
        Self { name, features: 0, is_hint: false }
    }

    pub fn hint(name: &'static str) -> Self {
        Self { is_hint: true, ..Self::new(name) }
    }

    pub fn add_if(&mut self, condition: bool, feature: Feature) {
        self.features |= u32::from(condition) << feature as u32;
    }

    pub fn has(&self, feature: Feature) -> bool {
        crate::bit(self.features, feature as u32)
    }

    pub fn includes(&self, other: &Self) -> bool {
        self.name == other.name && other.features & !self.features == 0
    }

    /// The opcode alone, and then with each of its features.
    pub fn split(self) -> impl Iterator<Item = Self> {
        let single = crate::wave::lanes_of(self.features.into()).map(|index| 1 << index);
        (!self.is_hint)
            .then_some(0)
            .into_iter()
            .chain(single)
            .map(move |features| Self { features, ..self })
    }

    /// If the opcode itself is not verified, it alone is named.
    pub fn unverified(&self) -> impl Iterator<Item = Self> {
        let verified = VERIFIED.get(self.name);
        let features = verified.map_or(0, |verified| self.features & !verified);
        Self { features, ..*self }.split().skip(verified.is_some().into())
    }
}

impl fmt::Display for Form {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)?;
        crate::wave::lanes_of(self.features.into())
            .try_for_each(|index| write!(out, " {}", FEATURE_NAMES[index as usize]))
    }
}
