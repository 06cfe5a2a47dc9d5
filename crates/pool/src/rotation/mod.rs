//! Rebuilds a pool while a temporary one carries its pods, and rolls that back if the new nodes are bad.

mod run;
pub(crate) mod steps;

use std::time::Duration;

use poolwright_model::table::Patch;
use poolwright_model::{Diagnostic, Job, Json, Update, Value, document};

use self::run::Rotation;
use self::steps::{DesiredPool, RotationStep, steps};
use crate::failure::{Failure, unknown_size};
use crate::marker::{DELETING, Marker};
use crate::operation::{Operation, PausedTimeout, restart_timeout};
use crate::pool::named;
use crate::retire::{Leftovers, PoolWithBounds};
use crate::settings::{STATUS_FIELD, Settings};
use crate::size::Sizing;
use crate::{Bounds, Cloud, Freshness, Pool, PoolFormat, PoolManager, Size, lock};

/// A pool's planned update.
pub struct PoolUpdate<'a> {
    /// The pool's name in the prior state.
    pub name: &'a str,
    /// The planned values of the resource, or of the block that declares the pool.
    pub planned: &'a Value,
    /// The configuration of that resource or block.
    pub config: &'a Value,
    /// Puts the planned difference into a pool's document.
    pub patch: &'a (dyn Fn(Json) -> Patch + Sync),
}

impl PoolManager {
    /// Rotates the pool if the update needs it, finishes a rotation that was interrupted, and undoes a deletion that
    /// was. Call it before every update of a pool, and then send whatever still differs.
    ///
    /// `resize` sends the planned size and bounds. It is run only if they add room that an interrupted rotation may
    /// need, to bring the pods back.
    pub async fn rotate(
        &self,
        cloud: &dyn Cloud,
        update: PoolUpdate<'_>,
        resize: impl Future<Output = Result<(), Diagnostic>>,
        job: &Job,
    ) -> Result<(), Diagnostic> {
        let (format, name) = (cloud.format(), update.name);
        let pools = cloud.pools(Freshness::Fresh, job).await?;
        let Some(view) = view(format, &pools, name) else { return Ok(()) };
        let (is_unfinished, patch) = (is_unfinished(&view), (update.patch)(view));
        if !is_unfinished && !rebuilds(&patch) {
            return Ok(());
        }
        let operation = Operation::new(self, cloud, name, self.settings(format, update.planned, &patch.body));
        let outcome = operation.reporting(operation.rotate(&update, &pools, resize, job)).await;
        if is_unfinished && operation.connected().is_none() {
            job.warn(Diagnostic::warning(
                format!("Nodes of pool {name} may still be cordoned"),
                "An earlier apply began to drain it, and this one could not reach Kubernetes to undo its cordons. \
                 From where it can be reached, `poolwright status` prints the commands that do.",
            ));
        }
        self.forecaster.forget(&cloud.cluster_id());
        restart_timeout(job);
        outcome
    }
}

impl PoolFormat {
    /// Whether [`PoolManager::rotate`] has work to do, given the pool's [`Self::view`] and [`PoolUpdate::patch`].
    pub fn needs_rotation(&self, view: Json, patch: &dyn Fn(Json) -> Patch) -> bool {
        is_unfinished(&view) || rebuilds(&patch(view))
    }
}

fn rebuilds(patch: &Patch) -> bool {
    patch.update() >= Some(Update::Rotate)
}

fn is_unfinished(view: &Json) -> bool {
    !document::get(view, STATUS_FIELD).is_null()
}

fn view(format: &PoolFormat, pools: &[Pool], name: &str) -> Option<Json> {
    format.view_among(&Vec::from_iter(pools.iter().map(|pool| &pool.document)), name)
}

/// The soak that a pool with these settings and this configuration gets.
pub(crate) fn soak(format: &PoolFormat, settings: &Settings, config: &Value) -> Duration {
    settings.soak.or((format.arguments.upgrade_soak)(config)).unwrap_or_default()
}

/// The error for a pool that the cloud could not create again.
pub(crate) fn unrotatable(format: &PoolFormat, name: &str, pool: &Json) -> Option<Diagnostic> {
    (format.limits)(pool).unrotatable.map(|why| Diagnostic::error(format!("Pool {name} cannot be rotated"), why))
}

