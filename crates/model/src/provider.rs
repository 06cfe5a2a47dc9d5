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
    pub state: Value,
    pub private: Private,
}

/// The user's request to stop, such as a Ctrl-C. The default never comes.
#[derive(Clone)]
pub struct Stop(Shared<BoxFuture<'static, ()>>);

impl Stop {
    pub fn when(requested: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(requested.boxed().shared())
    }

    pub async fn requested(&self) {
        self.0.clone().await;
    }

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
    pub version: i64,
    pub required: &'static [&'static str],
    /// An import may leave these out.
    pub optional: &'static [&'static str],
    /// Adds to a copy of the state the attributes that only the identity has.
    pub implied: Option<fn(&mut Value)>,
}

/// How the user names the object to import.
#[derive(Clone, Debug)]
pub enum Import {
    Id(String),
    Identity(Value),
}

/// `prior.state` is null for a create, and `config` is null for a destroy.
#[derive(Clone, Debug)]
pub struct PlanRequest {
    pub prior: Stored,
    pub config: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Planned {
    pub planned: Stored,
    /// The arguments whose change replaces the object.
    pub replace: Vec<Path>,
    pub diagnostics: Diagnostics,
}

/// `prior` is null for a create, and `planned.state` is null for a destroy.
#[derive(Clone, Debug)]
pub struct ApplyRequest {
    pub prior: Value,
    pub planned: Stored,
    pub config: Value,
}

/// What is true after an apply, whether or not it succeeded. The state is null if the object does not exist.
#[derive(Clone, Debug, Default)]
pub struct Applied {
    pub stored: Stored,
    pub diagnostics: Diagnostics,
}

/// The values that these methods return may leave out attributes that are null.
#[async_trait]
pub trait Resource: Send + Sync {
    fn type_name(&self) -> &'static str;

    fn schema(&self) -> Schema;

    fn identity(&self) -> Option<Identity>;

    fn validate(&self, config: &Value) -> Diagnostics;

    /// Opens a state that any earlier release wrote, ours or upstream's.
    fn upgrade(&self, version: i64, state: Json) -> Result<Value, Diagnostic>;

    /// `None` only if the object is known to be gone.
    async fn read(&self, prior: Stored, stop: &Stop) -> Result<Option<Stored>, Diagnostic>;

    async fn plan(&self, request: PlanRequest, stop: &Stop) -> Planned;

    async fn apply(&self, request: ApplyRequest, stop: &Stop) -> Applied;

    async fn import(&self, import: Import, stop: &Stop) -> Result<Stored, Diagnostic>;
}

#[async_trait]
pub trait DataSource: Send + Sync {
    fn type_name(&self) -> &'static str;

    fn schema(&self) -> Schema;

    fn validate(&self, config: &Value) -> Diagnostics;

    async fn read(&self, config: Value, stop: &Stop) -> Result<Value, Diagnostic>;
}

pub trait Provider: Send + Sync {
    /// The provider block.
    fn schema(&self) -> Block;

    fn validate(&self, config: &Value) -> Diagnostics;

    /// Takes the provider block, which may hold unknowns at plan. Signing in waits for the first request.
    fn configure(&self, config: Value) -> Diagnostics;

    /// Called once, before `configure`.
    fn resources(&self) -> Vec<Arc<dyn Resource>>;

    fn data_sources(&self) -> Vec<Arc<dyn DataSource>>;
}

/// Reads an environment variable. Tests bring their own.
pub type Variables = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;
