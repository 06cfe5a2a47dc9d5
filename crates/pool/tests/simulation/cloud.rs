//! A simulated cloud in three variants. Its documents use keys that no real cloud has.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use poolwright_cloud::pause;
use poolwright_model::{Diagnostic, Job, Json, document};
use poolwright_pool::{
    AdjustError, Adjustment, Arguments, Bounds, BudgetAwareDelete, BudgetHandling, Cloud, Condition, DeleteAttempt,
    Freshness, Kubernetes, Limits, Pool, PoolFormat, Size,
};
use serde_json::json;
use tokio::time::Instant;

use crate::kubernetes::Api;
use crate::world::{Shared, World};

pub(crate) const POOL_LABEL: &str = "pool";

/// Formats that delete as AKS, GKE and EKS do. EKS has no budget-aware delete.
pub(crate) static FORMATS: [PoolFormat; 3] = [
    format(BudgetAwareDelete::ByDefault),
    format(BudgetAwareDelete::OnRequest),
    format(BudgetAwareDelete::Unavailable),
];

const fn format(budget_aware_delete: BudgetAwareDelete) -> PoolFormat {
    PoolFormat {
        node_labels: &[POOL_LABEL],
        budget_aware_delete,
        arguments: Arguments {
            name: "title",
            size: &[],
            disruptive: &[],
            is_reference: |_, _| false,
            machine: "machine",
            node_block: None,
            upgrade_soak: |_| None,
            protection: None,
            forced_upgrade: None,
        },
        name: |pool| pool["called"].as_str(),
        size: |pool| pool["machines"].as_u64().map(|count| Size::whole(count as u32)),
        bounds: |pool| pool["ceiling"].as_u64().map(|max| Bounds { min: 1, max: max as u32, is_total: false }),
        condition: |pool| {
            CONDITIONS.get(pool["phase"].as_u64().unwrap_or(9) as usize).copied().unwrap_or(Condition::Unknown)
        },
        mark: |pool, key| pool["notes"][key].as_str(),
        limits: |_| Limits {
            longest_name: 12,
            zones: 1,
            may_be_empty: true,
            grows_only_on_demand: false,
            is_labelled_late: false,
            unrotatable: None,
        },
        may_be_same_pool: |earlier, later| earlier["image"] == later["image"],
        set_name: |pool, name| document::set(pool, "called", name),
        set_size: |pool, count| document::set(pool, "machines", count),
        set_bounds: |pool, bounds| document::set(pool, "ceiling", bounds.map(|bounds| bounds.max)),
        set_mark: |pool, key, value| document::set(pool, &format!("notes.{key}"), value),
        describe: |_| Default::default(),
        describe_planned: |_, _| Default::default(),
        is_unaffected_by: |_, _| false,
        rotation_notes: |_, _| Vec::new(),
    }
}

const CONDITIONS: [Condition; 5] =
    [Condition::Ready, Condition::Creating, Condition::Updating, Condition::Deleting, Condition::Failed];

#[derive(Clone, Debug)]
pub(crate) struct CloudPool {
    pub id: u32,
    pub name: String,
    pub image: i64,
    pub machines: u32,
    pub ceiling: Option<u32>,
    pub notes: BTreeMap<String, String>,
    pub condition: Condition,
    pub etag: u32,
    /// When the running operation ends, and whether it fails.
    pub operation: Option<(Instant, bool)>,
    /// When its Nodes register. `None` if its creation has not succeeded.
    pub joins_at: Option<Instant>,
    pub honours_budgets: bool,
    /// When the autoscaler next looks for an idle node to remove.
    pub shrinks_at: Option<Instant>,
}

impl CloudPool {
    pub(crate) fn timers(&self) -> impl Iterator<Item = Instant> {
        [self.operation.map(|(end, _)| end), self.joins_at, self.shrinks_at].into_iter().flatten()
    }

    pub(crate) fn document(&self) -> Json {
        let phase = CONDITIONS.iter().position(|condition| *condition == self.condition);
        let mut pool = json!({"called": self.name, "image": self.image, "machines": self.machines, "phase": phase});
        document::set(&mut pool, "ceiling", self.ceiling);
        document::set(&mut pool, "notes", json!(self.notes));
        document::set(&mut pool, "version", self.etag);
        pool
    }
}

enum Fault {
    Busy,
    /// The reply is lost, before or after the cloud has acted.
    Lost {
        has_landed: bool,
    },
    Refused,
    FailedOperation,
}

impl World {
    pub(crate) fn pool(&mut self, name: &str) -> Option<&mut CloudPool> {
        self.pools.iter_mut().find(|pool| pool.name == name)
    }

