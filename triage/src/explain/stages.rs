//! Describes the stages of a reduced pipeline, and what passes between them.
//!
//! A fault in a vertex shader, or in linking it, shows in the fragment shader as a wrong load of a
//! varying. That load alone would give all such bugs one key.

use std::collections::BTreeSet;

use spvfuzz_harness::runner::Case;
use spvfuzz_ir::spirv::{BuiltIn, Decoration, StorageClass};
use spvfuzz_ir::{Id, Module, Op, Section, TypeKind};
use spvfuzz_job::reflect::{Interface, is_varying, used_built_ins};
use spvfuzz_job::{Job, Stage};

use crate::cause::{Condition, attributes, opcodes};
use crate::subject::without_placing;

const OTHER_STAGE: &str = "in other stage";

/// A plain load or store of one of these takes code of its own in a driver.
const TELLING: [BuiltIn; 10] = [
    BuiltIn::ClipDistance,
    BuiltIn::CullDistance,
    BuiltIn::CullPrimitiveEXT,
    BuiltIn::FragDepth,
    BuiltIn::FragStencilRefEXT,
    BuiltIn::FrontFacing,
    BuiltIn::HelperInvocation,
    BuiltIn::SampleId,
    BuiltIn::SampleMask,
    BuiltIn::SamplePosition,
];

/// The stages that not every pipeline has, and the telling built-ins that any stage uses.
fn interfaces(job: &Job) -> BTreeSet<Condition> {
    let mut names = Vec::new();
    for own in job.stages_in_use().filter(|own| !job.shaders[own.shader].generated) {
        let is_usual = matches!(own.stage, Stage::Compute | Stage::Vertex | Stage::Fragment);
        names.extend((!is_usual).then(|| format!("{} shader", own.stage.extension())));
        let Ok(module) = Module::from_words(&job.shaders[own.shader].words) else { continue };
        let interface = Interface::of(&module, own.stage, &own.entry_point, &own.specialization);
        let Ok(interface) = interface else { continue };
        let used = [StorageClass::Input, StorageClass::Output]
            .map(|class| used_built_ins(&module, own.stage, &interface, class));
        let telling = used.into_iter().flatten().filter(|it| TELLING.contains(it));
        names.extend(telling.map(|it| format!("{it:?}")));
    }
    names.into_iter().map(Condition::from).collect()
}

/// What is left in the job's other shaders: their instructions, and their varyings.
pub fn outline(case: &Case) -> BTreeSet<Condition> {
    let shaders = case.job.stages_in_use().map(|own| own.shader);
    let others = shaders.filter(|&own| own != case.shader && !case.job.shaders[own].generated);
    let mut found = interfaces(&case.job);
    for module in others.filter_map(|own| without_placing(case, own)) {
        for inst in attributes::subjects(&module).filter(|&it| opcodes::is_unusual(module[it].op)) {
            let mut described = attributes::of_types(&module, inst);
            described.insert(OTHER_STAGE.to_owned());
            found.insert(Condition::new(opcodes::name(&module, inst), described));
        }
        let variables = module.section_insts(Section::Globals).filter(|it| it.op == Op::Variable);
        found.extend(variables.filter_map(|it| varying(&module, it.result?)));
    }
    found
}

fn varying(module: &Module, variable: Id) -> Option<Condition> {
    let (_, ty) =
        module.pointee(variable).filter(|_| is_varying(module, variable, StorageClass::Output))?;
    let decorations = module.decorations(variable).chain(module.member_decorations(ty, 0));
    let decorations = decorations.filter(|it| it.0 != Decoration::Location);
    let mut described =
        BTreeSet::from_iter(decorations.map(|(it, _)| format!("{it:?}").to_lowercase()));
    described.extend(match (module.type_kind(ty), module.lane_kind(ty)) {
        (TypeKind::Array { .. }, _) => Some("array".to_owned()),
        (TypeKind::Struct, _) => Some("struct".to_owned()),
        (TypeKind::Matrix { .. }, _) => Some("matrix".to_owned()),
        (_, TypeKind::Int { width, .. }) => Some(format!("int{width}")),
        (_, TypeKind::Float { width }) => Some(format!("float{width}")),
        _ => None,
    });
    Some(Condition::new("varying".to_owned(), described))
}

#[cfg(test)]
mod tests {
    use spvfuzz_job::amber;

    use super::*;

    #[test]
    fn vertex_shaders_that_differ_have_different_outlines() {
        let outline_of = |varying: &str, value: &str| {
            let script = format!(
                "#!amber
                SHADER vertex first GLSL\n#version 450
                layout(location = 0) in vec4 place;
                layout(location = 0) {varying} passed;
                void main() {{ gl_Position = floor(place); passed = {value}; }}\nEND
                SHADER fragment second GLSL\n#version 450
                void main() {{}}\nEND
                IMAGE color FORMAT R8_UNORM DIM_2D WIDTH 1 HEIGHT 1 FILL 0
                PIPELINE graphics pipeline\nATTACH first\nATTACH second\nFRAMEBUFFER_SIZE 1 1
                BIND BUFFER color AS color LOCATION 0\nEND
                RUN pipeline DRAW_RECT POS 0 0 SIZE 1 1\n"
            );
            let job = amber::parse(&script, "".as_ref()).unwrap();
            Vec::from_iter(outline(&Case { job, shader: 1 }).into_iter().map(String::from))
        };
        assert_eq!(
            outline_of("out float", "abs(place.x)"),
            ["FAbs(in other stage)", "varying(float32)"]
        );
        assert_eq!(outline_of("flat out int", "1"), ["varying(flat, int32)"]);
        let with_built_in = outline_of("out float", "gl_CullDistance[0] = 1");
        assert_eq!(with_built_in, ["CullDistance", "varying(float32)"]);
    }
}
