//! The identities, in the notation of [`super::formula`]. Their names are part of the log format.

/// A name and a formula.
pub(super) type Rule = (&'static str, &'static str);

pub(super) fn find(rules: &[Rule], name: &str) -> Option<&'static str> {
    Some(rules.iter().find(|rule| rule.0 == name)?.1)
}

/// Each equals `x`.
#[rustfmt::skip]
pub(super) const IDENTITIES: &[Rule] = &[
    ("split_by_mask", "or (and x k) (and x (not k))"),
    ("split_by_value", "add (and x y) (and x (not y))"),
    ("split_by_shift", "or (shl (shr x s) s) (and x (sub (shl 1 s) 1))"),
    ("split_by_signed_shift", "add (shl (sar x s) s) (shr (shl x (sub width s)) (sub width s))"),
    ("rotate_halves", "or (shl (shr x s) s) (shr (shl x (sub width s)) (sub width s))"),
    ("rotate_back", "or (shr (or (shl x s) (shr x (sub width s))) s) (shl (or (shl x s) (shr x (sub width s))) (sub width s))"),
    ("masked_shift", "xor (shl (shr x (and y top)) (and y top)) (and x (not (shl -1 (and y top))))"),
    ("sign_and_rest", "or (shl (sar x top) top) (and x max)"),
    ("sign_extend_low", "add (sar (shl x s) s) (sub x (sub (xor (and x (shr -1 s)) (shr min s)) (shr min s)))"),
    ("absorb_or", "and x (or x y)"),
    ("absorb_and", "or x (and x k)"),
    ("blend", "xor y (and (xor x y) (or k (not k)))"),
    ("lowest_bit", "or (and x (sub x 1)) (and x (neg x))"),
    ("not_of_negation", "not (sub (neg x) 1)"),
    ("add_across_sign", "xor (add x min) min"),
    ("add_then_sub", "sub (add (add x k) y) (add y k)"),
    ("neighbouring_factors", "sub (mul x (add k 1)) (mul x k)"),
    ("shift_minus_product", "sub (shl x s) (mul x (sub (shl 1 s) 1))"),
    ("inverse_of_three", "mul (mul x 3) -6148914691236517205"),
    ("quotient_and_remainder", "add (mul (udiv x (umax k 1)) (umax k 1)) (umod x (umax k 1))"),
    ("divide_by_value", "add (mul (udiv x (or y 1)) (or y 1)) (umod x (or y 1))"),
    ("divide_by_power", "add (shl (udiv x (shl 1 s)) s) (umod x (shl 1 s))"),
    ("signed_halving", "add (sub x (sdiv x 2)) (sar (add x (shr x top)) 1)"),
    ("signed_divide_by_power", "add (shl (sdiv x (shl 1 s)) s) (mul (sign x) (and (abs x) (sub (shl 1 s) 1)))"),
    ("high_product_is_shift", "or (shl (umulhi x (shl 1 (sub width s))) s) (and x (not (shl -1 s)))"),
    ("signed_high_product", "xor (xor x (sar x top)) (smulhi x 1)"),
    ("unsigned_min_plus_max", "sub (add (umin x k) (umax x k)) k"),
    ("signed_min_xor_max", "xor (xor (smin x y) (smax x y)) y"),
    ("positive_and_negative_part", "add (smax x 0) (smin x 0)"),
    ("min_of_max", "smin x (smax x k)"),
    ("max_of_min", "umax x (umin x y)"),
    ("mixed_min_and_max", "umin (umax (smin x k) (smax x k)) x"),
    ("saturating_difference", "add (sub (umax x k) k) (umin x k)"),
    ("clamp_to_range", "sclamp x min max"),
    ("clamp_to_itself", "uclamp k (umin x (or x y)) x"),
    ("sign_times_magnitude", "mul (sign x) (abs x)"),
    ("magnitude_by_mask", "sub (xor (abs x) (sar x top)) (sar x top)"),
    ("negate_magnitude", "if (slt x 0) (neg (abs x)) (abs (neg x))"),
    ("equal_constant", "if (eq x k) k x"),
    ("equal_value", "if (ne (xor x y) 0) x y"),
    ("bounded_above", "if (ult x (shl 1 s)) (and x (sub (shl 1 s) 1)) x"),
    ("carry_of_complement", "add x (carry x (not x))"),
    ("borrow_is_less", "sub (add x (borrow x k)) (if (ult x k) 1 0)"),
    ("reverse_twice", "reverse (reverse x)"),
    ("reverse_a_shift", "or (shl (reverse (shl (reverse x) s)) s) (ufield x 0 s)"),
    ("count_both_ways", "add x (sub (add (count x) (count (not x))) width)"),
    ("fields", "insert (shl (ufield x s (sub width s)) s) x 0 s"),
    ("signed_field", "insert x (sfield x s (sub width s)) s (sub width s)"),
    ("whole_field", "sfield (ufield x 0 width) 0 width"),
    ("insert_everything", "insert k x 0 width"),
    ("insert_nothing", "insert x y s 0"),
    ("empty_field", "or x (sfield y s 0)"),
    ("below_highest_bit", "and x (shr -1 (sub top (smax (umsb x) 0)))"),
    ("above_lowest_bit", "and x (shl -1 (and (lsb x) top))"),
    ("signed_highest_bit", "add x (sub (smsb x) (umsb (xor x (sar x top))))"),
];

