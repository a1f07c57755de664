//! Module-level declarations, made on demand.

use spirv::{Capability, Decoration, Op, StorageClass};

use super::Editor;
use crate::values::type_key;
use crate::{
    Constant, Id, Inst, InstRef, Place, Section, Type, TypeKind, Version, string_operands,
};

impl Editor<'_> {
    /// Appends to a section, as it is. For types and constants see [`Editor::declare`].
    pub fn add_to_section(&mut self, section: Section, inst: Inst) -> InstRef {
        let handle = self.store(inst, Place::Section(section));
        self.module.sections[section as usize].push(handle);
        handle
    }

    /// Adds a global that is never shared, such as a variable or a type that is to be decorated.
    pub fn add_global(&mut self, inst: Inst) -> Id {
        let handle = self.create(inst, Place::Section(Section::Globals));
        self.module.sections[Section::Globals as usize].push(handle);
        self.result(handle)
    }

    /// The id of an undecorated type, constant or `OpUndef`, which is added if it is missing.
    pub fn declare(&mut self, inst: Inst) -> Id {
        let key = self.declaration_key(inst.clone());
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let handle = self.add_to_section(Section::Globals, inst);
        let id = self.result(handle);
        self.module.declared.insert(key, id);
        id
    }

    /// See [`crate::Module::can_declare`].
    pub fn type_id(&mut self, ty: &Type) -> Id {
        match ty {
            Type::Declared(id) => *id,
            Type::Array(element, length) => {
                let operands = [self.type_id(element), self.u32(*length)];
                self.declare(Inst::new(Op::TypeArray, operands))
            }
            _ => {
                let inst = type_key(ty, |part| Some(self.type_id(part)));
                self.declare(inst.expect("every part was declared"))
            }
        }
    }

    pub fn void_type(&mut self) -> Id {
        self.declare(Inst::bare(Op::TypeVoid))
    }

    pub fn pointer_type(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.declare(Inst::bare(Op::TypePointer).with_literals([class as u32]).with_ids([pointee]))
    }

    /// A vector of `count` components, or for a count of 1 the component type itself.
    pub fn vector_type(&mut self, component: Id, count: u32) -> Id {
        match count {
            1 => component,
            _ => self.declare(Inst::new(Op::TypeVector, [component]).with_literals([count])),
        }
    }

    pub fn constant(&mut self, constant: &Constant) -> Id {
        let ty = self.type_id(&constant.ty);
        self.constant_of(ty, &constant.bits)
    }

    /// A constant of a plain type, whose scalars take `bits` as in [`Constant`].
    pub fn constant_of(&mut self, ty: Id, bits: &[u64]) -> Id {
        let is_aggregate = matches!(self.type_kind(ty), TypeKind::Array { .. } | TypeKind::Struct);
        if is_aggregate && bits.iter().all(|&each| each == 0) {
            return self.declare(Inst::typed::<Id>(Op::ConstantNull, ty, []));
        }
        self.fill(ty, &mut bits.iter().copied().cycle())
    }

    fn fill(&mut self, ty: Id, bits: &mut impl Iterator<Item = u64>) -> Id {
        let inst = |op| Inst::typed::<Id>(op, ty, []);
        let declaration = match self.type_kind(ty) {
            TypeKind::Bool if bits.next().unwrap_or(0) & 1 == 1 => inst(Op::ConstantTrue),
            TypeKind::Bool => inst(Op::ConstantFalse),
            TypeKind::Int { width, signed } => {
                inst(Op::Constant).with_literals(literal(bits.next().unwrap_or(0), width, signed))
            }
            TypeKind::Float { width } => {
                inst(Op::Constant).with_literals(literal(bits.next().unwrap_or(0), width, false))
            }
            _ => {
                let indices = 0..self.part_count(ty).unwrap_or(0);
                let parts: Vec<Id> =
                    indices.filter_map(|index| self.part_type(ty, index)).collect();
                inst(Op::ConstantComposite)
                    .with_ids(parts.into_iter().map(|part| self.fill(part, bits)))
            }
        };
        self.declare(declaration)
    }

    /// Adds an `OpSpecConstantOp`.
    pub fn spec_constant_op(&mut self, op: Op, ty: Id, ids: impl IntoIterator<Item = Id>) -> Id {
        let inst = Inst::typed::<Id>(Op::SpecConstantOp, ty, []).with_literals([op as u32]);
        self.add_global(inst.with_ids(ids))
    }

    pub fn u32(&mut self, value: u32) -> Id {
        let ty = self.type_id(&Type::U32);
        self.constant_of(ty, &[value.into()])
    }

    pub fn bool(&mut self, value: bool) -> Id {
        let ty = self.type_id(&Type::Bool);
        self.constant_of(ty, &[value.into()])
    }

    /// A value for an operand that is never read: zero for a plain type, else `OpUndef`.
    pub fn placeholder(&mut self, ty: Id) -> Id {
        match self.is_plain(ty) {
            true => self.constant_of(ty, &[]),
            false => self.declare(Inst::typed::<Id>(Op::Undef, ty, [])),
        }
    }

    /// Entry points list it once [`Editor::complete_interfaces`] has run.
    pub fn add_global_variable(
        &mut self,
        class: StorageClass,
        pointee: Id,
        initializer: Option<Id>,
    ) -> Id {
        let variable = self.variable(class, pointee, initializer);
        self.add_global(variable)
    }

    pub(super) fn variable(
        &mut self,
        class: StorageClass,
        pointee: Id,
        initializer: Option<Id>,
    ) -> Inst {
        let ty = self.pointer_type(class, pointee);
        Inst::typed::<Id>(Op::Variable, ty, []).with_literals([class as u32]).with_ids(initializer)
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, parameters: &[u32]) {
        let inst = Inst::new(Op::Decorate, [id]).with_literals([decoration as u32]);
        self.add_to_section(Section::Annotations, inst.with_literals(parameters.iter().copied()));
    }

    pub fn decorate_member(
        &mut self,
        ty: Id,
        member: u32,
        decoration: Decoration,
        parameters: &[u32],
    ) {
        let inst = Inst::new(Op::MemberDecorate, [ty]).with_literals([member, decoration as u32]);
        self.add_to_section(Section::Annotations, inst.with_literals(parameters.iter().copied()));
    }

    pub fn require_capability(&mut self, capability: Capability) {
        if !self.has_capability(capability) {
            let inst = Inst::bare(Op::Capability).with_literals([capability as u32]);
            self.add_to_section(Section::Capabilities, inst);
        }
    }

    pub fn require_extension(&mut self, name: &str) {
        if !self.extensions().any(|declared| declared == name) {
            self.add_to_section(
                Section::Extensions,
                Inst::new(Op::Extension, string_operands(name)),
            );
        }
    }

    /// An `OpExtInst` of GLSL.std.450, ready to insert. The set is imported if it is missing.
    pub fn glsl(
        &mut self,
        op: spirv::GlslStd450Op,
        ty: Id,
        arguments: impl IntoIterator<Item = Id>,
    ) -> Inst {
        const SET: &str = "GLSL.std.450";
        let found =
            self.section(Section::Imports).iter().copied().find(|&i| self[i].string(0) == SET);
        let import = found.unwrap_or_else(|| {
            self.add_to_section(
                Section::Imports,
                Inst::new(Op::ExtInstImport, string_operands(SET)),
            )
        });
        Inst::typed(Op::ExtInst, ty, [self.result(import)])
            .with_literals([op as u32])
            .with_ids(arguments)
    }

    pub fn set_version(&mut self, version: Version) {
        self.module.header[1] = version.word();
    }

    /// Adds to each entry point's interface the global variables that it uses and has to list.
    pub fn complete_interfaces(&mut self) {
        let lists_all = self.version() >= Version(1, 4);
        let must_be_listed = |&id: &Id| {
            self.is_global_variable(id)
                && (lists_all
                    || matches!(
                        self.pointee(id),
                        Some((StorageClass::Input | StorageClass::Output, _))
                    ))
        };
        let globals = self.section_insts(Section::Globals).filter_map(|inst| inst.result);
        let variables: Vec<Id> = globals.filter(must_be_listed).collect();
        for entry in self.entry_points().collect::<Vec<_>>() {
            let is_used = |&&variable: &&Id| {
                let users = self.uses(variable).iter().filter_map(|&user| self.function_of(user));
                users
                    .into_iter()
                    .any(|f| self.call_graph().entries_reaching(f).contains(&entry.function))
            };
            let unlisted = variables.iter().filter(|id| !entry.interface.contains(id));
            let missing: Vec<Id> = unlisted.filter(is_used).copied().collect();
            if !missing.is_empty() {
                self.modify(entry.inst, |inst| {
                    inst.operands.extend(missing.into_iter().map(Into::into))
                });
            }
        }
    }
}

/// The words of a number. One narrower than a word is extended by its signedness.
fn literal(bits: u64, width: u32, signed: bool) -> impl Iterator<Item = u32> {
    let unused = 64 - width.clamp(1, 64);
    let extended =
        if signed { ((bits << unused) as i64 >> unused) as u64 } else { bits << unused >> unused };
    [extended as u32, (extended >> 32) as u32].into_iter().take(width.div_ceil(32) as usize)
}
