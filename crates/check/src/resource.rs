//! The plan's resources of the types that we know.

use std::collections::HashSet;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use poolwright_model::table::conform;
use poolwright_model::{ConfigBounds, Json, LiveContext, Plan, Spec, Stored, Update, Value};
use poolwright_pool::Family;

use super::companions::{Candidates, Linked};
use super::input::{Diff, Document, ResourceChange, unusable};
use super::intent::{Inputs, Intent, Reading, with_unknowns};
use super::parallel::in_parallel;
use super::references::{Index, Scope, UnknownKind, calls};
use super::report::Origin;
use super::resource_types::{KnownType, NodeTaintType, ResourceTypes};
use super::secrets::Secrets;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PlannedAction {
    NoOp,
    Create,
    Update,
    Delete,
    Replace { creates_first: bool },
}

impl PlannedAction {
    pub(crate) fn of(diff: &Diff) -> Self {
        match diff.actions.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["create"] | ["create", "forget"] | ["forget", "create"] => Self::Create,
            ["update"] => Self::Update,
            ["delete"] => Self::Delete,
            ["delete", "create"] => Self::Replace { creates_first: false },
            ["create", "delete"] => Self::Replace { creates_first: true },
            _ => Self::NoOp,
        }
    }

    pub(crate) fn creates_object(self) -> bool {
        matches!(self, Self::Create | Self::Replace { .. })
    }
}

pub(crate) struct PlannedResource<'a> {
    /// Its plan's position on the command line.
    pub plan_number: usize,
    pub entry: &'a ResourceChange<'a>,
    pub spec: &'static Spec,
    pub family: Option<&'static Family>,
    pub node_taint: Option<&'static NodeTaintType>,
    /// Whether one of our providers serves its type.
    pub is_served: bool,
    /// Whether one of our providers planned it.
    pub is_ours: bool,
    pub action: PlannedAction,
    /// Null for a create.
    pub prior: Stored,
    pub intent: Intent,
    /// The arguments that force a replacement, dotted.
    pub forcing: Vec<String>,
    pub secrets: Secrets,
    /// The references in the argument that names a pool's cluster.
    pub link_references: Vec<String>,
    /// The resources of other types that a pool is to use, if it is created or updated.
    pub linked: Linked,
    /// `intent.possible` on the conservative reading. `None` unless an unknown could decide a new object's blocks.
    conservative: Option<Value>,
    /// A cache for [`Self::values_when_new`], indexed by `Reading`.
    values_when_new: [OnceLock<Value>; 2],
}

/// The names of the calls that lead to a module: `a` and `b` for `module.a["x.y"].module.b[0]`.
pub(crate) fn module_calls(module_address: &str) -> Vec<&str> {
    calls(module_address).into_iter().map(|call| call.name).collect()
}

pub(crate) fn all<'a>(
    types: &ResourceTypes,
    document: &'a Document<'a>,
    plan_number: usize,
) -> Result<Vec<PlannedResource<'a>>> {
    let index = Index::new(document, types);
    let managed = document.resource_changes.iter().flatten().filter(|entry| entry.mode != "data");
    let mut known: Vec<_> = managed.clone().filter_map(|entry| Some((entry, types.find(&entry.type_name)?))).collect();
    let in_plan: HashSet<_> = known.iter().map(|(_, kind)| kind.spec.type_name).collect();
    let families: Vec<_> =
        types.families.iter().copied().filter(|family| in_plan.contains(family.pool.spec.type_name)).collect();
    known.retain(|(_, kind)| {
        kind.is_served || families.iter().any(|it| it.cluster.spec.type_name == kind.spec.type_name)
    });
    let candidates = Candidates::new(managed, &families)?;
    let read = in_parallel(&known, |&(entry, kind)| {
        PlannedResource::new(plan_number, entry, kind, &index.scope(entry), &candidates)
            .with_context(|| format!("in the change to {:?}", entry.address))
    });
    read.into_iter().collect()
}

