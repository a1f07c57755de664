//! Identities of integer arithmetic, aimed at peephole optimisers.

mod add_integer_tautology;
mod apply_integer_identity;
mod expand_constant_operand;
mod formula;
#[cfg(test)]
mod proof;
mod rewrite_integer_operation;
mod rules;
