//! Deletes a pool whose resource goes, or that `create_before_destroy` has replaced.

use std::collections::BTreeMap;
use std::time::Duration;

use poolwright_drain::Node;
use poolwright_model::{Diagnostic, Job, Json, Value};
use tokio::time::timeout;

use crate::failure::Failure;
use crate::marker::DELETING;
use crate::operation::{FAREWELL, Operation, renew};
use crate::retire::{InService, Retirement, Stopped};
use crate::size::Sizing;
use crate::{Activity, BudgetAwareDelete, Cloud, Condition, Pool, PoolManager, lock};

/// The engine deletes a deposed pool whatever the configuration says, so it cannot be taken back into use.
const WAY_BACK: &str = "To go back, apply the old settings under a name that neither pool has.";

impl PoolManager {
    /// Deletes a pool, and what an unfinished rotation has created for it. `prior` is the state of the resource, or of
    /// the block that declares the pool.
    pub async fn delete(&self, cloud: &dyn Cloud, name: &str, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        self.delete_as(Activity::Deletion, cloud, name, prior, job).await
    }

    /// The same for a deposed pool. If the pool that replaces it is there, the deletion is held as a rotation is.
    pub async fn delete_deposed(
        &self,
        cloud: &dyn Cloud,
        name: &str,
        prior: &Value,
        job: &Job,
    ) -> Result<(), Diagnostic> {
        self.delete_as(Activity::Replacement, cloud, name, prior, job).await
    }

    /// The refusal to create a pool, if what has its name is the old pool of an unfinished replacement. An import is no
    /// cure for that.
    pub async fn name_held_by_deposed(&self, cloud: &dyn Cloud, name: &str, job: &Job) -> Option<Diagnostic> {
        let operation = Operation::new(self, cloud, name, self.settings(cloud.format(), &Value::Null, &Json::Null));
        operation.connect(Duration::ZERO, job).await.ok()?.ok()?;
        let activity = lock(&operation.reporter.earlier).as_ref()?.activity;
        let detail = format!(
            "An earlier apply created its replacement, and stopped before deleting it. The state holds it as a deposed \
             object, which the engine can only destroy, so do not import it. {WAY_BACK}"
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
        // Nothing is created here, so the strategy has no say.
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
            let turn = self.take_turn(&names, job).await?;
            self.await_other_apply(job).await?;
            let pools = self.settled(job).await?;
            let successors = match activity {
                Activity::Replacement => self.successors(&pools, &self.nodes(job).await?),
                _ => Vec::new(),
            };
            Ok((turn, pools, successors))
        };
        let (_turn, pools, successors) = prepare.await.map_err(explain)?;
        let (activity, policy) = match &successors[..] {
            [] => (Activity::Deletion, Some(self.settings.paced()).filter(|_| !may_leave_to_cloud)),
            _ => (activity, Some(poolwright_drain::Policy { soak: self.soak(&successors), ..self.settings.guarded() })),
        };
        let onto = pools.iter().filter(|pool| successors.contains(&pool.name));
        let onto: Vec<InService> = onto.map(|pool| InService { pool, bounds: pool.bounds }).collect();

        let own = self.own(&pools);
        for (position, &pool) in own.iter().enumerate() {
            let doing = match policy {
                Some(_) => format!("drain {} and delete it", pool.name),
                None => format!("have the cloud drain {} and delete it", pool.name),
            };
            self.reporter.step(activity, position + 1, own.len(), &doing);
            renew(job);
            let retirement = Retirement {
                retired: InService { pool, bounds: self.bounds_before_drain(pool, &own) },
                onto: onto.clone(),
                policy: policy.clone(),
                rechecks: !onto.is_empty() && self.settings.forecasts,
                // The marker of an unfinished rotation brings the next apply back here as well.
                is_marked: own.len() == 1 && pool.name == self.name,
                is_last: position + 1 == own.len(),
            };
            if let Err(stopped) = self.retire(&retirement, job).await {
                return Err(self.give_up_deleting(&retirement, stopped).await);
            }
        }
        self.reporter.tell("Finished", format!("Pool {} is deleted", self.name));
        Ok(())
    }

    /// A drain that was killed may have left the pool's autoscaler off.
    pub fn bounds_before_drain(&self, pool: &Pool, own: &[&Pool]) -> Option<crate::Bounds> {
        let marked = (self.format.mark)(&pool.document, DELETING).and_then(Sizing::parse);
        let rotated = own.iter().find_map(|pool| Some(pool.marker.as_ref()?.sizing));
        let is_record = pool.marker.is_some() && pool.is_known_to_be_empty();
        pool.bounds.or(marked.or(rotated).filter(|_| !is_record).and_then(|sizing| sizing.bounds))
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
        // If an earlier apply knew the successor and that has gone, no other pool stands in for it.
        let was_known = recorded.iter().any(|name| own.iter().all(|own| own.name != *name));
        let found = if known.is_empty() && !was_known { candidates().filter(is_younger).collect() } else { known };
        // Several pools may be replaced at once, and a replacement keeps the start of its name.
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
        Stopped { failure, aftermath }: Stopped,
    ) -> Diagnostic {
        let is_contended = matches!(failure, Failure::Contended);
        let mut explanation =
            failure.explain(&retirement.retired.pool.name, self.settings.drain_timeout, self.settings.allows_stranded);
        self.reporter.warn("Stopped", explanation.in_one_line());
        if !is_contended {
            timeout(FAREWELL, self.reporter.record_stop(explanation.in_one_line())).await.ok();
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
        explanation.diagnostic(&format!("{aftermath} {kept} {WAY_BACK}"))
    }
}
