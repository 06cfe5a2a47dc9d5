//! The rights of the Kubernetes user whose credentials the clouds hand out.

use std::time::Duration;

use anyhow::{Result, ensure};
use http::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{CLIENT_USER, KubeApi};
use crate::fields::Fields;

const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
/// A path that nothing serves. Every role of the client allows it, so an access review shows which role is in force.
const PROBE_PATH: &str = "/sandbox.poolwright/probe";
const TIME_LIMIT: Duration = Duration::from_secs(60);

impl KubeApi {
    /// Replaces the rights of [`CLIENT_USER`] with a ClusterRole of these rules, and returns once that is in force.
    pub async fn limit_client_to(&self, rules: &[Value]) -> Result<()> {
        let rules = [rules, &[json!({"nonResourceURLs": [PROBE_PATH], "verbs": ["get"]})]].concat();
        let role = json!({"metadata": {"generateName": format!("{CLIENT_USER}-")}, "rules": rules});
        let role = self.call(Method::POST, ROLES, role).await?;
        // A binding's role cannot be changed in place.
        self.send(Method::DELETE, &format!("{BINDINGS}/{CLIENT_USER}"), Value::Null).await?;
        self.bind_client(role.text("metadata.name")).await
    }

    /// Makes [`CLIENT_USER`] a cluster administrator, unless an earlier run left it a binding.
    pub(super) async fn authorize_client(&self) -> Result<()> {
        match self.send(Method::GET, &format!("{BINDINGS}/{CLIENT_USER}"), Value::Null).await?.status {
            404 => self.bind_client("cluster-admin").await,
            _ => Ok(()),
        }
    }

    async fn bind_client(&self, role: &str) -> Result<()> {
        let binding = json!({
            "metadata": {"name": CLIENT_USER},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "User", "name": CLIENT_USER}],
        });
        self.call(Method::POST, BINDINGS, binding).await?;

        // The authorizer reads from a cache, so poll. A review's reason names the role that allowed the request.
        let review =
            json!({"spec": {"user": CLIENT_USER, "nonResourceAttributes": {"path": PROBE_PATH, "verb": "get"}}});
        let (reviews, started) = ("/apis/authorization.k8s.io/v1/subjectaccessreviews", Instant::now());
        loop {
            let result = self.call(Method::POST, reviews, review.clone()).await?;
            if result.flag("status.allowed") && result.text("status.reason").contains(&format!("{role:?}")) {
                return Ok(());
            }
            ensure!(started.elapsed() < TIME_LIMIT, "the role {role} did not come into force: {}", result["status"]);
            sleep(Duration::from_millis(10)).await;
        }
    }
}
