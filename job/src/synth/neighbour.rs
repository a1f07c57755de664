//! A shader in the making, whose inputs or outputs mirror those of the shader beside it.

use rspirv::dr::Operand;
use spirv::{BuiltIn, Capability, Decoration, StorageClass};
use spvfuzz_ir::{Id, Module, TypeKind};

use crate::reflect::{Sizes, element_type, has_anywhere, is_arrayed, scalar_type};
use crate::stages::{IN_BLOCK, StageBuilder};
use crate::{PipelineStage, ScalarType, Stage};

/// How many vertices, and primitives, a made-up stage puts out.
pub const OUTPUT_COUNT: u32 = 3;
/// The length of a tessellation shader's inputs, as GLSL has it.
const MAX_PATCH_VERTICES: u32 = 32;
/// No real input, output or payload nests deeper.
const MAX_DEPTH: u32 = 32;
pub const FLOAT: ScalarType = ScalarType::Float(32);
pub const UINT: ScalarType = ScalarType::Uint(32);

/// What the two sides have to agree on.
const SHARED: [Decoration; 6] = {
    use Decoration::*;
    [Location, Component, BuiltIn, Patch, PerPrimitiveEXT, Block]
};

pub fn widened(scalar: ScalarType) -> ScalarType {
    match scalar {
        ScalarType::Float(_) => FLOAT,
        ScalarType::Int(_) => ScalarType::Int(32),
        ScalarType::Uint(_) => UINT,
    }
}

/// One scalar or vector of a mirrored variable.
#[derive(Clone, Copy)]
pub struct Part {
    pointer: u32,
    pub scalar: ScalarType,
    pub lanes: u32,
    pub built_in: Option<BuiltIn>,
}

pub struct Neighbour<'a> {
    pub own: StageBuilder,
    module: &'a Module,
    /// That of `module`.
    stage: Stage,
    sizes: Sizes,
    /// The element of its arrayed variables that it uses.
    pub element: u32,
}

impl<'a> Neighbour<'a> {
    pub fn new(own: Stage, module: &'a Module, other: &PipelineStage) -> Self {
        let (own, sizes) = (StageBuilder::new(own), Sizes::of(module, &other.specialization));
        let mut neighbour = Self { own, module, stage: other.stage, sizes, element: 0 };
        neighbour.element = neighbour.constant(0);
        neighbour
    }

    /// Declares the other end of one of the module's inputs or outputs. Its parts are in order.
    pub fn mirror(&mut self, variable: Id) -> Option<Vec<Part>> {
        let (module, own) = (self.module, self.own.stage);
        let class = match module.pointee(variable)?.0 {
            StorageClass::Input => StorageClass::Output,
            _ => StorageClass::Input,
        };
        let ty = element_type(module, self.stage, variable)?;
        let (mut copy, mut path) = (self.copy_type(ty, 0)?, Vec::new());
        if is_arrayed(own, class, has_anywhere(module, variable, Decoration::Patch)) {
            let length =
                if class == StorageClass::Input { MAX_PATCH_VERTICES } else { OUTPUT_COUNT };
            let length = self.constant(length);
            (copy, path) = (self.own.builder.type_array(copy, length), vec![self.element]);
        }
        let mirrored = self.own.variable(class, copy);
        for (decoration, operands) in self.shared(module.decorations(variable)) {
            self.own.builder.decorate(mirrored, decoration, operands);
        }
        let mut parts = Vec::new();
        self.add_parts((mirrored, class), ty, &path, module.built_in(variable), &mut parts)?;
        if own == Stage::Fragment {
            self.own.builder.decorate(mirrored, Decoration::Flat, []);
        }
        Some(parts)
    }

