//! The calls that retiring a pool makes on its cluster. The simulation brings a cluster of its own.

use async_trait::async_trait;
use poolwright_cluster::{Cluster, Error, Event, NodeEdit, Watch};
use poolwright_drain::{EvictionOutcome, Node, Removal};
use poolwright_forecast::Snapshot;

/// The methods of [`Cluster`] that this crate uses, as a trait so that tests can fake them.
#[async_trait]
pub trait Kubernetes: Send + Sync {
    /// See [`Cluster::snapshot`].
    async fn snapshot(&self) -> Result<Snapshot, Error>;

    /// See [`Cluster::list_nodes`].
    async fn list_nodes(&self) -> Result<Vec<Node>, Error>;

    /// See [`Cluster::watch`].
    async fn watch(&self) -> Result<Watch, Error>;

    /// See [`Cluster::change_node`].
    async fn change_node(&self, name: &str, edit: NodeEdit) -> Result<(), Error>;

    /// See [`Cluster::remove_pod`].
    async fn remove_pod(&self, removal: &Removal) -> EvictionOutcome;

    /// See [`Cluster::read_progress`].
    async fn read_progress(&self, node: &str, pool: &str) -> Result<Option<String>, Error>;

    /// See [`Cluster::write_progress`].
    async fn write_progress(&self, node: &str, pool: &str, record: Option<&str>) -> Result<(), Error>;

    /// See [`Cluster::record_event`].
    async fn record_event(&self, event: &Event) -> Result<(), Error>;
}

#[async_trait]
impl Kubernetes for Cluster {
    async fn snapshot(&self) -> Result<Snapshot, Error> {
        Self::snapshot(self).await
    }

    async fn list_nodes(&self) -> Result<Vec<Node>, Error> {
        Self::list_nodes(self).await
    }

    async fn watch(&self) -> Result<Watch, Error> {
        Self::watch(self).await
    }

    async fn change_node(&self, name: &str, edit: NodeEdit) -> Result<(), Error> {
        Self::change_node(self, name, edit).await
    }

    async fn remove_pod(&self, removal: &Removal) -> EvictionOutcome {
        Self::remove_pod(self, removal).await
    }

    async fn read_progress(&self, node: &str, pool: &str) -> Result<Option<String>, Error> {
        Self::read_progress(self, node, pool).await
    }

    async fn write_progress(&self, node: &str, pool: &str, record: Option<&str>) -> Result<(), Error> {
        Self::write_progress(self, node, pool, record).await
    }

    async fn record_event(&self, event: &Event) -> Result<(), Error> {
        Self::record_event(self, event).await
    }
}

/// Whether RBAC or an admission policy refuses the request, so that sending it again is no use.
pub(crate) fn is_denial(error: &Error) -> bool {
    matches!(error, Error::Forbidden(_) | Error::Refused { code: 400 | 405 | 422, .. })
}
