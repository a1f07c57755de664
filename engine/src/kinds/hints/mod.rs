//! Hints to the compiler, which leave the meaning alone.

mod set_function_control;
mod set_memory_operands_mask;
