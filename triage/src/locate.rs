//! Finds the first instruction whose value on the device departs from the reference.
//!
//! The shader is made to append the values of one invocation to a log. The reference judges that
//! shader as it would any other, so the first wrong word of the log is a proven wrong value.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use spvfuzz_harness::runner::editable::{
    EditableCase, bool_to_uint, buffer_variable, laid_out_struct, runtime_array, store_at,
};
use spvfuzz_ir::spirv::StorageClass;
use spvfuzz_ir::{Access, Editor, Effect, Id, Inst, InstRef, Module, Op, Type, TypeKind};
use spvfuzz_job::{DataType, DescriptorKind, ScalarType, tools};
use spvfuzz_reference::{Allowed, Invocation, InvocationId, Mismatch, Options};

use crate::failing::Failing;
use crate::finding::Location;
use crate::inputs::{number, tuple};
use crate::interestingness::InterestingnessTest;
use crate::search::Stopped;

/// Watching more instructions than this at once makes a shader slow to compile.
const MAX_WATCHED: usize = 64;
const MAX_ENTRIES: u32 = 2048;
const MAX_INVOCATIONS: u32 = 1 << 16;
/// Logging multiplies the steps that a shader takes by no more than this.
const STEP_FACTOR: u64 = 32;

/// An entry of the log is the id, then eight integer words, then four floats.
const FIRST_FLOAT: u32 = 9;
const ENTRY_WORDS: u32 = 13;
const ENTRY_BYTES: usize = ENTRY_WORDS as usize * 4;

#[derive(Clone, Debug)]
pub struct Departure {
    pub id: Id,
    /// What is wrong: the value itself, or the label of its block if that did not run.
    pub blamed: Id,
    /// How many values the invocation had computed before.
    time: usize,
    invocation: Invocation,
    expected: String,
    actual: String,
    /// The right values of its operands.
    operands: Vec<(Id, String)>,
}

/// The wrong values that `max_runs` runs bring to light, the earliest first and one for each id.
pub fn departures(
    failing: &Failing,
    max_runs: usize,
    test: &mut InterestingnessTest<'_>,
) -> Result<Vec<Departure>, Stopped> {
    let Some(subject) = Subject::new(failing, test) else { return Ok(Vec::new()) };
    departures_among(&subject, |_| true, max_runs, test)
}

fn departures_among(
    subject: &Subject<'_>,
    is_wanted: impl Fn(Id) -> bool,
    max_runs: usize,
    test: &mut InterestingnessTest<'_>,
) -> Result<Vec<Departure>, Stopped> {
    let mut seen = FxHashSet::default();
    let mut ids = subject.sequence.clone();
    ids.retain(|&id| {
        seen.insert(id) && is_wanted(id) && is_watchable(&subject.editable.module, id)
    });
    let mut groups: VecDeque<&[Id]> = ids.chunks(MAX_WATCHED).collect();
    let mut found: Vec<Departure> = Vec::new();
    for _ in 0..max_runs {
        let Some(group) = groups.pop_front() else { break };
        // A value that is first computed after a wrong one cannot be the first to be wrong.
        let start = subject.sequence.iter().position(|&id| id == group[0]);
        if found.iter().any(|earlier| Some(earlier.time) < start) {
            continue;
        }
        match subject.watch(group, test)? {
            Some(more) => found.extend(more),
            // Watching hid the bug. Fewer values disturb the compiler less.
            None if group.len() > 1 => groups.extend(group.chunks(group.len().div_ceil(2))),
            None => {}
        }
    }
    found.sort_by_key(|departure| departure.time);
    seen.clear();
    found.retain(|departure| seen.insert(departure.id));
    Ok(found)
}

/// Where a wrong value shows if none is seen to be computed: as it is read after its loop, or else
/// as it is stored.
pub fn sighting(
    failing: &Failing,
    max_runs: usize,
    test: &mut InterestingnessTest<'_>,
) -> Result<Option<Location>, Stopped> {
    let Some(editable) = EditableCase::open(&failing.case, failing.case.shader) else {
        return Ok(None);
    };
    let read = wrong_after_loop(failing, editable.clone(), max_runs, test)?;
    Ok(read.or_else(|| wrong_store(failing, &editable, test)))
}

