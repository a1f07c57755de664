//! A dominator tree over nodes numbered from 0, the entry.

const NONE: u32 = u32::MAX;

#[derive(Debug)]
pub(super) struct Dominators {
    /// The reachable nodes in reverse post-order.
    pub order: Vec<u32>,
    parent: Vec<u32>,
    /// Each node's subtree is the nodes whose `first` lies in `first..first + size`.
    first: Vec<u32>,
    size: Vec<u32>,
}

impl Dominators {
    /// Iterates to a fixed point in reverse post-order, which takes one pass on a structured graph.
    pub fn new<'a>(count: usize, successors: impl Fn(u32) -> &'a [u32]) -> Self {
        let order = reverse_post_order(count, &successors);
        let mut rank = vec![NONE; count];
        let mut parent = vec![NONE; count];
        for (index, &node) in order.iter().enumerate() {
            rank[node as usize] = index as u32;
        }
        let (mut changed, mut is_first) = (true, true);
        while std::mem::take(&mut changed) {
            for &from in &order {
                for &to in successors(from).iter().filter(|&&to| to != 0) {
                    let (mut left, mut right) = (from, parent[to as usize]);
                    while right != NONE && left != right {
                        let later = if rank[left as usize] > rank[right as usize] {
                            &mut left
                        } else {
                            &mut right
                        };
                        *later = parent[*later as usize];
                    }
                    // The first pass comes to a node only after its forward edges.
                    let is_late = !is_first || rank[to as usize] <= rank[from as usize];
                    changed |= std::mem::replace(&mut parent[to as usize], left) != left && is_late;
                }
            }
            is_first = false;
        }
        let mut size = vec![0; count];
        for &node in order.iter().rev() {
            size[node as usize] += 1;
            if node != 0 {
                size[parent[node as usize] as usize] += size[node as usize];
            }
        }
        let (mut first, mut next) = (vec![0; count], vec![1; count]);
        for &node in order.iter().skip(1) {
            let (node, above) = (node as usize, parent[node as usize] as usize);
            first[node] = next[above];
            next[above] += size[node];
            next[node] = first[node] + 1;
        }
        Self { order, parent, first, size }
    }

    pub fn is_reachable(&self, node: u32) -> bool {
        self.size[node as usize] != 0
    }

    pub fn parent(&self, node: u32) -> Option<u32> {
        Some(self.parent[node as usize]).filter(|&parent| parent != NONE)
    }

    pub fn dominates(&self, above: u32, below: u32) -> bool {
        let start = self.first[above as usize];
        self.is_reachable(below)
            && (start..start + self.size[above as usize]).contains(&self.first[below as usize])
    }
}

fn reverse_post_order<'a>(count: usize, successors: &impl Fn(u32) -> &'a [u32]) -> Vec<u32> {
    let mut order = Vec::with_capacity(count);
    let mut seen = vec![false; count];
    let mut stack = Vec::new();
    if let Some(entry) = seen.first_mut() {
        *entry = true;
        stack.push((0, successors(0).iter().rev()));
    }
    while let Some((node, rest)) = stack.last_mut() {
        match rest.next() {
            Some(&next) if std::mem::replace(&mut seen[next as usize], true) => {}
            Some(&next) => stack.push((next, successors(next).iter().rev())),
            None => {
                order.push(*node);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
