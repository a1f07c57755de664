//! The reference's tests. Many also run their shaders on lavapipe and SwiftShader, and check that
//! the reference allows what those drivers output. They are one program, which links only once.

mod graphics;
mod machine;
mod numerics;
