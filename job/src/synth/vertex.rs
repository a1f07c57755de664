//! The draw that runs a vertex shader, and shows its outputs.
//!
//! Made-up inputs would put its triangles anywhere. So its position becomes one more output, and an
//! attribute takes its place. Each triangle then covers one row of pixels, where each column shows
//! one output of the triangle's first vertex, exactly.

use spirv::{BuiltIn, Decoration, Op, StorageClass};
use spvfuzz_ir::{Editor, Id, Module, Type};

use super::neighbour::{Neighbour, widened};
use super::{Error, Role, Template, name_of};
use crate::reflect::{Interface, Slot, Varying};
use crate::stages::{FLOAT, UINT};
use crate::{DataType, PipelineStage, ScalarType, Stage};

const TRIANGLES: u32 = 16;
/// Devices have a few dozen.
const MAX_LOCATIONS: u32 = 128;

impl Template {
    pub(super) fn add_vertex_draw(
        &mut self,
        module: &Module,
        interface: &Interface,
    ) -> Result<(), Error> {
        let stage = self.job.pipelines[0].stages[0].clone();
        let end = |varyings: &[Varying]| slots(varyings).map(|(_, slot)| slot.end_location()).max();
        let [attribute, output] =
            [&interface.inputs, &interface.outputs].map(|own| end(own).unwrap_or(0));
        if attribute.max(output) > MAX_LOCATIONS
            || slots(&interface.inputs).any(|(_, slot)| slot.scalar.bytes() == 8)
        {
            return Err(Error::unsupported("64-bit attributes, or too many locations"));
        }
        let mut shown = module.clone();
        let unfit = || Error::unsupported("the types of its outputs");
        let position = divert_position(&mut shown, &stage, attribute, output).ok_or_else(unfit)?;
        let outputs = interface.outputs.iter().map(|output| output.variable).chain([position]);
        let (fragment, columns) = showing(&shown, &stage, outputs).ok_or_else(unfit)?;
        self.job.shaders[0].words = shown.to_words().into();

        // A triangle narrows to the right, and covers the centres of the first half of its row.
        // The small scale is for shaders that look their vertices up in a table of three.
        let rows = if self.scale.groups == 1 { 1 } else { TRIANGLES };
        let width = 2 * (columns + 1).next_power_of_two();
        let height = |row: u32| row as f32 / rows as f32 * 2.0 - 1.0;
        let corners = |row| [[-1.0, height(row)], [1.0, height(row)], [-1.0, height(row + 1)]];
        let mut inputs =
            vec![self.positions(attribute, &Vec::from_iter((0..rows).flat_map(corners)))?];
        for (varying, slot) in slots(&interface.inputs) {
            if inputs.iter().all(|input| input.location != slot.location) {
                let name =
                    name_of(module, [varying.variable; 2], || format!("input{}", slot.location));
                let data = DataType { rows: 4, ..DataType::scalar(widened(slot.scalar)) };
                let input = self.vertex_input(name, slot.location, data, 3 * rows)?;
                self.fill_elements(input.buffer, Role::Number);
                inputs.push(input);
            }
        }
        self.span = [width, rows];
        let has_integers = slots(&interface.outputs).any(|(_, slot)| widened(slot.scalar) != FLOAT);
        let kinds = [("float_outputs", FLOAT), ("integer_outputs", UINT)];
        let color = (0..=u32::from(has_integers)).zip(kinds).map(|(location, (name, scalar))| {
            self.attachment(
                name.to_owned(),
                location,
                DataType { rows: 4, ..DataType::scalar(scalar) },
            )
        });
        let color = color.collect::<Result<_, _>>()?;
        self.finish_draw((Stage::Fragment, "outputs", fragment), color, inputs, 3 * rows);
        self.span = [3 * rows, 1];
        Ok(())
    }
}

fn slots(varyings: &[Varying]) -> impl Iterator<Item = (&Varying, &Slot)> {
    varyings.iter().flat_map(|varying| varying.slots.iter().map(move |slot| (varying, slot)))
}

