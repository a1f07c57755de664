//! New ways to compute a value, and putting them to use.

mod add_bit_instruction_synonym;
mod add_loop_to_create_int_constant_synonym;
mod add_opphi_synonym;
mod add_synonym;
mod equation_instruction;
mod push_id_through_variable;
mod replace_id_with_synonym;
mod replace_irrelevant_id;
mod wrap_vector_synonym;
