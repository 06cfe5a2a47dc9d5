//! What a resource's plan does to each pool that it declares. No I/O, so `poolwright check` uses it too.

use poolwright_forecast::{ClusterChange, DrainMode, Method};
use poolwright_model::table;
use poolwright_model::{Action, Json, Path, PathStep, Plan, Spec, Update, Value};

use crate::settings::{Defaults, STATUS, STATUS_FIELD, Settings};
use crate::{BudgetAwareDelete, PoolFormat};

/// A resource type that declares pools.
pub struct PoolResource {
    /// The resource's table and rules.
    pub spec: &'static Spec,
    /// How its cloud's pool documents are read and edited.
    pub format: &'static PoolFormat,
    /// For a cluster, the block that declares pools. `None` for a pool resource.
    pub block: Option<&'static str>,
    /// The documents of the pools that the resource declares, from its own document.
    pub pools: fn(&Json) -> Vec<Json>,
    /// The cluster's argument that moves all pools to other zones, if it has one.
    pub relocation: Option<Relocation>,
}

/// A cluster's argument that moves all of its pools to other zones.
#[derive(Clone, Copy)]
pub struct Relocation {
    /// The argument's name in the cluster resource.
    pub argument: &'static str,
    /// Edits a pool's document, given the cluster's planned values.
    pub apply: fn(&mut Json, &Value),
}

/// One pool that a plan creates, changes or deletes.
#[derive(Clone, Debug)]
pub struct PoolEdit {
    /// `None` for a new pool whose name is not known until apply.
    pub name: Option<String>,
    /// The pool's document now. `None` if the plan creates the pool.
    pub before: Option<Json>,
    /// The pool's document as planned. `None` if the plan deletes the pool.
    pub after: Option<Json>,
    /// The plan's changes to this pool's arguments.
    pub changes: Vec<table::Change>,
    /// The most drastic of the changes.
    pub update: Update,
    /// The arguments that take that update.
    pub arguments: Vec<String>,
    /// An argument that matters to the pods and is not known until apply.
    pub unknown: Option<String>,
    /// The planned values of the resource, or of the block that declares the pool. For a deletion, the prior ones.
    pub values: Value,
    /// An earlier apply left a rotation or a deletion of this pool unfinished.
    pub is_resumed: bool,
    /// The path of `values` in the resource.
    pub path: Path,
}

impl PoolResource {
    /// One edit for each pool that the resource declares before or after the plan, even an unchanged one.
    pub fn edits(&self, plan: &Plan) -> Vec<PoolEdit> {
        let format = self.format;
        let rebuilt = || self.spec.request(&plan.prior);
        let before = (self.pools)(&plan.live_context.live.clone().unwrap_or_else(rebuilt));
        // A plan that only finishes a rotation has no patch.
        let after = if plan.patch.body.is_null() { before.clone() } else { (self.pools)(&plan.patch.body) };
        let before = if plan.prior.is_null() { &[][..] } else { &before };
        let after = if plan.planned.is_null() { &[][..] } else { &after };
        let Some(block) = self.block else {
            let values = if plan.planned.is_null() { &plan.prior } else { &plan.planned };
            return vec![PoolEdit::new(format, plan, Path::default(), values, before.first(), after.first())];
        };

        let (planned, prior) = (plan.planned.get(block).items(), plan.prior.get(block).items());
        let is_single = self.spec.args.iter().any(|arg| arg.name == block && !arg.ty.is_repeated());
        let declared_by = |pools, body: &Value| format.find(pools, body.get(format.arguments.name).as_str()?);
        let kept = planned.iter().enumerate().map(|(position, body)| {
            let [before, after] =
                [before, after].map(|pools| if is_single { pools.first() } else { declared_by(pools, body) });
            PoolEdit::new(format, plan, Path::root(block).index(position), body, before, after)
        });
        let dropped = prior.iter().filter(|body| !is_single && declared_by(after, body).is_none());
        let dropped =
            dropped.map(|body| PoolEdit::new(format, plan, Path::root(block), body, declared_by(before, body), None));
        kept.chain(dropped).filter(|edit| edit.before.is_some() || edit.after.is_some()).collect()
    }

    /// Whether the plan does away with a whole cluster.
    pub fn deletes_cluster(&self, plan: &Plan) -> bool {
        self.block.is_some() && matches!(plan.action(), Action::Replace | Action::Destroy)
    }
}

