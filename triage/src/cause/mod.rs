//! What a failure needs, and whether two failures need the same.

pub(crate) mod marks;
pub(crate) mod siblings;

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use spvfuzz_ir::{InstRef, Module};

/// A shader with more needs than this was not cut down to its cause.
const MOST_CLEAR_NEEDS: usize = 4;
/// Passes of `spirv-opt` that share one set of folding rules.
const FOLDERS: [&str; 2] = ["ccp", "simplify-instructions"];

/// An instruction or a construct, and what has to be true of it: `IMul(power of two, int64)`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub struct Need {
    pub(crate) name: String,
    pub(crate) marks: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cause {
    /// The one nearest to the fault comes first.
    pub needs: Vec<Need>,
    /// Of `spirv-opt`: those without which the failure goes. The last is the guilty one.
    pub passes: Vec<String>,
    /// Those with which it goes.
    pub switches: Vec<String>,
}

impl Need {
    /// A bare construct is in nearly every shader, and often only makes values vary.
    pub(crate) fn is_setting(&self) -> bool {
        [marks::LOOP, marks::LANES, "Switch", "branch"].contains(&self.name.as_str())
            && self.marks.iter().all(|mark| marks::is_soft(mark))
    }

    /// An experiment can overstate what a failure needs, if its change spoils the inputs that show
    /// it. So one need may say more than the other, but not something else.
    fn is_like(&self, other: &Self) -> bool {
        ((self.takes_name(&other.name) && other.takes_name(&self.name))
            || [&self.name, &other.name].contains(&&marks::ANY.to_owned()))
            && self.marks.symmetric_difference(&other.marks).all(|mark| marks::is_soft(mark))
            && (self.implies(other) || other.implies(self))
    }

    /// A compiler that folds by the sign of the type does so for a whole group of instructions.
    fn takes_name(&self, name: &str) -> bool {
        let are_both = |test: fn(&str) -> bool| test(name) && test(&self.name);
        let is_order = |name: &str| ["Min", "Max", "Clamp"].iter().any(|end| name.ends_with(end));
        let constant = self.marks.iter().find(|mark| marks::is_about_constant(mark));
        [name, marks::ANY].contains(&self.name.as_str())
            || constant.filter(|_| self.marks.contains(marks::MIXED)).is_some_and(|constant| {
                are_both(is_order)
                    || are_both(|name| name.starts_with("Convert") && name.ends_with("ToF"))
                    || (are_both(siblings::is_integer_op) && marks::value_of(constant).is_some())
            })
    }

    /// Whether a small change to the shader takes it away.
    pub(crate) fn is_gentle(&self) -> bool {
        self.marks.iter().any(|mark| marks::is_hint(mark) || marks::is_about_operand(mark))
            || siblings::has_any(&self.name)
            || marks::ESCAPES.contains(&self.name.as_str())
    }

    /// Whether it is in most shaders, if only to carry values.
    fn is_common(&self) -> bool {
        const NAMES: &str = "Phi Load Store FunctionCall Select Bitcast CopyObject \
            CompositeExtract CompositeConstruct Unreachable";
        self.is_setting() || NAMES.split_whitespace().any(|name| name == self.name)
    }

    fn implies(&self, other: &Self) -> bool {
        other.marks.iter().all(|mark| self.marks.iter().any(|own| marks::implies(own, mark)))
    }

    fn sites<'a>(&'a self, module: &'a Module) -> impl Iterator<Item = InstRef> + 'a {
        let is_escape = marks::ESCAPES.contains(&self.name.as_str());
        marks::subjects(module).filter(move |&inst| {
            if is_escape {
                return marks::escape(module, inst) == Some(&self.name);
            }
            self.takes_name(&marks::name(module, inst))
                && self.marks.is_subset(&marks::of(module, inst))
        })
    }
}

impl Cause {
    fn specific(&self) -> impl Iterator<Item = &Need> {
        self.needs.iter().filter(|need| !need.is_setting())
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let has = |own: &Self, need: &Need| own.needs.iter().any(|each| each.is_like(need));
        let [is_within, holds] = [(self, other), (other, self)]
            .map(|(one, more)| one.needs.iter().all(|need| has(more, need)));
        let only_settings_differ = self.specific().next().is_some()
            && self.specific().all(|need| has(other, need))
            && other.specific().all(|need| has(self, need));
        (only_settings_differ || (is_within && holds)) && self.blames_alike(other)
    }

    /// For failures that the compiler gave the same words for, it is enough that nothing parts them.
    pub(crate) fn may_be_like(&self, other: &Self) -> bool {
        let is_vague = |own: &Self| {
            own.specific().count() > MOST_CLEAR_NEEDS
                || own.specific().any(Need::is_common)
                || own.specific().next().is_none()
        };
        let shares = |need: &Need| other.specific().any(|each| each.takes_name(&need.name));
        (is_vague(self) || is_vague(other) || self.specific().any(shares))
            && self.blames_alike(other)
    }

    /// Whether both need one instruction on one number, whatever else uses its result.
    pub(crate) fn shares_constant(&self, other: &Self) -> bool {
        let has_number = |need: &&Need| need.marks.iter().any(|it| marks::value_of(it).is_some());
        let is_shared =
            |need: &Need| other.needs.iter().filter(has_number).any(|it| it.is_like(need));
        self.needs.iter().filter(has_number).any(is_shared) && self.blames_alike(other)
    }

