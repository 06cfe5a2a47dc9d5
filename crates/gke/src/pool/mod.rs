//! Node pools, whether `google_container_node_pool` or a cluster declares them.

pub mod allocatable;
pub mod change;
mod cloud;
mod format;
mod machine_type;
pub mod requests;
mod shape;
pub mod size;

pub use cloud::{ClusterPools, failed};
pub use format::{CLUSTER_RESOURCE, DEFAULT_POOL_RESOURCE, FORMAT, POOL_RESOURCE};
