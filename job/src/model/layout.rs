//! Where the values of a buffer's element lie, by Amber's rules.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{DataType, Element, Format, Numeric, ScalarType};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub offset: usize,
    pub scalar: ScalarType,
}

impl Field {
    pub fn bytes(self) -> Range<usize> {
        self.offset..self.offset + self.scalar.bytes()
    }

    /// Its bits, zero-extended. `None` past the end of `bytes`.
    pub fn read(self, bytes: &[u8]) -> Option<u64> {
        Some(bytes.get(self.bytes())?.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// Stores the low bits of a value. Panics past the end of `bytes`.
    pub fn write(self, bytes: &mut [u8], bits: u64) {
        bytes[self.bytes()].copy_from_slice(&bits.to_le_bytes()[..self.scalar.bytes()]);
    }
}

/// One element: at least one field, in order of offset. The bytes between them are padding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub fields: Vec<Field>,
    pub stride: usize,
    /// What a script calls each field, if they have names.
    #[serde(default)]
    pub names: Vec<String>,
}

impl Layout {
    /// The fields of one element after another, without end, from a byte offset on.
    pub fn fields_from(&self, start: usize) -> impl Iterator<Item = Field> + '_ {
        (start..).step_by(self.stride).flat_map(|base| {
            self.fields.iter().map(move |field| Field { offset: base + field.offset, ..*field })
        })
    }
}

impl DataType {
    pub fn layout(self) -> Layout {
        let [rows, columns] = [self.rows, self.columns].map(usize::from);
        let is_padded = rows == 3 || self.std140 && (self.array || columns > 1);
        let column_slots = if is_padded { 4 } else { rows };
        let slots = (0..columns).flat_map(|column| (column * column_slots..).take(rows));
        let (scalar, size) = (self.scalar, self.scalar.bytes());
        let fields = slots.map(|slot| Field { offset: slot * size, scalar }).collect();
        Layout { fields, stride: columns * column_slots * size, names: Vec::new() }
    }

    /// The format of a scalar or a vector.
    pub fn format(self) -> Option<Format> {
        let (bits, numeric) = match self.scalar {
            ScalarType::Int(bits) => (bits, "SINT"),
            ScalarType::Uint(bits) => (bits, "UINT"),
            ScalarType::Float(bits) => (bits, "SFLOAT"),
        };
        let channels = "RGBA".chars().take(self.rows.into());
        let channels: String = channels.map(|channel| format!("{channel}{bits}")).collect();
        Format::from_name(&format!("{channels}_{numeric}")).filter(|_| self.columns == 1)
    }
}

impl Format {
    pub fn is_packed(&self) -> bool {
        self.name().contains("_PACK")
    }

    /// The type whose values AmberScript gives for a texel: one number for a packed format.
    pub fn data_type(&self) -> DataType {
        if self.is_packed() {
            return DataType::scalar(ScalarType::Uint(self.texel_bytes() as u8 * 8));
        }
        let bits = self.components()[0].bits;
        let scalar = match self.numeric() {
            Numeric::Snorm | Numeric::Sscaled | Numeric::Sint => ScalarType::Int(bits),
            Numeric::Ufloat | Numeric::Sfloat => ScalarType::Float(bits),
            _ => ScalarType::Uint(bits),
        };
        DataType { rows: self.components().len() as u8, ..DataType::scalar(scalar) }
    }
}

impl Element {
    /// Amber pads a texel of three components to four, although Vulkan then reads it as packed.
    pub fn layout(&self) -> Layout {
        match self {
            Self::Data(data) => data.layout(),
            Self::Texel(format) => format.data_type().layout(),
            Self::Struct(layout) => layout.clone(),
        }
    }
}
