//! The `[test]` section. Each draw or dispatch gets a pipeline with the buffers as they then are.

use std::collections::{BTreeMap, BTreeSet};

use super::numbers::{MAX_BUFFER_BYTES, Packing, Shape, real, store, whole};
use crate::input_error::Error;
use crate::{
    Attachment, Binding, Buffer, Check, Command, Comparator, DataType, Descriptor, DescriptorKind,
    Draw, Element, Expectation, Format, Graphics, ImageShape, Job, Number, Pipeline, PipelineStage,
    ScalarType, Stage, Tolerance, Topology, VertexInput, expect,
};

const USUAL_SIZE: [u32; 2] = [250; 2];
const USUAL_TOLERANCE: Tolerance = Tolerance { amount: 0.01, percent: false };
const MAX_BUFFERS: usize = 4096;
const MAX_TOTAL_BYTES: usize = 256 << 20;
const MAX_VERTICES: u64 = 1 << 24;
const WORDS: Element = Element::Data(DataType::scalar(ScalarType::Uint(32)));
const BYTES: Element = Element::Data(DataType::scalar(ScalarType::Uint(8)));

/// A set and a binding. `None` for the push constants.
type Slot = Option<(u32, u32)>;

#[derive(Default)]
pub struct Script {
    pub job: Job,
    /// Each with its shader and its entry point.
    pub stages: BTreeMap<Stage, (usize, String)>,
    pub format: Option<Format>,
    pub size: Option<[u32; 2]>,
    pub vertex_inputs: Vec<VertexInput>,
    pub index_buffer: Option<usize>,
    framebuffer: Option<usize>,
    /// The versions of each buffer, the newest last.
    slots: BTreeMap<Slot, (DescriptorKind, Vec<usize>)>,
    /// Buffers that a finished command has seen. VkRunner finishes commands only for a probe.
    seen: BTreeSet<usize>,
    packings: BTreeMap<String, Packing>,
    tolerances: Vec<Tolerance>,
    clear_color: [f32; 4],
}

fn slot(word: &str) -> Result<Slot, Error> {
    let (set, binding) = word.split_once(':').unwrap_or(("0", word));
    Ok(Some((whole::<u8>(set)?.into(), whole::<u16>(binding)?.into())))
}

fn reals<const N: usize>(words: &[&str]) -> Result<[f32; N], Error> {
    let values: Vec<f32> =
        words.iter().map(|word| real(word).map(|value| value as f32)).collect::<Result<_, _>>()?;
    values.try_into().map_err(|_| Error::bad(format!("expected {N} numbers")))
}

/// One amount or four. A `%` may follow each of them, with or without a space before it.
fn tolerances(words: &[&str]) -> Result<Vec<Tolerance>, Error> {
    let text = words.join(" ");
    let amounts = text.split([' ', '%']).filter(|word| !word.is_empty()).map(real);
    let (amounts, signs) = (amounts.collect::<Result<Vec<_>, _>>()?, text.matches('%').count());
    if ![1, 4].contains(&amounts.len())
        || ![0, amounts.len()].contains(&signs)
        || amounts.iter().any(|&amount| amount < 0.0)
    {
        return Err(Error::bad(
            "expected 1 or 4 tolerances that are not negative, with a % after all or none of them",
        ));
    }
    Ok(amounts.into_iter().map(|amount| Tolerance { amount, percent: signs > 0 }).collect())
}

impl Script {
    pub fn add_buffer(&mut self, name: String, element: Element) -> usize {
        self.job.buffers.push(Buffer { name, element, bytes: Vec::new().into(), image: None });
        self.job.buffers.len() - 1
    }

