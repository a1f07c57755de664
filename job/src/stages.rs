//! Shaders that the tool makes to complete a pipeline. They need no external tool.

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Operand};
use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, FunctionControl, MemoryModel,
    StorageClass,
};

use crate::Stage;

/// A module with one entry point, `main`, and one block.
pub(crate) struct StageBuilder {
    pub builder: Builder,
    interface: Vec<u32>,
    main: u32,
    pub stage: Stage,
}

pub(crate) const IN_BLOCK: &str = "main's block stays open until the module is finished";

impl StageBuilder {
    pub fn new(stage: Stage) -> Self {
        let mut builder = Builder::new();
        let (capability, extension) = match stage {
            Stage::TessellationControl | Stage::TessellationEvaluation => {
                (Capability::Tessellation, None)
            }
            Stage::Task | Stage::Mesh => (Capability::MeshShadingEXT, Some("SPV_EXT_mesh_shader")),
            Stage::RayGeneration => (Capability::RayTracingKHR, Some("SPV_KHR_ray_tracing")),
            _ => (Capability::Shader, None),
        };
        builder.set_version(1, if extension.is_some() { 4 } else { 0 });
        builder.capability(capability);
        extension.into_iter().for_each(|name| builder.extension(name));
        builder.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
        let void = builder.type_void();
        let signature = builder.type_function(void, []);
        let main = builder.begin_function(void, None, FunctionControl::NONE, signature);
        let main = main.and_then(|main| builder.begin_block(None).map(|_| main));
        Self { builder, interface: Vec::new(), main: main.expect("no function is open yet"), stage }
    }

    pub fn variable(&mut self, class: StorageClass, ty: u32) -> u32 {
        let (pointer, id) = (self.builder.type_pointer(None, class, ty), self.builder.id());
        let operands = vec![Operand::StorageClass(class)];
        let variable =
            rspirv::dr::Instruction::new(spirv::Op::Variable, Some(pointer), Some(id), operands);
        self.builder.module_mut().types_global_values.push(variable);
        self.interface.push(id);
        id
    }

    /// The value of a new vertex input.
    pub fn attribute(&mut self, location: u32, ty: u32) -> u32 {
        let variable = self.variable(StorageClass::Input, ty);
        self.builder.decorate(variable, Decoration::Location, [Operand::LiteralBit32(location)]);
        self.builder.load(ty, None, variable, None, []).expect(IN_BLOCK)
    }

    pub fn built_in(&mut self, class: StorageClass, ty: u32, built_in: BuiltIn) -> u32 {
        let variable = self.variable(class, ty);
        self.builder.decorate(variable, Decoration::BuiltIn, [Operand::BuiltIn(built_in)]);
        variable
    }

    pub fn store(&mut self, pointer: u32, value: u32) {
        self.builder.store(pointer, value, None, []).expect(IN_BLOCK);
    }

    pub fn mode(&mut self, mode: ExecutionMode, operands: &[u32]) {
        self.builder.execution_mode(self.main, mode, operands);
    }

    /// Passes location 0 on as the position.
    pub fn pass_position(&mut self) {
        let float = self.builder.type_float(32, None);
        let vec4 = self.builder.type_vector(float, 4);
        let value = self.attribute(0, vec4);
        let position = self.built_in(StorageClass::Output, vec4, BuiltIn::Position);
        self.store(position, value);
    }

    pub fn finish(mut self) -> Vec<u32> {
        if self.builder.selected_block().is_some() {
            self.builder.ret().expect(IN_BLOCK);
        }
        self.builder.end_function().expect("main is open");
        self.builder.entry_point(self.stage.model(), self.main, "main", &self.interface);
        if self.stage == Stage::Fragment {
            self.mode(ExecutionMode::OriginUpperLeft, &[]);
        }
        self.builder.module().assemble()
    }
}

/// AmberScript's `PASSTHROUGH` vertex shader.
pub(crate) fn passthrough() -> Vec<u32> {
    let mut stage = StageBuilder::new(Stage::Vertex);
    stage.pass_position();
    stage.finish()
}

pub(crate) fn empty_fragment() -> Vec<u32> {
    StageBuilder::new(Stage::Fragment).finish()
}
