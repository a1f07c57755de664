//! Constants that the compiler can no longer see.

mod replace_constant_with_uniform;
