//! Changes to functions and their calls.

mod add_early_terminator_wrapper;
mod add_parameter;
mod inline_function;
mod merge_function_returns;
mod outline_function;
mod parameters;
mod permute_function_parameters;
mod region;
mod replace_parameter_with_global;
mod replace_params_with_struct;
mod returns;
mod swap_function_variables;
mod swap_two_functions;
mod wrap_early_terminator_in_function;
