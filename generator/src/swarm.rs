//! What one program may use, and which part of a compiler it leans toward.

use std::collections::BTreeSet;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, seq::IndexedRandom};
use spirv::{Capability, Op};
use spvfuzz_ir::{Code, Version};
use spvfuzz_job::reflect::MatrixProduct;
use spvfuzz_job::synth::SAMPLES;

use crate::matrices;
use crate::weights;

/// Targets with subgroups this large are GPUs. They choose the size of a subgroup by the workgroup's,
/// and have a unit of their own for uniform values.
pub const GPU_SUBGROUP_SIZE: u32 = 32;

/// What all the targets take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Features {
    pub capabilities: BTreeSet<u32>,
    /// Of the newest SPIR-V version. Programs need 1.3.
    pub spirv_minor: u8,
    /// The least and the most lanes of a subgroup.
    pub subgroup_sizes: (u32, u32),
    /// Whether a pipeline can require full subgroups of either of those sizes.
    pub can_fix_subgroups: bool,
    /// The products of cooperative matrices.
    pub matrix_products: Vec<MatrixProduct>,
    /// Unset for a target that runs compute shaders only if they have no images. Images are then
    /// left to fragment programs, which it does not run either.
    pub runs_images: bool,
    /// Instructions that patterns, constants and statements leave out where they have a choice.
    pub avoided: Vec<Code>,
    /// Set where a test costs in proportion to its size, so that small programs lose nothing.
    pub wants_small: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Patterns in a straight line.
    Algebra,
    /// Patterns of constants, for the folders.
    Folding,
    /// Switches, breaks and returns under divergence.
    Divergence,
    /// Many values that live across loops and branches.
    Pressure,
    /// Nested arrays with dynamic indices.
    Arrays,
    /// Odd offsets, row-major matrices, and neighbouring loads and stores.
    Layouts,
    Narrow,
    FloatControls,
    /// Subgroup operations, atomics and workgroup memory.
    Cooperation,
    /// Cooperative matrices.
    Matrices,
    /// Images, texel buffers and derivatives.
    Images,
    /// Earlier stages with many varyings, several attachments, and fixed-function state.
    Interfaces,
}

/// What comes before a fragment shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Front {
    /// A vertex shader, for one rectangle over all pixels.
    Rectangle,
    /// A vertex shader, for a point at each pixel.
    Points,
    Tessellation,
    Geometry,
    Mesh,
    /// A task shader and its mesh shader.
    Task,
}

impl Front {
    fn needs(self) -> &'static [Capability] {
        match self {
            Self::Rectangle | Self::Points => &[],
            Self::Tessellation => &[Capability::Tessellation, Capability::TessellationPointSize],
            Self::Geometry => &[Capability::Geometry],
            Self::Mesh | Self::Task => &[Capability::MeshShadingEXT],
        }
    }
}

