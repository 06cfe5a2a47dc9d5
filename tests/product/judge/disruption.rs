//! The disruptions under test: how each is described to the forecast, and how it is carried out on the Nodes.

use std::collections::{BTreeMap, BTreeSet};

use poolwright_forecast::{CloudLabel, ClusterChange, DrainMode, Method, NodeUpdate, Pool};
use poolwright_model::{Taint, TaintEffect};
use poolwright_testkit::{Result, ensure};
use serde_json::json;

use super::cluster::{Cluster, Pod};
use super::generate::{Case, HOST, Node, PROVISIONING, TARGET, ZONE, ZONES};
use super::rotation;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Disruption {
    TaintPoolNoExecute,
    TaintNodeNoExecute,
    TaintPoolNoSchedule,
    UnlabelPool,
    DeletePool,
    RecreatePool,
    RotatePool(NewShape),
    ShrinkPool,
    /// The pool leaves the first of the zones.
    DropZone,
}

/// How a rotated pool differs from what it was.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NewShape {
    Same,
    Label,
    Taint,
    /// The pool declares a startup taint both before and after, which no live node still has.
    StartupTaint,
    CloudLabel,
    /// The pool shrinks to one node, while the temporary pool has the old size.
    OneNode,
}

impl Disruption {
    /// Any twenty seeds in a row cover every disruption.
    pub(super) fn for_seed(seed: u64) -> Self {
        use Disruption::*;
        use NewShape::*;
        let edits = [
            TaintPoolNoExecute,
            TaintPoolNoSchedule,
            TaintNodeNoExecute,
            TaintPoolNoExecute,
            TaintPoolNoSchedule,
            UnlabelPool,
        ];
        let removals = [DeletePool, RecreatePool, ShrinkPool, DropZone];
        let rotations = [Same, Label, Taint, StartupTaint, CloudLabel, OneNode].map(RotatePool);
        let disruptions = [&edits[..], &removals, &removals, &rotations].concat();
        disruptions[seed as usize % disruptions.len()]
    }

    /// The heading that the disruption's score is counted under.
    pub(super) fn family(self) -> &'static str {
        match self {
            Self::TaintPoolNoExecute | Self::TaintNodeNoExecute | Self::TaintPoolNoSchedule | Self::UnlabelPool => {
                "taints and labels"
            }
            Self::DeletePool | Self::RecreatePool => "deletions and recreations",
            Self::RotatePool(_) => "rotations",
            Self::ShrinkPool | Self::DropZone => "shrinks",
        }
    }

    pub(super) fn removes_nodes(self) -> bool {
        !matches!(
            self,
            Self::TaintPoolNoExecute | Self::TaintNodeNoExecute | Self::TaintPoolNoSchedule | Self::UnlabelPool
        )
    }

    pub(super) fn rotates(self) -> bool {
        matches!(self, Self::RotatePool(_))
    }
}

/// What a disruption did to the pods.
#[derive(Debug, Default)]
pub(super) struct Outcome {
    /// The pods at the end.
    pub pods: Vec<Pod>,
    /// By workload: the most pods without a node at any point where the cluster had settled.
    pub stranded: BTreeMap<String, usize>,
    /// The workloads that had pods scheduled midway, on a set of nodes that the forecast does not simulate.
    pub placed_midway: BTreeSet<String>,
}

impl Outcome {
    /// Records settled pods. A pod whose `nodeName` names a node in `gone` counts as stranded, although it is bound.
    pub(super) fn record(&mut self, pods: Vec<Pod>, gone: &[&Node]) {
        let unplaced: Vec<_> = pods.iter().filter(|pod| pod.is_unschedulable || pod.is_on(gone)).collect();
        for pod in &unplaced {
            let most = self.stranded.entry(pod.app.clone()).or_default();
            *most = unplaced.iter().filter(|other| other.app == pod.app).count().max(*most);
        }
        self.pods = pods;
    }
}

pub(super) fn new_taints(case: &Case) -> Vec<Taint> {
    let effects: &[TaintEffect] = match case.disruption {
        Disruption::TaintPoolNoExecute | Disruption::TaintNodeNoExecute | Disruption::RotatePool(NewShape::Taint) => {
            if case.has_brief_tolerations {
                &[TaintEffect::NoExecute, TaintEffect::NoSchedule]
            } else {
                &[TaintEffect::NoExecute]
            }
        }
        Disruption::TaintPoolNoSchedule => &[TaintEffect::NoSchedule],
        _ => &[],
    };
    effects.iter().map(|&effect| Taint { key: "new".into(), value: "yes".into(), effect }).collect()
}

/// How many nodes a shrink removes: half, but no more than have pods to move. The forecast does not show which empty
/// node it assumes to go, and that choice matters once any pod is evicted.
fn surplus(case: &Case, pods: &[Pod]) -> usize {
    let targets = case.targets();
    let busy = targets.iter().filter(|node| pods.iter().any(|pod| case.is_movable(&pod.app) && pod.is_on(&[node])));
    busy.count().clamp(1, targets.len().div_ceil(2))
}

