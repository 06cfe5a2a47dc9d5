//! What a plan does to the nodes of one cluster, in the forecast's terms.

use std::collections::BTreeMap;

use poolwright_forecast::{ClusterChange, DrainMode, Method, NodeUpdate, Pools, Shape, Snapshot};
use poolwright_model::{Json, PathStep, Plan, Taint, TaintEffect, Update, Value};
use poolwright_pool::{BudgetAwareDelete, ClusterWideChange, Family, PoolEdit, PoolResource};

use super::clusters::PlannedCluster;
use super::parallel::in_parallel;
use super::resource::{PlannedAction, PlannedResource};
use super::resource_types::NodeTaintType;

/// What one resource's change does to the nodes.
pub(crate) struct Disruption<'a> {
    pub resource: &'a PlannedResource<'a>,
    pub changes: Vec<ClusterChange>,
    /// An argument that matters to the pods, and is not known until apply.
    pub unknown: Option<String>,
}

impl Disruption<'_> {
    pub(crate) fn matters(&self) -> bool {
        self.unknown.is_some() || self.changes.iter().any(ClusterChange::is_disruptive)
    }
}

/// `None` for a resource of another type, or one that does not change.
pub(crate) fn of_node_taint<'a>(resource: &'a PlannedResource<'a>) -> Option<Disruption<'a>> {
    let node_taint = resource.node_taint.filter(|_| resource.action != PlannedAction::NoOp)?;
    let NodeTaintType { taints_in, has_unknown_hard_taint, .. } = node_taint;
    let (prior, planned) = (&resource.prior.state, &resource.intent.most);
    let edit = |values: &Value, before: &Value, after: &Value| {
        let [before, after] = [before, after].map(|it| Shape { taints: taints_in(it), ..Shape::default() });
        Some(ClusterChange::EditNode {
            node: values.at("metadata.name").text()?.to_owned(),
            edit: NodeUpdate::between(&before, &after),
        })
    };
    let changes = match resource.action {
        PlannedAction::Update => [edit(planned, prior, planned), None],
        _ => [edit(prior, prior, &Value::Null), edit(planned, &Value::Null, planned)],
    };

    let is_hard = |taint: &Taint| taint.effect != TaintEffect::PreferNoSchedule;
    let unknown = match has_unknown_hard_taint(planned) {
        true => Some("taint"),
        false => (taints_in(planned).iter().any(is_hard) && planned.at("metadata.name").is_unknown())
            .then_some("metadata.name"),
    };
    Some(Disruption { resource, changes: changes.into_iter().flatten().collect(), unknown: unknown.map(str::to_owned) })
}

/// Without a snapshot, the result is only good for telling whether a snapshot is needed.
pub(crate) fn of_cluster<'a>(cluster: &PlannedCluster<'a>, snapshot: Option<&Snapshot>) -> Vec<Disruption<'a>> {
    match cluster.resource {
        Some(resource) if resource.action == PlannedAction::Create => return Vec::new(),
        Some(resource) if resource.is_destroyed() && !is_abandoned(resource) => {
            return vec![Disruption { resource, changes: vec![ClusterChange::DeleteCluster], unknown: None }];
        }
        _ => {}
    }
    let family = cluster.family;
    let updated = cluster.resource.filter(|resource| resource.action == PlannedAction::Update);
    let own_plan = updated.map(|resource| own_part(family, resource.as_planned()));
    let cluster_wide = own_plan.as_ref().and_then(|plan| family.cluster.cluster_wide_change(plan));

    // A new pool harms no pod, so it is no reason to read a snapshot.
    let counts = |it: &&PlannedResource| {
        it.action != PlannedAction::NoOp && (snapshot.is_some() || it.action != PlannedAction::Create)
    };
    let changed: Vec<_> = cluster.members().filter(counts).filter(|it| !is_abandoned(it)).collect();
    let own = snapshot.and_then(|_| cluster.values()).unwrap_or(Value::Null);
    let mut all = in_parallel(&changed, |resource| of_member(family, resource, &own, cluster_wide.as_ref(), snapshot));

    if let Some((resource, cluster_wide)) = updated.zip(cluster_wide) {
        let mut untouched = documents(cluster, snapshot);
        untouched.retain(|name, _| !all.iter().flat_map(|it| &it.changes).any(|change| change.names_pool(name)));
        let changes = untouched.values().map(|pool| cluster_wide.change(pool)).collect();
        all.push(Disruption { resource, changes, unknown: cluster_wide.is_unknown.then_some(cluster_wide.argument) });
    }
    all
}

/// Whether the plan's delete only removes the resource from the state, and leaves the object running.
pub(crate) fn is_abandoned(resource: &PlannedResource) -> bool {
    let setting = resource.family.and_then(|family| family.abandoning);
    resource.action == PlannedAction::Delete
        && setting.is_some_and(|(argument, value)| resource.prior.state.get(argument).as_str() == Some(value))
}

/// The node settings that a pool's replacement omits, and that the forecast therefore copies from the old pool.
pub(crate) fn assumed_unchanged(resource: &PlannedResource) -> Vec<String> {
    let is_replaced_pool = matches!(resource.action, PlannedAction::Replace { .. }) && !resource.is_cluster();
    let Some(family) = resource.family.filter(|_| is_replaced_pool) else { return Vec::new() };
    let (names, plan) = (&family.pool.format.arguments, resource.as_planned());
    let in_node_block = |name| names.node_block.map(|block| format!("{block}.{name}"));
    let paths =
        names.disruptive.iter().chain([&names.machine]).flat_map(|it| [Some((*it).to_owned()), in_node_block(it)]);
    let is_assumed = |path: &String| {
        let before = plan.prior.at(path);
        resource.intent.most.at(path).is_null() && !before.is_empty() && plan.planned.at(path) == before
    };
    paths.flatten().filter(is_assumed).collect()
}

