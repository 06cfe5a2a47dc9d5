//! Says where a pod found a place, or why it found none.

use super::inter_pod::ConstraintKind;
use super::node_filters::Rejection;
use super::{PendingPod, Scheduler, Tier};
use crate::estimate::Bound;
use crate::new_node::RoomSource;
use crate::resources::{Amounts, PODS, ResourceIndex, WHOLE};
use crate::snapshot::PodTerm;
use crate::{Fate, NodeSelector};

const NO_AUTOSCALER: &str = "no cluster-autoscaler is known to be there to grow it";

fn pods_of(term: &PodTerm) -> String {
    match &term.pods.selector {
        Some(selector) if !selector.0.is_empty() => format!("pods with {selector}"),
        _ => "other pods".to_owned(),
    }
}

impl PendingPod<'_> {
    pub(crate) fn may_be_evicted_again(&self) -> bool {
        matches!(self.feasible.nearest_miss, Some(Rejection::EvictsAgain(..)))
    }
}

impl<'a> Scheduler<'a> {
    pub(crate) fn fate_at(&self, pending: &PendingPod, node_id: usize) -> (Fate, String) {
        let new = self.candidates.new_node(node_id);
        let pool = new.map_or("", |new| &new.pool);
        let mut selected = self.snapshot.selectors_of(pending.pod).flat_map(NodeSelector::keys);
        if let Some(key) = selected.find(|key| self.candidates.node(node_id).has_unknown_label(key)) {
            return (Fate::Uncertain, format!("selects {key}, whose value on new nodes of {pool} is not known"));
        }
        if let Some(key) = self.topology_of(pending).find(|key| self.candidates.node(node_id).has_unknown_label(key)) {
            return (Fate::Uncertain, format!("depends on {key}, whose value on new nodes of {pool} is not known"));
        }
        let (fate, mut reason) = match self.candidates.tier(node_id) {
            Tier::Ready if new.is_none() => (Fate::Moves, "fits on another node".to_owned()),
            Tier::Ready => (Fate::Moves, format!("fits on a new node of {pool}")),
            Tier::Late => (Fate::Moves, new.map_or("", |new| &new.downtime).to_owned()),
            Tier::Autoscaled => (Fate::Scales, format!("fits once {pool} grows")),
            Tier::Provisioned => (Fate::Scales, format!("fits once {pool} adds a node")),
            Tier::Doubtful | Tier::Draining => match new.map(|new| &new.source) {
                Some(RoomSource::Unknown(reason)) => (Fate::Uncertain, reason.to_string()),
                _ => (Fate::Uncertain, format!("fits only if {pool} grows, and {NO_AUTOSCALER}")),
            },
        };
        // A place from the pass with the most room is reported only if the pass with the least found none.
        if self.cluster.bound == Bound::Most && fate != Fate::Uncertain {
            reason = self.why_in_doubt(pending, node_id);
        }
        if let Some(Rejection::EvictsAgain(taint, seconds)) = pending.feasible.nearest_miss {
            reason += &format!(", but may be put on a node with {taint} and evicted again every {seconds} s");
        }
        (fate, reason)
    }

    /// The node label keys that the pod's volumes, affinity, anti-affinity and topology spread depend on.
    fn topology_of<'p>(&'p self, pending: &'p PendingPod) -> impl Iterator<Item = &'p str> {
        let template = &self.snapshot.templates[pending.pod.template];
        let spread = template.spread.iter().map(|spread| &spread.term);
        let terms = template.affinity.iter().chain(&template.anti_affinity).chain(spread);
        let volumes = self.snapshot.volume_affinity_of(pending.pod).flat_map(NodeSelector::keys);
        volumes.chain(terms.map(|term| &*term.topology_key))
    }

