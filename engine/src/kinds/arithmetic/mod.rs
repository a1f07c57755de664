//! Other instructions for the same arithmetic.

mod invert_comparison_operator;
mod replace_add_sub_mul_with_carrying_extended;
mod replace_linear_algebra_instruction;
mod swap_commutable_operands;