impl<'a> PlannedResource<'a> {
    fn new<'s>(
        plan_number: usize,
        entry: &'a ResourceChange<'a>,
        KnownType { spec, family, node_taint, is_served }: KnownType,
        scope: &Scope<'s>,
        candidates: &Candidates,
    ) -> Result<Self> {
        let diff: Diff = serde_json::from_str(entry.change.get()).map_err(|error| unusable(&error))?;
        let action = PlannedAction::of(&diff);
        let before = if action == PlannedAction::Create { Value::Null } else { Value::from(&diff.before) };
        let expressions = scope.declaration.map(|it| it.expressions.parse()).transpose().map_err(unusable)?;
        let expressions = expressions.filter(|all| !all.is_null());
        let read = |reading| {
            // The engines plan a replacement as a create, so none of its values is left over from the old object.
            let before = if action.creates_object() { &Value::Null } else { &before };
            let after = with_unknowns(&diff.after, &diff.after_unknown);
            Intent::of(spec.args, &after, before, expressions, Inputs { scope, reading })
        };
        let intent = if matches!(action, PlannedAction::NoOp | PlannedAction::Delete) {
            Intent::default()
        } else {
            read(Reading::Likely)
        };
        let conservative = (action.creates_object() && scope.unknowns() == UnknownKind::Any)
            .then(|| read(Reading::Conservative).possible);
        let dotted = |path: &Vec<Json>| path.iter().filter_map(Json::as_str).collect::<Vec<_>>().join(".");
        let link = family.zip(expressions).map(|(family, all)| Value::from(&all[family.link]["references"]));
        let is_changed_pool = |it: &&Family| it.pool.spec.type_name == spec.type_name && !intent.most.is_null();
        let links = family.filter(is_changed_pool).and_then(|family| family.companions.as_ref());
        let linked = links.map(|it| candidates.linked(it.links, entry, &intent.most, expressions)).unwrap_or_default();
        Ok(Self {
            plan_number,
            entry,
            spec,
            family,
            node_taint,
            is_served,
            is_ours: entry.provider_name.rsplit('/').nth(1) == Some("poolwright"),
            action,
            prior: Stored { state: conform(spec.args, &before), private: Default::default() },
            intent,
            forcing: diff.replace_paths.iter().map(dotted).collect(),
            secrets: Secrets::in_diff(spec.args, &diff),
            link_references: link.unwrap_or_default().strings().map(str::to_owned).collect(),
            linked,
            conservative,
            values_when_new: Default::default(),
        })
    }

    pub(crate) fn origin(&self) -> Origin {
        let ResourceChange { address, module_address, type_name, name, .. } = self.entry;
        let [address, module_address, type_name, name] = [address, module_address, type_name, name].map(String::clone);
        Origin { plan: self.plan_number, address, module_address, type_name, name }
    }

    pub(crate) fn is_cluster(&self) -> bool {
        self.family.is_some_and(|family| family.cluster.spec.type_name == self.spec.type_name)
    }

    /// Whether the plan destroys the existing object, by deleting or replacing it.
    pub(crate) fn is_destroyed(&self) -> bool {
        matches!(self.action, PlannedAction::Delete | PlannedAction::Replace { .. })
    }

    /// The values that say which object this is.
    pub(crate) fn identity(&self) -> &Value {
        if self.action == PlannedAction::Create { &self.intent.most } else { &self.prior.state }
    }

    pub(crate) fn has_two_readings(&self) -> bool {
        self.conservative.is_some()
    }

    pub(crate) fn config(&self, reading: Reading) -> ConfigBounds<'_> {
        let conservative = self.conservative.as_ref().filter(|_| reading == Reading::Conservative);
        ConfigBounds { most: conservative.unwrap_or(&self.intent.possible), least: &self.intent.least }
    }

    /// The values of an object that the plan creates. Omitted arguments are null, so every unknown was configured.
    pub(crate) fn values_when_new(&self, reading: Reading) -> Option<&Value> {
        let work_out = || self.spec.values_when_new(self.config(reading).most);
        self.action.creates_object().then(|| self.values_when_new[reading as usize].get_or_init(work_out))
    }

    /// The change from the state to the planned values, as the provider that planned it will apply it.
    pub(crate) fn as_planned(&self) -> Plan {
        let mut plan = self.spec.plan_saved(&self.prior, &self.intent.most);
        let rotated = self.family.and_then(|family| family.also_rotated_upstream).filter(|_| !self.is_ours);
        for change in plan.patch.changes.iter_mut().filter(|it| rotated.unwrap_or_default().contains(&it.arg.name)) {
            change.update = Update::Rotate;
        }
        plan
    }

    /// The planned create or update, on the conservative reading: an argument that may be set to an unknown is unknown,
    /// and never omitted.
    pub(crate) fn conservative_plan(&self) -> Option<Plan> {
        let prior = match self.action {
            PlannedAction::NoOp | PlannedAction::Delete => return None,
            PlannedAction::Update => &self.prior,
            PlannedAction::Create | PlannedAction::Replace { .. } => &Stored::default(),
        };
        Some(self.spec.plan_saved(prior, self.config(Reading::Conservative).most))
    }

    /// What our provider would plan. A saved plan has no `private`, so the cluster's planned values take the place of
    /// those that a refresh would have stored there.
    pub(crate) fn our_plan(&self, config: &Value, cluster: Option<Value>) -> Plan {
        let prior = self.prior.clone().with_cluster(cluster.as_ref().map(Value::to_json));
        self.spec.plan(&prior, config, LiveContext { live: None, cluster })
    }
}
