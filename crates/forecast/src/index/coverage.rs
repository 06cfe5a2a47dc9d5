//! Which budgets cover which pods, and how many pods each budget and each workload has.

use super::lists::Lists;
use crate::snapshot::{Pod, State};
use crate::{SelectorIndex, Snapshot};

/// The pods of a budget or a workload, without terminating ones.
#[derive(Clone, Copy, Default)]
pub(crate) struct PodCount {
    pub pods: u32,
    pub ready: u32,
}

pub(crate) struct Coverage {
    /// By pod identity: the positions of the budgets that select it.
    covering: Lists<usize>,
    pub budgets: Vec<PodCount>,
    pub workloads: Vec<PodCount>,
}

impl PodCount {
    fn add(&mut self, other: Self) {
        self.pods += other.pods;
        self.ready += other.ready;
    }
}

impl Coverage {
    pub(crate) fn of(snapshot: &Snapshot) -> Self {
        let mut workloads = vec![PodCount::default(); snapshot.workloads.items.len()];
        let mut identities = vec![PodCount::default(); snapshot.identities.items.len()];
        for pod in snapshot.pods.iter().filter(|pod| pod.state != State::Terminating) {
            let one = PodCount { pods: 1, ready: u32::from(pod.state == State::Ready) };
            workloads[pod.workload].add(one);
            identities[pod.identity].add(one);
        }

        let selectors = SelectorIndex::new(snapshot.budgets.iter().enumerate().filter_map(|(number, budget)| {
            Some((Some(&*budget.metadata.namespace), budget.spec.selector.as_ref()?, number))
        }));
        let mut covering = Lists::default();
        let mut budgets = vec![PodCount::default(); snapshot.budgets.len()];
        for (identity, pod_count) in snapshot.identities.items.iter().zip(identities) {
            let matching = selectors.matching(&identity.namespace, &identity.labels).copied();
            covering.push(matching.inspect(|budget| budgets[*budget].add(pod_count)));
        }
        Self { covering, budgets, workloads }
    }

    /// The positions of the budgets that select the pod.
    pub(crate) fn budgets_over(&self, pod: &Pod) -> &[usize] {
        &self.covering[pod.identity]
    }
}
