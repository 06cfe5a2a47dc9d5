//! Takes a rotation's steps, and leaves the cluster as well as it can when one fails.

use std::collections::BTreeMap;
use std::time::Duration;

use poolwright_drain::DrainPolicy;
use poolwright_model::{Diagnostic, Job, Json, Stop};
use tokio::time::{sleep, timeout};

use super::steps::RotationStep;
use crate::failure::{Explanation, Failure, unknown_size};
use crate::marker::{MARKER_KEYS, Marker};
use crate::operation::{FINAL_REPORT_LIMIT, Operation, restart_timeout};
use crate::pool::named;
use crate::progress::HEARTBEAT;
use crate::reporter::RecordLocation;
use crate::retire::{PoolWithBounds, RetireError, Retirement};
use crate::size::Sizing;
use crate::{Activity, Adjustment, Condition, Freshness, Pool};

/// The timeout of a rollback, which does not depend on what is left of `timeouts.update`.
const ROLLBACK_LIMIT: Duration = Duration::from_hours(1);
/// The shortest drain timeout for a rollback, as a `drain_timeout` that is too short may be what caused it.
const MIN_ROLLBACK_DRAIN_TIMEOUT: Duration = Duration::from_mins(5);

pub(super) struct Rotation<'a> {
    pub operation: &'a Operation<'a>,
    /// The live pool's document with the planned changes applied.
    pub planned: &'a Json,
    /// The marker for the pools that this run creates.
    pub marker: Marker,
    /// The size that the plan gives the pool, if it changes it.
    pub asked_size: Option<u32>,
    /// The pools that take part, each as it was first read. A later pool of the same name is never touched.
    pub pools: BTreeMap<String, Pool>,
    /// An earlier run may have moved pods, and its progress record is lost, for example with the Node that held it.
    pub lacks_record: bool,
}

impl From<Diagnostic> for RetireError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { failure: diagnostic.into(), aftermath: String::new() }
    }
}

