//! Reading Nodes for refresh and plan: one by one for a few resources, and from one list for many.
//!
//! Writes do not use this cache. Each write reads its Node afresh, and is refused if the Node has changed since.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use poolwright_cluster::{Cluster, Error, Node};
use tokio::sync::Mutex;

/// How many Nodes are read one by one before all are listed, which is costly in a large cluster.
const READS_BEFORE_LIST: u32 = 10;
/// How long a list is reused, and so how long another writer's change can go unseen.
const FRESH_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct NodeCache(Mutex<State>);

#[derive(Default)]
struct State {
    reads: u32,
    /// When the Nodes were listed, and the result. The map is empty if listing failed.
    listed: Option<(Instant, HashMap<String, Node>)>,
    is_forbidden: bool,
}

impl NodeCache {
    pub(crate) async fn get(&self, cluster: &Cluster, name: &str) -> Result<Option<Node>, Error> {
        match self.listed(cluster, name).await {
            Some(node) => Ok(Some(node)),
            // Only the Node's own 404 says that it is gone.
            None => cluster.node(name).await,
        }
    }

    /// Drops a Node from the cache. Call it after a write, even one that failed.
    pub(crate) async fn forget(&self, name: &str) {
        if let Some((_, nodes)) = &mut self.0.lock().await.listed {
            nodes.remove(name);
        }
    }

    async fn listed(&self, cluster: &Cluster, name: &str) -> Option<Node> {
        let mut state = self.0.lock().await;
        state.reads += 1;
        if state.reads <= READS_BEFORE_LIST || state.is_forbidden {
            return None;
        }
        if state.listed.as_ref().is_none_or(|(at, _)| at.elapsed() > FRESH_FOR) {
            let nodes = cluster.nodes(&BTreeMap::new()).await;
            state.is_forbidden = matches!(nodes, Err(Error::Forbidden(_)));
            let by_name = nodes.into_iter().flatten().map(|node| (node.name.clone(), node));
            state.listed = Some((Instant::now(), by_name.collect()));
        }
        state.listed.as_ref()?.1.get(name).cloned()
    }
}
