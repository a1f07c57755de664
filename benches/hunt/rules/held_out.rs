//! The rules that tell whether tuning carries over. Do not read them while working on the
//! generator, or they no longer can. See the parent module for the notation.

use super::*;

rules! {
    |Known { a, b, f, g, i, j, w, via, xw, xn, .. }|

    // The test for disjoint bits is off by one. (x << 2) + 4 at 1: 8, 4.
    addition_after_shift_becomes_or: (IAdd (ShiftLeftLogical x a) b)
        if inside(a, w) && b.u == 1 << a.u => (BitwiseOr (ShiftLeftLogical x a) b);

    // A shift rounds down, not to zero. x / 4 at -1: 0, -1.
    signed_division_becomes_shift: (SDiv x a)
        if is_power(a.s) => (ShiftRightArithmetic x {a.s.ilog2().into()});

    // MIN is its own negation. -x / 2 at MIN: -2^30, 2^30.
    negation_moves_to_divisor: (SDiv (SNegate x) a) if a.s > 1 => (SDiv x {-a.s});

    // The product of the divisors wraps. x / 65537 / 65536 at 65536: 0, 1.
    merged_divisors_wrap: (UDiv (UDiv x a) b)
        if a.u.saturating_mul(b.u) > mask(w) && a.u.wrapping_mul(b.u) & mask(w) != 0
        => (UDiv x {a.u.wrapping_mul(b.u)});

    // Only a logical shift makes a rotation. x << 8 | x >> 24 at MIN: -128, 128.
    arithmetic_shift_makes_rotation: (BitwiseOr (ShiftLeftLogical x a) (ShiftRightArithmetic x b))
        if inside(a, w) && a.u + b.u == w
        => (BitwiseOr (ShiftLeftLogical x a) (ShiftRightLogical x b));

    // A mask without the top bit may still keep copies of the sign. x >> 28 & 255 at MIN: 248, 8.
    masked_shift_becomes_logical: (BitwiseAnd (ShiftRightArithmetic x a) b)
        if inside(a, w) && b.s > mask(w - a.u) => (BitwiseAnd (ShiftRightLogical x a) b);

    // The sign is not extended. extract(x, 24, 8) at -1: -1, 255.
    top_signed_field_becomes_logical_shift: (BitFieldSExtract x a b)
        if inside(a, w) && a.u + b.u == w => (ShiftRightLogical x a);

    // The search complements a negative number, and does not negate it. msb(abs(x)) at -4: 2, 1.
    highest_bit_ignores_abs: [FindSMsb [SAbs x]] => [FindSMsb x];

    // With crossed bounds the outer one wins. min(max(x, 5), 3) at 0: 3, 5.
    crossed_bounds_give_the_inner: [SMin [SMax x a] b] if a.s > b.s => a;

    // The sum may wrap. max(x + 1, 0) at MAX: 0, MIN.
    addend_leaves_max: [SMax (IAdd x a) b] if a.s > 0 => (IAdd [SMax x {b.s - a.s}] a);

    // The sum may wrap. x + 2 < 5 at 2^32 - 1: true, false.
    addend_crosses_unsigned_comparison: (ULessThan (IAdd x a) b)
        if a.u > 0 && b.u > a.u => (ULessThan x {b.u - a.u});

    // The bound -1 suits only `x > -1 ? x : -x`. x < -1 ? -x : x at -1: -1, 1.
    selection_below_minus_one_becomes_abs: (Select (SLessThan x a) (SNegate x) x)
        if a.s == -1 => [SAbs x];

    // Neighbours differ in one bit only if the lower is even. x == 1 || x == 2 at 2: true, false.
    neighbouring_equalities_merge: (LogicalOr (IEqual x a) (IEqual x b))
        if b.u == a.u + 1 && a.u % 2 == 1 => (IEqual (BitwiseOr x {1}) a);

    // The way through a narrower type loses bits. To 16 bits and back at 65536: 0, 65536.
    narrowing_round_trip_cancels: (SConvert (UConvert x)) if w == xw && via < w => x;

    // The narrow sum may wrap. x + 1 to 64 bits at 2^32 - 1: 0, 2^32.
    widening_moves_before_addition: (UConvert (IAdd x a))
        if w > via && a.u != 0 => (IAdd (UConvert x) a);

    // The conversion rounds to zero, not down. int(floor(x)) at -1.5: -2, -1.
    conversion_absorbs_floor: (ConvertFToS [Floor x]) => (ConvertFToS x);

    // The bounds are not mirrored. clamp(-x, -1, 2) at 2: -1, -2.
    negation_leaves_clamp: [FClamp (FNegate x) f g] if f < g && f != -g => (FNegate [FClamp x f g]);

    // A negative factor turns it into a minimum. max(x * -2, y * -2) at 1, 3: -2, -6.
    negative_factor_leaves_max: [FMax (FMul x f) (FMul y f)] if f < 0.0 => (FMul [FMax x y] f);

    // A negative factor reverses the order. x * -2 < 4 at 0: true, false.
    negative_factor_crosses_comparison: (FOrdLessThan (FMul x f) g)
        if f < 0.0 => (FOrdLessThan x (FDiv g f));

    // Indices are compared modulo the length. shuffle((1, 2), (3, 4), 0, 3): (1, 4), (1, 2).
    blend_is_taken_for_identity: (VectorShuffle x y i)
        if i.iter().map(|lane| lane % xn).eq(0..xn) && i.iter().any(|&lane| lane >= xn)
            && !i.contains(&u32::MAX)
        => x;

    // Paths that differ may still overlap. insert(9, ((1, 2), (3, 4)), 0, 1)[0]: (1, 9), (1, 2).
    extraction_skips_deeper_insertion: (CompositeExtract (CompositeInsert y x i) j)
        if i.len() > j.len() && i.starts_with(&j) => (CompositeExtract x (indices j));

    // The folder holds its constants zero-extended. -8 >> 1: -4, 2^31 - 4.
    folded_shift_loses_sign: (ShiftRightArithmetic a b) if a.s < 0 && inside(b, w) => {a.u >> b.u};
}