    fn fault(&mut self) -> Option<Fault> {
        let fault = match self.rng.u8(..6) {
            0 | 1 => Fault::Busy,
            2 => Fault::Lost { has_landed: false },
            3 => Fault::Lost { has_landed: true },
            4 => Fault::Refused,
            _ => Fault::FailedOperation,
        };
        self.one_in(self.faults.cloud_faults).then_some(fault).inspect(|_| self.seen.extend(["a cloud fault"]))
    }

    fn begin(&mut self, name: &str, condition: Condition, fails: bool) {
        let (end, etag) = (Instant::now() + self.seconds(1..=6), self.id());
        self.say(format_args!("cloud: {condition:?} {name}{}", if fails { ", which will fail" } else { "" }));
        let pool = self.pool(name).unwrap();
        (pool.condition, pool.operation, pool.etag) = (condition, Some((end, fails)), etag);
    }

    pub(crate) fn add_pool(&mut self, pool: &Json, fails: bool) {
        let (name, id) = (pool["called"].as_str().unwrap(), self.id());
        self.pools.push(CloudPool {
            id,
            name: name.to_owned(),
            image: pool["image"].as_i64().unwrap(),
            machines: pool["machines"].as_u64().unwrap_or(2) as u32,
            ceiling: pool["ceiling"].as_u64().map(|max| max as u32),
            notes: serde_json::from_value(pool["notes"].clone()).unwrap_or_default(),
            condition: Condition::Creating,
            etag: 0,
            operation: None,
            joins_at: None,
            honours_budgets: true,
            shrinks_at: None,
        });
        self.begin(name, Condition::Creating, fails);
    }

    pub(crate) fn run_cloud(&mut self) {
        let now = Instant::now();
        for pool in self.pools.clone() {
            let name = &pool.name;
            if pool.condition == Condition::Deleting && pool.operation.is_some_and(|(_, fails)| !fails) {
                if self.drain_for_cloud(name, pool.honours_budgets) {
                    if pool.operation.is_some_and(|(end, _)| end <= now) {
                        self.remove_nodes(name);
                        self.pools.retain(|other| other.id != pool.id);
                    }
                    continue;
                }
                // The cloud gives a budget twenty minutes, and then fails the delete.
                let gives_up = pool.operation.unwrap().0 + Duration::from_mins(20);
                self.pool(name).unwrap().shrinks_at = Some(gives_up);
                if now < gives_up {
                    continue;
                }
                self.pool(name).unwrap().operation = Some((now, true));
            }
            if let Some((_, fails)) = self.pool(name).unwrap().operation.filter(|(end, _)| *end <= now) {
                let (delay, etag) = (self.seconds(0..=8), self.id());
                let live = self.pool(name).unwrap();
                if live.condition == Condition::Creating && !fails {
                    (live.joins_at, live.shrinks_at) = (Some(now + delay), Some(now + delay * 2));
                }
                live.condition = if fails || live.joins_at.is_none() { Condition::Failed } else { Condition::Ready };
                (live.operation, live.etag) = (None, etag);
                self.release_cloud_cordons(name);
            }
            let live = self.pool(name).unwrap().clone();
            if live.joins_at.is_some_and(|due| due <= now) && live.condition != Condition::Deleting {
                self.join_nodes(&live);
                if live.shrinks_at.is_some_and(|due| due <= now) {
                    self.pool(name).unwrap().shrinks_at = None;
                    if live.ceiling.is_some() && live.machines > 1 && self.remove_idle_node(name) {
                        self.pool(name).unwrap().machines -= 1;
                    }
                }
            }
        }
    }
}

/// One provider process's client for the cloud.
pub(crate) struct Client {
    pub world: Shared,
    pub format: &'static PoolFormat,
}

fn refusal(what: &str) -> Diagnostic {
    Diagnostic::error(format!("The cloud: {what}"), "")
}

impl Client {
    async fn wait(&self, length: Duration, job: &Job) -> Result<(), Diagnostic> {
        pause(length, "the cloud", job).await.map_err(|error| error.diagnostic("Gave up"))
    }

    /// Waits for the end of the operation on a pool, and fails if the pool is left failed.
    async fn finish(&self, name: &str, job: &Job) -> Result<(), Diagnostic> {
        let id = self.world.lock().pool(name).map(|pool| pool.id);
        loop {
            let live =
                self.world.lock().pool(name).filter(|pool| Some(pool.id) == id).map(|it| (it.condition, it.operation));
            match live {
                Some((_, Some((end, _)))) => self.wait((end - Instant::now()).max(Duration::from_secs(2)), job).await?,
                Some((Condition::Failed, _)) => return Err(refusal("the operation failed")),
                _ => return Ok(()),
            }
        }
    }
}

