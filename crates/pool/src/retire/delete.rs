//! Deletes the pool that was drained. The cloud is told to ignore budgets only on evidence that the pool is empty.

use poolwright_cloud::{WRITE_TRIES, after_fault, while_busy};
use poolwright_model::{Diagnostic, Job};
use tokio::time::Instant;

use super::Retirement;
use super::drain::{DrainEvidence, DrainOutcome, DrainRun};
use crate::failure::{Failure, gone, replaced};
use crate::operation::Operation;
use crate::pool::named;
use crate::{BudgetHandling, Condition, DeleteAttempt, Pool};

impl Operation<'_> {
    /// Deletes the pool. Each try reads the pool and its Nodes again, as a wait makes both stale.
    pub(super) async fn delete(
        &self,
        retirement: &Retirement<'_>,
        mut draining: Option<DrainRun<'_>>,
        job: &Job,
    ) -> Result<(), Failure> {
        let (drained, started) = (retirement.retired.pool, Instant::now());
        let (mut faults, mut was_going, mut has_changed, mut may_ignore_budgets) = (0, false, false, false);
        loop {
            let pools = self.pools(job).await?;
            let Some(pool) = self.find_same(drained, &pools)? else { return Ok(()) };
            let mut wait = (while_busy(started.elapsed()), "another operation on it".to_owned());
            if pool.condition.is_busy() {
                was_going |= pool.condition == Condition::Deleting;
            } else {
                if was_going {
                    return Err(undeleted(pool).into());
                }
                let is_there = |name: &str| named(&pools, name).is_some_and(|it| it.condition != Condition::Deleting);
                if let Some(first) =
                    retirement.onto.first().filter(|_| !retirement.onto.iter().any(|it| is_there(&it.pool.name)))
                {
                    return Err(gone(&first.pool.name).into());
                }
                let evidence = match &mut draining {
                    Some(unfinished) => match unfinished.verify(job).await? {
                        None => {
                            if let DrainOutcome::CannotCordon(denial) = unfinished.run(job).await? {
                                self.check_undrained_delete(pool, &format!("its nodes may not be cordoned: {denial}"))?;
                                draining = None;
                            }
                            continue;
                        }
                        evidence => evidence,
                    },
                    None => None,
                };
                if has_changed && !evidence.is_some_and(|evidence| evidence.has_drained_node) {
                    return Err(replaced(&pool.name).into());
                }
                if draining.as_ref().is_some_and(DrainRun::leaves_forbidden_pods) {
                    self.check_undrained_delete(pool, "Kubernetes forbids evicting its pods")?;
                }
                draining.iter().for_each(|draining| draining.warn_of_exemptions(job));
                self.reporter.waiting_for(Some(format!("the cloud to delete pool {}", pool.name)));
                let budgets = if may_ignore_budgets { BudgetHandling::Ignore } else { budgets(pool, evidence) };
                match self.cloud.delete(pool, budgets, job).await? {
                    DeleteAttempt::Deleted => return Ok(()),
                    DeleteAttempt::Changed => has_changed = true,
                    DeleteAttempt::Busy { why, retry_after } => {
                        (faults, wait) = (0, (retry_after.unwrap_or(wait.0).max(wait.0), why))
                    }
                    DeleteAttempt::Fault(failure) if faults + 1 >= WRITE_TRIES => return Err(failure.into()),
                    DeleteAttempt::Fault(failure) => {
                        faults += 1;
                        wait = (after_fault(faults), failure.detail);
                    }
                    DeleteAttempt::CannotHonourBudgets(why) => {
                        self.check_unbudgeted_delete(pool, evidence, &why, job)?;
                        may_ignore_budgets = true;
                    }
                }
            }
            let what =
                format!("pool {} to be deleted (last answer: {})", pool.name, poolwright_cluster::one_line(&wait.1));
            log::info!("Waiting {:.1} s for {what}", wait.0.as_secs_f64());
            self.pause(wait.0, &what, job).await?;
        }
    }

    fn check_unbudgeted_delete(
        &self,
        pool: &Pool,
        evidence: Option<DrainEvidence>,
        why: &str,
        job: &Job,
    ) -> Result<(), Diagnostic> {
        let name = &pool.name;
        if evidence.map_or(pool.is_known_to_be_empty(), |evidence| !evidence.has_movable_pods) {
            return Ok(());
        }
        let refusal =
            format!("The pool may have pods, and the cloud refuses to honour their disruption budgets: {why}");
        if self.settings.force {
            let detail = format!("{refusal}\n\n`rotation.force` is set, so it was deleted all the same.");
            job.warn(Diagnostic::warning(format!("Pool {name} was deleted without regard to budgets"), detail));
            return Ok(());
        }
        let cure = "Apply from where Kubernetes can be reached, so that the pool is drained first. To delete it \
                    whatever runs there, set `force` in the provider's `rotation` block.";
        Err(Diagnostic::error(format!("Pool {name} cannot be deleted within budgets"), format!("{refusal}\n\n{cure}")))
    }
}

/// Ignores budgets only if the pool is sure to stay empty. A node that the cloud counts but Kubernetes does not show
/// has not been checked.
fn budgets(pool: &Pool, evidence: Option<DrainEvidence>) -> BudgetHandling {
    let stays_empty = |seen: &DrainEvidence| !seen.has_movable_pods && !seen.may_get_pods;
    let is_empty =
        evidence.filter(stays_empty).zip(pool.size).is_some_and(|(seen, size)| seen.nodes >= size.total as usize);
    if is_empty { BudgetHandling::Ignore } else { BudgetHandling::Honour }
}

/// The error for a pool that was being deleted, and is now there with no operation running.
fn undeleted(pool: &Pool) -> Diagnostic {
    match pool.condition {
        Condition::Failed => Diagnostic::error(
            format!("Could not delete node pool {}", pool.name),
            "The cloud began to delete it, and left it in a failed state. Its activity log says why.",
        ),
        _ => replaced(&pool.name),
    }
}
