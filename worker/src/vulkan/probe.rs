//! Finds out whether a device runs shaders at all, and whether it cuts long loops short.

use spirv::{AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel};
use spirv::{MemoryModel, Op, StorageClass};
use spvfuzz_ir::Version;
use spvfuzz_job::{Bytes, Outputs};

use super::internal;
use crate::failure::Failure;
use spvfuzz_job::{Binding, Buffer, Command, DataType, Descriptor, DescriptorKind, Element, Job};
use spvfuzz_job::{Pipeline, PipelineStage, ScalarType, Shader, Stage};

pub(super) const COMPILE_ONLY_ADVICE: &str =
    "If this device cannot execute, test its compiler with --compile-only.";

/// Twice lavapipe 22's cap, and milliseconds even for one lane of a GPU.
const MANY_TRIPS: u32 = 1 << 17;
const FEW_TRIPS: u32 = 3;
/// What the shader leaves after those.
const AFTER_FEW_TRIPS: [u32; 2] = [FEW_TRIPS, 12];

/// How many iterations a loop gets, if that is fewer than it asks for. `run_job` runs a job on the
/// device, and gives no outputs if the device only compiles, in which case `runs` is false.
pub fn loop_cap(
    runs: bool,
    mut run_job: impl FnMut(&Job) -> Result<Vec<Outputs>, Failure>,
) -> Result<Option<u64>, Failure> {
    let advice = if runs { format!(". {COMPILE_ONLY_ADVICE}") } else { String::new() };
    let mut run = |trips| {
        let bytes = run_job(&job(trips))?.concat().pop();
        Ok(bytes.map(|bytes| [0, 1].map(|index| u32::from_le_bytes(bytes.as_chunks().0[index]))))
    };
    let unfit =
        |why: String| Err(internal(format!("the device fails a trivial job: {why}{advice}")));
    match run(FEW_TRIPS) {
        Ok(None) => return Ok(None),
        Ok(Some(AFTER_FEW_TRIPS)) => {}
        Ok(Some(other)) => return unfit(format!("it gives {other:?} for {AFTER_FEW_TRIPS:?}")),
        Err(failure @ (Failure::Interrupted | Failure::Internal(_) | Failure::LinkDown(_))) => {
            return Err(failure);
        }
        Err(failure) => return unfit(failure.to_string()),
    }
    match run(MANY_TRIPS).map(Option::unwrap_or_default) {
        // The first pass through this loop comes before any test.
        Ok([count @ FEW_TRIPS..MANY_TRIPS, _]) => Ok(Some((count - 1).into())),
        Ok([MANY_TRIPS, _]) => Ok(None),
        Ok([count, _]) => unfit(format!("it counts {count} of {MANY_TRIPS} iterations")),
        Err(failure @ (Failure::Interrupted | Failure::Internal(_))) => Err(failure),
        // A watchdog may end even this. It is no cap, since the job does not pass for finished.
        Err(_) => Ok(None),
    }
}

fn job(trips: u32) -> Job {
    let descriptors = vec![Descriptor::of_buffer(0)];
    Job {
        shaders: vec![Shader { name: "probe".to_owned(), words: shader().into(), generated: true }],
        buffers: vec![Buffer {
            name: "counts".to_owned(),
            element: Element::Data(DataType::scalar(ScalarType::Uint(32))),
            bytes: Bytes::from([trips, 0].map(u32::to_le_bytes).concat()),
            image: None,
        }],
        pipelines: vec![Pipeline {
            stages: vec![PipelineStage::new(Stage::Compute, 0)],
            bindings: vec![Binding {
                set: 0,
                binding: 0,
                kind: DescriptorKind::Storage,
                descriptors,
            }],
            ..Pipeline::default()
        }],
        commands: vec![Command::Dispatch { pipeline: 0, groups: [1; 3] }],
        ..Job::default()
    }
}

/// `i = x = 0; do { i++; x = x * x + i; } while (i < data.count); data = { i, x };`
///
/// `x` keeps a compiler from working the loop out.
fn shader() -> Vec<u32> {
    let [main, void, signature, boolean, uint, block, block_pointer, uint_pointer, data, zero, one] =
        std::array::from_fn(|index| 1 + index as u32);
    let [entry, header, exit, count_at, x_at, count, i, x, next_i, square, next_x, again, bound] =
        std::array::from_fn(|index| one + 1 + index as u32);
    let (name, uniform) = (u32::from_le_bytes(*b"main"), StorageClass::Uniform as u32);
    let insts: &[(Op, &[u32])] = &[
        (Op::Capability, &[Capability::Shader as u32]),
        (Op::MemoryModel, &[AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32]),
        (Op::EntryPoint, &[ExecutionModel::GLCompute as u32, main, name, 0]),
        (Op::ExecutionMode, &[main, ExecutionMode::LocalSize as u32, 1, 1, 1]),
        (Op::Decorate, &[block, Decoration::BufferBlock as u32]),
        (Op::MemberDecorate, &[block, 0, Decoration::Offset as u32, 0]),
        (Op::MemberDecorate, &[block, 1, Decoration::Offset as u32, 4]),
        (Op::Decorate, &[data, Decoration::DescriptorSet as u32, 0]),
        (Op::Decorate, &[data, Decoration::Binding as u32, 0]),
        (Op::TypeVoid, &[void]),
        (Op::TypeFunction, &[signature, void]),
        (Op::TypeBool, &[boolean]),
        (Op::TypeInt, &[uint, 32, 0]),
        (Op::TypeStruct, &[block, uint, uint]),
        (Op::TypePointer, &[block_pointer, uniform, block]),
        (Op::TypePointer, &[uint_pointer, uniform, uint]),
        (Op::Variable, &[block_pointer, data, uniform]),
        (Op::Constant, &[uint, zero, 0]),
        (Op::Constant, &[uint, one, 1]),
        (Op::Function, &[void, main, 0, signature]),
        (Op::Label, &[entry]),
        (Op::AccessChain, &[uint_pointer, count_at, data, zero]),
        (Op::AccessChain, &[uint_pointer, x_at, data, one]),
        (Op::Load, &[uint, count, count_at]),
        (Op::Branch, &[header]),
        (Op::Label, &[header]),
        (Op::Phi, &[uint, i, zero, entry, next_i, header]),
        (Op::Phi, &[uint, x, zero, entry, next_x, header]),
        (Op::IAdd, &[uint, next_i, i, one]),
        (Op::IMul, &[uint, square, x, x]),
        (Op::IAdd, &[uint, next_x, square, next_i]),
        (Op::ULessThan, &[boolean, again, next_i, count]),
        (Op::LoopMerge, &[exit, header, 0]),
        (Op::BranchConditional, &[again, header, exit]),
        (Op::Label, &[exit]),
        (Op::Store, &[count_at, next_i]),
        (Op::Store, &[x_at, next_x]),
        (Op::Return, &[]),
        (Op::FunctionEnd, &[]),
    ];
    let mut words = vec![spirv::MAGIC_NUMBER, Version(1, 0).word(), 0, bound, 0];
    for &(op, operands) in insts {
        words.push((operands.len() as u32 + 1) << 16 | op as u32);
        words.extend(operands);
    }
    words
}
