//! Data types, formats and `STRUCT`.

use std::rc::Rc;

use super::lexer::{Token, unexpected};
use super::{Reader, limits};
use crate::amber::Error;
use crate::amber::keywords::Keyword;
use crate::amber::structs::{Member, MemberType, Struct};
use crate::{DataType, Element, Format, ScalarType};

/// Reads a name such as `int8`, `vec3<float>[]` or `mat2x4<double>`.
fn data_type(name: &str) -> Option<DataType> {
    let (name, array) = name.strip_suffix("[]").map_or((name, false), |name| (name, true));
    let (shape, scalar) = match name.split_once('<') {
        Some((shape, rest)) => (shape, rest.strip_suffix('>')?),
        None => ("", name),
    };
    let (columns, rows) = match *shape.as_bytes() {
        [] if scalar == name => (b'1', b'1'),
        [b'v', b'e', b'c', rows @ b'2'..=b'4'] => (b'1', rows),
        [b'm', b'a', b't', columns @ b'2'..=b'4', b'x', rows @ b'2'..=b'4'] => (columns, rows),
        _ => return None,
    };
    let scalar = DataType::scalar(ScalarType::from_word(scalar)?);
    Some(DataType { rows: rows - b'0', columns: columns - b'0', array, ..scalar })
}

/// A format whose components, unless it is packed, are of one size, as in all of Vulkan's.
fn format(name: &str) -> Option<Format> {
    Format::from_name(name).filter(|format| {
        let DataType { scalar, rows, .. } = format.data_type();
        !scalar.word().is_empty()
            && scalar.bytes() * usize::from(rows) == format.texel_bytes()
            && (format.is_packed()
                || format.components().windows(2).all(|c| c[0].bits == c[1].bits))
    })
}

/// The format that a buffer has as an image, a texel buffer or vertex data.
pub fn format_of(element: &Element) -> Result<Format, Error> {
    let format = match element {
        Element::Texel(format) => Some(format.clone()),
        Element::Data(data) => data.format(),
        Element::Struct(_) => None,
    };
    format.ok_or_else(|| Error::bad("a matrix or a struct cannot be used as a format"))
}

/// The format of the depth in a format of depth and stencil.
pub fn depth_part(name: &str) -> Option<Format> {
    Format::from_name(match name.strip_suffix("_S8_UINT")? {
        "D24_UNORM" => "X8_D24_UNORM_PACK32",
        depth => depth,
    })
    .filter(Format::is_depth)
}

impl Reader<'_> {
    /// A data type, a format or a struct, with the layout that may follow it.
    pub(super) fn element(&mut self) -> Result<Element, Error> {
        let name = self.lexer.word("a data type or a format")?;
        let std140 = !self.lexer.accept("STD430") && self.lexer.accept("STD140");
        if let Ok(index) = self.structs.find(name) {
            let overlaps = || Error::bad(format!("an OFFSET or the STRIDE of {name} is too small"));
            let layout = self.structs.items[index].layout(std140).ok_or_else(overlaps)?;
            limits::BUFFER_BYTES.check(layout.stride)?;
            return Ok(Element::Struct(layout));
        }
        let data = data_type(name).map(|data| Element::Data(DataType { std140, ..data }));
        let element = data.or_else(|| format(name).map(Element::Texel));
        element.ok_or_else(|| unexpected("a data type or a format", Token::Word(name)))
    }

    pub(super) fn struct_type(&mut self) -> Result<(), Error> {
        let name = self.lexer.word("a name for the struct")?;
        let mut ty = Struct { stride: self.byte_count_after("STRIDE")?, ..Struct::default() };
        while let Some(word) = self.lexer.block_word()? {
            let member = self.member(word)?;
            let inner = if let MemberType::Struct(inner) = &member.ty { inner.weight } else { 0 };
            ty.weight = limits::STRUCT_MEMBERS.check(ty.weight + 1 + inner)?;
            ty.members.push(member);
        }
        if ty.members.is_empty() {
            return Err(Error::bad("a struct needs a member"));
        }
        self.structs.declare(name, Rc::new(ty))
    }

    fn member(&mut self, type_name: &str) -> Result<Member, Error> {
        let ty = match data_type(type_name) {
            Some(data) => MemberType::Data(data),
            None => MemberType::Struct(self.structs.items[self.structs.find(type_name)?].clone()),
        };
        self.lexer.word("a name for the member")?;
        let mut member = Member { ty, offset: None };
        while let Some(option) = self.lexer.option()? {
            let bytes = self.lexer.int::<u32>()? as usize;
            match option {
                "OFFSET" => member.offset = Some(bytes),
                // Amber reads these two and lays the member out without them.
                "ARRAY_STRIDE" | "MATRIX_STRIDE" => {}
                _ => return Err(unexpected("an option of a member", Token::Word(option))),
            }
        }
        Ok(member)
    }

    fn byte_count_after(&mut self, word: &str) -> Result<Option<usize>, Error> {
        Ok(self.lexer.int_after::<u32>(word)?.map(|bytes| bytes as usize))
    }
}
