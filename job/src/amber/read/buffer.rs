//! `BUFFER` and `IMAGE`.

use std::io::Cursor;

use super::contents::Contents;
use super::lexer::{Lexer, Token, unexpected};
use super::{Reader, limits, types};
use crate::amber::Error;
use crate::amber::keywords::Keyword;
use crate::files;
use crate::{Buffer, DataType, Dimension, Element, Format, ImageShape, ScalarType};

pub struct BufferDraft {
    pub name: String,
    pub line: u32,
    pub element: Element,
    /// In the first mip level. Pipelines and `COPY` change this and the shape, as in Amber.
    pub elements: usize,
    pub shape: ImageShape,
    pub is_image: bool,
    contents: Contents,
    /// Whether the contents are those of every mip level in turn.
    all_mip_levels: bool,
    samples: u32,
    /// Set for a format of depth and stencil. This buffer has the depth, and the next the stencil.
    pub has_stencil: bool,
}

impl BufferDraft {
    pub fn new(name: &str, line: u32) -> Self {
        Self {
            name: name.to_owned(),
            line,
            element: Element::Data(DataType::scalar(ScalarType::Uint(8))),
            elements: 0,
            shape: ImageShape::flat(1, 1),
            is_image: false,
            contents: Contents::Bytes(Vec::new()),
            all_mip_levels: false,
            samples: 1,
            has_stencil: false,
        }
    }

    pub fn resize(&mut self, width: u32, height: u32) -> Result<(), Error> {
        self.shape.extent[..2].copy_from_slice(&[width, height]);
        self.size_by_shape()
    }

    fn size_by_shape(&mut self) -> Result<(), Error> {
        let ImageShape { extent, layers, .. } = self.shape;
        limits::IMAGE_SIDE.check(extent.into_iter().max().unwrap_or(0))?;
        limits::IMAGE_LAYERS.check(layers)?;
        self.elements = self.shape.texels_before(1);
        self.check_size()
    }

    fn check_size(&self) -> Result<(), Error> {
        limits::BUFFER_BYTES
            .check(self.elements.saturating_mul(self.element.layout().stride))
            .map(drop)
    }

    fn check_mip_levels(&self) -> Result<(), Error> {
        let ImageShape { extent, mip_levels, .. } = self.shape;
        let most = extent.into_iter().max().unwrap_or(1).ilog2() + 1;
        if mip_levels > most {
            return Err(Error::bad(format!(
                "{} has room for {most} mip levels, not {mip_levels}",
                self.name
            )));
        }
        Ok(())
    }

    /// Its final size in bytes, checked.
    pub fn length(&self) -> Result<usize, Error> {
        let (true, Element::Texel(format)) = (self.is_image, &self.element) else {
            // Only a buffer that nothing uses is still empty.
            return limits::BUFFER_BYTES.check(self.elements.max(1) * self.element.layout().stride);
        };
        self.check_mip_levels()?;
        limits::BUFFER_BYTES
            .check(self.shape.texels_before(self.shape.mip_levels) * format.texel_bytes())
    }

    pub fn into_buffer(self) -> Result<Buffer, Error> {
        let (length, layout) = (self.length()?, self.element.layout());
        let elements = if self.is_image {
            self.shape.texels_before(self.shape.mip_levels)
        } else {
            self.elements
        };
        let mut bytes = self.contents.into_bytes(&layout, elements.max(1) * layout.stride);
        bytes.truncate(length);
        if self.is_image && !self.all_mip_levels {
            self.shape.repeat_first_level(&mut bytes);
        }
        let image = self.is_image.then_some(self.shape);
        Ok(Buffer { name: self.name, element: self.element, bytes: bytes.into(), image })
    }
}

impl<'a> Reader<'a> {
    pub(super) fn buffer(&mut self) -> Result<(), Error> {
        self.declare_buffer(|reader, draft| match reader.lexer.word("DATA_TYPE or FORMAT")? {
            "DATA_TYPE" => reader.typed_buffer(draft),
            "FORMAT" => reader.format_buffer(draft),
            other => Err(unexpected("DATA_TYPE or FORMAT", Token::Word(other))),
        })
    }

