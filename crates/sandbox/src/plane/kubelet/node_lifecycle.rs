//! Makes a Node NotReady, and Ready again, as the node lifecycle controller does when its kubelet falls silent.

use anyhow::Result;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{NodeState, RETRY_DELAY, Writer};
use crate::conditions::Conditions;
use crate::fields::Fields;
use crate::plane::objects::{Node, now};

/// A Node is NotReady for as long as it has this annotation.
pub const NOT_READY_ANNOTATION: &str = "sandbox.poolwright/not-ready";

const UNREACHABLE_TAINT: &str = "node.kubernetes.io/unreachable";
/// Marks the Ready condition as the sandbox's. A condition that another client wrote is left alone.
const UNREACHABLE_MESSAGE: &str = "The sandbox has stopped this node's kubelet.";

pub(super) async fn run(
    writer: Writer,
    mut node: watch::Receiver<NodeState>,
    mut conditions: watch::Receiver<Conditions>,
) {
    loop {
        let latest = node.borrow_and_update().clone();
        let is_down = {
            let conditions = conditions.borrow_and_update();
            latest.as_deref().is_some_and(|node| is_kubelet_down(node, &conditions))
        };
        if let Some(node) = latest
            && reconcile(&writer, &node, is_down).await.is_err()
        {
            tokio::time::sleep(RETRY_DELAY).await;
            continue;
        }
        tokio::select! {
            Ok(()) = node.changed() => {}
            Ok(()) = conditions.changed() => {}
            else => return,
        }
    }
}

pub(super) fn is_kubelet_down(node: &Node, conditions: &Conditions) -> bool {
    conditions.is_not_ready(&node.metadata.labels) || node.metadata.has_flag(NOT_READY_ANNOTATION)
}

/// Changes the manifest of a Node that is NotReady from the moment that it registers.
pub(in crate::plane) fn make_unreachable(manifest: &mut Value) {
    manifest.put("spec.taints", [manifest.items("spec.taints"), &[unreachable_taint()]].concat());
    manifest.put("status.conditions", vec![ready_condition(false)]);
}

/// Makes one write, whose watch event triggers the next. The condition is set before the taint and cleared after it,
/// because the condition shows that the taint is the sandbox's.
async fn reconcile(writer: &Writer, node: &Node, is_down: bool) -> Result<()> {
    let is_marked = node.ready_condition().is_some_and(|ready| ready.message == UNREACHABLE_MESSAGE);
    let (unreachable, others): (Vec<_>, Vec<_>) =
        node.spec.taints.iter().partition(|it| it.taint.key == UNREACHABLE_TAINT && it.taint.effect == "NoSchedule");
    let metadata = json!({"resourceVersion": node.metadata.resource_version});
    match (is_down, is_marked, !unreachable.is_empty()) {
        (false, false, _) | (true, true, true) => Ok(()),
        (true, false, _) | (false, true, false) => {
            let patch = json!({"metadata": metadata, "status": {"conditions": [ready_condition(!is_down)]}});
            writer.patch(&format!("{}/status", node.path()), patch).await
        }
        (true, true, false) | (false, true, true) => {
            let taints: Value =
                others.iter().map(|taint| json!(taint)).chain(is_down.then(unreachable_taint)).collect();
            writer.patch(&node.path(), json!({"metadata": metadata, "spec": {"taints": taints}})).await
        }
    }
}

fn unreachable_taint() -> Value {
    json!({"key": UNREACHABLE_TAINT, "effect": "NoSchedule", "timeAdded": now()})
}

fn ready_condition(is_ready: bool) -> Value {
    let (status, reason, message) = match is_ready {
        true => ("True", "KubeletReady", "The sandbox has started this node's kubelet."),
        false => ("Unknown", "NodeStatusUnknown", UNREACHABLE_MESSAGE),
    };
    json!({"type": "Ready", "status": status, "reason": reason, "message": message, "lastTransitionTime": now()})
}
