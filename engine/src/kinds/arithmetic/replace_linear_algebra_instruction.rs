use crate::kinds::prelude::*;
use crate::kinds::rewrite::Original;

/// Spells out an operation on vectors or matrices in scalars, by the formula that its precision is
/// inherited from.
#[derive(Debug, Serialize, Deserialize)]
struct ReplaceLinearAlgebraInstruction {
    inst: Name,
}

register!(ReplaceLinearAlgebraInstruction);

const OPS: [Op; 8] = [
    Op::Dot,
    Op::VectorTimesScalar,
    Op::MatrixTimesScalar,
    Op::VectorTimesMatrix,
    Op::MatrixTimesVector,
    Op::MatrixTimesMatrix,
    Op::OuterProduct,
    Op::Transpose,
];

impl Transformation for ReplaceLinearAlgebraInstruction {
    const NAME: &str = "replace_linear_algebra_instruction";
    const SUMMARY: &str = "Spells out an operation on vectors or matrices in scalars.";
    const WEIGHT: u32 = 5;
    type Plan = Original;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { inst: view.name(pick.inst_of(&OPS, |_| true)?)? })
    }

    fn check(&self, view: &View) -> Option<Original> {
        Original::find_stable(view, &self.inst).filter(|original| OPS.contains(&original.op))
    }

    fn apply(original: Original, edit: &mut Edit<'_>) {
        let grids: Vec<Grid> =
            original.operands.iter().map(|&id| grid(edit, original.at, id)).collect();
        let (left, right) = (&grids[0], &grids[grids.len() - 1]);
        let mut product = |left: &Grid, right: &Grid| product(edit, &original, left, right);
        let result = match original.op {
            Op::Transpose => transposed(left),
            Op::Dot | Op::VectorTimesMatrix => transposed(&product(&transposed(left), right)),
            Op::OuterProduct => product(left, &transposed(right)),
            Op::MatrixTimesScalar => {
                left.iter().flat_map(|column| product(&vec![column.clone()], right)).collect()
            }
            _ => product(left, right),
        };
        let value = assemble(edit, original.at, original.ty, &result);
        original.become_value(edit, value);
    }
}

/// Scalars by column. A vector is one column, and a scalar one column of one.
type Grid = Vec<Vec<Id>>;

fn grid(edit: &mut Edit<'_>, at: InstRef, value: Id) -> Grid {
    match edit.value_kind(value) {
        TypeKind::Matrix { column, count } => {
            let rows = edit.lanes(column).1;
            let scalars = |c| (0..rows).map(|row| edit.extract(at, value, &[c, row])).collect();
            (0..count).map(scalars).collect()
        }
        TypeKind::Vector { count, .. } => {
            vec![(0..count).map(|lane| edit.extract(at, value, &[lane])).collect()]
        }
        _ => vec![vec![value]],
    }
}

fn transposed(grid: &Grid) -> Grid {
    (0..grid[0].len()).map(|row| grid.iter().map(|column| column[row]).collect()).collect()
}

fn product(edit: &mut Edit<'_>, original: &Original, left: &Grid, right: &Grid) -> Grid {
    let ty = edit.type_of(left[0][0]).expect("a scalar has a type");
    let mut dot = |row: &Vec<Id>, column: &Vec<Id>| {
        let pairs = row.iter().zip(column);
        let terms: Vec<Id> =
            pairs.map(|(&a, &b)| original.emit(edit, Op::FMul, ty, &[a, b])).collect();
        terms[1..]
            .iter()
            .fold(terms[0], |sum, &term| original.emit(edit, Op::FAdd, ty, &[sum, term]))
    };
    let rows = transposed(left);
    right.iter().map(|column| rows.iter().map(|row| dot(row, column)).collect()).collect()
}

fn assemble(edit: &mut Edit<'_>, at: InstRef, ty: Id, grid: &[Vec<Id>]) -> Id {
    let parts: Vec<Id> = match edit.type_kind(ty) {
        TypeKind::Matrix { column, .. } => {
            grid.chunks(1).map(|each| assemble(edit, at, column, each)).collect()
        }
        TypeKind::Vector { .. } => grid[0].clone(),
        _ => return grid[0][0],
    };
    edit.value(at, Op::CompositeConstruct, ty, parts)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn spells_out_each_operation_on_oblong_matrices() {
        const KIND: &str = "replace_linear_algebra_instruction";
        let mut case = Case::compute(
            "void main() {
                vec2 a = vec2(me, 2) * float(data[0]);
                vec3 b = vec3(1, me, 3);
                mat2x3 m = outerProduct(b, a) * 2.0 + mat2x3(1, 2, 3, 4, 5, 7);
                mat2 square = transpose(m) * mat2x3(b, 1, 0, 2);
                precise float sum = dot(a * square, vec2(1, 2));
                result[me] = floatBitsToInt(sum);
                result[me + 4] = floatBitsToInt((m * a).z);
            }",
        );
        case.refuse(KIND, json!({ "inst": case.nth(Op::FAdd, 0) }));
        for op in OPS {
            case.apply(KIND, json!({ "inst": case.nth(op, 0) }));
            assert_eq!(case.count(op), 0);
        }
        let product = case.view[case.all(Op::FMul)[0]].result.unwrap();
        assert!(case.view.has_decoration(product, spirv::Decoration::NoContraction));
    }
}
