//! The provider for Kubernetes node taints.