    pub(super) fn image(&mut self) -> Result<(), Error> {
        self.declare_buffer(|reader, draft| {
            reader.image_options(draft)?;
            draft.size_by_shape()?;
            let mut elements = draft.elements;
            if draft.all_mip_levels {
                draft.check_mip_levels()?;
                (draft.is_image, draft.element) =
                    (true, Element::Texel(types::format_of(&draft.element)?));
                elements = draft.shape.texels_before(draft.shape.mip_levels);
            }
            if reader.lexer.at_line_end() {
                return Ok(());
            }
            match reader.initializer(draft, elements)? {
                given if given == elements => Ok(()),
                given => Err(Error::bad(format!(
                    "the image has {elements} texels, but {given} are given"
                ))),
            }
        })
    }

    fn declare_buffer(
        &mut self,
        read_rest: impl FnOnce(&mut Self, &mut BufferDraft) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let name: &'a str = self.lexer.word("a name for the buffer")?;
        let mut draft = BufferDraft::new(name, self.lexer.line);
        read_rest(self, &mut draft)?;
        if draft.samples > 1 {
            draft.make_multisampled()?;
        }
        draft.check_size()?;
        let stencil = draft.has_stencil.then(|| draft.stencil()).transpose()?;
        self.buffers.declare(name, draft)?;
        self.buffers.items.extend(stencil);
        Ok(())
    }

    fn buffer_element(&mut self, draft: &mut BufferDraft) -> Result<(), Error> {
        match self.lexer.peek() {
            Token::Word(name) if let Some(depth) = types::depth_part(name) => {
                self.lexer.take();
                (draft.element, draft.has_stencil) = (Element::Texel(depth), true);
            }
            _ => draft.element = self.element()?,
        }
        Ok(())
    }

    fn typed_buffer(&mut self, draft: &mut BufferDraft) -> Result<(), Error> {
        self.buffer_element(draft)?;
        if let Some(elements) = self.lexer.int_after::<u32>("SIZE")? {
            draft.elements = elements as usize;
        } else if self.lexer.accept("WIDTH") {
            let width = self.lexer.positive()?;
            self.lexer.require("HEIGHT")?;
            draft.resize(width, self.lexer.positive()?)?;
            if self.lexer.at_line_end() {
                return Ok(());
            }
        } else if self.lexer.peek() != Token::Word("DATA") {
            return Err(unexpected("SIZE, WIDTH or DATA", self.lexer.take()));
        }
        draft.elements = self.initializer(draft, draft.elements)?;
        Ok(())
    }

    fn format_buffer(&mut self, draft: &mut BufferDraft) -> Result<(), Error> {
        self.buffer_element(draft)?;
        while let Some(option) = self.lexer.option()? {
            match option {
                "FILE" => draft.elements = self.file_contents(draft)?,
                _ => self.level_option(option, draft)?,
            }
        }
        Ok(())
    }

    fn level_option(&mut self, option: &str, draft: &mut BufferDraft) -> Result<(), Error> {
        match option {
            "MIP_LEVELS" => draft.shape.mip_levels = self.lexer.positive()?,
            "SAMPLES" => draft.samples = self.lexer.positive()?,
            _ => return Err(unexpected("an option of an image", Token::Word(option))),
        }
        Ok(())
    }

    fn image_options(&mut self, draft: &mut BufferDraft) -> Result<(), Error> {
        let (mut sides, mut dimension, mut has_type) = ([None; 3], None, false);
        while !matches!(self.lexer.peek(), Token::Word("DATA" | "FILL" | "SERIES_FROM"))
            && let Some(option) = self.lexer.option()?
        {
            match option {
                "DATA_TYPE" | "FORMAT" => has_type = self.buffer_element(draft).map(|()| true)?,
                "WIDTH" => sides[0] = Some(self.lexer.positive()?),
                "HEIGHT" => sides[1] = Some(self.lexer.positive()?),
                "DEPTH" => sides[2] = Some(self.lexer.positive()?),
                "LAYERS" => draft.shape.layers = self.lexer.positive()?,
                "ALL_MIP_LEVELS" => draft.all_mip_levels = true,
                _ => match Dimension::from_word(option) {
                    Some(given) => dimension = Some(given),
                    None => self.level_option(option, draft)?,
                },
            }
        }
        let shape = &mut draft.shape;
        shape.dimension = dimension.unwrap_or(Dimension::D2);
        shape.extent = sides.map(|side| side.unwrap_or(1));
        let (needed, allowed) =
            (dimension.map_or(1, |it| it as usize + 1), shape.dimension as usize + 1);
        if !has_type {
            Err(Error::bad("an image needs a FORMAT or a DATA_TYPE"))
        } else if let Some(axis) = sides[..needed].iter().position(Option::is_none) {
            Err(Error::bad(format!("the image needs a {}", ["WIDTH", "HEIGHT", "DEPTH"][axis])))
        } else if shape.extent[allowed..].iter().any(|&side| side > 1)
            || allowed == 3 && shape.layers > 1
        {
            Err(Error::bad(format!(
                "the image has too many dimensions for {}",
                shape.dimension.word()
            )))
        } else {
            Ok(())
        }
    }

