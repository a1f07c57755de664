//! Values that the engine knows and the compiler cannot see: loads from a uniform buffer that the
//! engine adds and fills, or else from uniforms that the user vouched for.

use spvfuzz_ir::spirv::{Decoration, StorageClass};
use spvfuzz_ir::{At, Id, Inst, Module, Op, Type, TypeKind};

use crate::edit::Edit;
use crate::setting::{Descriptor, Setting};
use crate::uniforms::Uniform;
use crate::{Error, view::View};

/// The buffer is an array of this many `uvec4`.
const ROWS: usize = 64;
const WORDS: usize = ROWS * 4;

/// A uniform buffer that a variant reads and its original does not. It has to be bound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpaqueBuffer {
    pub set: u32,
    pub binding: u32,
    pub words: Vec<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct Opaque {
    descriptor: Option<Descriptor>,
    variable: Option<Id>,
    words: Vec<u32>,
    uniforms: Vec<Uniform>,
}

impl Opaque {
    pub fn new(setting: &Setting, module: &Module) -> Result<Self, Error> {
        let uniforms = setting.known_uniforms.iter().map(|known| known.resolve(module));
        let mut uniforms: Vec<Uniform> = uniforms.collect::<Result<_, _>>()?;
        uniforms.retain(|uniform| module.is_plain(uniform.ty));
        Ok(Self { descriptor: setting.opaque_buffer, variable: None, words: vec![0, 1], uniforms })
    }

    pub fn buffer(&self) -> Option<OpaqueBuffer> {
        let Descriptor { set, binding } = self.variable.and(self.descriptor)?;
        let mut words = self.words.clone();
        words.resize(WORDS, 0);
        Some(OpaqueBuffer { set, binding, words })
    }

    pub fn is_buffer(&self, variable: Id) -> bool {
        self.variable == Some(variable)
    }

    fn has_room_for(&self, bits: u64) -> bool {
        let is_held = |word| self.words.contains(&word);
        self.descriptor.is_some()
            && (self.words.len() + 2 <= WORDS
                || (is_held(bits as u32) && is_held((bits >> 32) as u32)))
    }

    /// Integers of either signedness will do for each other.
    fn uniform(&self, module: &Module, kind: TypeKind, bits: u64) -> Option<&Uniform> {
        let unsigned = |kind| match kind {
            TypeKind::Int { width, .. } => TypeKind::Int { width, signed: false },
            _ => kind,
        };
        self.uniforms
            .iter()
            .find(|u| u.bits == bits && unsigned(module.type_kind(u.ty)) == unsigned(kind))
    }
}

impl View {
    /// Whether [`Edit::opaque_scalar`] would really hide this value.
    pub fn can_hide(&self, kind: TypeKind, bits: u64) -> bool {
        self.opaque.can_hide(self, kind, bits)
    }
}

impl Opaque {
    fn can_hide(&self, module: &Module, kind: TypeKind, bits: u64) -> bool {
        let is_int =
            |uniform: &Uniform| matches!(module.type_kind(uniform.ty), TypeKind::Int { .. });
        match kind {
            TypeKind::Bool => self.descriptor.is_some() || self.uniforms.iter().any(is_int),
            TypeKind::Int { .. } | TypeKind::Float { .. } => {
                self.has_room_for(bits) || self.uniform(module, kind, bits).is_some()
            }
            _ => false,
        }
    }
}

