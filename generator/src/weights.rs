//! How often the generator makes each choice. Any values here give valid and defined programs.
//!
//! Each constant says in how many cases of a hundred its sentence holds. An even choice has none. The
//! weights of instructions are in `table/`, and those of the kinds of statement are in `flow`.

use std::ops::RangeInclusive;

use crate::swarm::{Front, Policy};

/// The weights of the policies. Algebra has the most since it tests the most for its size, and
/// Interfaces has many stages to share among. The others follow the fixes to Mesa's compilers by area.
pub const POLICIES: [(Policy, u32); 12] = [
    (Policy::Algebra, 18),
    (Policy::Folding, 3),
    (Policy::Divergence, 3),
    (Policy::Pressure, 1),
    (Policy::Arrays, 2),
    (Policy::Layouts, 2),
    (Policy::Narrow, 2),
    (Policy::FloatControls, 1),
    (Policy::Cooperation, 2),
    (Policy::Matrices, 1),
    (Policy::Images, 6),
    (Policy::Interfaces, 12),
];

/// The weights of the stages before the fragment shader, in a program about interfaces.
pub const FRONTS: [(Front, u32); 6] = [
    (Front::Rectangle, 5),
    (Front::Points, 2),
    (Front::Tessellation, 3),
    (Front::Geometry, 3),
    (Front::Mesh, 2),
    (Front::Task, 1),
];

/// How many statements a program has.
pub fn statements(policy: Policy, is_small: bool) -> RangeInclusive<u32> {
    match (policy, is_small) {
        (Policy::Algebra | Policy::Folding | Policy::FloatControls, true) => 3..=9,
        (Policy::Algebra | Policy::Folding | Policy::FloatControls, false) => 30..=70,
        (Policy::Pressure, true) => 30..=60,
        (Policy::Pressure, false) => 80..=160,
        (Policy::Matrices | Policy::Interfaces, _) => 2..=8,
        (Policy::Images, true) => 4..=14,
        (Policy::Images, false) => 15..=40,
        (_, true) => 8..=24,
        (Policy::Divergence | Policy::Arrays, false) => 15..=60,
        (_, false) => 40..=100,
    }
}

// Programs.

/// A compute program for a GPU has subgroup operations, whatever its policy.
pub const COOPERATIVE_ON_GPU: u32 = 20;
/// A program may use one of the targets' capabilities.
pub const CAPABILITY_KEPT: u32 = 80;
/// A program is small, for targets that want that.
pub const SMALL: u32 = 94;
/// The same, for a program about register pressure, which needs its size more.
pub const SMALL_UNDER_PRESSURE: u32 = 50;
/// A compute program for a GPU has only uniform values.
pub const ALL_UNIFORM: u32 = 33;
/// A program uses features that Amber cannot run.
pub const LEANS_ON_FEATURES: u32 = 33;
/// A program keeps to a few instructions.
pub const FOCUSED: u32 = 35;
/// Such a program keeps a comparison for its selects.
pub const FOCUS_KEEPS_COMPARISON: u32 = 20;

// Patterns and their leaves.

