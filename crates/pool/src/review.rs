//! What a plan says about a pool: the steps of its rotation, and the fate of its pods.

use poolwright_forecast::{ClusterChange, DrainMode, Fate, Method, NodeUpdate};
use poolwright_model::{Action, Diagnostic, Diagnostics, Job, Json, Path, Plan, Update, Value};

use crate::failure::STRANDED_CURE;
use crate::pool::named;
use crate::rotation::steps::{DesiredPool, RotationStep, steps};
use crate::rotation::{soak, unrotatable};
use crate::settings::{BLOCK, STATUS, Settings, format_duration};
use crate::{
    Cloud, ClusterWideChange, ForecastOutcome, Freshness, Pool, PoolEdit, PoolFormat, PoolManager, PoolResource,
};

impl PoolManager {
    /// Call from `Remote::review` for every plan but a create. It keeps a diff open while a rotation is unfinished,
    /// and makes no request unless a change could disturb a pod.
    pub async fn review(&self, resource: &PoolResource, cloud: &dyn Cloud, plan: &mut Plan, job: &Job) -> Diagnostics {
        plan_empty_status(resource, plan);
        if matches!(plan.action(), Action::Keep | Action::Create) {
            return Diagnostics::new();
        }
        let forecasts = self.defaults().forecasts();
        let review = Review { manager: self, resource, cloud, plan, forecasts, job };
        let cluster = plan.prior.get(resource.format.arguments.name).as_str().unwrap_or_default();
        if resource.deletes_cluster(plan) {
            let verb = if plan.planned.is_null() { "Deleting" } else { "Replacing" };
            let outcome = review.forecast_outcome(&[], &[ClusterChange::DeleteCluster]).await;
            return outcome.warning(&format!("{verb} cluster {cluster}")).into_iter().collect();
        }
        let mut diagnostics = Diagnostics::new();
        for edit in resource.edits(plan) {
            diagnostics.extend(review.pool(&edit).await);
        }
        if let Some(change) = resource.cluster_wide_change(plan).filter(|_| forecasts) {
            let subject = format!("Changing {} of cluster {cluster}", change.argument);
            diagnostics.extend(review.all_pools(&change).await.warning(&subject));
        }
        diagnostics
    }
}

/// Plans `rotation_status` as empty, which is a change for as long as work is unfinished.
fn plan_empty_status(resource: &PoolResource, plan: &mut Plan) {
    let bodies = match resource.block.map(|block| plan.planned.at_mut(block)) {
        None => std::slice::from_mut(&mut plan.planned),
        Some(Some(Value::List(bodies))) => bodies,
        Some(_) => return,
    };
    for body in bodies.iter_mut().filter(|body| body.get(STATUS).text().is_some()) {
        body.set(STATUS, "");
    }
}

struct Review<'a> {
    manager: &'a PoolManager,
    resource: &'a PoolResource,
    cloud: &'a dyn Cloud,
    plan: &'a Plan,
    forecasts: bool,
    job: &'a Job,
}

