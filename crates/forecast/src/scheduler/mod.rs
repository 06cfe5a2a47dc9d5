//! Schedules the replacement pods with kube-scheduler's default filters, all competing for the same room. Each filter
//! narrows a set of nodes, so no pod is tried against one node after another.

mod candidate_nodes;
mod counts;
mod daemons;
mod inter_pod;
mod node_filters;
mod preemption;
mod queue;
mod reasons;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

pub(crate) use self::candidate_nodes::Tier;
use self::candidate_nodes::{CandidateNodes, Selection};
use self::daemons::Daemons;
use self::inter_pod::{Constraint, InterPodFilters};
use self::node_filters::{FeasibleNodes, NodeFilters};
use self::queue::SchedulingQueue;
use crate::Snapshot;
use crate::estimate::Bound;
use crate::index::{NodeSet, Room};
use crate::provisioning::Limits;
use crate::resources::{Amounts, ResourceIndex};
use crate::simulated_cluster::{DrainingNode, NodeOutcome, SimulatedCluster};
use crate::snapshot::{Pod, Template};

/// By node position: the pods that stay on each node that is edited or drained.
pub(crate) type RemainingPods<'a> = BTreeMap<usize, Vec<&'a Pod>>;

/// An evicted pod's replacement, or a running pod that is checked for whether it could be rescheduled.
pub(crate) struct PendingPod<'a> {
    pub pod: &'a Pod,
    /// The position in the snapshot of the node that the pod runs on now.
    pub origin: usize,
    pub bound_to: Option<usize>,
    template: &'a Template,
    feasible: FeasibleNodes<'a>,
    requests: Cow<'a, Amounts>,
}

/// Why a pod is unschedulable for now. Pods with equal reasons become schedulable together.
#[derive(PartialEq, Eq, Hash)]
struct WaitReason<'a> {
    template: usize,
    /// The queries that pick the pod.
    matching: &'a [usize],
    cause: Cause,
}

#[derive(PartialEq, Eq, Hash)]
enum Cause {
    /// The pod's constraint at this position fails in this topology domain.
    Constraint(usize, Option<usize>),
    /// None of these nodes accepts a pod with these requests.
    NoCandidate(Selection, Amounts),
}

enum Attempt {
    Fits(usize),
    /// The pod may fit once one of these counters has progressed.
    Waits(Cause, Vec<usize>),
    Fails,
}

pub(crate) struct Scheduler<'a> {
    snapshot: &'a Snapshot,
    cluster: &'a SimulatedCluster<'a>,
    remaining: &'a RemainingPods<'a>,
    candidates: CandidateNodes<'a>,
    room: Room<'a>,
    inter_pod: InterPodFilters<'a>,
    node_filters: NodeFilters<'a>,
    daemons: Daemons<'a>,
    limits: Limits<'a>,
    /// The cluster's nodes and their room before any pod is placed.
    initial: (NodeSet, Room<'a>),
    initial_scale_up_nodes: NodeSet,
    /// By set of nodes and resource: the most that any node has free, before and after all pods are placed.
    most_free: HashMap<(Selection, ResourceIndex), [i64; 2]>,
}

impl PendingPod<'_> {
    /// Whether any node passes the pod's selectors and tolerations, and can reach its volumes.
    pub(crate) fn has_candidates(&self) -> bool {
        self.feasible.has_candidates
    }
}

impl<'a> Scheduler<'a> {
    pub(crate) fn new(
        snapshot: &'a Snapshot,
        cluster: &'a SimulatedCluster<'a>,
        remaining: &'a RemainingPods<'a>,
    ) -> Self {
        let (candidates, room) = (CandidateNodes::new(snapshot, cluster), Room::new(snapshot.live_room()));
        let mut this = Self {
            snapshot,
            cluster,
            remaining,
            inter_pod: InterPodFilters::new(snapshot),
            node_filters: NodeFilters::new(snapshot, &candidates),
            daemons: Daemons::of(snapshot, candidates.new_ids().filter_map(|node_id| candidates.new_node(node_id))),
            limits: Limits::new(snapshot, &cluster.provisioners),
            initial: (candidates.present.clone(), room.clone()),
            initial_scale_up_nodes: candidates.scale_up_nodes.clone(),
            most_free: HashMap::new(),
            candidates,
            room,
        };
        for (&node_id, pods) in remaining {
            this.add_initial_pods(node_id, pods);
        }
        for node_id in this.candidates.new_ids() {
            this.start_daemons(node_id);
        }
        for draining in &cluster.draining {
            if let DrainingNode::Old(node_id, _) = *draining {
                let daemons = snapshot.pods_on(node_id).filter(|pod| snapshot.is_part_of_node(pod));
                daemons.for_each(|pod| this.inter_pod.add(pod, node_id));
            }
        }
        this.initial.1 = this.room.clone();
        this
    }

