//! What a kind of transformation has to provide, and the register of kinds.

use std::fmt::Debug;
use std::sync::{Arc, LazyLock};

use serde::Serialize;
use serde::de::DeserializeOwned;
use spvfuzz_ir::{Footprint, MAX_ID_BOUND};

use crate::edit::Edit;
use crate::picker::Picker;
use crate::view::View;

/// Far more ids than a step takes: the largest ones copy a function.
const IDS_FOR_A_STEP: u32 = 1 << 18;

/// Plain data with no randomness in it. Its fields are part of the log format.
pub(crate) trait Transformation:
    Debug + Serialize + DeserializeOwned + Send + Sync + 'static
{
    const NAME: &'static str;
    /// One sentence, for `list`, the manual and reports.
    const SUMMARY: &'static str;
    /// How often it is tried, against the others.
    const WEIGHT: u32 = 10;
    /// Unset for a kind that is used only when it is asked for by name.
    const IS_DEFAULT: bool = true;
    /// Kinds worth trying next, on what this one made.
    const ENABLES: &'static [&'static str] = &[];

    /// What the precondition found out, for the effect to use.
    type Plan;

    /// Samples a likely candidate. It need not be right: `check` decides.
    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self>;

    /// The precondition. Safe to ask of any valid module with any field values, since steps that
    /// this one was built on may have been dropped, and logs may be edited.
    fn check(&self, view: &View) -> Option<Self::Plan>;

    /// The effect. It cannot fail, and leaves a valid module with the same meaning and true facts.
    fn apply(plan: Self::Plan, edit: &mut Edit<'_>);

    /// Strictly simpler forms for the shrinker to try, the simplest first.
    fn simpler(&self) -> Vec<Self> {
        Vec::new()
    }
}

/// A transformation of any kind.
pub(crate) trait AnyTransformation: Debug + Send + Sync {
    /// Applies it as step `number` if its precondition holds.
    fn try_apply(&self, number: u32, view: &mut View) -> Option<Footprint>;
    /// Its fields as a JSON object.
    fn to_json(&self) -> String;
    fn simpler_forms(&self) -> Vec<Arc<dyn AnyTransformation>>;
}

impl<T: Transformation> AnyTransformation for T {
    fn try_apply(&self, number: u32, view: &mut View) -> Option<Footprint> {
        (view.bound() <= MAX_ID_BOUND - IDS_FOR_A_STEP).then_some(())?;
        let plan = self.check(view)?;
        Some(view.edit(number, |edit| T::apply(plan, edit)))
    }

    fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a transformation is plain data")
    }

    fn simpler_forms(&self) -> Vec<Arc<dyn AnyTransformation>> {
        self.simpler().into_iter().map(erase).collect()
    }
}

fn erase<T: Transformation>(transformation: T) -> Arc<dyn AnyTransformation> {
    Arc::new(transformation)
}

/// A kind of transformation.
#[derive(Debug)]
pub struct Kind {
    name: &'static str,
    summary: &'static str,
    module_path: &'static str,
    pub(crate) weight: u32,
    pub(crate) is_default: bool,
    pub(crate) enables: &'static [&'static str],
    pub(crate) propose: fn(&View, &mut Picker<'_>) -> Option<Arc<dyn AnyTransformation>>,
    pub(crate) parse: fn(serde_json::Value) -> serde_json::Result<Arc<dyn AnyTransformation>>,
}

impl Kind {
    pub(crate) const fn of<T: Transformation>(module_path: &'static str) -> Self {
        Self {
            name: T::NAME,
            summary: T::SUMMARY,
            module_path,
            weight: T::WEIGHT,
            is_default: T::IS_DEFAULT,
            enables: T::ENABLES,
            propose: |view, pick| T::propose(view, pick).map(erase),
            parse: |json| serde_json::from_value::<T>(json).map(erase),
        }
    }

    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        let index = kinds().binary_search_by_key(&name, |kind| kind.name).ok()?;
        Some(kinds()[index])
    }

    /// Its name in logs and on the command line.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it does, in one sentence.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// The group of kinds that it belongs to, such as `control_flow`.
    pub fn family(&self) -> &'static str {
        self.module_path.split("::").nth(2).unwrap_or_default()
    }
}

inventory::collect!(Kind);

/// Registers a transformation, from its own file.
macro_rules! register {
    ($transformation:ty) => {
        inventory::submit!($crate::transformation::Kind::of::<$transformation>(module_path!()));
    };
}
pub(crate) use register;

/// Every kind of transformation, in order of name.
pub fn kinds() -> &'static [&'static Kind] {
    static SORTED: LazyLock<Vec<&'static Kind>> = LazyLock::new(|| {
        let mut kinds: Vec<&Kind> = inventory::iter::<Kind>.into_iter().collect();
        kinds.sort_by_key(|kind| kind.name);
        kinds
    });
    &SORTED
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_unique_and_follow_ups_exist() {
        assert!(kinds().is_sorted_by(|left, right| left.name < right.name));
        for kind in kinds() {
            assert!(
                kind.module_path.ends_with(kind.name),
                "{} is not in a file of its name",
                kind.name
            );
            for name in kind.enables {
                assert!(Kind::named(name).is_some(), "{} enables {name}", kind.name);
            }
        }
    }
}
