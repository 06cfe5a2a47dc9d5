//! The inter-pod filters: host ports, pod affinity, anti-affinity in both directions, and topology spread.

use std::borrow::Cow;
use std::collections::HashMap;

use super::candidate_nodes::{CandidateNodes, Selection};
use super::counts::Counts;
use super::node_filters::NodeFilters;
use crate::Snapshot;
use crate::index::{Member, NodeSet, PodSets, TopologyDomains, TopologyTerm};
use crate::snapshot::{Pod, PodTerm, Spread, Template};

#[derive(Clone, Copy)]
enum PodEvent {
    Added(Member),
    Removed(Member),
}

/// A pod set's count in each domain of one topology key. It applies the set's events lazily.
struct DomainCounter {
    term: TopologyTerm,
    /// The position of the key's domains in [`InterPodFilters`].
    domains: usize,
    /// The nodes that count. Only topology spread has a scope.
    scope: Option<Selection>,
    events_read: usize,
    counts: Counts,
}

#[derive(Clone, Copy)]
pub(crate) enum ConstraintKind<'a> {
    Port(u16),
    Affinity(&'a PodTerm),
    AntiAffinity(&'a PodTerm),
    ExistingPodAntiAffinity,
    Spread(&'a Spread),
}

/// How many pods a domain may have.
enum Allowed {
    Any,
    AtLeastOne,
    FewerThan(usize),
    /// No pods, other than those that these counters count too.
    Only(Vec<usize>),
}

/// What one filter requires of a node's topology domain.
pub(crate) struct Constraint<'a> {
    pub counter: usize,
    allowed: Allowed,
    pub kind: ConstraintKind<'a>,
}

/// A summary of a counter. A node that fails a constraint on the counter can pass only after this has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Progress {
    occupied: usize,
    fewest: usize,
}

pub(crate) struct InterPodFilters<'a> {
    snapshot: &'a Snapshot,
    pod_sets: &'a PodSets,
    /// By pod set: the changes on top of its live members. Live members on touched nodes are ignored, and those that
    /// stay are added again here.
    events: HashMap<usize, Vec<PodEvent>>,
    domains: Vec<Cow<'a, TopologyDomains>>,
    domains_of_key: HashMap<usize, usize>,
    /// By scope and key: the number of domains, and the number of scale-ups when they were counted.
    domain_counts: HashMap<(Selection, usize), (usize, usize)>,
    counters: Vec<DomainCounter>,
    counter_of: HashMap<(TopologyTerm, Option<Selection>), usize>,
}

impl Constraint<'_> {
    /// Whether placing other pods can satisfy the constraint. Such a constraint also rejects any node that lacks its
    /// topology key.
    pub(super) fn may_be_met_later(&self) -> bool {
        matches!(self.kind, ConstraintKind::Affinity(_) | ConstraintKind::Spread(_))
    }
}

impl<'a> InterPodFilters<'a> {
    pub(super) fn new(snapshot: &'a Snapshot) -> Self {
        let (events, domains, domains_of_key, domain_counts, counters, counter_of) = Default::default();
        Self {
            snapshot,
            pod_sets: snapshot.pod_sets(),
            events,
            domains,
            domains_of_key,
            domain_counts,
            counters,
            counter_of,
        }
    }

    fn log(&mut self, pod_sets: impl Iterator<Item = usize>, event: PodEvent) {
        pod_sets.for_each(|pod_set| self.events.entry(pod_set).or_default().push(event));
    }

    pub(super) fn add(&mut self, pod: &Pod, node_id: usize) {
        self.log(self.pod_sets.of_pod(pod), PodEvent::Added(Member::of(pod, node_id)));
    }

    pub(super) fn remove(&mut self, pod: &Pod, node_id: usize) {
        self.log(self.pod_sets.of_pod(pod), PodEvent::Removed(Member::of(pod, node_id)));
    }

    /// For a DaemonSet pod of a node that is not added yet: no affinity counts the pod, but its ports will be taken.
    pub(super) fn reserve_ports(&mut self, pod: &Pod, node_id: usize) {
        let pod_sets = self.pod_sets.of_ports(pod, &self.snapshot.templates[pod.template]);
        self.log(pod_sets.iter().copied(), PodEvent::Added(Member::of(pod, node_id)));
    }

