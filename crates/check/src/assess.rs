//! Runs the providers' rules on each change, and explains each replacement and deletion.

use std::collections::{BTreeSet, HashSet};

use poolwright_forecast::counted;
use poolwright_model::table::Change;
use poolwright_model::{Action, Update, Value};
use poolwright_pool::TEMPORARY_NAME;

use super::broken_rules;
use super::clusters::PlannedCluster;
use super::codes::{DELETION, NAME_TAKEN, REPLACEMENT, UNNAMED_ROTATION};
use super::parallel::in_parallel;
use super::report::{Assessment, ReportedFinding};
use super::resource::{PlannedAction, PlannedResource};
use super::{disruption, pod_ranges, with_companions};

pub(crate) fn all<'a>(resources: &'a [PlannedResource<'a>], clusters: &[PlannedCluster<'a>]) -> Assessment {
    let needs_values = |cluster: &PlannedCluster| cluster.pools.iter().any(|pool| pool.action != PlannedAction::NoOp);
    let values = in_parallel(clusters, |cluster| needs_values(cluster).then(|| cluster.values()).flatten());
    let pools = clusters.iter().zip(&values).flat_map(|(cluster, values)| {
        cluster
            .pools
            .iter()
            .map(move |pool| (*pool, cluster.resource.zip(values.as_ref()).filter(|_| !cluster.is_left_by(pool))))
    });
    let others = resources.iter().filter(|resource| resource.family.is_none() || resource.is_cluster());
    let mut changed: Vec<_> = pools.chain(others.map(|resource| (resource, None))).collect();
    changed.retain(|(resource, _)| resource.action != PlannedAction::NoOp);
    let found = in_parallel(&changed, |&(resource, cluster)| {
        let mut assessment = broken_rules::of(resource, cluster);
        assessment.findings.extend(replacement(resource, cluster));
        assessment.findings.extend(deletion(resource));
        assessment.findings.extend(unnamed_rotation(resource));
        assessment.findings.extend(name_taken(resource));
        assessment
    });
    let mut assessment: Assessment = found.into_iter().collect();
    let cluster_wide = [pod_ranges::of, with_companions::of].map(|find| in_parallel(clusters, find));
    let cluster_wide = Vec::from_iter(cluster_wide.into_iter().flatten().flatten());
    // A finding that was estimated from one resource is superseded by one of the same code that saw the whole cluster.
    let superseded: HashSet<_> = cluster_wide.iter().map(|it| (&it.code, &it.origin.address)).collect();
    assessment.findings.retain(|it| !superseded.contains(&(&it.code, &it.origin.address)));
    assessment.findings.extend(cluster_wide);
    assessment
}

fn replacement(resource: &PlannedResource, cluster: Option<(&PlannedResource, &Value)>) -> Option<ReportedFinding> {
    let (Some(family), PlannedAction::Replace { creates_first }) = (resource.family, resource.action) else {
        return None;
    };
    let (noun, loss) = match (resource.is_cluster(), creates_first) {
        (true, _) => ("cluster", "Everything in it is lost."),
        (false, true) => ("pool", "Its nodes go once the new ones are up."),
        (false, false) => ("pool", "Its nodes go before the new ones are up."),
    };
    let all: BTreeSet<_> = resource.forcing.iter().map(|argument| argument_of(resource, argument)).collect();
    let is_implied = |argument: &&String| argument.match_indices('.').any(|(end, _)| all.contains(&argument[..end]));
    let forcing: Vec<_> = all.iter().filter(|argument| !is_implied(argument)).cloned().collect();
    let is_inline_pools = resource.is_cluster()
        && resource.spec.args.iter().any(|arg| {
            let is_in = |argument: &String| argument.split('.').next() == Some(arg.name);
            Some(arg.name) == family.cluster.block && arg.ty.is_repeated() && forcing.iter().all(is_in)
        });
    let cause = match &*resource.entry.action_reason {
        "replace_because_tainted" => "The resource is tainted, which replaces".to_owned(),
        "replace_by_request" => "`-replace` replaces".to_owned(),
        "replace_by_triggers" => "`replace_triggered_by` replaces".to_owned(),
        _ if forcing.is_empty() => "The plan replaces".to_owned(),
        _ => format!("Changing `{}` replaces", forcing.join("`, `")),
    };
    let is_providers_choice = matches!(&*resource.entry.action_reason, "" | "replace_because_cannot_update");
    let instead = match resource.our_plan(&resource.intent.most, cluster.map(|(_, values)| values.clone())).action() {
        _ if resource.is_ours || !resource.is_served => "",
        Action::Replace if family.pool.format.breaks_budgets() => {
            " The cloud's delete ignores disruption budgets, and Poolwright would drain the nodes first."
        }
        _ if !is_providers_choice || forcing.is_empty() => "",
        Action::Update(_) if is_inline_pools => " Poolwright would keep the cluster, and change only those pools.",
        Action::Keep | Action::Update(None | Some(Update::AtCreate)) => " Poolwright would leave it running as it is.",
        Action::Update(Some(Update::InPlace)) => " Poolwright would make this change in place.",
        Action::Update(Some(Update::RecreatesNodes)) => {
            " Poolwright would make this change in place, and the cloud would recreate the nodes in turn."
        }
        Action::Update(Some(Update::Rotate)) => {
            " Poolwright would rotate the nodes through a temporary pool instead, and keep their capacity."
        }
        _ => "",
    };
    Some(REPLACEMENT.at(resource, forcing.first().map(String::as_str), format!("{cause} the {noun}. {loss}{instead}")))
}

