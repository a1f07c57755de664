//! Shaders that the tool makes to complete a graphics pipeline. They need no external tool.

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Operand};
use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel,
    FunctionControl, MemoryModel, StorageClass,
};

/// A SPIR-V 1.0 module with one entry point, `main`, and one block.
pub(crate) struct StageBuilder {
    pub builder: Builder,
    interface: Vec<u32>,
    main: u32,
}

pub(crate) const IN_BLOCK: &str = "main's block stays open until the module is finished";

impl StageBuilder {
    pub fn new() -> Self {
        let mut builder = Builder::new();
        builder.set_version(1, 0);
        builder.capability(Capability::Shader);
        builder.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
        let void = builder.type_void();
        let signature = builder.type_function(void, []);
        let main = builder.begin_function(void, None, FunctionControl::NONE, signature);
        let main = main.and_then(|main| builder.begin_block(None).map(|_| main));
        Self { builder, interface: Vec::new(), main: main.expect("no function is open yet") }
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

    /// A new output that is given a value.
    pub fn output(&mut self, ty: u32, value: u32) -> u32 {
        let variable = self.variable(StorageClass::Output, ty);
        self.builder.store(variable, value, None, []).expect(IN_BLOCK);
        variable
    }

    /// Passes location 0 on as the position.
    pub fn pass_position(&mut self) {
        let float = self.builder.type_float(32, None);
        let vec4 = self.builder.type_vector(float, 4);
        let value = self.attribute(0, vec4);
        let position = self.output(vec4, value);
        self.builder.decorate(position, Decoration::BuiltIn, [Operand::BuiltIn(BuiltIn::Position)]);
    }

    pub fn finish(mut self, model: ExecutionModel) -> Vec<u32> {
        self.builder.ret().and_then(|()| self.builder.end_function()).expect(IN_BLOCK);
        self.builder.entry_point(model, self.main, "main", &self.interface);
        if model == ExecutionModel::Fragment {
            self.builder.execution_mode(self.main, ExecutionMode::OriginUpperLeft, []);
        }
        self.builder.module().assemble()
    }
}

/// AmberScript's `PASSTHROUGH` vertex shader.
pub(crate) fn passthrough() -> Vec<u32> {
    let mut stage = StageBuilder::new();
    stage.pass_position();
    stage.finish(ExecutionModel::Vertex)
}

pub(crate) fn empty_fragment() -> Vec<u32> {
    StageBuilder::new().finish(ExecutionModel::Fragment)
}
