//! A reference scheduler with no index and no cache: it tries each pod on each node, and recounts every time.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::labels::{HOSTNAME, Labels, NodeSelector};
use crate::new_node::{NewNode, RoomSource};
use crate::resources::Amounts;
use crate::scheduler::{RemainingPods, Tier};
use crate::simulated_cluster::{DrainingNode, NodeOutcome, SimulatedCluster};
use crate::snapshot::{Node, NodeRules, Pod, PodQuery, Spread, State, Template};
use crate::{Controller, Snapshot};

#[derive(Clone)]
struct Candidate<'a> {
    node: &'a Node,
    new: Option<&'a NewNode>,
    /// `None` for a node that has gone.
    tier: Option<Tier>,
    /// The pool of a node that an autoscaler has yet to add.
    scale_up_of: Option<usize>,
    pods: Vec<&'a Pod>,
    /// How many of `pods` were on the node before scheduling began.
    initial_pods: usize,
}

/// The filter that keeps a pod off a node that it is eligible for.
#[derive(Clone, Copy, Debug)]
enum Filter {
    Room,
    Port,
    Affinity,
    AntiAffinity,
    Spread,
}

/// A topology domain: a label's value. New nodes share a placeholder hostname, so that comes with their number.
type Domain<'a> = (&'a str, Option<usize>);

/// A filter, the key that it goes by, the number of pods in each domain, and the numbers that it allows.
type DomainConstraint<'a> = (Filter, &'a str, HashMap<Domain<'a>, i64>, std::ops::RangeInclusive<i64>);

pub(super) struct PlainScheduler<'a> {
    snapshot: &'a Snapshot,
    cluster: &'a SimulatedCluster<'a>,
    candidates: Vec<Candidate<'a>>,
    headroom: Vec<usize>,
    /// The kinds of thing that happened, with repeats.
    pub events: Vec<String>,
}

fn may_match(selector: &NodeSelector, node: &Node) -> bool {
    selector.terms.iter().any(|term| {
        term.labels.iter().all(|it| it.matches(&node.labels) || node.has_unknown_label(&it.key))
            && term.name.iter().all(|it| it.accepts(Some(&node.name)))
    })
}

impl<'a> PlainScheduler<'a> {
    pub(super) fn new(
        snapshot: &'a Snapshot,
        cluster: &'a SimulatedCluster<'a>,
        remaining: &RemainingPods<'a>,
    ) -> Self {
        let headroom = cluster.headroom.iter().map(|pool| pool.nodes).collect();
        let mut this = Self { snapshot, cluster, candidates: Vec::new(), headroom, events: Vec::new() };
        for (position, node) in snapshot.nodes.iter().enumerate() {
            let all = snapshot.pods.iter().filter(|pod| snapshot.node_names[pod.node_name] == node.name);
            let draining = cluster.draining.iter().find_map(|draining| match draining {
                DrainingNode::Old(at, node) if *at == position => Some(node),
                _ => None,
            });
            let (node, tier, pods): (_, _, Vec<_>) = match (cluster.nodes.get(&position), draining) {
                (_, Some(node)) => {
                    (node, Some(Tier::Draining), all.filter(|it| snapshot.is_part_of_node(it)).collect())
                }
                (None, _) => (node, Some(Tier::Ready), all.collect()),
                (Some(NodeOutcome::Removed { .. }), _) => (node, None, Vec::new()),
                (Some(NodeOutcome::Edited(it) | NodeOutcome::Drained(it)), _) => {
                    (it, Some(Tier::Ready), remaining[&position].clone())
                }
            };
            this.candidates.push(Candidate {
                node,
                new: None,
                tier,
                scale_up_of: None,
                initial_pods: pods.len(),
                pods,
            });
        }
        for added in &cluster.added {
            this.add(&added.new, &added.new.node, if added.late { Tier::Late } else { Tier::Ready }, None);
        }
        for (pool, headroom) in cluster.headroom.iter().enumerate() {
            headroom.template_nodes.iter().for_each(|new| this.add(new, &new.node, Tier::Autoscaled, Some(pool)));
        }
        for draining in &cluster.draining {
            if let DrainingNode::Temporary(new, node) = draining {
                this.add(new, node, Tier::Draining, None);
            }
        }
        this
    }

