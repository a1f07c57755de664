use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use spirv::{BuiltIn, ExecutionModel, StorageClass};

use crate::kinds::prelude::*;
use crate::sink::Sink;

/// The most instructions that one call may add to the inlined size.
const MAX_INLINED: u64 = 3_000;

/// Calls any function from a dead block, or one that is safe to call from anywhere.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct FunctionCall {
    at: Name,
    function: Name,
    /// By parameter; one that is left out gets zero. For a pointer, a plain value is the contents
    /// of a new variable.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    arguments: BTreeMap<String, Value>,
    /// Whether scalar constants among them are hidden from the compiler.
    #[serde(default)]
    opaque: bool,
    /// A later use that keeps what the call computes alive: see [`Sink`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    feeds: Option<UseName>,
}

register!(FunctionCall);

struct Argument {
    param: Id,
    /// Of the value that is passed or stored.
    ty: Id,
    source: Option<Source>,
    /// The storage class of the variable to pass it in.
    class: Option<StorageClass>,
}

struct Plan {
    at: InstRef,
    caller: Id,
    callee: Id,
    returned: Id,
    arguments: Vec<Argument>,
    opaque: bool,
    sink: Option<Sink>,
}

impl Transformation for FunctionCall {
    const NAME: &str = "function_call";
    const SUMMARY: &str = "Calls any function from a dead block, or a safe one from anywhere.";
    const WEIGHT: u32 = 4;
    const ENABLES: &[&str] = &["replace_irrelevant_id", "store", "inline_function"];
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let made = pick.focus.iter().rfind(|&&inst| view[inst].op == Op::Function);
        let safe = pick.one_of(view.facts.all(Fact::SafeToCall)).filter(|_| pick.coin());
        let callee = made.and_then(|&inst| view[inst].result).or(safe);
        let callee = callee.or_else(|| pick.function_where(|id| !view.is_entry_point(id)))?;
        let is_safe = view.facts.holds(Fact::SafeToCall, callee);
        // A call from the new function itself, or from another that nothing calls, is of no use.
        pick.focus = &[];
        let is_called = |at| {
            view.function_of(at)
                .is_some_and(|id| !view.call_graph().entries_reaching(id).is_empty())
        };
        let (at, sink) = pick.search(|pick| {
            let sink = if is_safe { Sink::sample(view, pick) } else { None };
            let at = sink.map(|sink| sink.site).or_else(|| pick.dead_place());
            at.map_or(Some(None), |at| is_called(at).then_some(Some((at, sink))))
        })??;
        // Invocations that return apart need not meet again. `check` does not ask, since released
        // logs have sound calls that only running them could tell from unsound ones.
        let must_agree = view.has_convergent_code()
            && view.is_function(callee)
            && may_return_early(view, callee);
        let mut arguments = BTreeMap::new();
        for &param in view.is_function(callee).then(|| view.function(callee).params())? {
            let value = sample_argument(view, pick, param, at, must_agree)?;
            arguments.insert(view.name_of(param)?.to_string(), value);
        }
        let feeds = sink.and_then(|sink| view.name_use(sink.usage));
        Some(Self {
            at: view.name(at)?,
            function: view.name_of(callee)?,
            arguments,
            opaque: pick.chance(85),
            feeds,
        })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let (at, callee) = (view.find_place(&self.at)?, view.find_function(&self.function)?);
        let (caller, reached) = (view.function_of(at)?, view.call_graph().reachable_from(callee));
        let fits = view.has_private_signature(callee)
            && !reached.contains(&caller)
            && inlined_size(view, &reached)
                .saturating_mul(view.call_graph().inlined_copies(caller).max(1))
                <= MAX_INLINED
            && suits_stages_of(view, caller, &reached)
            && (view.is_dead_inst(at) || is_safe(view, &reached));
        let sink = match &self.feeds {
            Some(name) => Some(Sink::find(view, name).filter(|sink| sink.follows(view, at))?),
            None => None,
        };
        let params = view.function(callee).params().iter().filter(|_| fits);
        let arguments =
            params.map(|&param| self.argument(view, param, at)).collect::<Option<_>>()?;
        let returned = view.type_of(callee)?;
        fits.then_some(Plan { at, caller, callee, returned, arguments, opaque: self.opaque, sink })
    }

    fn apply(plan: Plan, edit: &mut Edit<'_>) {
        let arguments: Vec<Id> =
            plan.arguments.iter().map(|each| pass(edit, &plan, each)).collect();
        edit.make_for(None);
        let call = Inst::typed(Op::FunctionCall, plan.returned, [plan.callee]);
        let result = edit.insert_value(plan.at, call.with_ids(arguments.iter().copied()));
        let computed = edit.is_plain(plan.returned).then_some(result).or_else(|| {
            let written = last_written_global(edit, plan.callee).into_iter().chain(arguments);
            let mut variables = written.filter_map(|id| Some((id, edit.pointee(id)?.1)));
            let (variable, ty) =
                variables.find(|each| plan.sink.is_some() && edit.is_plain(each.1))?;
            Some(edit.value(plan.at, Op::Load, ty, [variable]))
        });
        let Some(computed) = computed else { return };
        edit.facts.add(Fact::IrrelevantValue, computed);
        if let Some(sink) = plan.sink {
            sink.feed(edit, computed);
        }
    }

    fn simpler(&self) -> Vec<Self> {
        let mut forms =
            Vec::from_iter(self.feeds.is_some().then(|| Self { feeds: None, ..self.clone() }));
        forms.extend(self.opaque.then(|| Self { opaque: false, ..self.clone() }));
        for param in self.arguments.keys() {
            let mut fewer = self.clone();
            fewer.arguments.remove(param);
            forms.push(fewer);
        }
        forms
    }
}

