//! What a miscompiled shader is made of. It stands in for a cause where there were no experiments.

use std::collections::BTreeSet;
use std::fmt;

use spvfuzz_ir::spirv::{
    FunctionControl, LoopControl, MemoryAccess, SelectionControl, StorageClass,
};
use spvfuzz_ir::{Effect, Id, Inst, Module, Op, Section, TypeKind};

/// Nearly every bug of an optimizer's control flow has one, so on its own it says little.
const LOOP: &str = "loop";

/// Written as `indexed_local loop; with IAdd branch; at Load`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Features {
    /// What reduction would have removed if the bug did not need it.
    telling: BTreeSet<String>,
    /// What also stays merely to drive a loop or to carry a value to the output.
    common: BTreeSet<String>,
    /// The first instruction whose value is wrong.
    located: Option<String>,
}

impl Features {
    /// `located` is the first wrong value, or the label of the first block that wrongly did not run.
    pub fn of_reduced(module: &Module, located: Option<Id>) -> Self {
        let located = located.and_then(|id| module.def(id));
        // A loop cannot be folded, so it keeps the arithmetic that drives it. Unless the first wrong
        // value comes from an unusual operation, none of that is to blame.
        let has_loop = module.all_insts().any(|inst| module[inst].op == Op::LoopMerge);
        Self::of(module, located, has_loop && located.is_none_or(|inst| !is_unusual(inst.op)))
    }

    pub fn of_whole(module: &Module) -> Self {
        Self::of(module, None, false)
    }

    fn of(module: &Module, located: Option<&Inst>, excuses_arithmetic: bool) -> Self {
        let handles = module.functions().iter().flat_map(|&id| module.function_insts(id));
        let insts: Vec<&Inst> = handles.map(|handle| &module[handle]).collect();
        let located = located.map(|inst| name_of(module, inst));
        let mut features = Self { located, ..Self::default() };
        for inst in insts.into_iter().filter(|inst| !module.is_non_semantic(inst)) {
            let is_arithmetic =
                module.effect(inst) == Effect::Pure && inst.op != Op::InBoundsAccessChain;
            let is_telling = is_unusual(inst.op) && !(excuses_arithmetic && is_arithmetic);
            if !is_boilerplate(inst.op) {
                features.add(is_telling, Some(name_of(module, inst)));
            }
            features.add(!excuses_arithmetic, unusual_width(module, inst));
            features.add(true, qualifiers(module, inst));
        }
        let specialized = module.section_insts(Section::Globals).filter_map(|inst| match inst.op {
            Op::SpecConstantOp => Some("SpecConstantOp"),
            Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => Some("SpecConstant"),
            _ => None,
        });
        features.add(true, specialized.map(str::to_owned));
        features
    }

    fn add(&mut self, is_telling: bool, names: impl IntoIterator<Item = String>) {
        if is_telling { &mut self.telling } else { &mut self.common }.extend(names);
    }

    /// Any text will do, as a `--known` file may hold anything.
    pub fn parse(text: &str) -> Self {
        let mut features = Self::default();
        for part in text.split(';') {
            let words = |skipped| part.split_whitespace().skip(skipped).map(str::to_owned);
            match part.split_whitespace().next() {
                Some("with") => features.common.extend(words(1)),
                Some("at") => features.located = words(1).next(),
                _ => features.telling.extend(words(0).filter(|word| word != "plain")),
            }
        }
        features
    }

    /// Two shaders are alike if they share two thirds of their telling features, or half of them
    /// and the wrong instruction. With no telling feature at all, the rest has to agree.
    pub fn is_like(&self, other: &Self) -> bool {
        let shared: Vec<&String> = self.telling.intersection(&other.telling).collect();
        let all = self.telling.union(&other.telling).count();
        let same_culprit = self.located.as_ref().zip(other.located.as_ref()).map(|(a, b)| a == b);
        if all == 0 {
            return same_culprit.unwrap_or(self.common == other.common);
        }
        let shares_half = shared.len() * 2 >= all && shared.iter().any(|&name| name != LOOP);
        self.culprit_is_in(other)
            && other.culprit_is_in(self)
            && (shared.len() * 3 >= all * 2 || (shares_half && same_culprit == Some(true)))
    }

