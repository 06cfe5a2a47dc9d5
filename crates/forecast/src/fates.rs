//! The forecast: who is evicted, who finds a place, and what that makes of each pod.

use std::collections::HashMap;

use crate::aftermath::{Aftermath, Outlook, Residents, Stage};
use crate::budgets::Budgets;
use crate::impact::{Impact, impact};
use crate::labels::Text;
use crate::scheduler::{Scheduler, Seeker};
use crate::snapshot::{Distinct, Pod, State};
use crate::{Change, Controller, Drain, Fate, Forecast, Kind, Method, PodFate, Pools, Snapshot, outages};

pub(crate) struct Verdict<'s> {
    pub pod: &'s Pod,
    pub eviction: Option<Drain>,
    pub fate: Fate,
    /// Its replacement cannot run until the drain is over.
    pub is_late: bool,
    /// Its replacement may be put on a node that evicts it again.
    may_bounce: bool,
    reason: String,
}

impl<'s> Verdict<'s> {
    fn new(pod: &'s Pod, eviction: Option<Drain>, fate: Fate, reason: String) -> Self {
        Self { pod, eviction, fate, is_late: false, may_bounce: false, reason }
    }

    /// Whether it will not be Ready again before the drain ends.
    pub fn stays_away(&self) -> bool {
        self.is_late || matches!(self.fate, Fate::Stranded | Fate::Lost)
    }
}

/// What becomes of each pod if all of `changes` are made together.
pub fn forecast(snapshot: &Snapshot, pools: &Pools, changes: &[Change]) -> Forecast {
    if changes.contains(&Change::DeleteCluster) {
        return report(snapshot, everything_goes(snapshot), Budgets::default(), Vec::new());
    }
    let residents = Residents::of(snapshot);
    let changed = match changes {
        [Change::EditNode { .. } | Change::DrainNode(_)] => "this node has",
        [_] => "this pool has",
        _ => "the changed nodes have",
    };
    let aftermath = |stage| Aftermath::of(snapshot, &residents, pools, changes, stage);
    let judge = |aftermath: &Aftermath| verdicts(snapshot, &residents, aftermath, changed);

    let at_the_end = aftermath(Stage::Final);
    let (mut verdicts, mut notes) = (judge(&at_the_end), at_the_end.notes.clone());
    if changes.iter().any(|change| matches!(change, Change::UpdatePool { method: Method::Rotate { .. }, .. })) {
        let transit = aftermath(Stage::Transit);
        keep_the_worse(&mut verdicts, judge(&transit));
        keep_the_worse(&mut verdicts, judge(&at_the_end.while_draining(&transit)));
    }

    let evicts = verdicts.iter().any(|verdict| verdict.eviction.is_some());
    if evicts && !snapshot.has(Kind::Budgets) {
        notes.push("Disruption budgets could not be listed, so none is judged.".to_owned());
    }
    if pools.pools.is_empty() && verdicts.iter().any(|it| matches!(it.fate, Fate::Stranded | Fate::AtRisk)) {
        notes.push("Nodes that an autoscaler might add are not counted.".to_owned());
    }
    let budgets = Budgets::judge(snapshot, &verdicts);
    report(snapshot, verdicts, budgets, notes)
}

/// Gives each pod the fate that it has during one of a rotation's two drains, if that is worse.
fn keep_the_worse<'s>(verdicts: &mut [Verdict<'s>], meanwhile: Vec<Verdict<'s>>) {
    let key = |pod: &Pod| (pod.workload, pod.name.clone());
    let mut meanwhile: HashMap<_, _> = meanwhile.into_iter().map(|it| (key(it.pod), it)).collect();
    for verdict in verdicts {
        if let Some(worse) = meanwhile.remove(&key(verdict.pod)).filter(|other| other.fate < verdict.fate) {
            *verdict = Verdict { reason: format!("until the rotation ends, {}", worse.reason), ..worse };
        }
    }
}

fn everything_goes(snapshot: &Snapshot) -> Vec<Verdict<'_>> {
    let running = snapshot.pods.iter().filter(|pod| pod.state != State::Terminating && !snapshot.is_part_of_node(pod));
    let reason = || "goes with the cluster".to_owned();
    running.map(|pod| Verdict::new(pod, Some(Drain::IgnoresBudgets), Fate::Lost, reason())).collect()
}