/// A value can be right in a divergent loop, and be overwritten while other invocations go on. So
/// this watches a copy that is made at each use after the loop.
fn wrong_after_loop(
    failing: &Failing,
    mut editable: EditableCase,
    max_runs: usize,
    test: &mut InterestingnessTest<'_>,
) -> Result<Option<Location>, Stopped> {
    let (module, mut copies) = (editable.module.clone(), Vec::new());
    let loops = |inst| {
        let label = module.block_of(inst).into_iter();
        Vec::from_iter(label.flat_map(|it| module.cfg_of(it).loops_around(it)).map(|it| it.header))
    };
    for def in module.functions().iter().flat_map(|&function| module.body(function)) {
        let Some((id, ty)) = module[def].result.zip(module[def].ty) else { continue };
        for usage in module.operand_uses(id).into_iter().filter(|_| is_watchable(&module, id)) {
            let is_after = |&site: &InstRef| loops(def).iter().any(|it| !loops(site).contains(it));
            if let Some(site) = module.site_of(usage).filter(is_after) {
                let copy = editable.edit().value(site, Op::CopyObject, ty, [id]);
                editable.edit().set_operand(usage, copy);
                copies.push((copy, id));
            }
        }
    }
    let copied = Failing { case: editable.to_case(), ..failing.clone() };
    let Some(subject) = Subject::new(&copied, test) else { return Ok(None) };
    let original = |copy| copies.iter().find(|own| own.0 == copy).map(|own| own.1);
    let found = departures_among(&subject, |id| original(id).is_some(), max_runs, test)?;
    Ok(found.into_iter().next().filter(|first| first.blamed == first.id).and_then(|first| {
        let first = Departure { id: original(first.id)?, operands: Vec::new(), ..first };
        let remark = "The value was seen to be wrong only where it is read after its loop.";
        Some(Location { remark: Some(remark.to_owned()), ..first.location(failing.case.words())? })
    }))
}

/// The last write without which the reference would expect something else of the first wrong output.
fn wrong_store(
    failing: &Failing,
    editable: &EditableCase,
    test: &InterestingnessTest<'_>,
) -> Option<Location> {
    let (module, (output, wrong)) = (&editable.module, failing.mismatches().next()?);
    let expected = failing.oracle.judgements().first()?;
    let layouts = expected.layouts.clone();
    let options = Options { max_steps: failing.step_limit(), layouts, ..Options::default() };
    let (bytes, sample) =
        (wrong.offset..wrong.offset + wrong.width, expected.outputs[output].sample());
    let gives_it = |&write: &InstRef| {
        let mut without = editable.clone();
        without.edit().remove(write);
        let judgement = test.judge(&without.to_case().job, &options);
        judgement
            .is_some_and(|own| own.outputs[output].sample()[bytes.clone()] != sample[bytes.clone()])
    };
    let insts = Vec::from_iter(module.functions().iter().flat_map(|&id| module.body(id)));
    let writes = insts.iter().rev().copied().filter(|&inst| writes_output(module, inst));
    let write = writes.take(MAX_WATCHED).find(gives_it)?;
    let remark = "No value before this write was seen to be wrong. \
                  The fault is in the write, or it hides when values are logged.";
    Some(Location {
        instruction: disassembly_of(module, write, failing.case.words()).0,
        source_line: module.source_line(write).map(|line| line.to_string()),
        invocation: wrong.writer?.to_string(),
        expected: wrong.allowed.to_string(),
        actual: wrong.allowed.show(wrong.actual, wrong.bits),
        operands: Vec::new(),
        remark: Some(remark.to_owned()),
    })
}

/// Whether it writes to an output and gives no result that is used.
pub fn writes_output(module: &Module, handle: InstRef) -> bool {
    use StorageClass::{Function, Private, Workgroup};
    let inst = &module[handle];
    let Effect::Memory(Access { writes: Some(target), .. }) = module.effect(inst) else {
        return false;
    };
    let is_scratch = matches!(target, spvfuzz_ir::Location::Pointer(pointer)
        if matches!(module.pointee(pointer), Some((Function | Private | Workgroup, _))));
    !is_scratch && inst.result.is_none_or(|result| module.operand_uses(result).is_empty())
}

fn is_watchable(module: &Module, id: Id) -> bool {
    let is_number = |ty: Id| {
        let kind = module.lane_kind(ty);
        matches!(kind, TypeKind::Bool | TypeKind::Int { .. } | TypeKind::Float { .. })
    };
    module.type_of(id).is_some_and(|ty| module.is_plain(ty) && is_number(ty))
        && module.place_after(id).is_some()
}

