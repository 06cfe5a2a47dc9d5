//! The values of the two attributes that Poolwright adds to a cluster's state.

/// `node_pool_source`: `node_pool` holds only the pools that the configuration declares.
pub(super) const INLINE: &str = "inline";
/// `node_pool_source`: `node_pool` lists every pool of the cluster.
pub(super) const CLOUD: &str = "cloud";

/// `unfinished_step`: the cluster never came up.
pub(super) const FAILED_CREATION: &str = "creation";
/// `unfinished_step`: the default pool has yet to be deleted.
pub(super) const POOL_REMOVAL: &str = "default pool removal";