    fn counter(&mut self, candidates: &mut CandidateNodes<'a>, term: TopologyTerm, scope: Option<Selection>) -> usize {
        let mut live: &[Member] = &[];
        let number = *self.counter_of.entry((term, scope)).or_insert_with(|| {
            let domains = *self.domains_of_key.entry(term.key).or_insert_with(|| {
                self.domains.push(candidates.relabel(self.pod_sets.live_domains(self.snapshot, term.key)));
                self.domains.len() - 1
            });
            live = self.pod_sets.members(term.pod_set);
            self.counters.push(DomainCounter { term, domains, scope, events_read: 0, counts: Counts::default() });
            self.counters.len() - 1
        });
        self.catch_up(candidates, number, live);
        number
    }

    /// Applies the events since the last call. `live` is the set's live members on the first call, and then empty.
    fn catch_up(&mut self, candidates: &mut CandidateNodes<'a>, counter: usize, live: &[Member]) {
        let DomainCounter { term, domains, scope, events_read, counts } = &mut self.counters[counter];
        let domains = &mut self.domains[*domains];
        candidates.complete(domains);
        counts.follow(domains);
        let scope = scope.map(|scope| candidates.selected(scope));
        let domain_of = |Member { node, is_terminating }| {
            // Only spread has a scope, and only spread overlooks pods that are terminating.
            let is_counted = scope.as_ref().is_none_or(|scope| scope.contains(node as usize) && !is_terminating);
            domains.of(node as usize).filter(|_| is_counted)
        };
        let untouched = live.iter().filter(|member| !candidates.touched.contains(member.node as usize));
        let events = self.events.get(&term.pod_set).map_or(&[][..], Vec::as_slice);
        for event in untouched.copied().map(PodEvent::Added).chain(events[*events_read..].iter().copied()) {
            match event {
                PodEvent::Added(member) => domain_of(member).into_iter().for_each(|it| counts.add(domains, it)),
                PodEvent::Removed(member) => domain_of(member).into_iter().for_each(|it| counts.remove(domains, it)),
            }
        }
        *events_read = events.len();
    }

    /// How many domains a topology spread's counter ranges over, the empty ones included.
    fn domains_in_scope(&mut self, candidates: &mut CandidateNodes<'a>, counter: usize) -> Option<usize> {
        let DomainCounter { term, domains, scope, .. } = self.counters[counter];
        let scope = scope?;
        let known =
            self.domain_counts.get(&(scope, term.key)).filter(|(_, scale_ups)| *scale_ups == candidates.scale_ups);
        Some(known.map(|(count, _)| *count).unwrap_or_else(|| {
            let count =
                self.domains[domains].count_among(&candidates.selected(scope).intersection(&candidates.present));
            self.domain_counts.insert((scope, term.key), (count, candidates.scale_ups));
            count
        }))
    }

