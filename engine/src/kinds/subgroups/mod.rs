//! Subgroup operations whose result is known at any subgroup size.
//!
//! Outside uniform control flow, nothing says which invocations take part in an operation, or that
//! two in a row have the same ones. So an identity there rests on a single operation.

mod add_scan_identity;
mod add_vote_identity;
mod add_waterfall_loop;
mod broadcast_uniform_value;
mod reduce_in_own_cluster;
mod shuffle_to_own_lane;
mod site;
mod swap_within_quad;
