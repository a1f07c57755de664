//! The rules that the generator may be tuned against. See the parent module for the notation.

use super::*;

rules! {
    |Known { a, b, c, f, i, j, w, via, xw, xn, .. }|

    // The sum of the constants saturates. (x + MAX) + 1 at 0: MIN, MAX.
    added_constants_saturate: (IAdd (IAdd x a) b)
        if !(!mask(w - 1)..=mask(w - 1)).contains(&(a.s + b.s))
        => (IAdd x {(a.s + b.s).clamp(!mask(w - 1), mask(w - 1))});

    // The product may wrap. abs(x * 3) at 2^30: 2^30, -2^30.
    factor_leaves_abs: [SAbs (IMul x a)] if a.s > 1 => (IMul [SAbs x] a);

    // The product may wrap. x * 4 / 2 at 2^30: 0, 2^31.
    division_cancels_factor: (UDiv (IMul x a) b)
        if a.u > 0 && b.u > 1 && a.u % b.u == 0 => (IMul x {a.u / b.u});

    // The remainder has the sign of x. x - x / 4 * 4 at -1: -1, 3.
    expanded_remainder_becomes_mask: (ISub x (IMul (SDiv x a) a))
        if is_power(a.s) => (BitwiseAnd x {a.s - 1});

    // The sign is not extended. x << 24 >> 24 at 128: -128, 128.
    shift_pair_becomes_mask: (ShiftRightArithmetic (ShiftLeftLogical x a) a)
        if inside(a, w) => (BitwiseAnd x {mask(w - a.u)});

    // The sum of the counts is taken modulo the width. x << 20 << 16 at 1: 0, 16.
    merged_shift_counts_wrap: (ShiftLeftLogical (ShiftLeftLogical x a) b)
        if inside(a, w) && inside(b, w) && a.u + b.u >= w => (ShiftLeftLogical x {a.u + b.u - w});

    // What is inserted is not masked. insert(0, y, 0, 4) at 17: 1, 17.
    insertion_at_bit_zero_overflows: (BitFieldInsert x y a b)
        if a.u == 0 && inside(b, w) => (BitwiseOr (BitwiseAnd x {!mask(b.u)}) y);

    // A wider field holds bits of the base. extract(insert(x, 1, 8, 4), 8, 8) at -1: 241, 1.
    wider_field_reads_inserted_value: (BitFieldUExtract (BitFieldInsert x y a b) a c)
        if b.u > 0 && c.u > b.u && a.u + c.u <= w => (BitwiseAnd y {mask(c.u)});

    // A negative number goes to the wrong bound. clamp(x, 0, 9) at -1: 0, 9.
    clamp_from_zero_becomes_unsigned_min: [SClamp x a b] if a.s == 0 && b.s > 0 => [UMin x b];

    // The two differ in signedness. umin(smax(x, -4), 7) at -1: 7, -1.
    mixed_bounds_become_clamp: [UMin [SMax x a] b] if a.s < 0 && b.s >= 0 => [SClamp x a b];

    // The difference may wrap. x - 1 < 0 at MIN: false, true.
    sign_of_difference_becomes_comparison: (SLessThan (ISub x y) a) if a.s == 0 => (SLessThan x y);

    // Only an odd factor has an inverse. x * 2 == 6 at 2^31 + 3: true, false.
    even_factor_crosses_equality: (IEqual (IMul x a) b)
        if a.u > 0 && a.u % 2 == 0 && b.u % a.u == 0 => (IEqual x {b.u / a.u});

    // The range is empty. x >= 5 && x < 3 at 6: false, true.
    crossed_range_becomes_one_comparison: (LogicalAnd (SGreaterThanEqual x a) (SLessThan x b))
        if a.s > b.s => (ULessThan (ISub x a) {b.s - a.s});

    // It is `x && !y`. (x && y) != x at false, false: false, true.
    absorbed_operand_is_lost: (LogicalNotEqual (LogicalAnd x y) x) => (LogicalNot y);

    // High bits are cut before they are shifted down. x >> 8 to 16 bits at 65536: 256, 0.
    narrowing_moves_before_shift: (UConvert (ShiftRightLogical x a))
        if w < via && inside(a, w) => (ShiftRightLogical (UConvert x) a);

    // The bound has to be rounded up. float(x) < 2.5 at 2: true, false.
    fractional_bound_is_truncated: (FOrdLessThan (ConvertSToF x) f)
        if f > 0.0 && f.fract() != 0.0 && f < mask(xw - 1) as f64 => (SLessThan x {f as i128});

    // Not every mask clears the sign. float(x & ~255) at 2^31: 2^31, -2^31.
    masked_value_converts_as_signed: (ConvertUToF (BitwiseAnd x a))
        if a.s < 0 => (ConvertSToF (BitwiseAnd x a));

    // The result has the sign of the divisor. mod(x, 2) at -0.5: 1.5, -0.5.
    modulus_becomes_remainder: (FMod x f) if f > 0.0 && f.log2().fract() == 0.0 => (FRem x f);

    // The sum may cross zero. trunc(x + 2) at -0.5: 1, 2.
    whole_addend_leaves_trunc: [Trunc (FAdd x f)]
        if f != 0.0 && f.fract() == 0.0 => (FAdd [Trunc x] f);

    // The test for the second vector is off by one. shuffle((1, 2), (3, 4), 2, 1)[0]: 3, 1.
    extraction_reads_the_wrong_vector: (CompositeExtract (VectorShuffle x y i) j)
        if j.first().and_then(|&lane| i.get(lane as usize)) == Some(&xn)
        => (CompositeExtract x (indices vec![0]));

    // They are composed in the wrong order. x.yzx.yxz at (1, 2, 3): (3, 2, 1), (1, 3, 2).
    swizzles_compose_backwards: (VectorShuffle (VectorShuffle x y i) z j)
        if [&i, &j].iter().all(|list| list.len() == xn as usize && list.iter().all(|&k| k < xn))
            && i.iter().zip(&j).any(|(&first, &then)| j[first as usize] != i[then as usize])
        => (VectorShuffle x y (indices i.iter().map(|&lane| j[lane as usize]).collect()));

    // The folder rounds ties up. roundEven(2.5): 2, 3.
    folded_tie_rounds_up: [RoundEven f] if f.rem_euclid(2.0) == 0.5 => [Ceil f];
}
