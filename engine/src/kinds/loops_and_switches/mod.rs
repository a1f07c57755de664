//! The rewrites that loop optimisers make, and other spellings of a choice.

mod add_fall_through;
mod peel_loop;
mod replace_branch_with_switch;
mod replace_selection_with_breaks;
mod replace_switch_with_branches;
mod rotate_loop;
mod split_loop;
mod unroll_loop;
mod wrap_region_in_loop;
