//! What one entry point needs from a pipeline: descriptors, push constants, inputs and outputs.

mod block_layout;
mod matrices;
mod resource;
mod sizes;
mod usage;
mod varying;

use spirv::{BuiltIn, ExecutionMode, StorageClass};
use spvfuzz_ir::{Id, Module, Section};

use crate::{ScalarType, Stage};
pub use block_layout::{BlockRules, misplaced_block};
pub use matrices::{MatrixProduct, cooperative_matrix, has_matrices, matrix_sizes, product_of};
pub use resource::{ImageType, Resource};
pub(crate) use sizes::Sizes;
use spvfuzz_ir::TypeKind;
pub use usage::ImageUse;
use usage::Usage;
pub(crate) use varying::is_arrayed;
pub use varying::{
    Slot, Varying, depends_on_samples, element_type, has_anywhere, is_varying, used_built_ins,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReflectError {
    #[error("there is no {stage:?} entry point called `{name}`")]
    NoEntryPoint { stage: Stage, name: String },
    /// The interface holds something that no job can provide.
    #[error("{0}")]
    Unsupported(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    /// The entry point's function, then every function that it can reach.
    pub functions: Vec<Id>,
    /// The statically used descriptors, by set and binding. Several may share one binding.
    pub resources: Vec<Resource>,
    pub push_constants: Option<PushConstants>,
    /// Without built-ins, and sorted by location.
    pub inputs: Vec<Varying>,
    pub outputs: Vec<Varying>,
    /// The members of its blocks of built-in inputs and outputs. Each is empty if there is no block.
    pub built_in_blocks: [Vec<u32>; 2],
    /// `None` in a stage with no workgroups, or where it cannot be worked out.
    pub workgroup_size: Option<[u32; 3]>,
    /// The bytes of its workgroup variables, with no padding.
    pub workgroup_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PushConstants {
    pub variable: Id,
    /// The block's struct type.
    pub ty: Id,
    /// Where its last member ends.
    pub size: u64,
}

impl Interface {
    /// `specialization` holds (`SpecId`, bits), which may change the lengths of arrays.
    pub fn of(
        module: &Module,
        stage: Stage,
        entry_point: &str,
        specialization: &[(u32, u32)],
    ) -> Result<Self, ReflectError> {
        let entry = module
            .entry_points()
            .find(|entry| {
                entry.name == entry_point && entry.model.and_then(Stage::of_model) == Some(stage)
            })
            .ok_or_else(|| ReflectError::NoEntryPoint { stage, name: entry_point.to_owned() })?;
        let sizes = Sizes::of(module, specialization);
        let usage = Usage::of(module, entry.function);
        let varyings =
            |class| varying::of_class(module, stage, &sizes, &usage, &entry.interface, class);
        let mut interface = Self {
            functions: usage.functions.clone(),
            resources: Vec::new(),
            push_constants: None,
            inputs: varyings(StorageClass::Input)?,
            outputs: varyings(StorageClass::Output)?,
            built_in_blocks: [StorageClass::Input, StorageClass::Output]
                .map(|class| varying::built_in_block(module, stage, &entry.interface, class)),
            workgroup_size: workgroup_size(module, &sizes, entry.function)
                .filter(|_| stage.has_workgroups()),
            workgroup_bytes: 0,
        };
        for &variable in &usage.variables {
            interface.add_variable(module, &sizes, &usage, variable)?;
        }
        interface.resources.sort_by_key(|resource| (resource.set, resource.binding));
        Ok(interface)
    }

    fn add_variable(
        &mut self,
        module: &Module,
        sizes: &Sizes,
        usage: &Usage,
        variable: Id,
    ) -> Result<(), ReflectError> {
        let (class, ty) = module.pointee(variable).ok_or_else(|| {
            unsupported(module, variable, "has an untyped pointer, which is not supported")
        })?;
        match class {
            StorageClass::Uniform | StorageClass::UniformConstant | StorageClass::StorageBuffer => {
                self.resources.push(Resource::of(module, sizes, usage, variable, class, ty)?);
            }
            StorageClass::PushConstant => {
                self.push_constants = Some(PushConstants { variable, ty, size: sizes.bytes(ty) });
            }
            // Blocks in workgroup memory overlap one another.
            StorageClass::Workgroup if module.has_decoration(ty, spirv::Decoration::Block) => {
                self.workgroup_bytes = self.workgroup_bytes.max(sizes.bytes(ty));
            }
            StorageClass::Workgroup => {
                self.workgroup_bytes = self.workgroup_bytes.saturating_add(sizes.bytes(ty));
            }
            _ => {}
        }
        Ok(())
    }
}

fn workgroup_size(module: &Module, sizes: &Sizes, entry: Id) -> Option<[u32; 3]> {
    let mut globals = module.section_insts(Section::Globals);
    let built_in = globals.find(|inst| {
        inst.result.is_some_and(|id| module.built_in(id) == Some(BuiltIn::WorkgroupSize))
    });
    // The built-in overrides the execution mode.
    let operands = built_in.map(|inst| &inst.operands[..]).or_else(|| {
        let is_size = |mode| matches!(mode, ExecutionMode::LocalSize | ExecutionMode::LocalSizeId);
        Some(module.execution_modes(entry).find(|&(mode, _)| is_size(mode))?.1)
    })?;
    let axis = |axis: usize| {
        let operand = operands.get(axis)?;
        operand.id().map_or(Some(operand.word()), |id| sizes.value(id))
    };
    Some([axis(0)?, axis(1)?, axis(2)?])
}

/// The type of a number, or of each component of a vector.
pub(crate) fn scalar_type(module: &Module, ty: Id) -> Option<ScalarType> {
    match module.lane_kind(ty) {
        TypeKind::Int { width, signed: true } => width.try_into().ok().map(ScalarType::Int),
        TypeKind::Int { width, signed: false } => width.try_into().ok().map(ScalarType::Uint),
        TypeKind::Float { width } => width.try_into().ok().map(ScalarType::Float),
        _ => None,
    }
}

fn unsupported(module: &Module, variable: Id, why: &str) -> ReflectError {
    let name = module.debug_name(variable).filter(|name| !name.is_empty());
    let name = name.map_or_else(|| variable.to_string(), |name| format!("`{name}`"));
    ReflectError::Unsupported(format!("the variable {name} {why}"))
}
