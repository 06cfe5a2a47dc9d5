//! Deletes a pool whose resource is destroyed, or that `create_before_destroy` has replaced.

use std::collections::BTreeMap;
use std::time::Duration;

use poolwright_drain::Node;
use poolwright_model::{Diagnostic, Job, Json, Value};
use tokio::time::timeout;

use crate::failure::Failure;
use crate::marker::DELETING;
use crate::operation::{FINAL_REPORT_LIMIT, Operation, restart_timeout};
use crate::retire::{PoolWithBounds, RetireError, Retirement};
use crate::size::Sizing;
use crate::{Activity, BudgetAwareDelete, Cloud, Condition, Pool, PoolManager, lock};

/// The engine deletes a deposed pool whatever the configuration says, so it cannot be taken back into use.
const HOW_TO_REVERT: &str = "To go back, apply the old settings under a name that neither pool has.";

impl PoolManager {
    /// Deletes a pool, and what an unfinished rotation has created for it. `prior` is the state of the resource, or of
    /// the block that declares the pool.
    pub async fn delete(&self, cloud: &dyn Cloud, name: &str, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        self.delete_as(Activity::Deletion, cloud, name, prior, job).await
    }

    /// Deletes a deposed pool. If its replacement exists, the drain stops for unhealthy pods, as a rotation's does.
    pub async fn delete_deposed(
        &self,
        cloud: &dyn Cloud,
        name: &str,
        prior: &Value,
        job: &Job,
    ) -> Result<(), Diagnostic> {
        self.delete_as(Activity::Replacement, cloud, name, prior, job).await
    }

    /// The error for a create whose name is held by the deposed pool of an unfinished replacement. It takes the place
    /// of the usual advice to import the pool, which would not help.
    pub async fn name_held_by_deposed(&self, cloud: &dyn Cloud, name: &str, job: &Job) -> Option<Diagnostic> {
        let operation = Operation::new(self, cloud, name, self.settings(cloud.format(), &Value::Null, &Json::Null));
        operation.connect(Duration::ZERO, job).await.ok()?.ok()?;
        let activity = lock(&operation.reporter.earlier).as_ref()?.activity;
        let detail = format!(
            "An earlier apply created its replacement, and stopped before deleting it. The state holds it as a deposed \
             object, which the engine can only destroy, so do not import it. {HOW_TO_REVERT}"
        );
        (activity == Activity::Replacement)
            .then(|| Diagnostic::error(format!("Pool {name} is still waiting to be replaced"), detail))
    }

    async fn delete_as(
        &self,
        activity: Activity,
        cloud: &dyn Cloud,
        name: &str,
        prior: &Value,
        job: &Job,
    ) -> Result<(), Diagnostic> {
        let mut settings = self.settings(cloud.format(), prior, &Json::Null);
        // A deletion creates nothing, so `rotation.strategy` does not apply.
        settings.deletes_first = false;
        let operation = Operation::new(self, cloud, name, settings);
        let outcome = operation.reporting(operation.delete_own(activity, job)).await;
        self.forecaster.forget(&cloud.cluster_id());
        outcome
    }
}