    fn culprit_is_in(&self, other: &Self) -> bool {
        let telling = self.located.as_ref().filter(|&name| self.telling.contains(name));
        telling.is_none_or(|name| other.telling.contains(name))
    }

    /// Whether a line of a `--known` list may have been made from a shader with these features.
    pub fn is_close_to(&self, other: &Self) -> bool {
        let shared = self.common.intersection(&other.common).count();
        let all = self.common.union(&other.common).count();
        let locations = self.located.as_ref().zip(other.located.as_ref());
        self.is_like(other)
            && (!(self.is_broad() || other.is_broad())
                || (shared * 3 >= all * 2 && locations.is_none_or(|(one, other)| one == other)))
    }

    pub fn is_broad(&self) -> bool {
        self.telling.iter().all(|name| name == LOOP)
    }
}

pub fn is_boilerplate(op: Op) -> bool {
    use Op::*;
    matches!(op, Function | FunctionParameter | FunctionEnd | Label | Branch | BranchConditional)
        || matches!(op, Return | ReturnValue | Variable | Load | Store | AccessChain)
}

pub fn is_unusual(op: Op) -> bool {
    use Op::*;
    let compares_integers = (IEqual as u32..=SLessThanEqual as u32).contains(&(op as u32));
    !(is_boilerplate(op)
        || compares_integers
        || matches!(op, SelectionMerge | Phi | FunctionCall | Unreachable | IAdd | Select)
        || matches!(
            op,
            Bitcast | CompositeExtract | CompositeConstruct | ConvertFToU | ConvertFToS
        ))
}

pub fn name_of(module: &Module, inst: &Inst) -> String {
    match (inst.op, module.glsl_op(inst)) {
        (_, Some(extended)) => format!("{extended:?}"),
        (Op::LoopMerge, _) => LOOP.to_owned(),
        (Op::SelectionMerge | Op::Label, _) => "branch".to_owned(),
        (op, _) => format!("{op:?}"),
    }
}

fn unusual_width(module: &Module, inst: &Inst) -> Option<String> {
    match module.lane_kind(inst.ty?) {
        TypeKind::Int { width, .. } if width != 32 => Some(format!("int{width}")),
        TypeKind::Float { width } if width != 32 => Some(format!("float{width}")),
        _ => None,
    }
}

/// An instruction's hints and decorations, and unusual ways into memory.
pub fn qualifiers(module: &Module, inst: &Inst) -> Vec<String> {
    let mut found: Vec<String> = hints(inst).into_iter().map(str::to_owned).collect();
    let decorations = inst.result.into_iter().flat_map(|id| module.decorations(id));
    found.extend(decorations.map(|(decoration, _)| format!("{decoration:?}")));
    let is_chain = matches!(inst.op, Op::AccessChain | Op::InBoundsAccessChain);
    let is_indexed = is_chain && inst.ids().skip(1).any(|index| !module.is_fixed_constant(index));
    found.extend(inst.id(0).and_then(|id| match module.pointee(id)?.0 {
        StorageClass::Function | StorageClass::Private if is_indexed => {
            Some("indexed_local".to_owned())
        }
        StorageClass::Workgroup => Some("workgroup_memory".to_owned()),
        _ => None,
    }));
    found
}

fn hints(inst: &Inst) -> Vec<&'static str> {
    let (operand, names): (usize, &[(u32, &str)]) = match inst.op {
        Op::Function => (0, &FUNCTION_HINTS),
        Op::SelectionMerge => (1, &SELECTION_HINTS),
        Op::LoopMerge => (2, &LOOP_HINTS),
        Op::Load => (1, &ACCESS_HINTS),
        Op::Store | Op::CopyMemory => (2, &ACCESS_HINTS),
        _ => return Vec::new(),
    };
    let mask = inst.literal(operand).unwrap_or(0);
    names.iter().filter(|(bits, _)| mask & bits != 0).map(|&(_, name)| name).collect()
}

