//! Variables, pointers, loads and stores.

mod access_chain;
mod add_barrier;
mod add_copy_memory;
mod add_global_variable;
mod add_local_variable;
mod load;
mod mutate_pointer;
mod pointers;
mod replace_copy_memory_with_load_store;
mod replace_copy_object_with_store_load;
mod replace_load_store_with_copy_memory;
mod replace_phi_with_variable;
mod replace_variable_with_phis;
mod send_through_array;
mod send_through_atomic;
mod send_through_workgroup_memory;
mod store;
mod strengthen_synchronization;
mod toggle_access_chain_instruction;
mod workgroup;

pub(super) use pointers::Storage;
