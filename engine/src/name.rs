//! Stable names, by which a log refers to instructions.
//!
//! - `%45` is the input's id 45, and `#102` its instruction 102, for one that has no result.
//! - `7.Load` is the `OpLoad` that step 7 made, and `7.Load~2` its second.
//! - `7.Phi/%45` is the `OpPhi` that step 7 made for `%45`, and `7/%45` is its copy of `%45`.
//! - `7.IAdd@3` is the `OpIAdd` that step 7 made for `v3` of the code that it carries.
//!
//! So a name does not depend on which other steps were applied.

use std::fmt::{self, Write};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use spvfuzz_ir::{Created, Id, InstRef, Module};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Name(Arc<str>);

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Names {
    input_ids: u32,
    input_insts: u32,
    by_name: FxHashMap<Name, InstRef>,
    by_inst: FxHashMap<InstRef, Name>,
}

impl Names {
    pub fn new(input: &Module) -> Self {
        let (by_name, by_inst) = Default::default();
        Self { input_ids: input.bound(), input_insts: input.inst_bound(), by_name, by_inst }
    }

    pub fn is_from_input(&self, inst: InstRef) -> bool {
        inst.0 < self.input_insts
    }

    /// The instruction may since have been removed.
    pub fn find(&self, name: &Name, module: &Module) -> Option<InstRef> {
        let below = |digits: &str, bound| digits.parse().ok().filter(|&number| number < bound);
        match name.0.split_at_checked(1)? {
            ("%", digits) => module.def_ref(Id(below(digits, self.input_ids)?)),
            ("#", digits) => below(digits, self.input_insts).map(InstRef),
            _ => self.by_name.get(name).copied(),
        }
    }

    /// Types and constants that were made on demand have no name.
    pub fn of(&self, inst: InstRef, module: &Module) -> Option<Name> {
        match module[inst].result {
            Some(id) if id.0 < self.input_ids => Some(Name(id.to_string().into())),
            _ if self.is_from_input(inst) => Some(Name(format!("#{}", inst.0).into())),
            _ => self.by_inst.get(&inst).cloned(),
        }
    }

    pub fn record(&mut self, step: u32, created: &[Created], module: &Module) {
        let mut seen: FxHashMap<String, u32> = FxHashMap::default();
        for each in created {
            let mut text = step.to_string();
            if !each.is_copy {
                let _ = write!(text, ".{:?}", module[each.inst].op);
            }
            let split = text.len();
            if let Some(origin) = each.origin.and_then(|origin| self.of(origin, module)) {
                let _ = write!(text, "/{origin}");
            }
            if let Some(tag) = each.tag {
                let _ = write!(text, "@{tag}");
            }
            let count = seen.entry(text.clone()).or_default();
            *count += 1;
            if *count > 1 {
                text.insert_str(split, &format!("~{count}"));
            }
            let name = Name(text.into());
            self.by_name.insert(name.clone(), each.inst);
            self.by_inst.insert(each.inst, name);
        }
    }
}