    pub fn command(&mut self, words: &[&str], line: u32) -> Result<(), Error> {
        match *words {
            [kind @ ("push" | "ubo" | "ssbo"), "layout", ref rest @ ..] => {
                let (is_std140, is_row_major) =
                    (rest.contains(&"std140"), rest.contains(&"row_major"));
                let is_std140 = is_std140 || (kind == "ubo" && !rest.contains(&"std430"));
                self.packings.insert(kind.to_owned(), Packing { is_std140, is_row_major });
            }
            ["uniform", "ubo", at, ty, offset, ref values @ ..] => {
                self.write("ubo", slot(at)?, ty, offset, values)?
            }
            ["push" | "uniform", ty, offset, ref values @ ..] => {
                self.write("push", None, ty, offset, values)?
            }
            [kind @ ("ubo" | "ssbo"), at, "subdata", ty, offset, ref values @ ..] => {
                self.write(kind, slot(at)?, ty, offset, values)?;
            }
            [kind @ ("ubo" | "ssbo"), at, size] => {
                let (buffer, size) = (self.newest(kind, slot(at)?)?, whole::<usize>(size)?);
                if size > MAX_BUFFER_BYTES {
                    return Err(Error::bad(format!(
                        "a buffer of over {} MiB",
                        MAX_BUFFER_BYTES >> 20
                    )));
                }
                let bytes = &mut self.job.buffers[buffer].bytes;
                let size = size.max(bytes.len());
                bytes.resize(size, 0);
            }
            ["tolerance", ref amounts @ ..] => self.tolerances = tolerances(amounts)?,
            // A script that asks for a depth and stencil buffer is refused, so these clear nothing.
            ["clear", "depth" | "stencil", _] => {}
            ["clear", "color", ref color @ ..] => self.clear_color = reals(color)?,
            ["clear"] => self.job.commands.push(Command::Clear {
                pipeline: 0,
                color: self.clear_color,
                others: Default::default(),
            }),
            [stage, "entrypoint", name] => {
                let own =
                    self.stages.values_mut().find(|own| self.job.shaders[own.0].name == stage);
                own.ok_or_else(|| Error::bad(format!("there is no {stage} shader")))?.1 =
                    name.to_owned();
            }
            ["compute", x, y, z] => {
                let (groups, pipeline) =
                    ([whole(x)?, whole(y)?, whole(z)?], self.pipeline(&[Stage::Compute], None)?);
                self.job.commands.push(Command::Dispatch { pipeline, groups });
            }
            ["draw", "rect", ref rest @ ..] => self.draw_rect(rest)?,
            ["draw", "arrays", ref rest @ ..] => self.draw_arrays(rest)?,
            ["probe", "ssbo", ref rest @ ..] => self.probe_buffer(rest, line)?,
            ["probe", ref rest @ ..] => self.probe_pixels(rest, false, line)?,
            ["relative", "probe", ref rest @ ..] => self.probe_pixels(rest, true, line)?,
            _ => return Err(Error::unsupported(format!("the command `{}`", words.join(" ")))),
        }
        let bytes: usize = self.job.buffers.iter().map(|buffer| buffer.bytes.len()).sum();
        if self.job.buffers.len().max(self.job.pipelines.len()) > MAX_BUFFERS
            || bytes > MAX_TOTAL_BYTES
        {
            return Err(Error::bad("too many buffers or pipelines, or too large ones"));
        }
        Ok(())
    }

    fn packing(&self, kind: &str) -> Packing {
        let usual = Packing { is_std140: kind == "ubo", is_row_major: false };
        self.packings.get(kind).copied().unwrap_or(usual)
    }

    fn newest(&mut self, kind: &str, slot: Slot) -> Result<usize, Error> {
        let wanted = if kind == "ssbo" { DescriptorKind::Storage } else { DescriptorKind::Uniform };
        match self.slots.get(&slot) {
            Some((own, versions)) if *own == wanted => Ok(versions[versions.len() - 1]),
            Some(_) => Err(Error::bad("this binding has a buffer of the other kind")),
            None => {
                let name = slot
                    .map_or(kind.to_owned(), |(set, binding)| format!("{kind}_{set}_{binding}"));
                let buffer = self.add_buffer(name, WORDS);
                self.slots.insert(slot, (wanted, vec![buffer]));
                Ok(buffer)
            }
        }
    }

