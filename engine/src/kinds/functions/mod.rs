//! Changes to functions and their calls.

mod inline_function;
mod permute_function_parameters;
