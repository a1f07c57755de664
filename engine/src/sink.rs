//! Keeps alive a value that nothing needs, so that the compiler has to compute it.

use spvfuzz_ir::{Id, InstRef, Op, Type, TypeKind, Use};

use crate::edit::Edit;
use crate::picker::Picker;
use crate::view::{UseName, View};

/// A use of a 32-bit integer. Feeding it puts a selection there, between what it had and the new
/// value, on an opaque condition that always picks the former.
#[derive(Clone, Copy)]
pub(crate) struct Sink {
    pub usage: Use,
    /// Where the new value has to be available.
    pub site: InstRef,
    pub ty: Id,
    current: Id,
}

impl Sink {
    pub fn find(view: &View, name: &UseName) -> Option<Self> {
        let (usage, current, site) = view.find_use(name)?;
        is_word(view, current).then_some(Self { usage, site, ty: view.type_of(current)?, current })
    }

    pub fn sample(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Self::find(view, &view.name_use(pick.use_where(|_, id| is_word(view, id))?)?)
    }

    /// Whether what is put before `at` is available here.
    pub fn follows(&self, view: &View, at: InstRef) -> bool {
        view.position(at).zip(view.position(self.site)).is_some_and(|(first, second)| {
            match first.0 == second.0 {
                true => first.1 <= second.1,
                false => view.cfg_of(first.0).dominates(first.0, second.0),
            }
        })
    }

    /// `value` may be of any plain type, and need not be defined.
    pub fn feed(self, edit: &mut Edit<'_>, value: Id) {
        let word = self.first_word(edit, value);
        let always = edit.truth(self.site, true, true);
        let chosen = edit.value(self.site, Op::Select, self.ty, [always, self.current, word]);
        edit.set_operand(self.usage, chosen);
    }

    fn first_word(&self, edit: &mut Edit<'_>, value: Id) -> Id {
        let layers = std::iter::successors(edit.type_of(value), |&ty| edit.part_type(ty, 0));
        let path = vec![0; layers.count().saturating_sub(1)];
        let scalar = edit.extract(self.site, value, &path);
        let (op, ty) = match edit.value_kind(scalar) {
            TypeKind::Int { width: 32, .. } | TypeKind::Float { width: 32 } => {
                return edit.cast(self.site, scalar, self.ty);
            }
            TypeKind::Int { .. } => (Op::SConvert, self.ty),
            TypeKind::Float { .. } => (Op::FConvert, edit.type_id(&Type::F32)),
            _ => {
                let [one, zero] = [1, 0].map(|bits| edit.constant_of(self.ty, &[bits]));
                return edit.value(self.site, Op::Select, self.ty, [scalar, one, zero]);
            }
        };
        let converted = edit.value(self.site, op, ty, [scalar]);
        edit.cast(self.site, converted, self.ty)
    }
}

fn is_word(view: &View, value: Id) -> bool {
    matches!(view.value_kind(value), TypeKind::Int { width: 32, .. })
}