#[async_trait]
impl Cloud for Client {
    fn format(&self) -> &'static PoolFormat {
        self.format
    }

    fn cluster_id(&self) -> String {
        String::new()
    }

    async fn pools(&self, _: Freshness, _: &Job) -> Result<Vec<Pool>, Diagnostic> {
        let mut world = self.world.lock();
        let odds = world.faults.cloud_faults * 10;
        if world.one_in(odds) {
            return Err(refusal("the read is refused"));
        }
        let mut documents: Vec<Json> = world.pools.iter().map(CloudPool::document).collect();
        if world.one_in(odds) {
            world.seen.insert("an unknown size");
            documents.iter_mut().for_each(|pool| drop(document::take(pool, "machines")));
        }
        Pool::read_all(self.format, documents)
    }

    async fn create(&self, pool: Json, job: &Job) -> Result<(), Diagnostic> {
        self.wait(Duration::from_millis(100), job).await?;
        let name = pool["called"].as_str().unwrap();
        self.world.change(|world| match world.fault() {
            _ if world.pool(name).is_some() => Err(refusal("the name is taken")),
            Some(Fault::Refused) => Err(refusal("no quota")),
            fault => {
                world.check_create(&pool);
                world.add_pool(&pool, matches!(fault, Some(Fault::FailedOperation)));
                Ok(())
            }
        })?;
        self.finish(name, job).await
    }

    async fn adjust(&self, pool: &Pool, adjustment: &Adjustment, job: &Job) -> Result<(), AdjustError> {
        let failed = |diagnostic| AdjustError { diagnostic, is_refusal: false };
        self.wait(Duration::from_millis(100), job).await.map_err(failed)?;
        while self.world.lock().pool(&pool.name).is_some_and(|live| live.operation.is_some()) {
            self.wait(Duration::from_secs(2), job).await.map_err(failed)?;
        }
        self.world.change(|world| {
            let fault = world.fault();
            let live = world.pool(&pool.name).filter(|live| pool.document["image"] == live.image);
            let live = live.ok_or_else(|| AdjustError::later_pool(pool))?;
            if let Some(Fault::Refused) = fault {
                return Err(failed(refusal("the update is refused")));
            }
            live.ceiling = adjustment.autoscaler.map_or(live.ceiling, |it| it.bounds().map(|bounds| bounds.max));
            for (key, value) in &adjustment.marks {
                live.notes.remove(*key);
                live.notes.extend(value.clone().map(|value| ((*key).to_owned(), value)));
            }
            world.say(format_args!("cloud: {adjustment:?}"));
            world.begin(&pool.name, Condition::Updating, false);
            Ok(())
        })?;
        self.finish(&pool.name, job).await.map_err(failed)
    }

    async fn delete(&self, pool: &Pool, budgets: BudgetHandling, job: &Job) -> Result<DeleteAttempt, Diagnostic> {
        self.wait(Duration::from_millis(100), job).await?;
        let busy = DeleteAttempt::Busy { why: "busy".into(), retry_after: None };
        let attempt = self.world.change(|world| {
            let Some(live) = world.pool(&pool.name).cloned() else { return Ok(DeleteAttempt::Deleted) };
            let fault = match world.fault() {
                _ if live.operation.is_some() => return Ok(busy),
                _ if pool.document["version"] != live.etag => return Ok(DeleteAttempt::Changed),
                Some(Fault::Busy) => return Ok(busy),
                Some(Fault::Refused) => return Err(refusal("the pool is locked")),
                Some(Fault::Lost { has_landed: false }) => return Ok(DeleteAttempt::Fault(refusal("no reply"))),
                fault => fault,
            };
            world.check_delete(&live, budgets);
            let can_honour = world.format.budget_aware_delete != BudgetAwareDelete::Unavailable;
            world.pool(&pool.name).unwrap().honours_budgets = budgets == BudgetHandling::Honour && can_honour;
            world.begin(&pool.name, Condition::Deleting, matches!(fault, Some(Fault::FailedOperation)));
            Ok(if let Some(Fault::Lost { .. }) = fault {
                DeleteAttempt::Fault(refusal("no reply"))
            } else {
                DeleteAttempt::Deleted
            })
        })?;
        if let DeleteAttempt::Deleted = attempt {
            self.finish(&pool.name, job).await?;
        }
        Ok(attempt)
    }

    async fn kubernetes(&self, _: &Job) -> Result<Arc<dyn Kubernetes>, String> {
        Ok(Arc::new(Api::new(self.world.clone())))
    }
}
