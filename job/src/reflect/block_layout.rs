//! Checks the offsets and strides of blocks against Vulkan's "Offset and Stride Assignment".
//!
//! Modules are validated with scalar block layout allowed, because the validator runs before a
//! device is chosen. This finds the blocks that a device without that feature may not be given.

use rustc_hash::FxHashMap;
use spirv::{Decoration, StorageClass};
use spvfuzz_ir::{Id, Module, Section, TypeKind};

use super::sizes::POINTER_BYTES;
use super::{Sizes, scalar_type};

/// The alignment that a device asks of a block's members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockRules {
    /// Base alignment, as in GLSL's std430, but a vector need only keep within 16 bytes.
    Base,
    /// The same with arrays, matrices and structs aligned to 16 bytes, as in std140.
    Extended,
}

/// A struct that breaks the rules which `rules_for` gives for its storage class. A class with no
/// rules has scalar layout. Storage buffers count as `StorageBuffer` however they are declared.
pub fn misplaced_block(
    module: &Module,
    specialization: &[(u32, u32)],
    rules_for: impl Fn(StorageClass) -> Option<BlockRules>,
) -> Option<(StorageClass, Id)> {
    let sizes = Sizes::of(module, specialization);
    let types = || module.section_insts(Section::Globals).filter_map(|inst| inst.result);
    let [base, extended] = [BlockRules::Base, BlockRules::Extended].map(|rules| {
        let mut checker = Checker { module, sizes: &sizes, rules, structs: FxHashMap::default() };
        // A type is declared after its members, so one pass needs no recursion.
        for ty in types().filter(|&ty| module.type_kind(ty) == TypeKind::Struct) {
            checker.structs.insert(ty, checker.of_struct(ty));
        }
        checker.structs
    });
    types().find_map(|pointer| {
        let TypeKind::Pointer { class, pointee } = module.type_kind(pointer) else { return None };
        let block = nested_types(module, pointee).last()?;
        let class = match class {
            _ if module.has_decoration(block, Decoration::BufferBlock) => {
                StorageClass::StorageBuffer
            }
            StorageClass::PhysicalStorageBuffer => class,
            _ if module.has_decoration(block, Decoration::Block) => class,
            _ => return None,
        };
        let structs = if rules_for(class)? == BlockRules::Base { &base } else { &extended };
        (structs.get(&block)?.starts & 1 == 0).then_some((class, block))
    })
}

/// A type, its element type if it is an array, and so on.
fn nested_types(module: &Module, ty: Id) -> impl Iterator<Item = Id> {
    std::iter::successors(Some(ty), |&outer| match module.type_kind(outer) {
        TypeKind::Array { element, .. } | TypeKind::RuntimeArray { element } => {
            Some(element).filter(|&it| module.def_ref(it) < module.def_ref(outer))
        }
        _ => None,
    })
}

#[derive(Clone, Copy)]
struct Placement {
    alignment: u32,
    /// Bit `n` is set if the type keeps the rules when it starts `n` bytes past a multiple of 16.
    /// Whether a vector straddles depends on where the structs around it start.
    starts: u16,
}

struct Checker<'a> {
    module: &'a Module,
    sizes: &'a Sizes,
    rules: BlockRules,
    structs: FxHashMap<Id, Placement>,
}

