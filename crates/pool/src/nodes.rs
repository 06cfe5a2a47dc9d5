//! The Kubernetes side of a rotation or a deletion. Where the cluster cannot be reached, the cloud drains instead.

use std::collections::BTreeMap;
use std::time::Duration;

use poolwright_cloud::{Progress, poll};
use poolwright_cluster::{Cluster, DrainError, DrainOptions, Error, Node};
use poolwright_forecast::Drain;
use poolwright_model::{Diagnostic, Job};
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout};

use crate::Cloud;

/// How long Nodes may take to be Ready once the cloud has called their pool finished.
const READY_WITHIN: Duration = Duration::from_mins(15);

pub(crate) struct Nodes<'a> {
    cloud: &'a dyn Cloud,
    job: &'a Job,
    /// The pool that the user knows, for messages.
    subject: &'a str,
    cluster: OnceCell<Option<Cluster>>,
}

impl<'a> Nodes<'a> {
    pub fn new(cloud: &'a dyn Cloud, subject: &'a str, job: &'a Job) -> Self {
        Self { cloud, job, subject, cluster: OnceCell::new() }
    }

    async fn cluster(&self) -> Option<&Cluster> {
        let connect = || async {
            let cluster = self.cloud.kubernetes(self.job).await.map_err(|why| self.do_without(why)).ok()?;
            self.list(&cluster, self.subject).await.map_err(|why| self.do_without(why)).ok()?;
            Some(cluster)
        };
        self.cluster.get_or_init(connect).await.as_ref()
    }

    pub async fn are_reachable(&self) -> bool {
        self.cluster().await.is_some()
    }

    /// For after a rotation that an earlier run began, perhaps from where Kubernetes could be reached.
    pub fn warn_of_earlier_cordons(&self) {
        if let Some(None) = self.cluster.get() {
            self.job.warn(Diagnostic::warning(
                format!("Nodes of pool {} may still be cordoned", self.subject),
                "An earlier apply began this rotation, and this one could not reach Kubernetes to undo its cordons. \
                 Run `kubectl uncordon` on any node that has the annotation poolwright/cordoned.",
            ));
        }
    }

    fn do_without(&self, why: impl std::fmt::Display) {
        self.job.warn(Diagnostic::warning(
            format!("Pool {} was left to the cloud to drain", self.subject),
            format!(
                "Kubernetes could not be used: {why}.\n\nThe cloud's own delete was used, which honours disruption \
                 budgets within the cloud's own time limit."
            ),
        ));
    }

    async fn list(&self, cluster: &Cluster, pool: &str) -> Result<Vec<Node>, Error> {
        for label in self.cloud.dialect().node_labels {
            let nodes = cluster.nodes(&BTreeMap::from([((*label).to_owned(), pool.to_owned())])).await?;
            if !nodes.is_empty() {
                return Ok(nodes);
            }
        }
        Ok(Vec::new())
    }

    pub async fn await_ready(&self, pool: &str, expected: u32) -> Result<(), Diagnostic> {
        let Some(cluster) = self.cluster().await else { return Ok(()) };
        let (started, expected) = (Instant::now(), expected as usize);
        let check = || async {
            let status = match self.list(cluster, pool).await {
                Ok(nodes) => match nodes.iter().filter(|node| node.ready).count() {
                    ready if ready >= expected => return Ok(Progress::Done(Ok(()))),
                    ready => format!("{ready} of {expected} are Ready"),
                },
                Err(error) => error.to_string(),
            };
            Ok(if started.elapsed() < READY_WITHIN { Progress::running(status) } else { Progress::Done(Err(status)) })
        };
        let summary = format!("The nodes of pool {pool} are not Ready");
        let outcome = poll(&format!("the nodes of pool {pool}"), self.job, check).await;
        outcome.map_err(|error| error.diagnostic(&summary))?.map_err(|status| {
            Diagnostic::error(summary, format!("After {} minutes, {status}.", READY_WITHIN.as_secs() / 60))
        })
    }

    /// Undoes our cordons, and says whether the autoscaler may remove the pool's idle Nodes.
    pub async fn open(&self, pool: &str, is_pinned: bool) -> Result<(), Diagnostic> {
        let Some(cluster) = self.cluster().await else { return Ok(()) };
        let open = async {
            for node in self.list(cluster, pool).await? {
                if node.cordoned_by_us {
                    cluster.uncordon(&node.name).await?;
                }
                if node.pinned_by_us != is_pinned {
                    cluster.pin(&node.name, is_pinned).await?;
                }
            }
            Ok(())
        };
        match open.await {
            // Whoever may not edit Nodes has not cordoned them either.
            Ok(()) | Err(Error::Forbidden(_)) => Ok(()),
            Err(error) => {
                Err(Diagnostic::error(format!("Could not open the nodes of pool {pool}"), format!("{error}.")))
            }
        }
    }

    /// Empties a pool's Nodes, and returns what is left for the cloud's delete to do.
    pub async fn drain(&self, pool: &str, options: DrainOptions) -> Result<Drain, Diagnostic> {
        let Some(cluster) = self.cluster().await else { return Ok(Drain::HonoursBudgets) };
        let time_left = self.job.remaining(Instant::now().into_std());
        let cause = match timeout(time_left, self.evict(cluster, pool, options)).await {
            Ok(Ok(())) => return Ok(Drain::IgnoresBudgets),
            Ok(Err(DrainError::Cluster(error @ Error::Forbidden(_)))) => {
                self.do_without(error);
                return Ok(Drain::HonoursBudgets);
            }
            Ok(Err(stalled @ DrainError::Stalled { .. })) => format!(
                "{stalled}.\n\nGive the workload room or loosen its budget, and apply again. To wait longer, set \
                 `rotation.drain_timeout`; to delete such pods when the time is up, set `rotation.force`"
            ),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the time that the `timeouts` block allows is up".to_owned(),
        };
        let undone = match self.open(pool, false).await {
            Ok(()) => "Its nodes take pods again.".to_owned(),
            Err(failure) => format!("Its nodes may still be cordoned: {}", failure.detail),
        };
        Err(Diagnostic::error(
            format!("Could not drain pool {pool}"),
            format!("The drain stopped: {cause}.\n\n{undone}"),
        ))
    }

    /// Looks again at the end, as a repair or an upgrade may have added a Node meanwhile.
    async fn evict(&self, cluster: &Cluster, pool: &str, options: DrainOptions) -> Result<(), DrainError> {
        let mut done = Vec::new();
        loop {
            let nodes = self.list(cluster, pool).await?.into_iter().map(|node| node.name);
            let nodes: Vec<String> = nodes.filter(|name| !done.contains(name)).collect();
            if nodes.is_empty() {
                return Ok(());
            }
            for name in &nodes {
                cluster.cordon(name).await?;
            }
            let forced = cluster.drain(&nodes, options, &self.job.stop).await?;
            if !forced.is_empty() {
                let lines: Vec<String> = forced.iter().map(|blocker| format!("- {blocker}")).collect();
                let detail = format!("`rotation.force` is set, so these were deleted:\n{}", lines.join("\n"));
                self.job.warn(Diagnostic::warning(format!("Pods were forced off pool {pool}"), detail));
            }
            done.extend(nodes);
        }
    }
}
