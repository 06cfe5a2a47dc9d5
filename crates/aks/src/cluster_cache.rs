//! Reads of clusters, shared among a provider block's resources.

use std::sync::Arc;

use poolwright_cloud::{Error, InvalidateOnDrop, SharedRead};
use poolwright_model::{Diagnostic, Job, Json};
use poolwright_pool::Freshness;

use crate::arm::Address;
use crate::connection::Connection;
use crate::id::ClusterId;

pub(crate) type ClusterRead = Option<Arc<Json>>;

pub(crate) struct ClusterCache {
    connection: Arc<Connection>,
    reads: SharedRead<ClusterRead>,
}

impl ClusterCache {
    pub(crate) fn new(connection: Arc<Connection>) -> Self {
        Self { connection, reads: SharedRead::default() }
    }

    /// A cluster with all its pools. One read serves every resource that asks at about the same time.
    pub(crate) async fn get(&self, id: &ClusterId, freshness: Freshness, job: &Job) -> Result<ClusterRead, Diagnostic> {
        if freshness == Freshness::Fresh {
            self.reads.invalidate(&id.key());
        }
        let read = async {
            match self.connection.arm(job).await?.find(&Address::aks(id.path()), job).await? {
                // Every pool would otherwise read as deleted.
                Some(cluster) if !cluster["properties"]["agentPoolProfiles"].is_array() => {
                    Err(Error::Unexpected { call: format!("GET {id}"), problem: "it lists no pools".into() })
                }
                cluster => Ok(cluster.map(Arc::new)),
            }
        };
        let cluster = self.reads.get(&id.key(), read).await;
        cluster.map_err(|error| error.diagnostic(format!("Could not read cluster {}", id.name)))
    }

    /// The cluster as it was last read, usually by the refresh. Sends no request.
    pub(crate) fn last_read(&self, id: &ClusterId) -> ClusterRead {
        self.reads.peek(&id.key()).flatten()
    }

    /// Hold this guard during any write to the cluster or its pools, so that no stale read is shared.
    pub(crate) fn writing(&self, id: &ClusterId) -> InvalidateOnDrop<'_, ClusterRead> {
        self.reads.writing(&id.key())
    }
}