    /// `origin` is the position of the pod's node. Create all pending pods before placing any.
    pub(crate) fn pending_pod(&mut self, pod: &'a Pod, origin: usize) -> PendingPod<'a> {
        let (template, requests) = (&self.snapshot.templates[pod.template], self.snapshot.requests_of(pod));
        PendingPod {
            pod,
            origin,
            bound_to: None,
            template,
            feasible: self.node_filters.of(&mut self.candidates, pod),
            requests,
        }
    }

    /// Gives a node the pods that it has before scheduling starts.
    fn add_initial_pods(&mut self, node_id: usize, pods: &[&Pod]) {
        let node = self.candidates.node(node_id);
        let mut free = self.snapshot.room_of(node);
        for pod in pods {
            free.subtract(&self.snapshot.requests_of(pod));
            if self.candidates.scale_up_nodes.contains(node_id) {
                self.inter_pod.reserve_ports(pod, node_id);
            } else {
                self.inter_pod.add(pod, node_id);
            }
        }
        self.room.set(node_id, node, free);
    }

    fn start_daemons(&mut self, node_id: usize) {
        if let Some(new) = self.candidates.new_node(node_id) {
            self.add_initial_pods(node_id, &self.daemons.on(new));
        }
    }

    /// Binds every pod that can be scheduled.
    pub(crate) fn place_all(&mut self, pending_pods: &mut [PendingPod<'a>]) {
        // Within a priority, the real order is arbitrary. Placing small and unconstrained pods first is the order most
        // likely to leave a pod out, so whatever fits here will very likely fit in the real cluster.
        let order =
            pending_pods.iter().enumerate().filter(|(_, pending)| pending.has_candidates()).map(|(number, it)| {
                (Reverse((it.template.priority, it.feasible.nodes)), it.requests.sort_key(), it.origin, number)
            });
        let mut order: Vec<_> = order.collect();
        order.sort_unstable();
        let mut waiting = order.into_iter().map(|(.., number)| number).collect();
        for tier in Tier::OPEN {
            if !self.candidates.in_tier(tier).is_empty() {
                // A node's successor takes its pods first, as it would in a rolling upgrade.
                self.place_each(pending_pods, &mut waiting, |this, pending| this.try_successor(pending, tier));
                self.place_each(pending_pods, &mut waiting, |this, pending| this.try_all(pending, tier));
            }
        }
    }

    /// `waiting` are positions in `pending_pods`.
    fn place_each(
        &mut self,
        pending_pods: &mut [PendingPod<'a>],
        waiting: &mut Vec<usize>,
        attempt: impl Fn(&mut Self, &PendingPod<'a>) -> Attempt,
    ) {
        let pod_sets = self.snapshot.pod_sets();
        let mut queue = SchedulingQueue::of(waiting.len());
        while let Some(position) = queue.next() {
            let pending = &mut pending_pods[waiting[position]];
            match attempt(self, pending) {
                Attempt::Fits(node_id) => {
                    let started = self.bind(pending, node_id);
                    for pod_set in started.iter().chain([&pending.pod]).flat_map(|pod| pod_sets.matching(pod)) {
                        queue.wake(*pod_set, |counter| self.inter_pod.progress(&mut self.candidates, counter));
                    }
                }
                Attempt::Waits(cause, counters) => {
                    let counters = counters.into_iter().map(|counter| {
                        (
                            self.inter_pod.pod_set_of(counter),
                            counter,
                            self.inter_pod.progress(&mut self.candidates, counter),
                        )
                    });
                    let (template, matching) = (pending.pod.template, pod_sets.matching(pending.pod));
                    queue.wait(WaitReason { template, matching, cause }, counters);
                }
                Attempt::Fails => {}
            }
        }
        waiting.retain(|number| pending_pods[*number].bound_to.is_none());
    }

    /// Binds the pod to the node. If that takes a scale-up, returns the DaemonSet pods that start with the node.
    fn bind(&mut self, pending: &mut PendingPod<'a>, node_id: usize) -> Vec<&'a Pod> {
        let mut started = Vec::new();
        let cost = self.cost_at(pending, node_id);
        cost.iter().for_each(|(provisioner, cost)| self.limits.charge(*provisioner, cost));
        if let Some(new) =
            self.candidates.new_node(node_id).filter(|_| self.candidates.scale_up_nodes.contains(node_id))
        {
            if cost.is_none() {
                self.limits.charge_cluster(&new.node);
            }
            started = self.daemons.on(new).to_vec();
            self.candidates.grow(node_id).into_iter().for_each(|next| self.start_daemons(next));
        }
        let mut free = self.room.free(node_id).clone();
        free.subtract(&pending.requests);
        self.room.set(node_id, self.candidates.node(node_id), free);
        started.iter().chain([&pending.pod]).for_each(|pod| self.inter_pod.add(pod, node_id));
        pending.bound_to = Some(node_id);
        started
    }

    /// The node's provisioner, and how much of its limits the pod would use there. `None` for any other node.
    fn cost_at(&self, pending: &PendingPod, node_id: usize) -> Option<(usize, Amounts)> {
        let new = self.candidates.new_node(node_id)?;
        let claim = new.node_claim()?;
        let mut used = self.snapshot.room_of(&new.node);
        used.subtract(self.room.free(node_id));
        Some((
            claim.provisioner,
            self.limits.cost(claim, &used, !self.candidates.scale_up_nodes.contains(node_id), &pending.requests)?,
        ))
    }

    /// Whether the node's provisioner would create it for this pod. True for a node with no provisioner.
    fn is_provided(&self, pending: &PendingPod, node_id: usize) -> bool {
        let Some(claim) = self.candidates.new_node(node_id).and_then(|new| new.node_claim()) else { return true };
        (self.cluster.bound == Bound::Most
            || claim.is_sure_for(self.snapshot, pending.pod, self.candidates.node(node_id)))
            && self.cost_at(pending, node_id).is_some_and(|(provisioner, cost)| self.limits.allow(provisioner, &cost))
    }

    fn constraints(&mut self, pending: &PendingPod<'a>) -> Vec<Constraint<'a>> {
        self.inter_pod.constraints(&mut self.candidates, &mut self.node_filters, pending.pod)
    }

    /// Tries the node that replaces the pod's node, or the pod's own node if that stays.
    fn try_successor(&mut self, pending: &PendingPod<'a>, tier: Tier) -> Attempt {
        let home = match self.cluster.nodes.get(&pending.origin) {
            Some(NodeOutcome::Removed { successor: Some(successor), .. }) => {
                self.candidates.new_ids().start + successor
            }
            Some(NodeOutcome::Removed { successor: None, .. }) => return Attempt::Fails,
            _ => pending.origin,
        };
        if self.candidates.tier(home) > tier
            || !self.candidates.selected(pending.feasible.set).contains(home)
            || !self.room.free(home).covers(&pending.requests)
        {
            return Attempt::Fails;
        }
        let constraints = self.constraints(pending);
        match constraints.iter().enumerate().find(|(_, constraint)| !self.inter_pod.meets(constraint, home)) {
            None => Attempt::Fits(home),
            Some((position, constraint)) if constraint.may_be_met_later() => Attempt::Waits(
                Cause::Constraint(position, self.inter_pod.domain(constraint, home)),
                vec![constraint.counter],
            ),
            Some(_) => Attempt::Fails,
        }
    }

    fn try_all(&mut self, pending: &PendingPod<'a>, tier: Tier) -> Attempt {
        let constraints = self.constraints(pending);
        if let Some(node_id) = self.find(pending, &constraints, tier) {
            return Attempt::Fits(node_id);
        }
        let counters: Vec<_> = constraints
            .iter()
            .filter(|constraint| constraint.may_be_met_later())
            .map(|constraint| constraint.counter)
            .collect();
        if counters.is_empty() {
            return Attempt::Fails;
        }
        Attempt::Waits(Cause::NoCandidate(pending.feasible.set, pending.requests.clone().into_owned()), counters)
    }

    /// The emptiest feasible node of the most certain tier, else one that an autoscaler would add.
    fn find(&mut self, pending: &PendingPod, constraints: &[Constraint], last_tier: Tier) -> Option<usize> {
        let mut allowed = NodeSet::clone(&self.candidates.selected(pending.feasible.set));
        constraints.iter().for_each(|constraint| self.inter_pod.keep_meeting(constraint, &mut allowed));
        let tiers =
            Tier::OPEN.into_iter().filter(|tier| *tier <= last_tier).map(|tier| (tier, self.candidates.in_tier(tier)));
        for (tier, members) in tiers.clone().filter(|(_, members)| members.intersects(&allowed)) {
            let mut candidates = allowed.intersection(members);
            candidates.intersect(&self.candidates.present);
            // A provisioner fills each node before it makes the next.
            let found = if tier == Tier::Provisioned {
                self.room.keep_fitting(&mut candidates, &pending.requests);
                candidates.iter().find(|node_id| self.is_provided(pending, *node_id))
            } else {
                self.room.emptiest_fitting(candidates, &pending.requests)
            };
            if found.is_some() {
                return found;
            }
        }
        allowed.intersect(&self.candidates.scale_up_nodes);
        if allowed.is_empty() {
            return None;
        }
        self.room.keep_fitting(&mut allowed, &pending.requests);
        let first_of = |members| allowed.intersection(members).iter().find(|it| self.is_provided(pending, *it));
        tiers.filter_map(|(_, members)| first_of(members)).min()
    }

    /// The tier of the node that the pod is bound to, if it is bound.
    pub(crate) fn tier_of(&self, pending: &PendingPod) -> Option<Tier> {
        pending.bound_to.map(|node_id| self.candidates.tier(node_id))
    }

    /// Why a pod that keeps running would find no place if it alone were restarted. `None` if it would find one.
    pub(crate) fn why_no_restart(&mut self, pending: &PendingPod<'a>, changed: &str) -> Option<String> {
        self.inter_pod.remove(pending.pod, pending.origin);
        let constraints = self.constraints(pending);
        let is_stuck = self.find(pending, &constraints, Tier::Doubtful).is_none();
        let reason = is_stuck.then(|| self.why_unplaced(pending, changed));
        self.inter_pod.add(pending.pod, pending.origin);
        reason
    }
}
