//! The text of `poolwright status`.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use poolwright_cluster::{CORDON_MARK, PROGRESS_PREFIX, SCALE_DOWN_DISABLED, SCALE_DOWN_MARK, one_line};
use poolwright_forecast::counted;
use poolwright_pool::{Activity, Progress};

use super::PoolStatus;

/// The start of a kubectl command that reaches the cluster which `status` was pointed at.
pub(super) struct Kubectl(String);

impl Kubectl {
    pub(super) fn new(kubeconfig: Option<&Path>, context: Option<&str>) -> Self {
        let kubeconfig = kubeconfig.map(|path| format!(" --kubeconfig={}", shell_word(&path.to_string_lossy())));
        let context = context.map(|name| format!(" --context={}", shell_word(name)));
        Self(format!("kubectl{}{}", kubeconfig.unwrap_or_default(), context.unwrap_or_default()))
    }

    fn on_nodes(&self, verb: &str, nodes: &[&str], rest: &str) -> Option<String> {
        let names = Vec::from_iter(nodes.iter().map(|node| shell_word(node))).join(" ");
        (!nodes.is_empty()).then(|| format!("    {} {verb} {names}{rest}", self.0))
    }
}

fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

pub(super) fn render(all: &BTreeMap<&str, PoolStatus<'_>>, kubectl: &Kubectl, now: Timestamp) -> String {
    if all.is_empty() {
        return "No rotation or drain is under way, and none was left unfinished.\n".to_owned();
    }
    let pools = all.iter().map(|(pool, status)| lines(pool, status, kubectl, now).join("\n") + "\n");
    pools.collect::<Vec<_>>().join("\n")
}

fn lines(pool: &str, status: &PoolStatus<'_>, kubectl: &Kubectl, now: Timestamp) -> Vec<String> {
    let Some(progress) = &status.progress else {
        let mut lines = vec![format!("Pool {pool}: a drain left no record of its progress, and may be unfinished")];
        lines.extend(leftovers(pool, status, kubectl, "If no apply is running, the next one finishes a rotation."));
        return lines;
    };
    let is_under_way = progress.is_under_way(now);
    let noun = match progress.activity {
        Activity::Rotation => "rotation",
        Activity::Rollback => "rollback",
        Activity::Deletion => "deletion",
        Activity::Replacement => "replacement",
    };
    let Progress { step, steps, doing, pods_moved, pods, updated, .. } = progress;
    let since = updated.strftime("%F %T UTC");
    let state = if is_under_way { "under way".to_owned() } else { format!("left unfinished at {since}") };
    // Anyone who may edit a Node can write the record, so its text must not drive the terminal.
    let mut lines =
        vec![format!("Pool {pool}: {noun} {state}"), format!("  Step {step} of {steps}: {}", one_line(doing))];
    lines.extend((*pods > 0).then(|| format!("  Pods moved: {pods_moved} of {pods}")));
    if is_under_way {
        lines.extend(progress.waiting.iter().map(|what| format!("  Waiting: {}", one_line(what))));
        lines.extend((progress.also_waiting > 0).then(|| format!("  Waiting: {} more", progress.also_waiting)));
        return lines;
    }
    let why =
        progress.stopped.as_deref().map_or_else(|| "Its apply was killed, or has lost the cluster.".into(), one_line);
    lines.push(format!("  Why: {why}"));
    let cure = match progress.activity {
        Activity::Rotation | Activity::Rollback => {
            "Apply again to finish it, or take the change back and apply to undo it."
        }
        Activity::Deletion => "Apply again to finish it, or put the resource back and apply to undo it.",
        Activity::Replacement => "Apply again to finish it, or apply the old settings under a third name to go back.",
    };
    lines.extend(leftovers(pool, status, kubectl, cure));
    lines
}

fn leftovers(pool: &str, status: &PoolStatus<'_>, kubectl: &Kubectl, cure: &str) -> Vec<String> {
    let PoolStatus { record_holders, cordoned, scale_down_disabled, .. } = status;
    let mut lines =
        Vec::from_iter((!cordoned.is_empty()).then(|| format!("  Cordoned: {}", counted(cordoned.len(), "node"))));
    lines.push(format!("  {cure}"));
    let undo = [
        kubectl.on_nodes("uncordon", cordoned, ""),
        kubectl.on_nodes("annotate node", cordoned, &format!(" {CORDON_MARK}-")),
        kubectl.on_nodes("annotate node", scale_down_disabled, &format!(" {SCALE_DOWN_DISABLED}- {SCALE_DOWN_MARK}-")),
    ];
    if undo.iter().any(Option::is_some) {
        lines.push("  Without an apply, these undo what it did to the Nodes, but not to the pool's autoscaler:".into());
        lines.extend(undo.into_iter().flatten());
    }
    // Without the record, the next apply would assume that a pod which fails on the new nodes was already failing.
    let is_needed = status.progress.as_ref().is_some_and(Progress::is_owed_pods);
    let forget = kubectl.on_nodes(
        "annotate node",
        record_holders,
        &format!(" {}", shell_word(&format!("{PROGRESS_PREFIX}{pool}-"))),
    );
    match forget {
        Some(command) if is_needed => {
            lines.push(
                "  The next apply needs the record, to wait for the evicted pods. Remove it only if the plan is empty:"
                    .into(),
            );
            lines.push(command.replacen("    ", "    # ", 1));
        }
        Some(command) => lines.extend(["  This removes the record:".to_owned(), command]),
        None => {}
    }
    lines
}
