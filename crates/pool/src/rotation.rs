//! Carries out a rotation, or the deletion of a pool.

use std::collections::HashMap;
use std::sync::Arc;

use poolwright_cloud::{Progress, poll};
use poolwright_cluster::DrainOptions;
use poolwright_forecast::Drain;
use poolwright_model::table::Patch;
use poolwright_model::{Diagnostic, Job, Json, Update, Value, document};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::cloud::{name_of, named};
use crate::marker::Marker;
use crate::nodes::Nodes;
use crate::settings::{STATUS_FIELD, Settings};
use crate::steps::{Found, Names, Role, Situation, Step};
use crate::{Bounds, Cloud, Condition, Dialect, Forecaster, Freshness, Sizing};

/// Plans, rotates and deletes pools. A provider has one.
#[derive(Default)]
pub struct Steward {
    pub(crate) forecaster: Forecaster,
    /// Pools that are given one temporary name take turns.
    turns: Mutex<HashMap<String, Arc<Mutex<()>>>>,
}

/// A pool's planned update.
pub struct Rotation<'a> {
    /// The pool's name in the prior state.
    pub name: &'a str,
    /// The planned values of the resource, or of the block that declares the pool.
    pub planned: &'a Value,
    /// Puts the planned difference into a pool's document.
    pub patch: &'a (dyn Fn(Json) -> Patch + Sync),
}

impl Steward {
    /// Rotates the pool if the update needs it, and finishes any rotation that was interrupted. Call it before every
    /// update of a pool, and then send whatever still differs.
    pub async fn rotate(&self, cloud: &dyn Cloud, rotation: Rotation<'_>, job: &Job) -> Result<(), Diagnostic> {
        let (dialect, name, settings) = (cloud.dialect(), rotation.name, Settings::of(rotation.planned));
        let pools = cloud.pools(Freshness::Fresh, job).await?;
        let is_due = named(&pools, name).is_some_and(|pool| rotation.outgrows(pool));
        if !is_due && dialect.temporary_of(&pools, name).is_none() {
            return Ok(());
        }
        let _turn = self.turn(cloud, settings.temporary_name.as_deref().unwrap_or(name)).await;
        let pools = settled(cloud, name, job).await?;
        let Some(view) = dialect.view(&pools, name) else { return Ok(()) };

        let before = (dialect.sizing)(&view);
        let Patch { body: mut goal, changes } = (rotation.patch)(view);
        document::take(&mut goal, STATUS_FIELD);
        let asked_size = changes.iter().find(|change| change.arg.name == "node_count").and_then(|c| c.after.as_int());
        let asked_size = asked_size.and_then(|size| u32::try_from(size).ok());
        let names = names(dialect, &pools, name, &goal, &settings)?;
        let steps = rotation.situation(dialect, &pools, &names, &settings).steps();

        let nodes = Nodes::new(cloud, name, job);
        let mut run = Run { cloud, job, nodes, settings, names, goal, before, asked_size, left: Drain::HonoursBudgets };
        let outcome = run.all(&steps).await;
        if dialect.temporary_of(&pools, name).is_some() {
            run.nodes.warn_of_earlier_cordons();
        }
        self.forecaster.forget(&cloud.cluster_id());
        outcome
    }

    /// Deletes a pool within its pods' disruption budgets, and the temporary pool of an unfinished rotation with it.
    /// `prior` is the state of the resource, or of the block that declares the pool.
    pub async fn remove(&self, cloud: &dyn Cloud, name: &str, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        let (dialect, options) = (cloud.dialect(), Settings::of(prior).drain);
        let pools = cloud.pools(Freshness::Fresh, job).await?;
        let temporary = dialect.temporary_of(&pools, name).map(|(temporary, _)| temporary);
        let nodes = Nodes::new(cloud, name, job);
        for pool in named(&pools, name).into_iter().chain(temporary) {
            let is_left_to_cloud = dialect.deletes_within_budgets && prior.get("rotation").is_empty();
            let drain = match (dialect.sizing)(pool).nodes {
                _ if is_left_to_cloud => Drain::HonoursBudgets,
                0 => Drain::IgnoresBudgets,
                _ => empty(cloud, &nodes, pool, options, job).await?,
            };
            cloud.delete(name_of(pool), drain, job).await?;
        }
        self.forecaster.forget(&cloud.cluster_id());
        Ok(())
    }

    async fn turn(&self, cloud: &dyn Cloud, name: &str) -> OwnedMutexGuard<()> {
        let turn = self.turns.lock().await.entry(format!("{}/{name}", cloud.cluster_id())).or_default().clone();
        turn.lock_owned().await
    }
}

