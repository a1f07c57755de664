//! What a job's shaders output that the job never reads back.
//!
//! An output that no later stage reads and no attachment holds is computed and lost, and a report must
//! not count it as compared.

use std::collections::BTreeSet;

use spirv::{BuiltIn, Decoration, ExecutionMode, StorageClass};
use spvfuzz_ir::Module;

use crate::amber::keywords::Keyword;
use crate::reflect::{Interface, Slot, Varying, depends_on_samples, used_built_ins};
use crate::synth::SAMPLES;
use crate::{Command, Draw, Graphics, Job, Stage, Topology};

const WORD_BYTES: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unobserved {
    names: BTreeSet<String>,
    /// An estimate over all input sets, for draws that cover the whole framebuffer.
    bytes: usize,
    /// Whether some fragment shader tells a pixel's samples apart.
    depends_on_samples: bool,
}

/// One stage of a draw.
struct Reflected {
    stage: Stage,
    module: Module,
    interface: Interface,
    is_generated: bool,
}

impl Unobserved {
    pub fn of(job: &Job) -> Self {
        let mut unobserved = Self::default();
        for (index, pipeline) in job.pipelines.iter().enumerate() {
            let draws = job.commands.iter().filter_map(|command| match *command {
                Command::Draw { pipeline, draw } if pipeline == index => Some(draw),
                _ => None,
            });
            let (Some(draw), Some(graphics)) =
                (draws.max_by_key(|&own| vertex_count(own)), &pipeline.graphics)
            else {
                continue;
            };
            let mut stages = Vec::from_iter(pipeline.stages.iter().filter_map(|own| {
                let shader = &job.shaders[own.shader];
                let module = Module::from_words(&shader.words).ok()?;
                let interface =
                    Interface::of(&module, own.stage, &own.entry_point, &own.specialization)
                        .ok()?;
                Some(Reflected {
                    stage: own.stage,
                    module,
                    interface,
                    is_generated: shader.generated,
                })
            }));
            stages.sort_by_key(|own| own.stage.rank());
            let pairs = stages.iter().zip(stages.iter().skip(1));
            for (own, next) in pairs.filter(|(own, _)| !own.is_generated) {
                unobserved.add_outputs(own, next, draw);
            }
            if let Some(fragment) = stages.last().filter(|own| own.stage == Stage::Fragment) {
                unobserved.add_fragment_outputs(fragment, graphics, job.samples_in(graphics));
            }
        }
        unobserved.bytes *= job.input_count();
        unobserved
    }

    /// How many bytes the shaders output in all, if `observed` of them are read back.
    pub fn total_bytes(&self, observed: usize) -> usize {
        observed * if self.depends_on_samples { SAMPLES as usize } else { 1 } + self.bytes
    }

    /// What to tell the user, if anything is left out.
    pub fn note(&self) -> Option<String> {
        let names = Vec::from_iter(self.names.iter().map(String::as_str)).join(", ");
        let outputs = (!names.is_empty())
            .then(|| format!("these outputs are not read back, so they are not compared: {names}"));
        let samples = self.depends_on_samples.then(|| {
            "it depends on the samples of a pixel, and only one sample was used".to_owned()
        });
        outputs.into_iter().chain(samples).reduce(|one, other| format!("{one}; {other}"))
    }

    fn add(&mut self, name: String, words: usize) {
        self.names.insert(name);
        self.bytes += words * WORD_BYTES;
    }

    fn add_outputs(&mut self, own: &Reflected, next: &Reflected, draw: Draw) {
        let (Reflected { stage, module, interface, .. }, count) = (own, vertex_count(draw));
        let mut modes = module.execution_modes(interface.functions[0]);
        let has_points = draw.topology() == Some(Topology::PointList)
            || modes.any(|(mode, _)| {
                matches!(mode, ExecutionMode::PointMode | ExecutionMode::OutputPoints)
            });
        let read = used_built_ins(&next.module, next.stage, &next.interface, StorageClass::Input);
        for built_in in used_built_ins(module, *stage, interface, StorageClass::Output) {
            let is_lost = match built_in {
                BuiltIn::PointSize => !has_points,
                BuiltIn::ClipDistance | BuiltIn::CullDistance | BuiltIn::PrimitiveId => true,
                _ => false,
            };
            if is_lost && !read.contains(&built_in) {
                self.add(format!("{built_in:?}"), count);
            }
        }
        for slot in used_slots(&interface.outputs) {
            if !used_slots(&next.interface.inputs).any(|input| input.location == slot.location) {
                let name = format!("{} output {}", stage.word().replace('_', " "), slot.location);
                self.add(name, slot.lanes as usize * count);
            }
        }
    }