/// Each is true for every `x`. They try what a compiler believes about ranges and overflow.
#[rustfmt::skip]
pub(super) const TAUTOLOGIES: &[Rule] = &[
    ("mask_bounds", "ule (and x k) k"),
    ("or_bounds", "uge (or x k) k"),
    ("shift_bounds", "ule (shr x s) (shr -1 s)"),
    ("signed_shift_bounds", "sge (sar x s) (sar min s)"),
    ("remainder_bounds", "ult (umod x (or k 1)) (or k 1)"),
    ("quotient_bounds", "ule (udiv x (or k 1)) x"),
    ("successor_wraps", "differ (sgt (add x 1) x) (eq x max)"),
    ("predecessor_wraps", "differ (ult (sub x 1) x) (eq x 0)"),
    ("magnitude_wraps", "differ (sge (abs x) 0) (eq x min)"),
    ("negation_wraps", "differ (slt (neg x) 0) (both (sle x 0) (ne x min))"),
    ("sum_wraps", "differ (ult (add x k) x) (ule x (not k))"),
    ("sign_as_range", "differ (slt x 0) (ule x max)"),
    ("range_check", "differ (both (sge x 0) (slt x s)) (uge x s)"),
    ("either_side", "either (sle x k) (sge (smax x k) x)"),
    ("ends_of_range", "both (sge x min) (ule x -1)"),
    ("square_is_not_two", "ne (and (mul x x) 3) 2"),
    ("shifted_is_even", "ne (shl x s) (or k 1)"),
    ("count_bounds", "ule (count x) width"),
    ("no_lowest_bit", "differ (slt (lsb x) 0) (ne x 0)"),
    ("bits_in_order", "sle (lsb x) (umsb x)"),
];

