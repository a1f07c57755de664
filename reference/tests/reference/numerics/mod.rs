//! The reference's arithmetic, held against real drivers.

mod batch;
mod deviations;
mod evaluate;
mod expression;
mod hazards;
mod instructions;
mod ranges;
mod shader;
mod tightness;
mod trees;
mod values;
