//! The filters that depend on the node alone: selectors, volumes, taints and cordons.

use std::collections::HashMap;

use poolwright_model::Taint;

use super::candidate_nodes::{CandidateNodes, Selection, Tier};
use crate::index::{IfUnknown, NodeSet, Tolerated};
use crate::labels::NodeSelector;
use crate::snapshot::{NodeRules, Pod, Spread, Template};
use crate::{Snapshot, Tolerations};

/// Everything that the node filters read from a pod. Many pods share one class, so results are cached by class.
#[derive(PartialEq, Eq, Hash)]
struct EquivalenceClass<'a> {
    node_rules: usize,
    volume_affinity: Vec<&'a NodeSelector>,
}

/// Why a filter rejected a node. A later variant is closer to fitting.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rejection<'a> {
    Selector,
    /// By its position among the selectors of the pod's volumes.
    Volume(usize),
    Taint(&'a Taint),
    Cordon,
    /// The scheduler would use the node, and the taint would evict the pod again after this many seconds.
    EvictsAgain(&'a Taint, i64),
}

#[derive(Clone, Copy)]
pub(crate) struct FeasibleNodes<'a> {
    pub set: Selection,
    /// Whether any node passes, even if only one that an autoscaler would add.
    pub has_candidates: bool,
    /// How many of the feasible nodes are in the cluster before any pod is placed.
    pub nodes: usize,
    pub nearest_miss: Option<Rejection<'a>>,
    /// Whether the pod's selectors match any node that the change leaves alone.
    pub selects_unchanged: bool,
}

/// Everything that decides which nodes a topology spread constraint counts.
#[derive(PartialEq, Eq, Hash)]
struct ScopeRules<'a> {
    node_rules: usize,
    topology_keys: Vec<&'a str>,
    honours_affinity: bool,
    honours_taints: bool,
}

/// Runs the node filters, and caches their results.
pub(crate) struct NodeFilters<'a> {
    snapshot: &'a Snapshot,
    /// The candidate nodes of all tiers, before any pod is placed.
    all: NodeSet,
    cordoned: NodeSet,
    unchanged: NodeSet,
    classes: HashMap<EquivalenceClass<'a>, FeasibleNodes<'a>>,
    /// The nodes that pass the taint filter, and the subset that would evict the pod later.
    tolerated: HashMap<&'a Tolerations, [Selection; 2]>,
    scopes: HashMap<ScopeRules<'a>, Selection>,
}

fn selected(candidates: &CandidateNodes, selector: &NodeSelector, unknown: IfUnknown) -> NodeSet {
    let [selected] = candidates.look_up(|node_index| [node_index.selected(selector, unknown)]);
    selected
}

/// Keeps the `candidates` that pass, and returns the first that does not.
fn filter(candidates: &mut NodeSet, passing: &NodeSet) -> Option<usize> {
    let rejected = candidates.difference(passing).first();
    candidates.intersect(passing);
    rejected
}