const FUNCTION_HINTS: [(u32, &str); 2] = [
    (FunctionControl::INLINE.bits(), "Inline"),
    (FunctionControl::DONT_INLINE.bits(), "DontInline"),
];
const SELECTION_HINTS: [(u32, &str); 2] = [
    (SelectionControl::FLATTEN.bits(), "Flatten"),
    (SelectionControl::DONT_FLATTEN.bits(), "DontFlatten"),
];
const LOOP_HINTS: [(u32, &str); 4] = [
    (LoopControl::UNROLL.bits(), "Unroll"),
    (LoopControl::DONT_UNROLL.bits(), "DontUnroll"),
    (LoopControl::PEEL_COUNT.bits(), "PeelCount"),
    (LoopControl::PARTIAL_COUNT.bits(), "PartialCount"),
];
const ACCESS_HINTS: [(u32, &str); 2] = [
    (MemoryAccess::VOLATILE.bits(), "Volatile"),
    (MemoryAccess::NONTEMPORAL.bits(), "Nontemporal"),
];

impl fmt::Display for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |set: &BTreeSet<String>| Vec::from_iter(set.iter().cloned()).join(" ");
        f.write_str(&if self.telling.is_empty() {
            "plain".to_owned()
        } else {
            list(&self.telling)
        })?;
        if !self.common.is_empty() {
            write!(f, "; with {}", list(&self.common))?;
        }
        self.located.as_ref().map_or(Ok(()), |name| write!(f, "; at {name}"))
    }
}

#[cfg(test)]
mod tests {
    use spvfuzz_job::Stage;
    use spvfuzz_job::tools;

    use super::*;

    #[test]
    fn features_leave_out_boilerplate_and_parse_back() {
        let source = "#version 450
            #extension GL_EXT_control_flow_attributes : require
            layout(binding = 0) buffer B { int n; };
            void main() { int a[4]; [[unroll]] for (int i = 0; i < n; i++) a[i] = abs(n); }";
        let words = tools::compile_glsl(source, Stage::Compute, None).unwrap();
        let module = Module::from_words(&words).unwrap();
        let located = module[module.candidates_with_op(Op::ExtInst)[0]].result;
        let features = Features::of_reduced(&module, located);
        let text = "SAbs Unroll indexed_local loop; with IAdd SLessThan; at SAbs";
        assert_eq!(features.to_string(), text);
        assert_eq!(Features::parse(text), features);
        let load = module[module.candidates_with_op(Op::Load)[0]].result;
        let excused = "Unroll indexed_local loop; with IAdd SAbs SLessThan; at Load";
        assert_eq!(Features::of_reduced(&module, load).to_string(), excused);
        let hidden = "Unroll indexed_local loop; with IAdd SAbs SLessThan";
        assert_eq!(Features::of_reduced(&module, None).to_string(), hidden);
        assert_eq!(Features::parse(&Features::default().to_string()), Features::default());
    }

    #[test]
    fn leftovers_do_not_part_one_cause_and_a_shared_loop_does_not_join_two() {
        let cases = [
            ("indexed_local loop; with IAdd; at Load", "indexed_local loop; with Phi", true),
            ("indexed_local loop; at Load", "Volatile indexed_local loop; at Phi", true),
            ("ISub; at ISub", "ISub loop; with IAdd; at ISub", true),
            ("plain; with Phi; at Phi", "plain; with Phi branch; at Phi", true),
            ("loop; with All ISub; at IAdd", "loop; with SDiv int64; at Phi", true),
            ("indexed_local loop; at Load", "SDiv indexed_local loop; at SDiv", false),
            ("Unroll loop; at Load", "DontUnroll loop; at Load", false),
            ("loop; at Load", "Unroll loop; at Load", false),
            ("Volatile; at Load", "Unroll Volatile loop; at Load", false),
            ("plain; with IAdd; at IAdd", "plain; with Select; at Select", false),
            ("plain; with IAdd", "plain; with Select", false),
        ];
        for (first, second, expected) in cases {
            let [one, other] = [first, second].map(Features::parse);
            assert_eq!(
                [one.is_like(&other), other.is_like(&one)],
                [expected; 2],
                "{first} {second}"
            );
            assert!(one.is_like(&one) && other.is_like(&other));
        }
    }
}
