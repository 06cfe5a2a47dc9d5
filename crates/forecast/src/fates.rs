//! The entry point: finds the evicted pods, schedules their replacements, and gives each pod its fate.

use std::collections::{HashMap, HashSet};

use crate::impact::{Impact, impact};
use crate::labels::Text;
use crate::passes::{Passes, has_no_place};
use crate::scheduler::{PendingPod, RemainingPods, Scheduler, Tier};
use crate::simulated_cluster::{NodeOutcome, RotationPhase, SimulatedCluster};
use crate::snapshot::{Pod, State};
use crate::{
    BudgetFate, ClusterChange, Controller, DrainMode, Fate, Forecast, Kind, Method, PodFate, Pools, Snapshot, budgets,
    outages,
};

pub(crate) struct PodOutcome<'s> {
    pub pod: &'s Pod,
    pub eviction: Option<DrainMode>,
    pub fate: Fate,
    /// The pod's replacement cannot run until the drain is over.
    pub is_late: bool,
    /// The pod's replacement may land on a node that evicts it again.
    may_be_evicted_again: bool,
    reason: String,
}

impl<'s> PodOutcome<'s> {
    fn new(pod: &'s Pod, eviction: Option<DrainMode>, fate: Fate, reason: String) -> Self {
        Self { pod, eviction, fate, is_late: false, may_be_evicted_again: false, reason }
    }

    /// Whether the pod will have no Ready replacement before the drain ends.
    pub(crate) fn stays_down(&self) -> bool {
        self.is_late || matches!(self.fate, Fate::Stranded | Fate::Lost)
    }
}

/// What becomes of each pod if all of `changes` are made together.
pub fn forecast(snapshot: &Snapshot, pools: &Pools, changes: &[ClusterChange]) -> Forecast {
    if changes.contains(&ClusterChange::DeleteCluster) {
        return report(snapshot, all_pods_lost(snapshot), Vec::new(), Vec::new());
    }
    let changed = match changes {
        [ClusterChange::EditNode { .. } | ClusterChange::DrainNode(_)] => "this node has",
        [_] => "this pool has",
        _ => "the changed nodes have",
    };
    let simulate = |phase, bound| SimulatedCluster::of(snapshot, pools, changes, phase, bound);
    let mut passes = Passes::new(snapshot, pools, changed);

    let mut outcomes = passes.within_margin(|bound| simulate(RotationPhase::Final, bound));
    let mut notes = std::mem::take(&mut passes.notes);
    if changes.iter().any(|change| matches!(change, ClusterChange::UpdatePool { method: Method::Rotate { .. }, .. })) {
        keep_the_worse(&mut outcomes, passes.within_margin(|bound| simulate(RotationPhase::Temporary, bound)));
        let moving_back =
            |bound| simulate(RotationPhase::Final, bound).while_draining(&simulate(RotationPhase::Temporary, bound));
        keep_the_worse(&mut outcomes, passes.within_margin(moving_back));
    }

    let lacks_budgets = !snapshot.has(Kind::Budgets) && outcomes.iter().any(|outcome| outcome.eviction.is_some());
    if lacks_budgets {
        notes.push("Disruption budgets could not be listed, so none was checked.".to_owned());
    }
    if outcomes.iter().any(has_no_place) {
        notes.extend(passes.uncounted_nodes());
    }
    let budgets = budgets::affected(snapshot, &outcomes);
    Forecast { lacks_budgets, ..report(snapshot, outcomes, budgets, notes) }
}

/// Gives each pod the fate that it has during one of a rotation's two drains, if that is worse.
fn keep_the_worse<'s>(outcomes: &mut [PodOutcome<'s>], meanwhile: Vec<PodOutcome<'s>>) {
    let key = |pod: &Pod| std::ptr::from_ref(pod);
    let mut meanwhile: HashMap<_, _> = meanwhile.into_iter().map(|it| (key(it.pod), it)).collect();
    for outcome in outcomes {
        if let Some(worse) = meanwhile.remove(&key(outcome.pod)).filter(|other| other.fate < outcome.fate) {
            *outcome = PodOutcome { reason: format!("until the rotation ends, {}", worse.reason), ..worse };
        }
    }
}

fn all_pods_lost(snapshot: &Snapshot) -> Vec<PodOutcome<'_>> {
    let running = snapshot.pods.iter().filter(|pod| pod.state != State::Terminating && !snapshot.is_part_of_node(pod));
    let reason = || "goes with the cluster".to_owned();
    running.map(|pod| PodOutcome::new(pod, Some(DrainMode::IgnoresBudgets), Fate::Lost, reason())).collect()
}

