//! Rotates a pool's Nodes step by step as Poolwright does, going on past pods that are stranded.

use poolwright_model::{Taint, TaintEffect};
use poolwright_testkit::Result;
use serde_json::json;

use super::cluster::{Cluster, Pod};
use super::disruption::{NewShape, Outcome, new_taints};
use super::generate::{Case, HOST, Node, POOL, PROVISIONING, TARGET, Workload};

pub(super) const TEMPORARY: &str = "atmp";

/// The key is not a well-known one, so the forecast must infer from the live nodes that the taint is temporary.
pub(super) fn startup_taint() -> Taint {
    Taint { key: "booting".into(), value: "yes".into(), effect: TaintEffect::NoSchedule }
}

pub(super) fn rotate(cluster: &Cluster, case: &Case, shape: NewShape) -> Result<Outcome> {
    let old = case.targets();
    let size = if shape == NewShape::OneNode { 1 } else { old.len() };
    let temporary: Vec<_> = old.iter().map(|node| successor(case, node, shape, TEMPORARY)).collect();
    let new: Vec<_> = old[..size].iter().map(|node| successor(case, node, shape, TARGET)).collect();
    let mut rotation = Rotation { cluster, case, shape, gone: Vec::new(), outcome: Outcome::default() };
    cluster.gate_replacements(case)?;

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
    cluster: &'a Cluster,
    case: &'a Case,
    shape: NewShape,
    gone: Vec<&'a Node>,
    outcome: Outcome,
}

impl<'a> Rotation<'a> {
    /// As on a real node, the daemons are there before any other pod.
    fn create_pool(&mut self, nodes: &[Node]) -> Result<()> {
        let Self { cluster, case, .. } = *self;
        // A pod that is waiting would race the daemons for room. Its replacement stays behind the gate.
        cluster.delete_pods(|pod| pod.is_unschedulable)?;
        let startup = (self.shape == NewShape::StartupTaint).then(|| json!(startup_taint()));
        for node in nodes {
            let mut starting = node.clone();
            starting.taints.extend(startup.clone());
            cluster.add_node(&starting, case.limits_volumes)?;
        }
        for node in nodes.iter().filter(|_| startup.is_some()) {
            cluster.patch(&node.path(), json!({"spec": {"taints": node.taints}}))?;
        }
        cluster.await_daemons(case)
    }

    fn retire_pool(&mut self, nodes: &[&'a Node]) -> Result<()> {
        let Self { cluster, case, .. } = *self;
        let must_leave = |pod: &Pod| case.is_movable(&pod.app) && pod.is_on(nodes);
        nodes.iter().try_for_each(|node| cluster.cordon(node))?;
        cluster.await_scheduler()?;
        cluster.delete_pods(must_leave)?;
        self.settle()?;

        // A pod that tolerates the cordon may have returned, and counts for a spread until its node is deleted. An
        // unschedulable pod is placed between the two drains, which matters if the second is the tighter fit.
        let waits = |pod: &Pod| pod.is_unschedulable && self.shape == NewShape::OneNode && self.gone.is_empty();
        let passing = self.outcome.pods.iter().filter(|pod| must_leave(pod) || waits(pod));
        self.outcome.placed_midway.extend(passing.map(|pod| pod.app.clone()));

        // Replace unschedulable pods with gated ones too, or they would be retried as the nodes go one by one.
        cluster.delete_pods(|pod| pod.is_unschedulable)?;
        nodes.iter().try_for_each(|node| cluster.delete(&node.path()))?;
        self.gone.extend(nodes);
        cluster.await_scheduler()?;
        cluster.delete_pods(|pod| pod.is_on(nodes))?;
        self.settle()
    }

    fn settle(&mut self) -> Result<()> {
        let mut pods = self.cluster.settle(self.case, |_| true)?;
        // Each pod was first tried on the present nodes, so a retry can help only one that depends on other pods.
        let needs_others = |it: &&Workload| it.spreads || it.spec["affinity"].get("podAffinity").is_some();
        let is_waiting = |it: &Workload| pods.iter().any(|pod| pod.app == it.name && pod.is_unschedulable);
        if self.case.workloads.iter().filter(needs_others).any(is_waiting) {
            pods = self.cluster.settle_with_retries(self.case, pods)?;
        }
        self.outcome.record(pods, &self.gone);
        Ok(())
    }
}
