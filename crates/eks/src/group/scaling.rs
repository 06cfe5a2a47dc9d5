//! A group's node count. An autoscaler may move it, and EKS lowers it with no regard for PodDisruptionBudgets. No I/O.

use poolwright_cloud::Error;
use poolwright_forecast::counted;
use poolwright_model::{Action, Diagnostic, Json, Path, Plan, Private, Stored, Update, Value};

use crate::arguments::{DESIRED_SIZE, MAX_SIZE, MIN_SIZE};
use crate::fields::{DESIRED, count, size};

/// The key in `private` of the `desired_size` that was last applied. The state has the live count instead.
const APPLIED: &str = "poolwright_desired_size";

/// Records the applied `desired_size`. With no record yet, as after an adoption, the state before the refresh is used.
pub(super) fn remember(private: &mut Private, prior: &Value, applied: Option<[&Value; 2]>) {
    let nodes = |values: &Value| values.at(DESIRED_SIZE).as_int();
    let arrived = applied.and_then(|[planned, state]| nodes(planned).filter(|_| nodes(planned) == nodes(state)));
    let edited = arrived.filter(|_| arrived != nodes(prior));
    if let Some(nodes) = edited.or(nodes(prior).filter(|_| !private.contains_key(APPLIED))) {
        private.insert(APPLIED.to_owned(), nodes.into());
    }
}

/// Replaces an unedited `desired_size` with the live count, as `ignore_changes` would.
pub(super) fn keep_autoscaled_count(prior: &Stored, config: &mut Value) {
    let Some((live, applied)) = prior.state.at(DESIRED_SIZE).as_int().zip(applied(&prior.private)) else { return };
    // A rotation that was killed may have applied a lower count, of which nothing is recorded.
    let may_be_ours = live < applied && prior.state.get("rotation_status").text().is_some();
    if live == applied || may_be_ours || config.at(DESIRED_SIZE).as_int() != Some(applied) {
        return;
    }
    let kept = bounds(config).map_or(Some(Value::Unknown), |(min, max)| (min < max).then(|| live.into()));
    config.at_mut(DESIRED_SIZE).zip(kept).into_iter().for_each(|(desired, kept)| *desired = kept);
}

fn applied(private: &Private) -> Option<i64> {
    private.get(APPLIED)?.as_i64()
}

/// Refuses to remove nodes if the plan did not, as when the group has grown since. `wanted` is `live` as planned.
pub(super) fn check_is_planned(live: &Json, wanted: &Json, prior: &Value) -> Result<(), Error> {
    match (count(live, DESIRED), size(wanted), prior.at(DESIRED_SIZE).as_int()) {
        (Some(live), Some(wanted), Some(seen)) if wanted < live && i64::from(wanted) >= seen => {
            Err(Error::OperationFailed(format!(
                "It has grown from {} to {live} since the plan, so this update would now bring it down to {wanted}, \
                 with no regard for disruption budgets. Plan again, with a refresh.",
                counted(seen.unsigned_abs() as usize, "node")
            )))
        }
        _ => Ok(()),
    }
}

pub(super) fn bounds(values: &Value) -> Option<(i64, i64)> {
    values.at(MIN_SIZE).as_int().zip(values.at(MAX_SIZE).as_int())
}

/// Warns of a change to the node count, or of its risk, that the plan's diff does not show.
pub(super) fn warning(name: &str, plan: &Plan) -> Option<Diagnostic> {
    let held = plan.prior.at(DESIRED_SIZE);
    let before = plan.live_context.live.as_ref().map_or(held.as_int()?.try_into().ok(), |live| count(live, DESIRED))?;
    let nodes = counted(before as usize, "node");
    let (summary, detail) = match (plan.action(), size(&plan.patch.body)) {
        (Action::Replace, _) if written(plan).is_none_or(|written| written < i64::from(before)) => (
            format!("Node group {name} has {nodes}, and its replacement starts with `desired_size`"),
            "It starts with the number that is written, even under `ignore_changes`. If an autoscaler has raised the \
             count, raise `desired_size` too, or the pods have to wait for new nodes."
                .to_owned(),
        ),
        (Action::Update(_), Some(after)) if after != before && !plan.planned.get("scaling_config").has_unknown() => {
            let is_written = plan.planned.at(DESIRED_SIZE) != held;
            let cause = match (is_written, after < before) {
                (true, false) => return None,
                (true, true) => {
                    "If an autoscaler chose the present count, write that count as `desired_size` to keep it."
                }
                (false, true) => "The new `max_size` is below the present count.",
                (false, false) => "The new `min_size` is above the present count.",
            };
            let harm = " EKS chooses which nodes go, and does not honour disruption budgets.";
            let is_rebuilt = plan.patch.update() == Some(Update::Rotate);
            let harm = if after < before && !is_rebuilt { harm } else { "" };
            (format!("Node group {name} goes from {nodes} to {after}"), format!("{cause}{harm}"))
        }
        _ => return None,
    };
    Some(Diagnostic::warning(summary, detail).at(Path::root("scaling_config")))
}

/// The configured `desired_size`, which `ignore_changes` and [`keep_autoscaled_count`] both replace with the live
/// count.
fn written(plan: &Plan) -> Option<i64> {
    let planned = plan.planned.at(DESIRED_SIZE);
    if planned == plan.prior.at(DESIRED_SIZE) { applied(&plan.private) } else { planned.as_int() }
}