impl Operation<'_> {
    async fn rotate(
        &self,
        update: &PoolUpdate<'_>,
        first_read: &[Pool],
        resize: impl Future<Output = Result<(), Diagnostic>>,
        job: &Job,
    ) -> Result<(), Diagnostic> {
        let (format, name) = (self.format, self.name);
        let explain = |failure: Failure| {
            failure.explain(name, self.settings.drain_timeout, self.settings.allows_stranded).diagnostic("")
        };
        let prepare = async {
            // Connect before the first write, so that a later failure counts as an outage and not as a
            // cluster that is out of reach.
            self.connect(Duration::ZERO, job).await?.ok();
            let temporary_name = self.work.temporary_name(self.settings.temporary_name.as_deref().unwrap_or(name));
            let paused = PausedTimeout::new(job);
            let name_guard = self.until_ended("another pool's rotation", job, temporary_name.lock_owned()).await?;
            drop(paused);
            let cluster_guard =
                self.lock_cluster(&Vec::from_iter(self.own(first_read).iter().map(|pool| &*pool.name)), job).await?;
            self.await_other_apply(job).await?;
            Ok((name_guard, cluster_guard))
        };
        let _guards = prepare.await.map_err(explain)?;
        let pools = self.settled(job).await?;
        self.undo_deletion(&pools, job).await?;
        let pools = if is_marked_for_deletion(format, named(&pools, name)) { self.settled(job).await? } else { pools };
        let Some(view) = view(format, &pools, name) else { return Ok(()) };

        let (size, bounds) = ((format.size)(&view), (format.bounds)(&view));
        let refusal = unrotatable(format, name, &view);
        let Patch { body: mut planned, changes } = (update.patch)(view);
        document::take(&mut planned, STATUS_FIELD);
        let changes: Vec<_> = changes.iter().collect();
        let new_name = (format.name)(&planned).unwrap_or(name);
        let soak = soak(format, &self.settings, update.config);
        let desired = DesiredPool { name, new_name, document: &planned, changes: &changes, soak };
        let steps = steps(format, &pools, &desired, &self.settings)?;

        let asked_size = changes.iter().find(|change| format.arguments.size.contains(&change.arg.name));
        let asked_size = asked_size.and_then(|change| u32::try_from(change.after.as_int()?).ok());
        let creates = steps.iter().any(|step| matches!(step, RotationStep::Create(_)));
        if let Some(refusal) = refusal.filter(|_| creates) {
            return Err(refusal);
        }
        let total_bounds = [bounds, (format.bounds)(&planned)].into_iter().flatten().find(|bounds| bounds.is_total);
        let nodes = size.map(|size| Sizing::to_hold(size, total_bounds, (format.limits)(&planned).zones).nodes);
        let nodes = nodes.or((!creates).then_some(0)).ok_or_else(|| unknown_size(name))?;
        let sizing = Sizing { nodes, bounds };
        let marker = Marker {
            pool: name.to_owned(),
            successor: new_name.to_owned(),
            sizing,
            changes: Some(desired.digest(format)),
        };
        let room = |size: Option<Size>, bounds: Option<Bounds>| Some((size?.total, bounds.map(|bounds| bounds.max)));
        let rooms = room(size, bounds).zip(room((format.size)(&planned), (format.bounds)(&planned)));
        let only_returns = !creates && matches!(steps.first(), Some(RotationStep::Return { .. }));
        let pools = if only_returns && rooms.is_some_and(|(before, after)| after > before) {
            resize.await?;
            self.settled(job).await?
        } else {
            pools
        };
        let own = self.own(&pools).into_iter().map(|pool| (pool.name.clone(), pool.clone())).collect();
        // A marker with a digest shows that its run kept a progress record, as release 0.1.0 wrote neither.
        let kept_record =
            |pool: &str| named(&pools, pool).is_some_and(|it| it.marker.iter().any(|it| it.changes.is_some()));
        let lacks_record = lock(&self.reporter.earlier).is_none()
            && matches!(steps.first(), Some(RotationStep::Retire { onto, .. }) if kept_record(onto));
        Rotation { operation: self, planned: &planned, marker, asked_size, pools: own, lacks_record }
            .run(&steps, job)
            .await
    }

    /// Puts a pool back into service if its deletion was killed during the drain and its resource is configured again.
    async fn undo_deletion(&self, pools: &[Pool], job: &Job) -> Result<(), Diagnostic> {
        let Some(pool) = named(pools, self.name).filter(|pool| is_marked_for_deletion(self.format, Some(pool))) else {
            return Ok(());
        };
        let bounds = self.bounds_before_drain(pool, &[]);
        let problems = self
            .restore(
                PoolWithBounds { pool, bounds },
                Leftovers { is_suspended: false, is_marked: true, keeps_record: false },
                job,
            )
            .await;
        if !problems.is_empty() {
            return Err(Diagnostic::error(
                format!("Could not undo the deletion of pool {}", self.name),
                problems.join(" "),
            ));
        }
        self.reporter.info("Reopened", format!("Pool {} takes pods again, after an interrupted deletion", self.name));
        Ok(())
    }
}

fn is_marked_for_deletion(format: &PoolFormat, pool: Option<&Pool>) -> bool {
    pool.is_some_and(|pool| (format.mark)(&pool.document, DELETING).is_some())
}