/// A name, an operator, and what equals that operator on `x` and `y` wherever it is defined.
#[rustfmt::skip]
pub(super) const REWRITES: &[(&str, &str, &str)] = &[
    ("add_by_carries", "add", "add (xor x y) (shl (and x y) 1)"),
    ("add_by_bits", "add", "add (or x y) (and x y)"),
    ("add_by_complement", "add", "sub (sub x (not y)) 1"),
    ("add_in_order", "add", "add (smin x y) (smax x y)"),
    ("add_with_offset", "add", "add (sub x k) (add y k)"),
    ("sub_by_complement", "sub", "not (add (not x) y)"),
    ("sub_by_borrows", "sub", "sub (xor x y) (shl (and (not x) y) 1)"),
    ("sub_by_distance", "sub", "if (ult x y) (neg (sub y x)) (sub (umax x y) y)"),
    ("mul_by_parts", "mul", "add (shl (mul (shr x s) y) s) (mul (and x (sub (shl 1 s) 1)) y)"),
    ("mul_by_bits", "mul", "add (mul (and x y) (or x y)) (mul (and x (not y)) (and (not x) y))"),
    ("mul_with_offset", "mul", "sub (mul (add x k) y) (mul k y)"),
    ("mul_by_magnitude", "mul", "mul (mul (abs x) y) (sign x)"),
    ("neg_by_complement", "neg", "add (not x) 1"),
    ("neg_by_product", "neg", "mul x -1"),
    ("udiv_without_remainder", "udiv", "udiv (sub x (umod x y)) y"),
    ("umod_by_quotient", "umod", "sub x (mul (udiv x y) y)"),
    ("umod_by_mask", "umod", "if (eq (and y (sub y 1)) 0) (and x (sub y 1)) (umod x y)"),
    ("sdiv_by_magnitudes", "sdiv", "mul (udiv (abs x) (abs y)) (or (sar (xor x y) top) 1)"),
    ("and_by_de_morgan", "and", "not (or (not x) (not y))"),
    ("and_by_sum", "and", "sub (add x y) (or x y)"),
    ("or_by_de_morgan", "or", "not (and (not x) (not y))"),
    ("or_by_sum", "or", "add (and x (not y)) y"),
    ("xor_by_difference", "xor", "sub (or x y) (and x y)"),
    ("xor_by_blend", "xor", "or (and x (not y)) (and (not x) y)"),
    ("not_by_difference", "not", "sub -1 x"),
    ("shl_by_product", "shl", "mul x (shl 1 y)"),
    ("shl_in_two", "shl", "shl (shl x (shr y 1)) (sub y (shr y 1))"),
    ("shl_by_reversal", "shl", "reverse (shr (reverse x) y)"),
    ("shr_by_mask", "shr", "and (sar x y) (shr -1 y)"),
    ("shr_in_two", "shr", "shr (shr x (umin y s)) (sub y (umin y s))"),
    ("shr_by_field", "shr", "ufield x (and y top) (sub width (and y top))"),
    ("sar_by_complement", "sar", "xor (shr (xor x (sar x top)) y) (sar x top)"),
    ("sar_by_bias", "sar", "sub (shr (xor x min) y) (shr min y)"),
    ("sar_by_field", "sar", "sfield x (and y top) (sub width (and y top))"),
    ("umin_by_complement", "umin", "not (umax (not x) (not y))"),
    ("umin_by_borrow", "umin", "add y (and (sub x y) (neg (borrow x y)))"),
    ("umax_by_bias", "umax", "xor (smax (xor x min) (xor y min)) min"),
    ("smin_by_choice", "smin", "if (sge x y) y x"),
    ("smax_by_complement", "smax", "not (smin (not x) (not y))"),
    ("abs_by_max", "abs", "smax x (neg x)"),
    ("abs_by_mask", "abs", "xor (add x (sar x top)) (sar x top)"),
    ("sign_by_clamp", "sign", "sclamp x -1 1"),
    ("count_by_parts", "count", "add (count (and x k)) (count (and x (not k)))"),
    ("lsb_by_count", "lsb", "if (eq x 0) -1 (count (and (not x) (sub x 1)))"),
    ("umsb_by_reversal", "umsb", "if (eq x 0) -1 (sub top (lsb (reverse x)))"),
    ("eq_by_xor", "eq", "ult (xor x y) 1"),
    ("eq_by_order", "eq", "both (sle x y) (sge x y)"),
    ("eq_with_offset", "eq", "eq (add x k) (add y k)"),
    ("eq_with_odd_factor", "eq", "eq (mul x (or k 1)) (mul y (or k 1))"),
    ("ne_by_sign", "ne", "slt (or (sub x y) (sub y x)) 0"),
    ("ne_by_extremes", "ne", "ult (umin x y) (umax x y)"),
    ("ult_by_bias", "ult", "slt (add x min) (add y min)"),
    ("ult_by_borrow", "ult", "ne (borrow x y) 0"),
    ("ult_by_wrap", "ult", "ugt (sub x y) x"),
    ("ule_by_min", "ule", "eq (umin x y) x"),
    ("ule_by_successor", "ule", "either (ult x (add y 1)) (eq y -1)"),
    ("ugt_by_carry", "ugt", "eq (carry x (not y)) 1"),
    ("ugt_by_signs", "ugt", "differ (sgt x y) (slt (xor x y) 0)"),
    ("uge_by_complement", "uge", "ule (not x) (not y)"),
    ("slt_by_bias", "slt", "ult (xor x min) (xor y min)"),
    ("slt_by_overflow", "slt", "slt (xor (sub x y) (and (xor x y) (xor (sub x y) x))) 0"),
    ("slt_by_predecessor", "slt", "both (sle x (sub y 1)) (ne y min)"),
    ("slt_by_max", "slt", "ne (smax x y) x"),
    ("sle_by_successor", "sle", "either (slt x (add y 1)) (eq y max)"),
    ("sle_by_complement", "sle", "sge (not x) (not y)"),
    ("sgt_by_halves", "sgt", "either (sgt (sar x s) (sar y s)) (both (eq (shr x s) (shr y s)) (ugt x y))"),
    ("sgt_by_min", "sgt", "slt (smin x y) x"),
    ("sge_by_signs", "sge", "differ (uge x y) (slt (xor x y) 0)"),
];

#[cfg(test)]
mod tests {
    use super::super::proof::assert_equal;
    use super::*;

    #[test]
    fn every_identity_gives_x() {
        IDENTITIES.iter().for_each(|rule| assert_equal("x", rule.1));
    }

    #[test]
    fn every_tautology_is_true() {
        TAUTOLOGIES.iter().for_each(|rule| assert_equal("1", rule.1));
    }

    #[test]
    fn every_rewrite_equals_its_operator() {
        for (_, operator, formula) in REWRITES {
            let operands = if super::super::formula::mentions(formula, "y") { "x y" } else { "x" };
            assert_equal(&format!("{operator} {operands}"), formula);
        }
    }

    #[test]
    #[should_panic(expected = "is not x")]
    fn a_rule_that_fails_only_at_an_edge_is_caught() {
        assert_equal("x", "smax x (add min 1)");
    }
}
