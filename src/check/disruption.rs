//! What a plan does to the nodes of one cluster, in the forecast's terms.

use std::collections::BTreeMap;

use poolwright_forecast::{Change, Drain, Edit, Method, Pools, Shape, Snapshot};
use poolwright_kube::{NODE_TAINT, taints_in};
use poolwright_model::{Effect, Json, Plan, Step, Update, Value};
use poolwright_pool::{Family, Host, PoolEdit, name_of};

use super::clusters::Cluster;
use super::resource::{Doing, Resource};

/// One resource's part in it.
pub struct Disruption<'a> {
    pub resource: &'a Resource<'a>,
    pub changes: Vec<Change>,
    /// An argument that matters to the pods, and is not known until apply.
    pub unknown: Option<String>,
}

impl Disruption<'_> {
    pub fn matters(&self) -> bool {
        self.unknown.is_some() || self.changes.iter().any(Change::is_disruptive)
    }
}

/// `None` for a resource of another type, or one that does not change.
pub fn of_node_taint<'a>(resource: &'a Resource<'a>) -> Option<Disruption<'a>> {
    if resource.spec.type_name != NODE_TAINT.type_name || resource.doing == Doing::Nothing {
        return None;
    }
    let (prior, planned) = (&resource.prior.state, &resource.intent.most);
    let edit = |values: &Value, before: &Value, after: &Value| {
        let [before, after] = [before, after].map(|it| Shape { taints: taints_in(it), ..Shape::default() });
        Some(Change::EditNode {
            node: values.at("metadata.name").text()?.to_owned(),
            edit: Edit::between(&before, &after),
        })
    };
    let changes = match resource.doing {
        Doing::Update => [edit(planned, prior, planned), None],
        _ => [edit(prior, prior, &Value::Null), edit(planned, &Value::Null, planned)],
    };

    let taints = planned.get("taint");
    let hard = taints.items().iter().filter(|it| it.get("effect").as_str() != Some(Effect::PreferNoSchedule.as_str()));
    let unknown = match hard.collect::<Vec<_>>() {
        hard if taints.is_unknown() || hard.iter().any(|taint| taint.has_unknown()) => Some("taint"),
        hard => (!hard.is_empty() && planned.at("metadata.name").is_unknown()).then_some("metadata.name"),
    };
    Some(Disruption { resource, changes: changes.into_iter().flatten().collect(), unknown: unknown.map(str::to_owned) })
}

/// Without a snapshot, this tells only whether one is needed.
pub fn of_cluster<'a>(cluster: &Cluster<'a>, snapshot: Option<&Snapshot>) -> Vec<Disruption<'a>> {
    match cluster.resource {
        Some(resource) if resource.doing == Doing::Create => return Vec::new(),
        Some(resource) if resource.goes() => {
            return vec![Disruption { resource, changes: vec![Change::DeleteCluster], unknown: None }];
        }
        _ => {}
    }
    // A new pool harms no pod.
    let counts = |it: &&Resource| it.doing != Doing::Nothing && (snapshot.is_some() || it.doing != Doing::Create);
    let changed: Vec<_> = cluster.members().filter(counts).collect();
    let mut all = super::in_parallel(&changed, |resource| of_member(cluster.family, resource, snapshot));

    if let Some(resource) = cluster.resource.filter(|resource| resource.doing == Doing::Update)
        && !cluster.family.cluster.recreating_all(&own_part(cluster.family, resource.plan(None))).is_empty()
    {
        let mut untouched = pools(cluster, snapshot).pools;
        for change in all.iter_mut().flat_map(|disruption| &mut disruption.changes) {
            untouched.retain(|pool| !change.names_pool(&pool.name));
            if let Change::UpdatePool { method: method @ Method::InPlace, .. } = change {
                *method = Method::Recreate;
            }
        }
        let changes = untouched.into_iter().map(Box::new).map(|pool| Change::UpdatePool {
            before: pool.clone(),
            after: pool,
            method: Method::Recreate,
            drain: Drain::HonoursBudgets,
        });
        all.push(Disruption { resource, changes: changes.collect(), unknown: None });
    }
    all
}

/// The cluster's pools as the plan's state has them.
pub fn pools(cluster: &Cluster, snapshot: Option<&Snapshot>) -> Pools {
    let family = cluster.family;
    let existing = cluster.members().filter(|resource| resource.doing != Doing::Create);
    let documents =
        existing.flat_map(|resource| (host(family, resource).pools)(&resource.spec.request(&resource.prior.state)));
    let mut by_name: BTreeMap<String, Json> = documents.map(|pool| (name_of(&pool).to_owned(), pool)).collect();
    if let Some(snapshot) = snapshot {
        by_name.values_mut().for_each(|pool| (family.situate)(pool, snapshot));
    }
    family.pool.dialect.pools(by_name.values())
}

fn host(family: &Family, resource: &Resource) -> &'static Host {
    if resource.is_cluster() { family.cluster } else { family.pool }
}

fn is_in(block: Option<&str>, path: &poolwright_model::Path) -> bool {
    matches!(path.0.first(), Some(Step::Attribute(name)) if Some(&**name) == block)
}

/// A cluster's plan without the changes to its default pool.
fn own_part(family: &Family, mut plan: Plan) -> Plan {
    plan.patch.changes.retain(|change| !is_in(family.default_pool.and_then(|host| host.block), &change.path));
    plan
}

fn of_member<'a>(family: &Family, resource: &'a Resource<'a>, snapshot: Option<&Snapshot>) -> Disruption<'a> {
    let mut plan = resource.plan(None);
    // `-replace` and a tainted resource replace a pool whose values do not change.
    if plan.patch.body.is_null() {
        plan.patch.body = resource.spec.request(&plan.prior);
    }
    let mut edits = host(family, resource).edits(&plan);
    if let Some(host) = family.default_pool.filter(|it| plan.patch.changes.iter().any(|c| is_in(it.block, &c.path)))
        && resource.is_cluster()
    {
        edits.extend(host.edits(&plan));
    }
    edits.retain(|edit| resource.goes() || !edit.arguments.is_empty() || edit.before != edit.after);

    let unknown = edits.iter().filter(|edit| edit.before.is_some()).find_map(|edit| edit.unknown.clone());
    let changes = edits.into_iter().map(|mut edit| {
        for (pool, snapshot) in edit.before.iter_mut().chain(&mut edit.after).zip(snapshot.into_iter().cycle()) {
            (family.situate)(pool, snapshot);
        }
        change(family, resource, &edit)
    });
    Disruption { resource, changes: changes.collect(), unknown }
}

/// The plan says how the change will be made. Our table only says what an update does to the nodes.
fn change(family: &Family, resource: &Resource, edit: &PoolEdit) -> Change {
    let dialect = family.pool.dialect;
    let method = match resource.doing {
        Doing::Replace { creates_first: true } => Method::Recreate,
        Doing::Replace { creates_first: false } => Method::Replace,
        _ if edit.update == Update::Replace => Method::Recreate,
        _ => edit.method(dialect, &[]),
    };
    let deletes = resource.goes() || edit.after.is_none();
    let is_careful = resource.is_ours
        || dialect.deletes_within_budgets
        || family.careful_delete.is_some_and(|flag| resource.prior.state.at(flag).is_true());
    edit.change(dialect, method, if deletes && !is_careful { Drain::IgnoresBudgets } else { Drain::HonoursBudgets })
}
