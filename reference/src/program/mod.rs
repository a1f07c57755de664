//! One stage of a pipeline, decoded to a form that is quick to run.
//!
//! A block is decoded when it first runs, so dead code costs little and is never refused.
//! Shaders cannot recurse, so every value and private variable has registers of its own.

mod block;
mod code;
mod composite;
mod constants;
mod cooperative;
mod functions;
mod interface;
mod joint;
mod kill;
mod memory;
mod physical;
mod pointer;
mod registers;
mod types;
mod variables;

use std::fmt::Display;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, MemoryModel, StorageClass};
use spvfuzz_ir::{Id, Inst, InstRef, Module, Section};
use spvfuzz_job::{Job, Pipeline, PipelineStage, Stage};

pub use block::Builder;
pub use code::*;
pub use cooperative::{Cooperation, Tile, Work};
pub use interface::{Address, Port, Rate};
pub use pointer::{Handle, Pointer};
pub use registers::join;
pub use variables::{Object, WORKGROUP_BYTES};

use crate::Refusal;
use crate::ops::Modes;
use crate::value::{Number, Scalar};
use crate::world::World;
use functions::{Function, Node};
use memory::Place;
use types::{Layout, Type};

/// How deeply types, constants and calls may nest.
const MAX_DEPTH: usize = 256;
/// The most registers that an invocation may have.
const MAX_SCALARS: usize = 1 << 22;

pub fn unsupported(what: impl Display) -> Refusal {
    Refusal::Unsupported(what.to_string())
}

pub fn invalid(cause: impl Display) -> Refusal {
    unsupported(format_args!("an invalid module: {cause}"))
}

/// The operand of an instruction that must be an id.
pub fn operand(inst: &Inst, index: usize) -> Result<Id, Refusal> {
    inst.id(index).ok_or_else(|| invalid("an operand is missing"))
}

pub struct Program<'a> {
    pub module: &'a Module,
    pub job: &'a Job,
    pub pipeline: &'a Pipeline,
    pub stage: &'a PipelineStage,
    pub modes: Modes,
    entry: Id,
    /// Whether to decode steps that record every value.
    traced: bool,
    /// What registers start as: constants, first values of variables, and otherwise undefined.
    pub template: Vec<Scalar>,
    /// The type of each register.
    pub register_types: Vec<Option<Number>>,
    /// The variables that each invocation takes afresh from the template.
    pub privates: Vec<Slots>,
    /// What workgroup memory starts as.
    pub workgroup: Vec<Scalar>,
    /// Set if workgroup memory has an explicit layout. It is then one more buffer.
    pub has_workgroup_blocks: bool,
    /// Set if some pointer by address is declared `Restrict`.
    pub has_restrict: bool,
    objects: Vec<Object>,
    targets: physical::Targets,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// Where in workgroup memory a task shader's payload is.
    pub payload: Option<Slots>,
    /// How many samples each pixel of its draws has.
    pub samples: u32,
    pub rate: Rate,
    values: FxHashMap<Id, Slots>,
    /// Where a phi's predecessors leave its next value.
    phi_inputs: FxHashMap<Id, Slots>,
    places: FxHashMap<Id, Place>,
    types: FxHashMap<Id, Rc<Type>>,
    functions: FxHashMap<Id, Function>,
    nodes: Vec<Node>,
    block_indices: FxHashMap<Id, BlockIndex>,
    depth: usize,
}

impl<'a> Program<'a> {
    pub fn new(
        World { job, options, .. }: &World<'a>,
        pipeline: &'a Pipeline,
        stage: &'a PipelineStage,
        module: &'a Module,
    ) -> Result<Self, Refusal> {
        let is_block = |id| {
            matches!(module.pointee(id), Some((StorageClass::Workgroup, ty))
                if module.has_decoration(ty, Decoration::Block))
        };
        let (model, name) = (stage.stage.model(), &stage.entry_point);
        let entry = (stage.entry_in(module))
            .ok_or_else(|| invalid(format_args!("it has no {model:?} entry point `{name}`")))?;
        let samples = pipeline.graphics.as_ref().map_or(1, |graphics| job.samples_in(graphics));
        let mut program = Self {
            module,
            job,
            pipeline,
            stage,
            modes: Modes::of(module, entry.function),
            entry: entry.function,
            traced: options.trace.is_some_and(|request| request.shader == stage.shader),
            template: Vec::new(),
            register_types: Vec::new(),
            privates: Vec::new(),
            workgroup: Vec::new(),
            has_workgroup_blocks: module
                .capabilities()
                .any(|own| own == Capability::WorkgroupMemoryExplicitLayoutKHR)
                && entry.interface.iter().copied().any(is_block),
            has_restrict: false,
            objects: Vec::new(),
            targets: physical::Targets::default(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            payload: None,
            samples,
            rate: if samples == 1 { Rate::Sample } else { Rate::Pixel },
            values: FxHashMap::default(),
            phi_inputs: FxHashMap::default(),
            places: FxHashMap::default(),
            types: FxHashMap::default(),
            functions: FxHashMap::default(),
            nodes: Vec::new(),
            block_indices: FxHashMap::default(),
            depth: 0,
        };
        program.modes.has_signed_remainders = job.asks_for("maintenance8");
        program.modes.doubt(&options.doubted);
        program.has_restrict = program.declares_restrict();
        program.add_targets();
        program.add_ports(&entry.interface)?;
        Ok(program)
    }

    /// Each with its first operand, or 0.
    pub fn execution_modes(&self) -> impl Iterator<Item = (ExecutionMode, u32)> + use<'a> {
        let modes = self.module.execution_modes(self.entry);
        modes.map(|(mode, operands)| (mode, operands.first().map_or(0, |own| own.word())))
    }

