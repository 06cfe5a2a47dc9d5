//! The scheduling queue. Every pod is tried once, and retried in rounds while placing one pod unblocks another. Retries
//! that must fail are skipped, or a spread that admits one pod in each round would take quadratic time.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use super::inter_pod::Progress;

/// Pods that are unschedulable for the same reason. If one fails again so would all, so one at a time is retried.
#[derive(Default)]
struct BlockedGroup {
    pods: BTreeSet<usize>,
    /// Whether a retry is queued for one of the pods.
    is_active: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct QueueEntry {
    round: usize,
    pod: usize,
    group: Option<usize>,
}

/// The groups to retry once a counter's progress differs from `progress`.
struct Watch {
    progress: Progress,
    groups: Vec<usize>,
}

/// Pods are identified by their positions in the scheduling order.
pub(crate) struct SchedulingQueue<WaitReason> {
    first_round: std::ops::Range<usize>,
    retries: BTreeSet<QueueEntry>,
    current: QueueEntry,
    groups: Vec<BlockedGroup>,
    group_of: HashMap<WaitReason, usize>,
    watches: HashMap<usize, Watch>,
    /// By pod set: its counters that are watched.
    watched: HashMap<usize, Vec<usize>>,
}

impl<WaitReason: Eq + Hash> SchedulingQueue<WaitReason> {
    pub(super) fn of(pods: usize) -> Self {
        let (retries, current, groups, group_of, watches, watched) = Default::default();
        Self { first_round: 0..pods, retries, current, groups, group_of, watches, watched }
    }

    /// Ends the current attempt, and returns the pod to try now.
    pub(super) fn next(&mut self) -> Option<usize> {
        if let Some(group) = self.current.group.take() {
            self.activate_next(group);
        }
        let first = self.first_round.next().map(|pod| QueueEntry { round: 0, pod, group: None });
        self.current = first.or_else(|| self.retries.pop_first())?;
        Some(self.current.pod)
    }

    /// Queues the group's next pod, at the point where it would come if every pod were tried in each round.
    fn activate_next(&mut self, number: usize) {
        let (QueueEntry { round, pod, .. }, group) = (self.current, &mut self.groups[number]);
        let in_this_round = group.pods.range(pod + 1..).next().map(|pod| (round, *pod));
        let next = in_this_round.or_else(|| Some((round + 1, *group.pods.first()?)));
        group.is_active = next.is_some();
        if let Some((round, pod)) = next {
            group.pods.remove(&pod);
            self.retries.insert(QueueEntry { round, pod, group: Some(number) });
        }
    }

    /// Parks the current pod until a counter progresses. Each counter is given as (pod set, counter, progress).
    pub(super) fn wait(&mut self, reason: WaitReason, counters: impl IntoIterator<Item = (usize, usize, Progress)>) {
        let group = *self.group_of.entry(reason).or_insert_with(|| {
            self.groups.push(BlockedGroup::default());
            self.groups.len() - 1
        });
        self.groups[group].pods.insert(self.current.pod);
        if self.current.group.take_if(|from| *from == group).is_some() {
            self.groups[group].is_active = false;
        }
        for (pod_set, counter, progress) in counters {
            let watch = self.watches.entry(counter).or_insert_with(|| {
                self.watched.entry(pod_set).or_default().push(counter);
                Watch { progress, groups: Vec::new() }
            });
            watch.progress = progress;
            watch.groups.push(group);
        }
    }

    /// Call when a pod set gains a pod. Retries the groups that wait on any of its counters that progressed.
    pub(super) fn wake(&mut self, pod_set: usize, mut progress: impl FnMut(usize) -> Progress) {
        let Some(counters) = self.watched.get_mut(&pod_set) else { return };
        let has_progressed =
            |counter: &mut usize| self.watches.get(counter).is_none_or(|it| it.progress != progress(*counter));
        for counter in counters.extract_if(.., has_progressed).collect::<Vec<_>>() {
            for group in self.watches.remove(&counter).into_iter().flat_map(|watch| watch.groups) {
                if !self.groups[group].is_active {
                    self.activate_next(group);
                }
            }
        }
    }
}
