//! The cooperative matrices of a module, and whether a device has them.

use serde::{Deserialize, Serialize};
use spirv::{CooperativeMatrixOperands as Operands, Decoration, Op, Scope};
use spvfuzz_ir::{Id, Inst, Module, Section};

use super::{Sizes, scalar_type};
use crate::ScalarType;

/// One way to multiply and add the matrices of a subgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MatrixProduct {
    /// M, N and K.
    pub sizes: [u32; 3],
    /// Of A, B, C and the result.
    pub types: [ScalarType; 4],
    pub saturates: bool,
}

/// The component type of a cooperative matrix, and the constants for its rows and columns.
pub fn cooperative_matrix(module: &Module, ty: Id) -> Option<(Id, [Id; 2])> {
    let inst = module.def(ty).filter(|inst| inst.op == Op::TypeCooperativeMatrixKHR)?;
    Some((inst.id(0)?, [inst.id(2)?, inst.id(3)?]))
}

/// What an `OpCooperativeMatrixMulAddKHR` asks for, with no sizes yet, and the constants for those.
pub fn product_of(module: &Module, inst: &Inst) -> Option<(MatrixProduct, [Id; 3])> {
    let mut matrices = inst.ids().map(|id| module.type_of(id)).chain([inst.ty]);
    let [a, b, c, result] = [(); 4].map(|()| cooperative_matrix(module, matrices.next()??));
    let (all, flags) = ([a?, b?, c?, result?], inst.literal(3).unwrap_or(0));
    let [a, b, c, result] = [0, 1, 2, 3].map(|at| {
        Some(match scalar_type(module, all[at].0)? {
            ScalarType::Int(bits) | ScalarType::Uint(bits) if flags >> at & 1 == 1 => {
                ScalarType::Int(bits)
            }
            ScalarType::Int(bits) => ScalarType::Uint(bits),
            other => other,
        })
    });
    let saturates = flags & Operands::SATURATING_ACCUMULATION_KHR.bits() != 0;
    let product = MatrixProduct { sizes: [0; 3], types: [a?, b?, c?, result?], saturates };
    Some((product, [all[0].1[0], all[1].1[1], all[0].1[1]]))
}

fn products(module: &Module) -> impl Iterator<Item = Option<(MatrixProduct, [Id; 3])>> {
    let all = module.all_insts().map(|inst| &module[inst]);
    all.filter(|it| it.op == Op::CooperativeMatrixMulAddKHR).map(|it| product_of(module, it))
}

/// Whether every matrix and product of the module is among those offered.
pub fn has_matrices(module: &Module, given: &[(u32, u32)], offered: &[MatrixProduct]) -> bool {
    let sizes = Sizes::of(module, given);
    let value = |id| sizes.value(id).unwrap_or(0);
    let unsigned = |scalar| match scalar {
        ScalarType::Int(bits) => ScalarType::Uint(bits),
        other => other,
    };
    let has_type = |inst: &Inst| {
        let [scope, rows, columns, role] = [1, 2, 3, 4].map(|at| inst.id(at).map_or(0, value));
        let scalar = inst.id(0).and_then(|ty| scalar_type(module, ty)).map(unsigned);
        scope == Scope::Subgroup as u32
            && offered.iter().any(|&MatrixProduct { sizes: [m, n, k], types, .. }| {
                let roles = [(0, m, k), (1, k, n), (2, m, n), (2, m, n)].into_iter().zip(types);
                roles
                    .into_iter()
                    .any(|(own, ty)| own == (role, rows, columns) && Some(unsigned(ty)) == scalar)
            })
    };
    let types = module.section_insts(Section::Globals);
    types.filter(|inst| inst.op == Op::TypeCooperativeMatrixKHR).all(has_type)
        && products(module).all(|own| {
            own.is_some_and(|(own, ids)| {
                offered.contains(&MatrixProduct { sizes: ids.map(value), ..own })
            })
        })
}

/// (`SpecId`, value) for the sizes that the module leaves open, from the first products that fit.
pub fn matrix_sizes(module: &Module, offered: &[MatrixProduct]) -> Vec<(u32, u32)> {
    let each = products(module).flatten().filter_map(|(own, ids)| {
        let fits = offered.iter().find(|it| (it.types, it.saturates) == (own.types, own.saturates));
        Some(ids.into_iter().zip(fits?.sizes))
    });
    let spec_id = |(id, size)| Some((module.decoration_value(id, Decoration::SpecId)?, size));
    each.flatten().filter_map(spec_id).collect()
}
