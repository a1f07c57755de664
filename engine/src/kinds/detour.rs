//! Sending an operand on a trip that gives back its very bits.

use crate::kinds::prelude::*;

/// A use of a stable value, which is to get an equal one computed just before `at`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Detour {
    pub at: InstRef,
    pub value: Id,
    pub ty: Id,
    pub usage: Use,
}

impl Detour {
    pub fn find(view: &View, name: &UseName) -> Option<Self> {
        let (usage, value, at) = view.find_use(name)?;
        view.is_stable(value).then_some(Self { at, value, ty: view.type_of(value)?, usage })
    }

    /// A use whose type passes `test`, with its name. One of a constant would mostly be folded, so
    /// those get a small share.
    pub fn pick(pick: &mut Picker<'_>, test: impl Fn(Id) -> bool) -> Option<(UseName, Self)> {
        let (view, takes_constants) = (pick.view, pick.chance(15));
        let usage = pick.use_where(|_, id| {
            view.type_of(id).is_some_and(&test) && (takes_constants || !view.is_fixed_constant(id))
        })?;
        let name = view.name_use(usage)?;
        Self::find(view, &name).map(|detour| (name, detour))
    }

    /// Makes the use take `equal`, which may differ from the value in signedness.
    pub fn finish(self, edit: &mut Edit<'_>, equal: Id) {
        let equal = edit.cast(self.at, equal, self.ty);
        edit.set_operand(self.usage, equal);
        edit.facts.add_synonym(equal, self.value);
    }
}