impl Checker<'_> {
    fn of_struct(&self, ty: Id) -> Placement {
        let module = self.module;
        let mut members =
            Vec::from_iter((0..).zip(module.members(ty)).filter_map(|(index, it)| {
                Some((module.member_decoration_value(ty, index, Decoration::Offset)?, index, it))
            }));
        members.sort();
        let (mut whole, mut first_free) = (self.aggregate(1), 0);
        for (offset, index, member) in members {
            let Placement { alignment, mut starts } = self.of_member(ty, index, member);
            let size = self.sizes.member_bytes(module, ty, index, member);
            let mut unit = u64::from(alignment);
            if let TypeKind::Vector { component, .. } = module.type_kind(member) {
                unit = self.sizes.bytes(component).max(1);
                let fits = |&start: &u64| start == 0 || start + size <= 16;
                starts = (0..16).filter(fits).fold(0, |bits, start| bits | 1 << start);
            }
            let is_aligned =
                u64::from(offset) >= first_free && u64::from(offset).is_multiple_of(unit);
            whole.starts &= if is_aligned { starts.rotate_right(offset) } else { 0 };
            whole.alignment = whole.alignment.max(alignment);
            // The padding at the end of a struct, an array or a matrix may not hold the next member.
            first_free = size.saturating_add(offset.into()).div_ceil(unit).saturating_mul(unit);
        }
        whole
    }

    fn of_member(&self, parent: Id, index: u32, member: Id) -> Placement {
        let module = self.module;
        let mut types = Vec::from_iter(nested_types(module, member));
        let inner = types.pop().unwrap_or(member);
        let vector = |ty: Id, lanes: u32| {
            let bytes =
                scalar_type(module, ty).map_or(POINTER_BYTES as u32, |it| it.bytes() as u32);
            bytes.max(1) * lanes.clamp(1, 4).next_power_of_two()
        };
        let mut placement = match module.type_kind(inner) {
            TypeKind::Struct => self.structs.get(&inner).copied().unwrap_or(self.aggregate(1)),
            TypeKind::Matrix { column, count } => {
                let is_row_major =
                    module.member_has_decoration(parent, index, Decoration::RowMajor);
                let lanes = if is_row_major { count } else { module.lanes(column).1 };
                let stride =
                    module.member_decoration_value(parent, index, Decoration::MatrixStride);
                self.array_of(self.aggregate(vector(column, lanes)), stride, 1)
            }
            _ => Placement { alignment: vector(inner, module.lanes(inner).1), starts: u16::MAX },
        };
        for array in types.into_iter().rev() {
            let length = match module.type_kind(array) {
                TypeKind::Array { length, .. } => self.sizes.value(length),
                _ => None,
            };
            let stride = module.decoration_value(array, Decoration::ArrayStride);
            placement = self.array_of(placement, stride, length.unwrap_or(u32::MAX));
        }
        placement
    }

    fn array_of(&self, element: Placement, stride: Option<u32>, length: u32) -> Placement {
        let (mut array, stride) = (self.aggregate(element.alignment), stride.unwrap_or(0));
        if !stride.is_multiple_of(array.alignment) {
            array.starts = 0;
        }
        for index in 0..length.min(16) {
            array.starts &= element.starts.rotate_right(stride.wrapping_mul(index));
        }
        array
    }

    /// A struct, an array or a matrix whose parts have this alignment.
    fn aggregate(&self, alignment: u32) -> Placement {
        let least = if self.rules == BlockRules::Extended { 16 } else { 1 };
        Placement { alignment: alignment.max(least), starts: u16::MAX }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Stage, tools};

    /// Whether a block keeps the base rules, and the extended ones.
    fn keeps(layout: &str, members: &str) -> [bool; 2] {
        let glsl = format!(
            "#version 450\n#extension GL_EXT_scalar_block_layout : require
             struct Pair {{ float a; vec2 b; }};
             struct Odd {{ vec2 a; float b; }};
             layout(binding = 0, {layout}) buffer B {{ {members} }};\nvoid main() {{}}"
        );
        let module = Module::from_words(&tools::compile_glsl(&glsl, Stage::Compute, None).unwrap());
        let module = module.unwrap();
        [BlockRules::Base, BlockRules::Extended]
            .map(|rules| misplaced_block(&module, &[], |_| Some(rules)).is_none())
    }

    #[test]
    fn the_standard_layouts_keep_their_rules() {
        let members = "float f; vec3 v[2]; float g[3]; layout(row_major) mat2x3 m[2]; dvec3 d; \
            Odd o; float h; Pair p[];";
        assert_eq!(keeps("std140", members), [true, true]);
        assert_eq!(keeps("std430", members), [true, false]);
        assert_eq!(keeps("scalar", "float f; vec3 v;"), [true, true]);
    }

    #[test]
    fn each_way_to_need_scalar_layout_is_found() {
        for members in [
            "vec3 v[2];",
            "mat3 m;",
            "layout(row_major) mat3x2 m;",
            "vec2 v; vec3 straddles;",
            "float f; vec2 unaligned[2];",
            "Odd o; float in_the_padding;",
            "vec2 v; Pair straddles;",
        ] {
            assert_eq!(keeps("scalar", members), [false, false], "{members}");
        }
    }
}
