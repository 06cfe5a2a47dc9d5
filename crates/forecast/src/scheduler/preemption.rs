//! Preemption: which pods the scheduler might make room for, by evicting pods of lower priority.

use std::borrow::Cow;

use super::{PendingPod, Scheduler};
use crate::index::NodeSet;

/// If preemption helps at all, it usually helps on one of the first few nodes, which saves checking the rest.
const NODES_TRIED_FIRST: usize = 8;

impl<'a> Scheduler<'a> {
    /// For each pod: whether some feasible node would have room for it without the pods of lower priority.
    pub(crate) fn could_preempt(&mut self, pending_pods: &[&PendingPod<'a>]) -> Vec<bool> {
        let mut answers = vec![false; pending_pods.len()];
        let mut undecided = Vec::new();
        let lowest = self.snapshot.lowest_priority();
        let may_preempt = |pending: &PendingPod| pending.template.preempts && pending.template.priority > lowest;
        for (number, pending) in pending_pods.iter().enumerate().filter(|(_, pending)| may_preempt(pending)) {
            let feasible = self.candidates.selected(pending.feasible.set);
            let mut live = feasible.iter().take_while(|node_id| *node_id < self.snapshot.nodes.len());
            answers[number] =
                live.by_ref().take(NODES_TRIED_FIRST).any(|node_id| self.could_preempt_on(pending, node_id));
            if !answers[number] && live.next().is_some() {
                undecided.push(number);
            }
        }
        if !undecided.is_empty() {
            undecided.sort_by_key(|it| (pending_pods[*it].template.priority, &pending_pods[*it].template.requests));
            let found = self.check_in_priority_order(undecided.iter().map(|number| pending_pods[*number]));
            undecided.into_iter().zip(found).for_each(|(number, answer)| answers[number] = answer);
        }
        answers
    }

    fn could_preempt_on(&self, pending: &PendingPod, node_id: usize) -> bool {
        let pods = self.remaining.get(&node_id).map_or_else(|| self.snapshot.pods_on(node_id).collect(), Cow::from);
        let templates = pods.iter().map(|pod| &self.snapshot.templates[pod.template]);
        let mut victims = templates.filter(|other| other.priority < pending.template.priority).peekable();
        let (has_victims, mut room) = (victims.peek().is_some(), self.room.free(node_id).clone());
        victims.for_each(|victim| room.add(&victim.requests));
        has_victims && room.covers(&pending.template.requests)
    }

    /// Takes the pods in ascending priority. Before each, frees the room of all pods of lower priority.
    fn check_in_priority_order<'s>(&mut self, pending_pods: impl Iterator<Item = &'s PendingPod<'s>>) -> Vec<bool> {
        let templates = &self.snapshot.templates;
        let on_touched =
            self.remaining.iter().flat_map(|(node_id, pods)| pods.iter().map(move |pod| (*node_id, pod.template)));
        let mut on_touched: Vec<_> = on_touched.map(|(node_id, it)| (templates[it].priority, node_id, it)).collect();
        on_touched.sort_unstable();
        let mut not_yet_freed = [(self.snapshot.pods_by_priority(), false), (&on_touched[..], true)];

        let (mut room, mut with_victims) = (self.room.clone(), NodeSet::default());
        let answers = pending_pods.map(|pending| {
            for (pods, are_touched) in &mut not_yet_freed {
                let victims;
                (victims, *pods) = pods.split_at(pods.partition_point(|(it, ..)| *it < pending.template.priority));
                for on_node in victims.chunk_by(|(_, a, _), (_, b, _)| a == b) {
                    let (_, node_id, _) = on_node[0];
                    if self.candidates.touched.contains(node_id) == *are_touched {
                        let mut free = room.free(node_id).clone();
                        on_node.iter().for_each(|(.., template)| free.add(&templates[*template].requests));
                        room.set(node_id, self.candidates.node(node_id), free);
                        with_victims.insert(node_id);
                    }
                }
            }
            let mut candidates = self.candidates.selected(pending.feasible.set).intersection(&with_victims);
            room.keep_fitting(&mut candidates, &pending.template.requests);
            !candidates.is_empty()
        });
        answers.collect()
    }
}
