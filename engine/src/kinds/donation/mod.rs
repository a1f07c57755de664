//! Code from other shaders, and calls that put it to use.

mod add_function;
mod add_spec_constant_op;
mod code;
mod cut;
mod emit;
mod function_call;
mod guards;
mod import;
mod import_body;
mod import_flow;
mod operators;
mod steering;
mod verify;

pub(crate) use import::Offers;
