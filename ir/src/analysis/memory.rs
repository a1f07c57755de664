//! Where pointers point, and what may be done through them.

use spirv::{Capability, Decoration, Op, StorageClass};

use crate::{Id, Location, Module, Place, TypeKind};

impl Module {
    /// What a pointer is derived from by access chains and copies, with the indices on the way.
    pub fn pointer_path(&self, mut pointer: Id) -> (Id, Vec<Id>) {
        let mut indices = Vec::new();
        // The count guards against a cycle, which unreachable code may hold.
        for _ in 0..self.inst_bound() {
            let derived = self.def(pointer).filter(|inst| {
                matches!(inst.op, Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject)
            });
            let Some((inst, base)) = derived.and_then(|inst| Some((inst, inst.id(0)?))) else {
                break;
            };
            indices.splice(0..0, inst.ids().skip(1));
            pointer = base;
        }
        (pointer, indices)
    }

    pub fn pointer_root(&self, pointer: Id) -> Id {
        self.pointer_path(pointer).0
    }

    pub fn is_global_variable(&self, id: Id) -> bool {
        self.def_ref(id).is_some_and(|def| {
            self[def].op == Op::Variable && matches!(self.place(def), Place::Section(_))
        })
    }

    /// Whether two accesses can be shown never to overlap.
    pub fn are_disjoint(&self, first: Location, second: Location) -> bool {
        use Location::{Image, Pointer};
        match (first, second) {
            (Image, Image) => false,
            (Image, Pointer(pointer)) | (Pointer(pointer), Image) => self.is_unshared(pointer),
            (Pointer(first), Pointer(second)) => self.are_disjoint_pointers(first, second),
        }
    }

    /// Whether the memory behind a pointer can be reached through its own variable only. Two
    /// descriptors may be bound to one buffer, whatever the shader says.
    fn is_unshared(&self, pointer: Id) -> bool {
        use StorageClass::{Function, Input, Output, Private, PushConstant, Workgroup};
        match self.pointee(pointer) {
            Some((Function | Private | Input | Output | PushConstant, _)) => true,
            Some((Workgroup, _)) => {
                !self.has_capability(Capability::WorkgroupMemoryExplicitLayoutKHR)
            }
            _ => false,
        }
    }

    fn are_disjoint_pointers(&self, first: Id, second: Id) -> bool {
        let ((first_root, first_path), (second_root, second_path)) =
            (self.pointer_path(first), self.pointer_path(second));
        if first_root == second_root {
            let differ = |(&a, &b): (&Id, &Id)| {
                self.constant_u32(a).zip(self.constant_u32(b)).is_some_and(|(a, b)| a != b)
            };
            // Two descriptors of one array may be the same buffer.
            return match self.is_descriptor_array(first_root)
                && first_path.first() != second_path.first()
            {
                true => false,
                false => first_path.iter().zip(&second_path).any(differ),
            };
        }
        let class = |pointer| self.pointee(pointer).map(|(class, _)| class);
        let both_variables =
            [first_root, second_root].map(|id| self.op_of(id)) == [Some(Op::Variable); 2];
        (self.is_unshared(first) || self.is_unshared(second))
            && (both_variables || class(first) != class(second))
    }

    /// Whether a pointer is to an array of buffers, images or samplers.
    pub fn is_descriptor_array(&self, pointer: Id) -> bool {
        use StorageClass::{StorageBuffer, Uniform, UniformConstant};
        let Some((class @ (Uniform | StorageBuffer | UniformConstant), ty)) = self.pointee(pointer)
        else {
            return false;
        };
        match self.type_kind(ty) {
            TypeKind::Array { element, .. } | TypeKind::RuntimeArray { element } => {
                class == UniformConstant
                    || self.has_decoration(element, Decoration::Block)
                    || self.has_decoration(element, Decoration::BufferBlock)
            }
            _ => false,
        }
    }

    /// Whether an `OpStore` through this pointer would be valid in any stage.
    pub fn is_writable(&self, pointer: Id) -> bool {
        !self.is_restricted(pointer, Decoration::NonWritable)
            && match self.pointee(pointer) {
                Some((StorageClass::Uniform, _)) => {
                    let block = self.block_type(self.pointer_root(pointer));
                    block.is_some_and(|ty| self.has_decoration(ty, Decoration::BufferBlock))
                }
                Some((class, _)) => is_read_write(class),
                None => false,
            }
    }

    /// Whether an `OpLoad` through this pointer would be valid in any stage.
    pub fn is_readable(&self, pointer: Id) -> bool {
        use StorageClass::{Input, PushConstant, Uniform};
        let is_loadable =
            |class| is_read_write(class) || matches!(class, Input | PushConstant | Uniform);
        !self.is_restricted(pointer, Decoration::NonReadable)
            && self.pointee(pointer).is_some_and(|(class, _)| is_loadable(class))
    }

    /// The struct behind a variable, or behind each of its descriptors.
    fn block_type(&self, variable: Id) -> Option<Id> {
        let (_, ty) = self.pointee(variable)?;
        if self.is_descriptor_array(variable) { self.part_type(ty, 0) } else { Some(ty) }
    }

    /// Whether the variable or any member of its block has a decoration, or may have for all we see.
    fn is_restricted(&self, pointer: Id, decoration: Decoration) -> bool {
        let root = self.pointer_root(pointer);
        let is_local =
            matches!(self.pointee(root), Some((StorageClass::Function | StorageClass::Private, _)));
        let on_a_member = |ty| {
            (0..self.members(ty).count() as u32)
                .any(|m| self.member_has_decoration(ty, m, decoration))
        };
        (!is_local && self.op_of(root) != Some(Op::Variable))
            || self.has_decoration(root, decoration)
            || self.block_type(root).is_some_and(on_a_member)
    }
}

fn is_read_write(class: StorageClass) -> bool {
    use StorageClass::{Function, Output, Private, StorageBuffer, Workgroup};
    matches!(class, Function | Private | Workgroup | StorageBuffer | Output)
}
