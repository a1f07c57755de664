//! What Vulkan requires of a shader stage, and `spirv-val` does not check in every version.
//!
//! A driver may crash on a shader that breaks one of these rules, and that is no bug. So a device is
//! never given such a shader, and a reducer must not make one. The numbers in the comments are those
//! of Vulkan's valid-usage statements. Limits that depend on the device are checked with the device.

mod links;

pub use links::broken_links;
use spirv::{BuiltIn, Capability, ExecutionMode as Mode, ExecutionModel, Op, StorageClass};
use spvfuzz_ir::{Inst, Module, Section};

use crate::reflect::{Interface, element_type, used_built_ins};
use crate::{Job, PipelineStage, Stage, Topology};

/// A pipeline's tessellation stages have to give one mode of each group between them.
pub const TESSELLATION_MODES: [&[Mode]; 3] = [
    &[Mode::Triangles, Mode::Quads, Mode::Isolines],
    &[Mode::SpacingEqual, Mode::SpacingFractionalEven, Mode::SpacingFractionalOdd],
    &[Mode::VertexOrderCw, Mode::VertexOrderCcw],
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub text: &'static str,
    /// Unset if a shader that seems to break the rule may still be valid, because of another stage,
    /// a feature of the device or the paths that really run. A reducer keeps to those rules too.
    pub is_certain: bool,
}

/// The rules that any stage or pipeline of a job breaks. A reduced job may break only those that the job it came
/// from breaks.
pub fn broken_by(job: &Job) -> Vec<Rule> {
    let stages = job.pipelines.iter().flat_map(|pipeline| &pipeline.stages);
    let each = stages.filter(|stage| !job.shaders[stage.shader].generated).filter_map(|stage| {
        Some(broken_rules(&Module::from_words(&job.shaders[stage.shader].words).ok()?, stage))
    });
    let links = job.pipelines.iter().filter(|pipeline| pipeline.stages.len() > 1);
    each.chain(links.map(|pipeline| broken_links(job, pipeline))).flatten().collect()
}

/// The rules that an entry point breaks. There are none if the module has no such entry point.
pub fn broken_rules(module: &Module, stage: &PipelineStage) -> Vec<Rule> {
    let interface = Interface::of(module, stage.stage, &stage.entry_point, &stage.specialization);
    let (Ok(interface), Some(entry)) = (interface, stage.entry_in(module)) else {
        return Vec::new();
    };
    let mut shader = Shader { module, stage: stage.stage, interface, broken: Vec::new() };
    match stage.stage {
        Stage::TessellationControl | Stage::TessellationEvaluation => shader.tessellation(),
        Stage::Geometry => shader.geometry(),
        Stage::Fragment => shader.fragment(),
        Stage::Task if entry.model == Some(ExecutionModel::TaskEXT) => shader.task(),
        Stage::Mesh => shader.mesh(entry.model == Some(ExecutionModel::MeshEXT)),
        _ => {}
    }
    if stage.stage.has_workgroups() {
        shader.workgroups();
    }
    shader.built_ins();
    shader.broken
}

struct Shader<'a> {
    module: &'a Module,
    stage: Stage,
    interface: Interface,
    broken: Vec<Rule>,
}

