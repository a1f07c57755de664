//! Code that never runs, though the compiler cannot tell.

mod add_dead_block;
mod add_dead_break;
mod add_dead_continue;
mod add_relaxed_decoration;
mod replace_branch_from_dead_block_with_exit;
mod replace_opphi_id_from_dead_predecessor;