impl FunctionCall {
    fn argument(&self, view: &View, param: Id, at: InstRef) -> Option<Argument> {
        let (given, own_type) =
            (self.arguments.get(&view.name_of(param)?.to_string()), view.type_of(param)?);
        let is_dead = view.is_dead_inst(at);
        let variable = given.and_then(|value| view.find_source(value, own_type, at));
        if variable.as_ref().is_some_and(|each| {
            is_dead && matches!(each, Source::Id(id) if is_passable_variable(view, *id))
        }) {
            return Some(Argument { param, ty: own_type, source: variable, class: None });
        }
        let (class, ty) = match view.pointee(param) {
            Some((class @ (StorageClass::Function | StorageClass::Private), ty)) => {
                (Some(class), ty)
            }
            _ => (None, own_type),
        };
        let source = match given {
            Some(value) => Some(view.find_source(value, ty, at)?),
            None => None,
        };
        let is_defined = !matches!(source, Some(Source::Id(id)) if !may_pass_live(view, param, id));
        (view.is_plain(ty) && (is_dead || is_defined)).then_some(Argument {
            param,
            ty,
            source,
            class,
        })
    }
}

fn may_return_early(view: &View, callee: Id) -> bool {
    view.call_graph().reachable_from(callee).into_iter().any(|function| {
        let cfg = view.cfg(function);
        let mut returns =
            cfg.structured_order().filter(|&block| view[view.terminator(block)].is_return());
        returns.any(|block| cfg.constructs_around(block).next().is_some())
    })
}

fn sample_argument(
    view: &View,
    pick: &mut Picker<'_>,
    param: Id,
    at: InstRef,
    must_agree: bool,
) -> Option<Value> {
    let (own_type, is_dead) = (view.type_of(param)?, view.is_dead_inst(at));
    let ty = view.pointee(param).map_or(own_type, |(_, pointee)| pointee);
    let found = pick.value_at(at, |id| match view.type_of(id) {
        Some(found) if found == ty && view.is_plain(ty) => {
            is_dead || (!must_agree && may_pass_live(view, param, id))
        }
        found => found == Some(own_type) && is_dead && is_passable_variable(view, id),
    });
    found
        .and_then(|id| view.spell(id))
        .or_else(|| view.is_plain(ty).then(|| pick.constant(ty))?.map(Value::Constant))
}

