use super::region::Region;
use crate::kinds::prelude::*;

/// Moves the code that starts at `from` and ends just before `until` to a new function. It takes the
/// region's inputs and returns its outputs, as a struct if there are several. What is moved keeps
/// its name.
#[derive(Debug, Serialize, Deserialize)]
struct OutlineFunction {
    from: Name,
    until: Name,
}

register!(OutlineFunction);

impl Transformation for OutlineFunction {
    const NAME: &str = "outline_function";
    const SUMMARY: &str = "Moves a region with one entry and one exit to a function of its own.";
    const WEIGHT: u32 = 6;
    const ENABLES: &[&str] = &[
        "set_function_control",
        "replace_params_with_struct",
        "replace_parameter_with_global",
        "add_parameter",
    ];
    /// With whether it is dead.
    type Plan = (Region, bool);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let (from, until) = (0..4).find_map(|_| {
            let (from, until) = sample_ends(view, pick)?;
            Region::between(view, from, until).map(|_| (from, until))
        })?;
        Some(Self { from: view.name(from)?, until: view.name(until)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let (from, until) = (view.find_place(&self.from)?, view.find_place(&self.until)?);
        Some((Region::between(view, from, until)?, view.is_dead_inst(from)))
    }

    fn apply((region, is_dead): Self::Plan, edit: &mut Edit<'_>) {
        let (before, first) = edit.open_gap(region.from);
        let (last, after) = edit.open_gap(region.until);
        let outputs: Vec<Id> = region.outputs.iter().map(|&(value, _)| value).collect();
        let types: Vec<Id> = outputs.iter().filter_map(|&value| edit.type_of(value)).collect();
        let returned = match types[..] {
            [] => edit.void_type(),
            [only] => only,
            _ => edit.declare(Inst::new(Op::TypeStruct, types)),
        };
        let (function, entry) = edit.add_function(returned);
        if is_dead {
            edit.facts.add(Fact::DeadBlock, entry);
        }
        bind_inputs(edit, &region, function, entry);
        edit.statement(At::EndOf(entry), Op::Branch, [first]);
        let mut previous = entry;
        for &block in std::iter::once(&first).chain(&region.later_blocks) {
            edit.move_block_after(block, previous);
            previous = block;
        }
        let end = edit.terminator(last);
        let leave = match outputs[..] {
            [] => Inst::bare(Op::Return),
            [only] => Inst::new(Op::ReturnValue, [only]),
            _ => Inst::new(
                Op::ReturnValue,
                [edit.value(end, Op::CompositeConstruct, returned, outputs)],
            ),
        };
        edit.replace(end, leave);
        edit.retarget(before, first, after);
        let site = edit.terminator(before);
        let call = Inst::typed(Op::FunctionCall, returned, [function]);
        let result = edit.insert_value(site, call.with_ids(region.inputs.iter().copied()));
        take_outputs(edit, region, site, result);
    }
}

/// A place, and a later one that is likely to be in the same construct.
fn sample_ends(view: &View, pick: &mut Picker<'_>) -> Option<(InstRef, InstRef)> {
    let header =
        pick.chance(60).then(|| pick.inst_of(&[Op::LoopMerge, Op::SelectionMerge], |_| true));
    let mut block = view.block_of(header.flatten().or_else(|| pick.place())?)?;
    if view.is_loop_header(block) {
        block = view.cfg_of(block).immediate_dominator(block)?;
    }
    let place_in = |pick: &mut Picker<'_>, block| {
        let inst =
            pick.one_of(view.block(block).insts()).filter(|&inst| view.can_insert_before(inst));
        inst.unwrap_or_else(|| view.block_end(block))
    };
    let (first, from) = (block, place_in(pick, block));
    let mut hops = pick.range(0..5);
    while hops > 0 || view.is_loop_header(block) {
        let end = Some(view.terminator(block)).filter(|&end| view[end].op == Op::Branch);
        let next = view.merge_inst(block).or(end).and_then(|inst| view[inst].id(0));
        let is_inside = |&next: &Id| {
            view.is_editable_block(next)
                && view.cfg_of(block).immediate_structural_dominator(next) == Some(block)
        };
        let Some(next) = next.filter(is_inside) else { break };
        (block, hops) = (next, hops.saturating_sub(1));
    }
    let until = place_in(pick, block);
    let is_reversed = block == first && view.position(until) < view.position(from);
    Some(if is_reversed { (until, from) } else { (from, until) })
}

