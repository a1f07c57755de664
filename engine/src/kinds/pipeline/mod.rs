//! What a pipeline sets around a shader: specialization, the SPIR-V version and its registers.

mod add_composite_select_synonym;
mod add_copy_logical_synonym;
mod add_demote_to_dead_block;
mod add_register_pressure;
mod raise_spirv_version;
mod replace_constant_with_spec_constant;
mod replace_constant_with_spec_expression;
mod replace_kill_with_terminate_invocation;
mod specialization;