fn is_passable_variable(view: &View, id: Id) -> bool {
    use StorageClass::{Function, Private, UniformConstant};
    matches!(view.op_of(id), Some(Op::Variable | Op::FunctionParameter))
        && matches!(view.pointee(id), Some((Function | Private | UniformConstant, _)))
}

/// A safe function may branch on an argument, unless that is irrelevant or is made of floats.
fn may_pass_live(view: &View, param: Id, value: Id) -> bool {
    let is_float =
        view.type_of(value).is_some_and(|ty| matches!(view.lane_kind(ty), TypeKind::Float { .. }));
    is_float || view.is_irrelevant(param) || is_exact(view, value, 5)
}

/// Whether a value is sure to be defined, and the same on every driver.
fn is_exact(view: &View, value: Id, depth: u32) -> bool {
    use BuiltIn::{GlobalInvocationId, LocalInvocationId, LocalInvocationIndex, WorkgroupId};
    let Some(inst) = view.def(value).filter(|_| view.is_stable(value) && depth > 0) else {
        return false;
    };
    match inst.op {
        Op::Load => inst.id(0).is_some_and(|pointer| {
            let built_in = view.built_in(view.pointer_root(pointer));
            matches!(
                built_in,
                Some(GlobalInvocationId | LocalInvocationId | LocalInvocationIndex | WorkgroupId)
            )
        }),
        Op::IAdd
        | Op::ISub
        | Op::IMul
        | Op::BitwiseAnd
        | Op::BitwiseOr
        | Op::BitwiseXor
        | Op::Not
        | Op::IEqual
        | Op::INotEqual
        | Op::ULessThan
        | Op::SLessThan
        | Op::Bitcast
        | Op::CopyObject
        | Op::CompositeExtract
        | Op::CompositeConstruct => {
            view.can_speculate(inst) && inst.ids().all(|id| is_exact(view, id, depth - 1))
        }
        _ => view.is_fixed_constant(value),
    }
}

/// `reached` is a function and then all that it calls.
fn inlined_size(view: &View, reached: &[Id]) -> u64 {
    let mut copies: rustc_hash::FxHashMap<Id, u64> = [(reached[0], 1)].into_iter().collect();
    let mut total = 0u64;
    for &function in view.call_graph().callers_first().iter().filter(|id| reached.contains(id)) {
        let callers =
            view.calls_to(function).filter_map(|call| copies.get(&view.function_of(call)?));
        let count =
            callers.fold(u64::from(function == reached[0]), |sum, &each| sum.saturating_add(each));
        copies.insert(function, count);
        total = total.saturating_add(count.saturating_mul(view.function(function).size() as u64));
    }
    total
}

fn globals_of(view: &View, functions: &[Id]) -> FxHashSet<Id> {
    let insts = functions.iter().flat_map(|&id| view.body(id));
    insts.flat_map(|inst| view[inst].ids()).filter(|&id| view.is_global_variable(id)).collect()
}

/// Whether the entry points that reach `caller` need no new resource or stage for these functions.
fn suits_stages_of(view: &View, caller: Id, reached: &[Id]) -> bool {
    let calls = view.call_graph();
    let is_fragment =
        view.entry_points().all(|entry| entry.model == Some(ExecutionModel::Fragment));
    let is_portable = |inst: &Inst| match inst.op {
        Op::FunctionCall | Op::Unreachable => true,
        Op::Kill | Op::TerminateInvocation => is_fragment,
        _ => !inst.is_exit() && view.effect(inst) != Effect::Unknown && !view.is_convergent(inst),
    };
    let is_at_hand = |&id: &Id| view.opaque.is_buffer(id) || view.may_use_global(id, caller);
    calls
        .entries_reaching(caller)
        .iter()
        .all(|entry| calls.entries_reaching(reached[0]).contains(entry))
        || (!view.function_reaches(reached[0], |inst| !is_portable(inst))
            && globals_of(view, reached).iter().all(is_at_hand))
}

