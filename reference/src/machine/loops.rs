//! Bounds the count of loop iterations that lavapipe 22 keeps for each subgroup.
//!
//! It inlines every call and walks both sides of every branch, and each loop that it walks into
//! runs at least once. So the count is the number of loops in the shader, plus, for each further
//! iteration that any lane needs, the number of loops in that loop's body and one.

use spvfuzz_job::Stage;

use crate::InvocationId;

#[derive(Default)]
pub struct LoopCounter {
    /// For each member, a set of invocations that are sure to share a subgroup on that driver.
    units: Vec<usize>,
    last_quad: Option<[u32; 2]>,
    /// For each such set: its count, and the iteration that last added to it.
    counts: Vec<(u64, u64)>,
    iteration: u64,
}

impl LoopCounter {
    pub fn restart(&mut self) {
        self.units.clear();
        self.counts.clear();
        self.last_quad = None;
    }

    pub fn add(&mut self, id: InvocationId, subgroup_size: usize) {
        let is_new = match id {
            // Each row of a workgroup is cut into subgroups by itself.
            InvocationId::Compute { local, .. } => {
                (local[0] as usize).is_multiple_of(subgroup_size)
            }
            InvocationId::Fragment { x, y } => {
                self.last_quad.replace([x / 2, y / 2]) != Some([x / 2, y / 2])
            }
            InvocationId::Vertex { .. } | InvocationId::Primitive { .. } => true,
        };
        self.counts.extend(is_new.then_some((0, 0)));
        self.units.push(self.counts.len() - 1);
    }

    pub fn iterate(&mut self, work: u64, members: impl Iterator<Item = usize>) {
        self.iteration += 1;
        for member in members {
            let (count, last) = &mut self.counts[self.units[member]];
            if *last != self.iteration {
                (*count, *last) = (count.saturating_add(work), self.iteration);
            }
        }
    }

    /// The most that the further iterations of one subgroup can come to.
    pub fn work(&self, stage: Stage, subgroup_size: usize) -> u64 {
        let units_in_subgroup = match stage {
            Stage::Compute => 1,
            Stage::Fragment => subgroup_size.div_ceil(4),
            _ => subgroup_size,
        };
        let most = self.counts.iter().map(|&(count, _)| count).max().unwrap_or(0);
        most.saturating_mul(units_in_subgroup as u64)
    }
}