impl PoolEdit {
    fn new(
        format: &PoolFormat,
        plan: &Plan,
        path: Path,
        values: &Value,
        before: Option<&Json>,
        after: Option<&Json>,
    ) -> Self {
        let changes: Vec<_> =
            plan.patch.changes.iter().filter(|change| change.path.0.starts_with(&path.0)).cloned().collect();
        let update = changes.iter().map(|change| change.update).max().unwrap_or(Update::InPlace);
        let mut arguments: Vec<_> = changes.iter().filter(|c| c.update == update).map(|c| c.path.argument()).collect();
        // A block that is added or removed stands for all the arguments in it.
        arguments.dedup_by(|inner, outer| inner == outer || inner.starts_with(&format!("{outer}.")));
        let names = &format.arguments;
        let unknown = changes.iter().filter(|change| change.after.has_unknown()).find(|change| {
            let is_listed =
                |step: &PathStep| matches!(step, PathStep::Attribute(name) if names.disruptive.contains(&&**name));
            change.path.0.iter().any(is_listed) || Some(change.arg.name) == names.node_block
        });
        let held = match path.0.first() {
            Some(PathStep::Attribute(block)) => plan.prior.get(block).items(),
            _ => std::slice::from_ref(&plan.prior),
        };
        let held = held.iter().find(|body| body.get(names.name).as_str() == before.and_then(format.name));
        let is_read_as_unfinished = before.is_some_and(|pool| pool[STATUS_FIELD].is_string());
        let mut after = after.cloned();
        // The document still has the old name, which the pool is about to lose.
        let is_name_unknown = values.get(names.name).is_unknown() && update >= Update::Rotate;
        after.iter_mut().filter(|_| is_name_unknown).for_each(|after| (format.set_name)(after, ""));
        Self {
            name: before.or(after.as_ref()).and_then(format.name).map(str::to_owned),
            is_resumed: held.map_or(is_read_as_unfinished, |body| body.get(STATUS).text().is_some()),
            unknown: unknown.map(|change| change.path.argument()),
            before: before.cloned(),
            values: values.clone(),
            after,
            changes,
            update,
            arguments,
            path,
        }
    }

    /// The configuration of the resource, or of the block that declares the pool.
    pub(crate) fn config<'a>(&self, format: &PoolFormat, plan: &'a Plan) -> &'a Value {
        let [PathStep::Attribute(block), rest @ ..] = &self.path.0[..] else { return &plan.config };
        let (bodies, name) = (plan.config.get(block).items(), format.arguments.name);
        let named =
            bodies.iter().find(|body| body.get(name).text().is_some_and(|_| body.get(name) == self.values.get(name)));
        let in_place = || if let [PathStep::Index(position)] = rest { bodies.get(*position) } else { None };
        named.or_else(|| in_place().filter(|body| body.get(name).text().is_none())).unwrap_or(&Value::Null)
    }

    /// How Poolwright would carry the edit out, as far as the resource's own values say.
    pub fn method(&self, format: &PoolFormat) -> Method {
        self.method_with(format, &Settings::of(&self.values, &Defaults::default(), true))
    }

    pub(crate) fn method_with(&self, format: &PoolFormat, settings: &Settings) -> Method {
        match (self.update, &self.after) {
            (Update::Rotate, Some(after)) if !settings.deletes_first => {
                let derived = || format.free_name(&[], self.name.as_deref().unwrap_or_default(), after);
                Method::Rotate { temporary: settings.temporary_name.clone().unwrap_or_else(derived) }
            }
            (Update::Rotate, _) => Method::Replace,
            (Update::Replace, _) => Method::ReplaceInUnknownOrder,
            (Update::RecreatesNodes, _) => Method::Recreate,
            _ => Method::InPlace,
        }
    }

    /// Whether the edit ends by deleting the existing pool, and so with Poolwright's own drain.
    pub fn retires_pool(&self) -> bool {
        self.before.is_some() && (self.after.is_none() || self.update >= Update::Rotate)
    }

    /// How Poolwright would take the pods off the nodes that go, as far as the resource's own values say.
    pub fn drain(&self, format: &PoolFormat) -> DrainMode {
        self.drain_with(format, &Settings::of(&self.values, &Defaults::default(), true))
    }

    pub(crate) fn drain_with(&self, format: &PoolFormat, settings: &Settings) -> DrainMode {
        let is_rotated = self.update == Update::Rotate && self.after.is_some();
        let is_left_to_cloud = format.budget_aware_delete == BudgetAwareDelete::ByDefault && !settings.has_block;
        if self.retires_pool() && (is_rotated || !is_left_to_cloud) {
            DrainMode::HonoursAnnotations
        } else if self.ignores_budgets(format) {
            DrainMode::IgnoresBudgets
        } else if self.update == Update::RecreatesNodes && !self.retires_pool() {
            DrainMode::NodeByNode
        } else {
            DrainMode::HonoursBudgets
        }
    }

    /// Whether the cloud carries this update out by taking nodes away with no regard for budgets.
    pub fn ignores_budgets(&self, format: &PoolFormat) -> bool {
        let [before, after] = [&self.before, &self.after].map(|pool| Some((format.size)(pool.as_ref()?)?.total));
        let shrinks = before.zip(after).is_some_and(|(before, after)| after < before);
        let is_forced = format.arguments.forced_upgrade.is_some_and(|flag| self.values.get(flag).is_true());
        (shrinks && format.breaks_budgets()) || (is_forced && self.update == Update::RecreatesNodes)
    }

    /// Converts the edit to the forecast's input.
    pub fn change(&self, format: &PoolFormat, method: Method, drain: DrainMode) -> ClusterChange {
        let before = self.before.as_ref();
        match [before.map(format.describe), self.after.as_ref().map(|after| (format.describe_planned)(before, after))] {
            [Some(before), Some(after)] => {
                ClusterChange::UpdatePool { before: before.into(), after: after.into(), method, drain }
            }
            [None, Some(after)] => ClusterChange::CreatePool(after.into()),
            [_, None] => ClusterChange::DeletePool { name: self.name.clone().unwrap_or_default(), drain },
        }
    }
}