    fn write(
        &mut self,
        kind: &str,
        slot: Slot,
        ty: &str,
        offset: &str,
        values: &[&str],
    ) -> Result<(), Error> {
        let mut buffer = self.newest(kind, slot)?;
        if self.seen.contains(&buffer) {
            if kind == "ssbo" {
                return Err(Error::unsupported("writing to a storage buffer after a probe"));
            }
            self.job.buffers.push(self.job.buffers[buffer].clone());
            buffer = self.job.buffers.len() - 1;
            self.slots.entry(slot).and_modify(|own| own.1.push(buffer));
        }
        let values = Shape::named(ty)?.place(whole(offset)?, self.packing(kind), values)?;
        store(&mut self.job.buffers[buffer].bytes, &values);
        Ok(())
    }

    fn pipeline(&mut self, stages: &[Stage], graphics: Option<Graphics>) -> Result<usize, Error> {
        let stage = |stage: &Stage| {
            let missing = || Error::bad(format!("there is no {stage:?} shader").to_lowercase());
            let (shader, entry_point) = self.stages.get(stage).cloned().ok_or_else(missing)?;
            Ok(PipelineStage { entry_point, ..PipelineStage::new(*stage, shader) })
        };
        let stages = stages.iter().map(stage).collect::<Result<_, Error>>()?;
        let mut pipeline =
            Pipeline { name: "pipeline".to_owned(), stages, graphics, ..Pipeline::default() };
        for (slot, (kind, versions)) in &self.slots {
            bind(&mut pipeline, *slot, *kind, versions[versions.len() - 1]);
        }
        // Unlike buffers, push constants are taken when the command is recorded.
        self.seen.extend(pipeline.push_constants);
        let known = self.job.pipelines.iter().position(|own| *own == pipeline);
        self.job.pipelines.extend(known.is_none().then_some(pipeline));
        Ok(known.unwrap_or(self.job.pipelines.len() - 1))
    }

    fn framebuffer(&mut self) -> (usize, [u32; 2]) {
        let [width, height] = self.size.unwrap_or(USUAL_SIZE);
        let buffer = self.framebuffer.unwrap_or_else(|| {
            let format = self
                .format
                .clone()
                .or(Format::from_name("B8G8R8A8_UNORM"))
                .expect("it is a format");
            let bytes = vec![0; format.texel_bytes() * (width * height) as usize].into();
            let (element, image) = (Element::Texel(format), Some(ImageShape::flat(width, height)));
            self.job.buffers.push(Buffer { name: "framebuffer".to_owned(), element, bytes, image });
            self.job.buffers.len() - 1
        });
        self.framebuffer = Some(buffer);
        (buffer, [width, height])
    }

    fn draw(&mut self, draw: Draw) -> Result<(), Error> {
        let (buffer, framebuffer) = self.framebuffer();
        let color = vec![Attachment { location: 0, buffer, mip_level: 0 }];
        let mut graphics = Graphics { framebuffer, color, ..Graphics::default() };
        if let Draw::Arrays { .. } = draw {
            (graphics.vertex_inputs, graphics.index_buffer) =
                (self.vertex_inputs.clone(), self.index_buffer);
        }
        let pipeline = self.pipeline(&[Stage::Vertex, Stage::Fragment], Some(graphics))?;
        self.job.commands.push(Command::Draw { pipeline, draw });
        Ok(())
    }