    fn add(&mut self, new: &'a NewNode, node: &'a Node, tier: Tier, scale_up_of: Option<usize>) {
        let is_daemon = |pod: &&Pod| self.snapshot.workloads[pod.workload].controller == Controller::DaemonSet;
        let mut pods: Vec<_> = self.snapshot.pods.iter().filter(is_daemon).collect();
        pods.sort_by_key(|pod| (pod.workload, self.snapshot.node_position(&self.snapshot.node_names[pod.node_name])));
        pods.dedup_by_key(|pod| pod.workload);
        pods.retain(|pod| self.is_selected(pod, &new.node) && self.is_tolerated(pod, &new.node));
        let tier = Some(if matches!(new.source, RoomSource::Unknown(_)) { tier.max(Tier::Doubtful) } else { tier });
        self.candidates.push(Candidate { node, new: Some(new), tier, scale_up_of, initial_pods: pods.len(), pods });
    }

    fn template(&self, pod: &Pod) -> &'a Template {
        &self.snapshot.templates[pod.template]
    }

    fn node_rules(&self, pod: &Pod) -> &'a NodeRules {
        &self.snapshot.node_rules[self.template(pod).node_rules]
    }

    fn is_selected(&self, pod: &Pod, node: &Node) -> bool {
        self.snapshot.selectors_of(pod).all(|selector| selector.matches(&node.name, &node.labels))
    }

    fn is_tolerated(&self, pod: &Pod, node: &Node) -> bool {
        self.node_rules(pod).tolerations.barred_by(&node.taints).is_none()
    }

    fn is_eligible(&self, pod: &Pod, Candidate { node, tier, .. }: &Candidate) -> bool {
        let NodeRules { tolerations, selectors } = self.node_rules(pod);
        tier.is_some_and(|tier| tier != Tier::Draining)
            && selectors.iter().chain(self.snapshot.volume_affinity_of(pod)).all(|selector| may_match(selector, node))
            && (!node.cordoned || tolerations.tolerate_cordon())
            && self.is_tolerated(pod, node)
            && tolerations.evicted_by(&node.taints).is_none()
    }

    fn free(&self, candidate: &Candidate) -> Amounts {
        let mut free = self.snapshot.room_of(candidate.node);
        candidate.pods.iter().for_each(|pod| free.subtract(&self.snapshot.requests_of(pod)));
        free
    }

    fn present(&self) -> impl Iterator<Item = (usize, &Candidate<'a>)> {
        self.candidates
            .iter()
            .enumerate()
            .filter(|(_, candidate)| candidate.tier.is_some() && candidate.scale_up_of.is_none())
    }

    fn domain(&self, candidate: usize, key: &str) -> Option<Domain<'a>> {
        let Candidate { node, new, .. } = self.candidates[candidate];
        Some((node.labels.get(key)?, (new.is_some() && key == HOSTNAME).then_some(candidate)))
    }

    fn picks(&self, query: &PodQuery, pod: &Pod) -> bool {
        let (identity, none) = (&self.snapshot.identities[pod.identity], Labels::default());
        let namespace = || self.snapshot.namespaces.get(&identity.namespace).unwrap_or(&none);
        (query.namespaces.contains(&identity.namespace)
            || query.namespace_selector.iter().any(|it| it.matches(namespace())))
            && query.selector.iter().any(|selector| selector.matches(&identity.labels))
    }

    /// The domains of the nodes `within`, each with its number of pods that are `counted`.
    fn count(
        &self,
        key: &str,
        within: impl Fn(&Candidate) -> bool,
        counted: impl Fn(&Pod) -> bool,
    ) -> HashMap<Domain<'a>, i64> {
        let mut counts = HashMap::new();
        for (number, candidate) in self.present().filter(|(_, candidate)| within(candidate)) {
            if let Some(domain) = self.domain(number, key) {
                *counts.entry(domain).or_default() += candidate.pods.iter().filter(|pod| counted(pod)).count() as i64;
            }
        }
        counts
    }

    fn is_in_scope(&self, pod: &Pod, spread: &Spread, candidate: &Candidate) -> bool {
        let (is_selected, is_tolerated) =
            (self.is_selected(pod, candidate.node), self.is_tolerated(pod, candidate.node));
        self.template(pod).spread.iter().all(|any| candidate.node.labels.get(&any.term.topology_key).is_some())
            && (is_selected || !spread.honours_affinity)
            && (is_tolerated || !spread.honours_taints)
            && !(candidate.tier == Some(Tier::Draining) && is_selected && is_tolerated)
    }

    fn rules(&self, pod: &Pod) -> Vec<DomainConstraint<'a>> {
        let (template, mut rules) = (self.template(pod), Vec::<DomainConstraint>::new());
        let is_companion = |other: &Pod| template.affinity.iter().all(|term| self.picks(&term.pods, other));
        for key in template.affinity.iter().map(|term| &*term.topology_key) {
            rules.push((Filter::Affinity, key, self.count(key, |_| true, is_companion), 1..=i64::MAX));
        }
        if is_companion(pod) && rules.iter().all(|(_, _, counts, _)| counts.values().all(|count| *count == 0)) {
            rules.iter_mut().for_each(|(.., allowed)| *allowed = 0..=i64::MAX);
        }
        for term in &template.anti_affinity {
            let counts = self.count(&term.topology_key, |_| true, |other| self.picks(&term.pods, other));
            rules.push((Filter::AntiAffinity, &term.topology_key, counts, 0..=0));
        }
        for (number, theirs) in self.snapshot.templates.items.iter().enumerate() {
            for term in theirs.anti_affinity.iter().filter(|term| self.picks(&term.pods, pod)) {
                let counts = self.count(&term.topology_key, |_| true, |other| other.template == number);
                rules.push((Filter::AntiAffinity, &term.topology_key, counts, 0..=0));
            }
        }
        for spread in &template.spread {
            let is_counted = |other: &Pod| other.state != State::Terminating && self.picks(&spread.term.pods, other);
            let counts =
                self.count(&spread.term.topology_key, |candidate| self.is_in_scope(pod, spread, candidate), is_counted);
            let fewest = counts.values().copied().min().filter(|_| counts.len() >= spread.min_domains as usize);
            let most = fewest.unwrap_or(0) + i64::from(spread.max_skew) - i64::from(is_counted(pod));
            rules.push((Filter::Spread, &spread.term.topology_key, counts, 0..=most));
        }
        rules
    }

    fn failed_filter(&self, pod: &Pod, rules: &[DomainConstraint], number: usize) -> Option<Filter> {
        let candidate = &self.candidates[number];
        let mut used = candidate.pods.iter().flat_map(|other| &self.template(other).host_ports);
        let is_broken = |(filter, key, counts, allowed): &&DomainConstraint| match self.domain(number, key) {
            Some(domain) => !allowed.contains(counts.get(&domain).unwrap_or(&0)),
            None => !matches!(filter, Filter::AntiAffinity),
        };
        if !self.free(candidate).covers(&self.snapshot.requests_of(pod)) {
            Some(Filter::Room)
        } else if used.any(|used| self.template(pod).host_ports.iter().any(|wanted| wanted.conflicts_with(used))) {
            Some(Filter::Port)
        } else {
            rules.iter().find(is_broken).map(|(filter, ..)| *filter)
        }
    }

    /// The best of `candidates` for the pod.
    fn find(&mut self, pod: &Pod, candidates: impl Iterator<Item = usize>, tier: Tier) -> Option<usize> {
        let is_open = |candidate: &Candidate| {
            candidate.tier <= Some(tier) && candidate.scale_up_of.is_none_or(|it| self.headroom[it] > 0)
        };
        let mut candidates: Vec<_> = candidates
            .filter(|it| is_open(&self.candidates[*it]) && self.is_eligible(pod, &self.candidates[*it]))
            .collect();
        candidates.sort_by_cached_key(|number| match &self.candidates[*number] {
            Candidate { scale_up_of: Some(_), .. } => (Some(Tier::Draining), Reverse(0), false),
            candidate => {
                (candidate.tier, Reverse(candidate.node.emptiness(&self.free(candidate))), candidate.new.is_none())
            }
        });
        let best = *candidates.first()?;
        let rules = self.rules(pod);
        let refused = self.failed_filter(pod, &rules, best);
        self.events.extend(refused.map(|filter| format!("the best node is refused for {filter:?}")));
        candidates.into_iter().find(|candidate| self.failed_filter(pod, &rules, *candidate).is_none())
    }

    /// Each pod comes with its node's position. Returns the nodes that they are bound to.
    pub(super) fn place_all(&mut self, pods: &[(&'a Pod, usize)]) -> Vec<Option<usize>> {
        let mut order: Vec<_> = (0..pods.len()).collect();
        order.sort_by_cached_key(|number| {
            let (pod, origin) = pods[*number];
            let choice = self.present().filter(|(_, candidate)| self.is_eligible(pod, candidate)).count();
            (Reverse((self.template(pod).priority, choice)), self.snapshot.requests_of(pod), origin)
        });
        let mut places = vec![None; pods.len()];
        for (tier, only_successor) in Tier::OPEN.into_iter().flat_map(|tier| [(tier, true), (tier, false)]) {
            for round in 0.. {
                let waiting = order.len();
                order.retain(|&number| {
                    let (pod, origin) = pods[number];
                    places[number] = match only_successor {
                        true => self.find(pod, self.successor(origin).into_iter(), tier),
                        false => self.find(pod, 0..self.candidates.len(), tier),
                    };
                    let Some(candidate) = places[number] else { return true };
                    self.bind(pod, candidate);
                    self.events.push(format!("placed in tier {tier:?}"));
                    let whereabouts = if only_successor { "on its successor" } else { "anywhere" };
                    self.events.extend((round > 0).then(|| format!("placed in a later round, {whereabouts}")));
                    false
                });
                if order.len() == waiting {
                    break;
                }
            }
        }
        places
    }

    fn successor(&self, origin: usize) -> Option<usize> {
        match self.cluster.nodes[&origin] {
            NodeOutcome::Removed { successor, .. } => Some(self.snapshot.nodes.len() + successor?),
            _ => Some(origin),
        }
    }

    fn bind(&mut self, pod: &'a Pod, candidate: usize) {
        if let Some(pool) = self.candidates[candidate].scale_up_of {
            self.headroom[pool] -= 1;
            let next = (self.headroom[pool] > 0).then(|| self.candidates[candidate].clone());
            self.candidates.extend(next);
            self.candidates[candidate].scale_up_of = None;
        }
        self.candidates[candidate].pods.push(pod);
    }

    pub(super) fn could_restart(&mut self, pod: &'a Pod, origin: usize) -> bool {
        let before = self.candidates[origin].pods.clone();
        self.candidates[origin].pods.retain(|other| !std::ptr::eq(*other, pod));
        let found = self.find(pod, 0..self.candidates.len(), Tier::Doubtful);
        self.candidates[origin].pods = before;
        found.is_some()
    }

    pub(super) fn could_preempt(&self, pod: &Pod) -> bool {
        let template = self.template(pod);
        self.candidates.iter().filter(|candidate| candidate.new.is_none() && self.is_eligible(pod, candidate)).any(
            |candidate| {
                let initial_pods = candidate.pods[..candidate.initial_pods].iter().map(|other| self.template(other));
                let victims: Vec<_> = initial_pods.filter(|other| other.priority < template.priority).collect();
                let mut room = self.free(candidate);
                victims.iter().for_each(|victim| room.add(&victim.requests));
                template.preempts && !victims.is_empty() && room.covers(&template.requests)
            },
        )
    }
}