/// The invocation that is followed.
struct Subject<'a> {
    failing: &'a Failing,
    editable: EditableCase,
    invocation: Invocation,
    /// The ids whose values it computes, in order and with repeats.
    sequence: Vec<Id>,
    values: Vec<Vec<Allowed>>,
}

impl<'a> Subject<'a> {
    fn new(failing: &'a Failing, test: &InterestingnessTest<'_>) -> Option<Self> {
        let (invocation, shader) = (failing.culprit()?, failing.case.shader);
        let trace = test.trace(failing, shader)?.trace;
        let (sequence, values) = trace.sequence.into_iter().unzip();
        Some(Self {
            failing,
            editable: EditableCase::open(&failing.case, shader)?,
            invocation,
            sequence,
            values,
        })
    }

    /// The wrong values among `ids`, or `None` if the output is right when they are watched.
    fn watch(
        &self,
        ids: &[Id],
        test: &mut InterestingnessTest<'_>,
    ) -> Result<Option<Vec<Departure>>, Stopped> {
        let times = (0..self.sequence.len()).filter(|&time| ids.contains(&self.sequence[time]));
        let times: Vec<usize> = times.take(MAX_ENTRIES as usize).collect();
        let Some(editable) = self.with_log(ids, times.len() as u32) else {
            return Ok(Some(Vec::new()));
        };
        let limit = self.failing.step_limit() * STEP_FACTOR;
        let Some(run) = test.run(&editable, limit, false)? else { return Ok(None) };
        let observations = editable.job.observations();
        let is_log = |index: usize| observations[index].buffer + 1 == editable.job.buffers.len();
        if run.mismatches().all(|(index, _)| is_log(index)) {
            return Ok(None);
        }
        let mut found = Vec::new();
        for (_, wrong) in run.mismatches().filter(|(index, _)| is_log(*index)) {
            let Some(&time) = times.get(wrong.offset / ENTRY_BYTES) else { break };
            found.push(self.departure(time, &wrong));
            // From a wrong id on, the two logs are out of step.
            if wrong.offset % ENTRY_BYTES == 0 {
                break;
            }
        }
        Ok(Some(found))
    }

    fn departure(&self, time: usize, wrong: &Mismatch) -> Departure {
        let (id, module) = (self.sequence[time], &self.editable.module);
        let word = (wrong.offset % ENTRY_BYTES / 4) as u32;
        let ty = module.type_of(id).unwrap_or(id);
        let show = |bits: u64| match (module.lane_kind(ty), wrong.allowed) {
            (TypeKind::Bool, _) => (bits != 0).to_string(),
            (TypeKind::Int { width: 32, signed: true }, _) => (bits as i32).to_string(),
            (TypeKind::Float { .. }, _) => format!("{:?}", f32::from_bits(bits as u32)),
            (_, allowed) => allowed.show(bits, wrong.bits),
        };
        let part = name_of_word(module, ty, word);
        let (expected, actual) = match wrong.allowed {
            _ if word == 0 => ("it to be reached".to_owned(), "another path".to_owned()),
            Allowed::Exact(bits) => (show(bits) + &part, show(wrong.actual) + &part),
            range => (format!("{range}{part}"), show(wrong.actual) + &part),
        };
        let block = module.def_ref(id).and_then(|def| module.block_of(def));
        let blamed = block.filter(|_| word == 0).unwrap_or(id);
        let operands = module.def(id).filter(|def| word != 0 && def.op != Op::Phi);
        let operands = operands.into_iter().flat_map(Inst::ids);
        let operands =
            operands.filter_map(|own| Some((own, self.value_before(time, own)?))).collect();
        Departure { id, blamed, time, invocation: self.invocation, expected, actual, operands }
    }

    /// The value that the reference last computed for an id.
    fn value_before(&self, time: usize, id: Id) -> Option<String> {
        let module = &self.editable.module;
        let kind = module.lane_kind(module.type_of(id).filter(|_| is_watchable(module, id))?);
        let last = self.sequence[..time].iter().rposition(|&own| own == id)?;
        Some(tuple(self.values[last].iter().map(|value| match *value {
            Allowed::Exact(bits) => number(kind, bits),
            range => range.to_string(),
        })))
    }