    fn draw_rect(&mut self, words: &[&str]) -> Result<(), Error> {
        if words.contains(&"patch") {
            return Err(Error::unsupported("patches"));
        }
        let (is_in_pixels, sides) = (words.first() == Some(&"ortho"), self.framebuffer().1);
        let values: [f32; 4] = reals(&words[usize::from(is_in_pixels)..])?;
        let pixels = |at: usize, shift: f32| match is_in_pixels {
            true => values[at],
            false => (values[at] + shift) / 2.0 * sides[at % 2] as f32,
        };
        self.draw(Draw::Rect {
            origin: [0, 1].map(|at| pixels(at, 1.0)),
            size: [2, 3].map(|at| pixels(at, 0.0)),
        })
    }

    fn draw_arrays(&mut self, words: &[&str]) -> Result<(), Error> {
        let flags = words.iter().take_while(|word| ["indexed", "instanced"].contains(word)).count();
        let [topology, first, count, ref instances @ ..] = words[flags..] else {
            return Err(Error::bad("expected a topology, a first vertex and a count"));
        };
        let topology = match topology.trim_start_matches("GL_") {
            "TRIANGLE_LIST" | "TRIANGLES" => Topology::TriangleList,
            "TRIANGLE_STRIP" => Topology::TriangleStrip,
            "TRIANGLE_FAN" => Topology::TriangleFan,
            "POINT_LIST" | "POINTS" => Topology::PointList,
            "LINE_LIST" | "LINES" => Topology::LineList,
            "LINE_STRIP" => Topology::LineStrip,
            other => return Err(Error::unsupported(format!("the topology {other}"))),
        };
        let (first, count, indexed) = (whole(first)?, whole(count)?, words.contains(&"indexed"));
        let instances = instances.first().map_or(Ok(1), |word| whole(word))?;
        if u64::from(count) * u64::from(instances) > MAX_VERTICES
            || (indexed && self.index_buffer.is_none())
        {
            return Err(Error::bad("too many vertices, or no [indices]"));
        }
        self.draw(Draw::Arrays { topology, indexed, first, count, first_instance: 0, instances })
    }

    fn expect(&mut self, buffer: usize, check: Check, line: u32) {
        let bound = self.job.pipelines.iter_mut().flat_map(Pipeline::buffers_mut);
        self.seen.extend(bound.map(|own| *own));
        self.job.commands.push(Command::Expect(Expectation { line, buffer, check }));
    }

    /// How far a value may be from `expected`. In VkRunner a percentage is of the expected value.
    fn margin(&self, lane: usize, expected: f64) -> f64 {
        let Tolerance { amount, percent } = self
            .tolerances
            .get(lane)
            .or(self.tolerances.first())
            .copied()
            .unwrap_or(USUAL_TOLERANCE);
        if percent { (amount / 100.0 * expected).abs() } else { amount }
    }

    fn probe_buffer(&mut self, words: &[&str], line: u32) -> Result<(), Error> {
        let [ty, at, offset, relation, ref values @ ..] = *words else {
            return Err(Error::bad("expected a type, a binding, an offset and a comparison"));
        };
        let comparator = match relation {
            "==" | "~=" => Comparator::Eq,
            "!=" => Comparator::Ne,
            "<" => Comparator::Lt,
            "<=" => Comparator::Le,
            ">" => Comparator::Gt,
            ">=" => Comparator::Ge,
            _ => return Err(Error::bad(format!("`{relation}` is no comparison"))),
        };
        let (shape, buffer) = (Shape::named(ty)?, self.newest("ssbo", slot(at)?)?);
        let values = shape.place(whole(offset)?, self.packing("ssbo"), values)?;
        // Findings show a buffer's values as the type of its last probe.
        self.job.buffers[buffer].element = Element::Data(DataType::scalar(shape.scalar));
        self.seen.insert(buffer);
        for (index, (field, bits)) in values.into_iter().enumerate() {
            let tolerance = match expect::decode(bits, field.scalar) {
                Number::Float(value) if relation == "~=" => {
                    Some(self.margin(index % shape.rows, value))
                }
                _ => None,
            };
            self.expect(buffer, Check::Probe { field, comparator, bits, tolerance }, line);
        }
        Ok(())
    }

