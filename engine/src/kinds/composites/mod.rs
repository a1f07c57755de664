//! Building vectors and aggregates, and taking them apart.

mod add_image_sample_unused_components;
mod composite_construct;
mod composite_extract;
mod composite_insert;
mod expand_vector_reduction;
mod make_vector_operation_dynamic;
mod parts;
mod vector_shuffle;
