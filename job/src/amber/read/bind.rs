//! `BIND`, `VERTEX_DATA` and `INDEX_DATA`.

use super::lexer::{Lexer, Token, unexpected};
use super::pipeline::{PipelineDraft, put};
use super::table::Table;
use super::types::format_of;
use super::{Reader, limits};
use crate::amber::Error;
use crate::{
    Address, Attachment, Binding, Descriptor, DescriptorKind, Element, Graphics, ScalarType,
    VertexInput,
};

/// One name, or for an array all those before the word `until`.
fn take_names<T>(
    lexer: &mut Lexer,
    table: &Table<T>,
    is_array: bool,
    until: &str,
) -> Result<Vec<usize>, Error> {
    let mut indices = vec![table.take(lexer)?];
    while is_array && lexer.peek() != Token::Word(until) {
        indices.push(table.take(lexer)?);
    }
    Ok(indices)
}

/// Gives each descriptor one of the integers after `word`, if that comes next.
fn set_each<T: TryFrom<i128>>(
    lexer: &mut Lexer,
    word: &str,
    descriptors: &mut [Descriptor],
    set: impl Fn(&mut Descriptor, T),
) -> Result<(), Error> {
    if lexer.accept(word) {
        for descriptor in descriptors {
            set(descriptor, lexer.int()?);
        }
    }
    Ok(())
}