/// A leaf is a value that its pattern already has.
pub const LEAF_AGAIN: u32 = 22;
/// The same, for a leaf that must not be a constant.
pub const VARYING_LEAF_AGAIN: u32 = 55;
/// Any other leaf is a constant.
pub const CONSTANT_LEAF: u32 = 75;
/// The same, for a shift count, a divisor and the like.
pub const CONSTANT_IN_NARROW_DOMAIN: u32 = 80;
/// The same, for a truth value.
pub const CONSTANT_TRUTH: u32 = 20;
/// An input is one that is already loaded.
pub const INPUT_SHARED: u32 = 80;
/// The same, in a program about layouts.
pub const INPUT_SHARED_IN_LAYOUTS: u32 = 30;
/// A user in a fan has a computed operand of its own.
pub const DEEPER_USER: u32 = 8;
/// The same, for the user of a truth value.
pub const DEEPER_USER_OF_TRUTH: u32 = 70;
/// A pattern has only constants, in a program about folding.
pub const FOLDING_ON_CONSTANTS: u32 = 85;
/// Any other pattern has only constants.
pub const ON_CONSTANTS: u32 = 4;
/// A pattern has only constants and uniforms.
pub const ON_UNIFORMS: u32 = 8;
/// A leaf that varies comes from the invocation's own inputs.
pub const DIVERGENT_LEAF: u32 = 92;
/// Such a leaf is what an earlier statement left.
pub const EARLIER_VALUE: u32 = 25;
/// That is a variable, and not a result.
pub const EARLIER_VARIABLE: u32 = 60;
/// A constant vector has one number throughout.
pub const SPLAT: u32 = 70;
/// A zero is written as `OpConstantNull`.
pub const NULL: u32 = 35;
/// The float operand of an integer or a truth value is known exactly.
pub const EXACT_FLOAT_OPERAND: u32 = 80;
/// Arithmetic has `NoContraction`, in a program about float controls.
pub const NO_CONTRACTION: u32 = 60;
/// Later patterns may use a statement's result.
pub const RESULT_REUSED: u32 = 40;
/// A bounded value has another width than its pattern.
pub const RANGE_OF_OTHER_WIDTH: u32 = 40;
/// A bounded value starts as the invocation's id.
pub const RANGE_FROM_ID: u32 = 20;
/// A step of a range pattern takes a second bounded value.
pub const RANGE_JOIN: u32 = 25;
/// One condition selects between whole vectors.
pub const SELECT_OF_WHOLE: u32 = 30;
/// A select on a comparison chooses between the two values that are compared.
pub const SELECT_OF_COMPARED: u32 = 35;
/// Its condition is joined with an earlier one.
pub const JOINED_CONDITIONS: u32 = 25;
/// A float divisor is positive.
pub const POSITIVE_FLOAT_DIVISOR: u32 = 70;
/// A signed divisor is positive.
pub const POSITIVE_DIVISOR: u32 = 65;

// Numbers and types.

/// A constant is one that its instruction is often written with.
pub const FAVOURITE: u32 = 40;
/// An input is a limit of its type, or next to zero.
pub const LIMIT_OF_TYPE: u32 = 25;
/// A number is an end of its domain.
pub const END_OF_DOMAIN: u32 = 12;
/// A related number has its top bit flipped.
pub const TOP_BIT_FLIPPED: u32 = 12;
/// A pattern keeps to its own types, so that its values can meet again.
pub const SAME_TYPE: u32 = 85;

// Control flow.

/// A condition in a loop depends on the counter.
pub const CONDITION_ON_COUNTER: u32 = 70;
/// A jump is a break or a continue, where it can be.
pub const JUMP_WITHIN_FUNCTION: u32 = 88;
/// A fragment shader's other jumps are `OpKill`, and then again `OpTerminateInvocation`.
pub const KILL: u32 = 30;
/// A switch has a default case.
pub const DEFAULT_CASE: u32 = 60;
/// A case falls into the next.
pub const FALL_THROUGH: u32 = 30;
/// A loop tests at its bottom.
pub const TEST_AT_BOTTOM: u32 = 35;
/// A rising counter starts at zero.
pub const COUNT_FROM_ZERO: u32 = 60;
/// All invocations take a selection, or a loop with a constant count, in the same way.
pub const UNIFORM_FLOW: u32 = 30;
/// A loop has a constant count.
pub const CONSTANT_TRIP_COUNT: u32 = 45;
/// A loop ends when its counter equals its limit.
pub const ENDS_ON_EQUAL: u32 = 20;
/// A value from a loop is used after it.
pub const VALUE_LEAVES_LOOP: u32 = 60;
/// A call is of a function that is already there.
pub const CALL_AGAIN: u32 = 40;
/// An induction variable goes through another instruction before its test.
pub const STEP_BEFORE_TEST: u32 = 30;
/// An induction loop indexes an array.
pub const INDEXES_TABLE: u32 = 30;
/// Its limit is an input that a constant bounds.
pub const BOUNDED_LIMIT: u32 = 20;
/// Its limit is the first operand of the comparison.
pub const LIMIT_FIRST: u32 = 30;

