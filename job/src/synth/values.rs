//! Strategies for made-up numbers.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::leaves::{Leaf, Role};
use crate::{Buffer, Element, ScalarType};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Floats {
    Unit,
    Signed,
    Whole,
    Wide,
    Tiny,
    Zero,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ints {
    /// 1 to 3: safe as an index, a divisor and a loop bound alike.
    Small,
    Flags,
    Medium,
    /// Like the size of a screen, so that a count of tiles that is made of it is not zero.
    Large,
    /// The number of invocations along x.
    Width,
    Height,
    Signed,
    AnyBits,
    Zero,
    One,
}

const FLOATS: [Floats; 8] = [
    Floats::Unit,
    Floats::Unit,
    Floats::Unit,
    Floats::Signed,
    Floats::Whole,
    Floats::Wide,
    Floats::Tiny,
    Floats::Zero,
];
const INTS: [Ints; 8] = [
    Ints::Small,
    Ints::Small,
    Ints::Flags,
    Ints::Flags,
    Ints::Medium,
    Ints::Width,
    Ints::Height,
    Ints::Zero,
];

/// For floats, for the integers of settings, and for the integers of data.
type Strategy = (Floats, Ints, Ints);

const PRESETS: [Strategy; 9] = [
    (Floats::Unit, Ints::Small, Ints::Small),
    (Floats::Unit, Ints::Width, Ints::Medium),
    (Floats::Signed, Ints::Flags, Ints::Signed),
    (Floats::Whole, Ints::Medium, Ints::AnyBits),
    (Floats::Unit, Ints::Zero, Ints::Flags),
    (Floats::Wide, Ints::Height, Ints::Medium),
    (Floats::Zero, Ints::Zero, Ints::Zero),
    (Floats::Unit, Ints::One, Ints::Flags),
    (Floats::Whole, Ints::Large, Ints::Small),
];

pub struct Values {
    rng: Xoshiro256PlusPlus,
    preset: Option<Strategy>,
    span: [u32; 2],
}

impl Values {
    pub fn new(seed: u64, attempt: u32, span: [u32; 2]) -> Self {
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed ^ u64::from(attempt).rotate_right(16));
        Self { rng, preset: PRESETS.get(attempt as usize).copied(), span }
    }

    fn strategy(&mut self) -> Strategy {
        let [floats, settings, data] = [(); 3].map(|()| self.rng.random_range(0..8_u32) as usize);
        self.preset.unwrap_or((FLOATS[floats], INTS[settings], INTS[data]))
    }

    pub fn fill(&mut self, bytes: &mut [u8], leaves: &[Leaf], is_settings: bool) {
        let own = self.strategy();
        for leaf in leaves {
            let (floats, settings, data) = if is_settings { self.strategy() } else { own };
            let bits = match (leaf.role, leaf.field.scalar) {
                (Role::Bits(_), _) if floats == Floats::Zero => 0,
                (Role::Bits(mask), _) => u64::from(self.rng.random::<u32>() & mask),
                (role, ScalarType::Float(width)) => float_bits(self.float(floats, role), width),
                _ => self.int(if is_settings { settings } else { data }),
            };
            leaf.field.write(bytes, bits);
        }
    }

    /// Exact in a half float, and never 0 or 1, so that little is divided by zero.
    fn unit(&mut self) -> f64 {
        f64::from(2 * self.rng.random_range(0..128_u32) + 1) / 256.0
    }

    fn float(&mut self, strategy: Floats, role: Role) -> f64 {
        let unit = self.unit();
        let signed = 2.0 * unit - 1.0;
        match (role, strategy) {
            // Near the identity, a matrix has an inverse and keeps w away from zero.
            (Role::Diagonal, Floats::Zero) => 1.0,
            (Role::Diagonal, _) => 1.0 + signed / 8.0,
            (_, Floats::Zero) => 0.0,
            (Role::OffDiagonal, _) => signed / 8.0,
            (Role::Depth, _) | (_, Floats::Unit) => unit,
            (_, Floats::Signed) => signed,
            (_, Floats::Whole) => (unit * 4.0).ceil(),
            (_, Floats::Wide) => signed * 16.0,
            (_, Floats::Tiny) => unit / 32.0,
        }
    }

    fn int(&mut self, strategy: Ints) -> u64 {
        match strategy {
            Ints::Small => self.rng.random_range(1..4),
            Ints::Flags => self.rng.random_range(0..2),
            Ints::Medium => self.rng.random_range(0..16),
            Ints::Large => 256,
            Ints::Width => self.span[0].into(),
            Ints::Height => self.span[1].into(),
            Ints::Signed => self.rng.random_range(-100..100_i64) as u64,
            Ints::AnyBits => self.rng.random(),
            Ints::Zero => 0,
            Ints::One => 1,
        }
    }
}

/// Contents for a long buffer of plain data that a script gives in one line, the liveliest first.
pub fn short_contents(buffer: &Buffer) -> Vec<Vec<u8>> {
    const FEW_VALUES: usize = 16;
    let Element::Data(data) = buffer.element else { return Vec::new() };
    let (count, layout) = (buffer.bytes.len() / data.scalar.bytes(), data.layout());
    let step = 1.0 / count.next_power_of_two() as f64;
    // A series has to be exact in its type.
    let (series, fill) = match data.scalar {
        ScalarType::Float(width) => ((width > 16 || count <= 1024).then_some((step, step)), 0.5),
        _ => ((count < 1 << (data.scalar.bytes() * 8 - 1).min(31)).then_some((0.0, 1.0)), 1.0),
    };
    let each = series.into_iter().chain([(fill, 0.0), (0.0, 0.0)]).map(|(from, step)| {
        let mut bytes = vec![0; buffer.bytes.len()];
        for (index, field) in layout.fields_from(0).take(count).enumerate() {
            let value = from + step * index as f64;
            field.write(
                &mut bytes,
                match field.scalar {
                    ScalarType::Float(width) => float_bits(value, width),
                    _ => value as u64,
                },
            );
        }
        bytes
    });
    each.filter(|_| count > FEW_VALUES && layout.fields.len() == 1).collect()
}

pub fn float_bits(value: f64, width: u8) -> u64 {
    match width {
        16 => half::f16::from_f64(value).to_bits().into(),
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}
