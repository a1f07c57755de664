//! New ways to compute a value, and putting them to use.

mod add_bit_instruction_synonym;
mod add_synonym;
mod replace_id_with_synonym;