// Memory.

/// An index is a constant.
pub const CONSTANT_INDEX: u32 = 35;
/// A variable may be an array or a struct, outside programs about arrays.
pub const AGGREGATE_VARIABLE: u32 = 15;
/// A level of its type is a struct.
pub const STRUCT_LAYER: u32 = 20;
/// An integer variable lies in a buffer.
pub const VARIABLE_IN_BUFFER: u32 = 25;
/// Any other variable is `Private`.
pub const PRIVATE_VARIABLE: u32 = 20;
/// An assignment copies one part of an array over another.
pub const COPY_WITHIN: u32 = 20;
/// An assignment to a vector is to one component.
pub const STORE_TO_COMPONENT: u32 = 35;
/// An assignment to an integer uses its old value.
pub const UPDATE: u32 = 60;
/// Several invocations share the place of an atomic.
pub const SHARED_ATOMIC: u32 = 40;
/// A neighbouring access starts again from either base.
pub const OTHER_BASE: u32 = 25;
/// Neighbours outside a buffer are in workgroup memory.
pub const NEIGHBOURS_IN_WORKGROUP: u32 = 70;
/// A layout has a gap, in a program about layouts.
pub const GAP: u32 = 25;
/// The inputs are declared `NonWritable`.
pub const NON_WRITABLE: u32 = 70;
/// A cooperative matrix is also stored to a variable.
pub const MATRIX_KEPT: u32 = 40;

// Images.

/// A statement declares another image.
pub const NEW_IMAGE: u32 = 35;
/// An image is a storage image.
pub const STORAGE_IMAGE: u32 = 30;
/// A storage image is written.
pub const IMAGE_WRITTEN: u32 = 75;
/// A storage image gets a format for atomics.
pub const ATOMIC_FORMAT: u32 = 35;
/// Any other storage image has no format in the shader.
pub const FORMATLESS: u32 = 25;
/// A sampled image is compared as depth.
pub const DEPTH_IMAGE: u32 = 25;
/// An image has layers.
pub const ARRAYED: u32 = 40;
/// A sampler blends texels, where the format allows that.
pub const LINEAR_FILTER: u32 = 25;
/// Invocations differ in a descriptor index, where they may.
pub const VARYING_DESCRIPTOR_INDEX: u32 = 70;
/// A descriptor index that all invocations share is not a constant.
pub const UNIFORM_DESCRIPTOR_INDEX: u32 = 60;
/// Only one or two channels of a texel are used.
pub const SOME_CHANNELS: u32 = 30;
/// A fetch of integers says how they are extended.
pub const EXTENSION_OPERAND: u32 = 20;
/// A fetched texel, a vertex attribute or a colour has 16 bits.
pub const NARROW_TEXEL: u32 = 25;
/// A fetch or a sample has an offset.
pub const TEXEL_OFFSET: u32 = 35;
/// A query asks for the number of levels.
pub const QUERY_LEVELS: u32 = 30;
/// An image that can be gathered is.
pub const GATHER: u32 = 30;
/// A sample has an implicit level, where it can.
pub const IMPLICIT_LOD: u32 = 60;
/// That level is queried instead.
pub const QUERY_LOD: u32 = 15;
/// An explicit level is given by gradients.
pub const GRADIENTS: u32 = 40;
/// A sample is projective, where it can be.
pub const PROJECTED: u32 = 40;
/// A derivative depends on which invocations are helpers.
pub const DERIVATIVE_OF_HELPER: u32 = 20;
/// A sample has a least level, where it can.
pub const MIN_LOD: u32 = 20;

// Varyings.

