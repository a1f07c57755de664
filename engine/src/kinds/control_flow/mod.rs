//! Changes to the shape of the control flow graph, and to the order of code.

mod add_loop_preheader;
mod duplicate_region_with_selection;
mod flatten_conditional_branch;
mod merge_blocks;
mod move_block_down;
mod move_instruction_down;
mod permute_phi_operands;
mod propagate_instruction_down;
mod propagate_instruction_up;
mod propagation;
mod replace_opselect_with_conditional_branch;
mod split_block;
mod swap_conditional_branch_operands;
mod wrap_region_in_selection;
