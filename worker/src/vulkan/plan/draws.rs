//! Draws, and the vertex and index data that they read.

use ash::vk::{self, BufferUsageFlags as Usage, FormatFeatureFlags2 as FormatFeatures};

use super::graphics::slots;
use super::images::{check_numeric, require_features};
use super::stages::check_primitives;
use super::{Assembly, Checked, GraphicsPlan, Planner, StagePlan, Support};
use super::{at_most, invalid, unsupported, within};
use crate::vulkan::support::vk_format;
use spvfuzz_job::reflect::{Interface, Slot};
use spvfuzz_job::{Buffer, Draw, Graphics, ScalarType, VertexInput};

const MAX_GRID_CELLS: u64 = 1 << 20;

impl Assembly {
    pub fn of(draw: &Draw) -> Self {
        let generated = matches!(draw, Draw::Rect { .. } | Draw::Grid { .. });
        Self { topology: draw.topology(), generated }
    }
}

impl Planner<'_, '_> {
    pub(super) fn draw(
        &mut self,
        graphics: &Graphics,
        plan: &mut GraphicsPlan,
        stages: &[StagePlan],
        draw: &Draw,
    ) -> Checked {
        let assembly = Assembly::of(draw);
        if !plan.assemblies.contains(&assembly) {
            check_primitives(stages, assembly.topology, self.support)?;
            plan.assemblies.push(assembly);
            if assembly.generated {
                check_takes_only_positions(&stages[0].interface)?;
            } else {
                plan.attributes = self.attributes(graphics, &stages[0].interface)?;
            }
        }
        match *draw {
            Draw::Grid { cells: [columns, rows], .. }
                if u64::from(columns) * u64::from(rows) > MAX_GRID_CELLS =>
            {
                Err(unsupported!("a grid can have at most {MAX_GRID_CELLS} cells"))
            }
            Draw::Rect { .. } | Draw::Grid { .. } => Ok(()),
            Draw::Mesh { groups } => {
                // The least that any device allows, on one axis and in all.
                let total = groups.iter().fold(1_u64, |all, &axis| all.saturating_mul(axis.into()));
                at_most(groups.into_iter().max().unwrap_or(0), u16::MAX, "workgroups on one axis")?;
                at_most(total, 1_u32 << 22, "workgroups")
            }
            Draw::Arrays { indexed, first, count, first_instance, instances, .. } => {
                let span = if indexed { self.indexed_span(graphics, count)? } else { count.into() };
                if self.job.asks_for("robustBufferAccess") || count == 0 || instances == 0 {
                    return Ok(());
                }
                plan.attributes.iter().try_for_each(|(input, _)| {
                    let (first, span) = if input.per_instance {
                        (first_instance, instances.into())
                    } else {
                        (first, span)
                    };
                    check_in_bounds(input, &self.job.buffers[input.buffer], u64::from(first) + span)
                })
            }
        }
    }

    fn attributes(
        &mut self,
        graphics: &Graphics,
        vertex: &Interface,
    ) -> Checked<Vec<(VertexInput, vk::Format)>> {
        let mut attributes = Vec::new();
        for varying in &vertex.inputs {
            for slot in &varying.slots {
                let context = within(format!("vertex input {}", slot.location));
                let mut inputs = graphics.vertex_inputs.iter();
                let Some(input) = inputs.find(|input| input.location == slot.location) else {
                    if varying.used {
                        return Err(context(invalid!("no data is bound")));
                    }
                    continue;
                };
                attributes.push((
                    input.clone(),
                    check_attribute(input, slot, self.support).map_err(context)?,
                ));
                self.use_buffer(input.buffer, Usage::VERTEX_BUFFER, false);
            }
        }
        attributes.dedup();
        at_most(
            attributes.len() as u64,
            self.support.limits.max_vertex_input_bindings,
            "vertex buffers",
        )?;
        Ok(attributes)
    }

    /// One more than the largest of the first `count` indices. What a command will write there
    /// cannot be known, and is taken on trust.
    fn indexed_span(&mut self, graphics: &Graphics, count: u32) -> Checked<u64> {
        let job = self.job;
        let index = graphics.index_buffer.ok_or_else(|| invalid!("no index data is bound"))?;
        let (name, layout) = (&job.buffers[index].name, job.buffers[index].element.layout());
        if !matches!(
            (layout.fields[0].scalar, layout.stride),
            (ScalarType::Uint(16) | ScalarType::Int(16), 2)
                | (ScalarType::Uint(32) | ScalarType::Int(32), 4)
        ) {
            return Err(invalid!("the indices in `{name}` are not 16-bit or 32-bit integers"));
        }
        if job.buffers[index].bytes.len() / layout.stride < count as usize {
            return Err(invalid!("`{name}` has fewer than the {count} indices that are drawn"));
        }
        self.use_buffer(index, Usage::INDEX_BUFFER, false);
        if self.plan.observations.iter().any(|observation| observation.buffer == index) {
            return Ok(1);
        }
        let indices = (0..job.input_count()).flat_map(|input| {
            let bytes = job.initial_bytes(input, index);
            layout.fields_from(0).take(count as usize).filter_map(|field| field.read(bytes))
        });
        let largest = indices.max().unwrap_or(0);
        at_most(largest, self.support.limits.max_draw_indexed_index_value, "as an index")?;
        Ok(largest + 1)
    }
}

pub(super) fn check_attribute(
    input: &VertexInput,
    slot: &Slot,
    support: &Support,
) -> Checked<vk::Format> {
    check_numeric(slot.scalar, &input.format)?;
    let (format, limits) = (vk_format(&input.format)?, &support.limits);
    require_features(format, support.format(format).buffer, FormatFeatures::VERTEX_BUFFER)?;
    at_most(input.offset, limits.max_vertex_input_attribute_offset, "bytes of offset")?;
    at_most(input.stride, limits.max_vertex_input_binding_stride, "bytes of stride")?;
    let alignment = input.format.data_type().scalar.bytes() as u32;
    if !(input.offset | input.stride).is_multiple_of(alignment) {
        return Err(invalid!("its offset and stride must be multiples of {alignment}"));
    }
    Ok(format)
}

fn check_takes_only_positions(vertex: &Interface) -> Checked {
    let mut inputs = slots(vertex.inputs.iter().filter(|input| input.used));
    match inputs
        .find(|slot| slot.location != 0 || !matches!(slot.scalar, ScalarType::Float(16 | 32)))
    {
        Some(Slot { location, .. }) => Err(invalid!(
            "a rectangle or a grid cannot feed the vertex input at location {location}"
        )),
        None => Ok(()),
    }
}

fn check_in_bounds(input: &VertexInput, buffer: &Buffer, count: u64) -> Checked {
    let last = (count - 1).saturating_mul(input.stride.into()).saturating_add(input.offset.into());
    if last.saturating_add(input.format.texel_bytes() as u64) > buffer.bytes.len() as u64 {
        return Err(invalid!("the draw reads {count} elements, past the end of `{}`", buffer.name));
    }
    Ok(())
}
