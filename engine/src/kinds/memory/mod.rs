//! Variables, pointers, loads and stores.

mod store;
