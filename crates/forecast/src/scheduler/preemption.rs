//! Which pods the scheduler might make room for, by evicting others of lower priority.

use std::borrow::Cow;

use super::{Scheduler, Seeker};
use crate::index::NodeSet;

/// Where preemption helps at all, it mostly helps on one of the first nodes, and the others need not be added up.
const NODES_TRIED_FIRST: usize = 8;

impl<'a> Scheduler<'a> {
    /// For each of the pods: whether some node that it is eligible for would have room without its lesser pods.
    pub fn could_preempt(&mut self, seekers: &[&Seeker<'a>]) -> Vec<bool> {
        let mut answers = vec![false; seekers.len()];
        let mut undecided = Vec::new();
        let lowest = self.snapshot.lowest_priority();
        let may_preempt = |seeker: &Seeker| seeker.template.preempts && seeker.template.priority > lowest;
        for (number, seeker) in seekers.iter().enumerate().filter(|(_, seeker)| may_preempt(seeker)) {
            let eligible = self.sites.selected(seeker.eligibility.sites);
            let mut live = eligible.iter().take_while(|site| *site < self.snapshot.nodes.len());
            answers[number] = live.by_ref().take(NODES_TRIED_FIRST).any(|site| self.could_preempt_on(seeker, site));
            if !answers[number] && live.next().is_some() {
                undecided.push(number);
            }
        }
        if !undecided.is_empty() {
            undecided.sort_by_key(|it| (seekers[*it].template.priority, &seekers[*it].template.requests));
            let found = self.sweep(undecided.iter().map(|number| seekers[*number]));
            undecided.into_iter().zip(found).for_each(|(number, answer)| answers[number] = answer);
        }
        answers
    }

    fn could_preempt_on(&self, seeker: &Seeker, site: usize) -> bool {
        let residents = self.staying.get(&site).map_or_else(|| self.snapshot.pods_on(site).collect(), Cow::from);
        let templates = residents.iter().map(|pod| &self.snapshot.templates[pod.template]);
        let mut victims = templates.filter(|other| other.priority < seeker.template.priority).peekable();
        let (has_victims, mut room) = (victims.peek().is_some(), self.room.free(site).clone());
        victims.for_each(|victim| room.add(&victim.requests));
        has_victims && room.covers(&seeker.template.requests)
    }

    /// Takes the seekers from the lowest priority up, and frees the room of each pod that they pass.
    fn sweep<'s>(&mut self, seekers: impl Iterator<Item = &'s Seeker<'s>>) -> Vec<bool> {
        let templates = &self.snapshot.templates;
        let on_touched = self.staying.iter().flat_map(|(site, pods)| pods.iter().map(move |pod| (*site, pod.template)));
        let mut on_touched: Vec<_> = on_touched.map(|(site, it)| (templates[it].priority, site, it)).collect();
        on_touched.sort_unstable();
        let mut unpassed = [(self.snapshot.pods_by_priority(), false), (&on_touched[..], true)];

        let (mut room, mut with_victims) = (self.room.clone(), NodeSet::default());
        let answers = seekers.map(|seeker| {
            for (pods, are_touched) in &mut unpassed {
                let victims;
                (victims, *pods) = pods.split_at(pods.partition_point(|(it, ..)| *it < seeker.template.priority));
                for neighbours in victims.chunk_by(|(_, a, _), (_, b, _)| a == b) {
                    let (_, site, _) = neighbours[0];
                    if self.sites.touched.contains(site) == *are_touched {
                        let mut free = room.free(site).clone();
                        neighbours.iter().for_each(|(.., template)| free.add(&templates[*template].requests));
                        room.set(site, self.sites.node(site), free);
                        with_victims.insert(site);
                    }
                }
            }
            let mut sites = self.sites.selected(seeker.eligibility.sites).intersection(&with_victims);
            room.keep_fitting(&mut sites, &seeker.template.requests);
            !sites.is_empty()
        });
        answers.collect()
    }
}
