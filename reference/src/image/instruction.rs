//! An image instruction, looked at once before it runs.

use spirv::{Dim, ImageFormat, ImageOperands, Op};
use spvfuzz_ir::{Id, Inst, Module, TypeKind};

use crate::Refusal;
use crate::program::unsupported;
use crate::value::{Number, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Sample {
        implicit: bool,
        projected: bool,
    },
    Gather,
    /// Also a fetch.
    Read,
    Write,
    Pointer,
    Size,
    Levels,
    Samples,
    Lod,
}

impl Action {
    /// Whether it asks about the image, and takes no coordinate.
    pub fn is_query(self) -> bool {
        matches!(self, Self::Size | Self::Levels | Self::Samples)
    }
}

/// What `OpTypeImage` says.
#[derive(Clone, Debug)]
pub(super) struct ImageType {
    pub dim: Dim,
    pub arrayed: bool,
    pub multisampled: bool,
    /// Vulkan's name for it, if the shader names one.
    pub format: Option<String>,
}

impl ImageType {
    /// How many coordinates name a texel within a layer.
    pub fn axes(&self) -> usize {
        match self.dim {
            Dim::Dim1D | Dim::DimBuffer => 1,
            Dim::Dim3D => 3,
            _ => 2,
        }
    }
}

/// An operand: its place in [`Instruction::operands`], and the width of its numbers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Argument {
    pub index: usize,
    pub width: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Arguments {
    pub coordinate: Option<Argument>,
    pub texel: Option<Argument>,
    pub reference: Option<Argument>,
    pub component: Option<Argument>,
    pub bias: Option<Argument>,
    pub lod: Option<Argument>,
    pub gradients: [Option<Argument>; 2],
    pub offset: Option<Argument>,
    /// One for each texel of a gather.
    pub offsets: Option<Argument>,
    pub sample: Option<Argument>,
    pub least_lod: Option<Argument>,
}

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub action: Action,
    /// The image, sampled image or pointer to an image.
    pub image: Id,
    /// The numbers that it takes, the coordinate first.
    pub operands: Vec<Id>,
    pub(super) ty: ImageType,
    pub(super) arguments: Arguments,
    /// The type of the numbers that it gives or writes.
    pub(super) number: Number,
    pub(super) non_private: bool,
}

/// The action, and whether a depth reference follows the coordinate.
fn action_of(op: Op) -> Option<(Action, bool)> {
    let sample = |implicit, projected| Action::Sample { implicit, projected };
    Some(match op {
        Op::ImageSampleImplicitLod => (sample(true, false), false),
        Op::ImageSampleExplicitLod => (sample(false, false), false),
        Op::ImageSampleProjImplicitLod => (sample(true, true), false),
        Op::ImageSampleProjExplicitLod => (sample(false, true), false),
        Op::ImageSampleDrefImplicitLod => (sample(true, false), true),
        Op::ImageSampleDrefExplicitLod => (sample(false, false), true),
        Op::ImageSampleProjDrefImplicitLod => (sample(true, true), true),
        Op::ImageSampleProjDrefExplicitLod => (sample(false, true), true),
        Op::ImageGather => (Action::Gather, false),
        Op::ImageDrefGather => (Action::Gather, true),
        Op::ImageFetch | Op::ImageRead => (Action::Read, false),
        Op::ImageWrite => (Action::Write, false),
        Op::ImageTexelPointer => (Action::Pointer, false),
        Op::ImageQuerySize | Op::ImageQuerySizeLod => (Action::Size, false),
        Op::ImageQueryLevels => (Action::Levels, false),
        Op::ImageQuerySamples => (Action::Samples, false),
        Op::ImageQueryLod => (Action::Lod, false),
        _ => return None,
    })
}

impl Instruction {
    pub fn resolve(module: &Module, inst: &Inst) -> Result<Self, Refusal> {
        let mut reader = Reader { module, inst, next: 1, operands: Vec::new() };
        reader.instruction().ok_or_else(|| unsupported("this instruction"))
    }

    /// The numbers among its operands' values that say which texels it takes, and how.
    pub fn deciding<'a>(&self, values: &[&'a [Scalar]]) -> impl Iterator<Item = &'a Scalar> {
        let is_projected = matches!(self.action, Action::Sample { projected: true, .. });
        let extras = [self.ty.dim == Dim::DimCube, self.ty.arrayed, is_projected];
        let coordinates = self.ty.axes() + extras.map(usize::from).iter().sum::<usize>();
        let is = |argument: Option<Argument>, at| argument.is_some_and(|each| each.index == at);
        values.iter().enumerate().flat_map(move |(index, numbers)| {
            numbers.iter().take(match () {
                () if is(self.arguments.coordinate, index) => coordinates,
                () if is(self.arguments.texel, index) => 0,
                () => numbers.len(),
            })
        })
    }

    /// Whether it takes the coordinates of the other invocations of its quad.
    pub fn needs_quad(&self) -> bool {
        matches!(self.action, Action::Sample { implicit: true, .. } | Action::Lod)
    }
}

struct Reader<'a> {
    module: &'a Module,
    inst: &'a Inst,
    next: usize,
    operands: Vec<Id>,
}

