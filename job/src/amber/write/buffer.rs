//! Buffers, images and samplers.

use super::values::{self, Initializer, float};
use super::{WriteError, Writer, inexpressible};
use crate::amber::keywords::Keyword;
use crate::amber::structs::{Member, MemberType, Struct};
use crate::{
    Buffer, Command, DataType, Dimension, Element, Field, Filter, Format, ImageShape, Layout,
    Sampler, ScalarType,
};

fn data_type_name(DataType { scalar, rows, columns, array, std140 }: DataType) -> String {
    let scalar = scalar.word();
    let name = match (columns, rows) {
        (1, 1) => scalar.to_owned(),
        (1, _) => format!("vec{rows}<{scalar}>"),
        _ => format!("mat{columns}x{rows}<{scalar}>"),
    };
    format!("{name}{}{}", if array { "[]" } else { "" }, if std140 { " STD140" } else { "" })
}

/// The widest unsigned integers, of up to 32 bits, that make up a number of bytes.
fn word_for(bytes: usize) -> DataType {
    DataType::scalar(ScalarType::Uint(8 << bytes.trailing_zeros().min(2)))
}

/// An element of `stride` bytes that can be given any bits.
fn bit_carrier(stride: usize) -> Element {
    let word = word_for(stride);
    match stride / word.scalar.bytes() {
        rows @ (1 | 2 | 4) => Element::Data(DataType { rows: rows as u8, ..word }),
        count => Element::Struct(Layout {
            fields: word.layout().fields_from(0).take(count).collect(),
            stride,
            names: Vec::new(),
        }),
    }
}

/// Whether every mip level holds the first bytes of the first, as Amber fills them.
fn has_amber_mips(shape: ImageShape, bytes: &[u8]) -> bool {
    let mut repeated = bytes.to_vec();
    shape.repeat_first_level(&mut repeated);
    repeated == bytes
}

/// How a buffer is declared, but for its type and contents.
struct Extent {
    elements: usize,
    /// The options of an `IMAGE`.
    image: Option<String>,
}

