//! What a module says about itself: capabilities, entry points, decorations and debug names.

use std::fmt;

use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, GlslStd450Op, Op};

use crate::{Id, Inst, InstRef, Module, Operand, Section};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryPoint {
    pub inst: InstRef,
    /// `None` for a stage newer than the grammar.
    pub model: Option<ExecutionModel>,
    pub function: Id,
    pub name: String,
    pub interface: Vec<Id>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// `DebugLine` in NonSemantic.Shader.DebugInfo.100.
const DEBUG_LINE: u32 = 103;

impl Module {
    /// The declared capabilities, without those that they imply.
    pub fn capabilities(&self) -> impl Iterator<Item = Capability> + '_ {
        let declarations = self.section_insts(Section::Capabilities);
        declarations.filter_map(|inst| Capability::from_u32(inst.literal(0)?))
    }

    pub fn has_capability(&self, capability: Capability) -> bool {
        self.capabilities().any(|declared| declared == capability)
    }

    pub fn extensions(&self) -> impl Iterator<Item = String> + '_ {
        self.section_insts(Section::Extensions).map(|inst| inst.string(0))
    }

    /// Whether its version or an extension gives it `OpTerminateInvocation`.
    pub fn has_terminate_invocation(&self) -> bool {
        self.version() >= crate::Version(1, 6)
            || self.extensions().any(|name| name == "SPV_KHR_terminate_invocation")
    }

    pub fn entry_points(&self) -> impl Iterator<Item = EntryPoint> + '_ {
        self.section(Section::EntryPoints).iter().filter_map(|&handle| {
            let inst = Some(&self[handle]).filter(|inst| inst.op == Op::EntryPoint)?;
            Some(EntryPoint {
                inst: handle,
                model: ExecutionModel::from_u32(inst.literal(0)?),
                function: inst.id(1)?,
                name: inst.string(2),
                interface: inst.ids().skip(1).collect(),
            })
        })
    }

    pub fn is_entry_point(&self, function: Id) -> bool {
        self.section_insts(Section::EntryPoints).any(|inst| inst.id(1) == Some(function))
    }

    /// The execution modes of an entry point's function, each with its parameters.
    pub fn execution_modes(&self, entry: Id) -> impl Iterator<Item = (ExecutionMode, &[Operand])> {
        let own =
            self.section_insts(Section::ExecutionModes).filter(move |i| i.id(0) == Some(entry));
        own.filter_map(|inst| {
            Some((ExecutionMode::from_u32(inst.literal(1)?)?, &inst.operands[2..]))
        })
    }

    /// The decorations of `id` with their parameters, also those from decoration groups.
    pub fn decorations(&self, id: Id) -> impl Iterator<Item = (Decoration, &[Operand])> {
        let groups = self.users_with(id, Op::GroupDecorate).filter_map(|inst| inst.id(0));
        let targets = std::iter::once(id).chain(groups.filter(move |&group| group != id));
        targets.flat_map(|target| self.direct_decorations(target))
    }

    /// The decorations of one member of a struct type.
    pub fn member_decorations(
        &self,
        ty: Id,
        member: u32,
    ) -> impl Iterator<Item = (Decoration, &[Operand])> {
        let target = [Operand::Id(ty), Operand::Literal(member)];
        let direct = self
            .users_with(ty, Op::MemberDecorate)
            .chain(self.users_with(ty, Op::MemberDecorateString))
            .filter(move |inst| inst.operands.starts_with(&target))
            .filter_map(|inst| split_decoration(inst, 2));
        let grouped = self
            .users_with(ty, Op::GroupMemberDecorate)
            .filter(move |inst| inst.operands[1..].chunks(2).any(|pair| pair == target))
            .flat_map(|inst| inst.id(0).into_iter().flat_map(|g| self.direct_decorations(g)));
        direct.chain(grouped)
    }

    pub fn has_decoration(&self, id: Id, decoration: Decoration) -> bool {
        self.decorations(id).any(|(found, _)| found == decoration)
    }

    /// The first parameter of a decoration such as `Binding` or `ArrayStride`.
    pub fn decoration_value(&self, id: Id, decoration: Decoration) -> Option<u32> {
        first_parameter(self.decorations(id), decoration)
    }

    pub fn member_has_decoration(&self, ty: Id, member: u32, decoration: Decoration) -> bool {
        self.member_decorations(ty, member).any(|(found, _)| found == decoration)
    }

    pub fn member_decoration_value(&self, ty: Id, member: u32, wanted: Decoration) -> Option<u32> {
        first_parameter(self.member_decorations(ty, member), wanted)
    }

    pub fn built_in(&self, id: Id) -> Option<BuiltIn> {
        BuiltIn::from_u32(self.decoration_value(id, Decoration::BuiltIn)?)
    }

    /// What `OpName` calls `id`.
    pub fn debug_name(&self, id: Id) -> Option<String> {
        self.users_with(id, Op::Name).next().map(|inst| inst.string(1))
    }

    /// The name of the instruction set that an `OpExtInst` comes from.
    pub fn ext_set(&self, inst: &Inst) -> Option<String> {
        let is_extended = matches!(inst.op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR);
        Some(self.def(inst.id(0).filter(|_| is_extended)?)?.string(0))
    }

    /// Which GLSL.std.450 instruction this is. Its arguments start at operand 2.
    pub fn glsl_op(&self, inst: &Inst) -> Option<GlslStd450Op> {
        self.ext_set(inst).filter(|set| set == "GLSL.std.450")?;
        GlslStd450Op::from_u32(inst.literal(1)?)
    }

    /// Whether this is an extended instruction that can be dropped with no change in meaning.
    pub fn is_non_semantic(&self, inst: &Inst) -> bool {
        self.ext_set(inst).is_some_and(|set| set.starts_with("NonSemantic."))
    }

    /// The source position in force at an instruction of a block, by `OpLine` or `DebugLine`.
    pub fn source_line(&self, inst: InstRef) -> Option<SourceLine> {
        let (label, index) = self.position(inst)?;
        for &earlier in self.block(label).insts()[..=index].iter().rev() {
            let slot = &self.slots[earlier.index()];
            if slot.inst.literal(1) == Some(DEBUG_LINE)
                && self.ext_set(&slot.inst).as_deref() == Some("NonSemantic.Shader.DebugInfo.100")
            {
                let file = self.def(self.def(slot.inst.id(2)?)?.id(2)?)?.string(0);
                return Some(SourceLine { file, line: self.constant_u32(slot.inst.id(3)?)? });
            }
            if let Some(line) = slot.lines.last() {
                let file = self.def(line.id(0)?)?.string(0);
                return Some(SourceLine { file, line: line.literal(1)? });
            }
        }
        None
    }

    fn annotations(&self, id: Id) -> impl Iterator<Item = &Inst> {
        self.annotated_by.get(&id).into_iter().flatten().map(|&user| &self[user])
    }

    fn users_with(&self, id: Id, op: Op) -> impl Iterator<Item = &Inst> {
        self.annotations(id).filter(move |inst| inst.op == op)
    }

    fn direct_decorations(&self, id: Id) -> impl Iterator<Item = (Decoration, &[Operand])> {
        self.annotations(id)
            .filter(|inst| matches!(inst.op, Op::Decorate | Op::DecorateId | Op::DecorateString))
            .filter(move |inst| inst.id(0) == Some(id))
            .filter_map(|inst| split_decoration(inst, 1))
    }
}

fn split_decoration(inst: &Inst, index: usize) -> Option<(Decoration, &[Operand])> {
    Some((Decoration::from_u32(inst.literal(index)?)?, &inst.operands[index + 1..]))
}

fn first_parameter<'a>(
    mut decorations: impl Iterator<Item = (Decoration, &'a [Operand])>,
    wanted: Decoration,
) -> Option<u32> {
    Some(decorations.find(|&(found, _)| found == wanted)?.1.first()?.word())
}