/// The names of the pools that an update of the cluster's own resource deletes.
pub(crate) fn pools_deleted_from(family: &Family, cluster: &PlannedResource) -> Vec<String> {
    let deleted = edits(family, cluster).into_iter().filter(|edit| edit.before.is_some() && edit.after.is_none());
    deleted.filter_map(|edit| edit.name).collect()
}

/// The cluster's pools as the plan's state has them.
pub(crate) fn pools(cluster: &PlannedCluster, snapshot: Option<&Snapshot>) -> Pools {
    let family = cluster.family;
    let own = snapshot.and_then(|_| cluster.values()).map(|values| family.cluster.spec.request(&values));
    let auto_provisioning = own.zip(family.auto_provisioning).and_then(|(own, read)| read(&own));
    Pools { auto_provisioning, ..family.pool.format.pools(documents(cluster, snapshot).values()) }
}

pub(crate) fn documents(cluster: &PlannedCluster, snapshot: Option<&Snapshot>) -> BTreeMap<String, Json> {
    let family = cluster.family;
    let existing = cluster.members().filter(|resource| resource.action != PlannedAction::Create);
    let documents = existing
        .flat_map(|resource| (declaring(family, resource).pools)(&resource.spec.request(&resource.prior.state)));
    let mut by_name: BTreeMap<String, Json> =
        documents.filter_map(|pool| Some(((family.pool.format.name)(&pool)?.to_owned(), pool))).collect();
    if let Some((inherit_from_cluster, snapshot)) = family.inherit_from_cluster.zip(snapshot) {
        let own = cluster.values().unwrap_or(Value::Null);
        by_name.values_mut().for_each(|pool| inherit_from_cluster(pool, &own, snapshot));
    }
    by_name
}

fn declaring(family: &Family, resource: &PlannedResource) -> &'static PoolResource {
    if resource.is_cluster() { family.cluster } else { family.pool }
}

fn is_in(block: Option<&str>, path: &poolwright_model::Path) -> bool {
    matches!(path.0.first(), Some(PathStep::Attribute(name)) if Some(&**name) == block)
}

/// A cluster's plan without the changes to its default pool.
fn own_part(family: &Family, mut plan: Plan) -> Plan {
    plan.patch.changes.retain(|change| !is_in(family.default_pool.and_then(|declaring| declaring.block), &change.path));
    plan
}

fn edits(family: &Family, resource: &PlannedResource) -> Vec<PoolEdit> {
    let mut plan = resource.as_planned();
    // `-replace` and a tainted resource replace a pool whose values do not change.
    if plan.patch.body.is_null() {
        plan.patch.body = resource.spec.request(&plan.prior);
    }
    let mut edits = declaring(family, resource).edits(&plan);
    if let Some(declaring) =
        family.default_pool.filter(|it| plan.patch.changes.iter().any(|c| is_in(it.block, &c.path)))
        && resource.is_cluster()
    {
        edits.extend(declaring.edits(&plan));
    }
    // A cluster may declare no pool at all.
    edits.retain(|edit| edit.before.is_some() || edit.after.is_some());
    edits.retain(|edit| resource.is_destroyed() || !edit.arguments.is_empty() || edit.before != edit.after);
    edits
}

fn of_member<'a>(
    family: &Family,
    resource: &'a PlannedResource<'a>,
    cluster: &Value,
    cluster_wide: Option<&ClusterWideChange>,
    snapshot: Option<&Snapshot>,
) -> Disruption<'a> {
    let edits = edits(family, resource);
    let unknown = edits.iter().filter(|edit| edit.before.is_some()).find_map(|edit| edit.unknown.clone());
    let changes = edits.into_iter().map(|mut edit| {
        for (pool, snapshot) in edit.before.iter_mut().chain(&mut edit.after).zip(snapshot.into_iter().cycle()) {
            family.inherit_from_cluster.inspect(|inherit_from_cluster| inherit_from_cluster(pool, cluster, snapshot));
        }
        family.companions.iter().for_each(|it| (it.add_facts)(&mut edit, &resource.linked.companions));
        cluster_wide.inspect(|cluster_wide| cluster_wide.add_to(&mut edit));
        change(family, resource, &edit)
    });
    Disruption { resource, changes: changes.collect(), unknown }
}

/// The saved plan decides between update and replacement. Our table only says what an update does to the nodes.
fn change(family: &Family, resource: &PlannedResource, edit: &PoolEdit) -> ClusterChange {
    let format = family.pool.format;
    let method = match resource.action {
        PlannedAction::Replace { creates_first: true } => Method::Recreate,
        PlannedAction::Replace { creates_first: false } => Method::Replace,
        _ if edit.update == Update::Replace => Method::Recreate,
        _ => edit.method(format),
    };
    let deletes = resource.is_destroyed() || edit.after.is_none();
    let is_careful = format.budget_aware_delete == BudgetAwareDelete::ByDefault
        || family.careful_delete.is_some_and(|flag| resource.prior.state.at(flag).is_true());
    let drain = match resource.is_ours {
        true if resource.action == (PlannedAction::Replace { creates_first: true }) => DrainMode::HonoursAnnotations,
        true if deletes && format.breaks_budgets() => DrainMode::HonoursAnnotations,
        true => edit.drain(format),
        false if (deletes && !is_careful) || edit.ignores_budgets(format) => DrainMode::IgnoresBudgets,
        false if !deletes && method == Method::Recreate => DrainMode::NodeByNode,
        false => DrainMode::HonoursBudgets,
    };
    edit.change(format, method, drain)
}
