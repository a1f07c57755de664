//! What a job's shaders output that the job never reads back.
//!
//! A draw has colour attachments only, with one sample for each pixel. A shader's other outputs are
//! computed and lost, and a report must not count them as compared.

use std::collections::BTreeSet;

use spirv::{BuiltIn, Decoration, GlslStd450Op, StorageClass};
use spvfuzz_ir::Module;

use crate::reflect::{Interface, Slot, Varying, has_anywhere, used_built_ins};
use crate::{Command, Draw, Graphics, Job, Stage};

/// Every Vulkan device can draw with this many samples.
const SAMPLES: usize = 4;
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
    module: Module,
    interface: Interface,
    is_generated: bool,
}

impl Unobserved {
    pub fn of(job: &Job) -> Self {
        let mut unobserved = Self::default();
        for (index, pipeline) in job.pipelines.iter().enumerate() {
            let draws = job.commands.iter().filter_map(|command| match *command {
                Command::Draw { pipeline, draw } if pipeline == index => Some(vertex_count(draw)),
                _ => None,
            });
            let (Some(vertices), Some(graphics)) = (draws.max(), &pipeline.graphics) else {
                continue;
            };
            let [vertex, fragment] = [Stage::Vertex, Stage::Fragment].map(|wanted| {
                let stage = pipeline.stages.iter().find(|own| own.stage == wanted)?;
                let shader = &job.shaders[stage.shader];
                let module = Module::from_words(&shader.words).ok()?;
                let interface =
                    Interface::of(&module, wanted, &stage.entry_point, &stage.specialization)
                        .ok()?;
                Some(Reflected { module, interface, is_generated: shader.generated })
            });
            let Some((vertex, fragment)) = vertex.zip(fragment) else { continue };
            if !vertex.is_generated {
                unobserved.add_vertex_outputs(&vertex, &fragment.interface, vertices);
            }
            unobserved.add_fragment_outputs(&fragment, graphics);
        }
        unobserved.bytes *= job.input_count();
        unobserved
    }

    /// How many bytes the shaders output in all, if `observed` of them are read back.
    pub fn total_bytes(&self, observed: usize) -> usize {
        observed * if self.depends_on_samples { SAMPLES } else { 1 } + self.bytes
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

    fn add_vertex_outputs(&mut self, vertex: &Reflected, fragment: &Interface, count: usize) {
        let Reflected { module, interface, .. } = vertex;
        let built_ins = used_built_ins(module, Stage::Vertex, interface, StorageClass::Output);
        for built_in in built_ins.into_iter().filter(|&own| own != BuiltIn::Position) {
            self.add(format!("{built_in:?}"), count);
        }
        for slot in used_slots(&interface.outputs) {
            if !used_slots(&fragment.inputs).any(|input| input.location == slot.location) {
                self.add(format!("vertex output {}", slot.location), slot.lanes as usize * count);
            }
        }
    }

    fn add_fragment_outputs(&mut self, fragment: &Reflected, graphics: &Graphics) {
        let Reflected { module, interface, .. } = fragment;
        let pixels = graphics.framebuffer[0] as usize * graphics.framebuffer[1] as usize;
        let [inputs, outputs] = [StorageClass::Input, StorageClass::Output]
            .map(|class| used_built_ins(module, Stage::Fragment, interface, class));
        outputs.iter().for_each(|built_in| self.add(format!("{built_in:?}"), pixels));
        for output in interface.outputs.iter().filter(|output| output.used) {
            // An output with an index of 1 is only a factor for blending.
            let is_factor = module.decoration_value(output.variable, Decoration::Index) == Some(1);
            for slot in &output.slots {
                if is_factor || graphics.color.iter().all(|color| color.location != slot.location) {
                    self.add(
                        format!("colour output {}", slot.location),
                        slot.lanes as usize * pixels,
                    );
                }
            }
        }
        let is_per_sample = |input: &Varying| {
            input.used && has_anywhere(module, input.variable, Decoration::Sample)
        };
        let of_samples = [BuiltIn::SampleId, BuiltIn::SamplePosition, BuiltIn::SampleMask];
        self.depends_on_samples |= of_samples.iter().any(|built_in| inputs.contains(built_in))
            || interface.inputs.iter().any(is_per_sample)
            || module.function_reaches(interface.functions[0], |inst| {
                module.glsl_op(inst) == Some(GlslStd450Op::InterpolateAtSample)
            });
    }
}

fn used_slots(varyings: &[Varying]) -> impl Iterator<Item = &Slot> {
    varyings.iter().filter(|varying| varying.used).flat_map(|varying| &varying.slots)
}

fn vertex_count(draw: Draw) -> usize {
    match draw {
        Draw::Rect { .. } => 4,
        Draw::Grid { cells: [columns, rows], .. } => 6 * columns as usize * rows as usize,
        Draw::Arrays { count, instances, .. } => count as usize * instances as usize,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::synth::{Scale, Template};
    use crate::tools;

    /// The note, and the share of the output that is read back if a `vec4` of each pixel is.
    fn of(stage: Stage, body: &str) -> (String, f64) {
        let glsl =
            format!("#version 450\nlayout(location = 0) out vec4 color;\nvoid main() {{ {body} }}");
        let words = tools::compile_glsl(&glsl, stage, None).unwrap();
        let job = Template::new(words, "test", Scale::ALL[0]).unwrap().job(1, 0);
        let [width, height] = job.pipelines[0].graphics.as_ref().unwrap().framebuffer;
        let (unobserved, bytes) = (Unobserved::of(&job), (width * height * 16) as usize);
        (unobserved.note().unwrap_or_default(), bytes as f64 / unobserved.total_bytes(bytes) as f64)
    }

    #[test]
    fn what_is_not_read_back_is_counted_and_named() {
        assert_eq!(of(Stage::Fragment, "color = gl_FragCoord;"), (String::new(), 1.0));
        assert_eq!(of(Stage::Vertex, "color = gl_Position = vec4(1);"), (String::new(), 1.0));
        let (note, share) = of(Stage::Fragment, "color = vec4(1); gl_FragDepth = 0.5;");
        assert!(note.ends_with("FragDepth") && share == 0.8, "{note}: {share}");
        let (note, share) = of(Stage::Fragment, "color = vec4(gl_SampleID);");
        assert!(note.contains("one sample") && share == 0.25, "{note}: {share}");
        let (note, share) = of(Stage::Vertex, "color = vec4(1); gl_PointSize = 2;");
        assert!(note.ends_with(": PointSize") && share < 1.0, "{note}: {share}");
    }
}
