//! The annotations that Poolwright sets on Nodes. Later releases must recognise them.

/// The annotation that tells our cordon from anyone else's.
pub const CORDON_MARK: &str = "poolwright/cordoned";

/// The annotation that keeps the cluster autoscaler from removing a Node.
pub const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

/// The annotation that says that we set [`SCALE_DOWN_DISABLED`], and so may remove it.
pub const SCALE_DOWN_MARK: &str = "poolwright/pinned";

/// Followed by a pool's name, the annotation that holds the progress of that pool's rotation or deletion.
pub const PROGRESS_PREFIX: &str = "progress.poolwright/";