    /// A constraint that allows no pod of the term's set, unless the pod is also in one of the `exceptions`.
    fn forbid(
        &mut self,
        candidates: &mut CandidateNodes<'a>,
        term: TopologyTerm,
        exceptions: &[usize],
        kind: ConstraintKind<'a>,
    ) -> Constraint<'a> {
        let excepted =
            exceptions.iter().map(|pod_set| self.counter(candidates, TopologyTerm { pod_set: *pod_set, ..term }, None));
        let allowed = Allowed::Only(excepted.collect());
        Constraint { counter: self.counter(candidates, term, None), allowed, kind }
    }

    /// The constraints that the pods placed so far put on this one. Valid until the next pod or node is added.
    pub(super) fn constraints(
        &mut self,
        candidates: &mut CandidateNodes<'a>,
        node_filters: &mut NodeFilters<'a>,
        pod: &Pod,
    ) -> Vec<Constraint<'a>> {
        let (pod_sets, template): (_, &'a Template) = (self.pod_sets, &self.snapshot.templates[pod.template]);
        let [affinity, anti_affinity, spread] = pod_sets.terms(pod, template);
        let is_on = |term: &TopologyTerm| pod_sets.matching(pod).contains(&term.pod_set);
        let mut constraints = Vec::new();

        for port in &template.host_ports {
            for term in pod_sets.conflicting(port) {
                constraints.push(self.forbid(candidates, term, &[], ConstraintKind::Port(port.port)));
            }
        }
        for ((term, exception), source) in
            anti_affinity.iter().zip(pod_sets.exceptions(pod)).zip(&template.anti_affinity)
        {
            constraints.push(self.forbid(
                candidates,
                *term,
                exception.as_slice(),
                ConstraintKind::AntiAffinity(source),
            ));
        }
        for (term, exceptions) in pod_sets.avoiding(pod) {
            constraints.push(self.forbid(candidates, term, &exceptions, ConstraintKind::ExistingPodAntiAffinity));
        }

        let counters: Vec<_> = affinity.iter().map(|term| self.counter(candidates, *term, None)).collect();
        // The first of a set of pods that want to be together may go anywhere.
        let is_first =
            affinity.iter().all(is_on) && counters.iter().all(|it| self.counters[*it].counts.occupied() == 0);
        for (counter, term) in counters.into_iter().zip(&template.affinity) {
            let allowed = if is_first { Allowed::Any } else { Allowed::AtLeastOne };
            constraints.push(Constraint { counter, allowed, kind: ConstraintKind::Affinity(term) });
        }

        for (term, spread) in spread.iter().zip(&template.spread) {
            let scope = node_filters.spread_scope(candidates, template, spread);
            let counter = self.counter(candidates, *term, Some(scope));
            let domains = self.domains_in_scope(candidates, counter).unwrap_or(0).max(spread.min_domains as usize);
            let most = self.counters[counter].counts.fewest(domains).saturating_add(spread.max_skew as usize);
            let allowed = Allowed::FewerThan(most.saturating_add(usize::from(!is_on(term))));
            constraints.push(Constraint { counter, allowed, kind: ConstraintKind::Spread(spread) });
        }
        constraints
    }

    /// The node's topology domain. `None` if the node lacks the constraint's topology key.
    pub(super) fn domain(&self, constraint: &Constraint, node_id: usize) -> Option<usize> {
        self.domains[self.counters[constraint.counter].domains].of(node_id)
    }

    pub(super) fn meets(&self, constraint: &Constraint, node_id: usize) -> bool {
        let Some(domain) = self.domain(constraint, node_id) else { return !constraint.may_be_met_later() };
        let count = self.counters[constraint.counter].counts.of(domain);
        match constraint.allowed {
            Allowed::Any => true,
            Allowed::AtLeastOne => count > 0,
            Allowed::FewerThan(limit) => count < limit,
            Allowed::Only(ref excepted) => {
                count == excepted.iter().map(|it| self.counters[*it].counts.of(domain)).sum::<usize>()
            }
        }
    }

    /// Keeps the `candidates` that meet the constraint.
    pub(super) fn keep_meeting(&self, constraint: &Constraint, candidates: &mut NodeSet) {
        let DomainCounter { domains, counts, .. } = &self.counters[constraint.counter];
        let domains = &self.domains[*domains];
        if constraint.may_be_met_later() {
            candidates.intersect(&domains.labelled);
        }
        match constraint.allowed {
            Allowed::Any => {}
            Allowed::AtLeastOne => {
                let mut without = candidates.clone();
                counts.remove_over(domains, 0, &mut without);
                candidates.subtract(&without);
            }
            Allowed::FewerThan(0) => candidates.clear(),
            Allowed::FewerThan(limit) => counts.remove_over(domains, limit - 1, candidates),
            Allowed::Only(ref excepted) => {
                let mut cleared = NodeSet::default();
                for domain in excepted.iter().flat_map(|it| self.counters[*it].counts.occupied_domains(domains)) {
                    // A domain's number is that of one of its nodes.
                    if self.meets(constraint, domain) {
                        domains.set(domain, &mut cleared, true);
                    }
                }
                cleared.intersect(candidates);
                counts.remove_over(domains, 0, candidates);
                candidates.unite(&cleared);
            }
        }
    }

    pub(super) fn pod_set_of(&self, counter: usize) -> usize {
        self.counters[counter].term.pod_set
    }

    pub(super) fn progress(&mut self, candidates: &mut CandidateNodes<'a>, counter: usize) -> Progress {
        self.catch_up(candidates, counter, &[]);
        let domains = self.domains_in_scope(candidates, counter);
        let counts = &self.counters[counter].counts;
        match domains {
            // A spread constraint loosens only when its emptiest domain gains a pod.
            Some(domains) if counts.occupied() < domains => Progress { occupied: 0, fewest: 0 },
            _ => Progress { occupied: counts.occupied(), fewest: domains.map_or(0, |domains| counts.fewest(domains)) },
        }
    }
}