pub(super) fn change(case: &Case, pods: &[Pod]) -> ClusterChange {
    let targets = case.targets();
    let mut before = Pool { name: Some(TARGET.into()), nodes: Some(targets.len() as u32), ..Pool::default() };
    before.shape.labels.insert("disk".into(), "ssd".into());
    let mut after = before.clone();
    after.shape.taints = new_taints(case);
    match case.disruption {
        Disruption::UnlabelPool => after.shape.labels.clear(),
        Disruption::RecreatePool | Disruption::RotatePool(NewShape::Label) => {
            after.shape.labels.insert("disk".into(), "hdd".into());
        }
        Disruption::RotatePool(NewShape::StartupTaint) => {
            before.shape.taints.push(rotation::startup_taint());
            after.shape.taints.push(rotation::startup_taint());
        }
        Disruption::RotatePool(NewShape::CloudLabel) => {
            for (pool, value) in [(&mut before, "spot"), (&mut after, "standard")] {
                pool.shape.cloud_domains = &["cloud.example"];
                pool.shape.cloud_labels.insert(PROVISIONING, CloudLabel::Is(value.into()));
            }
        }
        Disruption::RotatePool(NewShape::OneNode) => after.nodes = Some(1),
        Disruption::ShrinkPool => after.nodes = Some((targets.len() - surplus(case, pods)) as u32),
        Disruption::DropZone => {
            let zones: BTreeSet<_> = targets.iter().map(|node| node.labels[ZONE].clone()).collect();
            before.shape.zones = zones.iter().cloned().collect();
            after.shape.zones = zones.into_iter().filter(|zone| zone != ZONES[0]).collect();
            after.nodes = Some(targets.iter().filter(|node| node.labels[ZONE] != ZONES[0]).count() as u32);
        }
        _ => {}
    }
    let (method, drain) = match case.disruption {
        Disruption::DeletePool => {
            return ClusterChange::DeletePool { name: TARGET.into(), drain: DrainMode::HonoursBudgets };
        }
        Disruption::TaintNodeNoExecute => {
            return ClusterChange::EditNode {
                node: targets[0].name.clone(),
                edit: NodeUpdate::between(&before.shape, &after.shape),
            };
        }
        Disruption::RecreatePool => (Method::Recreate, DrainMode::HonoursBudgets),
        Disruption::RotatePool(_) => {
            (Method::Rotate { temporary: rotation::TEMPORARY.into() }, DrainMode::HonoursAnnotations)
        }
        _ => (Method::InPlace, DrainMode::HonoursBudgets),
    };
    ClusterChange::UpdatePool { before: before.into(), after: after.into(), method, drain }
}

/// Changes the Nodes as a cloud would, and lets the pods settle. `predicted` are the pods forecast to be evicted.
pub(super) fn carry_out(cluster: &Cluster, case: &Case, before: &[Pod], predicted: &BTreeSet<&str>) -> Result<Outcome> {
    let mut going = case.targets();
    match case.disruption {
        Disruption::RotatePool(shape) => return rotation::rotate(cluster, case, shape),
        Disruption::DeletePool | Disruption::RecreatePool => {}
        Disruption::DropZone => going.retain(|node| node.labels[ZONE] == ZONES[0]),
        Disruption::ShrinkPool => going = nodes_assumed_to_go(case, before, predicted)?,
        _ => going.clear(),
    }
    let pods = match case.disruption.removes_nodes() {
        true => remove_nodes(cluster, case, &going, before)?,
        false => edit_nodes(cluster, case, before, predicted)?,
    };
    let mut outcome = Outcome::default();
    outcome.record(cluster.settle_with_retries(case, pods)?, &going);
    Ok(outcome)
}

/// The cloud may pick any nodes for a shrink, so it is made to pick those whose pods the forecast evicts.
fn nodes_assumed_to_go<'c>(case: &'c Case, pods: &[Pod], predicted: &BTreeSet<&str>) -> Result<Vec<&'c Node>> {
    let mut nodes = case.targets();
    if pods.iter().any(|pod| case.is_movable(&pod.app) && pod.is_on(&nodes)) {
        nodes.retain(|node| pods.iter().any(|pod| predicted.contains(&*pod.name) && pod.is_on(&[node])));
    } else {
        nodes.truncate(1);
    }
    let surplus = surplus(case, pods);
    ensure!(nodes.len() == surplus, "the pool loses {surplus} nodes, but pods of {} are said to go", nodes.len());
    Ok(nodes)
}

fn remove_nodes(cluster: &Cluster, case: &Case, going: &[&Node], before: &[Pod]) -> Result<Vec<Pod>> {
    for node in going {
        cluster.delete(&node.path())?;
        if case.disruption == Disruption::RecreatePool {
            let mut new = Node { name: format!("{}-new", node.name), ..(*node).clone() };
            new.labels.extend([(HOST, new.name.clone()), ("disk", "hdd".into())]);
            cluster.add_node(&new, case.limits_volumes)?;
        }
    }
    cluster.await_scheduler()?;
    before.iter().filter(|pod| pod.is_on(going)).try_for_each(|pod| cluster.delete(&pod.path()))?;
    cluster.settle(case, |_| true)
}

fn edit_nodes(cluster: &Cluster, case: &Case, before: &[Pod], predicted: &BTreeSet<&str>) -> Result<Vec<Pod>> {
    let patch = match case.disruption {
        Disruption::UnlabelPool => json!({"metadata": {"labels": {"disk": null}}}),
        _ => json!({"spec": {"taints": new_taints(case)}}),
    };
    let targets = case.targets();
    targets.iter().try_for_each(|node| cluster.patch(&node.path(), patch.clone()))?;
    cluster.await_scheduler()?;
    let after = cluster.settle(case, |pods| !pods.iter().any(|pod| predicted.contains(&*pod.name)))?;
    // The taint controller can be ahead of the scheduler, which may then have sent a replacement straight back.
    let early: Vec<_> = after.iter().filter(|pod| !pod.is_among(before) && pod.is_on(&targets)).collect();
    if early.is_empty() {
        return Ok(after);
    }
    early.iter().try_for_each(|pod| cluster.delete(&pod.path()))?;
    cluster.settle(case, |_| true)
}