    fn shared(
        &mut self,
        decorations: impl Iterator<Item = (Decoration, &'a [spvfuzz_ir::Operand])>,
    ) -> Vec<(Decoration, Vec<Operand>)> {
        let copy = |(decoration, operands): (_, &[spvfuzz_ir::Operand])| {
            if decoration == Decoration::PerPrimitiveEXT {
                self.require(Capability::MeshShadingEXT, Some("SPV_EXT_mesh_shader"));
                self.own.builder.set_version(1, 4);
            }
            (decoration, operands.iter().map(|it| Operand::LiteralBit32(it.word())).collect())
        };
        decorations.filter(|(decoration, _)| SHARED.contains(decoration)).map(copy).collect()
    }

    /// Declares a type like one of the module's.
    pub fn copy_type(&mut self, ty: Id, depth: u32) -> Option<u32> {
        let (module, depth) = (self.module, Some(depth + 1).filter(|&own| own < MAX_DEPTH)?);
        Some(match module.type_kind(ty) {
            TypeKind::Bool => self.own.builder.type_bool(),
            TypeKind::Vector { component, count } => {
                let component = self.copy_type(component, depth)?;
                self.own.builder.type_vector(component, count)
            }
            TypeKind::Matrix { column, count } => {
                let column = self.copy_type(column, depth)?;
                self.own.builder.type_matrix(column, count)
            }
            TypeKind::Array { element, length } => {
                let element = self.copy_type(element, depth)?;
                let length = self.constant(self.sizes.value(length)?);
                self.own.builder.type_array(element, length)
            }
            TypeKind::Struct => {
                let members = module.members(ty).map(|member| self.copy_type(member, depth));
                let members: Vec<u32> = members.collect::<Option<_>>()?;
                let (id, count) = (self.own.builder.id(), members.len() as u32);
                self.own.builder.type_struct_id(Some(id), members);
                for (decoration, operands) in self.shared(module.decorations(ty)) {
                    self.own.builder.decorate(id, decoration, operands);
                }
                for member in 0..count {
                    for (decoration, operands) in self.shared(module.member_decorations(ty, member))
                    {
                        self.own.builder.member_decorate(id, member, decoration, operands);
                    }
                }
                id
            }
            _ => {
                let scalar = scalar_type(module, ty)?;
                self.allow(scalar);
                self.lanes_type(scalar, 1)
            }
        })
    }

    /// Declares the capabilities by which the module has this type.
    fn allow(&mut self, scalar: ScalarType) {
        let capability = match scalar {
            ScalarType::Float(16) => Capability::Float16,
            ScalarType::Float(64) => Capability::Float64,
            _ if scalar.bytes() == 1 => Capability::Int8,
            _ if scalar.bytes() == 2 => Capability::Int16,
            _ if scalar.bytes() == 8 => Capability::Int64,
            _ => return,
        };
        if self.module.has_capability(capability) {
            self.require(capability, None);
        }
        if scalar.bytes() == 2 && self.module.has_capability(Capability::StorageInputOutput16) {
            self.require(Capability::StorageInputOutput16, Some("SPV_KHR_16bit_storage"));
        }
    }

    fn require(&mut self, capability: Capability, extension: Option<&str>) {
        let (builder, wanted) = (&mut self.own.builder, [Operand::Capability(capability)]);
        if builder.module_ref().capabilities.iter().all(|inst| inst.operands != wanted) {
            builder.capability(capability);
            extension.into_iter().for_each(|name| builder.extension(name));
        }
    }

    /// Of the built-ins, only the position and a vertex shader's point size need no capability.
    fn add_parts(
        &mut self,
        root @ (variable, class): (u32, StorageClass),
        ty: Id,
        path: &[u32],
        built_in: Option<BuiltIn>,
        parts: &mut Vec<Part>,
    ) -> Option<()> {
        let is_size = built_in == Some(BuiltIn::PointSize) && self.own.stage == Stage::Vertex;
        if built_in.is_some_and(|own| own != BuiltIn::Position) && !is_size {
            return Some(());
        }
        let module = self.module;
        let members: Vec<Id> = match module.type_kind(ty) {
            TypeKind::Struct => module.members(ty).collect(),
            TypeKind::Matrix { column, count } => vec![column; count as usize],
            TypeKind::Array { element, length } => {
                vec![element; self.sizes.value(length)? as usize]
            }
            _ => {
                let (scalar, lanes) = (scalar_type(module, ty)?, module.lanes(ty).1);
                let ty = self.lanes_type(scalar, lanes);
                let ty = self.own.builder.type_pointer(None, class, ty);
                let pointer = match path {
                    [] => variable,
                    _ => self.own.builder.access_chain(ty, None, variable, path.to_vec()).ok()?,
                };
                parts.push(Part { pointer, scalar, lanes, built_in });
                return Some(());
            }
        };
        (0..).zip(members).try_for_each(|(index, member)| {
            let own = module.member_decoration_value(ty, index, Decoration::BuiltIn);
            let path = [path, &[self.constant(index)]].concat();
            self.add_parts(root, member, &path, own.and_then(BuiltIn::from_u32), parts)
        })
    }

    /// A part's lanes, [`widened`], and repeated to make four.
    pub fn read(&mut self, part: Part) -> u32 {
        let Part { pointer, scalar, lanes, .. } = part;
        let (ty, four) = (self.lanes_type(scalar, lanes), self.lanes_type(widened(scalar), 4));
        let value = self.own.builder.load(ty, None, pointer, None, []).expect(IN_BLOCK);
        let value = self.convert(value, lanes, scalar, widened(scalar));
        match lanes {
            1 => self.own.builder.composite_construct(four, None, [value; 4]),
            _ => self.own.builder.vector_shuffle(
                four,
                None,
                value,
                value,
                (0..lanes).cycle().take(4),
            ),
        }
        .expect(IN_BLOCK)
    }

    /// Sets a part from four lanes of its [`widened`] type.
    pub fn write(&mut self, Part { pointer, scalar, lanes, .. }: Part, four: u32) {
        let ty = self.lanes_type(widened(scalar), lanes);
        let value = match lanes {
            1 => self.own.builder.composite_extract(ty, None, four, [0]),
            4 => Ok(four),
            _ => self.own.builder.vector_shuffle(ty, None, four, four, 0..lanes),
        };
        let value = self.convert(value.expect(IN_BLOCK), lanes, widened(scalar), scalar);
        self.own.store(pointer, value);
    }

    pub fn convert(&mut self, value: u32, lanes: u32, from: ScalarType, to: ScalarType) -> u32 {
        let ty = self.lanes_type(to, lanes);
        let builder = &mut self.own.builder;
        match (from, to) {
            _ if from == to => Ok(value),
            (ScalarType::Float(_), ScalarType::Float(_)) => builder.f_convert(ty, None, value),
            (ScalarType::Float(_), _) => builder.convert_f_to_s(ty, None, value),
            (_, ScalarType::Float(_)) => builder.convert_s_to_f(ty, None, value),
            _ if from.bytes() == to.bytes() => builder.bitcast(ty, None, value),
            (_, ScalarType::Int(_)) => builder.s_convert(ty, None, value),
            (_, ScalarType::Uint(_)) => builder.u_convert(ty, None, value),
        }
        .expect(IN_BLOCK)
    }

    /// The value of a new built-in input.
    pub fn built_in(&mut self, built_in: BuiltIn, scalar: ScalarType, lanes: u32) -> u32 {
        let ty = self.lanes_type(scalar, lanes);
        let variable = self.own.built_in(StorageClass::Input, ty, built_in);
        self.own.builder.load(ty, None, variable, None, []).expect(IN_BLOCK)
    }

    pub fn write_color(&mut self, location: u32, scalar: ScalarType, four: u32) {
        let ty = self.lanes_type(scalar, 4);
        let color = self.own.variable(StorageClass::Output, ty);
        self.own.builder.decorate(color, Decoration::Location, [Operand::LiteralBit32(location)]);
        self.own.store(color, four);
    }

    pub fn constant(&mut self, value: u32) -> u32 {
        let uint = self.lanes_type(UINT, 1);
        self.own.builder.constant_bit32(uint, value)
    }

    pub fn lanes_type(&mut self, scalar: ScalarType, lanes: u32) -> u32 {
        let builder = &mut self.own.builder;
        let lane = match scalar {
            ScalarType::Float(bits) => builder.type_float(bits.into(), None),
            ScalarType::Int(bits) => builder.type_int(bits.into(), 1),
            ScalarType::Uint(bits) => builder.type_int(bits.into(), 0),
        };
        if lanes == 1 { lane } else { builder.type_vector(lane, lanes) }
    }
}