impl Operation<'_> {
    async fn delete_own(&self, activity: Activity, job: &Job) -> Result<(), Diagnostic> {
        let explain = |failure: Failure| {
            failure.explain(self.name, self.settings.drain_timeout, self.settings.allows_stranded).diagnostic("")
        };
        let may_leave_to_cloud =
            self.format.budget_aware_delete == BudgetAwareDelete::ByDefault && !self.settings.has_block;
        let pools = self.pools(job).await?;
        let names: Vec<&str> = self.own(&pools).iter().map(|pool| &*pool.name).collect();
        if names.is_empty() {
            return Ok(());
        }
        let prepare = async {
            if !may_leave_to_cloud || activity == Activity::Replacement {
                self.connect(Duration::ZERO, job).await?.ok();
            }
            let cluster_guard = self.lock_cluster(&names, job).await?;
            self.await_other_apply(job).await?;
            let pools = self.settled(job).await?;
            let successors = match activity {
                Activity::Replacement => self.successors(&pools, &self.nodes(job).await?),
                _ => Vec::new(),
            };
            Ok((cluster_guard, pools, successors))
        };
        let (_cluster_guard, pools, successors) = prepare.await.map_err(explain)?;
        let (activity, policy) = match &successors[..] {
            [] => (Activity::Deletion, Some(self.settings.deletion_policy()).filter(|_| !may_leave_to_cloud)),
            _ => (
                activity,
                Some(poolwright_drain::DrainPolicy { soak: self.soak(&successors), ..self.settings.rotation_policy() }),
            ),
        };
        let onto = pools.iter().filter(|pool| successors.contains(&pool.name));
        let onto: Vec<PoolWithBounds> = onto.map(|pool| PoolWithBounds { pool, bounds: pool.bounds }).collect();

        let own = self.own(&pools);
        for (position, &pool) in own.iter().enumerate() {
            let doing = match policy {
                Some(_) => format!("drain {} and delete it", pool.name),
                None => format!("have the cloud drain {} and delete it", pool.name),
            };
            self.reporter.step(activity, position + 1, own.len(), &doing);
            restart_timeout(job);
            let retirement = Retirement {
                retired: PoolWithBounds { pool, bounds: self.bounds_before_drain(pool, &own) },
                onto: onto.clone(),
                policy: policy.clone(),
                rechecks: !onto.is_empty() && self.settings.forecasts,
                // With an unfinished rotation, its marker already makes the next apply resume.
                is_marked: own.len() == 1 && pool.name == self.name,
                is_last: position + 1 == own.len(),
            };
            if let Err(stopped) = self.retire(&retirement, job).await {
                return Err(self.give_up_deleting(&retirement, stopped).await);
            }
        }
        self.reporter.info("Finished", format!("Pool {} is deleted", self.name));
        Ok(())
    }

    /// The autoscaler bounds to restore on the pool. A drain that was killed may have left the autoscaler off, and then
    /// the marks hold them.
    pub(crate) fn bounds_before_drain(&self, pool: &Pool, own: &[&Pool]) -> Option<crate::Bounds> {
        let marked = (self.format.mark)(&pool.document, DELETING).and_then(Sizing::parse);
        let rotated = own.iter().find_map(|pool| Some(pool.marker.as_ref()?.sizing));
        let is_placeholder = pool.marker.is_some() && pool.is_known_to_be_empty();
        pool.bounds.or(marked.or(rotated).filter(|_| !is_placeholder).and_then(|sizing| sizing.bounds))
    }

    /// The pools that may have been created to replace this one: in this apply, or else since this pool was.
    fn successors(&self, pools: &[Pool], nodes: &[Node]) -> Vec<String> {
        let (own, created) = (self.own(pools), lock(&self.work.created).clone());
        let recorded =
            lock(&self.reporter.earlier).iter().flat_map(|earlier| earlier.pools.clone()).collect::<Vec<_>>();
        let mut born = BTreeMap::<&str, i64>::new();
        for (pool, node) in nodes.iter().filter_map(|node| Some((self.format.pool_of(node)?, node))) {
            born.entry(pool).and_modify(|time| *time = node.created.min(*time)).or_insert(node.created);
        }
        let is_candidate = |pool: &&Pool| {
            pool.marker.is_none()
                && pool.condition != Condition::Deleting
                && own.iter().all(|own| own.name != pool.name)
        };
        let candidates = || pools.iter().filter(is_candidate).map(|pool| pool.name.clone());
        let known: Vec<String> =
            candidates().filter(|name| created.contains_key(name) || recorded.contains(name)).collect();
        let is_younger = |name: &String| born.get(&**name).zip(born.get(self.name)).is_some_and(|(it, own)| it > own);
        // If an earlier apply recorded the successor and that is gone, do not guess at another.
        let was_known = recorded.iter().any(|name| own.iter().all(|own| own.name != *name));
        let found = if known.is_empty() && !was_known { candidates().filter(is_younger).collect() } else { known };
        // Several pools may be replaced at once, so choose the names that share the longest prefix with ours.
        let likeness = |name: &String| name.chars().zip(self.name.chars()).take_while(|(a, b)| a == b).count();
        let best = found.iter().map(likeness).max();
        found.iter().filter(|name| Some(likeness(name)) == best).cloned().collect()
    }

    fn soak(&self, successors: &[String]) -> Duration {
        let created = lock(&self.work.created);
        let configured = successors.iter().filter_map(|name| *created.get(name)?).max();
        self.settings.soak.or(configured).unwrap_or_default()
    }

    async fn give_up_deleting(
        &self,
        retirement: &Retirement<'_>,
        RetireError { failure, aftermath }: RetireError,
    ) -> Diagnostic {
        let is_contended = matches!(failure, Failure::Contended);
        let mut explanation =
            failure.explain(&retirement.retired.pool.name, self.settings.drain_timeout, self.settings.allows_stranded);
        self.reporter.warn("Stopped", explanation.in_one_line());
        if !is_contended {
            timeout(FINAL_REPORT_LIMIT, self.reporter.record_stop(explanation.in_one_line())).await.ok();
        }
        if explanation.cure.suggests_setting {
            explanation.cure.text += match self.settings.has_own_block {
                false => " Set these in the provider's `rotation` block.",
                true => {
                    " This pool keeps the `rotation` block that it was last applied with, and the provider's block \
                     gives only what that leaves out. To change the rest, put the resource back and apply it first."
                }
            };
        }
        if retirement.onto.is_empty() {
            return explanation.diagnostic(&aftermath);
        }
        let kept = "It stays beside the pool that replaces it, and the next apply tries again.";
        explanation.diagnostic(&format!("{aftermath} {kept} {HOW_TO_REVERT}"))
    }
}