impl<'a> NodeFilters<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, candidates: &CandidateNodes) -> Self {
        let mut all = candidates.present.clone();
        all.unite(&candidates.scale_up_nodes);
        let [cordoned] = candidates.look_up(|node_index| [node_index.cordoned.clone()]);
        let unchanged = NodeSet::first_n(snapshot.nodes.len()).difference(&candidates.touched);
        let (classes, tolerated, scopes) = Default::default();
        Self { snapshot, all, cordoned, unchanged, classes, tolerated, scopes }
    }

    pub(super) fn of(&mut self, candidates: &mut CandidateNodes<'a>, pod: &'a Pod) -> FeasibleNodes<'a> {
        let volume_affinity = self.snapshot.volume_affinity_of(pod).collect();
        let class = EquivalenceClass { node_rules: self.snapshot.templates[pod.template].node_rules, volume_affinity };
        self.classes.get(&class).copied().unwrap_or_else(|| {
            let feasible = self.run_filters(candidates, &class);
            self.classes.insert(class, feasible);
            feasible
        })
    }

    fn run_filters(&mut self, candidates: &mut CandidateNodes<'a>, class: &EquivalenceClass) -> FeasibleNodes<'a> {
        let NodeRules { tolerations, selectors } = &self.snapshot.node_rules[class.node_rules];
        let mut left = self.all.difference(candidates.in_tier(Tier::Draining));
        let mut rejections = Vec::new();
        for selector in selectors {
            rejections.push(
                filter(&mut left, &selected(candidates, selector, IfUnknown::Matches)).map(|_| Rejection::Selector),
            );
        }
        let selects_unchanged = left.intersects(&self.unchanged);
        for (position, affinity) in class.volume_affinity.iter().enumerate() {
            let rejected = filter(&mut left, &selected(candidates, affinity, IfUnknown::Matches));
            rejections.push(rejected.map(|_| Rejection::Volume(position)));
        }
        if left.intersects(&self.cordoned) && !tolerations.tolerate_cordon() {
            left.subtract(&self.cordoned);
            rejections.push(Some(Rejection::Cordon));
        }
        let [tolerated, evicting] = self.tolerated(candidates, tolerations).map(|it| candidates.selected(it));
        // A node that is tainted for workload separation exists only for another pod, so do not blame its taint.
        let for_others = candidates.separated.difference(&tolerated);
        rejections.push((left.intersects(&for_others) && !selectors.is_empty()).then_some(Rejection::Selector));
        left.subtract(&for_others);
        let barred =
            filter(&mut left, &tolerated).and_then(|node_id| tolerations.barred_by(&candidates.node(node_id).taints));
        let second_eviction =
            left.intersection(&evicting).first().and_then(|it| tolerations.evicted_by(&candidates.node(it).taints));
        left.subtract(&evicting);
        rejections.extend([
            barred.map(Rejection::Taint),
            second_eviction.map(|(taint, after)| Rejection::EvictsAgain(taint, after)),
        ]);
        FeasibleNodes {
            has_candidates: !left.is_empty(),
            nodes: left.intersection(&candidates.present).len(),
            set: candidates.select(left),
            nearest_miss: rejections.into_iter().max().flatten(),
            selects_unchanged,
        }
    }

    fn tolerated(&mut self, candidates: &mut CandidateNodes, tolerations: &'a Tolerations) -> [Selection; 2] {
        *self.tolerated.entry(tolerations).or_insert_with(|| {
            let found = candidates.look_up(|node_index| {
                let Tolerated { nodes, evicting } = node_index.tolerated(tolerations);
                [nodes, evicting]
            });
            found.map(|found| candidates.select(found))
        })
    }

    /// The nodes whose pods and domains count for one of a template's topology spread constraints.
    pub(super) fn spread_scope(
        &mut self,
        candidates: &mut CandidateNodes,
        template: &'a Template,
        spread: &Spread,
    ) -> Selection {
        let rules = ScopeRules {
            node_rules: template.node_rules,
            topology_keys: template.spread.iter().map(|any| &*any.term.topology_key).collect(),
            honours_affinity: spread.honours_affinity,
            honours_taints: spread.honours_taints,
        };
        self.scopes.get(&rules).copied().unwrap_or_else(|| {
            let counted = self.counted(candidates, &rules);
            *self.scopes.entry(rules).or_insert(candidates.select(counted))
        })
    }

    fn counted(&mut self, candidates: &mut CandidateNodes, rules: &ScopeRules) -> NodeSet {
        let NodeRules { tolerations, selectors } = &self.snapshot.node_rules[rules.node_rules];
        let mut wanted = self.all.clone();
        selectors.iter().for_each(|selector| wanted.intersect(&selected(candidates, selector, IfUnknown::Stays)));
        let [tolerated, _] = self.tolerated(candidates, tolerations).map(|it| candidates.selected(it));
        // A pod that tolerates the cordon may return to a draining node. It is placed for good only once that node is
        // deleted, so the node does not count.
        let may_come_back = candidates.in_tier(Tier::Draining).intersection(&wanted).intersection(&tolerated);

        let mut counted = self.all.difference(&may_come_back);
        for key in &rules.topology_keys {
            let [labelled] = candidates.look_up(|node_index| [node_index.with_label(key)]);
            counted.intersect(&labelled);
        }
        if rules.honours_affinity {
            counted.intersect(&wanted);
        }
        if rules.honours_taints {
            counted.intersect(&tolerated);
        }
        counted
    }
}