impl Writer<'_> {
    pub(super) fn buffer(&mut self, index: usize) -> Result<(), WriteError> {
        let (buffer, name) = (&self.job.buffers[index], self.names.buffers[index].clone());
        let layout = buffer.element.layout();
        let extent = self.extent(index, layout.stride);
        let mut bytes = buffer.bytes.to_vec();
        if extent.image.is_some() {
            let texel_bytes = buffer.format().map_or(layout.stride, |format| format.texel_bytes());
            bytes.truncate(extent.elements * texel_bytes);
            bytes.resize(extent.elements * layout.stride, 0);
        }
        let is_whole = bytes.len() == extent.elements * layout.stride;
        if is_whole && self.declare(&name, &buffer.element, &extent, &bytes).is_some() {
            return Ok(());
        }
        let is_written = if !self.type_matters(index) {
            let word = word_for(bytes.len());
            let extent = Extent { elements: bytes.len() / word.scalar.bytes(), image: None };
            self.declare(&name, &Element::Data(word), &extent, &bytes)
        } else if is_whole {
            self.declare_by_copy(&name, buffer, &extent, &bytes)
        } else {
            None
        };
        is_written.map_or_else(|| inexpressible(format!("the layout of the buffer {name}")), Ok)
    }

    /// `COPY` moves bytes between buffers of any two types, and so gives bits that no value does.
    fn declare_by_copy(
        &mut self,
        name: &str,
        buffer: &Buffer,
        extent: &Extent,
        bytes: &[u8],
    ) -> Option<()> {
        let carrier = self.names.namer.unique(&format!("{name}_bits"));
        self.declare(&carrier, &bit_carrier(buffer.element.layout().stride), extent, bytes)?;
        self.preamble.push(format!("COPY {carrier} TO {name}"));
        self.declare(name, &buffer.element, extent, &vec![0; bytes.len()])
    }

    /// The buffers of each command that needs them to be alike.
    fn groups(&self) -> impl Iterator<Item = Vec<usize>> {
        self.job.commands.iter().filter_map(|command| match command {
            Command::Copy { from, to } => Some(vec![*from, *to]),
            Command::Expect(expectation) => Some(expectation.buffers().collect()),
            _ => None,
        })
    }

    fn type_matters(&self, index: usize) -> bool {
        self.job.buffers[index].format().is_some()
            || self.groups().any(|group| group.contains(&index))
    }

    /// Its own shape, or that of an image that it is copied to or compared with.
    fn shape(&self, index: usize, stride: usize) -> Option<ImageShape> {
        let buffer = &self.job.buffers[index];
        let partners = self.groups().filter(|group| group.contains(&index)).flatten();
        let shapes = partners.filter_map(|partner| self.job.buffers[partner].image);
        let mut candidates =
            shapes.flat_map(|shape| [ImageShape { mip_levels: 1, ..shape }, shape]);
        let fits = |shape: &ImageShape| {
            shape.texels_before(shape.mip_levels) * stride == buffer.bytes.len()
        };
        buffer.image.or_else(|| candidates.find(fits))
    }

    fn extent(&mut self, index: usize, stride: usize) -> Extent {
        let bytes = &self.job.buffers[index].bytes;
        let Some(shape) = self.shape(index, stride) else {
            return Extent { elements: bytes.len() / stride, image: None };
        };
        let ImageShape { dimension, extent: [width, height, _], layers, mip_levels } = shape;
        let mut options = vec![dimension.word().to_owned()];
        let third = if shape.samples() > 1 { "SAMPLES" } else { "DEPTH" };
        let sides =
            ["WIDTH", "HEIGHT", third].into_iter().zip(shape.extent).take(dimension as usize + 1);
        options.extend(sides.map(|(word, side)| format!("{word} {side}")));
        let lists_all_levels = !has_amber_mips(shape, bytes);
        options.extend((layers > 1).then(|| format!("LAYERS {layers}")));
        options.extend((mip_levels > 1).then(|| format!("MIP_LEVELS {mip_levels}")));
        options.extend(lists_all_levels.then(|| "ALL_MIP_LEVELS".to_owned()));
        self.extend(layers > 1, "layers or cubes");
        self.extend(lists_all_levels, "contents for each mip level");
        let halves_evenly =
            dimension == Dimension::D2 && width.min(height).ilog2() + 1 >= mip_levels;
        self.extend(mip_levels > 1 && !halves_evenly, "mip levels of this shape");
        let elements = shape.texels_before(if lists_all_levels { mip_levels } else { 1 });
        Extent { elements, image: Some(options.join(" ")) }
    }

    /// Writes nothing and gives `None` if the type cannot be written, or cannot hold the bytes.
    fn declare(
        &mut self,
        name: &str,
        element: &Element,
        extent: &Extent,
        bytes: &[u8],
    ) -> Option<()> {
        let initializer = values::initializer(&element.layout(), bytes)?;
        let ty = match element {
            Element::Texel(format) if extent.image.is_some() => format!("FORMAT {}", format.name()),
            Element::Texel(format) => format!("DATA_TYPE {}", format.name()),
            Element::Data(data) => format!("DATA_TYPE {}", data_type_name(*data)),
            Element::Struct(layout) => format!("DATA_TYPE {}", self.declare_struct(name, layout)?),
        };
        let head = match (&extent.image, &initializer) {
            (Some(options), _) => format!("IMAGE {name} {ty} {options}"),
            (None, Initializer::Line(_)) => format!("BUFFER {name} {ty} SIZE {}", extent.elements),
            (None, Initializer::Data(_)) => format!("BUFFER {name} {ty}"),
        };
        self.lines.push(match initializer {
            Initializer::Line(line) => format!("{head} {line}"),
            Initializer::Data(values) => format!("{head} DATA\n{values}\nEND"),
        });
        Some(())
    }

    /// Gives the struct's name, if Amber's rules can be brought to this layout.
    fn declare_struct(&mut self, buffer: &str, layout: &Layout) -> Option<String> {
        let ends = std::iter::once(0).chain(layout.fields.iter().map(|field| field.bytes().end));
        let offset = |(field, end): (&Field, usize)| (field.offset != end).then_some(field.offset);
        let offsets: Vec<_> = layout.fields.iter().zip(ends).map(offset).collect();
        let member = |(field, &offset): (&Field, _)| Member {
            ty: MemberType::Data(DataType::scalar(field.scalar)),
            offset,
        };
        let members = layout.fields.iter().zip(&offsets).map(member).collect();
        Struct { members, stride: Some(layout.stride), weight: 0 }
            .layout(false)
            .filter(|own| (&own.fields, own.stride) == (&layout.fields, layout.stride))?;
        let name = self.names.namer.unique(&format!("{buffer}_type"));
        self.lines.push(format!("STRUCT {name} STRIDE {}", layout.stride));
        for (index, (field, offset)) in layout.fields.iter().zip(offsets).enumerate() {
            let offset = offset.map(|offset| format!(" OFFSET {offset}")).unwrap_or_default();
            let name = layout.names.get(index).cloned();
            let name = name.unwrap_or_else(|| format!("at_{}", field.offset));
            self.lines.push(format!("  {} {name}{offset}", field.scalar.word()));
        }
        self.lines.push("END".to_owned());
        Some(name)
    }

    pub(super) fn sampler(&mut self, index: usize) {
        let Sampler {
            mag_filter,
            min_filter,
            mipmap_filter,
            address_modes,
            border_color,
            min_lod,
            max_lod,
            unnormalized,
            compare,
            ..
        } = self.job.samplers[index];
        let [u, v, w] = address_modes.map(Keyword::word);
        let mut parts = vec![
            format!("SAMPLER {}", self.names.samplers[index]),
            format!("MAG_FILTER {} MIN_FILTER {}", mag_filter.word(), min_filter.word()),
            format!("ADDRESS_MODE_U {u} ADDRESS_MODE_V {v} ADDRESS_MODE_W {w}"),
            format!("BORDER_COLOR {}", border_color.word()),
            format!("MIN_LOD {} MAX_LOD {}", float(min_lod.into()), float(max_lod.into())),
        ];
        let blends_levels = mipmap_filter == Filter::Linear;
        self.extend(blends_levels, "linear mipmap filter");
        let bindings = self.job.pipelines.iter().flat_map(|pipeline| &pipeline.bindings);
        let mut bound =
            bindings.flat_map(|binding| &binding.descriptors).filter_map(|own| own.buffer);
        let has_depths =
            bound.any(|own| self.job.buffers[own].format().is_some_and(Format::is_depth));
        self.extend(compare.is_some() && !has_depths, "depth comparison on a colour format");
        parts.extend(blends_levels.then(|| "MIPMAP_FILTER linear".to_owned()));
        parts.extend(unnormalized.then(|| "UNNORMALIZED_COORDS".to_owned()));
        parts.extend(compare.map(|op| format!("COMPARE on COMPARE_OP {}", op.word())));
        self.lines.push(parts.join(" \\\n  "));
    }
}
