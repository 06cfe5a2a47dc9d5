//! Credential plugins. We run them ourselves, as `kube` would wait for one for ever and quote its output in errors.

use std::collections::{BTreeMap, HashMap};
use std::process::Stdio;
use std::time::Duration;

use jiff::Timestamp;
use kube::config::{self, ExecAuthCluster, ExecConfig};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

use crate::Error;
use crate::error::{one_line, unusable};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// A program that prints an `ExecCredential`.
#[derive(Clone, Default)]
pub struct Exec {
    /// Such as `client.authentication.k8s.io/v1`.
    pub api_version: String,
    /// A path, or a name to look up in `PATH`.
    pub command: String,
    /// Passed as they are, with no shell.
    pub args: Vec<String>,
    /// Added to this process's environment.
    pub env: BTreeMap<String, String>,
}

impl Exec {
    pub(crate) fn to_config(&self) -> ExecConfig {
        let variable = |(name, value): (&String, &String)| {
            HashMap::from([("name".to_owned(), name.clone()), ("value".to_owned(), value.clone())])
        };
        ExecConfig {
            api_version: Some(self.api_version.clone()),
            command: Some(self.command.clone()),
            args: Some(self.args.clone()),
            env: Some(self.env.iter().map(variable).collect()),
            ..Default::default()
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ExecCredentialStatus {
    pub token: Option<SecretString>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<SecretString>,
    pub expiration_timestamp: Option<Timestamp>,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: ExecCredentialStatus,
}

pub(crate) async fn run(plugin: &ExecConfig, cluster: &config::Cluster) -> Result<ExecCredentialStatus, Error> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let failed = |what: String| Error::SignIn(format!("the exec plugin {program:?} {what}"));

    let mut spec = serde_json::Map::from_iter([("interactive".to_owned(), json!(false))]);
    if plugin.provide_cluster_info {
        let info = ExecAuthCluster::try_from(cluster).map_err(|error| unusable("the kubeconfig", &error))?;
        spec.insert("cluster".to_owned(), json!(info));
    }
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let variables = plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value")));

    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", request.to_string());
    let output = match tokio::time::timeout(TIME_LIMIT, command.stdin(Stdio::null()).kill_on_drop(true).output()).await
    {
        Ok(Ok(output)) => output,
        Ok(Err(error)) => {
            let hint =
                plugin.install_hint.as_deref().map_or_else(|| "Install it, or give its full path.".into(), one_line);
            return Err(failed(format!("could not be started: {error}. {hint}")));
        }
        Err(_) => {
            let seconds = TIME_LIMIT.as_secs();
            return Err(failed(format!(
                "gave no answer in {seconds} s; it cannot prompt here, so sign in with it first"
            )));
        }
    };
    if !output.status.success() {
        return Err(failed(format!(
            "ended with {}: {}",
            output.status,
            one_line(&String::from_utf8_lossy(&output.stderr))
        )));
    }
    match serde_json::from_slice(&output.stdout) {
        Ok(ExecCredential { status }) if status.token.is_some() || status.client_certificate_data.is_some() => {
            Ok(status)
        }
        _ => Err(failed("did not print an ExecCredential with a token or a certificate".into())),
    }
}
