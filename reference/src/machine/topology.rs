//! What is known of which invocations share a subgroup.

use spirv::{BuiltIn, ExecutionMode};
use spvfuzz_ir::Version;
use spvfuzz_job::{Stage, SubgroupSize};

use crate::Refusal;
use crate::program::{Program, unsupported};
use crate::value::Scalar;
use crate::world::World;

const MAX_WORKGROUP_SIZE: u64 = 4096;

pub struct Subgroups {
    pub size: usize,
    /// The least and the most that the size may really be.
    pub sizes: (u32, u32),
    /// Whether each run of `size` seats is one subgroup.
    pub is_known: bool,
    /// Each member's seat. Empty if they sit in order.
    seats: Vec<usize>,
    /// Whether the shader asks for maximal reconvergence.
    pub is_maximal: bool,
    /// See [`crate::Options::fixed_subgroups`].
    pub is_fixed: bool,
    /// `None` in a stage with no workgroups.
    pub workgroup_size: Option<[u32; 3]>,
}

impl Subgroups {
    pub fn new(program: &mut Program, world: &World) -> Result<Self, Refusal> {
        let (control, (least, most)) = (program.stage.subgroup, world.device.subgroup_size_range);
        let size = match control.required_size {
            None => world.device.subgroup_size,
            Some(SubgroupSize::Min) => least,
            Some(SubgroupSize::Max) => most,
            Some(SubgroupSize::Exactly(size)) => size,
        };
        if !size.is_power_of_two() || size > 128 {
            return Err(unsupported(format_args!("a subgroup size of {size}")));
        }
        let is_fixed = world.options.fixed_subgroups;
        let may_vary = control.varying_size || program.module.version() >= Version(1, 6);
        let varies = may_vary && control.required_size.is_none() && !is_fixed;
        let sizes = if varies { (least.clamp(1, size), most.max(size)) } else { (size, size) };
        let is_compute = program.stage.stage == Stage::Compute;
        let workgroup_size =
            program.stage.stage.has_workgroups().then(|| program.workgroup_size()).transpose()?;
        let count = |sizes: [u32; 3]| sizes.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        if workgroup_size.is_some_and(|sizes| count(sizes) > MAX_WORKGROUP_SIZE) {
            return Err(unsupported(format_args!("workgroups larger than {MAX_WORKGROUP_SIZE}")));
        }
        // Drivers cut the rows of a workgroup into subgroups in different ways.
        let is_in_rows = is_compute
            && workgroup_size.is_some_and(|[x, y, z]| y * z == 1 || x.is_multiple_of(size));
        let reported = world.options.layouts.get(&program.stage.shader).filter(|_| is_compute);
        let layout = reported.map_or(&[][..], Vec::as_slice);
        let fits = |&[subgroup, lane]: &[u32; 2]| (subgroup as usize) < layout.len() && lane < size;
        let is_whole = workgroup_size.map(count) == Some(layout.len() as u64);
        if reported.is_some() && !(is_whole && layout.iter().all(fits)) {
            return Err(unsupported("a layout of subgroups that does not fit the workgroup"));
        }
        Ok(Self {
            seats: layout
                .iter()
                .map(|[subgroup, lane]| (subgroup * size + lane) as usize)
                .collect(),
            size: size as usize,
            sizes,
            is_known: is_fixed
                || reported.is_some()
                || is_in_rows && sizes.0 == sizes.1 && !world.options.any_subgroup_layout,
            is_maximal: program.has_mode(ExecutionMode::MaximallyReconvergesKHR),
            is_fixed,
            workgroup_size,
        })
    }

    /// How many members make a subgroup, or outside compute shaders, a quad.
    pub fn span(&self) -> usize {
        if self.workgroup_size.is_some() { self.size } else { 4 }
    }

    pub fn seat(&self, member: usize) -> usize {
        self.seats.get(member).copied().unwrap_or(member)
    }

    /// How many seats a batch of this many members reaches over.
    pub fn seat_count(&self, members: usize) -> usize {
        self.seats.iter().max().map_or(members, |last| last + 1)
    }

    /// Puts on record that the judgement depends on who sits where.
    pub fn rely_on_layout(&self, shader: usize, world: &mut World) {
        if let Some([x, y, z]) = self.workgroup_size.filter(|_| self.is_known && !self.is_fixed) {
            let seats = (0..(x * y * z) as usize).map(|member| self.seat(member));
            let layout = seats.map(|seat| [seat / self.size, seat % self.size].map(|n| n as u32));
            world.layouts.entry(shader).or_insert_with(|| layout.collect());
        }
    }

    /// A member's index in its subgroup.
    pub fn lane_of(&self, member: usize) -> Option<usize> {
        self.is_known.then_some(self.seat(member) % self.size)
    }

    /// One scalar of a built-in, if it is one of those that describe subgroups.
    pub fn built_in(&self, built_in: BuiltIn, part: u32, member: usize) -> Option<Scalar> {
        let (least, most) = (u64::from(self.sizes.0), u64::from(self.sizes.1));
        let invocations = || self.workgroup_size.map_or(1, |[x, y, z]| u64::from(x * y * z));
        let either = |known: u64, low, high| match self.is_known {
            true => Scalar::exact(known),
            false => Scalar::unsigned_range(low, high, 32),
        };
        let mask = |has: fn(&usize, &usize) -> bool| {
            let word = |own| {
                let lanes = (0..32).map(|bit| (bit, part as usize * 32 + bit));
                let set = lanes.filter(|(_, lane)| *lane < self.size && has(lane, &own));
                Scalar::exact(set.map(|(bit, _)| 1 << bit).sum())
            };
            let is_beyond = u64::from(part) * 32 >= most;
            if is_beyond { Scalar::ZERO } else { self.lane_of(member).map_or(Scalar::ANY, word) }
        };
        Some(match built_in {
            BuiltIn::SubgroupSize => Scalar::unsigned_range(least, most, 32),
            BuiltIn::SubgroupLocalInvocationId => {
                either((self.seat(member) % self.size) as u64, 0, most - 1)
            }
            BuiltIn::SubgroupId => {
                either((self.seat(member) / self.size) as u64, 0, invocations() - 1)
            }
            BuiltIn::NumSubgroups => {
                let known = self.seat_count(invocations() as usize).div_ceil(self.size) as u64;
                either(known, invocations().div_ceil(most), invocations())
            }
            BuiltIn::SubgroupEqMask => mask(usize::eq),
            BuiltIn::SubgroupGeMask => mask(usize::ge),
            BuiltIn::SubgroupGtMask => mask(usize::gt),
            BuiltIn::SubgroupLeMask => mask(usize::le),
            BuiltIn::SubgroupLtMask => mask(usize::lt),
            _ => return None,
        })
    }
}
