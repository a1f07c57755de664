//! The interpreter on whole compute jobs, and against lavapipe and SwiftShader.

mod addresses;
mod assumptions;
mod atomics;
mod corpus;
mod damage;
mod features;
mod flow;
mod fragments;
mod last;
mod loops;
mod memory;
mod poison;
mod races;
mod refusals;
mod subgroups;
mod support;
mod together;
mod uncertainty;
mod verdict;
