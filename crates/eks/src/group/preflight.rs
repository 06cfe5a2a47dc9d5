//! Reads the facts that a change needs from AWS, and evaluates the preflight rules on them.

use poolwright_model::{Action, Finding, Job, Plan, Severity, Value};
use poolwright_pool::Freshness;

use super::template::look_up;
use crate::api::{Api, status};
use crate::arguments::TEMPLATE_VERSION;
use crate::format::GROUP_RESOURCE;
use crate::id::ClusterId;
use crate::preflight::{ChangeKind, Facts, GroupChange, Template, evaluate};
use crate::rules::machine::version_of;
use crate::template_version::alias;

const TEMPLATE_MAY_MOVE: &str = "It is no fault if the same apply gives the template a version without that.";

/// `api` is `None` while the provider cannot sign in.
pub(super) async fn findings(api: Option<&Api>, plan: &Plan, job: &Job) -> Vec<Finding> {
    let created = GROUP_RESOURCE.as_created(plan);
    let Some(change) = GroupChange::of(&created, true) else { return Vec::new() };
    let (cluster, is_replaced) = (plan.live_context.cluster.as_ref(), plan.action() == Action::Replace);
    let mut facts = Facts {
        cluster_version: cluster.and_then(version_of),
        cluster_role: cluster.and_then(|cluster| cluster.get("role_arn").text()),
        are_live: true,
        live: created.live_context.live.as_ref(),
        ..Facts::default()
    };
    if let Some(api) = api {
        facts.template = template(api, &change, job).await;
        let has_cluster = cluster.is_some_and(|cluster| !cluster.is_null());
        if let Some(id) = ClusterId::of(&created.planned).filter(|_| has_cluster && change.creates_group())
            && let Ok(names) = api.names(&id, Freshness::Shared, job).await
        {
            let own = created.planned.get("node_group_name").text().filter(|own| names.iter().any(|it| it == own));
            facts.other_groups = Some(names.len() - usize::from(own.is_some()));
            if let Some(name) = own.filter(|_| change.kind == ChangeKind::Create && !is_replaced) {
                // A group whose create failed is tainted, and is planned as a create while it is still there.
                let holder = api.group(&id.group(name), Freshness::Fresh, job).await.ok().flatten();
                facts.is_name_taken = holder.is_some_and(|it| !["CREATE_FAILED", "DELETING"].contains(&status(&it)));
            }
        }
    }
    let mut findings = evaluate(&change, &facts);
    // The engine plans a replacement again without what `ignore_changes` kept, and shows only the errors of that plan.
    findings.retain(|finding| !is_replaced || finding.severity != Severity::Error);
    findings
}

async fn template(api: &Api, change: &GroupChange<'_>, job: &Job) -> Option<Template> {
    let planned = &change.plan.planned;
    let is_needed = change.creates_group() || change.new_value(TEMPLATE_VERSION).is_some();
    let region = planned.get("region").text().filter(|_| is_needed)?;
    let found = look_up(api, region, planned, job).await.ok()??;
    Some(Template {
        values: Value::object([("image_id", found.image_id.into()), ("instance_type", found.instance_type.into())]),
        number: Some(found.number),
        is_new: false,
        doubt: alias(planned).map(|_| TEMPLATE_MAY_MOVE),
    })
}
