//! Builds the small shaders that complete a pipeline. They need no external tool.

use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, MemoryModel, Op, StorageClass,
};
use spvfuzz_ir::{At, Editor, Id, Inst, Module, Section, Type, Version, string_operands};

use crate::declare::select_on;
use crate::{ScalarType, Stage};

pub(crate) const FLOAT: ScalarType = ScalarType::Float(32);
pub(crate) const UINT: ScalarType = ScalarType::Uint(32);

/// A module with one entry point, `main`. Instructions go at its end.
pub(crate) struct StageBuilder {
    module: Module,
    main: Id,
    end: At,
    interface: Vec<Id>,
    pub stage: Stage,
}

impl StageBuilder {
    pub fn new(stage: Stage) -> Self {
        let (capability, extension) = match stage {
            Stage::TessellationControl | Stage::TessellationEvaluation => {
                (Capability::Tessellation, None)
            }
            Stage::Task | Stage::Mesh => (Capability::MeshShadingEXT, Some("SPV_EXT_mesh_shader")),
            Stage::RayGeneration => (Capability::RayTracingKHR, Some("SPV_KHR_ray_tracing")),
            _ => (Capability::Shader, None),
        };
        let mut module = Module::empty(Version(1, if extension.is_some() { 4 } else { 0 }));
        let mut edit = Editor::new(&mut module);
        edit.require_capability(capability);
        extension.into_iter().for_each(|name| edit.require_extension(name));
        let models = [AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32];
        edit.add_to_section(
            Section::MemoryModel,
            Inst::bare(Op::MemoryModel).with_literals(models),
        );
        let void = edit.void_type();
        let (main, block) = edit.add_function(void);
        Self { module, main, end: At::EndOf(block), interface: Vec::new(), stage }
    }

    pub fn edit(&mut self) -> Editor<'_> {
        Editor::new(&mut self.module)
    }

    pub fn value(&mut self, op: Op, ty: Id, ids: impl IntoIterator<Item = Id>) -> Id {
        Editor::new(&mut self.module).value(self.end, op, ty, ids)
    }

    pub fn statement(&mut self, op: Op, ids: impl IntoIterator<Item = Id>) {
        Editor::new(&mut self.module).statement(self.end, op, ids);
    }

    /// Where the next instruction goes.
    pub fn end(&self) -> At {
        self.end
    }

    pub fn multiply_add(&mut self, value: Id, factor: u32, term: Id) -> Id {
        let (uint, factor) = (self.lanes_type(UINT, 1), self.edit().u32(factor));
        let product = self.value(Op::IMul, uint, [value, factor]);
        self.value(Op::IAdd, uint, [product, term])
    }

    /// What `add` adds runs only if the condition holds.
    pub fn only_if(&mut self, condition: Id, add: impl FnOnce(&mut Self)) {
        let last = *self.module.function(self.main).blocks().last().expect("it has a block");
        let (then, merge) = select_on(&mut self.edit(), last, condition);
        self.end = At::EndOf(then);
        add(self);
        self.statement(Op::Branch, [merge]);
        self.end = At::EndOf(merge);
    }

    /// The chosen lanes of a vector, as a value of type `ty`.
    pub fn pick(&mut self, ty: Id, vector: Id, lanes: impl IntoIterator<Item = u32>) -> Id {
        let inst = match self.module.lanes(ty).1 {
            1 => Inst::typed(Op::CompositeExtract, ty, [vector]),
            _ => Inst::typed(Op::VectorShuffle, ty, [vector; 2]),
        };
        Editor::new(&mut self.module).insert_value(self.end, inst.with_literals(lanes))
    }

    pub fn lanes_type(&mut self, scalar: ScalarType, lanes: u32) -> Id {
        let lane = match scalar {
            ScalarType::Float(bits) => Type::Float { width: bits.into() },
            ScalarType::Int(bits) => Type::Int { width: bits.into(), signed: true },
            ScalarType::Uint(bits) => Type::Int { width: bits.into(), signed: false },
        };
        self.edit().type_id(&lane.times(lanes))
    }

    pub fn array_type(&mut self, element: Id, length: u32) -> Id {
        self.edit().type_id(&Type::Array(Type::Declared(element).into(), length))
    }

    pub fn variable(&mut self, class: StorageClass, ty: Id) -> Id {
        let variable = self.edit().add_global_variable(class, ty, None);
        self.interface.push(variable);
        variable
    }

    pub fn located(&mut self, class: StorageClass, ty: Id, location: u32) -> Id {
        let variable = self.variable(class, ty);
        self.edit().decorate(variable, Decoration::Location, &[location]);
        variable
    }

    pub fn built_in(&mut self, class: StorageClass, ty: Id, built_in: BuiltIn) -> Id {
        let variable = self.variable(class, ty);
        self.edit().decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
        variable
    }

    /// The value of a new vertex input.
    pub fn attribute(&mut self, location: u32, ty: Id) -> Id {
        let variable = self.located(StorageClass::Input, ty, location);
        self.value(Op::Load, ty, [variable])
    }

    pub fn mode(&mut self, mode: ExecutionMode, operands: &[u32]) {
        let inst = Inst::new(Op::ExecutionMode, [self.main]).with_literals([mode as u32]);
        self.edit().add_to_section(Section::ExecutionModes, inst.with_literals(operands.to_vec()));
    }

    /// Passes location 0 on as the position.
    pub fn pass_position(&mut self) {
        let vec4 = self.lanes_type(FLOAT, 4);
        let value = self.attribute(0, vec4);
        let position = self.built_in(StorageClass::Output, vec4, BuiltIn::Position);
        self.statement(Op::Store, [position, value]);
    }

    /// A task shader has to have ended its block with `OpEmitMeshTasksEXT`.
    pub fn finish(mut self) -> Vec<u32> {
        if self.stage != Stage::Task {
            self.statement(Op::Return, []);
        }
        if self.stage == Stage::Fragment {
            self.mode(ExecutionMode::OriginUpperLeft, &[]);
        }
        let model = self.stage.model() as u32;
        let mut entry = Inst::bare(Op::EntryPoint).with_literals([model]).with_ids([self.main]);
        entry.operands.extend(string_operands("main"));
        let mut edit = Editor::new(&mut self.module);
        edit.add_to_section(Section::EntryPoints, entry.with_ids(self.interface));
        edit.complete_interfaces();
        self.module.to_words()
    }
}

/// AmberScript's `PASSTHROUGH` vertex shader.
pub fn passthrough() -> Vec<u32> {
    let mut stage = StageBuilder::new(Stage::Vertex);
    stage.pass_position();
    stage.finish()
}

pub(crate) fn empty_fragment() -> Vec<u32> {
    StageBuilder::new(Stage::Fragment).finish()
}
