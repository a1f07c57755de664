//! Variables, pointers, loads and stores.

mod replace_phi_with_variable;
mod replace_variable_with_phis;
mod store;