impl Shader<'_> {
    fn must(&mut self, holds: bool, text: &'static str) {
        self.broken.extend((!holds).then_some(Rule { text, is_certain: true }));
    }

    fn should(&mut self, holds: bool, text: &'static str) {
        self.broken.extend((!holds).then_some(Rule { text, is_certain: false }));
    }

    /// How many of these modes the entry point has.
    fn count(&self, modes: &[Mode]) -> usize {
        modes.iter().filter(|&&mode| self.number(mode).is_some()).count()
    }

    /// The operand of a mode, or 0 if it takes none.
    fn number(&self, wanted: Mode) -> Option<u32> {
        let mut modes = self.module.execution_modes(self.interface.functions[0]);
        let (_, operands) = modes.find(|&(mode, _)| mode == wanted)?;
        Some(operands.first().map_or(0, |operand| operand.word()))
    }

    fn has(&self, test: impl Fn(&Inst) -> bool) -> bool {
        self.module.function_reaches(self.interface.functions[0], test)
    }

    fn uses(&self, class: StorageClass, built_in: BuiltIn) -> bool {
        used_built_ins(self.module, self.stage, &self.interface, class).contains(&built_in)
    }

    /// Whether each array that has an element for each vertex or primitive has one of these lengths.
    fn has_arrays_of(&self, class: StorageClass, lengths: &[Option<u32>]) -> bool {
        let module = self.module;
        let entry = module.entry_points().find(|own| own.function == self.interface.functions[0]);
        let variables = entry.into_iter().flat_map(|own| own.interface);
        let mut types = variables.filter_map(|id| module.pointee(id).filter(|own| own.0 == class));
        types.all(|(_, ty)| {
            module.op_of(ty) != Some(Op::TypeArray) || lengths.contains(&module.part_count(ty))
        })
    }

    /// 00713, 00732 and 00734, and the table of modes in the chapter "Tessellation".
    fn tessellation(&mut self) {
        let texts = [
            "a tessellation stage must give one subdivision mode",
            "a tessellation stage must give one spacing",
            "a tessellation stage must give one vertex order",
        ];
        for (group, text) in TESSELLATION_MODES.into_iter().zip(texts) {
            self.must(self.count(group) <= 1, text);
            self.should(self.count(group) >= 1, text);
        }
        let size = self.number(Mode::OutputVertices);
        self.must(size != Some(0), "a patch must have at least one vertex");
        self.should(size.is_some(), "a tessellation stage must give the size of a patch");
        // GLSL and HLSL cannot say anything else, so compilers rely on it.
        let (module, stage) = (self.module, self.stage);
        let writes_other_vertex = |inst: &Inst| {
            let Some(pointer) = inst.id(0).filter(|_| inst.op == Op::Store) else { return false };
            let (root, path) = module.pointer_path(pointer);
            let is_arrayed = module.pointee(root).is_some_and(|(class, ty)| {
                class == StorageClass::Output && element_type(module, stage, root) != Some(ty)
            });
            let source = path.first().and_then(|&index| module.def(index)?.id(0));
            is_arrayed && source.and_then(|id| module.built_in(id)) != Some(BuiltIn::InvocationId)
        };
        self.should(
            !self.has(writes_other_vertex),
            "a control shader must write only the vertex of its InvocationId",
        );
    }

    /// 00714, 00715 and 00738.
    fn geometry(&mut self) {
        use Mode::*;
        self.must(
            self.number(OutputVertices) > Some(0),
            "a geometry shader must have an OutputVertices mode of at least 1",
        );
        self.must(
            self.number(Invocations) > Some(0),
            "a geometry shader must have an Invocations mode of at least 1",
        );
        let inputs =
            [InputPoints, InputLines, InputLinesAdjacency, Triangles, InputTrianglesAdjacency];
        self.must(
            self.count(&inputs) == 1
                && self.count(&[OutputPoints, OutputLineStrip, OutputTriangleStrip]) == 1,
            "a geometry shader must have one input primitive and one output primitive",
        );
        let mut sizes = inputs.into_iter().filter(|&mode| self.number(mode).is_some());
        let size = sizes.find_map(Topology::feeding).and_then(Topology::vertices);
        self.should(
            self.has_arrays_of(StorageClass::Input, &[size]),
            "the inputs of a geometry shader must have the size of its primitive",
        );
    }

    /// 04216, and the description of `FragStencilRefEXT`.
    fn fragment(&mut self) {
        self.should(
            self.count(&[Mode::DepthReplacing]) == 1
                || !self.uses(StorageClass::Output, BuiltIn::FragDepth),
            "a shader that writes FragDepth must have the DepthReplacing mode",
        );
        self.should(
            self.count(&[Mode::StencilRefReplacingEXT]) == 1
                || !self.uses(StorageClass::Output, BuiltIn::FragStencilRefEXT),
            "a shader that writes FragStencilRefEXT must have the StencilRefReplacingEXT mode",
        );
    }

    /// 07117. The instruction ends the shader, so a path that returns has not run it.
    fn task(&mut self) {
        let (module, main) = (self.module, self.interface.functions[0]);
        let returns = module.function(main).blocks().iter().any(|&label| {
            module.cfg(main).is_reachable(label) && module[module.terminator(label)].is_return()
        });
        self.should(!returns, "a task shader must not return without OpEmitMeshTasksEXT");
        self.should(
            self.has(|inst| inst.op == Op::EmitMeshTasksEXT),
            "a task shader must have an OpEmitMeshTasksEXT",
        );
    }

    /// 07107 and 07330 to 07333, and the chapter "Mesh Shading".
    fn mesh(&mut self, is_ext: bool) {
        use Mode::*;
        let most = [OutputVertices, OutputPrimitivesEXT].map(|mode| self.number(mode));
        self.must(
            most.iter().all(|count| count.is_some_and(|count| count > 0 || !is_ext)),
            "a mesh shader must have OutputVertices and OutputPrimitivesEXT modes of at least 1",
        );
        self.must(
            self.count(&[OutputPoints, OutputLinesEXT, OutputTrianglesEXT]) == 1,
            "a mesh shader must have one output primitive",
        );
        if !is_ext {
            return;
        }
        self.should(
            self.has_arrays_of(StorageClass::Output, &most),
            "the outputs of a mesh shader must have the sizes that its modes give",
        );
        let module = self.module;
        let on_output = |inst: &Inst, op| {
            let pointer = inst.id(0).filter(|_| inst.op == op).and_then(|id| module.pointee(id));
            pointer.is_some_and(|(class, _)| class == StorageClass::Output)
        };
        self.should(
            !self.has(|inst| on_output(inst, Op::Load)),
            "a mesh shader must not read its outputs",
        );
        self.should(
            self.has(|inst| inst.op == Op::SetMeshOutputsEXT)
                || !self.has(|inst| on_output(inst, Op::Store)),
            "a mesh shader that writes outputs must have an OpSetMeshOutputsEXT",
        );
        let is_over = |inst: &Inst| {
            inst.op == Op::SetMeshOutputsEXT
                && inst.ids().zip(most).any(|(count, most)| module.constant_u32(count) > most)
        };
        self.should(!self.has(is_over), "OpSetMeshOutputsEXT must keep within the execution modes");
    }

    /// 10685, 10151 and 10152.
    fn workgroups(&mut self) {
        let size = self.interface.workgroup_size;
        let is_size = |id| self.module.built_in(id) == Some(BuiltIn::WorkgroupSize);
        let has_constant =
            self.module.section_insts(Section::Globals).any(|it| it.result.is_some_and(is_size));
        self.must(
            has_constant || self.count(&[Mode::LocalSize, Mode::LocalSizeId]) > 0,
            "a compute, task or mesh shader must give the size of its workgroups",
        );
        let Some([x, y, z]) = size else { return };
        self.must(
            self.count(&[Mode::DerivativeGroupQuadsKHR]) == 0
                || (x.is_multiple_of(2) && y.is_multiple_of(2)),
            "DerivativeGroupQuadsKHR needs workgroups whose width and height are even",
        );
        self.must(
            self.count(&[Mode::DerivativeGroupLinearKHR]) == 0
                || x.wrapping_mul(y).wrapping_mul(z).is_multiple_of(4),
            "DerivativeGroupLinearKHR needs workgroups whose size is a multiple of 4",
        );
    }

    /// 07723, 08776 and 09218. The validator also lets a block declare these built-ins without their
    /// capabilities, and does not look at whether they are used.
    fn built_ins(&mut self) {
        self.should(
            self.count(&[Mode::PointMode, Mode::OutputPoints]) == 0
                || self.uses(StorageClass::Output, BuiltIn::PointSize),
            "a shader that makes points must write PointSize",
        );
        let for_point_size = match self.stage {
            Stage::Geometry => Some(Capability::GeometryPointSize),
            Stage::TessellationControl | Stage::TessellationEvaluation => {
                Some(Capability::TessellationPointSize)
            }
            _ => None,
        };
        let needs = [
            (BuiltIn::PointSize, for_point_size, "PointSize needs a capability in this stage"),
            (
                BuiltIn::ClipDistance,
                Some(Capability::ClipDistance),
                "ClipDistance needs its capability",
            ),
            (
                BuiltIn::CullDistance,
                Some(Capability::CullDistance),
                "CullDistance needs its capability",
            ),
        ];
        let used = [StorageClass::Input, StorageClass::Output]
            .map(|class| used_built_ins(self.module, self.stage, &self.interface, class));
        for (built_in, capability, text) in needs {
            let is_allowed = capability.is_none_or(|own| self.module.has_capability(own));
            self.should(is_allowed || !used.iter().any(|own| own.contains(&built_in)), text);
        }
    }
}

