//! The state that all resources of one provider block share.

use std::sync::Arc;

use poolwright_cloud::Transport;
use poolwright_pool::PoolManager;

use crate::cluster_cache::ClusterCache;
use crate::connection::Connection;
use crate::preflight::PreflightRunner;
use crate::subnet_locks::SubnetLocks;

pub(crate) struct Azure {
    pub connection: Arc<Connection>,
    pub clusters: Arc<ClusterCache>,
    pub subnets: SubnetLocks,
    pub manager: PoolManager,
    pub preflight: PreflightRunner,
}

impl Azure {
    pub(crate) fn new(transport: Arc<dyn Transport>) -> Self {
        let connection = Arc::new(Connection::new(transport));
        let clusters = Arc::new(ClusterCache::new(connection.clone()));
        let preflight = PreflightRunner::new(connection.clone(), clusters.clone());
        Self { connection, clusters, subnets: SubnetLocks::default(), manager: PoolManager::default(), preflight }
    }
}
