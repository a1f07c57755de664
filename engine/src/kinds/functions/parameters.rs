//! What the kinds that change a function's parameters share.

use spirv::Decoration;

use crate::kinds::prelude::*;

/// No step gives a function more parameters than this. SPIR-V's limit is 255.
pub(super) const MAX_PARAMETERS: usize = 64;

/// Others, such as `NonUniform` and `Volatile`, change what uses of the parameter mean.
pub(super) fn can_drop_decorations(view: &View, param: Id) -> bool {
    use Decoration::{Aliased, NonReadable, NonWritable, RelaxedPrecision, Restrict};
    view.decorations(param).all(|(each, _)| {
        matches!(each, RelaxedPrecision | Restrict | Aliased | NonReadable | NonWritable)
    })
}

/// A parameter that an instruction at the start of its function could define instead.
#[derive(Clone, Copy)]
pub(super) struct Replaceable {
    pub function: Id,
    pub id: Id,
    pub ty: Id,
    pub index: usize,
}

impl Replaceable {
    pub fn find(view: &View, name: &Name) -> Option<Self> {
        Self::of(view, view.find_id(name)?)
    }

    /// Those of one function, in a random order.
    pub fn sample(view: &View, pick: &mut Picker<'_>) -> Vec<Self> {
        let is_plain = |&param: &Id| view.type_of(param).is_some_and(|ty| view.is_plain(ty));
        let function = pick.function_where(|id| view.function(id).params().iter().any(is_plain));
        let params = function.map_or(&[][..], |id| view.function(id).params());
        let order = pick.permutation(params.len());
        order.into_iter().filter_map(|index| Self::of(view, params[index as usize])).collect()
    }

    fn of(view: &View, id: Id) -> Option<Self> {
        let function = view.function_of(view.def_ref(id)?)?;
        let index = view.function(function).params().iter().position(|&param| param == id)?;
        let ty = view.type_of(id).filter(|&ty| view.is_plain(ty))?;
        let entry = *view.function(function).blocks().first()?;
        // Debug instructions among the variables come before any place for a new definition.
        let start = view.block_start(entry);
        let mut leading = view.block(entry).insts().iter().take_while(|&&inst| inst != start);
        let fits = view.has_private_signature(function)
            && can_drop_decorations(view, id)
            && !leading.any(|inst| view.uses(id).contains(inst));
        fits.then_some(Self { function, id, ty, index })
    }

    /// Drops the parameter and gives its id to `definition`. Calls are left as they are.
    pub fn redefine(self, edit: &mut Edit<'_>, mut definition: Inst) {
        let mut kept = edit.function(self.function).params().to_vec();
        kept.retain(|&param| param != self.id);
        let origin = edit.def_ref(self.id);
        edit.make_for(origin);
        edit.set_parameters(self.function, kept);
        definition.result = Some(self.id);
        let start = edit.block_start(edit.function(self.function).blocks()[0]);
        edit.insert(start, definition);
    }
}

/// Lets `change` edit the arguments of each call. What it makes is named after the call.
pub(super) fn edit_arguments(
    edit: &mut Edit<'_>,
    function: Id,
    mut change: impl FnMut(&mut Edit<'_>, InstRef, &mut Vec<Id>),
) {
    for call in edit.calls_to(function).collect::<Vec<InstRef>>() {
        edit.make_for(Some(call));
        let mut arguments: Vec<Id> = edit[call].ids().skip(1).collect();
        change(edit, call, &mut arguments);
        edit.modify(call, |inst| {
            inst.operands.truncate(1);
            inst.operands.extend(arguments.into_iter().map(Operand::Id));
        });
    }
    edit.make_for(None);
}