    fn why_in_doubt(&self, pending: &PendingPod, node_id: usize) -> String {
        match self.candidates.new_node(node_id).map(|new| (&new.source, &new.pool, &new.node.allocatable)) {
            Some((RoomSource::Estimate { machine, least }, pool, most)) => {
                let is_unknown = |(it, amount): &(ResourceIndex, i64)| {
                    *amount > least.get(*it) && (least.get(*it) < WHOLE || most.get(*it) == i64::MAX)
                };
                match pending.requests.iter().find(is_unknown) {
                    Some((resource, amount)) => {
                        let needed = self.snapshot.resources.describe(resource, amount);
                        format!("needs room for {needed}, which new {machine} nodes of {pool} are not known to have")
                    }
                    None => format!("fits on new nodes of {pool} only within the margin of the estimate for {machine}"),
                }
            }
            Some((RoomSource::Provisioner(claim), name, _)) => {
                let has_limits = self.cluster.provisioners[claim.provisioner].has_limits();
                let within = if has_limits { " within its limits" } else { "" };
                format!("fits only if {name} can make a node that suits it{within}, which is not known")
            }
            _ => "has a place only if other pods fit on new nodes, whose room is not known exactly".to_owned(),
        }
    }

    /// `changed` is the changed nodes and a verb: "this pool has".
    pub(crate) fn why_unplaced(&mut self, pending: &PendingPod<'a>, changed: &str) -> String {
        if !pending.has_candidates() {
            return self.why_infeasible(pending, changed);
        }
        match self.last_failed_constraint(pending) {
            None => {
                self.why_no_provisioning(pending).unwrap_or_else(|| self.why_no_room(pending) + &self.estimate(pending))
            }
            Some(ConstraintKind::Port(port)) => format!("host port {port} is taken on every node with room"),
            Some(ConstraintKind::Affinity(term)) => {
                format!("must share a {} with {}, and no node with room does", term.topology_key, pods_of(term))
            }
            Some(ConstraintKind::AntiAffinity(term)) => {
                format!("must not share a {} with {}, and the nodes with room do", term.topology_key, pods_of(term))
            }
            Some(ConstraintKind::ExistingPodAntiAffinity) => {
                "other pods' anti-affinity keeps it off the nodes with room".to_owned()
            }
            Some(ConstraintKind::Spread(spread)) => {
                let counts_barred =
                    !spread.honours_taints && matches!(pending.feasible.nearest_miss, Some(Rejection::Taint(_)));
                let hint = if counts_barred { "; tainted nodes count unless nodeTaintsPolicy is Honor" } else { "" };
                format!("its spread over {} would pass maxSkew {}{hint}", spread.term.topology_key, spread.max_skew)
            }
        }
    }

    /// For a pod that passes every filter on a provisioner's node: only a limit can then leave it unscheduled.
    fn why_no_provisioning(&mut self, pending: &PendingPod) -> Option<String> {
        let mut candidates =
            self.candidates.selected(pending.feasible.set).intersection(self.candidates.in_tier(Tier::Provisioned));
        candidates.first()?;
        self.room.keep_fitting(&mut candidates, &pending.requests);
        let name = &self.candidates.new_node(candidates.first()?)?.pool;
        Some(format!("needs a new node, and {name} would pass its limits"))
    }

    /// A clause to add if the room of a node that the pod may use is estimated.
    fn estimate(&mut self, pending: &PendingPod) -> String {
        let node_id = self.candidates.selected(pending.feasible.set).intersection(&self.candidates.estimated).first();
        match node_id.and_then(|node_id| self.candidates.new_node(node_id)).map(|new| &new.source) {
            Some(RoomSource::Estimate { machine, .. }) => format!("; the room of a new {machine} node is estimated"),
            _ => String::new(),
        }
    }

