//! The kubeconfigs that a cluster hands out.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;

use super::cluster::Cluster;
use super::errors::aks;
use super::sign_in::CLUSTER_APPLICATION;
use super::{Answer, TENANT};
use crate::cloud::Context;
use crate::fields::Fields;
use crate::message::Reply;

/// `role` is `clusterUser`, `clusterAdmin` or `clusterMonitoringUser`.
pub(super) fn list(cluster: &Cluster, role: &str, context: &Context) -> Answer {
    let is_admin = role == "clusterAdmin";
    if is_admin && cluster.properties().flag("disableLocalAccounts") {
        return Err(aks(400, "BadRequest", "Static credentials are not allowed, as local accounts are disabled."));
    }
    let access = context.access(&cluster.key());
    let name = cluster.body.text("name");
    let user = format!("{role}_{}_{name}", cluster.group);
    let kubeconfig = if cluster.properties().flag("aadProfile.managed") && !is_admin {
        let arguments =
            ["get-token", "--server-id", CLUSTER_APPLICATION, "--tenant-id", TENANT, "--login", "devicecode"];
        let plugin =
            json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "kubelogin", "args": arguments});
        access.kubeconfig_with(name, &user, &[("exec", plugin.to_string())])
    } else {
        access.kubeconfig_with(name, &user, &access.static_credentials())
    };
    Ok(Reply::ok(json!({"kubeconfigs": [{"name": role, "value": BASE64_STANDARD.encode(kubeconfig)}]})))
}