/// Drains a pool that is to be deleted. Left on, its autoscaler would answer the evictions with new nodes.
async fn empty(
    cloud: &dyn Cloud,
    nodes: &Nodes<'_>,
    pool: &Json,
    options: DrainOptions,
    job: &Job,
) -> Result<Drain, Diagnostic> {
    let (dialect, name) = (cloud.dialect(), name_of(pool));
    let bounds = (dialect.sizing)(pool).bounds;
    let is_held = bounds.is_some() && (dialect.condition)(pool) != Condition::Failed && nodes.are_reachable().await;
    if is_held {
        cloud.set_bounds(name, None, job).await?;
    }
    let drained = nodes.drain(name, options).await;
    if is_held && drained.is_err() {
        restore_autoscaler(cloud, name, bounds, job).await;
    }
    drained
}

async fn restore_autoscaler(cloud: &dyn Cloud, name: &str, bounds: Option<Bounds>, job: &Job) {
    if let Err(failure) = cloud.set_bounds(name, bounds, job).await {
        job.warn(Diagnostic::warning(format!("The autoscaler of pool {name} is left off"), failure.detail));
    }
}

impl Rotation<'_> {
    fn outgrows(&self, pool: &Json) -> bool {
        (self.patch)(pool.clone()).update() >= Some(Update::Rotate)
    }

    fn situation(&self, dialect: &Dialect, pools: &[Json], names: &Names, settings: &Settings) -> Situation {
        let found = |name: &str, judged_as: &str| {
            let Some(mut pool) = named(pools, name).cloned() else { return Found::Absent };
            (dialect.rename)(&mut pool, judged_as);
            match (dialect.condition)(&pool) {
                Condition::Failed => Found::Failed,
                _ if self.outgrows(&pool) => Found::Outdated,
                _ => Found::Fit,
            }
        };
        let size = |name| named(pools, name).map_or(0, |pool| (dialect.sizing)(pool).nodes);
        let lacks_room = !settings.deletes_first && size(&names.temporary) == 0 && size(&names.old) > 0;
        Situation {
            pool: found(&names.old, &names.old),
            temporary: match found(&names.temporary, &names.new) {
                Found::Fit | Found::Outdated if lacks_room => Found::Failed,
                temporary => temporary,
            },
            renamed: if names.new == names.old { Found::Absent } else { found(&names.new, &names.new) },
            has_abandoned: names.abandoned.is_some(),
            deletes_first: settings.deletes_first,
        }
    }
}

/// The names that a rotation uses. It never takes one that belongs to a pool that is not its own.
pub(crate) fn names(
    dialect: &Dialect,
    pools: &[Json],
    name: &str,
    goal: &Json,
    settings: &Settings,
) -> Result<Names, Diagnostic> {
    let started = dialect.temporary_of(pools, name);
    let (old, new) = (name.to_owned(), name_of(goal).to_owned());
    let refuse = |taken: &str, cure: &str| {
        let detail =
            format!("The name {taken} is taken, and a pool that this rotation did not create is never touched. {cure}");
        Err(Diagnostic::error(format!("Pool {name} cannot be rotated"), detail))
    };
    if new != old && named(pools, &new).is_some() && started.as_ref().is_none_or(|(_, marker)| marker.successor != new)
    {
        return refuse(&new, "Choose another name for the pool.");
    }
    let renamed = started.as_ref().and_then(|(_, marker)| marker.renamed_in(pools));
    let abandoned = renamed.filter(|renamed| *renamed != new).map(str::to_owned);
    let temporary = match (started, &settings.temporary_name) {
        (Some((temporary, _)), _) => name_of(temporary).to_owned(),
        (None, Some(given)) if *given == new || named(pools, given).is_some() => {
            return refuse(given, "Change `temporary_name_for_rotation`, or delete that line to have a name derived.");
        }
        (None, Some(given)) => given.clone(),
        (None, None) => dialect.free_name(pools, goal),
    };
    Ok(Names { old, temporary, new, abandoned })
}

/// The cluster's pools, once no operation of an earlier run is left on those of this rotation.
async fn settled(cloud: &dyn Cloud, name: &str, job: &Job) -> Result<Vec<Json>, Diagnostic> {
    let dialect = cloud.dialect();
    let is_busy = |pools: &[Json]| {
        let started = dialect.temporary_of(pools, name);
        let others = started.iter().flat_map(|(temporary, marker)| [name_of(temporary), &marker.successor]);
        let involved: Vec<_> = others.chain([name]).filter_map(|name| named(pools, name)).collect();
        involved.into_iter().any(|pool| (dialect.condition)(pool) == Condition::Busy)
    };
    let check = || async {
        Ok(match cloud.pools(Freshness::Fresh, job).await {
            Ok(pools) if is_busy(&pools) => Progress::running("busy"),
            outcome => Progress::Done(outcome),
        })
    };
    let outcome = poll(&format!("an operation on pool {name}"), job, check).await;
    outcome.map_err(|error| error.diagnostic(format!("Could not rotate pool {name}")))?
}