impl Reader<'_> {
    /// `None` for any other instruction, and for operands that are not supported.
    fn instruction(&mut self) -> Option<Instruction> {
        let (module, inst) = (self.module, self.inst);
        let (action, compares) = action_of(inst.op)?;
        let image = inst.id(0)?;
        let declaration = image_declaration(module, image)?;
        let ty = ImageType {
            dim: Dim::from_u32(declaration.literal(1)?)?,
            arrayed: declaration.literal(3)? == 1,
            multisampled: declaration.literal(4)? == 1,
            format: vulkan_name(ImageFormat::from_u32(declaration.literal(6)?)?),
        };
        let mut arguments = Arguments::default();
        if !action.is_query() {
            arguments.coordinate = Some(self.argument()?);
        }
        match action {
            _ if compares => arguments.reference = Some(self.argument()?),
            Action::Gather => arguments.component = Some(self.argument()?),
            Action::Write => arguments.texel = Some(self.argument()?),
            Action::Pointer if ty.multisampled => arguments.sample = Some(self.argument()?),
            Action::Size => arguments.lod = self.argument(),
            _ => {}
        }
        let mask = ImageOperands::from_bits(inst.literal(self.next).unwrap_or(0))?;
        self.next += 1;
        self.optional_arguments(mask, &mut arguments)?;
        let sampled = declaration.id(0)?;
        let ty_of_values = match action {
            Action::Write => module.type_of(inst.id(2)?)?,
            Action::Pointer => sampled,
            _ => inst.ty?,
        };
        let number = match (number_of(module, ty_of_values)?, number_of(module, sampled)) {
            // The type of the values has no say in how an integer texel is extended.
            (Number::Int { width, .. }, Some(Number::Int { signed, .. })) => {
                let is_signed = signed && !mask.contains(ImageOperands::ZERO_EXTEND);
                Number::Int {
                    width,
                    signed: is_signed || mask.contains(ImageOperands::SIGN_EXTEND),
                }
            }
            (number, _) => number,
        };
        let non_private = mask
            .intersects(ImageOperands::MAKE_TEXEL_AVAILABLE | ImageOperands::MAKE_TEXEL_VISIBLE);
        let operands = std::mem::take(&mut self.operands);
        Some(Instruction { action, image, operands, ty, arguments, number, non_private })
    }

    /// They come in the order of their bits. Those after `MinLod` only name memory scopes.
    fn optional_arguments(&mut self, mask: ImageOperands, into: &mut Arguments) -> Option<()> {
        let [across, down] = &mut into.gradients;
        let places = [
            (ImageOperands::BIAS, &mut into.bias),
            (ImageOperands::LOD, &mut into.lod),
            (ImageOperands::GRAD, across),
            (ImageOperands::GRAD, down),
            (ImageOperands::CONST_OFFSET | ImageOperands::OFFSET, &mut into.offset),
            (ImageOperands::CONST_OFFSETS, &mut into.offsets),
            (ImageOperands::SAMPLE, &mut into.sample),
            (ImageOperands::MIN_LOD, &mut into.least_lod),
        ];
        for (bits, place) in places {
            if mask.intersects(bits) {
                *place = Some(self.argument()?);
            }
        }
        (!mask.contains(ImageOperands::OFFSETS)).then_some(())
    }

    fn argument(&mut self) -> Option<Argument> {
        let id = self.inst.id(self.next)?;
        let ty = self.module.type_of(id)?;
        let element = match self.module.type_kind(ty) {
            TypeKind::Array { element, .. } => element,
            _ => ty,
        };
        let width = number_of(self.module, element)?.width();
        self.next += 1;
        self.operands.push(id);
        Some(Argument { index: self.operands.len() - 1, width })
    }
}

fn image_declaration(module: &Module, value: Id) -> Option<&Inst> {
    let ty = match module.value_kind(value) {
        TypeKind::Pointer { pointee: image, .. } | TypeKind::SampledImage { image } => image,
        _ => module.type_of(value)?,
    };
    module.def(ty).filter(|inst| inst.op == Op::TypeImage)
}

/// SPIR-V's names go by rule: `Rg16Snorm` is `R16G16_SNORM`.
fn vulkan_name(format: ImageFormat) -> Option<String> {
    let name = match format {
        ImageFormat::Unknown => return None,
        ImageFormat::R11fG11fB10f => return Some("B10G11R11_UFLOAT_PACK32".to_owned()),
        ImageFormat::Rgb10A2 => return Some("A2B10G10R10_UNORM_PACK32".to_owned()),
        ImageFormat::Rgb10a2ui => return Some("A2B10G10R10_UINT_PACK32".to_owned()),
        _ => format!("{format:?}").to_uppercase(),
    };
    let (channels, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let bits = rest.trim_end_matches(char::is_alphabetic);
    let numeric = match &rest[bits.len()..] {
        "" => "UNORM",
        "F" => "SFLOAT",
        "I" => "SINT",
        "UI" => "UINT",
        other => other,
    };
    let channels: String = channels.chars().map(|channel| format!("{channel}{bits}")).collect();
    Some(format!("{channels}_{numeric}"))
}

/// The type of a number, or of each number of a vector.
fn number_of(module: &Module, ty: Id) -> Option<Number> {
    crate::ops::number_of(module, module.lanes(ty).0)
}