#[cfg(test)]
mod tests {
    use spvfuzz_ir::Version;

    use super::*;
    use crate::tools;

    /// Taking any one of `lines` out of the shader's assembly has to break one more rule.
    fn needs(stage: Stage, glsl: &str, lines: &[&str]) {
        let version = Some(Version(1, 4));
        let words = tools::compile_glsl(&format!("#version 460\n{glsl}"), stage, version).unwrap();
        let broken = |words: &[u32]| {
            broken_rules(&Module::from_words(words).unwrap(), &PipelineStage::new(stage, 0))
        };
        let (before, text) = (broken(&words), tools::disassemble(&words).unwrap());
        assert!(before.iter().all(|rule| !rule.is_certain), "{before:?}");
        for line in lines {
            let kept = Vec::from_iter(text.lines().filter(|own| !own.contains(line)));
            let after = broken(&tools::assemble(&kept.join("\n"), version).unwrap());
            assert!(after.iter().any(|rule| !before.contains(rule)), "{line}: {after:?}");
        }
    }

    #[test]
    fn a_geometry_shader_needs_its_modes_and_capabilities() {
        let glsl = "layout(points) in; layout(points, max_vertices = 1) out;
            void main() { gl_PointSize = 2; gl_ClipDistance[0] = 1; EmitVertex(); }";
        let lines = [
            " Invocations ",
            " OutputVertices ",
            " InputPoints",
            " OutputPoints",
            "Capability GeometryPointSize",
            "Capability ClipDistance",
        ];
        needs(Stage::Geometry, glsl, &lines);
    }

