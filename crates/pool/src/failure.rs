//! Why a rotation or a deletion stopped, and the cure that fits each cause.

use std::time::Duration;

use poolwright_drain::{Cause, Obstacle};
use poolwright_model::Diagnostic;

use crate::settings::format_duration;

const LINES_SHOWN: usize = 8;

#[derive(Debug)]
pub(crate) enum Failure {
    /// Replacements were not Ready in time.
    Unhealthy(Vec<Obstacle>),
    /// Pods would not leave in time.
    Blocked(Vec<Obstacle>),
    /// The forecast, made again on the real nodes, finds pods that fit nowhere.
    Stranded {
        lines: Vec<String>,
        /// The forecast's notes, which say what it could not take into account.
        notes: Vec<String>,
    },
    NodesNotReady {
        pool: String,
        why: String,
    },
    /// Another apply is at work on the same pool.
    Contended,
    Other(Diagnostic),
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Other(diagnostic)
    }
}

impl Failure {
    /// Whether the nodes that the pods were sent to are at fault, so that the pods are better off where they were.
    pub(crate) fn blames_new_nodes(&self) -> bool {
        matches!(self, Self::Unhealthy(_) | Self::Stranded { .. } | Self::NodesNotReady { .. })
    }

    /// `pool` is the one that was being retired, and `timeout` its `drain_timeout`.
    pub(crate) fn explain(self, pool: &str, timeout: Duration, allows_stranded: bool) -> Explanation {
        let undrained = format!("Could not drain pool {pool}");
        let stalled = |lead: &str, obstacles: Vec<Obstacle>| {
            let mut cures: Vec<Cure> =
                obstacles.iter().map(|obstacle| cure(&obstacle.cause, allows_stranded)).collect();
            cures.dedup();
            let cause = format!("{lead} within {}:\n{}", format_duration(timeout), bullets(&obstacles));
            (undrained.clone(), cause, Cure::joined(&cures))
        };
        let (summary, cause, cure) = match self {
            Self::Unhealthy(obstacles) => stalled("Replacement pods were not Ready", obstacles),
            Self::Blocked(obstacles) => stalled("Pods did not leave", obstacles),
            Self::Stranded { lines, notes } => {
                let cause = format!("On the nodes that came up, these pods have nowhere to go:\n{}", bullets(&lines));
                (undrained, [vec![cause], notes].concat().join("\n"), Cure::with_setting(STRANDED_CURE))
            }
            Self::NodesNotReady { pool, why } => {
                let cure = "`kubectl describe node` and the cloud's log say why a node does not join or is not Ready.";
                (format!("The nodes of pool {pool} are not Ready"), why, Cure::new(cure))
            }
            Self::Contended => (
                format!("Another apply is at work on pool {pool}"),
                "This one has left the pool to it.".to_owned(),
                Cure::new("Let it finish, which `poolwright status --watch` shows, and plan again."),
            ),
            Self::Other(Diagnostic { summary, detail, .. }) => (summary, detail, Cure::new("")),
        };
        Explanation { summary, cause, cure }
    }
}

pub(crate) const STRANDED_CURE: &str =
    "Give these pods somewhere to run, or accept their outage with `rotation { allow_stranded = true }`.";

/// What the user can do about a failure.
#[derive(PartialEq)]
pub(crate) struct Cure {
    pub text: String,
    /// Whether the text suggests an argument of the `rotation` block. A deletion then says which block to edit.
    pub suggests_setting: bool,
}

impl Cure {
    fn new(text: &str) -> Self {
        Self { text: text.to_owned(), suggests_setting: false }
    }

    fn with_setting(text: &str) -> Self {
        Self { text: text.to_owned(), suggests_setting: true }
    }

    fn joined(cures: &[Self]) -> Self {
        let texts = Vec::from_iter(cures.iter().map(|cure| &*cure.text));
        Self { text: texts.join(" "), suggests_setting: cures.iter().any(|cure| cure.suggests_setting) }
    }
}

pub(crate) struct Explanation {
    pub summary: String,
    pub cause: String,
    /// Empty where the cause is the cloud's own message.
    pub cure: Cure,
}

impl Explanation {
    /// The summary and the cause on one line, for an Event and the progress record.
    pub(crate) fn in_one_line(&self) -> String {
        poolwright_cluster::one_line(&format!(
            "{}. {}",
            self.summary,
            self.cause.replace(":\n- ", ": ").replace("\n- ", "; ")
        ))
    }

    /// The error for the user. `aftermath` says what state the pools are left in.
    pub(crate) fn diagnostic(self, aftermath: &str) -> Diagnostic {
        let paragraphs = [&*self.cause, aftermath.trim(), &self.cure.text];
        Diagnostic::error(self.summary, Vec::from_iter(paragraphs.into_iter().filter(|it| !it.is_empty())).join("\n\n"))
    }
}

