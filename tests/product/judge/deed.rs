//! The changes that are judged: how each is put to the forecast, and how it is done to the Nodes.

use std::collections::{BTreeMap, BTreeSet};

use poolwright_forecast::{Change, CloudLabel, Drain, Edit, Method, Pool};
use poolwright_model::{Effect, Taint};
use poolwright_testkit::{Result, ensure};
use serde_json::json;

use super::generate::{Case, HOST, Node, PROVISIONING, TARGET, ZONE, ZONES};
use super::rotation;
use super::stage::{Pod, Stage};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deed {
    EvictFromPool,
    EvictFromNode,
    BarPool,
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
pub enum NewShape {
    Same,
    Label,
    Taint,
    /// It declared a start-up taint before as well, so no live node has it.
    StartupTaint,
    CloudLabel,
    /// It is smaller than the temporary pool, which has the old size.
    OneNode,
}

impl Deed {
    /// Any twenty seeds in a row have every deed.
    pub fn for_seed(seed: u64) -> Self {
        use Deed::*;
        use NewShape::*;
        let edits = [EvictFromPool, BarPool, EvictFromNode, EvictFromPool, BarPool, UnlabelPool];
        let removals = [DeletePool, RecreatePool, ShrinkPool, DropZone];
        let rotations = [Same, Label, Taint, StartupTaint, CloudLabel, OneNode].map(RotatePool);
        let deeds = [&edits[..], &removals, &removals, &rotations].concat();
        deeds[seed as usize % deeds.len()]
    }

    /// The heading that it is counted under.
    pub fn family(self) -> &'static str {
        match self {
            Self::EvictFromPool | Self::EvictFromNode | Self::BarPool | Self::UnlabelPool => "taints and labels",
            Self::DeletePool | Self::RecreatePool => "deletions and recreations",
            Self::RotatePool(_) => "rotations",
            Self::ShrinkPool | Self::DropZone => "shrinks",
        }
    }

    pub fn removes_nodes(self) -> bool {
        !matches!(self, Self::EvictFromPool | Self::EvictFromNode | Self::BarPool | Self::UnlabelPool)
    }

    pub fn rotates(self) -> bool {
        matches!(self, Self::RotatePool(_))
    }
}

/// What a deed did to the pods.
#[derive(Debug, Default)]
pub struct Outcome {
    /// As they are at the end.
    pub pods: Vec<Pod>,
    /// By workload: the most pods that were without a node at any one time when all had settled.
    pub stranded: BTreeMap<String, usize>,
    /// The workloads that had pods placed while the cluster had other nodes than the forecast supposes.
    pub placed_in_passing: BTreeSet<String>,
}

impl Outcome {
    /// Takes in pods that have settled. One that names a node which has `gone` is bound to it all the same.
    pub fn record(&mut self, pods: Vec<Pod>, gone: &[&Node]) {
        let homeless: Vec<_> = pods.iter().filter(|pod| pod.is_refused || pod.is_on(gone)).collect();
        for pod in &homeless {
            let most = self.stranded.entry(pod.app.clone()).or_default();
            *most = homeless.iter().filter(|other| other.app == pod.app).count().max(*most);
        }
        self.pods = pods;
    }
}

pub fn new_taints(case: &Case) -> Vec<Taint> {
    let effects: &[Effect] =
        match case.deed {
            Deed::EvictFromPool | Deed::EvictFromNode | Deed::RotatePool(NewShape::Taint) => {
                if case.has_brief_tolerations { &[Effect::NoExecute, Effect::NoSchedule] } else { &[Effect::NoExecute] }
            }
            Deed::BarPool => &[Effect::NoSchedule],
            _ => &[],
        };
    effects.iter().map(|&effect| Taint { key: "new".into(), value: "yes".into(), effect }).collect()
}

/// How many nodes a shrink takes: half of them, but no more than have pods to move. The forecast's pods do not show
/// which idle node it takes to go, and that matters once any pod is evicted.
fn surplus(case: &Case, pods: &[Pod]) -> usize {
    let targets = case.targets();
    let busy = targets.iter().filter(|node| pods.iter().any(|pod| case.is_movable(&pod.app) && pod.is_on(&[node])));
    busy.count().clamp(1, targets.len().div_ceil(2))
}