/// The pods of the nodes that the changes touch.
#[derive(Default)]
pub(crate) struct AffectedPods<'s, 'a> {
    /// The outcomes that are decided without the scheduler.
    pub decided: Vec<PodOutcome<'s>>,
    pub remaining: RemainingPods<'s>,
    /// Each with its node's position.
    pub evicted: Vec<(&'s Pod, usize, Impact<'a>)>,
    pub mismatched: Vec<(&'s Pod, usize)>,
}

impl<'s, 'a> AffectedPods<'s, 'a> {
    pub(crate) fn by(snapshot: &'s Snapshot, cluster: &'a SimulatedCluster) -> Self {
        let mut this = Self::default();
        for (&position, node_outcome) in &cluster.nodes {
            let mut remaining = Vec::new();
            for pod in snapshot.pods_on(position) {
                let impact = impact(snapshot, pod, &snapshot.nodes[position], node_outcome);
                let eviction = impact.and_then(Impact::eviction);
                remaining.extend(eviction.is_none().then_some(pod));
                let Some(impact) = impact else { continue };
                match fate_without_scheduling(snapshot, pod, impact, node_outcome) {
                    Some((fate, reason)) => this.decided.push(PodOutcome::new(pod, eviction, fate, reason)),
                    None if eviction.is_some() => this.evicted.push((pod, position, impact)),
                    None => this.mismatched.push((pod, position)),
                }
            }
            if !matches!(node_outcome, NodeOutcome::Removed { .. }) {
                this.remaining.insert(position, remaining);
            }
        }
        // The snapshot's order keeps similar pods together, which is good for the CPU's cache.
        this.evicted.sort_unstable_by_key(|(pod, ..)| std::ptr::from_ref(*pod));
        this.mismatched.sort_unstable_by_key(|(pod, _)| std::ptr::from_ref(*pod));
        this
    }
}

pub(crate) fn pod_outcomes<'s>(
    snapshot: &'s Snapshot,
    cluster: &SimulatedCluster,
    changed: &str,
) -> Vec<PodOutcome<'s>> {
    let AffectedPods { decided: mut outcomes, remaining, evicted, mismatched } = AffectedPods::by(snapshot, cluster);
    if evicted.is_empty() && mismatched.is_empty() {
        return outcomes;
    }
    let mut scheduler = Scheduler::new(snapshot, cluster, &remaining);
    let mut replacements: Vec<_> = evicted.iter().map(|(pod, origin, _)| scheduler.pending_pod(pod, *origin)).collect();
    let restarts: Vec<_> = mismatched.iter().map(|(pod, origin)| scheduler.pending_pod(pod, *origin)).collect();
    scheduler.place_all(&mut replacements);

    let lacks_room: Vec<_> = replacements
        .iter()
        .map(|it| matches!(scheduler.tier_of(it), None | Some(Tier::Autoscaled | Tier::Provisioned)))
        .collect();
    let without_room: Vec<_> =
        replacements.iter().zip(&lacks_room).filter(|(_, lacks)| **lacks).map(|(it, _)| it).collect();
    let mut preempting = scheduler.could_preempt(&without_room).into_iter();
    for ((pending, &(pod, _, impact)), lacks_room) in replacements.iter().zip(&evicted).zip(lacks_room) {
        let could_preempt = lacks_room && preempting.next() == Some(true);
        let (fate, mut reason) = fate_of_replacement(snapshot, &mut scheduler, pending, could_preempt, changed);
        if let Impact::Tainted(_, seconds @ 1..) = impact {
            reason = format!("evicted after {seconds} s; {reason}");
        }
        let (is_late, may_be_evicted_again) =
            (scheduler.tier_of(pending) == Some(Tier::Late), pending.may_be_evicted_again());
        outcomes.push(PodOutcome { pod, eviction: impact.eviction(), fate, is_late, may_be_evicted_again, reason });
    }
    for (pending, &(pod, _)) in restarts.iter().zip(&mismatched) {
        let reason = scheduler.why_no_restart(pending, changed);
        outcomes.extend(reason.map(|reason| PodOutcome::new(pod, None, Fate::AtRisk, reason)));
    }
    outcomes
}