    fn probe_pixels(&mut self, words: &[&str], is_relative: bool, line: u32) -> Result<(), Error> {
        let (buffer, sides) = self.framebuffer();
        let (area, channels, rest) = match *words {
            ["all", channels, ref rest @ ..] => (None, channels, rest),
            ["rect", channels, x, y, width, height, ref rest @ ..] => {
                (Some(vec![x, y, width, height]), channels, rest)
            }
            [channels, x, y, ref rest @ ..] => (Some(vec![x, y]), channels, rest),
            _ => return Err(Error::bad("expected a place and a colour")),
        };
        let mut place = if area.is_some() { [0, 0, 1, 1] } else { [0, 0, sides[0], sides[1]] };
        for (at, word) in area.into_iter().flatten().enumerate() {
            place[at] = if is_relative {
                (real(word)? as f32 * sides[at % 2] as f32) as u32
            } else {
                whole(word)?
            };
        }
        let (rgb, alpha) = match channels {
            "rgb" => (reals(rest)?, None),
            "rgba" => {
                reals(rest).map(|[red, green, blue, alpha]| ([red, green, blue], Some(alpha)))?
            }
            _ => return Err(Error::bad("expected rgb or rgba")),
        };
        let channels = rgb.into_iter().chain([alpha.unwrap_or(0.0)]).enumerate();
        let margins = channels.map(|(lane, expected)| self.margin(lane, expected.into()));
        let tolerances = margins.map(|amount| Tolerance { amount, percent: false }).collect();
        let (origin, size) = ([place[0], place[1]], [place[2], place[3]]);
        self.expect(buffer, Check::Pixels { origin, size, rgb, alpha, tolerances }, line);
        Ok(())
    }

    /// Every buffer exists from the start, at its greatest size.
    pub fn finish(mut self) -> Result<Job, Error> {
        for (slot, (kind, versions)) in &self.slots {
            let size =
                versions.iter().map(|&own| self.job.buffers[own].bytes.len()).max().unwrap_or(0);
            let size = match kind {
                // A shader can see the length of a storage buffer, so that is left as it is given.
                DescriptorKind::Storage if size > 0 => size,
                DescriptorKind::Storage => {
                    let name = &self.job.buffers[versions[0]].name;
                    return Err(Error::bad(format!("{name} is given no size and no data")));
                }
                _ => size.max(1).next_multiple_of(if slot.is_some() { 8 } else { 4 }),
            };
            for &buffer in versions {
                let buffer = &mut self.job.buffers[buffer];
                buffer.bytes.resize(size, 0);
                if !size.is_multiple_of(buffer.element.layout().stride) {
                    buffer.element = if size.is_multiple_of(4) { WORDS } else { BYTES };
                }
            }
            self.job
                .pipelines
                .iter_mut()
                .for_each(|pipeline| bind(pipeline, *slot, *kind, versions[0]));
        }
        let drawing = self.job.pipelines.iter().position(|own| own.graphics.is_some());
        self.job.commands.retain_mut(|command| match command {
            Command::Clear { pipeline, .. } => drawing.map(|own| *pipeline = own).is_some(),
            _ => true,
        });
        match self.job.pipelines.is_empty() {
            true => Err(Error::unsupported("a script with no draw and no dispatch")),
            false => Ok(self.job),
        }
    }
}

/// Unless the slot is taken.
fn bind(pipeline: &mut Pipeline, slot: Slot, kind: DescriptorKind, buffer: usize) {
    match slot {
        None => pipeline.push_constants = pipeline.push_constants.or(Some(buffer)),
        Some(place) if pipeline.bindings.iter().any(|own| (own.set, own.binding) == place) => {}
        Some((set, binding)) => {
            let descriptors = vec![Descriptor::of_buffer(buffer)];
            pipeline.bindings.push(Binding { set, binding, kind, descriptors });
        }
    }
}