/// Gives the new output, which holds what the position was.
fn divert_position(
    module: &mut Module,
    stage: &PipelineStage,
    attribute: u32,
    output: u32,
) -> Option<Id> {
    let entry = stage.entry_in(module)?;
    let member_in = |variable: Id| {
        let (_, ty) =
            module.pointee(variable).filter(|(class, _)| *class == StorageClass::Output)?;
        let is_position = |&member: &u32| {
            module.member_decoration_value(ty, member, Decoration::BuiltIn)
                == Some(BuiltIn::Position as u32)
        };
        match module.built_in(variable) {
            Some(BuiltIn::Position) => Some((variable, None)),
            _ => Some((variable, Some((0..module.members(ty).count() as u32).find(is_position)?))),
        }
    };
    let own = entry.interface.iter().find_map(|&variable| member_in(variable));
    let returns =
        Vec::from_iter(module.body(entry.function).filter(|&inst| module[inst].is_return()));
    let mut edit = Editor::new(module);
    let vec4 = edit.type_id(&Type::F32.times(4));
    let mut declare = |class, decoration, value| {
        let variable = edit.add_global_variable(class, vec4, None);
        edit.decorate(variable, decoration, &[value]);
        variable
    };
    let place = declare(StorageClass::Input, Decoration::Location, attribute);
    let shown = declare(StorageClass::Output, Decoration::Location, output);
    let (position, member) = own.unwrap_or_else(|| {
        (declare(StorageClass::Output, Decoration::BuiltIn, BuiltIn::Position as u32), None)
    });
    for at in returns {
        let pointer = member.map_or(position, |member| {
            let (ty, index) = (edit.pointer_type(StorageClass::Output, vec4), edit.u32(member));
            edit.value(at, Op::AccessChain, ty, [position, index])
        });
        for (to, from) in [(shown, if own.is_some() { pointer } else { place }), (pointer, place)] {
            let value = edit.value(at, Op::Load, vec4, [from]);
            edit.statement(at, Op::Store, [to, value]);
        }
    }
    edit.complete_interfaces();
    Some(shown)
}

/// A fragment shader that shows one float output and one integer output in each column, and how
/// many columns that takes.
fn showing(
    vertex: &Module,
    stage: &PipelineStage,
    outputs: impl Iterator<Item = Id>,
) -> Option<(Vec<u32>, u32)> {
    let mut it = Neighbour::new(Stage::Fragment, vertex, stage);
    let parts = outputs.map(|output| it.mirror(output)).collect::<Option<Vec<_>>>()?.concat();
    let coordinates = it.built_in(BuiltIn::FragCoord, FLOAT, 4);
    let float = it.own.lanes_type(FLOAT, 1);
    let x = it.own.pick(float, coordinates, [0]);
    let [truth, truths] = [1, 4].map(|lanes| it.own.edit().type_id(&Type::Bool.times(lanes)));
    let (column, mut columns) = (it.convert(x, 1, FLOAT, UINT), 0);
    for (location, kind) in [(0, FLOAT), (1, UINT)] {
        let is_float = |scalar| matches!(scalar, ScalarType::Float(_));
        let (ty, mut chosen) = (it.own.lanes_type(kind, 4), None);
        for (index, &part) in
            (0..).zip(parts.iter().filter(|own| is_float(own.scalar) == is_float(kind)))
        {
            let (value, own_column) = (it.read(part), it.own.edit().u32(index));
            let value = it.convert(value, 4, widened(part.scalar), kind);
            let is_here = it.own.value(Op::IEqual, truth, [column, own_column]);
            let is_here = it.own.value(Op::CompositeConstruct, truths, [is_here; 4]);
            let others = chosen.unwrap_or_else(|| it.own.edit().constant_of(ty, &[]));
            chosen = Some(it.own.value(Op::Select, ty, [is_here, value, others]));
            columns = columns.max(index + 1);
        }
        chosen.into_iter().for_each(|value| it.write_color(location, kind, value));
    }
    Some((it.own.finish(), columns))
}
