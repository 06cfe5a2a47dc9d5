//! What a resource's plan does to each pool that it declares. No I/O, so `poolwright check` uses it too.

use poolwright_forecast::{Change, Drain, Method};
use poolwright_model::{Action, Json, Path, Plan, Spec, Step, Update, Value};

use crate::cloud::{name_of, named};
use crate::settings::{STATUS, Settings};
use crate::{Dialect, Relocation};

/// The arguments, on any cloud, whose new value decides which pods still have a node.
const DISRUPTIVE: [&str; 13] = [
    "autoscaling",
    "labels",
    "max_count",
    "max_pods",
    "max_pods_per_node",
    "node_count",
    "node_labels",
    "node_locations",
    "node_taints",
    "os_type",
    "priority",
    "taint",
    "zones",
];

/// A resource type that declares pools.
pub struct Host {
    pub spec: &'static Spec,
    pub dialect: &'static Dialect,
    /// For a cluster, the block that declares pools. `None` for a pool resource.
    pub block: Option<&'static str>,
    /// The documents of the pools that the resource declares, from its own document.
    pub pools: fn(&Json) -> Vec<Json>,
    pub relocation: Option<Relocation>,
}

/// One pool that a plan creates, changes or deletes.
#[derive(Clone, Debug)]
pub struct PoolEdit {
    pub before: Option<Json>,
    pub after: Option<Json>,
    /// The most drastic of the changes.
    pub update: Update,
    /// The arguments that take that update.
    pub arguments: Vec<String>,
    /// An argument that matters to the pods and is not known until apply.
    pub unknown: Option<String>,
    /// The planned values of the resource, or of the block that declares the pool.
    pub values: Value,
    /// An earlier apply left a rotation of this pool unfinished.
    pub is_resumed: bool,
    /// Where those values stand.
    pub path: Path,
}

impl Host {
    pub fn edits(&self, plan: &Plan) -> Vec<PoolEdit> {
        let rebuilt = || self.spec.request(&plan.prior);
        let before = (self.pools)(&plan.surroundings.live.clone().unwrap_or_else(rebuilt));
        // A plan that only finishes a rotation has no patch.
        let after = if plan.patch.body.is_null() { before.clone() } else { (self.pools)(&plan.patch.body) };
        let before = if plan.prior.is_null() { &[][..] } else { &before };
        let after = if plan.planned.is_null() { &[][..] } else { &after };
        let Some(block) = self.block else {
            return vec![PoolEdit::new(plan, Path::default(), &plan.planned, before.first(), after.first())];
        };

        let (planned, prior) = (plan.planned.get(block).items(), plan.prior.get(block).items());
        let is_single = self.spec.args.iter().any(|arg| arg.name == block && !arg.ty.is_repeated());
        let name = |body: &'_ Value| body.get("name").as_str().unwrap_or_default().to_owned();
        let kept = planned.iter().enumerate().map(|(position, body)| {
            let [before, after] =
                [before, after].map(|pools| if is_single { pools.first() } else { named(pools, &name(body)) });
            PoolEdit::new(plan, Path::root(block).index(position), body, before, after)
        });
        let dropped = prior.iter().filter(|body| !is_single && named(after, &name(body)).is_none());
        let dropped =
            dropped.map(|body| PoolEdit::new(plan, Path::root(block), body, named(before, &name(body)), None));
        kept.chain(dropped).filter(|edit| edit.before.is_some() || edit.after.is_some()).collect()
    }

    /// Whether the plan does away with a whole cluster.
    pub fn deletes_cluster(&self, plan: &Plan) -> bool {
        self.block.is_some() && matches!(plan.action(), Action::Replace | Action::Destroy)
    }
}

impl PoolEdit {
    fn new(plan: &Plan, path: Path, values: &Value, before: Option<&Json>, after: Option<&Json>) -> Self {
        let changes: Vec<_> = plan.patch.changes.iter().filter(|change| change.path.0.starts_with(&path.0)).collect();
        let update = changes.iter().map(|change| change.update).max().unwrap_or(Update::InPlace);
        let mut arguments: Vec<_> = changes.iter().filter(|c| c.update == update).map(|c| c.path.argument()).collect();
        arguments.dedup();
        let unknown = changes.iter().filter(|change| change.after.has_unknown()).find(|change| {
            let is_listed = |step: &Step| matches!(step, Step::Attribute(name) if DISRUPTIVE.contains(&&**name));
            change.path.0.iter().any(is_listed) || change.arg.name == "node_config"
        });
        let unknown = unknown.map(|change| change.path.argument());
        let held = match path.0.first() {
            Some(Step::Attribute(block)) => plan.prior.get(block).items(),
            _ => std::slice::from_ref(&plan.prior),
        };
        let held = held.iter().find(|body| body.get("name").as_str() == before.map(name_of));
        Self {
            is_resumed: held.is_some_and(|body| body.get(STATUS).text().is_some()),
            before: before.cloned(),
            after: after.cloned(),
            update,
            arguments,
            unknown,
            values: values.clone(),
            path,
        }
    }

    pub fn name(&self) -> &str {
        self.before.as_ref().or(self.after.as_ref()).map_or("", name_of)
    }

    /// How Poolwright would carry the edit out, given the cluster's pools as far as they are known.
    pub fn method(&self, dialect: &Dialect, pools: &[Json]) -> Method {
        let settings = Settings::of(&self.values);
        match (self.update, &self.after) {
            (Update::Rotate, Some(after)) if !settings.deletes_first => {
                Method::Rotate { temporary: settings.temporary_name.unwrap_or_else(|| dialect.free_name(pools, after)) }
            }
            (Update::Rotate | Update::Replace, _) => Method::Replace,
            (Update::RecreatesNodes, _) => Method::Recreate,
            _ => Method::InPlace,
        }
    }

    /// The edit as the forecast takes it.
    pub fn change(&self, dialect: &Dialect, method: Method, drain: Drain) -> Change {
        let before = self.before.as_ref();
        match [before.map(dialect.describe), self.after.as_ref().map(|after| (dialect.foresee)(before, after))] {
            [Some(before), Some(after)] => {
                Change::UpdatePool { before: before.into(), after: after.into(), method, drain }
            }
            [None, Some(after)] => Change::CreatePool(after),
            [_, None] => Change::DeletePool { name: self.name().to_owned(), drain },
        }
    }
}