    /// The shader with a log of `entries` values. What is past its end, and all that the other
    /// invocations compute, goes to spare entries: one for each invocation, so that none race.
    fn with_log(&self, ids: &[Id], entries: u32) -> Option<EditableCase> {
        let mut editable = self.editable.clone();
        let grid = editable.grid()?;
        let invocations = grid[0].checked_mul(grid[1])?.checked_mul(grid[2])?;
        let length = entries + 1 + Some(invocations).filter(|&n| n <= MAX_INVOCATIONS)?;
        let entry_point = *editable.interface(editable.stage()?)?.functions.first()?;
        let start = editable.module.block_start(editable.module.function(entry_point).blocks()[0]);
        let index = editable.invocation_index(start)?;
        let followed = self.followed_index(grid)?;
        let (kind, ty) = (DescriptorKind::Storage, DataType::scalar(ScalarType::Uint(32)));
        let binding = editable.bind("log", kind, ty, vec![0; length as usize * ENTRY_BYTES]);
        let mut edit = editable.edit();
        let log = Log::declare(&mut edit, binding, entries);
        log.open(&mut edit, start, index, followed);
        let places: Option<Vec<InstRef>> = ids.iter().map(|&id| edit.place_after(id)).collect();
        for (&id, at) in ids.iter().zip(places?) {
            log.append(&mut edit, at, id)?;
        }
        edit.complete_interfaces();
        Some(editable)
    }

    fn followed_index(&self, grid: [u32; 3]) -> Option<u32> {
        let [x, y, z] = match self.invocation.id {
            InvocationId::Compute { workgroup, local } => {
                let size = self.editable.workgroup_size()?;
                [0, 1, 2].map(|axis| workgroup[axis] * size[axis] + local[axis])
            }
            InvocationId::Fragment { x, y } => [x, y, 0],
            InvocationId::Vertex { .. } | InvocationId::Primitive { .. } => return None,
        };
        Some((z * grid[1] + y) * grid[0] + x)
    }
}

/// Which part of a value a word of its entry holds, or nothing if it holds all.
fn name_of_word(module: &Module, ty: Id, word: u32) -> String {
    let (index, is_wide) = match module.lane_kind(ty) {
        TypeKind::Float { .. } => (word.saturating_sub(FIRST_FLOAT), false),
        kind => (word.saturating_sub(1), matches!(kind, TypeKind::Int { width: 64, .. })),
    };
    let lane = format!("component {}", if is_wide { index / 2 } else { index });
    match (module.lanes(ty).1 > 1, is_wide.then_some(["low", "high"][index as usize % 2])) {
        (true, Some(half)) => format!(" in the {half} half of {lane}"),
        (true, None) => format!(" in {lane}"),
        (false, Some(half)) => format!(" in the {half} half"),
        (false, None) => String::new(),
    }
}

/// The log's part of a shader.
struct Log {
    buffer: Id,
    /// A private variable with the index of the next entry.
    cursor: Id,
    entries: u32,
    uint: Id,
    boolean: Id,
}

impl Log {
    fn declare(edit: &mut Editor<'_>, binding: u32, entries: u32) -> Self {
        let [uint, float, boolean] = [Type::U32, Type::F32, Type::Bool].map(|ty| edit.type_id(&ty));
        let member = |word| (if word < FIRST_FLOAT { uint } else { float }, word * 4);
        let entry = laid_out_struct(edit, &Vec::from_iter((0..ENTRY_WORDS).map(member)));
        let array = runtime_array(edit, entry, ENTRY_BYTES as u32);
        let buffer =
            buffer_variable(edit, "log", (DescriptorKind::Storage, binding), &[(array, 0)]);
        let cursor = edit.add_global_variable(StorageClass::Private, uint, None);
        Self { buffer, cursor, entries, uint, boolean }
    }

    fn open(&self, edit: &mut Editor<'_>, at: InstRef, index: Id, followed: u32) {
        let [followed, spares, zero] = [followed, self.entries + 1, 0].map(|n| edit.u32(n));
        let is_followed = edit.value(at, Op::IEqual, self.boolean, [index, followed]);
        let spare = edit.value(at, Op::IAdd, self.uint, [index, spares]);
        let first = edit.value(at, Op::Select, self.uint, [is_followed, zero, spare]);
        edit.statement(at, Op::Store, [self.cursor, first]);
    }

