//! Invocations that part ways, or that a compiler must assume to.

mod add_divergent_dead_jump;
mod add_divergent_idle_trips;
mod add_divergent_loop_synonym;
mod add_divergent_synonym;
mod duplicate_region_divergently;
mod fall_through_divergently;
mod parting;
mod run_region_in_divergent_loop;
mod split_loop_divergently;
