//! Hints to the compiler, which leave the meaning alone.

mod add_no_contraction_decoration;
mod adjust_branch_weights;
mod set_function_control;
mod set_loop_control;
mod set_memory_operands_mask;
mod set_selection_control;