    fn append(&self, edit: &mut Editor<'_>, at: InstRef, id: Id) -> Option<()> {
        let (entry, end) = (edit.value(at, Op::Load, self.uint, [self.cursor]), self.entries);
        let [end, zero, tag] = [end, 0, id.0].map(|n| edit.u32(n));
        let has_room = edit.value(at, Op::ULessThan, self.boolean, [entry, end]);
        let step = bool_to_uint(edit, at, has_room);
        let next = edit.value(at, Op::IAdd, self.uint, [entry, step]);
        edit.statement(at, Op::Store, [self.cursor, next]);
        let (lane_type, lanes) = edit.lanes(edit.type_of(id)?);
        let is_float = matches!(edit.type_kind(lane_type), TypeKind::Float { .. });
        let mut words = Vec::new();
        for lane in 0..lanes {
            let scalar = if lanes == 1 { id } else { extract(edit, at, lane_type, id, lane) };
            words.extend(self.to_words(edit, at, scalar));
        }
        let members = (if is_float { FIRST_FLOAT } else { 1 }..).zip(words);
        std::iter::once((0, tag)).chain(members).try_for_each(|(member, value)| {
            let path = [zero, entry, edit.u32(member)];
            store_at(edit, at, (self.buffer, &path), value)
        })
    }

    /// A scalar as one 32-bit float, or as one or two 32-bit integers.
    fn to_words(&self, edit: &mut Editor<'_>, at: InstRef, scalar: Id) -> Vec<Id> {
        vec![match edit.value_kind(scalar) {
            TypeKind::Bool => bool_to_uint(edit, at, scalar),
            TypeKind::Float { width: 32 } | TypeKind::Int { width: 32, signed: false } => scalar,
            TypeKind::Float { .. } => {
                let float = edit.type_id(&Type::F32);
                edit.value(at, Op::FConvert, float, [scalar])
            }
            TypeKind::Int { width: 32, .. } => edit.value(at, Op::Bitcast, self.uint, [scalar]),
            TypeKind::Int { width: 64, .. } => {
                let pair = edit.vector_type(self.uint, 2);
                let halves = edit.value(at, Op::Bitcast, pair, [scalar]);
                return (0..2).map(|half| extract(edit, at, self.uint, halves, half)).collect();
            }
            _ => edit.value(at, Op::UConvert, self.uint, [scalar]),
        }]
    }
}

fn extract(edit: &mut Editor<'_>, at: InstRef, ty: Id, vector: Id, lane: u32) -> Id {
    edit.insert_value(at, Inst::typed(Op::CompositeExtract, ty, [vector]).with_literals([lane]))
}

impl Departure {
    pub fn location(&self, words: &[u32]) -> Option<Location> {
        let module = Module::from_words(words).ok()?;
        let def = module.def_ref(self.id)?;
        let (instruction, raw) = disassembly_of(&module, def, words);
        let name = |id: Id| {
            let mut names = raw.split(' ').zip(instruction.split(' '));
            names.find(|own| own.0 == id.to_string()).map_or(id.to_string(), |own| own.1.to_owned())
        };
        let mut operands = Vec::new();
        for line in self.operands.iter().map(|(id, value)| format!("{} = {value}", name(*id))) {
            operands.extend((!operands.contains(&line)).then_some(line));
        }
        Some(Location {
            instruction,
            operands,
            remark: None,
            source_line: module.source_line(def).map(|line| line.to_string()),
            invocation: self.invocation.to_string(),
            expected: self.expected.clone(),
            actual: self.actual.clone(),
        })
    }
}

/// An instruction of a function, with the names that it has in the reproducer and with raw ids.
fn disassembly_of(module: &Module, inst: InstRef, words: &[u32]) -> (String, String) {
    let own = &module[inst];
    let (start, later) = match own.result {
        Some(id) => (format!("{id} = "), 0),
        None => {
            let rest = module.all_insts().skip_while(|&other| other != inst).skip(1);
            (format!("Op{:?} ", own.op), rest.filter(|&other| module[other].op == own.op).count())
        }
    };
    let lines = || {
        let raw = tools::disassemble_with_raw_ids(words).ok()?;
        let named = tools::disassemble(words).ok()?;
        // Counted from the end, since embedded source text may hold anything.
        let pairs = named.lines().rev().map(str::trim).zip(raw.lines().rev().map(str::trim));
        let (named, raw) = pairs.filter(|(_, raw)| raw.starts_with(&start)).nth(later)?;
        Some((named.to_owned(), raw.to_owned()))
    };
    lines().unwrap_or_else(|| (own.to_string(), own.to_string()))
}