impl Review<'_> {
    async fn forecast_outcome(&self, pools: &[Pool], changes: &[ClusterChange]) -> ForecastOutcome {
        let changes = if self.forecasts { changes } else { &[] };
        let (id, mut pools) =
            (self.cloud.cluster_id(), self.resource.format.pools(pools.iter().map(|pool| &pool.document)));
        if !pools.pools.is_empty() && changes.iter().any(ClusterChange::is_disruptive) {
            pools.auto_provisioning = self.cloud.auto_provisioning(self.job).await;
        }
        self.manager.forecaster.forecast_outcome(&id, self.cloud.kubernetes(self.job), &pools, changes, self.job).await
    }

    async fn all_pools(&self, change: &ClusterWideChange<'_>) -> ForecastOutcome {
        if change.is_unknown {
            return unknown_until_apply(&change.argument);
        }
        match self.cloud.pools(Freshness::Shared, self.job).await {
            Ok(pools) => {
                self.forecast_outcome(&pools, &Vec::from_iter(pools.iter().map(|it| change.change(&it.document)))).await
            }
            Err(failure) => ForecastOutcome::Unknown(failure.detail),
        }
    }

    async fn pool(&self, edit: &PoolEdit) -> Diagnostics {
        let format = self.resource.format;
        let (Some(before), Some(name)) = (&edit.before, edit.name.as_deref()) else { return Diagnostics::new() };
        let settings = self.manager.settings(format, &edit.values, edit.after.as_ref().unwrap_or(before));
        let change = edit.change(format, edit.method_with(format, &settings), edit.drain_with(format, &settings));
        let stays = edit.after.as_ref().filter(|_| edit.update <= Update::Rotate);
        let is_rotated = stays.is_some() && edit.update == Update::Rotate;
        let is_forecast = self.forecasts && (edit.unknown.is_some() || edit.is_resumed || change.is_disruptive());
        if !is_rotated && !edit.is_resumed && !is_forecast {
            return Diagnostics::new();
        }

        let pools = self.cloud.pools(Freshness::Shared, self.job).await;
        let mut diagnostics = Diagnostics::new();
        if let Some(after) = stays.filter(|_| is_rotated || edit.is_resumed) {
            match self.announce(edit, [before, after], pools.as_deref().ok(), &settings) {
                Ok(warning) => diagnostics.push(warning),
                Err(refusal) => return vec![refusal],
            }
            diagnostics.extend(lost_dependency(format, edit, name));
        }
        if !is_forecast {
            return diagnostics;
        }
        let subject = match (is_rotated, edit.is_resumed && stays.is_some()) {
            (false, true) => format!("Finishing the rotation of pool {name}"),
            _ => format!("{} pool {name}", verb(&change, is_rotated)),
        };
        let is_stand_in = |pool: &Pool| pool.marker.as_ref().is_some_and(|marker| marker.pool == name);
        let deletes_nodes = (edit.retires_pool() && (format.size)(before).is_none_or(|size| size.total > 0))
            || pools.as_ref().map_or(edit.is_resumed, |pools| pools.iter().any(is_stand_in));
        let outcome = match (&edit.unknown, pools) {
            (Some(argument), _) => unknown_until_apply(argument),
            (None, Err(failure)) => ForecastOutcome::Unknown(failure.detail),
            (None, Ok(pools)) => {
                let change = self.with_catalogue(change, edit);
                self.forecast_outcome(&pools, &self.with_unfinished(change, name, &pools)).await
            }
        };
        let strands =
            matches!(&outcome, ForecastOutcome::Known(forecast) if forecast.with_fate(Fate::Stranded).next().is_some());
        // Never refuse a rotation that is already under way, as it has to finish or roll back.
        let is_refused = strands && is_rotated && !edit.is_resumed && !settings.allows_stranded;
        diagnostics.extend(
            outcome.warning(&subject).map(|warning| if is_refused { refuse_stranding(warning) } else { warning }),
        );
        if format.breaks_budgets() && deletes_nodes {
            diagnostics.extend(self.unprotected(name).await);
        }
        diagnostics
    }

    /// The warning for a pool that goes, if Kubernetes cannot be used to drain it first.
    async fn unprotected(&self, name: &str) -> Option<Diagnostic> {
        let (id, connect) = (self.cloud.cluster_id(), self.cloud.kubernetes(self.job));
        let why = self.manager.forecaster.snapshot(&id, connect, self.job).await.err()?;
        let detail = format!(
            "Kubernetes could not be used: {}.\n\nIf the apply cannot use it either, the pool is deleted with no \
             drain. The cloud then takes all of its nodes at once, and does not honour disruption budgets. To protect \
             them, apply from where the API server can be reached, as an identity that it admits.",
            why.trim_end_matches('.')
        );
        Some(Diagnostic::warning(format!("The disruption budgets on pool {name} are not protected"), detail))
    }

    /// The change, with the room of a new machine type taken from the cloud's catalogue if that answers.
    fn with_catalogue(&self, mut change: ClusterChange, edit: &PoolEdit) -> ClusterChange {
        if let (ClusterChange::UpdatePool { before, after, .. }, Some(planned)) = (&mut change, &edit.after)
            && before.shape.machine != after.shape.machine
            && let Some(size) = self.cloud.machine_size(planned)
        {
            let mut planned = planned.clone();
            size.graft(&mut planned);
            **after = (self.resource.format.describe_planned)(edit.before.as_ref(), &planned);
        }
        change
    }

    /// A change to the pool `name`, together with what finishing its earlier rotation does to the nodes.
    fn with_unfinished(&self, mut change: ClusterChange, name: &str, pools: &[Pool]) -> Vec<ClusterChange> {
        let format = self.resource.format;
        let mut created = format.created_for(&Vec::from_iter(pools.iter().map(|pool| &pool.document)), name);
        if let (ClusterChange::UpdatePool { before, after, method, drain }, false) = (&mut change, created.is_empty()) {
            let renamed = created.iter().position(|pool| after.is_named(pool.name));
            if let Some(position) = renamed.or(named(pools, name).is_none().then_some(0)) {
                // The pool in the state is gone, so its nodes are now those of this created pool.
                **before = (format.describe)(created.remove(position).document);
                *method = if renamed.is_some() { Method::InPlace } else { Method::Recreate };
                *drain = DrainMode::HonoursAnnotations;
            } else if let Method::Rotate { .. } = method {
                *method = Method::Rotate { temporary: created[0].name.to_owned() };
            }
        }
        let leaving = created
            .iter()
            .map(|it| ClusterChange::DeletePool { name: it.name.to_owned(), drain: DrainMode::HonoursAnnotations });
        let is_unfinished = leaving.len() > 0 || named(pools, name).is_none();
        is_unfinished
            .then(|| ClusterChange::UncordonPool(name.to_owned()))
            .into_iter()
            .chain([change])
            .chain(leaving)
            .collect()
    }

    /// The warning that names a rotation's cause and steps, or the reason why there can be none.
    fn announce(
        &self,
        edit: &PoolEdit,
        [before, after]: [&Json; 2],
        pools: Option<&[Pool]>,
        settings: &Settings,
    ) -> Result<Diagnostic, Diagnostic> {
        let (format, name) = (self.resource.format, edit.name.as_deref().unwrap_or_default());
        let arguments = edit.arguments.join(", ");
        if edit.update == Update::Rotate {
            self.check_allowed(edit, [before, after], settings)?;
        }
        // A name that another rotation is using will be free again when this one's turn comes.
        let is_lasting = |pool: &&Pool| pool.marker.as_ref().is_none_or(|marker| marker.pool == name);
        let known: Vec<Pool> = match pools {
            Some(pools) => pools.iter().filter(is_lasting).cloned().collect(),
            None => Vec::from_iter(Pool::read(format, before.clone())),
        };
        let (changes, new_name) = (Vec::from_iter(&edit.changes), (format.name)(after).unwrap_or("the renamed pool"));
        let desired = DesiredPool {
            name,
            new_name,
            document: after,
            changes: &changes,
            soak: soak(format, settings, edit.config(format, self.plan)),
        };
        let steps = steps(format, &known, &desired, settings)?;
        let lines = steps
            .iter()
            .zip(1..)
            .map(|(step, number)| format!("  {number}. {}", step.describe(settings.deletes_first)));
        let lines = lines.collect::<Vec<_>>().join("\n");

        if edit.is_resumed && (pools.is_none() || known.iter().any(|pool| pool.marker.is_some())) {
            let rest = if pools.is_some() { format!(":\n{lines}") } else { " finish it.".to_owned() };
            return Ok(Diagnostic::warning(
                format!("An earlier rotation of pool {name} is unfinished"),
                format!("The apply will{rest}"),
            ));
        }
        if steps.is_empty() {
            let detail = "The apply will uncordon its nodes and give it back to its autoscaler, if it has one.";
            return Ok(Diagnostic::warning(format!("An earlier deletion of pool {name} was interrupted"), detail));
        }
        let mut notes = vec![match steps.iter().any(|step| matches!(step, RotationStep::Retire { .. }))
            && settings.deletes_first
        {
            true => "The pool has no nodes from step 2 until step 3 ends, and there is no rollback.".to_owned(),
            false => "This needs quota for a second set of nodes.".to_owned(),
        }];
        let mut causes = edit.changes.iter().filter(|change| change.update == Update::Rotate);
        if causes.all(|change| change.after.has_unknown()) {
            notes.insert(0, "If the new value turns out to be the same, nothing is rotated.".to_owned());
        }
        notes.extend(settings.force.then(|| {
            format!(
                "`rotation.force` is set, so budgets and health hold it for only {}, and bad nodes \
                 are not rolled back.",
                format_duration(settings.drain_timeout)
            )
        }));
        notes.extend((format.rotation_notes)(before, &edit.values).into_iter().map(str::to_owned));
        notes.push(match format.arguments.protection {
            Some(it) => {
                format!("`prevent_destroy` does not stop a rotation; `{} = \"{}\"` does.", it.argument, it.forbids)
            }
            None => "`prevent_destroy` does not stop a rotation.".to_owned(),
        });
        let detail =
            format!("The cloud cannot change this in place, so the apply will:\n{lines}\n\n{}", notes.join(" "));
        Ok(Diagnostic::warning(format!("Changing {arguments} rotates pool {name}"), detail))
    }

    fn check_allowed(
        &self,
        edit: &PoolEdit,
        [before, after]: [&Json; 2],
        settings: &Settings,
    ) -> Result<(), Diagnostic> {
        let (format, name) = (self.resource.format, edit.name.as_deref().unwrap_or_default());
        let refuse = |detail: &str, path: Path| {
            Err(Diagnostic::error(format!("Pool {name} cannot be rotated"), detail).at(path))
        };
        let protection =
            format.arguments.protection.filter(|it| self.plan.planned.get(it.argument).as_str() == Some(it.forbids));
        if let Some(crate::Protection { argument, forbids, allows }) = protection.filter(|_| !edit.is_resumed) {
            let detail = format!(
                "Changing {} rebuilds the pool, which `{argument} = \"{forbids}\"` forbids. Take the change back, \
                 or set the policy to \"{allows}\".",
                edit.arguments.join(", ")
            );
            return refuse(&detail, Path::root(argument));
        }
        if let Some(argument) = settings.unreadable {
            let detail = format!("`rotation.{argument}` is not a duration. Write one such as 90s or 1h30m.");
            return refuse(&detail, edit.path.attribute(BLOCK));
        }
        if settings.deletes_first && !(format.limits)(after).may_be_empty {
            let detail = "This pool must have nodes at all times, so it cannot be deleted first. Remove `strategy`.";
            return refuse(detail, edit.path.attribute(BLOCK));
        }
        unrotatable(format, name, before).map_or(Ok(()), Err)
    }
}