/// The fate of a pod for which the scheduler will never be asked to choose a node.
fn fate_without_scheduling(
    snapshot: &Snapshot,
    pod: &Pod,
    impact: Impact,
    node_outcome: &NodeOutcome,
) -> Option<(Fate, String)> {
    let template = &snapshot.templates[pod.template];
    let barred_by = || match node_outcome {
        NodeOutcome::Edited(node) | NodeOutcome::Drained(node) => {
            snapshot.node_rules[template.node_rules].tolerations.barred_by(&node.taints)
        }
        NodeOutcome::Removed { .. } => None,
    };
    Some(match (&snapshot.workloads[pod.workload].controller, impact) {
        (_, Impact::Drained(drain)) if snapshot.awaited_by(pod, drain).is_some() => {
            (Fate::Uncertain, "is not evicted, and must finish within `drain_timeout`".to_owned())
        }
        (_, Impact::Deselected) => (Fate::Lost, "its DaemonSet no longer selects the node".to_owned()),
        (Controller::DaemonSet, _) => match (barred_by(), impact) {
            (None, Impact::Tainted(taint, seconds)) => {
                (Fate::Stranded, format!("its DaemonSet puts it back, and {taint} evicts it again every {seconds} s"))
            }
            (taint, _) => {
                let fate = if impact.eviction().is_some() { Fate::Lost } else { Fate::AtRisk };
                (fate, format!("its DaemonSet does not tolerate {}", taint?))
            }
        },
        (Controller::Kubelet, _) => (Fate::Uncertain, "is a static pod, which the kubelet may keep running".to_owned()),
        (Controller::None, Impact::Mismatched) => return None,
        (Controller::None, _) => (Fate::Lost, "has no controller to recreate it".to_owned()),
        (_, Impact::Drained(_)) if template.sets_node_name && matches!(node_outcome, NodeOutcome::Drained(_)) => (
            Fate::Uncertain,
            format!("is tied to {} by nodeName, and comes back to it", snapshot.node_names[pod.node_name]),
        ),
        (_, _) if template.sets_node_name => {
            let fate = if impact.eviction().is_some() { Fate::Stranded } else { Fate::AtRisk };
            (fate, format!("is tied to {} by nodeName", snapshot.node_names[pod.node_name]))
        }
        _ => return None,
    })
}

fn fate_of_replacement<'a>(
    snapshot: &Snapshot,
    scheduler: &mut Scheduler<'a>,
    pending: &PendingPod<'a>,
    could_preempt: bool,
    changed: &str,
) -> (Fate, String) {
    // An unmodelled constraint can only rule out more nodes. A custom scheduler is the exception.
    let may_fit = pending.has_candidates() || snapshot.templates[pending.pod.template].has_own_scheduler;
    if let Some(reason) = unmodelled(snapshot, pending.pod).filter(|_| may_fit) {
        return (Fate::Uncertain, reason);
    }
    let placed = pending.bound_to.map(|candidate| scheduler.fate_at(pending, candidate));
    if !matches!(placed, Some((Fate::Moves | Fate::Uncertain, _))) && could_preempt {
        return (Fate::Uncertain, "has no free room, and may preempt pods of lower priority".to_owned());
    }
    let Some(placed) = placed else { return (Fate::Stranded, scheduler.why_unplaced(pending, changed)) };
    match &snapshot.workloads[pending.pod.workload].controller {
        Controller::Other(kind) => (Fate::Uncertain, format!("would fit, if its {kind} recreates it")),
        _ if snapshot.volumes_of(pending.pod).any(|volume| volume.is_none()) => {
            (Fate::Uncertain, "has a volume that could not be read".to_owned())
        }
        _ => placed,
    }
}

fn unmodelled(snapshot: &Snapshot, pod: &Pod) -> Option<String> {
    let template = &snapshot.templates[pod.template];
    let selectors = template.affinity.iter().chain(&template.anti_affinity).flat_map(|it| &it.pods.namespace_selector);
    if !snapshot.has(Kind::Namespaces) && selectors.into_iter().any(|selector| !selector.0.is_empty()) {
        return Some("its affinity selects namespaces, which could not be listed".to_owned());
    }
    template.unmodelled.as_deref().map(str::to_owned)
}

fn report(
    snapshot: &Snapshot,
    mut outcomes: Vec<PodOutcome>,
    budgets: Vec<BudgetFate>,
    notes: Vec<String>,
) -> Forecast {
    // The API server lists pods by namespace and name, so this cheap sort does most of the later sort's work.
    outcomes.sort_unstable_by_key(|outcome| (outcome.fate, std::ptr::from_ref(outcome.pod)));
    let outages = outages::of(snapshot, &outcomes);
    let mut reasons = HashSet::<Text>::new();
    let pods = outcomes.into_iter().map(|PodOutcome { pod, fate, reason, is_late, may_be_evicted_again, .. }| {
        let workload = &snapshot.workloads[pod.workload];
        let reason = reasons.get(&*reason).cloned().unwrap_or_else(|| {
            let reason = Text::from(reason);
            reasons.insert(reason.clone());
            reason
        });
        PodFate {
            namespace: workload.namespace.clone(),
            name: pod.name.clone(),
            node: snapshot.node_names[pod.node_name].clone(),
            fate,
            reason,
            workload: workload.name.clone(),
            workload_number: pod.workload,
            workload_size: snapshot.coverage().workloads[pod.workload].pods,
            is_late,
            merely_moves: fate == Fate::Moves && !is_late && !may_be_evicted_again,
        }
    });
    let mut pods: Vec<_> = pods.collect();
    pods.sort_by(|a, b| (a.fate, &a.namespace, &a.name).cmp(&(b.fate, &b.namespace, &b.name)));
    Forecast { pods, budgets, outages, notes, lacks_budgets: false }
}