impl Rotation<'_> {
    pub(super) async fn run(&mut self, steps: &[RotationStep], job: &Job) -> Result<(), Diagnostic> {
        let Operation { reporter, settings, name, .. } = self.operation;
        for (position, step) in steps.iter().enumerate() {
            reporter.step(Activity::Rotation, position + 1, steps.len(), &step.describe(settings.deletes_first));
            restart_timeout(job);
            let is_planned = !steps[position..].iter().any(|later| matches!(later, RotationStep::Create(_)));
            if let Err(stopped) = self.take(step, is_planned, job).await {
                return Err(self.recover(step, stopped, job).await);
            }
        }
        if !steps.is_empty() {
            reporter.info("Finished", format!("The rotation of pool {name} is finished"));
        }
        Ok(())
    }

    /// Runs one step. `is_planned` says whether the pool with the planned name already has the planned settings.
    async fn take(&mut self, step: &RotationStep, is_planned: bool, job: &Job) -> Result<(), RetireError> {
        let settings = &self.operation.settings;
        match step {
            RotationStep::CreateTemporary(name) => Ok(self.create(name, self.temporary(name), job).await?),
            RotationStep::Create(name) => Ok(self.create(name, self.successor(job).await?, job).await?),
            RotationStep::Retire { pool, onto, soak } => {
                let rechecks = settings.forecasts && !settings.deletes_first;
                let policy = DrainPolicy { soak: *soak, lacks_record: self.lacks_record, ..settings.rotation_policy() };
                self.lacks_record = false;
                self.retire(pool, onto, policy, rechecks, is_planned, job).await
            }
            RotationStep::Return { pool, onto } => {
                self.retire(pool, onto, settings.rotation_policy(), false, is_planned, job).await
            }
            RotationStep::Unmark(name) => {
                let adjustment = Adjustment { autoscaler: None, marks: MARKER_KEYS.map(|key| (key, None)).into() };
                let unmark = self.operation.cloud.adjust(self.pool(name)?, &adjustment, job).await;
                Ok(unmark.map_err(|error| error.diagnostic)?)
            }
        }
    }

    fn pool(&self, name: &str) -> Result<&Pool, Diagnostic> {
        let gone = || Diagnostic::error(format!("Pool {name} is gone"), "Someone else deleted it during the rotation.");
        self.pools.get(name).ok_or_else(gone)
    }

    fn with_bounds(&self, name: &str, is_planned: bool) -> Result<PoolWithBounds<'_>, Diagnostic> {
        let pool = self.pool(name)?;
        let is_empty = pool.size.map_or(self.operation.settings.deletes_first, |size| size.total == 0);
        let is_placeholder = pool.marker.is_some() && is_empty && pool.bounds.is_none();
        let is_old = pool.marker.is_none() && !(is_planned && name == self.marker.successor);
        let bounds = if is_old { self.marker.sizing.bounds } else { (self.operation.format.bounds)(self.planned) };
        Ok(PoolWithBounds { pool, bounds: pool.bounds.or(bounds.filter(|_| !is_placeholder)) })
    }

    async fn retire(
        &mut self,
        name: &str,
        onto: &str,
        policy: DrainPolicy,
        rechecks: bool,
        is_planned: bool,
        job: &Job,
    ) -> Result<(), RetireError> {
        let is_stand_in = |other: &String| other != name && other != onto && other != self.operation.name;
        let onto_is_temporary = onto != self.operation.name && onto != self.marker.successor;
        let retirement = Retirement {
            retired: self.with_bounds(name, is_planned)?,
            onto: vec![self.with_bounds(onto, is_planned)?],
            policy: Some(policy),
            rechecks,
            is_marked: false,
            is_last: !onto_is_temporary && !self.pools.keys().any(is_stand_in),
        };
        self.operation.retire(&retirement, job).await?;
        self.pools.remove(name);
        Ok(())
    }

    async fn create(&mut self, name: &str, document: Json, job: &Job) -> Result<(), Diagnostic> {
        let Operation { cloud, reporter, .. } = self.operation;
        reporter.waiting_for(Some(format!("the cloud to create pool {name}")));
        // Write the progress record only once the marker exists. Otherwise a kill could leave a record that no later
        // apply comes back to remove.
        let record = async {
            let is_marked = |pools: Vec<Pool>| self.operation.own(&pools).iter().any(|pool| pool.marker.is_some());
            while self.operation.connected().is_some() {
                sleep(HEARTBEAT).await;
                let holder = self.pools.keys().find(|other| *other != name).cloned().unwrap_or_default();
                if cloud.pools(Freshness::Fresh, job).await.is_ok_and(is_marked)
                    && reporter.keep_record(Some(RecordLocation::Preferably(holder))).await.is_ok()
                {
                    break;
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            created = cloud.create(document, job) => created?,
            () = record => {}
        }
        self.pools.extend(named(&self.operation.pools(job).await?, name).map(|pool| (name.to_owned(), pool.clone())));
        Ok(())
    }

    fn temporary(&self, name: &str) -> Json {
        let (format, mut pool) = (self.operation.format, self.planned.clone());
        (format.set_name)(&mut pool, name);
        self.marker.write(format, &mut pool);
        if !self.operation.settings.deletes_first {
            return self.sized(pool, self.marker.sizing.nodes.max(self.asked_size.unwrap_or_default()));
        }
        (format.set_size)(&mut pool, 0);
        let bounds = (format.bounds)(&pool).filter(|_| (format.limits)(&pool).grows_only_on_demand);
        (format.set_bounds)(&mut pool, bounds);
        pool
    }

    async fn successor(&self, job: &Job) -> Result<Json, Diagnostic> {
        let (format, mut pool) = (self.operation.format, self.planned.clone());
        // The state knows the pool by its old name until the apply ends, so a kill would otherwise leave it unmanaged.
        if self.marker.successor != self.marker.pool {
            self.marker.write(format, &mut pool);
        }
        let (bounds, mut nodes) = ((format.bounds)(&pool), self.marker.sizing.nodes);
        if bounds.is_some() {
            // The autoscaler may have grown the temporary pool to hold the pods that moved to it.
            let pools = self.operation.pools(job).await?;
            for stand_in in self.pools.keys().filter_map(|name| named(&pools, name)) {
                let size = stand_in.size.ok_or_else(|| unknown_size(&stand_in.name))?;
                nodes = nodes.max(Sizing::to_hold(size, bounds, (format.limits)(&pool).zones).nodes);
            }
        }
        Ok(self.sized(pool, self.asked_size.unwrap_or(nodes)))
    }

    fn sized(&self, mut pool: Json, nodes: u32) -> Json {
        let (format, bounds) = (self.operation.format, (self.operation.format.bounds)(&pool));
        let limits = (format.limits)(&pool);
        let nodes = if limits.grows_only_on_demand && bounds.is_some() { 0 } else { nodes };
        (format.set_size)(&mut pool, Sizing { nodes, bounds }.within_bounds(limits.zones).nodes);
        (format.set_bounds)(&mut pool, bounds);
        pool
    }

    /// Rolls the rotation back where that helps, and says how things are left.
    async fn recover(
        &mut self,
        step: &RotationStep,
        RetireError { failure, aftermath }: RetireError,
        job: &Job,
    ) -> Diagnostic {
        let Operation { reporter, settings, name, .. } = self.operation;
        let (RotationStep::CreateTemporary(subject)
        | RotationStep::Create(subject)
        | RotationStep::Unmark(subject)
        | RotationStep::Retire { pool: subject, .. }
        | RotationStep::Return { pool: subject, .. }) = step;
        let (blames_new_nodes, is_contended) = (failure.blames_new_nodes(), matches!(failure, Failure::Contended));
        let mut explanation = failure.explain(subject, settings.drain_timeout, settings.allows_stranded);
        let mut why = explanation.in_one_line();
        reporter.warn("Stopped", why.clone());
        if is_contended {
            return explanation.diagnostic("");
        }
        let stopped = format!("The rotation of {name} stopped at \"{}\".", step.describe(settings.deletes_first));
        let rollback = job.follow_up(job.stop.clone(), ROLLBACK_LIMIT);
        let aftermath = match step {
            RotationStep::Retire { pool, onto, .. }
                if blames_new_nodes && self.can_take_pods_back(pool, &rollback).await =>
            {
                match self.roll_back(onto, pool, &rollback).await {
                    Ok(()) => {
                        explanation.summary = format!("The rotation of pool {name} was rolled back");
                        format!(
                            "Pool {pool} was never deleted, and takes pods again. The temporary pool {onto} is gone."
                        )
                    }
                    Err((second, aftermath)) => {
                        why = format!("Its rollback stopped. {}", second.in_one_line());
                        format!("The rollback stopped too. {}\n\n{aftermath}", second.cause)
                    }
                }
            }
            RotationStep::CreateTemporary(temporary) => {
                self.remove_if_failed(temporary, &rollback).await;
                format!("Pool {name} is untouched.")
            }
            _ => format!("{stopped} {aftermath}"),
        };
        let leftovers = self.note_leftovers(why, job).await;
        explanation.diagnostic(&format!("{} {leftovers}", aftermath.trim_end_matches(' ')).replace("\n ", "\n"))
    }

    async fn can_take_pods_back(&self, pool: &str, job: &Job) -> bool {
        let is_failed = self.pool(pool).is_ok_and(|pool| pool.condition == Condition::Failed);
        let has_ready_node = |nodes: Vec<_>| self.operation.format.nodes_of(&nodes, pool).iter().any(|node| node.ready);
        !is_failed || self.operation.nodes(job).await.is_ok_and(has_ready_node)
    }

    /// Retires the temporary pool onto the old one, within budgets. The error says why it could not, and how the
    /// temporary pool is left.
    async fn roll_back(&mut self, temporary: &str, old: &str, job: &Job) -> Result<(), (Explanation, String)> {
        let Operation { reporter, settings, name, .. } = self.operation;
        reporter.step(Activity::Rollback, 1, 1, &format!("move the pods back to {old}, and delete {temporary}"));
        let timeout = settings.drain_timeout.max(MIN_ROLLBACK_DRAIN_TIMEOUT);
        let policy = DrainPolicy { force: false, timeout, ..settings.rotation_policy() };
        match self.retire(temporary, old, policy, false, false, job).await {
            Ok(()) => {
                reporter.info("RolledBack", format!("The rotation of pool {name} is rolled back"));
                Ok(())
            }
            Err(RetireError { failure, aftermath }) => {
                let explanation = failure.explain(temporary, timeout, settings.allows_stranded);
                reporter.warn("Stopped", explanation.in_one_line());
                Err((explanation, aftermath))
            }
        }
    }

    /// Deletes a temporary pool whose creation failed. If that fails too, the next apply finds it by its marker.
    async fn remove_if_failed(&mut self, temporary: &str, job: &Job) {
        let pools = self.operation.pools(job).await.unwrap_or_default();
        let is_ours = |pool: &&Pool| pool.condition == Condition::Failed && pool.marker.as_ref() == Some(&self.marker);
        let receiver = self.pools.keys().next().cloned();
        if let Some((failed, receiver)) = named(&pools, temporary).filter(is_ours).zip(receiver) {
            self.pools.insert(temporary.to_owned(), failed.clone());
            self.roll_back(temporary, &receiver, job).await.ok();
        }
    }

    /// Leaves the progress record behind if the rotation is unfinished, and says what stays.
    async fn note_leftovers(&self, why: String, job: &Job) -> String {
        let (operation, job) = (self.operation, job.follow_up(Stop::default(), FINAL_REPORT_LIMIT));
        let pools = operation.pools(&job).await;
        let own = pools.as_deref().map(|pools| operation.own(pools)).unwrap_or_default();
        let created: Vec<&Pool> = own.into_iter().filter(|pool| pool.name != operation.name).collect();
        if pools.is_ok() && created.iter().all(|pool| pool.condition == Condition::Deleting) {
            operation.keep_record(None, &job).await.ok();
            return String::new();
        }
        timeout(FINAL_REPORT_LIMIT, operation.reporter.record_stop(why)).await.ok();
        let stays = created.first().map(|pool| format!("Pool {} stays for now. ", pool.name)).unwrap_or_default();
        format!("{stays}The next apply carries on from here, with the configuration as it is then.")
    }
}
