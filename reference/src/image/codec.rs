//! Between the bytes of a texel and the four values that a shader sees.

use smallvec::SmallVec;
use spvfuzz_job::{Format, Numeric};

use super::channel::{Channel, Code};
use super::leeway::Leeway;
use super::span::Span;
use crate::value::{IntRange, Number, Scalar};

/// Red, green, blue and alpha.
pub(crate) type Texel = [Scalar; 4];

pub(crate) const UNDEFINED: Texel = [Scalar::ANY; 4];

#[derive(Clone, Copy, Debug)]
struct Part {
    /// Its place in a [`Texel`].
    index: usize,
    bit_offset: u32,
    channel: Channel,
}

#[derive(Clone, Debug)]
pub(crate) struct Codec {
    parts: SmallVec<[Part; 4]>,
    /// The type of the values that a shader sees.
    pub number: Number,
    pub texel_bytes: usize,
    pub leeway: Leeway,
    /// The type of a whole texel, if its channels share bytes and so cannot be stored apart.
    word: Option<Number>,
}

impl Codec {
    pub fn new(format: &Format, leeway: Leeway) -> Self {
        let part = |component: &spvfuzz_job::Component| {
            let linear =
                format.numeric() == Numeric::Srgb && component.channel == spvfuzz_job::Channel::A;
            let numeric = if linear { Numeric::Unorm } else { format.numeric() };
            let channel = Channel { numeric, bits: component.bits.into(), leeway };
            let bit_offset = component.bit_offset.into();
            Part { index: component.channel as usize, bit_offset, channel }
        };
        let parts: SmallVec<[Part; 4]> = format.components().iter().map(part).collect();
        let width = parts.iter().map(|part| part.channel.value_width()).max().unwrap_or(32);
        let number = match format.numeric() {
            Numeric::Uint => Number::Int { width, signed: false },
            Numeric::Sint => Number::Int { width, signed: true },
            _ => Number::Float { width },
        };
        let packed = parts.iter().any(|part| !matches!(part.channel.bits, 8 | 16 | 32 | 64));
        let texel_bytes = format.texel_bytes();
        let word = packed.then_some(Number::Int { width: texel_bytes as u32 * 8, signed: false });
        Self { parts, number, texel_bytes, leeway, word }
    }

    /// Reads a texel through `load`, which takes the offset and the type of a piece.
    pub fn decode(&self, mut load: impl FnMut(usize, Number) -> Scalar) -> Texel {
        let mut texel = self.fill([0, 0, 0, 1]);
        let word = self.word.map(|ty| (load(0, ty), ty.width()));
        for &Part { index, bit_offset, channel } in &self.parts {
            texel[index] = channel.decode(match word {
                Some((word, width)) => Code::Field(word.field(width, bit_offset, channel.bits)),
                None => Code::Whole(load(bit_offset as usize / 8, channel.stored_as())),
            });
        }
        texel
    }

    /// The pieces of a stored texel, each with its offset and type.
    pub fn encode(&self, texel: Texel) -> SmallVec<[(usize, Number, Scalar); 4]> {
        let codes = self.parts.iter().map(|part| (part, part.channel.encode(texel[part.index])));
        if let Some(ty) = self.word {
            let fields = codes.map(|(part, code)| (part.bit_offset, code.range(part.channel.bits)));
            return SmallVec::from_slice(&[(0, ty, self.word_of(fields, ty))]);
        }
        let piece = |(part, code): (&Part, Code)| {
            let value = match code {
                Code::Whole(value) => value,
                Code::Field(range) => range.into(),
            };
            (part.bit_offset as usize / 8, part.channel.stored_as(), value)
        };
        codes.map(piece).collect()
    }

    /// A piece from [`Codec::encode`] that allows all that either does.
    pub fn join_pieces(&self, a: Scalar, b: Scalar, ty: Number) -> Scalar {
        if self.word.is_none() {
            return a.join_as(b, ty);
        }
        let fields = self.parts.iter().map(|&Part { bit_offset, channel, .. }| {
            let [a, b] = [a, b].map(|word| word.field(ty.width(), bit_offset, channel.bits));
            (bit_offset, a.join(b))
        });
        self.word_of(fields, ty)
    }

    /// The bits that no channel has may be anything.
    fn word_of(&self, fields: impl Iterator<Item = (u32, IntRange)>, ty: Number) -> Scalar {
        let used: u32 = self.parts.iter().map(|part| part.channel.bits).sum();
        let spare = (used < ty.width()).then(|| (used, IntRange::full(ty.width() - used)));
        Scalar::from_fields(fields.chain(spare), ty.width())
    }

    /// What is read back after a texel is stored.
    pub fn rounded(&self, texel: Texel) -> Texel {
        let pieces = self.encode(texel);
        self.decode(|at, _| pieces.iter().find(|own| own.0 == at).map_or(Scalar::ANY, |own| own.2))
    }

    /// The distance between neighbouring values near `magnitude`, in its coarsest channel.
    pub fn step(&self, magnitude: f64) -> f64 {
        self.parts.iter().map(|part| part.channel.step(magnitude)).fold(0.0, f64::max)
    }

    /// Arithmetic in its precision may flush what is nearer to zero than this.
    pub fn least_normal(&self) -> f64 {
        Span::least_normal(if self.step(1.0) > 0.0 { 16 } else { 32 })
    }

    /// Keeps a value within the range of a fixed-point format.
    pub fn clamp(&self, value: Span) -> Span {
        match self.parts[0].channel.numeric {
            _ if !value.is_bounded() => Span::ANY,
            Numeric::Unorm | Numeric::Srgb => value.clamp(0.0, 1.0),
            Numeric::Snorm => value.clamp(-1.0, 1.0),
            _ => value,
        }
    }

    /// Whether its values are of the same kind as a type, whatever the width.
    pub fn gives(&self, ty: Number) -> bool {
        match (self.number, ty) {
            (Number::Int { signed, .. }, Number::Int { signed: wanted, .. }) => signed == wanted,
            _ => self.is_float() && matches!(ty, Number::Float { .. }),
        }
    }

    /// A decoded texel at the width of `ty`.
    pub fn for_shader(&self, texel: Texel, ty: Number) -> Texel {
        texel.map(|value| self.leeway.convert(value, self.number, ty))
    }

    /// A border colour of zeros and ones. It only sets the channels that the format has.
    pub(super) fn border(&self, color: [u8; 4]) -> Texel {
        let mut present = [0, 0, 0, 1];
        self.parts.iter().for_each(|part| present[part.index] = color[part.index]);
        self.fill(present)
    }

    /// `None` for a channel that the format lacks.
    pub(super) fn channel(&self, index: usize) -> Option<Channel> {
        self.parts.iter().find(|part| part.index == index).map(|part| part.channel)
    }

    pub fn is_float(&self) -> bool {
        matches!(self.number, Number::Float { .. })
    }

    /// A texel that allows all that either does.
    pub fn join(&self, a: Texel, b: Texel) -> Texel {
        [0, 1, 2, 3].map(|index| a[index].join_as(b[index], self.number))
    }

    fn fill(&self, values: [u8; 4]) -> Texel {
        values.map(|value| match self.number {
            Number::Float { width: 64 } => Scalar::exact(f64::from(value).to_bits()),
            Number::Float { .. } => f32::from(value).into(),
            _ => Scalar::exact(value.into()),
        })
    }
}