impl Reader<'_> {
    pub(super) fn bind(&mut self, draft: &mut PipelineDraft) -> Result<(), Error> {
        match self.lexer.take() {
            Token::Word(word @ ("BUFFER" | "BUFFER_ARRAY")) => {
                let buffers = take_names(&mut self.lexer, &self.buffers, word != "BUFFER", "AS")?;
                self.lexer.require("AS")?;
                self.bind_buffers(&buffers, draft)
            }
            Token::Word(word @ ("SAMPLER" | "SAMPLER_ARRAY")) => {
                let samplers = take_names(
                    &mut self.lexer,
                    &self.samplers,
                    word != "SAMPLER",
                    "DESCRIPTOR_SET",
                )?;
                let descriptor =
                    |&index| Descriptor { sampler: Some(index), ..Descriptor::default() };
                self.bind_descriptors(
                    DescriptorKind::Sampler,
                    samplers.iter().map(descriptor).collect(),
                    draft,
                )
            }
            token => Err(unexpected("BUFFER, BUFFER_ARRAY, SAMPLER or SAMPLER_ARRAY", token)),
        }
    }

    /// Binds a buffer of depth or of stencil, or both.
    fn bind_depth_or_stencil(&mut self, buffer: usize, to: &mut Graphics) -> Result<(), Error> {
        self.use_as_image(buffer)?;
        match &self.buffers.items[buffer].element {
            Element::Texel(format) if format.is_depth() => to.depth = Some(buffer),
            Element::Texel(format) if format.is_stencil() => to.stencil = Some(buffer),
            _ => return Err(Error::bad("that buffer has no format of depth or stencil")),
        }
        match self.buffers.items[buffer].has_stencil {
            true => self.bind_depth_or_stencil(buffer + 1, to),
            false => Ok(()),
        }
    }

    fn bind_buffers(&mut self, buffers: &[usize], draft: &mut PipelineDraft) -> Result<(), Error> {
        let buffer = buffers[0];
        if self.lexer.accept("color") {
            self.lexer.require("LOCATION")?;
            let location = limits::LOCATION.check(self.lexer.int()?)?;
            let mip_level = self.base_mip_level(buffers)?;
            self.use_as_image(buffer)?;
            let color = &mut draft.graphics.color;
            if color.iter().any(|other| other.buffer == buffer && other.location != location) {
                return Err(Error::bad(
                    "that buffer is already a colour attachment of this pipeline",
                ));
            }
            put(color, Attachment { location, buffer, mip_level }, |each| each.location);
        } else if self.lexer.accept("push_constant") {
            draft.push_constants = Some(buffer);
        } else if self.lexer.accept("address") {
            self.lexer.require("IN")?;
            let holder = self.buffers.take(&mut self.lexer)?;
            let offset = self.lexer.int_after::<u32>("OFFSET")?.unwrap_or(0) as usize;
            let address = Address { holder, offset, target: buffer };
            put(&mut draft.addresses, address, |each| (each.holder, each.offset));
            limits::DESCRIPTORS.check(draft.addresses.len())?;
        } else if self.lexer.accept("resolve") {
            self.use_as_image(buffer)?;
            draft.graphics.resolves.push(buffer);
            limits::LOCATION.check(draft.graphics.resolves.len() as u32)?;
        } else if self.lexer.accept("depth_stencil") {
            (draft.graphics.depth, draft.graphics.stencil) = (None, None);
            self.bind_depth_or_stencil(buffer, &mut draft.graphics)?;
        } else if self.lexer.accept("stencil") {
            self.bind_depth_or_stencil(buffer, &mut draft.graphics)?;
        } else {
            let kind = self.lexer.keyword()?;
            let is_combined = kind == DescriptorKind::CombinedImageSampler;
            let sampler = is_combined.then(|| {
                self.lexer.require("SAMPLER")?;
                self.samplers.take(&mut self.lexer)
            });
            let sampler = sampler.transpose()?;
            let descriptor = |&buffer| Descriptor { sampler, ..Descriptor::of_buffer(buffer) };
            self.bind_descriptors(kind, buffers.iter().map(descriptor).collect(), draft)?;
        }
        Ok(())
    }

    fn bind_descriptors(
        &mut self,
        kind: DescriptorKind,
        mut descriptors: Vec<Descriptor>,
        draft: &mut PipelineDraft,
    ) -> Result<(), Error> {
        self.lexer.require("DESCRIPTOR_SET")?;
        let set = limits::DESCRIPTOR_SET.check(self.lexer.int()?)?;
        self.lexer.require("BINDING")?;
        let binding = limits::BINDING.check(self.lexer.int()?)?;
        self.descriptor_options(kind, &mut descriptors)?;
        let bound = (self.lexer.line, Binding { set, binding, kind, descriptors });
        put(&mut draft.bindings, bound, |(_, each)| (each.set, each.binding));
        let counts = draft.bindings.iter().map(|(_, each)| each.descriptors.len());
        limits::DESCRIPTORS.check(counts.sum::<usize>()).map(drop)
    }

    fn descriptor_options(
        &mut self,
        kind: DescriptorKind,
        descriptors: &mut [Descriptor],
    ) -> Result<(), Error> {
        use DescriptorKind::*;
        let buffers: Vec<_> = descriptors.iter().filter_map(|each| each.buffer).collect();
        match kind {
            Sampler | AccelerationStructure => Ok(()),
            UniformTexel | StorageTexel => {
                buffers.into_iter().try_for_each(|buffer| self.use_as_texels(buffer))
            }
            StorageImage | SampledImage | CombinedImageSampler | InputAttachment => {
                let level = self.base_mip_level(&buffers)?;
                descriptors.iter_mut().for_each(|each| each.base_mip_level = level);
                buffers.into_iter().try_for_each(|buffer| self.use_as_image(buffer))
            }
            Uniform | Storage | UniformDynamic | StorageDynamic => {
                let lexer = &mut self.lexer;
                if matches!(kind, UniformDynamic | StorageDynamic) {
                    set_each(lexer, "OFFSET", descriptors, |each, n| {
                        each.range.dynamic_offset = n
                    })?;
                }
                set_each(lexer, "DESCRIPTOR_OFFSET", descriptors, |each, n| each.range.offset = n)?;
                // Both -1 and 2^64 - 1 mean the rest of the buffer.
                set_each(lexer, "DESCRIPTOR_RANGE", descriptors, |each, n: i128| {
                    each.range.size = Some(n as u64).filter(|&size| size != u64::MAX);
                })
            }
        }
    }

    fn base_mip_level(&mut self, buffers: &[usize]) -> Result<u32, Error> {
        let level = self.lexer.int_after("BASE_MIP_LEVEL")?.unwrap_or(0);
        let mut drafts = buffers.iter().map(|&buffer| &self.buffers.items[buffer]);
        match drafts.find(|draft| level >= draft.shape.mip_levels) {
            Some(draft) => Err(Error::bad(format!("{} has no mip level {level}", draft.name))),
            None => Ok(level),
        }
    }

    fn use_as_texels(&mut self, buffer: usize) -> Result<(), Error> {
        let element = &mut self.buffers.items[buffer].element;
        *element = Element::Texel(format_of(element)?);
        Ok(())
    }

    pub(super) fn use_as_image(&mut self, buffer: usize) -> Result<(), Error> {
        self.buffers.items[buffer].is_image = true;
        self.use_as_texels(buffer)
    }

    pub(super) fn size_attachments(&mut self, graphics: &Graphics) -> Result<(), Error> {
        graphics
            .framebuffer
            .into_iter()
            .try_for_each(|side| limits::IMAGE_SIDE.check(side).map(drop))?;
        graphics.targets().try_for_each(|buffer| {
            let scale = 2_u32.saturating_pow(graphics.mip_level_of(buffer));
            let [width, height] = graphics.framebuffer.map(|side| side.saturating_mul(scale));
            self.buffers.items[buffer].resize(width, height)
        })
    }

    pub(super) fn vertex_data(&mut self, graphics: &mut Graphics) -> Result<(), Error> {
        let buffer = self.buffers.take(&mut self.lexer)?;
        self.lexer.require("LOCATION")?;
        let location = limits::LOCATION.check(self.lexer.int()?)?;
        let mut element = self.buffers.items[buffer].element.clone();
        let (mut offset, mut stride, mut per_instance) = (0, None, false);
        while let Some(option) = self.lexer.option()? {
            match option {
                "RATE" if self.lexer.accept("instance") => per_instance = true,
                "RATE" => self.lexer.require("vertex")?,
                "FORMAT" => element = self.element()?,
                "OFFSET" => offset = self.lexer.int()?,
                "STRIDE" => stride = Some(self.lexer.positive()?),
                _ => return Err(unexpected("RATE, FORMAT, OFFSET or STRIDE", Token::Word(option))),
            }
        }
        let (format, stride) =
            (format_of(&element)?, stride.unwrap_or(element.layout().stride as u32));
        let input = VertexInput { location, buffer, format, offset, stride, per_instance };
        put(&mut graphics.vertex_inputs, input, |each| each.location);
        Ok(())
    }

    pub(super) fn index_data(&mut self, graphics: &mut Graphics) -> Result<(), Error> {
        let buffer = self.buffers.take(&mut self.lexer)?;
        graphics.index_buffer = Some(buffer);
        let layout = self.buffers.items[buffer].element.layout();
        match (layout.fields[0].scalar, layout.stride) {
            (ScalarType::Uint(16) | ScalarType::Int(16), 2)
            | (ScalarType::Uint(32) | ScalarType::Int(32), 4) => Ok(()),
            (_, 1) => Err(Error::unsupported("8-bit indices")),
            _ => Err(Error::bad("indices are 16-bit or 32-bit integers")),
        }
    }
}
