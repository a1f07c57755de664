//! The same numbers in wider and narrower types.

mod lanes;
mod send_through_float;
mod send_through_other_width;
mod split_integer_operation;
mod unpack_and_pack;
mod widen_float_operand;
mod widen_integer_operation;
