//! What a provider, a resource and a data source must do. The plugin server calls these.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use crate::schema::{Block, Schema};
use crate::{Diagnostic, Diagnostics, Json, Path, Value};

/// What the engine stores beside a state for us. Upstream needs it to stay a JSON object.
pub type Private = serde_json::Map<String, Json>;

/// One object as the engine stores it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    /// The attributes that users see.
    pub state: Value,
    /// What only the provider reads.
    pub private: Private,
}

/// The user's request to stop, such as a Ctrl-C. `Stop::default()` never fires.
#[derive(Clone)]
pub struct Stop(Shared<BoxFuture<'static, ()>>);

impl Stop {
    /// A stop that is requested when the future completes.
    pub fn when(requested: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(requested.boxed().shared())
    }

    /// Waits for the request.
    pub async fn requested(&self) {
        self.0.clone().await;
    }

    /// Does not wait.
    pub fn is_requested(&self) -> bool {
        self.0.clone().now_or_never().is_some()
    }
}

impl Default for Stop {
    fn default() -> Self {
        Self::when(std::future::pending())
    }
}

/// A resource identity: string attributes that have the same names and values as in the state, but for `implied`.
#[derive(Clone, Copy, Debug)]
pub struct Identity {
    /// The version of upstream's identity schema.
    pub version: i64,
    /// An import must give these.
    pub required: &'static [&'static str],
    /// An import may leave these out.
    pub optional: &'static [&'static str],
    /// Adds to a copy of the state the attributes that only the identity has.
    pub implied: Option<fn(&mut Value)>,
}

/// How the user names the object to import.
#[derive(Clone, Debug)]
pub enum Import {
    /// By the `id` of an import block, or on the command line.
    Id(String),
    /// By the `identity` of an import block.
    Identity(Value),
}

/// `prior.state` is null for a create, and `config` is null for a destroy.
#[derive(Clone, Debug)]
pub struct PlanRequest {
    /// What the last refresh stored.
    pub prior: Stored,
    /// The resource's block. What is omitted is null.
    pub config: Value,
}

/// The answer to a [`PlanRequest`].
#[derive(Clone, Debug, Default)]
pub struct Planned {
    /// What the apply is to reach.
    pub planned: Stored,
    /// The arguments whose change replaces the object.
    pub replace: Vec<Path>,
    /// Refusals and warnings.
    pub diagnostics: Diagnostics,
}

/// `prior` is null for a create, and `planned.state` is null for a destroy.
#[derive(Clone, Debug)]
pub struct ApplyRequest {
    /// The state before the apply.
    pub prior: Value,
    /// What the plan returned.
    pub planned: Stored,
    /// The resource's block, now without unknowns.
    pub config: Value,
}

/// What is true after an apply, whether or not it succeeded. The state is null if the object does not exist.
#[derive(Clone, Debug, Default)]
pub struct Applied {
    /// What the engine is to store.
    pub stored: Stored,
    /// The warnings, and the error if it failed.
    pub diagnostics: Diagnostics,
}

/// The values that these methods return may leave out attributes that are null.
#[async_trait]
pub trait Resource: Send + Sync {
    /// As a configuration spells it.
    fn type_name(&self) -> &'static str;

    /// What the engine checks configurations against.
    fn schema(&self) -> Schema;

    /// `None` if it is imported only by id.
    fn identity(&self) -> Option<Identity>;

    /// Checks a configuration with no state and no API call. It may hold unknowns.
    fn validate(&self, config: &Value) -> Diagnostics;

    /// Opens a state that any earlier release wrote, ours or upstream's.
    fn upgrade(&self, version: i64, state: Json) -> Result<Value, Diagnostic>;

    /// `None` only if the object is known to be gone.
    async fn read(&self, prior: Stored, stop: &Stop) -> Result<Option<Stored>, Diagnostic>;

    /// Plans a create, an update or a destroy. The engine calls it again just before the apply.
    async fn plan(&self, request: PlanRequest, stop: &Stop) -> Planned;

    /// Makes the planned change.
    async fn apply(&self, request: ApplyRequest, stop: &Stop) -> Applied;

    /// Reads an object that has no state yet.
    async fn import(&self, import: Import, stop: &Stop) -> Result<Stored, Diagnostic>;
}

/// A data source, as an engine calls it.
#[async_trait]
pub trait DataSource: Send + Sync {
    /// As a configuration spells it.
    fn type_name(&self) -> &'static str;

    /// What the engine checks configurations against.
    fn schema(&self) -> Schema;

    /// Checks a configuration with no API call. It may hold unknowns.
    fn validate(&self, config: &Value) -> Diagnostics;

    /// Returns the configuration with the attributes filled in.
    async fn read(&self, config: Value, stop: &Stop) -> Result<Value, Diagnostic>;
}

/// A provider, as an engine calls it.
pub trait Provider: Send + Sync {
    /// The provider block.
    fn schema(&self) -> Block;

    /// Checks the provider block.
    fn validate(&self, config: &Value) -> Diagnostics;

    /// Takes the provider block, which may hold unknowns at plan. Signing in waits for the first request.
    fn configure(&self, config: Value) -> Diagnostics;

    /// Called once, before `configure`.
    fn resources(&self) -> Vec<Arc<dyn Resource>>;

    /// Called once, before `configure`.
    fn data_sources(&self) -> Vec<Arc<dyn DataSource>>;
}

/// Reads an environment variable. Tests bring their own.
pub type Variables = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;
