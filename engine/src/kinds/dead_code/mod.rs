//! Code that never runs, though the compiler cannot tell.

mod add_dead_block;