    fn add_fragment_outputs(&mut self, fragment: &Reflected, graphics: &Graphics, samples: u32) {
        let Reflected { module, interface, .. } = fragment;
        let pixels = graphics.framebuffer[0] as usize * graphics.framebuffer[1] as usize;
        let state = &graphics.state;
        for built_in in used_built_ins(module, Stage::Fragment, interface, StorageClass::Output) {
            let is_held = match built_in {
                BuiltIn::FragDepth => {
                    graphics.depth.is_some() && state.depth.tests && state.depth.writes
                }
                BuiltIn::FragStencilRefEXT => graphics.stencil.is_some() && state.has_stencil_test,
                _ => samples > 1,
            };
            if !is_held {
                self.add(format!("{built_in:?}"), pixels);
            }
        }
        for output in interface.outputs.iter().filter(|output| output.used) {
            // An output with an index of 1 is only a factor for blending.
            let is_factor = module.decoration_value(output.variable, Decoration::Index) == Some(1);
            for slot in &output.slots {
                if is_factor && !state.has_second_source()
                    || graphics.color.iter().all(|color| color.location != slot.location)
                {
                    self.add(
                        format!("colour output {}", slot.location),
                        slot.lanes as usize * pixels,
                    );
                }
            }
        }
        self.depends_on_samples |= samples == 1 && depends_on_samples(module, interface);
    }
}

fn used_slots(varyings: &[Varying]) -> impl Iterator<Item = &Slot> {
    varyings.iter().filter(|varying| varying.used).flat_map(|varying| &varying.slots)
}

fn vertex_count(draw: Draw) -> usize {
    match draw {
        Draw::Rect { .. } => 4,
        Draw::Mesh { groups } => {
            groups.iter().fold(3, |all, &axis| all.saturating_mul(axis as usize))
        }
        Draw::Grid { cells: [columns, rows], .. } => 6 * columns as usize * rows as usize,
        Draw::Arrays { count, instances, .. } => count as usize * instances as usize,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The note, and the share of the output that is read back if a `vec4` of each pixel is.
    fn of(vertex: &str, fragment: &str, more: &str) -> (String, f64) {
        let script = format!(
            "#!amber
            SHADER vertex v GLSL\n#version 450\nvoid main() {{ gl_Position = vec4(1); {vertex} }}\nEND
            SHADER fragment f GLSL\n#version 450\nlayout(location = 0) out vec4 color;
            void main() {{ color = vec4(1); {fragment} }}\nEND
            BUFFER depth FORMAT D32_SFLOAT
            PIPELINE graphics p\nATTACH v\nATTACH f\nFRAMEBUFFER_SIZE 4 4\n{more}\nEND
            RUN p DRAW_RECT POS 0 0 SIZE 4 4"
        );
        let unobserved = Unobserved::of(&crate::amber::parse(&script, "".as_ref()).unwrap());
        (unobserved.note().unwrap_or_default(), 256.0 / unobserved.total_bytes(256) as f64)
    }

    #[test]
    fn what_is_not_read_back_is_counted_and_named() {
        assert_eq!(of("", "color = gl_FragCoord;", ""), (String::new(), 1.0));
        let (note, share) = of("", "gl_FragDepth = 0.5;", "");
        assert!(note.ends_with("FragDepth") && share == 0.8, "{note}: {share}");
        let depth = "BIND BUFFER depth AS depth_stencil\nDEPTH\nTEST on\nWRITE on\nEND";
        assert_eq!(of("", "gl_FragDepth = 0.5;", depth), (String::new(), 1.0));
        let (note, share) = of("", "color = vec4(gl_SampleID);", "");
        assert!(note.contains("one sample") && share == 0.25, "{note}: {share}");
        let (note, share) = of("gl_PointSize = 2;", "", "");
        assert!(note.ends_with(": PointSize") && share < 1.0, "{note}: {share}");
    }
}
