//! The interface between the sandbox and each simulated cloud.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::limits::Limits;
use crate::message::{Call, Purpose, Reply};
use crate::operation::{OperationProgress, Outcome};
use crate::plane::{Access, ClusterShape, Planes, Resize};

pub(crate) type Variables = Vec<(&'static str, String)>;
type Loaded = serde_json::Result<Box<dyn SimulatedCloud>>;

/// The static description of a cloud: how to load it, route requests to it and point clients at it.
pub(crate) struct CloudKind {
    /// The cloud's key in `objects.json`. It is part of the stored format, so it never changes.
    pub name: &'static str,
    /// Restores the cloud from the output of [`Stored::to_stored`], or makes an empty one from None.
    pub load: fn(Option<Value>) -> Loaded,
    /// Classifies a request, or returns None if it is for another cloud. It may rewrite the call's path and body.
    pub claim: fn(&mut Call) -> Option<Purpose>,
    /// Whether an object's id, or a [`ClusterShape::id`], is one of this cloud's.
    pub owns: fn(&str) -> bool,
    /// Variables with these prefixes could name real credentials, so a command inherits none.
    pub hidden_prefixes: &'static [&'static str],
    /// The variables that point a command at the sandbox, given the sandbox's URL and CA file.
    pub variables: fn(&str, &Path) -> Variables,
    /// The variables that send instance metadata calls to the fence, since those calls ignore the proxy variables.
    pub metadata_variables: fn(SocketAddr) -> Variables,
}

pub(crate) fn load<T: SimulatedCloud + Default + DeserializeOwned + 'static>(stored: Option<Value>) -> Loaded {
    Ok(Box::new(stored.map(serde_json::from_value::<T>).transpose()?.unwrap_or_default()))
}

pub(crate) trait Stored {
    fn to_stored(&self) -> serde_json::Result<Value>;
}

impl<T: Serialize> Stored for T {
    fn to_stored(&self) -> serde_json::Result<Value> {
        serde_json::to_value(self)
    }
}

/// A cloud is a synchronous state machine under the sandbox's one lock. Its serialized form is stored on disk.
///
/// An `id` is the object's id in that cloud, such as `/subscriptions/...` or `projects/...`.
pub(crate) trait SimulatedCloud: Stored + Send {
    /// Answers a request, checking its credentials unless it is trusted.
    fn serve(&mut self, call: &Call, context: &Context) -> Reply;

    /// Ends each operation that has a [`Context::outcome`], and returns whether any did. Runs before each request.
    fn finish_due_operations(&mut self, context: &Context) -> bool;

    /// Formats an injected error for `call` as this cloud would.
    fn refuse(&self, call: &Call, refusal: InjectedError) -> Reply;

    /// Adds this cloud's headers to a reply whose body comes from [`crate::Effect::Reply`].
    fn complete(&self, reply: Reply) -> Reply {
        reply
    }

    /// The part of a request's credentials that can expire.
    fn token<'a>(&self, call: &'a Call) -> Option<&'a str> {
        call.bearer()
    }

    /// Checks a bearer token that is not in the cluster's static token file. The error is the reason for refusing it.
    fn authenticate(&self, _cluster: &str, _token: &str, _context: &Context) -> Result<(), String> {
        Err("this cloud did not hand it out".to_owned())
    }

    /// The id of the cluster that an accepted write changes. None if [`crate::Effect::Reconcile`] does not apply.
    fn cluster_written(&self, _call: &Call, _reply: &Reply) -> Option<String> {
        None
    }

    /// The object as a GET would show it.
    fn get(&self, id: &str, context: &Context) -> Option<Value>;

    /// Changes the stored object with no checks and gives it a new ETag. False if there is no such object.
    fn edit(&mut self, id: &str, change: &mut dyn FnMut(&mut Value)) -> serde_json::Result<bool>;

    /// Gives a new ETag to the object that `call` addresses, if there is one.
    fn touch(&mut self, call: &Call);

    /// Starts a no-op operation that keeps a cluster or pool busy. False if there is no such object.
    fn occupy(&mut self, id: &str, context: &Context) -> bool;

    /// The pools and Nodes that each cluster should have. `limits` caps what the autoscaler may add.
    fn clusters(&self, limits: &Limits) -> Vec<ClusterShape>;

    /// Adds or removes one machine for the autoscaler, with no operation. The pool's shape must allow the change.
    /// `cluster` is a [`ClusterShape::id`]. False if there is no such machine.
    fn resize(&mut self, cluster: &str, pool: &str, resize: &Resize) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InjectedError {
    Status(u16),
    /// Another operation is running.
    Busy,
    /// The subscription or project has too few CPUs.
    Quota,
    ExpiredToken,
}

/// The sandbox as a cloud sees it, for the length of one request.
pub(crate) struct Context<'a> {
    /// `https://127.0.0.1:PORT`.
    pub url: &'a str,
    /// Whether request rates are limited as the cloud documents.
    pub throttle: bool,
    pub limits: &'a Limits,
    pub(super) operation_time: Duration,
    pub(super) outcome: Outcome,
    pub(super) revision: u64,
    pub(super) planes: &'a Planes,
}

impl Context<'_> {
    /// A copy of this context whose operations fail for `reason`, if there is one. An injected fault takes precedence.
    pub(crate) fn failing(&self, reason: Option<String>) -> Self {
        let failure = reason.filter(|_| self.will_succeed()).map(Outcome::Failed);
        Self { outcome: failure.unwrap_or_else(|| self.outcome.clone()), ..*self }
    }

    /// Starts the clock of an operation on a cluster, or on one of its pools. `cluster` is a [`ClusterShape::id`].
    pub(crate) fn begin(&self, cluster: &str, pool: Option<&str>) -> OperationProgress {
        OperationProgress::new(cluster, pool, self.operation_time, self.outcome.clone(), self.revision)
    }

    /// Starts a further step of an operation. The step lasts only until the Nodes are reconciled, and no fault applies.
    pub(crate) fn follow_up(&self, OperationProgress { cluster, pool, .. }: &OperationProgress) -> OperationProgress {
        OperationProgress::new(cluster, pool.as_deref(), Duration::ZERO, Outcome::Succeeded, self.revision)
    }

    /// Whether no fault will fail or cancel an operation that begins now.
    pub(crate) fn will_succeed(&self) -> bool {
        self.outcome == Outcome::Succeeded
    }

    /// How an operation ended. None until its time is up and the cluster's Nodes are reconciled.
    pub(crate) fn outcome(&self, progress: &OperationProgress) -> Option<Outcome> {
        progress.outcome(self.planes)
    }

    /// Where a cluster's Kubernetes API is now. It can differ between runs, so it is never stored.
    pub(crate) fn access(&self, cluster: &str) -> Access {
        self.planes.client_access(cluster)
    }
}
