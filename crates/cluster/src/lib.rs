//! The Kubernetes client: snapshot, taints, cordon and drain.
//!
//! Every future here may be dropped at any point. Each write is one conditional request, so none is left half done.

mod access;
mod client;
mod drain;
mod error;
mod exec;
mod list;
mod node;
mod session;
mod snapshot;
#[cfg(test)]
mod tests;

pub use access::{Access, Kubeconfig, PodIdentity, TokenSource};
pub use client::{Cluster, Target};
pub use drain::{Blocker, DrainError, DrainOptions, Obstacle};
pub use error::Error;
pub use exec::Exec;
pub use node::{Node, TaintChange, TaintOutcome};
