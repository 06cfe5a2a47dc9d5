//! The final pass over a node group's plan: marks the values that EKS will choose as unknown, and adds warnings.

use poolwright_model::predicates::is;
use poolwright_model::{Action, Diagnostic, Diagnostics, Job, Path, Plan, Update, Value, Version, document};
use poolwright_pool::Freshness;

use super::cloud::ClusterGroups;
use super::{scaling, template};
use crate::ami::CUSTOM;
use crate::api::{Api, health_report};
use crate::arguments::TEMPLATE_VERSION;
use crate::format::GROUP_RESOURCE;
use crate::id::GroupId;

const VERSIONS: [&str; 2] = ["version", "release_version"];

/// Reviews the plan of a group that already exists.
pub(super) async fn review(api: &Api, id: &GroupId, plan: &mut Plan, job: &Job) -> Diagnostics {
    let mut diagnostics = Diagnostics::new();
    if plan.action() != Action::Destroy {
        diagnostics.extend(template::drop_needless_upgrade(api, id, plan, job).await);
        diagnostics.extend(scaling::warning(&id.name, plan));
        diagnostics.extend(failure_warning(api, id, plan, job).await);
        diagnostics.extend(upgrade_by_rotation(id, plan));
        graft_ec2_facts(api, id, plan, job).await;
    }
    if plan.action() == Action::Replace && plan.config.get("node_group_name").is_empty() {
        plan.planned.set("node_group_name", Value::Unknown);
    }
    let cloud = ClusterGroups { api, cluster: &id.cluster };
    diagnostics.extend(api.manager.review(&GROUP_RESOURCE, &cloud, plan, job).await);
    if matches!(plan.action(), Action::Update(_)) {
        mark_unknowns(plan);
    }
    diagnostics
}

/// Plans the values that EKS will choose as unknown. The engine plans again at apply and must get the same unknowns, so
/// only the configuration and the state decide them.
fn mark_unknowns(plan: &mut Plan) {
    let is_resumed = plan.prior.get("rotation_status").text().is_some();
    let is_rebuilt = is_resumed || plan.expected.iter().any(|change| change.update == Update::Rotate);
    let changes_template = plan.expected.iter().any(|change| change.path.argument() == TEMPLATE_VERSION);
    if is_rebuilt {
        ["arn", "resources", "status"].into_iter().for_each(|output| plan.planned.set(output, Value::Unknown));
    }
    if is_rebuilt || (changes_template && is(&plan.prior, "ami_type", CUSTOM)) {
        let omitted = VERSIONS.into_iter().filter(|argument| plan.config.get(argument).is_empty());
        omitted.for_each(|argument| plan.planned.set(argument, Value::Unknown));
    }
}

/// EKS creates a group at its cluster's version, which may be ahead of the group's own.
fn upgrade_by_rotation(id: &GroupId, plan: &Plan) -> Option<Diagnostic> {
    let verb = match plan.action() {
        Action::Update(Some(Update::Rotate)) => "Rotating",
        Action::Replace => "Replacing",
        _ => return None,
    };
    // The rules already check a configured version, when they evaluate the replacement as a create.
    let is_covered_by_rules = plan.action() == Action::Replace && !plan.config.get("version").is_empty();
    if is_covered_by_rules || is(&plan.planned, "ami_type", CUSTOM) {
        return None;
    }
    let version = |values: &Value| Version::parse(values.get("version").text()?);
    let (name, own) = (&id.name, version(&plan.prior)?);
    let (summary, detail) = match (plan.live_context.cluster.as_ref().and_then(version), version(&plan.config)) {
        (Some(cluster), None) if cluster > own && !plan.config.get("version").is_unknown() => (
            format!("{verb} node group {name} also upgrades it from Kubernetes {own} to {cluster}"),
            "EKS creates a group at its cluster's version. To do one thing at a time, set `version` and apply that \
             first."
                .to_owned(),
        ),
        (Some(cluster), Some(wanted)) if cluster > wanted => (
            format!("EKS may refuse to rotate node group {name} at Kubernetes {wanted}"),
            format!(
                "A new group is meant to have its cluster's version, which is {cluster}. If the temporary group is \
                 refused, nothing has changed: upgrade the group, and apply again."
            ),
        ),
        (None, None) if plan.config.get("version").is_empty() => (
            format!("{verb} node group {name} may also upgrade it from Kubernetes {own}"),
            "EKS creates a group at its cluster's version, and the cluster could not be read.".to_owned(),
        ),
        _ => return None,
    };
    Some(Diagnostic::warning(summary, detail).at(Path::root("version")))
}

/// Warns of a failed group, which never recovers although its arguments show no diff.
async fn failure_warning(api: &Api, id: &GroupId, plan: &Plan, job: &Job) -> Option<Diagnostic> {
    let is_failed = matches!(plan.prior.get("status").text(), Some("CREATE_FAILED" | "DELETE_FAILED"));
    if !is_failed || plan.patch.update() >= Some(Update::Rotate) || plan.prior.get("rotation_status").text().is_some() {
        return None;
    }
    let group = api.group(id, Freshness::Shared, job).await.ok()??;
    let cure = "EKS does not repair such a group. Remove the cause, and apply with `-replace`.";
    Some(Diagnostic::warning(
        format!("Node group {} has failed", id.name),
        format!("{}\n\n{cure}", health_report(&group)),
    ))
}

/// Gives the forecast what only EC2 knows of new nodes: the zones of other subnets, and a template's instance type.
async fn graft_ec2_facts(api: &Api, id: &GroupId, plan: &mut Plan, job: &Job) {
    let Some(live) = plan.live_context.live.as_mut().filter(|_| plan.patch.update() >= Some(Update::RecreatesNodes))
    else {
        return;
    };
    let (region, moves) = (&id.cluster.region, plan.prior.get("subnet_ids") != plan.planned.get("subnet_ids"));
    for (group, values) in [(live, &plan.prior), (&mut plan.patch.body, &plan.planned)] {
        let subnets = values.get("subnet_ids");
        if moves && !subnets.has_unknown() {
            let zones = api.session.subnet_zones(region, &Vec::from_iter(subnets.strings().map(Into::into)), job).await;
            document::set(group, "@zones", zones.ok().map(Vec::from_iter));
        }
        if Value::from(&group["instanceTypes"]).is_empty() {
            let template = template::look_up(api, region, values, job).await.ok().flatten();
            document::set(group, "@templateInstanceType", template.and_then(|it| it.instance_type));
        }
    }
}
