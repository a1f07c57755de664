//! The rules for what one stage of a pipeline passes to the next: 07754 and 08743, and the section
//! "Interface Matching". A linker may crash on stages that do not match.

use spirv::StorageClass;
use spvfuzz_ir::{Id, Module, TypeKind};

use super::Rule;
use crate::reflect::{Interface, Slot, Varying, element_type};
use crate::{Job, Pipeline, Stage};

struct Linked {
    module: Module,
    stage: Stage,
    interface: Interface,
}

impl Linked {
    fn describe(&self, varying: &Varying) -> (Option<String>, Vec<Slot>) {
        let ty = element_type(&self.module, self.stage, varying.variable);
        let slots = varying.slots.iter().map(|&slot| Slot { flat: false, ..slot });
        (ty.map(|ty| self.outline(ty)), slots.collect())
    }

    /// Text that is equal for equivalent types, in any module.
    fn outline(&self, ty: Id) -> String {
        let (module, count) = (&self.module, self.module.part_count(ty));
        match (module.type_kind(ty), module.part_type(ty, 0)) {
            (TypeKind::Struct, _) => {
                format!("{:?}", Vec::from_iter(module.members(ty).map(|own| self.outline(own))))
            }
            (_, Some(part)) => format!("{count:?} of {}", self.outline(part)),
            (scalar, None) => format!("{scalar:?}"),
        }
    }

    fn payload(&self) -> Option<String> {
        let variables = self.module.entry_points().flat_map(|entry| entry.interface);
        let mut pointees = variables.filter_map(|id| self.module.pointee(id));
        let (_, ty) = pointees.find(|own| own.0 == StorageClass::TaskPayloadWorkgroupEXT)?;
        Some(self.outline(ty))
    }
}

/// None of them is certain, since a feature allows an input with fewer components than its output.
pub fn broken_links(job: &Job, pipeline: &Pipeline) -> Vec<Rule> {
    let mut stages = Vec::from_iter(pipeline.stages.iter().filter_map(|own| {
        let module = Module::from_words(&job.shaders[own.shader].words).ok()?;
        let interface =
            Interface::of(&module, own.stage, &own.entry_point, &own.specialization).ok()?;
        Some(Linked { module, stage: own.stage, interface })
    }));
    stages.sort_by_key(|own| (own.stage == Stage::Fragment, own.stage));
    let broken = stages.iter().zip(stages.iter().skip(1)).flat_map(|(from, to)| {
        let outputs = Vec::from_iter(from.interface.outputs.iter().map(|own| from.describe(own)));
        let (given, taken) = (&from.interface.built_in_blocks[1], &to.interface.built_in_blocks[0]);
        [
            (
                to.interface.inputs.iter().all(|own| outputs.contains(&to.describe(own))),
                "an input must match an output of the stage before",
            ),
            (
                taken.is_empty() || taken == given || to.stage == Stage::Fragment,
                "a block of built-ins must match that of the stage before",
            ),
            (
                to.payload().is_none_or(|own| from.payload() == Some(own)),
                "a mesh shader's payload must match that of its task shader",
            ),
        ]
    });
    broken.filter(|(holds, _)| !holds).map(|(_, text)| Rule { text, is_certain: false }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::amber;

    #[test]
    fn an_input_needs_an_output_of_its_very_type() {
        let broken = |output: &str, input: &str| {
            let script = format!(
                "#!amber
                SHADER vertex first GLSL\n#version 450\n{output}; void main() {{}}\nEND
                SHADER fragment second GLSL\n#version 450\n{input}; void main() {{}}\nEND
                IMAGE color FORMAT R8_UNORM DIM_2D WIDTH 1 HEIGHT 1 FILL 0
                PIPELINE graphics pipeline\nATTACH first\nATTACH second\nFRAMEBUFFER_SIZE 1 1
                BIND BUFFER color AS color LOCATION 0\nEND\n"
            );
            let job = amber::parse(&script, "".as_ref()).unwrap();
            broken_links(&job, &job.pipelines[0]).len()
        };
        let output = "layout(location = 1) out vec2 passed[2]";
        assert_eq!(broken(output, "layout(location = 1) flat in vec2 passed[2]"), 0);
        assert_eq!(broken(output, "const int unread = 0"), 0);
        for input in ["1) in vec2 passed[1]", "1) in vec2 passed", "2) in vec2 passed[2]"] {
            assert_eq!(broken(output, &format!("layout(location = {input}")), 1, "{input}");
        }
    }
}