/// Makes the region use parameters and repeated instructions in the place of earlier values.
fn bind_inputs(edit: &mut Edit<'_>, region: &Region, function: Id, entry: Id) {
    let mut map = IdMap::default();
    for &input in &region.inputs {
        let (Some(ty), def) = (edit.type_of(input), edit.def_ref(input)) else { continue };
        edit.make_for(def);
        let param = edit.add_parameter(function, ty);
        if edit.pointee(input).is_some() {
            inherit_decorations(edit, input, param);
        }
        map.insert(input, param);
    }
    edit.make_for(None);
    for &inst in &region.repeated {
        edit.copy_inst(inst, At::EndOf(entry), &mut map);
    }
    for (outer, inner) in map.iter() {
        inherit_irrelevance(edit, outer, inner);
    }
    for &inst in &region.insts {
        if edit.effect(&edit[inst]) == Effect::Debug {
            edit.remove(inst);
        } else if edit[inst].ids().any(|id| map.contains(id)) {
            edit.modify(inst, |inst| inst.map_ids(|id| map.get(id)));
        }
    }
}

/// A `Function` or `Private` variable may be `NonWritable`, but a parameter that points to one may not.
fn inherit_decorations(edit: &mut Edit<'_>, pointer: Id, param: Id) {
    use spirv::StorageClass::{Function, Private};
    edit.copy_decorations(pointer, param);
    if matches!(edit.pointee(param), Some((Function | Private, _))) {
        let non_writable = Some(spirv::Decoration::NonWritable as u32);
        let mut decorations = edit.uses(param).to_vec();
        decorations
            .retain(|&inst| edit[inst].op == Op::Decorate && edit[inst].literal(1) == non_writable);
        decorations.into_iter().for_each(|inst| edit.remove(inst));
    }
}

fn take_outputs(edit: &mut Edit<'_>, region: Region, site: InstRef, result: Id) {
    let is_packed = region.outputs.len() > 1;
    for ((value, uses), member) in region.outputs.into_iter().zip(0..) {
        let def = edit.def_ref(value);
        edit.make_for(def);
        let outer = if is_packed { edit.extract(site, result, &[member]) } else { result };
        inherit_irrelevance(edit, value, outer);
        uses.into_iter().for_each(|usage| edit.set_operand(usage, outer));
    }
}

fn inherit_irrelevance(edit: &mut Edit<'_>, from: Id, to: Id) {
    for fact in [Fact::IrrelevantValue, Fact::IrrelevantPointee] {
        if edit.facts.holds(fact, from) {
            edit.facts.add(fact, to);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "outline_function";
    const SOURCE: &str = "void main() {
        int a[2] = int[](me, 1), sum = data[me] * 3, odd = 0;
        result[me + 8]++;
        for (int i = 0; i < me + 2; i++) { if (i == 3) break; sum ^= a[i & 1]; odd += sum & 1; }
        result[me] = sum - odd;
        if (sum > 40) return;
        result[me + 4] = sum / 7;
    }";

    #[test]
    fn takes_a_loop_with_inputs_and_outputs() {
        let mut case = Case::optimized(SOURCE, &["--ssa-rewrite"]);
        case.apply(KIND, json!({ "from": case.nth(Op::IMul, 0), "until": case.nth(Op::ISub, 0) }));
        let function = case.view.functions()[1];
        assert_eq!(case.view.function_of(case.all(Op::LoopMerge)[0]), Some(function));
        assert_eq!(case.view.value_kind(function), TypeKind::Struct);
        assert!(case.view.function(function).params().len() >= 2);
        case.fuzz(&[KIND, "inline_function"]);
    }

    #[test]
    fn a_constant_table_stays_valid_when_outlined_and_unwritten_when_inlined() {
        use spvfuzz_job::Stage;
        let source = "#version 450
            layout(binding = 0) buffer B { int x; };
            int look_up() { const int table[3] = int[](4, 5, 6); return table[x] + 1; }
            void main() { x = look_up(); }";
        let mut case = Case::glsl(source, Stage::Compute, spvfuzz_ir::Version(1, 4));
        assert!(case.view.has_decoration(case.id("indexable"), spirv::Decoration::NonWritable));
        let stores = case.count(Op::Store);
        case.apply(KIND, json!({ "from": case.nth(Op::Load, 0), "until": case.nth(Op::IAdd, 0) }));
        case.apply("inline_function", json!({ "call": case.nth(Op::FunctionCall, 0) }));
        assert_eq!(case.count(Op::Store), stores);
    }

    #[test]
    fn an_outlined_region_never_ends_at_a_loop_header_3312() {
        let case = Case::optimized(SOURCE, &["--ssa-rewrite", "--merge-blocks"]);
        for until in [Op::LoopMerge, Op::SLessThan] {
            case.refuse(
                KIND,
                json!({ "from": case.nth(Op::IMul, 0), "until": case.nth(until, 0) }),
            );
        }
    }

    #[test]
    fn refuses_regions_with_other_ways_out() {
        let case = Case::compute(SOURCE);
        for (from, until) in [
            (Op::ISub, Op::SDiv),
            (Op::IEqual, Op::BitwiseXor),
            (Op::IMul, Op::BitwiseXor),
            (Op::BitwiseXor, Op::ISub),
            (Op::ISub, Op::IMul),
            (Op::ISub, Op::ISub),
        ] {
            case.refuse(KIND, json!({ "from": case.nth(from, 0), "until": case.nth(until, 0) }));
        }
    }
}