/// Steps since it was added may have given a safe function code that relies on its callers, or
/// have copied out code that shares a variable with it.
fn is_safe(view: &View, reached: &[Id]) -> bool {
    let is_own = |&variable: &Id| {
        let mut users = view.uses(variable).iter().filter_map(|&user| view.function_of(user));
        view.points_to_irrelevant(variable)
            || !view.is_writable(variable)
            || users.all(|id| reached.contains(&id))
    };
    let needs_company = |inst: &Inst| inst.op != Op::FunctionCall && view.is_convergent(inst);
    view.facts.holds(Fact::SafeToCall, reached[0])
        && !view.function_reaches(reached[0], needs_company)
        && globals_of(view, reached).iter().all(is_own)
}

fn pass(edit: &mut Edit<'_>, plan: &Plan, argument: &Argument) -> Id {
    let (ty, origin) = (argument.ty, edit.def_ref(argument.param));
    edit.make_for(origin);
    let value = match &argument.source {
        Some(Source::Constant(constant)) if plan.opaque && edit.part_count(ty).is_none() => {
            edit.opaque_scalar(plan.at, ty, constant.bits.first().copied().unwrap_or(0))
        }
        Some(source) => edit.id(source),
        None => edit.placeholder(ty),
    };
    let Some(class) = argument.class else { return value };
    let zero = Some(edit.placeholder(ty));
    let variable = match class {
        StorageClass::Function => edit.add_local_variable(plan.caller, ty, zero),
        _ => edit.add_global_variable(class, ty, zero),
    };
    edit.statement(plan.at, Op::Store, [variable, value]);
    variable
}

/// Where a function with no result is likely to have left what it computed.
fn last_written_global(edit: &Edit<'_>, function: Id) -> Option<Id> {
    let stores = edit.body(function).filter(|&inst| edit[inst].op == Op::Store);
    let roots = stores.filter_map(|store| Some(edit.pointer_root(edit[store].id(0)?)));
    let is_private = |id| matches!(edit.pointee(id), Some((StorageClass::Private, _)));
    roots.filter(|&id| edit.is_global_variable(id) && is_private(id)).last()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "function_call";

    #[test]
    fn dead_code_calls_anything_but_its_callers() {
        let mut case = Case::compute(
            "void inner(inout int x) { result[me] += x; barrier(); }
             void outer() { int y = me; inner(y); }
             void main() { outer(); }",
        );
        let call = |at: &str, function| json!({ "at": at, "function": function });
        let [main, outer, inner] = ["main", "outer", "inner"].map(|name| case.named(name));
        let at = case.nth(Op::FunctionCall, 1);
        case.refuse(KIND, call(&at.to_string(), &inner));
        case.apply("add_dead_block", json!({ "at": at, "condition": true, "opaque": true }));
        case.refuse(KIND, call("1.Branch", &outer));
        case.refuse(KIND, call("1.Branch", &main));
        case.apply(KIND, call("1.Branch", &inner));
    }

    #[test]
    fn a_safe_function_branches_only_on_exact_arguments() {
        let mut case = Case::compute(
            "void main() { int unset; result[me] = data[me] + mix(0, unset, me < 0); }",
        );
        let code = [
            "v1 i32 = function",
            "v2 i32 = param",
            "switch v2",
            "case 1",
            "return v2",
            "end",
            "end",
        ];
        case.apply("add_function", json!({ "safe_with_trips": 1, "code": code }));
        let at = case.nth(Op::IAdd, 0);
        let call = |argument| json!({ "at": at, "function": "1.Function@1", "arguments": { "1.FunctionParameter@2": argument }, "feeds": { "inst": at, "operand": 0 } });
        case.refuse(KIND, call(case.nth(Op::Load, 3)));
        case.apply(KIND, call(case.nth(Op::Bitcast, 0)));
        assert_eq!(case.count(Op::Select), 2, "one is the original's");
    }
}