impl Features {
    /// The reference does not judge a product that saturates.
    fn usable_products(&self) -> Vec<MatrixProduct> {
        let has = |&needed: &Capability| self.capabilities.contains(&(needed as u32));
        let is_usable = self.spirv_minor >= 6
            && self.can_fix_subgroups
            && matrices::CAPABILITIES.iter().all(has)
            && !matrices::INSTRUCTIONS.iter().any(|&op| self.avoided.contains(&Code::Core(op)));
        self.matrix_products.iter().copied().filter(|own| is_usable && !own.saturates).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Swarm {
    pub policy: Policy,
    pub is_fragment: bool,
    pub front: Front,
    /// With more than one, the fragment shader runs for each sample.
    pub samples: u32,
    pub is_small: bool,
    /// Whether it has subgroup operations, atomics and workgroup memory. It then has one workgroup,
    /// of whole subgroups.
    pub cooperates: bool,
    /// Whether each row of the buffers has a workgroup of its own. All its values are then uniform,
    /// and a GPU computes those with other instructions.
    pub is_uniform: bool,
    /// Whether, of a program that uses addresses, the outputs have one and not the inputs.
    writes_by_address: bool,
    /// Amber cannot run such a program, so few are.
    pub leans_on_features: bool,
    pub version: Version,
    pub subgroup_sizes: (u32, u32),
    /// Whether its pipeline requires one size of subgroup, which is then both of `subgroup_sizes`.
    pub fixes_subgroups: bool,
    pub matrix_products: Vec<MatrixProduct>,
    capabilities: BTreeSet<u32>,
    avoided: Vec<Code>,
    /// In percent: operands whose signedness need not be the result's.
    pub mixed_signs: u32,
    pub other_widths: u32,
    pub vectors: u32,
    pub spec_constants: u32,
}

impl Swarm {
    pub fn draw(features: &Features, rng: &mut Xoshiro256PlusPlus) -> Self {
        let matrix_products = features.usable_products();
        let weight = |&(policy, weight): &(Policy, u32)| {
            if policy == Policy::Matrices && matrix_products.is_empty() { 0 } else { weight }
        };
        let policy =
            weights::POLICIES.choose_weighted(rng, weight).map_or(Policy::Algebra, |it| it.0);
        let has_matrices = policy == Policy::Matrices;
        let mut share = |choices: &[u32]| choices.choose(rng).copied().unwrap_or(0);
        let other_widths = if policy == Policy::Narrow { 85 } else { share(&[0, 0, 15, 50]) };
        let (mixed_signs, vectors) = (share(&[0, 15, 50]), share(&[0, 15, 30, 70]));
        let spec_constants = share(&[0, 0, 10, 30])
            * u32::from(!features.avoided.contains(&Code::Core(Op::SpecConstant)));
        let fragments = match policy {
            Policy::Cooperation | Policy::Matrices => 0,
            Policy::Interfaces => 100,
            Policy::Images if !features.runs_images => 100,
            Policy::Divergence | Policy::Images => 50,
            _ => 15,
        };
        let is_fragment = rng.random_ratio(fragments, 100);
        let is_gpu_compute =
            features.subgroup_sizes.1 >= GPU_SUBGROUP_SIZE && !is_fragment && !has_matrices;
        let cooperates = policy == Policy::Cooperation
            || (is_gpu_compute && rng.random_ratio(weights::COOPERATIVE_ON_GPU, 100));
        // One feature that a compiler gets wrong or refuses must not be in every program.
        let mut capabilities = features.capabilities.clone();
        capabilities.retain(|_| has_matrices || rng.random_ratio(weights::CAPABILITY_KEPT, 100));
        let (least, most) = features.subgroup_sizes;
        let has_choice = features.can_fix_subgroups && least < most;
        let fixes_subgroups = has_matrices || (cooperates && has_choice && rng.random::<bool>());
        let fixed = fixes_subgroups.then(|| if rng.random::<bool>() { least } else { most });
        let has = |capability: &Capability| features.capabilities.contains(&(*capability as u32));
        let oldest_for = |front| if matches!(front, Front::Mesh | Front::Task) { 4 } else { 3 };
        let front = weights::FRONTS.choose_weighted(rng, |&(front, weight)| {
            let is_possible =
                front.needs().iter().all(has) && oldest_for(front) <= features.spirv_minor.max(3);
            weight * u32::from(is_possible && policy == Policy::Interfaces)
        });
        let front = front.map_or(Front::Rectangle, |own| own.0);
        let percent = if policy == Policy::Interfaces {
            weights::MULTISAMPLED_IN_INTERFACES
        } else {
            weights::MULTISAMPLED
        };
        let is_multisampled = is_fragment
            && front == Front::Rectangle
            && has(&Capability::SampleRateShading)
            && rng.random_ratio(percent, 100);
        let oldest = if has_matrices { 6 } else { oldest_for(front) };
        let small =
            if policy == Policy::Pressure { weights::SMALL_UNDER_PRESSURE } else { weights::SMALL };
        Self {
            policy,
            is_fragment,
            front,
            samples: if is_multisampled { SAMPLES } else { 1 },
            is_small: features.wants_small && rng.random_ratio(small, 100),
            cooperates,
            is_uniform: has_matrices
                || (is_gpu_compute && !cooperates && rng.random_ratio(weights::ALL_UNIFORM, 100)),
            writes_by_address: !is_fragment && rng.random::<bool>(),
            leans_on_features: rng.random_ratio(weights::LEANS_ON_FEATURES, 100),
            version: Version(1, rng.random_range(oldest..=features.spirv_minor.max(3))),
            subgroup_sizes: fixed.map_or((least, most), |lanes| (lanes, lanes)),
            fixes_subgroups,
            matrix_products,
            capabilities,
            avoided: features.avoided.clone(),
            mixed_signs,
            other_widths,
            vectors,
            spec_constants,
        }
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(&(capability as u32))
    }

    /// No program can do without additions.
    pub fn avoids(&self, code: Code) -> bool {
        self.avoided.contains(&code) && code != Code::Core(Op::IAdd)
    }

    /// Whether the program writes its outputs through their buffer's address.
    pub fn writes_by_address(&self) -> bool {
        self.has_addresses() && self.writes_by_address
    }

    /// Whether it reads its inputs in that way.
    pub fn reads_by_address(&self) -> bool {
        self.has_addresses() && !self.writes_by_address
    }

    fn has_addresses(&self) -> bool {
        self.leans_on_features
            && matches!(self.policy, Policy::Layouts | Policy::Narrow | Policy::Pressure)
            && self.has(Capability::PhysicalStorageBufferAddresses)
    }

    pub fn has_workgroup_blocks(&self) -> bool {
        self.leans_on_features
            && self.version >= Version(1, 4)
            && self.has(Capability::WorkgroupMemoryExplicitLayoutKHR)
    }

    pub fn keeps_specials(&self) -> bool {
        self.policy == Policy::FloatControls && self.has(Capability::SignedZeroInfNanPreserve)
    }
}
