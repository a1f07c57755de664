//! A peephole optimiser whose every rule is wrong on purpose. Its output is valid, but computes a
//! wrong value for some inputs. The rules were written without sight of the program generator.
//!
//! A rule reads `name: pattern if condition => replacement;`, in these terms:
//!
//! | Term             | Meaning                                                               |
//! |------------------|-----------------------------------------------------------------------|
//! | `(IAdd x a)`     | a core instruction                                                    |
//! | `[SMin x a]`     | an instruction of GLSL.std.450                                        |
//! | `x`, `y`, `z`    | any value                                                             |
//! | `a`, `b`, `c`    | an integer constant, scalar or splat                                  |
//! | `f`, `g`         | a float constant that is normal or zero, scalar or splat              |
//! | `i`, `j`         | all the literal indices of an instruction                             |
//! | `{a.u + 1}`      | in a replacement, an integer constant, cut to the width that it needs |
//! | `(indices expr)` | in a replacement, literal indices                                     |
//!
//! A repeated name stands for one value. Expressions see the fields of [`Known`].
//!
//! The comment of each rule ends with a witness: an input, its right value and then the wrong one.
//! Integers there have 32 bits unless it says otherwise, and `MIN` and `MAX` are the signed limits.
//!
//! A fault that no such pattern can express is a function, listed after `@`. It is called on each
//! instruction of a function body, and rewrites the module if that instruction triggers it.

use std::collections::BTreeMap;

use spvfuzz_ir::spirv::{Decoration, GlslStd450Op as Glsl};
use spvfuzz_ir::{Editor, Id, Inst, InstRef, Module, Op, TypeKind};

/// The first argument names the fields of `Known`, since rules could not see names made here.
macro_rules! rules {
    (
        |$known:pat_param| $($name:ident: $from:tt $(if $condition:expr)? => $to:tt;)*
        $(@ $function:ident)*
    ) => {
        #[allow(unused_variables, reason = "each expression reads only a few of the fields")]
        pub const RULES: &[Rule] = &[
            $(Rule {
                name: stringify!($name),
                rewrite: Rewrite::Peephole(Peephole {
                    pattern: term!($known, $from),
                    conditions: &[$(|$known| $condition)?],
                    replacement: term!($known, $to),
                }),
            },)*
            $(Rule { name: stringify!($function), rewrite: Rewrite::Function($function) },)*
        ];
    };
}

macro_rules! term {
    ($known:pat, (indices $list:expr)) => { Term::Indices(|$known| $list) };
    ($known:pat, ($op:ident $($operand:tt)*)) => {
        Term::Apply(Operation::Core(Op::$op), &[$(term!($known, $operand)),*])
    };
    ($known:pat, [$op:ident $($operand:tt)*]) => {
        Term::Apply(Operation::Glsl(Glsl::$op), &[$(term!($known, $operand)),*])
    };
    ($known:pat, {$number:expr}) => { Term::Number(|$known| $number) };
    ($known:pat, $name:ident) => { Term::Name(stringify!($name).as_bytes()[0] as char) };
}

mod graphics;
mod graphics_held_out;
mod graphics_tuning;
mod held_out;
mod tuning;

pub use graphics_held_out::RULES as GRAPHICS_HELD_OUT;
pub use graphics_tuning::RULES as GRAPHICS_TUNING;
pub use held_out::RULES as HELD_OUT;
pub use tuning::RULES as TUNING;

pub struct Rule {
    pub name: &'static str,
    rewrite: Rewrite,
}

