//! Changes to the shape of the control flow graph, and to the order of code.

mod move_instruction_down;
mod split_block;