fn cure(cause: &Cause, allows_stranded: bool) -> Cure {
    match cause {
        Cause::Failing(_) => Cure::new("Remove what keeps these pods from running on the new nodes, and apply again."),
        Cause::Unschedulable(_) if allows_stranded => Cure::with_setting(
            "The drain waits for a pod that an autoscaler should add a node for, and none came. The pod's Events say \
             why. Give it somewhere to run, or raise `rotation.drain_timeout` if nodes are only slow to come.",
        ),
        Cause::Unschedulable(_) => Cure::with_setting(STRANDED_CURE),
        Cause::Starting(_) => Cure::with_setting(
            "If the pods are only slow to start, raise `rotation.drain_timeout`. If not, their logs and readiness \
             probes say what they lack on the new nodes.",
        ),
        Cause::NoReplacement => Cure::new(
            "The Events of the workload's controller say why it makes no pod. A ResourceQuota or an admission policy \
             is the usual cause.",
        ),
        Cause::Budget { pod_is_ready: true, .. } => Cure::with_setting(
            "Loosen the budget, or run more Ready replicas than it demands, and apply again. To wait longer, raise \
             `rotation.drain_timeout`. `rotation.force` deletes such pods when the time is up, and also switches off \
             the protection against bad nodes.",
        ),
        Cause::Budget { pod_is_ready: false, .. } => Cure::new(
            "The budget protects a pod that is not Ready. Repair the workload, or give its budget \
             `unhealthyPodEvictionPolicy: AlwaysAllow`, and apply again.",
        ),
        Cause::Denied(words) if words.contains("more than one PodDisruptionBudget") => {
            Cure::new("Change the budgets' selectors so that only one selects the pod, and apply again.")
        }
        Cause::Denied(_) => {
            Cure::new("Do what the refusal asks, or have its policy or webhook allow the eviction, and apply again.")
        }
        Cause::DoNotDisrupt(_) => Cure::with_setting(
            "Apply again once the pod has finished, raise `rotation.drain_timeout`, or remove the annotation.",
        ),
        Cause::Terminating | Cause::StuckTerminating => {
            Cure::new("Look at the pod's finalizers and at its node's kubelet, and apply again once the pod is gone.")
        }
    }
}

/// The error for a pool whose name now belongs to a different pool.
pub(crate) fn replaced(pool: &str) -> Diagnostic {
    Diagnostic::error(
        format!("Pool {pool} is not the one that this apply began with"),
        "Someone has changed it or made it again since, perhaps from another copy of this state, so it was left \
         alone. Plan again.",
    )
}

pub(crate) fn gone(pool: &str) -> Diagnostic {
    let detail = "It was to take the pods, and someone else has deleted it. Plan again.";
    Diagnostic::error(format!("Pool {pool} is gone"), detail)
}

pub(crate) fn unknown_size(pool: &str) -> Diagnostic {
    Diagnostic::error(
        format!("The size of pool {pool} is not known"),
        "The cloud does not say how many nodes it has, and a rotation does not guess. Check that the pool's machines \
         exist and that this identity may list them, and apply again.",
    )
}

/// One line for each of the first few, and a count of the rest.
pub(crate) fn bullets(items: &[impl ToString]) -> String {
    let shown = items.iter().take(LINES_SHOWN).map(|item| format!("- {}", item.to_string()));
    let rest = (items.len() > LINES_SHOWN).then(|| format!("- and {} more", items.len() - LINES_SHOWN));
    shown.chain(rest).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allow_stranded_is_advised_only_while_it_is_off() {
        let is_advised = |is_on| cure(&Cause::Unschedulable(Default::default()), is_on).text.contains("allow_stranded");
        assert_eq!([false, true].map(is_advised), [true, false]);
    }

    #[test]
    fn a_cure_says_whether_it_suggests_a_setting() {
        let causes = [
            Cause::Failing("".into()),
            Cause::Unschedulable("".into()),
            Cause::Denied("".into()),
            Cause::Denied("more than one PodDisruptionBudget".into()),
            Cause::Budget { name: "".into(), pod_is_ready: true },
            Cause::Budget { name: "".into(), pod_is_ready: false },
            Cause::DoNotDisrupt(""),
            Cause::Starting("".into()),
            Cause::Terminating,
            Cause::NoReplacement,
        ];
        let cures = Vec::from_iter(causes.iter().flat_map(|cause| [cure(cause, false), cure(cause, true)]));
        for cure in cures.windows(2).map(Cure::joined) {
            assert_eq!(cure.suggests_setting, cure.text.contains("`rotation"), "{}", cure.text);
        }
    }
}
