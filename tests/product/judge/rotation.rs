//! Rotates a pool's Nodes step by step as Poolwright does, going on past pods that are stranded.

use poolwright_model::{Effect, Taint};
use poolwright_testkit::Result;
use serde_json::json;

use super::deed::{NewShape, Outcome, new_taints};
use super::generate::{Case, HOST, Node, POOL, PROVISIONING, TARGET, Workload};
use super::stage::{Pod, Stage};

pub const TEMPORARY: &str = "atmp";

/// Its key is not a well-known one, so only the live nodes tell the forecast that it is lifted.
pub fn startup_taint() -> Taint {
    Taint { key: "booting".into(), value: "yes".into(), effect: Effect::NoSchedule }
}

pub fn rotate(stage: &Stage, case: &Case, shape: NewShape) -> Result<Outcome> {
    let old = case.targets();
    let size = if shape == NewShape::OneNode { 1 } else { old.len() };
    let temporary: Vec<_> = old.iter().map(|node| successor(case, node, shape, TEMPORARY)).collect();
    let new: Vec<_> = old[..size].iter().map(|node| successor(case, node, shape, TARGET)).collect();
    let mut rotation = Rotation { stage, case, shape, gone: Vec::new(), outcome: Outcome::default() };
    stage.gate_replacements(case)?;

    rotation.create_pool(&temporary)?;
    rotation.retire_pool(&old)?;
    rotation.create_pool(&new)?;
    rotation.retire_pool(&temporary.iter().collect::<Vec<_>>())?;
    Ok(rotation.outcome)
}

/// A node of the new shape in the same zone.
fn successor(case: &Case, old: &Node, shape: NewShape, pool: &'static str) -> Node {
    let mut node = Node { name: format!("{}-in-{pool}", old.name), pool, ..old.clone() };
    node.labels.extend([(HOST, node.name.clone()), (POOL, pool.to_owned())]);
    node.labels.extend(match shape {
        NewShape::Label => Some(("disk", "hdd".to_owned())),
        NewShape::CloudLabel => Some((PROVISIONING, "standard".to_owned())),
        _ => None,
    });
    node.taints.extend(new_taints(case).iter().map(|taint| json!(taint)));
    node
}

struct Rotation<'a> {
    stage: &'a Stage,
    case: &'a Case,
    shape: NewShape,
    gone: Vec<&'a Node>,
    outcome: Outcome,
}

impl<'a> Rotation<'a> {
    /// As on a real node, the daemons are there before any other pod.
    fn create_pool(&mut self, nodes: &[Node]) -> Result<()> {
        let Self { stage, case, .. } = *self;
        // A pod that is waiting would race the daemons for room. Its replacement stays behind the gate.
        stage.delete_pods(|pod| pod.is_refused)?;
        let startup = (self.shape == NewShape::StartupTaint).then(|| json!(startup_taint()));
        for node in nodes {
            let mut starting = node.clone();
            starting.taints.extend(startup.clone());
            stage.add_node(&starting, case.limits_volumes)?;
        }
        for node in nodes.iter().filter(|_| startup.is_some()) {
            stage.patch(&node.path(), json!({"spec": {"taints": node.taints}}))?;
        }
        stage.await_daemons(case)
    }

    fn retire_pool(&mut self, nodes: &[&'a Node]) -> Result<()> {
        let Self { stage, case, .. } = *self;
        let must_leave = |pod: &Pod| case.is_movable(&pod.app) && pod.is_on(nodes);
        nodes.iter().try_for_each(|node| stage.cordon(node))?;
        stage.await_scheduler()?;
        stage.delete_pods(must_leave)?;
        self.settle()?;

        // A pod that tolerates the cordon may have come back, and counts for a spread until it goes with its node.
        // One that waits is placed between the two drains, which matters if the second is the tighter fit.
        let waits = |pod: &Pod| pod.is_refused && self.shape == NewShape::OneNode && self.gone.is_empty();
        let passing = self.outcome.pods.iter().filter(|pod| must_leave(pod) || waits(pod));
        self.outcome.placed_in_passing.extend(passing.map(|pod| pod.app.clone()));

        // Waiting pods go behind the gate too, or they would see the nodes go one by one.
        stage.delete_pods(|pod| pod.is_refused)?;
        nodes.iter().try_for_each(|node| stage.delete(&node.path()))?;
        self.gone.extend(nodes);
        stage.await_scheduler()?;
        stage.delete_pods(|pod| pod.is_on(nodes))?;
        self.settle()
    }

    fn settle(&mut self) -> Result<()> {
        let mut pods = self.stage.settle(self.case, |_| true)?;
        // Each pod was first tried when the nodes were as they are now, so only another's arrival can have helped it.
        let needs_others = |it: &&Workload| it.spreads || it.spec["affinity"].get("podAffinity").is_some();
        let is_waiting = |it: &Workload| pods.iter().any(|pod| pod.app == it.name && pod.is_refused);
        if self.case.workloads.iter().filter(needs_others).any(is_waiting) {
            pods = self.stage.settle_for_good(self.case, pods)?;
        }
        self.outcome.record(pods, &self.gone);
        Ok(())
    }
}