pub fn change(case: &Case, pods: &[Pod]) -> Change {
    let targets = case.targets();
    let mut before = Pool { name: Some(TARGET.into()), nodes: Some(targets.len() as u32), ..Pool::default() };
    before.shape.labels.insert("disk".into(), "ssd".into());
    let mut after = before.clone();
    after.shape.taints = new_taints(case);
    match case.deed {
        Deed::UnlabelPool => after.shape.labels.clear(),
        Deed::RecreatePool | Deed::RotatePool(NewShape::Label) => {
            after.shape.labels.insert("disk".into(), "hdd".into());
        }
        Deed::RotatePool(NewShape::StartupTaint) => {
            before.shape.taints.push(rotation::startup_taint());
            after.shape.taints.push(rotation::startup_taint());
        }
        Deed::RotatePool(NewShape::CloudLabel) => {
            for (pool, value) in [(&mut before, "spot"), (&mut after, "standard")] {
                pool.shape.cloud_domains = &["cloud.example"];
                pool.shape.cloud_labels.insert(PROVISIONING, CloudLabel::Is(value.into()));
            }
        }
        Deed::RotatePool(NewShape::OneNode) => after.nodes = Some(1),
        Deed::ShrinkPool => after.nodes = Some((targets.len() - surplus(case, pods)) as u32),
        Deed::DropZone => {
            let zones: BTreeSet<_> = targets.iter().map(|node| node.labels[ZONE].clone()).collect();
            before.shape.zones = zones.iter().cloned().collect();
            after.shape.zones = zones.into_iter().filter(|zone| zone != ZONES[0]).collect();
            after.nodes = Some(targets.iter().filter(|node| node.labels[ZONE] != ZONES[0]).count() as u32);
        }
        _ => {}
    }
    let (method, drain) = match case.deed {
        Deed::DeletePool => return Change::DeletePool { name: TARGET.into(), drain: Drain::HonoursBudgets },
        Deed::EvictFromNode => {
            return Change::EditNode {
                node: targets[0].name.clone(),
                edit: Edit::between(&before.shape, &after.shape),
            };
        }
        Deed::RecreatePool => (Method::Recreate, Drain::HonoursBudgets),
        Deed::RotatePool(_) => (Method::Rotate { temporary: rotation::TEMPORARY.into() }, Drain::HonoursAnnotations),
        _ => (Method::InPlace, Drain::HonoursBudgets),
    };
    Change::UpdatePool { before: before.into(), after: after.into(), method, drain }
}

/// Does to the Nodes what a cloud would, and lets the pods settle. `foretold` are the pods said to be evicted.
pub fn carry_out(stage: &Stage, case: &Case, before: &[Pod], foretold: &BTreeSet<&str>) -> Result<Outcome> {
    let mut going = case.targets();
    match case.deed {
        Deed::RotatePool(shape) => return rotation::rotate(stage, case, shape),
        Deed::DeletePool | Deed::RecreatePool => {}
        Deed::DropZone => going.retain(|node| node.labels[ZONE] == ZONES[0]),
        Deed::ShrinkPool => going = nodes_assumed_to_go(case, before, foretold)?,
        _ => going.clear(),
    }
    let pods = match case.deed.removes_nodes() {
        true => remove_nodes(stage, case, &going, before)?,
        false => edit_nodes(stage, case, before, foretold)?,
    };
    let mut outcome = Outcome::default();
    outcome.record(stage.settle_for_good(case, pods)?, &going);
    Ok(outcome)
}

/// The cloud may pick any nodes for a shrink, so it is made to pick those whose pods the forecast evicts.
fn nodes_assumed_to_go<'c>(case: &'c Case, pods: &[Pod], foretold: &BTreeSet<&str>) -> Result<Vec<&'c Node>> {
    let mut nodes = case.targets();
    if pods.iter().any(|pod| case.is_movable(&pod.app) && pod.is_on(&nodes)) {
        nodes.retain(|node| pods.iter().any(|pod| foretold.contains(&*pod.name) && pod.is_on(&[node])));
    } else {
        nodes.truncate(1);
    }
    let surplus = surplus(case, pods);
    ensure!(nodes.len() == surplus, "the pool loses {surplus} nodes, but pods of {} are said to go", nodes.len());
    Ok(nodes)
}

fn remove_nodes(stage: &Stage, case: &Case, going: &[&Node], before: &[Pod]) -> Result<Vec<Pod>> {
    for node in going {
        stage.delete(&node.path())?;
        if case.deed == Deed::RecreatePool {
            let mut new = Node { name: format!("{}-new", node.name), ..(*node).clone() };
            new.labels.extend([(HOST, new.name.clone()), ("disk", "hdd".into())]);
            stage.add_node(&new, case.limits_volumes)?;
        }
    }
    stage.await_scheduler()?;
    before.iter().filter(|pod| pod.is_on(going)).try_for_each(|pod| stage.delete(&pod.path()))?;
    stage.settle(case, |_| true)
}

fn edit_nodes(stage: &Stage, case: &Case, before: &[Pod], foretold: &BTreeSet<&str>) -> Result<Vec<Pod>> {
    let patch = match case.deed {
        Deed::UnlabelPool => json!({"metadata": {"labels": {"disk": null}}}),
        _ => json!({"spec": {"taints": new_taints(case)}}),
    };
    let targets = case.targets();
    targets.iter().try_for_each(|node| stage.patch(&node.path(), patch.clone()))?;
    stage.await_scheduler()?;
    let after = stage.settle(case, |pods| !pods.iter().any(|pod| foretold.contains(&*pod.name)))?;
    // The taint controller can be ahead of the scheduler, which may then have sent a replacement straight back.
    let early: Vec<_> = after.iter().filter(|pod| !pod.is_among(before) && pod.is_on(&targets)).collect();
    if early.is_empty() {
        return Ok(after);
    }
    early.iter().try_for_each(|pod| stage.delete(&pod.path()))?;
    stage.settle(case, |_| true)
}
