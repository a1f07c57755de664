//! Holds real drivers against the verdict on images and draws, and the verdict against being loose.

mod corpus;
mod coverage;
mod fixed_function;
mod formats;
mod inputs;
mod sampling;
mod stages;
mod storage;
mod support;