    pub fn mode(&self, wanted: ExecutionMode) -> Option<u32> {
        self.execution_modes().find(|own| own.0 == wanted).map(|own| own.1)
    }

    pub fn has_mode(&self, mode: ExecutionMode) -> bool {
        self.mode(mode).is_some()
    }

    /// Whether a device may run it any number of times for the same work, so that it must not store.
    pub fn repeats(&self) -> bool {
        self.stage.stage < Stage::Fragment
            || self.stage.stage == Stage::Fragment && self.rate != Rate::Sample
    }

    fn has_vulkan_memory_model(&self) -> bool {
        let mut models = self.module.section_insts(Section::MemoryModel);
        models.any(|inst| inst.literal(1) == Some(MemoryModel::Vulkan as u32))
    }

    pub fn workgroup_size(&mut self) -> Result<[u32; 3], Refusal> {
        let module = self.module;
        let built_in = [Decoration::BuiltIn as u32, BuiltIn::WorkgroupSize as u32];
        let decorated = (module.section_insts(Section::Annotations))
            .find(|inst| inst.op == spvfuzz_ir::Op::Decorate && inst.words_from(1).eq(built_in));
        let sizes: Vec<u32> = if let Some(decoration) = decorated {
            let slots = self.value(operand(decoration, 0)?)?;
            self.template[slots.range()]
                .iter()
                .filter_map(|size| Some(size.bits()? as u32))
                .collect()
        } else {
            let modes = [ExecutionMode::LocalSize, ExecutionMode::LocalSizeId];
            let mode = module.execution_modes(self.entry).find(|(mode, _)| modes.contains(mode));
            let sizes = mode.into_iter().flat_map(|(_, sizes)| sizes);
            let size = |size: &spvfuzz_ir::Operand| {
                size.id().map_or(Ok(size.word()), |id| self.constant(id))
            };
            sizes.map(size).collect::<Result<_, _>>()?
        };
        let sizes = <[u32; 3]>::try_from(sizes).ok().filter(|sizes| !sizes.contains(&0));
        sizes.ok_or_else(|| invalid("it has no workgroup size"))
    }

    /// The registers of a value.
    pub fn value(&mut self, id: Id) -> Result<Slots, Refusal> {
        if let Some(&slots) = self.values.get(&id) {
            return Ok(slots);
        }
        let ty = self.type_of(id)?;
        let slots = self.allocate(&ty)?;
        if let Some(definition) = self.module.def_ref(id)
            && self.module.function_of(definition).is_none()
        {
            self.nested(|program| program.define_global(id, definition, slots))?;
        }
        self.values.insert(id, slots);
        Ok(slots)
    }

    /// The register of a scalar.
    pub fn scalar(&mut self, id: Id) -> Result<Slot, Refusal> {
        self.sized(id, 1).map(|slots| slots.start)
    }

    pub fn sized(&mut self, id: Id, len: usize) -> Result<Slots, Refusal> {
        let slots = Some(self.value(id)?).filter(|slots| slots.len == len);
        slots.ok_or_else(|| invalid(format_args!("{id} has the wrong type")))
    }

    fn allocate(&mut self, ty: &Type) -> Result<Slots, Refusal> {
        ty.check_size()?;
        let slots = self.temporary(ty.len)?;
        let types = ty.leaves(Layout::Packed)?.into_iter().map(|leaf| leaf.ty);
        self.register_types.splice(slots.range(), types);
        Ok(slots)
    }

    /// Registers with no type, which keep a value only if every path agrees on it.
    fn temporary(&mut self, len: usize) -> Result<Slots, Refusal> {
        let slots = Slots { start: self.template.len(), len };
        if slots.range().end > MAX_SCALARS {
            return Err(unsupported(format_args!("more than {MAX_SCALARS} live scalars")));
        }
        self.template.resize(slots.range().end, Scalar::UNDEFINED);
        self.register_types.resize(slots.range().end, None);
        Ok(slots)
    }

    fn literal(&mut self, value: u64) -> Result<Slot, Refusal> {
        let slot = self.temporary(1)?.start;
        self.template[slot] = Scalar::exact(value);
        Ok(slot)
    }

    /// Runs one level of a recursion whose depth the module chooses.
    fn nested<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        if self.depth >= MAX_DEPTH {
            return Err(unsupported(format_args!("definitions nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    pub fn is_relaxed(&self, id: Id) -> bool {
        self.module.has_decoration(id, Decoration::RelaxedPrecision)
    }

    /// An instruction as a message names it.
    pub fn describe(&self, inst: InstRef) -> String {
        let text = format!("`{}`", self.module[inst]);
        match self.module.source_line(inst) {
            Some(line) => format!("{text} ({line})"),
            None => text,
        }
    }
}