    pub(crate) fn blames_alike(&self, other: &Self) -> bool {
        let folds = |cause: &Self| cause.passes.iter().any(|pass| FOLDERS.contains(&&**pass));
        let shares_pass = self.passes.iter().any(|pass| other.passes.contains(pass))
            || (folds(self) && folds(other));
        (shares_pass || self.passes.is_empty() || other.passes.is_empty())
            && (self.switches.iter().any(|switch| other.switches.contains(switch))
                || self.switches == other.switches)
    }

    /// Whether it would take in any failure of a shader with common constructs.
    pub fn is_broad(&self) -> bool {
        self.specific().next().is_none() && self.passes.is_empty() && self.switches.is_empty()
    }

    /// Where a shader has its first need, if it has them all.
    pub(crate) fn sites(&self, module: &Module) -> Vec<InstRef> {
        let mut needs = self.needs.iter().filter(|need| need.name != marks::LANES);
        let first = needs.next().map(|need| Vec::from_iter(need.sites(module)));
        first.filter(|_| needs.all(|need| need.sites(module).next().is_some())).unwrap_or_default()
    }

    pub fn is_in(&self, module: &Module) -> bool {
        !self.sites(module).is_empty()
    }

    pub(crate) fn is_escape(&self) -> bool {
        self.needs.iter().any(|need| marks::ESCAPES.contains(&need.name.as_str()))
    }

    /// Whether it can be taken out of a shader with little harm to the rest.
    pub fn has_remedy(&self) -> bool {
        self.specific().next().is_some_and(|need| need.is_gentle() || !need.is_common())
    }

    /// From the parts of a signature. `None` if they are not those of a cause.
    pub(crate) fn parse(parts: &[&str]) -> Option<Self> {
        let list = |label: &str| parts.iter().find_map(|part| part.strip_prefix(label));
        let words =
            |label| list(label).into_iter().flat_map(|own| own.split(" + ")).map(str::to_owned);
        list("needs ")?;
        Some(Self {
            needs: words("needs ").filter(|need| need != NOTHING).map(Need::from).collect(),
            passes: words("pass ").collect(),
            switches: words("gone with ").collect(),
        })
    }
}

const NOTHING: &str = "nothing special";

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needs = Vec::from_iter(self.needs.iter().cloned().map(String::from)).join(" + ");
        write!(f, "needs {}", if needs.is_empty() { NOTHING } else { &needs })?;
        let lists = [("pass", &self.passes), ("gone with", &self.switches)];
        let mut lists = lists.iter().filter(|(_, list)| !list.is_empty());
        lists.try_for_each(|(label, list)| write!(f, "; {label} {}", list.join(" + ")))
    }
}

impl From<Need> for String {
    fn from(Need { name, marks }: Need) -> Self {
        let marks = Vec::from_iter(marks).join(", ");
        if marks.is_empty() { name } else { format!("{name}({marks})") }
    }
}

impl From<String> for Need {
    fn from(text: String) -> Self {
        let (name, marks) = text.trim_end_matches(')').split_once('(').unwrap_or((&text, ""));
        let marks = marks.split(", ").filter(|mark| !mark.is_empty()).map(str::to_owned).collect();
        Self { name: name.to_owned(), marks }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_shared_only_with_its_value_and_its_pass() {
        let parse = |text: &str| Cause::parse(&Vec::from_iter(text.split("; "))).unwrap();
        let one = parse("needs IAdd(constant 0, mixed signs) + SMulExtended; pass ccp");
        let shares = |text| one.shares_constant(&parse(text));
        assert!(shares("needs INotEqual + BitwiseOr(constant 0, mixed signs); pass ccp"));
        assert!(!shares("needs SDiv(constant 1, mixed signs) + SMulExtended; pass ccp"));
        assert!(!shares("needs IAdd(constant 0, mixed signs); pass merge-return"));
    }

    #[test]
    fn causes_are_alike_if_they_differ_only_in_what_an_experiment_may_overstate() {
        let cases = [
            ("needs IMul(constant)", "needs IMul(int64, power of two)", true),
            ("needs ISub", "needs ISub + loop(break)", true),
            ("needs loop(break)", "needs loop(break, nested)", true),
            ("needs ISub; pass ccp", "needs ISub; pass ssa-rewrite + ccp", true),
            ("needs nothing special", "needs nothing special", true),
            ("needs IMul(negative constant)", "needs IMul(power of two)", false),
            ("needs SMax(constant, mixed signs)", "needs UMin(constant, mixed signs)", true),
            ("needs SMax(constant)", "needs SMin(constant)", false),
            ("needs IMul(int16)", "needs IMul(int64)", false),
            ("needs IMul", "needs SAbs(of IMul) + IMul", false),
            ("needs loop", "needs loop(Unroll)", false),
            ("needs loop", "needs ISub + loop", false),
            ("needs loop", "needs Switch", false),
            ("needs ISub; pass ccp", "needs ISub; pass if-conversion", false),
            ("needs ISub; gone with A=1", "needs ISub", false),
        ];
        for (first, second, expected) in cases {
            let parse = |text: &str| Cause::parse(&Vec::from_iter(text.split("; "))).unwrap();
            let [one, other] = [first, second].map(parse);
            assert_eq!([one.to_string(), other.to_string()], [first, second]);
            assert_eq!([one.is_like(&other), other.is_like(&one)], [expected; 2], "{second}");
        }
    }
}