    /// The constraint that rejects the last of the nodes that have room. `None` if no node has room.
    fn last_failed_constraint(&mut self, pending: &PendingPod<'a>) -> Option<ConstraintKind<'a>> {
        let mut candidates = self.candidates.present.clone();
        candidates.unite(&self.candidates.scale_up_nodes);
        candidates.intersect(&self.candidates.selected(pending.feasible.set));
        self.room.keep_fitting(&mut candidates, &pending.requests);
        if candidates.is_empty() {
            return None;
        }
        self.constraints(pending).into_iter().find_map(|constraint| {
            self.inter_pod.keep_meeting(&constraint, &mut candidates);
            candidates.is_empty().then_some(constraint.kind)
        })
    }

    fn why_infeasible(&self, pending: &PendingPod, changed: &str) -> String {
        let (feasible, volume_affinity) =
            (pending.feasible, self.snapshot.volume_affinity_of(pending.pod).collect::<Vec<_>>());
        let selectors = &self.snapshot.node_rules[pending.template.node_rules].selectors;
        let needs = selectors.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ");
        let home = &self.snapshot.nodes[pending.origin];
        let home_matched = selectors.iter().all(|selector| selector.matches(&home.name, &home.labels));
        let nodes = if needs.is_empty() { "every other node".to_owned() } else { format!("every node with {needs}") };
        match feasible.nearest_miss {
            None => "no node is left".to_owned(),
            Some(Rejection::EvictsAgain(taint, seconds)) => {
                format!("fits only on nodes with {taint}, which evicts it again every {seconds} s")
            }
            Some(Rejection::Volume(position)) => {
                format!("its volume needs {}, which no node that it may use has", volume_affinity[position])
            }
            Some(miss) if !needs.is_empty() && home_matched && !feasible.selects_unchanged => match miss {
                Rejection::Taint(taint) => {
                    format!("needs {needs}, which only {changed}, and does not tolerate {taint}")
                }
                _ => format!("needs {needs}, which only {changed}"),
            },
            Some(Rejection::Selector) => format!("needs {needs}, which no node has"),
            Some(Rejection::Taint(taint)) => {
                let nodes = if volume_affinity.is_empty() { &nodes } else { "every node that its volume can reach" };
                format!("{nodes} has a taint that it does not tolerate, such as {taint}")
            }
            Some(Rejection::Cordon) => "every node that it may use is cordoned".to_owned(),
        }
    }

    /// The most that a node which the pod may use had free at first, and has now that all pods are placed.
    fn most_free(&mut self, pending: &PendingPod, resource: ResourceIndex) -> [i64; 2] {
        *self.most_free.entry((pending.feasible.set, resource)).or_insert_with(|| {
            let feasible = self.candidates.selected(pending.feasible.set);
            let initial = (&self.initial.0, &self.initial_scale_up_nodes, &self.initial.1);
            [initial, (&self.candidates.present, &self.candidates.scale_up_nodes, &self.room)].map(
                |(present, scale_up_nodes, room)| {
                    let mut candidates = present.clone();
                    candidates.unite(scale_up_nodes);
                    room.most_free(feasible.intersection(&candidates), resource)
                },
            )
        })
    }

    fn why_no_room(&mut self, pending: &PendingPod) -> String {
        let (mut initial, mut left) = (Amounts::default(), Amounts::default());
        for (resource, _) in pending.requests.iter() {
            let [before, after] = self.most_free(pending, resource);
            initial.set(resource, before);
            left.set(resource, after);
        }
        let competed = initial.covers(&pending.requests) && initial != left;
        let room = if competed { left } else { initial };
        let mut lacking: Vec<_> = pending.requests.iter().filter(|(it, amount)| *amount > room.get(*it)).collect();
        if lacking.is_empty() {
            // Each resource is free somewhere, but not all on one node.
            lacking.extend(pending.requests.iter().filter(|(resource, _)| *resource != PODS));
        }
        let lacking: Vec<_> =
            lacking.iter().map(|(it, amount)| self.snapshot.resources.describe(*it, *amount)).collect();
        let after = if competed { " once the other evicted pods are placed" } else { "" };
        format!("no node that it may use has room for {}{after}", lacking.join(" and "))
    }
}