impl Edit<'_> {
    /// A scalar of type `ty` with these bits, the same in every invocation. It is hidden from the
    /// compiler if [`View::can_hide`] says so, and else a constant.
    pub fn opaque_scalar(&mut self, at: impl Into<At>, ty: Id, bits: u64) -> Id {
        let (at, kind) = (at.into(), self.type_kind(ty));
        let bits = match kind {
            TypeKind::Int { width: width @ ..64, .. } => bits & ((1 << width) - 1),
            _ => bits,
        };
        if !self.opaque.can_hide(self, kind, bits) {
            self.constant_of(ty, &[bits])
        } else if kind == TypeKind::Bool {
            self.opaque_comparison(at, bits & 1 == 1)
        } else if let Some(uniform) = self.opaque.uniform(self, kind, bits).cloned() {
            let loaded = self.load_uniform(at, uniform.variable, &uniform.path, uniform.ty);
            self.cast(at, loaded, ty)
        } else {
            self.load_from_buffer(at, ty, bits)
        }
    }

    /// `value` as a condition: hidden if `opaque` is set and that is possible, else a constant.
    pub fn truth(&mut self, at: impl Into<At>, value: bool, opaque: bool) -> Id {
        let ty = self.type_id(&Type::Bool);
        if opaque { self.opaque_scalar(at, ty, value.into()) } else { self.bool(value) }
    }

    fn opaque_comparison(&mut self, at: At, holds: bool) -> Id {
        let is_int =
            |uniform: &&Uniform| matches!(self.type_kind(uniform.ty), TypeKind::Int { .. });
        let (ty, bits) = match self.opaque.uniforms.iter().find(is_int) {
            Some(uniform) => (uniform.ty, uniform.bits),
            None => (self.type_id(&Type::U32), 1),
        };
        let operands = [self.opaque_scalar(at, ty, bits), self.constant_of(ty, &[bits])];
        let bool_type = self.type_id(&Type::Bool);
        self.value(at, if holds { Op::IEqual } else { Op::INotEqual }, bool_type, operands)
    }

    fn load_from_buffer(&mut self, at: At, ty: Id, bits: u64) -> Id {
        let low = self.load_word(at, bits as u32);
        let word_type = self.type_id(&Type::U32);
        match self.type_kind(ty) {
            TypeKind::Int { width: 64, .. } | TypeKind::Float { width: 64 } => {
                let high = self.load_word(at, (bits >> 32) as u32);
                let pair_type = self.vector_type(word_type, 2);
                let pair = self.value(at, Op::CompositeConstruct, pair_type, [low, high]);
                self.cast(at, pair, ty)
            }
            TypeKind::Int { width: width @ ..32, .. } | TypeKind::Float { width: width @ ..32 } => {
                let pieces_type = self.vector_type(ty, 32 / width);
                let pieces = self.cast(at, low, pieces_type);
                self.extract(at, pieces, &[0])
            }
            _ => self.cast(at, low, ty),
        }
    }

    fn load_word(&mut self, at: At, word: u32) -> Id {
        let words = &mut self.opaque.words;
        let slot = words.iter().position(|&held| held == word).unwrap_or_else(|| {
            words.push(word);
            words.len() - 1
        }) as u32;
        let variable = self.opaque.variable.unwrap_or_else(|| self.declare_buffer());
        let word_type = self.type_id(&Type::U32);
        self.load_uniform(at, variable, &[0, slot / 4, slot % 4], word_type)
    }

    fn load_uniform(&mut self, at: At, variable: Id, path: &[u32], ty: Id) -> Id {
        // A rise in version moves a buffer block to another class.
        let class = self.pointee(variable).map_or(StorageClass::Uniform, |(class, _)| class);
        let pointer_type = self.pointer_type(class, ty);
        let indices: Vec<Id> = path.iter().map(|&index| self.u32(index)).collect();
        let chain = Inst::typed(Op::AccessChain, pointer_type, [variable]).with_ids(indices);
        let pointer = self.insert_value(at, chain);
        self.value(at, Op::Load, ty, [pointer])
    }

    fn declare_buffer(&mut self) -> Id {
        let shape = [self.type_id(&Type::U32.times(4)), self.u32(ROWS as u32)];
        let array = self.add_global(Inst::new(Op::TypeArray, shape));
        self.decorate(array, Decoration::ArrayStride, &[16]);
        let block = self.add_global(Inst::new(Op::TypeStruct, [array]));
        self.decorate(block, Decoration::Block, &[]);
        self.decorate_member(block, 0, Decoration::Offset, &[0]);
        let variable = self.add_global_variable(StorageClass::Uniform, block, None);
        if let Some(Descriptor { set, binding }) = self.opaque.descriptor {
            self.decorate(variable, Decoration::DescriptorSet, &[set]);
            self.decorate(variable, Decoration::Binding, &[binding]);
        }
        self.opaque.variable = Some(variable);
        variable
    }
}