fn unknown_until_apply(argument: &str) -> ForecastOutcome {
    ForecastOutcome::Unknown(format!("`{argument}` is not known until apply"))
}

/// Warns if a rotated argument may come from a resource that this plan replaces: its new value is unknown, or it is a
/// reference by name.
fn lost_dependency(format: &PoolFormat, edit: &PoolEdit, name: &str) -> Option<Diagnostic> {
    let mut changes = edit.changes.iter().filter(|it| it.update == Update::Rotate && !it.before.is_zero());
    let change =
        changes.find(|it| it.after.has_unknown() || (format.arguments.is_reference)(it.arg.name, &it.before))?;
    let warning = Diagnostic::warning(
        format!("Pool {name} may lose its {} before it is rotated", change.path.argument()),
        "If the value comes from a resource that this plan replaces, such as a subnet or a service account, the engine \
         destroys the old one first, while the pool's nodes still use it. Give that resource \
         `lifecycle { create_before_destroy = true }`.",
    );
    Some(warning.at(change.anchor.clone()))
}

fn refuse_stranding(warning: Diagnostic) -> Diagnostic {
    Diagnostic::error(warning.summary, format!("{}\n\n{STRANDED_CURE}", warning.detail))
}

fn verb(change: &ClusterChange, is_rotated: bool) -> &'static str {
    let ClusterChange::UpdatePool { before, after, method, .. } = change else { return "Deleting" };
    let edit = NodeUpdate::between(&before.shape, &after.shape);
    match method {
        _ if is_rotated => "Rotating",
        Method::Replace | Method::ReplaceInUnknownOrder | Method::Rotate { .. } => "Replacing",
        Method::Recreate => "Recreating the nodes of",
        Method::InPlace if !edit.add_taints.is_empty() => "Tainting",
        Method::InPlace if before.shape.labels != after.shape.labels => "Relabelling",
        Method::InPlace => "Shrinking",
    }
}