/// Covers plain deletions only, as a replacement has a finding of its own.
fn deletion(resource: &PlannedResource) -> Option<ReportedFinding> {
    let family = resource.family?;
    if resource.action == PlannedAction::Update && resource.is_cluster() {
        let names = disruption::pools_deleted_from(family, resource);
        let what = match (names.len(), names.join(", ")) {
            (0, _) => return None,
            (count, names) if resource.secrets.are_in(&names) => counted(count, "pool"),
            (1, name) => format!("pool {name}"),
            (_, names) => format!("pools {names}"),
        };
        return Some(DELETION.at(resource, None, format!("The plan deletes {what} from the cluster.")));
    }
    if resource.action != PlannedAction::Delete || disruption::is_abandoned(resource) {
        return None;
    }
    let what = if resource.is_cluster() { "the cluster and everything in it" } else { "the pool and its nodes" };
    let cause = match &*resource.entry.action_reason {
        "" => ".",
        _ => ", as the configuration no longer has this address. If it was renamed, add a `moved` block.",
    };
    Some(DELETION.at(resource, None, format!("The plan deletes {what}{cause}")))
}

/// azurerm plans a rotation as an update, and finds only at apply that the temporary pool has no name.
fn unnamed_rotation(resource: &PlannedResource) -> Option<ReportedFinding> {
    let family = resource.family.filter(|it| it.also_rotated_upstream.is_some() && !resource.is_ours)?;
    let declaring = if resource.is_cluster() { family.cluster } else { family.pool };
    let pool = declaring.block.map_or(&resource.intent.most, |block| resource.intent.most.get(block).block());
    if resource.action != PlannedAction::Update || !pool.get(TEMPORARY_NAME.name).is_empty() {
        return None;
    }
    let is_certain = |change: &&Change| change.update == Update::Rotate && !change.after.has_unknown();
    let argument = resource.as_planned().patch.changes.iter().find(is_certain)?.path.argument();
    let message = format!("{} It is `{argument}` that changes. {}", UNNAMED_ROTATION.reason, UNNAMED_ROTATION.cure);
    Some(UNNAMED_ROTATION.at(resource, Some(&argument), message))
}

/// The engine plans `create_before_destroy` without asking whether two such objects can exist at once.
fn name_taken(resource: &PlannedResource) -> Option<ReportedFinding> {
    let family = resource.family.filter(|_| resource.action == PlannedAction::Replace { creates_first: true })?;
    let argument = resource.spec.name_argument;
    let [(old_name, old_cluster), (name, cluster)] =
        [&resource.prior.state, &resource.intent.most].map(|it| (it.get(argument).text(), (family.cluster_of)(it)));
    let is_taken = old_name? == name? && old_cluster?.may_be(&cluster?);
    is_taken.then(|| NAME_TAKEN.at(resource, Some(argument), format!("{} {}", NAME_TAKEN.reason, NAME_TAKEN.cure)))
}

/// Cuts a path down to its argument's name. It stops at a map, whose keys are user data and may be sensitive.
fn argument_of(resource: &PlannedResource, path: &str) -> String {
    let mut table = Some(resource.spec.args);
    let names = path.split('.').map_while(|name| {
        table = table?.iter().find(|arg| arg.names().any(|it| it == name)).and_then(|arg| arg.ty.table());
        Some(name)
    });
    names.collect::<Vec<_>>().join(".")
}
