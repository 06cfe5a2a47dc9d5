//! Retries failed updates. AKS shows the requested settings even if the operation failed, so without a record the next
//! plan would be empty.

use poolwright_model::{Action, Diagnostic, Json, Plan, UpdateRequest, Value, Version, document};

use crate::arm;

/// The attribute that records a failed update by this provider, until the object recovers.
pub(crate) const UNFINISHED_STEP: &str = "unfinished_step";
pub(crate) const UNFINISHED_FIELD: &str = "@unfinished";
const UPDATE: &str = "update";

/// The fields that hold the requested version and the running one.
pub(crate) const POOL_VERSION: [&str; 2] = ["orchestratorVersion", "currentOrchestratorVersion"];
pub(crate) const CLUSTER_VERSION: [&str; 2] = ["properties.kubernetesVersion", "properties.currentKubernetesVersion"];

pub(crate) fn has_failed(object: &Json) -> bool {
    matches!(arm::state(object), "Failed" | "Canceled")
}

/// After a failed upgrade, whoever began it, reports the running version, so that the configured one shows as a diff.
pub(crate) fn with_running_version(mut object: Json, [asked, running]: [&str; 2]) -> Json {
    let version = |field| document::get(&object, field).as_str().and_then(Version::parse);
    let is_behind =
        version(asked).zip(version(running)).is_some_and(|(asked, running)| asked.compare(&running).is_gt());
    if is_behind && has_failed(&object) {
        let running = document::get(&object, running).clone();
        document::set(&mut object, asked, running);
    }
    object
}

pub(crate) fn note_failure(state: &mut Value) {
    state.set(UNFINISHED_STEP, UPDATE);
}

fn is_unfinished(state: &Value) -> bool {
    state.get(UNFINISHED_STEP).text().is_some()
}

/// The value of `unfinished_step` after a refresh. It is cleared once all of the resource's `objects` have succeeded.
pub(crate) fn unfinished_step<const N: usize>(state: &Value, objects: [&Json; N]) -> Option<&'static str> {
    (is_unfinished(state) && objects.iter().any(|object| arm::state(object) != "Succeeded")).then_some(UPDATE)
}

/// Whether to resend an update to a failed object that already shows the planned settings. `version` is the dotted
/// argument that holds the object's Kubernetes version.
pub(crate) fn is_due(UpdateRequest { prior, planned, .. }: UpdateRequest<'_>, version: &str) -> bool {
    is_unfinished(prior) || prior.at(version) != planned.at(version)
}

/// Forces a diff while `unfinished_step` is set, with a warning that explains it.
pub(crate) fn plan_retry(subject: &str, plan: &mut Plan) -> Option<Diagnostic> {
    (is_unfinished(&plan.prior) && matches!(plan.action(), Action::Keep | Action::Update(_))).then(|| {
        plan.planned.set(UNFINISHED_STEP, "");
        Diagnostic::warning(
            format!("The last update of {subject} did not finish, and will be tried again"),
            "AKS shows the new settings, but has not carried them all out. The apply sends them again, so remove the \
             cause first. If they replace nodes, as an upgrade does, AKS drains those that it had not reached.",
        )
    })
}

/// Warns of a failed operation that someone else started. The provider does not retry those.
pub(crate) fn failed_state_warning(subject: &str, object: &Json, command: &str) -> Option<Diagnostic> {
    let detail = format!(
        "Its last operation did not finish, so it may not be as its settings say. Remove the cause, then have AKS try \
         again with `{command}`."
    );
    has_failed(object).then(|| Diagnostic::warning(format!("{subject} is in the state {}", arm::state(object)), detail))
}
