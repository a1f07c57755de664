//! Builds a shader whose inputs or outputs mirror those of the shader beside it.

use spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};
use spvfuzz_ir::{Id, Inst, Module, Operand, Type, TypeKind, Version};

use crate::reflect::{Sizes, element_type, has_anywhere, is_arrayed, scalar_type};
use crate::stages::{FLOAT, StageBuilder, UINT};
use crate::{PipelineStage, ScalarType, Stage};

/// How many vertices, and primitives, a made-up stage puts out.
pub const OUTPUT_COUNT: u32 = 3;
/// The length of a tessellation shader's inputs, as GLSL has it.
const MAX_PATCH_VERTICES: u32 = 32;
/// Each part of a payload takes several instructions to copy.
const MAX_PAYLOAD_BYTES: u64 = 2048;
/// No real input, output or payload nests deeper.
const MAX_DEPTH: u32 = 32;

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
    pointer: Id,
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
    pub element: Id,
    /// The length of its arrayed outputs.
    pub vertices: u32,
    /// The members of the module's blocks, as (type, index), that get no part.
    pub unused: Vec<(Id, u32)>,
}

impl<'a> Neighbour<'a> {
    pub fn new(own: Stage, module: &'a Module, other: &PipelineStage) -> Self {
        let (mut own, sizes) = (StageBuilder::new(own), Sizes::of(module, &other.specialization));
        let element = own.edit().u32(0);
        Self {
            own,
            module,
            stage: other.stage,
            sizes,
            element,
            vertices: OUTPUT_COUNT,
            unused: Vec::new(),
        }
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
                if class == StorageClass::Input { MAX_PATCH_VERTICES } else { self.vertices };
            (copy, path) = (self.own.array_type(copy, length), vec![self.element]);
        }
        let mirrored = self.own.variable(class, copy);
        self.share(module.decorations(variable), mirrored, None);
        let mut parts = Vec::new();
        self.add_parts((mirrored, class), ty, &path, module.built_in(variable), &mut parts)?;
        if own == Stage::Fragment {
            self.own.edit().decorate(mirrored, Decoration::Flat, &[]);
        }
        Some(parts)
    }

    /// Declares a task's payload of one of the module's types, and gives it with its parts.
    pub fn payload(&mut self, ty: Id) -> Option<(Id, Vec<Part>)> {
        (self.sizes.bytes(ty) <= MAX_PAYLOAD_BYTES).then_some(())?;
        let (class, copy) = (StorageClass::TaskPayloadWorkgroupEXT, self.copy_type(ty, 0)?);
        let (variable, mut parts) = (self.own.variable(class, copy), Vec::new());
        self.add_parts((variable, class), ty, &[], None, &mut parts)?;
        Some((variable, parts))
    }

    /// Copies the decorations that both sides need to `target`, or to one of its members.
    fn share(
        &mut self,
        decorations: impl Iterator<Item = (Decoration, &'a [Operand])>,
        target: Id,
        member: Option<u32>,
    ) {
        let mut edit = self.own.edit();
        for (decoration, operands) in decorations.filter(|(own, _)| SHARED.contains(own)) {
            if decoration == Decoration::PerPrimitiveEXT {
                edit.require_capability(Capability::MeshShadingEXT);
                edit.require_extension("SPV_EXT_mesh_shader");
                edit.set_version(Version(1, 4));
            }
            let words = Vec::from_iter(operands.iter().map(|operand| operand.word()));
            match member {
                Some(member) => edit.decorate_member(target, member, decoration, &words),
                None => edit.decorate(target, decoration, &words),
            }
        }
    }

    /// Declares a type like one of the module's.
    pub fn copy_type(&mut self, ty: Id, depth: u32) -> Option<Id> {
        let (module, depth) = (self.module, Some(depth + 1).filter(|&own| own < MAX_DEPTH)?);
        let mut part = |part| self.copy_type(part, depth).map(|id| Box::new(Type::Declared(id)));
        let copy = match module.type_kind(ty) {
            TypeKind::Bool => Type::Bool,
            TypeKind::Vector { component, count } => Type::Vector(part(component)?, count),
            TypeKind::Matrix { column, count } => Type::Matrix(part(column)?, count),
            TypeKind::Array { element, length } => {
                Type::Array(part(element)?, self.sizes.value(length)?)
            }
            TypeKind::Struct => {
                let members = module.members(ty).map(|member| self.copy_type(member, depth));
                let inst = Inst::new(Op::TypeStruct, members.collect::<Option<Vec<Id>>>()?);
                let id = self.own.edit().add_global(inst);
                self.share(module.decorations(ty), id, None);
                for member in 0..module.part_count(ty)? {
                    self.share(module.member_decorations(ty, member), id, Some(member));
                }
                return Some(id);
            }
            _ => {
                let scalar = scalar_type(module, ty)?;
                self.allow(scalar);
                return Some(self.own.lanes_type(scalar, 1));
            }
        };
        Some(self.own.edit().type_id(&copy))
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
            self.own.edit().require_capability(capability);
        }
        if scalar.bytes() == 2 && self.module.has_capability(Capability::StorageInputOutput16) {
            self.own.edit().require_capability(Capability::StorageInputOutput16);
            self.own.edit().require_extension("SPV_KHR_16bit_storage");
        }
    }

    /// Of the built-ins, only the position and a vertex shader's point size need no capability.
    fn add_parts(
        &mut self,
        root @ (variable, class): (Id, StorageClass),
        ty: Id,
        path: &[Id],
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
                let ty = self.own.lanes_type(scalar, lanes);
                let ty = self.own.edit().pointer_type(class, ty);
                let pointer = match path {
                    [] => variable,
                    _ => self.own.value(Op::AccessChain, ty, [&[variable], path].concat()),
                };
                parts.push(Part { pointer, scalar, lanes, built_in });
                return Some(());
            }
        };
        (0..).zip(members).try_for_each(|(index, member)| {
            if self.unused.contains(&(ty, index)) {
                return Some(());
            }
            let own = module.member_decoration_value(ty, index, Decoration::BuiltIn);
            let path = [path, &[self.own.edit().u32(index)]].concat();
            self.add_parts(root, member, &path, own.and_then(BuiltIn::from_u32), parts)
        })
    }

    /// A part's value, [`widened`].
    pub fn load(&mut self, Part { pointer, scalar, lanes, .. }: Part) -> Id {
        let ty = self.own.lanes_type(scalar, lanes);
        let value = self.own.value(Op::Load, ty, [pointer]);
        self.convert(value, lanes, scalar, widened(scalar))
    }

    /// Sets a part from a value of its [`widened`] type.
    pub fn store(&mut self, Part { pointer, scalar, lanes, .. }: Part, value: Id) {
        let value = self.convert(value, lanes, widened(scalar), scalar);
        self.own.statement(Op::Store, [pointer, value]);
    }

    /// Like [`Self::load`], with the lanes repeated to make four.
    pub fn read(&mut self, part: Part) -> Id {
        let (value, four) = (self.load(part), self.own.lanes_type(widened(part.scalar), 4));
        match part.lanes {
            1 => self.own.value(Op::CompositeConstruct, four, [value; 4]),
            lanes => self.own.pick(four, value, (0..lanes).cycle().take(4)),
        }
    }

    /// Like [`Self::store`], from the first of four lanes.
    pub fn write(&mut self, part: Part, four: Id) {
        let ty = self.own.lanes_type(widened(part.scalar), part.lanes);
        let value = if part.lanes == 4 { four } else { self.own.pick(ty, four, 0..part.lanes) };
        self.store(part, value);
    }

    pub fn convert(&mut self, value: Id, lanes: u32, from: ScalarType, to: ScalarType) -> Id {
        let op = match (from, to) {
            _ if from == to => return value,
            (ScalarType::Float(_), ScalarType::Float(_)) => Op::FConvert,
            (ScalarType::Float(_), _) => Op::ConvertFToS,
            (_, ScalarType::Float(_)) => Op::ConvertSToF,
            _ if from.bytes() == to.bytes() => Op::Bitcast,
            (_, ScalarType::Int(_)) => Op::SConvert,
            (_, ScalarType::Uint(_)) => Op::UConvert,
        };
        let ty = self.own.lanes_type(to, lanes);
        self.own.value(op, ty, [value])
    }

    /// The value of a new built-in input.
    pub fn built_in(&mut self, built_in: BuiltIn, scalar: ScalarType, lanes: u32) -> Id {
        let ty = self.own.lanes_type(scalar, lanes);
        let variable = self.own.built_in(StorageClass::Input, ty, built_in);
        self.own.value(Op::Load, ty, [variable])
    }

    pub fn write_color(&mut self, location: u32, scalar: ScalarType, four: Id) {
        let ty = self.own.lanes_type(scalar, 4);
        let color = self.own.located(StorageClass::Output, ty, location);
        self.own.statement(Op::Store, [color, four]);
    }
}
