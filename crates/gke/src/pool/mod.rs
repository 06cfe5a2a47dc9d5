//! Node pools, whether `google_container_node_pool` or a cluster declares them.

pub(crate) mod allocatable;
pub(crate) mod change;
mod cloud;
mod format;
mod machine_type;
pub(crate) mod requests;
mod shape;
pub(crate) mod size;

pub(crate) use cloud::{ClusterPools, failed};
pub(crate) use format::{CLUSTER_RESOURCE, DEFAULT_POOL_RESOURCE, FORMAT, POOL_RESOURCE};