enum Rewrite {
    Peephole(Peephole),
    Function(fn(&mut Editor<'_>, InstRef) -> Option<()>),
}

struct Peephole {
    pattern: Term,
    conditions: &'static [fn(Known) -> bool],
    replacement: Term,
}

enum Term {
    Apply(Operation, &'static [Term]),
    Name(char),
    Number(fn(Known) -> i128),
    Indices(fn(Known) -> Vec<u32>),
}

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Core(Op),
    Glsl(Glsl),
}

/// An integer constant read as signed and as unsigned, whatever its type says.
#[derive(Clone, Copy, Default, PartialEq)]
struct Int {
    s: i128,
    u: i128,
}

/// The constants and indices of a match by their names, and its sizes.
#[derive(Clone, Default)]
struct Known {
    a: Int,
    b: Int,
    c: Int,
    f: f64,
    g: f64,
    i: Vec<u32>,
    j: Vec<u32>,
    /// The width of a component of the result.
    w: i128,
    /// The same for the outermost operation's first operand.
    via: i128,
    /// The same for `x`.
    xw: i128,
    /// How many components `x` has.
    xn: u32,
}

#[derive(Clone, Default)]
struct Match {
    ids: BTreeMap<char, Id>,
    known: Known,
}

impl Rule {
    /// Rewrites every match in function bodies; gives how many.
    pub fn apply(&self, module: &mut Module) -> usize {
        let functions = module.functions().iter().filter(|&&id| !module.function(id).is_opaque());
        let body = Vec::from_iter(functions.flat_map(|&function| module.body(function)));
        let mut edit = Editor::new(module);
        match &self.rewrite {
            Rewrite::Peephole(rule) => {
                // All are found first, so that a rule never feeds on its own output.
                let find = |root: InstRef| Some((root, rule.find(&edit, &edit[root])?));
                let sites = Vec::from_iter(body.into_iter().filter_map(find));
                sites.iter().filter_map(|(root, it)| rule.rewrite(&mut edit, *root, it)).count()
            }
            Rewrite::Function(rule) => body.iter().filter_map(|&at| rule(&mut edit, at)).count(),
        }
    }
}

impl Peephole {
    fn find(&self, module: &Module, root: &Inst) -> Option<Match> {
        let (result, ty) = (root.result?, root.ty?);
        let ways = Match::default().extend_by_inst(module, &self.pattern, root);
        ways.into_iter().find_map(|mut found| {
            // A group's decorations cannot be taken off one of its targets.
            let mut users = module.uses(result).iter();
            let is_grouped = users.any(|&user| module[user].op == Op::GroupDecorate);
            let x = found.type_of_x(module).unwrap_or(ty);
            let first = *operation(module, root).1.first()?;
            found.known.w = width(module, ty);
            found.known.via = width(module, module.type_of(first)?);
            (found.known.xw, found.known.xn) = (width(module, x), module.lanes(x).1);
            let holds = self.conditions.iter().all(|holds| holds(found.known.clone()));
            (holds && !is_grouped).then_some(found)
        })
    }

    /// The root keeps its id, which other matches may hold.
    fn rewrite(&self, edit: &mut Editor<'_>, root: InstRef, found: &Match) -> Option<()> {
        let (result, ty) = (edit[root].result?, edit[root].ty?);
        let value = found.build(edit, root, &self.replacement, ty)?;
        edit.replace(root, Inst::typed(Op::CopyObject, ty, [value]));
        // Others, such as `NoSignedWrap`, are not allowed on a copy.
        let kept = [Decoration::RelaxedPrecision, Decoration::NonUniform].map(|d| Some(d as u32));
        for user in edit.uses(result).to_vec() {
            if edit[user].op == Op::Decorate && !kept.contains(&edit[user].literal(1)) {
                edit.remove(user);
            }
        }
        Some(())
    }
}

impl Match {
    /// Every way in which `inst` fits `term`, since a condition may hold for only one of them.
    fn extend_by_inst(mut self, module: &Module, term: &Term, inst: &Inst) -> Vec<Self> {
        let &Term::Apply(wanted, mut terms) = term else { return Vec::new() };
        let (actual, ids) = operation(module, inst);
        let reversed =
            (mirror(actual) == Some(wanted)).then(|| ids.iter().rev().copied().collect());
        let orders: Vec<_> =
            (actual == wanted).then_some(ids).into_iter().chain(reversed).collect();
        // Narrow types that may only be loaded and stored allow no arithmetic.
        if orders.is_empty() || !inst.ty.is_some_and(|ty| module.is_plain(ty)) {
            return Vec::new();
        }
        if let [values @ .., Term::Name(name @ ('i' | 'j'))] = terms {
            let list = if *name == 'i' { &mut self.known.i } else { &mut self.known.j };
            *list = inst.words_from(values.len()).collect();
            terms = values;
        }
        let fit = |ids: Vec<Id>| {
            terms.iter().zip(ids).fold(vec![self.clone()], |ways, (term, id)| {
                ways.into_iter().flat_map(|way| way.extend(module, term, id)).collect()
            })
        };
        orders.into_iter().filter(|ids| ids.len() == terms.len()).flat_map(fit).collect()
    }

    fn extend(self, module: &Module, term: &Term, id: Id) -> Vec<Self> {
        let id = source(module, id);
        match (term, module.def(id)) {
            (Term::Name(name), _) => self.bind(module, *name, id).into_iter().collect(),
            (_, Some(inst)) => self.extend_by_inst(module, term, inst),
            (_, None) => Vec::new(),
        }
    }

    fn bind(mut self, module: &Module, name: char, id: Id) -> Option<Self> {
        module.type_of(id).filter(|&ty| module.is_plain(ty))?;
        // Constants are compared by value, since one may be declared twice or with another type.
        let earlier = *self.ids.entry(name).or_insert(id);
        let is_same = match name {
            'a' | 'b' | 'c' => int(module, earlier)?.u == int(module, id)?.u,
            'f' | 'g' => float(module, earlier)? == float(module, id)?,
            _ => earlier == id,
        };
        match name {
            'a' => self.known.a = int(module, earlier)?,
            'b' => self.known.b = int(module, earlier)?,
            'c' => self.known.c = int(module, earlier)?,
            'f' => self.known.f = float(module, earlier)?,
            'g' => self.known.g = float(module, earlier)?,
            _ => {}
        }
        is_same.then_some(self)
    }

    fn type_of_x(&self, module: &Module) -> Option<Id> {
        module.type_of(*self.ids.get(&'x')?)
    }

    /// Computes `term` before `at`, as a value of type `ty`. So an operation that must give an
    /// unsigned type can stand only in the replacement of one that must too.
    fn build(&self, edit: &mut Editor<'_>, at: InstRef, term: &Term, ty: Id) -> Option<Id> {
        let (operation, terms) = match *term {
            Term::Apply(operation, terms) => (operation, terms),
            Term::Number(number) => {
                return Some(edit.constant_of(ty, &[number(self.known.clone()) as u64]));
            }
            Term::Name(name @ 'a'..='c') => {
                let bits = int(edit, *self.ids.get(&name)?)?.u as u64;
                return Some(edit.constant_of(ty, &[bits]));
            }
            Term::Name(name) => {
                let id = *self.ids.get(&name)?;
                let fits = edit.type_of(id) == Some(ty);
                return Some(if fits { id } else { edit.value(at, Op::Bitcast, ty, [id]) });
            }
            Term::Indices(_) => return None,
        };
        let (mut ids, mut literals) = (Vec::new(), Vec::new());
        for term in terms {
            match term {
                Term::Indices(list) => literals = list(self.known.clone()),
                _ if !changes_type(operation) => ids.push(self.build(edit, at, term, ty)?),
                Term::Name(name @ 'x'..='z') => ids.push(*self.ids.get(name)?),
                _ => ids.push(self.build(edit, at, term, self.type_of_x(edit)?)?),
            }
        }
        let inst = match operation {
            Operation::Core(op) => Inst::typed(op, ty, ids).with_literals(literals),
            Operation::Glsl(op) => edit.glsl(op, ty, ids),
        };
        Some(edit.insert_value(at, inst))
    }
}

/// What an instruction does, and to which values.
fn operation(module: &Module, inst: &Inst) -> (Operation, Vec<Id>) {
    match module.glsl_op(inst) {
        Some(op) => (Operation::Glsl(op), inst.ids().skip(1).collect()),
        None => (Operation::Core(inst.op), inst.ids().collect()),
    }
}

/// What gives the same result from swapped operands, of the operations that patterns use.
fn mirror(operation: Operation) -> Option<Operation> {
    use {Glsl::*, Op::*};
    Some(match operation {
        Operation::Core(SGreaterThan) => Operation::Core(SLessThan),
        Operation::Core(UGreaterThan) => Operation::Core(ULessThan),
        Operation::Core(FOrdGreaterThan) => Operation::Core(FOrdLessThan),
        Operation::Core(SLessThanEqual) => Operation::Core(SGreaterThanEqual),
        Operation::Core(IAdd | IMul | FAdd | FMul | BitwiseAnd | BitwiseOr | IEqual)
        | Operation::Core(LogicalAnd | LogicalOr | LogicalNotEqual)
        | Operation::Glsl(SMin | SMax | UMin | FMax) => operation,
        _ => return None,
    })
}

/// Whether its operands have the type of `x` and not of its result, of those that replacements use.
fn changes_type(operation: Operation) -> bool {
    use Op::*;
    matches!(
        operation,
        Operation::Core(IEqual | SLessThan | ULessThan | FOrdLessThan)
            | Operation::Core(UConvert | ConvertFToS | ConvertSToF)
            | Operation::Core(CompositeExtract | VectorShuffle)
    )
}

/// Looks through copies and changes of signedness, which a real optimiser never sees.
fn source(module: &Module, id: Id) -> Id {
    let int_width = |id| match module.lane_kind(module.type_of(id)?) {
        TypeKind::Int { width, .. } => Some(width),
        _ => None,
    };
    match module.def(id).map(|inst| (inst.op, inst.id(0))) {
        Some((Op::CopyObject, Some(from))) => source(module, from),
        Some((Op::Bitcast, Some(from)))
            if int_width(id).is_some_and(|w| int_width(from) == Some(w)) =>
        {
            source(module, from)
        }
        _ => id,
    }
}

fn width(module: &Module, ty: Id) -> i128 {
    match module.lane_kind(ty) {
        TypeKind::Int { width, .. } | TypeKind::Float { width } => width.into(),
        _ => 1,
    }
}

fn splat(module: &Module, id: Id) -> Option<(TypeKind, u64)> {
    let [bits] = module.describe_constant(id)?.bits[..] else { return None };
    Some((module.lane_kind(module.type_of(id)?), bits))
}

fn int(module: &Module, id: Id) -> Option<Int> {
    let (TypeKind::Int { width, .. }, bits) = splat(module, id)? else { return None };
    let u = i128::from(bits);
    Some(Int { s: u << (128 - width) >> (128 - width), u })
}

fn float(module: &Module, id: Id) -> Option<f64> {
    let (TypeKind::Float { width }, bits) = splat(module, id)? else { return None };
    let magnitude = bits & !(1 << (width - 1));
    let value = match width {
        _ if magnitude == 0 => 0.0,
        // Widens the fraction and moves the exponent's bias from 15 to 1023.
        16 if (1..31).contains(&(magnitude >> 10)) => {
            f64::from_bits((magnitude << 42) + (1008 << 52))
        }
        32 => Some(f32::from_bits(magnitude as u32)).filter(|value| value.is_normal())?.into(),
        64 => Some(f64::from_bits(magnitude)).filter(|value| value.is_normal())?,
        _ => return None,
    };
    Some(if magnitude == bits { value } else { -value })
}

fn mask(bits: i128) -> i128 {
    (1 << bits) - 1
}

/// Whether a shift or a field of this many bits is neither empty nor the whole width.
fn inside(bits: Int, width: i128) -> bool {
    (1..width).contains(&bits.u)
}

/// Whether it is one of 2, 4, 8 and so on.
fn is_power(number: i128) -> bool {
    number > 1 && number.count_ones() == 1
}
