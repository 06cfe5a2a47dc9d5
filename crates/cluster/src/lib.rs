//! The Kubernetes client: lists and watches, taints, cordons, evictions and Events.
//!
//! Every future here may be dropped at any point. Each write is one conditional request, so none is left half done.

mod access;
mod annotations;
mod client;
mod connect;
mod error;
mod event;
mod eviction;
mod exec;
mod list;
mod node;
mod objects;
mod session;
mod snapshot;
#[cfg(test)]
mod tests;
mod watch;

pub use access::{Access, BearerTokenFn, Kubeconfig, KubeconfigContext, PodIdentity, Target};
pub use annotations::{CORDON_MARK, PROGRESS_PREFIX, SCALE_DOWN_DISABLED, SCALE_DOWN_MARK};
pub use client::Cluster;
pub use error::{Error, one_line};
pub use event::Event;
pub use exec::Exec;
pub use node::{Node, NodeEdit, TaintChange, TaintOutcome};
pub use watch::{Observed, Watch};
