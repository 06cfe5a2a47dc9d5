//! A number for each node, as a bit-sliced index: comparing it and finding its greatest are operations on bitmaps.

use super::NodeSet;

/// For each binary digit, lowest first, the nodes whose number has it.
#[derive(Clone, Default)]
pub(crate) struct Column(Vec<NodeSet>);

impl Column {
    pub(super) fn get(&self, node: usize) -> u64 {
        self.0.iter().rev().fold(0, |number, nodes| number << 1 | u64::from(nodes.contains(node)))
    }

    /// `old` is what the node has now, which is 0 at first.
    pub(super) fn change(&mut self, node: usize, old: u64, new: u64) {
        let mut differing = old ^ new;
        while let Some(digit) = differing.checked_ilog2() {
            if self.0.len() <= digit as usize {
                self.0.resize_with(digit as usize + 1, NodeSet::default);
            }
            self.0[digit as usize].set(node, new >> digit & 1 == 1);
            differing ^= 1 << digit;
        }
    }

    /// Keeps those of `nodes` that have the greatest number among them, and returns it.
    pub(super) fn keep_greatest(&self, nodes: &mut NodeSet) -> u64 {
        self.0.iter().rev().fold(0, |greatest, with_digit| {
            let has_digit = nodes.intersects(with_digit);
            if has_digit {
                nodes.intersect(with_digit);
            }
            greatest << 1 | u64::from(has_digit)
        })
    }

    pub(super) fn keep_at_least(&self, nodes: &mut NodeSet, least: u64) {
        if least.checked_ilog2().is_some_and(|highest| highest as usize >= self.0.len()) {
            return nodes.clear();
        }
        // A node is tied while its digits so far are those of `least`.
        let mut tied = std::mem::take(nodes);
        for (digit, with_digit) in self.0.iter().enumerate().skip(least.trailing_zeros() as usize).rev() {
            if least >> digit & 1 == 0 {
                tied.move_to(nodes, with_digit);
            } else {
                tied.intersect(with_digit);
                if tied.is_empty() {
                    return;
                }
            }
        }
        nodes.unite(&tied);
    }
}
