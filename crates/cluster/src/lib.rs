//! The Kubernetes client: snapshot, taints, cordon and drain.
