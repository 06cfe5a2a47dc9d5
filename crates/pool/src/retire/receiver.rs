//! Prepares a pool to receive another pool's pods.

use std::time::Duration;

use poolwright_cluster::NodeEdit;
use poolwright_drain::Node;
use poolwright_forecast::{counted, is_startup_taint};
use poolwright_model::{Diagnostic, Job, Taint, TaintEffect};
use tokio::time::Instant;

use super::PoolWithBounds;
use crate::failure::{Failure, gone, unknown_size};
use crate::operation::{Operation, restart_timeout};
use crate::settings::format_duration;
use crate::{Adjustment, Condition, Pool};

/// How long Nodes may take to be Ready once the cloud has called their pool finished.
const READY_WITHIN: Duration = Duration::from_mins(15);
/// How long Ready Nodes are given to get their pool's labels and taints. One that lacks them later was edited by hand.
const LABELLED_WITHIN: Duration = Duration::from_mins(2);
/// How often the pool's size is read again meanwhile, as the autoscaler may have removed a node.
const SIZE_READ_EVERY: Duration = Duration::from_secs(5);

impl Operation<'_> {
    /// Uncordons the pool's Nodes, disables their scale-down, switches its autoscaler back on, and waits until they are
    /// Ready. `retired` is the pool whose pods are to come.
    pub(super) async fn prepare_receiver(
        &self,
        receiving: PoolWithBounds<'_>,
        retired: &Pool,
        job: &Job,
    ) -> Result<(), Failure> {
        let (PoolWithBounds { pool, bounds }, name) = (receiving, &*receiving.pool.name);
        let mut live = self.present(pool, job).await?;
        let nodes = self.nodes(job).await?;
        self.edit_pool(name, NodeEdit::Uncordon, &nodes, job).await?;
        let may_scale = bounds.is_some();
        if may_scale {
            self.edit_pool(name, NodeEdit::DisableScaleDown, &nodes, job).await?;
        }
        let is_failed = live.condition == Condition::Failed;
        if may_scale && live.bounds.is_none() && !is_failed {
            let adjustment = Adjustment { autoscaler: Some(bounds.into()), ..Adjustment::default() };
            self.cloud.adjust(&live, &adjustment, job).await.map_err(|error| error.diagnostic)?;
            restart_timeout(job);
        }
        if self.connected().is_none() || is_failed {
            return Ok(());
        }

        let startup_taints = self.startup_taints(&live, retired, &nodes);
        let late = (self.format.limits)(&live.document).is_labelled_late;
        let (shape, started) = (late.then(|| (self.format.describe)(&live.document).shape), Instant::now());
        let is_labelled = |node: &Node| {
            shape.as_ref().filter(|_| started.elapsed() < LABELLED_WITHIN).is_none_or(|shape| {
                shape.labels.iter().all(|(key, value)| node.labels.get(key) == Some(value))
                    && shape.taints.iter().all(|taint| node.taints.contains(taint) || startup_taints.contains(taint))
            })
        };
        let is_usable = |node: &Node| {
            node.ready && is_labelled(node) && !node.taints.iter().any(|taint| startup_taints.contains(taint))
        };
        // Do not wait for a NotReady node that we had cordoned or that predates the retired pool. It is not starting.
        let oldest_retired = self.format.nodes_of(&nodes, &retired.name).iter().map(|node| node.created).min();
        let is_long_unready = |node: &Node| {
            !node.ready && (node.cordoned_by_us || oldest_retired.is_some_and(|time| node.created <= time))
        };
        let long_unready = self.format.nodes_of(&nodes, name).into_iter().filter(|node| is_long_unready(node)).count();

        let (mut sized, mut nodes) = (started, nodes);
        loop {
            let size = live.size.ok_or_else(|| unknown_size(name))?.total as usize;
            let expected = size.saturating_sub(long_unready).max(size.min(1));
            let own = self.format.nodes_of(&nodes, name);
            let usable = own.iter().filter(|node| is_usable(node)).count();
            if usable >= expected {
                break;
            }
            let taint = startup_taints.iter().find(|taint| own.iter().any(|node| node.taints.contains(taint)));
            let lack = taint.map(|taint| format!(" and free of the start-up taint {taint}")).unwrap_or_default();
            let status = format!("{usable} of {} of pool {name} Ready{lack}", counted(expected, "node"));
            if started.elapsed() >= READY_WITHIN {
                let why = format!("After {} there are {status}.", format_duration(READY_WITHIN));
                if usable == 0 {
                    return Err(Failure::NodesNotReady { pool: name.to_owned(), why });
                }
                let detail = format!("{why} The pods were moved all the same, and their health was watched.");
                job.warn(Diagnostic::warning(format!("Some nodes of pool {name} are not Ready"), detail));
                break;
            }
            if self.reporter.edit(|progress| !progress.waiting.contains(&status)) {
                log::info!("Waiting for nodes: {status}");
                self.reporter.waiting_for(Some(status));
            }
            let pace = (started.elapsed() / 8).clamp(Duration::from_millis(250), Duration::from_secs(10));
            self.pause(pace, &format!("the nodes of pool {name}"), job).await?;
            if sized.elapsed() >= SIZE_READ_EVERY {
                (live, sized) = (self.present(pool, job).await?, Instant::now());
            }
            nodes = self.nodes(job).await?;
            if may_scale {
                self.edit_pool(name, NodeEdit::DisableScaleDown, &nodes, job).await?;
            }
        }
        self.reporter.waiting_for(None);
        Ok(())
    }

    async fn present(&self, pool: &Pool, job: &Job) -> Result<Pool, Diagnostic> {
        let pools = self.pools(job).await?;
        self.find_same(pool, &pools)?
            .filter(|live| live.condition != Condition::Deleting)
            .cloned()
            .ok_or_else(|| gone(&pool.name))
    }

    /// The taints of a pool that an agent takes off each new node: the well-known ones, and those that the retired
    /// pool declares too and none of its Nodes has.
    fn startup_taints(&self, pool: &Pool, retired: &Pool, nodes: &[Node]) -> Vec<Taint> {
        let (declared, nodes) =
            ((self.format.describe)(&retired.document).shape.taints, self.format.nodes_of(nodes, &retired.name));
        let is_lifted = |taint: &Taint| {
            declared.contains(taint) && !nodes.is_empty() && nodes.iter().all(|node| !node.taints.contains(taint))
        };
        let mut taints = (self.format.describe)(&pool.document).shape.taints;
        taints.retain(|taint| {
            taint.effect != TaintEffect::PreferNoSchedule && (is_startup_taint(taint) || is_lifted(taint))
        });
        taints
    }
}