struct Run<'a> {
    cloud: &'a dyn Cloud,
    job: &'a Job,
    nodes: Nodes<'a>,
    settings: Settings,
    names: Names,
    /// The live pool with the planned difference.
    goal: Json,
    before: Sizing,
    /// The size that the plan gives the pool, if it changes it.
    asked_size: Option<u32>,
    /// What the last drain left for the cloud's delete to do.
    left: Drain,
}

impl Run<'_> {
    async fn all(&mut self, steps: &[Step]) -> Result<(), Diagnostic> {
        for (position, &step) in steps.iter().enumerate() {
            let (name, what) = (self.names.old.clone(), self.names.describe(step));
            log::info!("Rotating pool {name}, step {} of {}: {what}", position + 1, steps.len());
            if let Err(failure) = self.step(step).await {
                let state = self.recover(step).await;
                let detail = format!("{}\n\nThe rotation of {name} stopped at \"{what}\". {state}", failure.detail);
                return Err(Diagnostic { detail, ..failure });
            }
        }
        Ok(())
    }

    async fn step(&mut self, step: Step) -> Result<(), Diagnostic> {
        let (dialect, job) = (self.cloud.dialect(), self.job);
        let (Step::Create(role) | Step::Open(role) | Step::Drain(role) | Step::Release(role) | Step::Delete(role)) =
            step;
        let name = self.names.of(role);
        match step {
            Step::Create(_) => self.cloud.create(self.document(role).await?, job).await,
            Step::Open(_) => {
                let pool = self.live(role).await?;
                let bounds = self.bounds(role);
                if (dialect.sizing)(&pool).bounds != bounds {
                    self.cloud.set_bounds(name, bounds, job).await?;
                }
                self.nodes.await_ready(name, (dialect.describe)(&pool).nodes.unwrap_or_default()).await?;
                self.nodes.open(name, bounds.is_some()).await
            }
            Step::Drain(_) => {
                let sizing = (dialect.sizing)(&self.live(role).await?);
                if sizing.bounds.is_some() {
                    self.cloud.set_bounds(name, None, job).await?;
                }
                let is_record = sizing == Sizing::default();
                self.left =
                    if is_record { Drain::IgnoresBudgets } else { self.nodes.drain(name, self.settings.drain).await? };
                Ok(())
            }
            Step::Release(_) => self.nodes.open(name, false).await,
            Step::Delete(_) => self.cloud.delete(name, self.left, job).await,
        }
    }

    /// Leaves the cluster as usable as it can after a step has failed, and says how it is left.
    async fn recover(&self, step: Step) -> String {
        let (Names { old, temporary, .. }, job) = (&self.names, self.job);
        match step {
            Step::Create(Role::Temporary) => {
                let pools = self.cloud.pools(Freshness::Fresh, job).await.unwrap_or_default();
                let is_failed = |pool| (self.cloud.dialect().condition)(pool) == Condition::Failed;
                if self.cloud.dialect().temporary_of(&pools, old).is_some_and(|(pool, _)| is_failed(pool)) {
                    // If this fails too, the next apply finds the pool by its marker.
                    self.cloud.delete(temporary, Drain::HonoursBudgets, job).await.ok();
                }
                return format!("Pool {old} is untouched.");
            }
            Step::Drain(role) if self.bounds(role).is_some() => {
                restore_autoscaler(self.cloud, self.names.of(role), self.bounds(role), job).await;
            }
            _ => {}
        }
        format!("The temporary pool {temporary} stays, and the next apply carries on from here.")
    }

    fn bounds(&self, role: Role) -> Option<Bounds> {
        if role == Role::Old { self.before.bounds } else { (self.cloud.dialect().sizing)(&self.goal).bounds }
    }

    async fn live(&self, role: Role) -> Result<Json, Diagnostic> {
        let (name, pools) = (self.names.of(role), self.cloud.pools(Freshness::Fresh, self.job).await?);
        let gone = || Diagnostic::error(format!("Pool {name} is gone"), "Someone else deleted it during the rotation.");
        named(&pools, name).cloned().ok_or_else(gone)
    }

    async fn document(&self, role: Role) -> Result<Json, Diagnostic> {
        let (dialect, bounds) = (self.cloud.dialect(), self.bounds(role));
        let mut pool = self.goal.clone();
        let sizing = if role == Role::Temporary {
            (dialect.rename)(&mut pool, &self.names.temporary);
            Marker { pool: self.names.old.clone(), successor: self.names.new.clone(), sizing: self.before }
                .write(dialect, &mut pool);
            let nodes = self.before.nodes.max(self.asked_size.unwrap_or_default());
            if self.settings.deletes_first { Sizing::default() } else { Sizing { nodes, bounds } }
        } else {
            // The autoscaler may have grown the temporary pool to hold what came over.
            let grown = if bounds.is_some() { (dialect.sizing)(&self.live(Role::Temporary).await?).nodes } else { 0 };
            Sizing { nodes: self.asked_size.unwrap_or(self.before.nodes.max(grown)), bounds }
        };
        (dialect.set_sizing)(&mut pool, sizing.within_bounds());
        Ok(pool)
    }
}