    #[test]
    fn tessellation_shaders_need_the_modes_that_they_have() {
        let glsl = "layout(vertices = 4) out; void main() {}";
        needs(Stage::TessellationControl, glsl, &[" OutputVertices "]);
        let glsl = "layout(quads, point_mode) in; void main() { gl_PointSize = 1; }";
        needs(
            Stage::TessellationEvaluation,
            glsl,
            &[" Quads", " Spacing", " VertexOrder", "OpStore"],
        );
    }

    #[test]
    fn mesh_and_compute_shaders_need_their_sizes() {
        let glsl = "#extension GL_EXT_mesh_shader : require
            layout(triangles, max_vertices = 3, max_primitives = 1) out;
            void main() { SetMeshOutputsEXT(3, 1); gl_MeshVerticesEXT[0].gl_Position = vec4(1); }";
        let lines =
            [" OutputVertices ", " OutputPrimitives", " OutputTriangles", "OpSetMeshOutputs"];
        needs(Stage::Mesh, glsl, &lines);
        needs(Stage::Compute, "void main() {}", &[" LocalSize "]);
    }

    #[test]
    fn arrays_of_vertices_keep_their_sizes() {
        let mesh = "#extension GL_EXT_mesh_shader : require
            layout(triangles, max_vertices = 6, max_primitives = 1) out;
            void main() { SetMeshOutputsEXT(3, 1); gl_MeshVerticesEXT[0].gl_Position = vec4(1); }";
        let geometry = "layout(triangles_adjacency) in; layout(line_strip, max_vertices = 1) out;
            void main() { gl_Position = gl_in[0].gl_Position; }";
        for (stage, glsl) in [(Stage::Mesh, mesh), (Stage::Geometry, geometry)] {
            let version = Some(Version(1, 4));
            let words = tools::compile_glsl(&format!("#version 460\n{glsl}"), stage, version);
            let text = tools::disassemble(&words.unwrap()).unwrap();
            let broken = [6, 5].map(|length| {
                let text = text.replace("%uint 6", &format!("%uint {length}"));
                let module = Module::from_words(&tools::assemble(&text, version).unwrap());
                broken_rules(&module.unwrap(), &PipelineStage::new(stage, 0)).len()
            });
            assert_eq!(broken, [0, 1], "{stage:?}");
        }
    }

    #[test]
    fn a_control_shader_writes_only_its_own_vertex() {
        let glsl = "#version 460\nlayout(vertices = 4) out; layout(location = 0) out int n[];
            void main() { n[gl_InvocationID] = gl_PrimitiveID; }";
        let stage = Stage::TessellationControl;
        let text = tools::disassemble(&tools::compile_glsl(glsl, stage, None).unwrap()).unwrap();
        let broken = ["%gl_InvocationID", "%gl_PrimitiveID"].map(|index| {
            let text = text.replace("Load %int %gl_InvocationID", &format!("Load %int {index}"));
            let module = Module::from_words(&tools::assemble(&text, None).unwrap()).unwrap();
            broken_rules(&module, &PipelineStage::new(stage, 0)).len()
        });
        assert_eq!(broken[1], broken[0] + 1);
    }

    #[test]
    fn a_shader_that_writes_depth_has_to_say_so() {
        needs(Stage::Fragment, "void main() { gl_FragDepth = 0.5; }", &["DepthReplacing"]);
    }
}
