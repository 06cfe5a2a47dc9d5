//! A cluster's kubeconfigs, for its state and for our own calls to it.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use poolwright_cloud::Error;
use poolwright_cluster::{Access, BearerTokenFn, Cluster, Kubeconfig};
use poolwright_model::{Job, Json, document};
use poolwright_pool::Freshness;
use serde_json::json;

use crate::arm::{Address, Arm};
use crate::azure::Azure;
use crate::id::ClusterId;

#[derive(Clone, Copy)]
enum CredentialKind {
    User,
    Admin,
}

/// Fetches the kubeconfigs, in the form that the rows under `@credentials` read.
pub(crate) async fn graft(arm: &Arm, id: &ClusterId, cluster: &Json, job: &Job) -> Result<Json, Error> {
    let admin =
        async { if has_admin(cluster) { kubeconfig(arm, id, CredentialKind::Admin, job).await } else { Ok(None) } };
    let (user, admin) = tokio::try_join!(kubeconfig(arm, id, CredentialKind::User, job), admin)?;
    Ok(json!({"clusterUser": user.map(kubeconfig_fields), "clusterAdmin": admin.map(kubeconfig_fields)}))
}

/// A Kubernetes client for the cluster. The error is a clause for the caller's sentence.
pub(crate) async fn connect(azure: &Azure, id: &ClusterId, job: &Job) -> Result<Cluster, String> {
    let cluster = azure.clusters.get(id, Freshness::Shared, job).await.map_err(|failure| failure.detail)?;
    let cluster = cluster.ok_or("the cluster is gone")?;
    let arm = azure.connection.arm(job).await.map_err(|error| error.to_string())?;
    // Listing admin and user credentials are separate permissions, so a refusal here falls back to the user's.
    if has_admin(&cluster)
        && let Ok(Some(admin)) = kubeconfig(arm, id, CredentialKind::Admin, job).await
    {
        return Ok(Cluster::new(Access { kubeconfig: Kubeconfig::Text(admin.into()), ..Access::default() }));
    }
    let user = kubeconfig(arm, id, CredentialKind::User, job).await.map_err(|error| error.to_string())?;
    let user = user.ok_or("AKS gave no credentials for the cluster")?;
    let token_source = uses_entra(&cluster).then(|| entra_tokens(arm));
    Ok(Cluster::new(Access { kubeconfig: Kubeconfig::Text(user.into()), token_source, ..Access::default() }))
}

/// Takes the place of `kubelogin`, which the kubeconfig would run.
fn entra_tokens(arm: &Arm) -> BearerTokenFn {
    let tokens = arm.cluster_tokens();
    Arc::new(move || {
        let tokens = tokens.clone();
        Box::pin(async move { tokens.token().await.map(Option::unwrap_or_default).map_err(|error| error.to_string()) })
    })
}

fn uses_entra(cluster: &Json) -> bool {
    document::get(cluster, "properties.aadProfile").is_object()
}

/// Whether the cluster has separate admin credentials. Without Entra ID, the user's are an administrator's already.
fn has_admin(cluster: &Json) -> bool {
    uses_entra(cluster) && *document::get(cluster, "properties.disableLocalAccounts") != true
}

async fn kubeconfig(arm: &Arm, id: &ClusterId, role: CredentialKind, job: &Job) -> Result<Option<String>, Error> {
    let call = match role {
        CredentialKind::User => "listClusterUserCredential",
        CredentialKind::Admin => "listClusterAdminCredential",
    };
    let reply = arm.query(&Address::aks(id.path()).child(call).request(http::Method::POST, Json::Null), job).await?;
    let bytes = reply["kubeconfigs"][0]["value"].as_str().and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
    Ok(bytes.and_then(|bytes| String::from_utf8(bytes).ok()))
}

fn kubeconfig_fields(raw: String) -> Json {
    let kubeconfig: Json = serde_saphyr::from_str(&raw).unwrap_or_default();
    let (cluster, user) = (&kubeconfig["clusters"][0]["cluster"], &kubeconfig["users"][0]);
    json!({
        "raw": raw,
        "host": cluster["server"],
        "certificateAuthority": cluster["certificate-authority-data"],
        "username": user["name"],
        "token": user["user"]["token"],
        "certificate": user["user"]["client-certificate-data"],
        "key": user["user"]["client-key-data"],
    })
}
