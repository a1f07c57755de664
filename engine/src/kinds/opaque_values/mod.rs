//! Constants that the compiler can no longer see.

mod replace_boolean_constant_with_constant_binary;
mod replace_constant_with_uniform;