fn verdicts<'s>(
    snapshot: &'s Snapshot,
    residents: &Residents<'s>,
    aftermath: &Aftermath,
    changed: &str,
) -> Vec<Verdict<'s>> {
    let mut verdicts = Vec::new();
    let mut staying = vec![Vec::new(); snapshot.nodes.len()];
    let (mut evicted, mut unwelcome) = (Vec::new(), Vec::new());
    for (position, outlook) in aftermath.nodes.iter().enumerate() {
        for &pod in &residents.pods[position] {
            let impact = impact(snapshot, pod, position, aftermath);
            let eviction = impact.and_then(Impact::eviction);
            if eviction.is_none() && matches!(outlook, Outlook::Stays(_)) {
                staying[position].push(pod);
            }
            let Some(impact) = impact else { continue };
            match foregone(snapshot, pod, impact, outlook) {
                Some((fate, reason)) => verdicts.push(Verdict::new(pod, eviction, fate, reason)),
                None if eviction.is_some() => evicted.push((pod, position, impact)),
                None => unwelcome.push((pod, position, impact)),
            }
        }
    }
    if evicted.is_empty() && unwelcome.is_empty() {
        return verdicts;
    }

    let seeking: Vec<_> = evicted.iter().chain(&unwelcome).map(|(pod, position, _)| (*pod, *position)).collect();
    let (mut scheduler, mut seekers) = Scheduler::new(snapshot, aftermath, &residents.pods, &staying, &seeking);
    let (movers, stayers) = seekers.split_at_mut(evicted.len());
    scheduler.place_all(movers);

    for (seeker, &(pod, _, impact)) in movers.iter().zip(&evicted) {
        let (fate, mut reason) = fate_of_replacement(snapshot, &mut scheduler, seeker, changed);
        if let Impact::Tainted(_, seconds @ 1..) = impact {
            reason = format!("evicted after {seconds} s; {reason}");
        }
        let (is_late, may_bounce) = (scheduler.is_placed_late(seeker), scheduler.may_bounce(seeker));
        verdicts.push(Verdict { pod, eviction: impact.eviction(), fate, is_late, may_bounce, reason });
    }
    for (seeker, &(pod, ..)) in stayers.iter_mut().zip(&unwelcome) {
        if !scheduler.could_restart(seeker) {
            let reason = scheduler.why_unplaced(seeker, changed);
            verdicts.push(Verdict::new(pod, None, Fate::AtRisk, reason));
        }
    }
    verdicts
}

/// The fate of a pod for which the scheduler will never be asked to choose a node.
fn foregone(snapshot: &Snapshot, pod: &Pod, impact: Impact, outlook: &Outlook) -> Option<(Fate, String)> {
    let template = &snapshot.templates[pod.template];
    let barred_by = || match outlook {
        Outlook::Stays(node) => snapshot.node_rules[template.node_rules].tolerations.barred_by(&node.taints),
        Outlook::Goes { .. } => None,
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
        (Controller::None, Impact::Unwelcome) => return None,
        (Controller::None, _) => (Fate::Lost, "has no controller to recreate it".to_owned()),
        (_, Impact::Drained(_)) if template.names_its_node && matches!(outlook, Outlook::Stays(_)) => (
            Fate::Uncertain,
            format!("is tied to {} by nodeName, and comes back to it", snapshot.node_names[pod.node_name]),
        ),
        (_, _) if template.names_its_node => {
            let fate = if impact.eviction().is_some() { Fate::Stranded } else { Fate::AtRisk };
            (fate, format!("is tied to {} by nodeName", snapshot.node_names[pod.node_name]))
        }
        _ => return None,
    })
}

fn fate_of_replacement(
    snapshot: &Snapshot,
    scheduler: &mut Scheduler,
    seeker: &Seeker,
    changed: &str,
) -> (Fate, String) {
    // What is not modelled can only rule out more nodes, unless it is the scheduler itself.
    let may_fit = scheduler.has_candidates(seeker) || snapshot.templates[seeker.pod.template].has_own_scheduler;
    if let Some(reason) = unmodelled(snapshot, seeker.pod).filter(|_| may_fit) {
        return (Fate::Uncertain, reason);
    }
    let placed = seeker.place.map(|site| scheduler.fate_at(seeker, site));
    if !matches!(placed, Some((Fate::Moves | Fate::Uncertain, _))) && scheduler.could_preempt(seeker) {
        return (Fate::Uncertain, "has no free room, and may preempt pods of lower priority".to_owned());
    }
    let Some(placed) = placed else { return (Fate::Stranded, scheduler.why_unplaced(seeker, changed)) };
    match &snapshot.workloads[seeker.pod.workload].controller {
        Controller::Other(kind) => (Fate::Uncertain, format!("would fit, if its {kind} recreates it")),
        _ if snapshot.volumes_of(seeker.pod).any(|volume| volume.is_none()) => {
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

fn report(snapshot: &Snapshot, verdicts: Vec<Verdict>, budgets: Budgets, notes: Vec<String>) -> Forecast {
    let outages = outages::of(snapshot, &verdicts, &budgets);
    let mut sizes = vec![0; snapshot.workloads.items.len()];
    snapshot.pods.iter().filter(|pod| pod.state != State::Terminating).for_each(|pod| sizes[pod.workload] += 1);
    let mut reasons = Distinct::<Text>::default();
    let pods = verdicts.into_iter().map(|Verdict { pod, fate, reason, is_late, may_bounce, .. }| {
        let (workload, reason) = (&snapshot.workloads[pod.workload], reasons.add(reason.into()));
        PodFate {
            namespace: workload.namespace.clone(),
            name: pod.name.clone(),
            node: snapshot.node_names[pod.node_name].clone(),
            fate,
            reason: reasons[reason].clone(),
            workload: workload.name.clone(),
            workload_size: sizes[pod.workload],
            merely_moves: fate == Fate::Moves && !is_late && !may_bounce,
        }
    });
    let mut pods: Vec<_> = pods.collect();
    pods.sort_by(|a, b| (a.fate, &a.namespace, &a.name).cmp(&(b.fate, &b.namespace, &b.name)));
    Forecast { pods, budgets: budgets.affected, outages, notes }
}
