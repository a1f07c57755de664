//! Values that differ between invocations, taken from a built-in input of the stage.

use spvfuzz_ir::spirv::{BuiltIn, Decoration, ExecutionModel, StorageClass};
use spvfuzz_ir::{At, Id, InstRef, Op, Section, Type};

use crate::edit::Edit;
use crate::view::View;

/// Where the code at some place can get a number for its invocation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Numbering {
    built_in: BuiltIn,
}

impl View {
    /// `None` unless all the entry points that reach `at` have the same built-in to offer.
    pub fn numbering(&self, at: InstRef) -> Option<Numbering> {
        let mut built_ins = self.stages_of(self.function_of(at)?).map(built_in_of);
        let built_in = built_ins.next()??;
        (self.can_read_built_in(built_in) && built_ins.all(|other| other == Some(built_in)))
            .then_some(Numbering { built_in })
    }

    /// An entry point may list a built-in once only, and it is not worth telling which do.
    pub fn can_read_built_in(&self, built_in: BuiltIn) -> bool {
        let is_member = self.section_insts(Section::Annotations).any(|inst| {
            inst.op == Op::MemberDecorate
                && inst.words_from(2).eq([Decoration::BuiltIn as u32, built_in as u32])
        });
        !is_member && variables_for(self, built_in).count() <= 1
    }
}

fn built_in_of(stage: Option<ExecutionModel>) -> Option<BuiltIn> {
    use ExecutionModel::*;
    match stage? {
        GLCompute | TaskEXT | MeshEXT => Some(BuiltIn::LocalInvocationIndex),
        Vertex => Some(BuiltIn::VertexIndex),
        Fragment => Some(BuiltIn::FragCoord),
        TessellationControl | Geometry => Some(BuiltIn::InvocationId),
        _ => None,
    }
}

fn variables_for(module: &spvfuzz_ir::Module, built_in: BuiltIn) -> impl Iterator<Item = Id> {
    let decorations = module.section_insts(Section::Annotations).filter(move |inst| {
        inst.op == Op::Decorate
            && inst.words_from(1).eq([Decoration::BuiltIn as u32, built_in as u32])
    });
    decorations.filter_map(|inst| inst.id(0))
}

impl Edit<'_> {
    /// A `u32` that is fixed for an invocation, helpers included, and whose low bits differ between
    /// neighbours. In a compute shader it is the index in the workgroup; elsewhere it may repeat.
    pub fn invocation_number(&mut self, at: impl Into<At>, numbering: Numbering) -> Id {
        let (at, word) = (at.into(), self.type_id(&Type::U32));
        let loaded = self.read_built_in(at, numbering.built_in, false);
        if numbering.built_in != BuiltIn::FragCoord {
            return self.cast(at, loaded, word);
        }
        let [x, y] = [0, 1].map(|axis| {
            let coordinate = self.extract(at, loaded, &[axis]);
            self.value(at, Op::ConvertFToU, word, [coordinate])
        });
        let row = self.with_u32(at, Op::IMul, y, 2);
        self.value(at, Op::IAdd, word, [x, row])
    }

    /// A `u32` zero that a compiler has to take for divergent.
    pub fn divergent_zero(&mut self, at: impl Into<At>, numbering: Numbering) -> Id {
        let (at, word) = (at.into(), self.type_id(&Type::U32));
        let number = self.invocation_number(at, numbering);
        // One of two neighbouring numbers is even.
        let next = self.with_u32(at, Op::IAdd, number, 1);
        let product = self.value(at, Op::IMul, word, [number, next]);
        self.with_u32(at, Op::BitwiseAnd, product, 1)
    }

    /// `value` as a condition that a compiler has to take for divergent.
    pub fn divergent_truth(&mut self, at: impl Into<At>, numbering: Numbering, value: bool) -> Id {
        let at = at.into();
        let zero = self.divergent_zero(at, numbering);
        self.compare_u32(at, if value { Op::IEqual } else { Op::INotEqual }, zero, 0)
    }

    /// An operation on a `u32` and a constant.
    pub fn with_u32(&mut self, at: impl Into<At>, op: Op, left: Id, right: u32) -> Id {
        let (ty, right) = (self.type_id(&Type::U32), self.u32(right));
        self.value(at, op, ty, [left, right])
    }

    /// A comparison of a `u32` with a constant.
    pub fn compare_u32(&mut self, at: impl Into<At>, op: Op, left: Id, right: u32) -> Id {
        let (ty, right) = (self.type_id(&Type::Bool), self.u32(right));
        self.value(at, op, ty, [left, right])
    }

    /// Needs [`View::can_read_built_in`]. In a fragment shader, an integer input has to be flat.
    pub fn read_built_in(&mut self, at: impl Into<At>, built_in: BuiltIn, in_fragment: bool) -> Id {
        let found = variables_for(self, built_in).next();
        let variable = found.unwrap_or_else(|| self.declare_built_in(built_in, in_fragment));
        let (_, ty) = self.pointee(variable).expect("a built-in input is a variable");
        self.value(at, Op::Load, ty, [variable])
    }

    fn declare_built_in(&mut self, built_in: BuiltIn, in_fragment: bool) -> Id {
        let ty = match built_in {
            BuiltIn::FragCoord => Type::F32.times(4),
            BuiltIn::HelperInvocation => Type::Bool,
            _ => Type::U32,
        };
        let is_flat = in_fragment && ty == Type::U32;
        let ty = self.type_id(&ty);
        let variable = self.add_global_variable(StorageClass::Input, ty, None);
        self.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
        if is_flat {
            self.decorate(variable, Decoration::Flat, &[]);
        }
        variable
    }
}