/// A stage before the rasterizer has statements with control flow or images.
pub const STATEMENTS_IN_FRONT: u32 = 30;
/// A varying leaves a location free before it. The same holds for its first components.
pub const VARYING_GAP: u32 = 12;
/// A varying is in the block of the one before it, if that has one.
pub const SAME_BLOCK: u32 = 70;
/// Any other starts a block.
pub const VARYING_BLOCK: u32 = 15;
/// A stage declares its outputs from the last location to the first.
pub const REVERSED_VARYINGS: u32 = 25;
/// A float varying is flat.
pub const FLAT_FLOAT: u32 = 20;
/// An array or a struct is written or read whole.
pub const WHOLE_VARYING: u32 = 25;
/// Some invocations write an output a second time.
pub const WRITTEN_AGAIN: u32 = 12;
/// A stage reads an output that it has written.
pub const READ_BACK: u32 = 12;
/// An input is interpolated at the centroid, a sample or an offset.
pub const INTERPOLATED_ELSEWHERE: u32 = 20;
/// An interpolated input gets a derivative.
pub const DERIVATIVE_OF_INPUT: u32 = 20;
/// An interpolated varying has `RelaxedPrecision`.
pub const RELAXED_VARYING: u32 = 15;
/// A stage reads the size of its patch, or where its draw starts.
pub const RARE_BUILT_IN: u32 = 25;
/// A geometry or mesh shader gives its primitives ids.
pub const PRIMITIVE_ID_WRITTEN: u32 = 30;
/// A stage does not declare a varying.
pub const UNDECLARED_VARYING: u32 = 10;
/// It does not read a part of one that it declares.
pub const UNREAD_VARYING: u32 = 15;
/// It uses only one or two components of a vector.
pub const PARTLY_READ: u32 = 25;
/// It passes what it has read on to the next stage, unchanged.
pub const FORWARDED: u32 = 30;
/// An array is also written or read at a computed index.
pub const INDEXED_VARYING: u32 = 60;
/// A vector or a matrix is written or read one component or column at a time.
pub const VARYING_BY_COMPONENT: u32 = 20;
/// A component or column of an output is also written at a computed index.
pub const INDEXED_COMPONENT: u32 = 8;
/// An output has the type of a value that its stage has received.
pub const VARYING_PASSED_ON: u32 = 75;
/// A stage has clip distances. The same holds for cull distances.
pub const DISTANCES: u32 = 25;
/// One corner of a rectangle lies further away, so that interpolation has perspective.
pub const PERSPECTIVE: u32 = 60;
/// A vertex attribute advances with the instance.
pub const PER_INSTANCE: u32 = 15;
/// A control shader writes its first outputs again, once it has read those of other invocations.
pub const REWRITTEN_AFTER_BARRIER: u32 = 60;
/// An outer tessellation level may be zero.
pub const PATCH_DISCARDED: u32 = 5;
/// A geometry or mesh shader leaves some of its primitives out.
pub const EMITTED_SOMETIMES: u32 = 45;

// Attachments.

/// A fragment shader runs for each of several samples.
pub const MULTISAMPLED: u32 = 5;
/// The same, in a program about interfaces that draws a rectangle.
pub const MULTISAMPLED_IN_INTERFACES: u32 = 35;
/// A draw has a depth test. Half as many have a stencil test, and a quarter a sample mask.
pub const TESTED: u32 = 15;
/// The same, in a program about interfaces.
pub const TESTED_IN_INTERFACES: u32 = 40;
/// The tests come before the shader.
pub const EARLY_TESTS: u32 = 20;
/// Any other depth test is of `FragDepth`.
pub const DEPTH_REPLACED: u32 = 85;
/// That has a hint, such as `DepthGreater`.
pub const DEPTH_HINT: u32 = 35;
/// The depth is not written.
pub const DEPTH_READ_ONLY: u32 = 10;
/// A program about interfaces blends its colours.
pub const BLENDED: u32 = 20;