    /// Gives the number of elements, which is `elements` unless the data itself says.
    fn initializer(&mut self, draft: &mut BufferDraft, elements: usize) -> Result<usize, Error> {
        let layout = draft.element.layout();
        draft.contents = match self.lexer.take() {
            Token::Word("FILE") => return self.file_contents(draft),
            Token::Word("DATA") => return draft.read_values(&mut self.lexer, false),
            Token::Word("FILL") => Contents::Fill { value: self.lexer.number()?, elements },
            Token::Word("SERIES_FROM") if layout.fields.len() == 1 => {
                let from = self.lexer.number()?;
                self.lexer.require("INC_BY")?;
                Contents::Series { from, step: self.lexer.number()?, elements }
            }
            Token::Word("SERIES_FROM") => {
                return Err(Error::bad("SERIES_FROM needs a scalar type"));
            }
            token => return Err(unexpected("DATA, FILL, SERIES_FROM or FILE", token)),
        };
        Ok(elements)
    }

    fn file_contents(&mut self, draft: &mut BufferDraft) -> Result<usize, Error> {
        let bytes = match ["TEXT", "BINARY", "PNG"].into_iter().find(|kind| self.lexer.accept(kind))
        {
            Some("TEXT") => {
                let text = files::decode_text(&self.file()?);
                let mut lexer = Lexer::new(&text);
                let outcome = draft.read_values(&mut lexer, true);
                return outcome.map_err(|error| {
                    Error::bad(format!("in that file, {}", error.at(lexer.line)))
                });
            }
            Some("BINARY") => self.file()?,
            _ => self.png(draft)?,
        };
        let elements = bytes.len() / draft.element.layout().stride;
        draft.contents = Contents::Bytes(bytes);
        Ok(elements)
    }

    /// As in Amber, any PNG gives 8-bit RGBA.
    fn png(&mut self, draft: &mut BufferDraft) -> Result<Vec<u8>, Error> {
        let file = self.file()?;
        let reader =
            || image::ImageReader::with_format(Cursor::new(&file), image::ImageFormat::Png);
        let (width, height) = reader().into_dimensions().map_err(Error::bad)?;
        draft.resize(width, height)?;
        self.file_bytes = limits::FILE_BYTES.check(self.file_bytes + draft.elements * 4)?;
        Ok(reader().decode().map_err(Error::bad)?.into_rgba8().into_raw())
    }
}

impl BufferDraft {
    fn make_multisampled(&mut self) -> Result<(), Error> {
        if !self.samples.is_power_of_two() || self.samples > 64 {
            return Err(Error::bad("SAMPLES is a power of two up to 64"));
        }
        if self.shape.dimension != Dimension::D2 || self.shape.mip_levels > 1 {
            return Err(Error::bad("an image with SAMPLES is 2D and has one mip level"));
        }
        (self.shape, self.is_image) = (self.shape.with_samples(self.samples), true);
        self.element = Element::Texel(types::format_of(&self.element)?);
        self.size_by_shape()
    }

    /// The buffer for the stencil of a format that has both depth and stencil.
    fn stencil(&self) -> Result<Self, Error> {
        if !matches!(&self.contents, Contents::Bytes(bytes) if bytes.is_empty()) {
            return Err(Error::unsupported("contents for a format of both depth and stencil"));
        }
        let format = Format::from_name(Format::STENCIL).expect("a valid name");
        let stencil = Self::new(&format!("{}_stencil", self.name), self.line);
        Ok(Self { element: Element::Texel(format), shape: self.shape, ..stencil })
    }

    fn read_values(&mut self, lexer: &mut Lexer, is_file: bool) -> Result<usize, Error> {
        let layout = self.element.layout();
        let values = Contents::values(lexer, &layout, is_file)?;
        let elements = values.len() / layout.fields.len();
        self.contents = Contents::Values(values);
        Ok(elements)
    }
}
