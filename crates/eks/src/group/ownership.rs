//! Keeps a write from reaching another group of the same name.

use poolwright_model::{Diagnostic, Job, Json, Value};
use poolwright_pool::Freshness;

use crate::api::{Api, failed};
use crate::format::FORMAT;
use crate::id::GroupId;

/// The group and its temporary groups, read before a write. Fails if the group has been recreated since the plan.
pub(super) async fn own_groups(api: &Api, id: &GroupId, prior: &Value, job: &Job) -> Result<Vec<Json>, Diagnostic> {
    let groups = api.with_temporary_groups(id, Freshness::Fresh, job).await.map_err(failed("read", id))?;
    let is_planned = prior.get("arn").text().is_none_or(|arn| groups.iter().any(|group| group["nodegroupArn"] == arn));
    if is_planned || groups.iter().all(|group| (FORMAT.name)(group) != Some(&id.name)) {
        return Ok(groups);
    }
    Err(Diagnostic::error(
        format!("Node group {} is not the one that was planned for", id.name),
        "It has been deleted and created again since, so it was left alone. Plan again, with a refresh.",
    ))
}
