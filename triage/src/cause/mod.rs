//! The cause of a failure, as far as experiments on its reduced shader can tell.

pub(crate) mod attributes;
pub(crate) mod opcodes;
pub(crate) mod siblings;

use std::collections::BTreeSet;
use std::fmt;

use attributes::{ANY, BOUNDS, ESCAPES, LANES};
use serde::{Deserialize, Serialize};
use spvfuzz_ir::{InstRef, Module};

const CONSTRUCTS: [&str; 4] = ["loop", "branch", "Switch", LANES];
/// Nearly every shader has these, if only to carry values from one place to another.
const CARRIERS: &str = "Phi Load Store Label Function FunctionCall Unreachable Select Bitcast \
    CopyObject CompositeExtract CompositeConstruct";

/// An instruction or a construct with its attributes, such as `IMul(power of two, int64)`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub struct Condition {
    name: String,
    attributes: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cause {
    /// What a shader must have to fail. The condition that is nearest to the fault comes first.
    #[serde(rename = "needs")]
    pub trigger: Vec<Condition>,
    /// What else the reduced shader is made of. It is only set if no condition is specific.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub outline: BTreeSet<Condition>,
    /// The compiler's passes that the failure needs. The last one is at fault, or likeliest to be.
    pub passes: Vec<String>,
    /// Set if all that is known of the passes is that skipping any one cures the failure. A sound pass
    /// may do that too, by making the input for a bug in the back end.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skipping_cures: bool,
    /// The target's switches that cure the failure.
    pub switches: Vec<String>,
}

impl Condition {
    pub(crate) fn new(name: String, attributes: BTreeSet<String>) -> Self {
        Self { name, attributes }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn has(&self, test: impl Fn(&str) -> bool) -> bool {
        self.attributes.iter().any(|attribute| test(attribute))
    }

    pub(crate) fn is_escape(&self) -> bool {
        ESCAPES.contains(&self.name.as_str())
    }

    pub fn is_hinted(&self) -> bool {
        self.has(attributes::is_hint)
    }

    /// A construct with no hint is often there only to make values vary.
    pub(crate) fn is_bare_construct(&self) -> bool {
        CONSTRUCTS.contains(&self.name.as_str()) && !self.is_hinted()
    }

    /// Whether it is enough to know a bug by. A construct, a hint or an instruction that only carries
    /// values is not, because many different bugs need the same one.
    pub fn is_specific(&self) -> bool {
        let mut common = CARRIERS.split_whitespace().chain(CONSTRUCTS).chain([ANY]);
        common.all(|name| name != self.name)
            || self.has(|own| attributes::is_about_operand(own) || own == BOUNDS)
    }

    /// The condition with one attribute replaced by another, or removed.
    pub(crate) fn replace(&mut self, old: &str, new: Option<&str>) {
        if self.attributes.remove(old) {
            self.attributes.extend(new.map(str::to_owned));
        }
    }

    pub(crate) fn holds_for(&self, module: &Module, inst: InstRef) -> bool {
        if self.is_escape() {
            return attributes::meets_escape(module, inst, &self.name);
        }
        (self.name == ANY || self.name == opcodes::name(module, inst))
            && self.attributes.is_subset(&attributes::of(module, inst))
    }

    fn sites<'a>(&'a self, module: &'a Module) -> impl Iterator<Item = InstRef> + 'a {
        attributes::subjects(module).filter(move |&inst| self.holds_for(module, inst))
    }

    /// Writes conditions as `A + B`.
    pub fn join<'a>(conditions: impl IntoIterator<Item = &'a Self>) -> String {
        Vec::from_iter(conditions.into_iter().cloned().map(String::from)).join(" + ")
    }
}

impl Cause {
    /// See [`Condition::is_specific`].
    pub fn is_specific(&self) -> bool {
        self.trigger.iter().any(Condition::is_specific)
    }

    /// The instructions that meet the first condition, if the shader meets all the conditions.
    pub(crate) fn sites(&self, module: &Module) -> Vec<InstRef> {
        let mut conditions = self.trigger.iter().filter(|condition| condition.name != LANES);
        let first = conditions.next().map(|condition| Vec::from_iter(condition.sites(module)));
        let has_others = conditions.all(|condition| condition.sites(module).next().is_some());
        first.filter(|_| has_others).unwrap_or_default()
    }

    pub(crate) fn is_in(&self, module: &Module) -> bool {
        !self.sites(module).is_empty()
    }

    /// Whether the trigger can be taken out of a shader without taking much else with it.
    pub(crate) fn has_workaround(&self) -> bool {
        self.trigger.first().is_some_and(|own| own.is_specific() || own.is_hinted())
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Condition::join(&self.trigger).as_str() {
            "" => f.write_str("needs nothing special")?,
            conditions => write!(f, "needs {conditions}")?,
        }
        let passes =
            if self.skipping_cures { ("gone without pass", " or ") } else { ("pass", " + ") };
        let lists = [(passes, &self.passes), (("gone with", " + "), &self.switches)];
        let mut lists = lists.iter().filter(|(_, list)| !list.is_empty());
        lists.try_for_each(|((label, gap), list)| write!(f, "; {label} {}", list.join(gap)))
    }
}

impl From<Condition> for String {
    fn from(Condition { name, attributes }: Condition) -> Self {
        let attributes = Vec::from_iter(attributes).join(", ");
        if attributes.is_empty() { name } else { format!("{name}({attributes})") }
    }
}

impl From<String> for Condition {
    fn from(text: String) -> Self {
        let (name, list) = text.trim_end_matches(')').split_once('(').unwrap_or((&text, ""));
        let attributes = list.split(',').map(str::trim).filter(|own| !own.is_empty());
        Self::new(name.trim().to_owned(), attributes.map(str::to_owned).collect())
    }
}
