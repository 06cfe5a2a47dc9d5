//! A blocking Kubernetes client, for setting up a test and checking its result.

use anyhow::{Context, Result, ensure};
use poolwright_sandbox::{Access, KubeApi, Method};
use serde_json::Value;

use crate::kit;

/// A blocking [`KubeApi`].
#[derive(Clone)]
pub struct Kubernetes {
    /// The access to give other programs. For a cloud's cluster it names the public port, which an outage closes.
    pub access: Access,
    pub(crate) api: KubeApi,
}

impl Kubernetes {
    /// A client that uses the address and token of `access`.
    pub fn new(access: Access) -> Result<Self> {
        Ok(Self { api: KubeApi::new(&access)?, access })
    }

    /// A client that sends its requests to `direct`, so that they get through during an outage.
    pub(crate) fn with_direct_port(access: Access, direct: &Access) -> Result<Self> {
        Ok(Self { api: KubeApi::new(direct)?, access })
    }

    /// Leaves the providers' user only the rights in `rules`, a ClusterRole's list, and returns once that is in force.
    pub fn limit_client_to(&self, rules: Value) -> Result<()> {
        kit().runtime.block_on(self.api.limit_client_to(rules.as_array().context("the rules must be a list")?))
    }

    /// The object or list at an API path, or null if there is none.
    pub fn get(&self, path: &str) -> Result<Value> {
        let reply = kit().runtime.block_on(self.api.send(Method::GET, path, Value::Null))?;
        if reply.status == 404 {
            return Ok(Value::Null);
        }
        ensure!(reply.is_success(), "GET {path} gave {}: {}", reply.status, reply.body);
        Ok(reply.body)
    }

    /// Sends a request and returns the reply's body. A `PATCH` is a JSON merge patch, and a refusal is an error.
    pub fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        kit().runtime.block_on(self.api.call(method, path, body.clone()))
    }
}
