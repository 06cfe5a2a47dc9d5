//! The Azure CLI's account.

use std::ffi::OsStr;
use std::io;
use std::process::{Output, Stdio};
use std::sync::Arc;

use async_trait::async_trait;
use azure_identity::{AzureCliCredential, AzureCliCredentialOptions, Executor};
use poolwright_cloud::{Error, Token};
use serde::Deserialize;
use tokio::process::Command;

use super::attempt::{TIME_LIMIT, failure};
use super::library;
use crate::settings::Settings;

const WHY: &str = "No other credential is configured, so the Azure CLI was tried. Run `az login`, or give this \
                   provider's block or the ARM_* variables a credential.";

pub(super) async fn token(
    settings: &Settings,
    subscription: Option<String>,
    tenant: Option<String>,
    scope: &str,
) -> Result<Token, Error> {
    // The CLI refuses a tenant together with a subscription.
    let mut tenant_id = tenant.filter(|_| subscription.is_none());
    // In Cloud Shell and after `az login --identity`, the CLI refuses `--tenant` even for its own tenant.
    if let Some(tenant) = &tenant_id
        && account(settings).await.is_ok_and(|account| account.tenant_id.eq_ignore_ascii_case(tenant))
    {
        tenant_id = None;
    }
    let executor = Some(Arc::new(Runner::new(settings)) as _);
    let credential = AzureCliCredential::new(Some(AzureCliCredentialOptions { subscription, tenant_id, executor }));
    library::token(credential, scope).await.map_err(|error| match error {
        Error::SignIn(cause) => failure(format!("{cause}\n\n{WHY}")),
        error => error,
    })
}

pub(super) async fn current_subscription(settings: &Settings) -> Result<String, Error> {
    Ok(account(settings).await?.id)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Account {
    id: String,
    #[serde(default)]
    tenant_id: String,
}

async fn account(settings: &Settings) -> Result<Account, Error> {
    let failed = |cause: &str| failure(format!("`az account show` failed: {}\n\n{WHY}", cause.trim()));
    let arguments = ["account", "show", "-o", "json"].map(OsStr::new);
    let output = Runner::new(settings).run("az".as_ref(), &arguments).await.map_err(|e| failed(&e.to_string()))?;
    serde_json::from_slice(&output.stdout).map_err(|_| failed(&String::from_utf8_lossy(&output.stderr)))
}

/// Runs a program that can neither wait for input nor outlive its time limit.
#[derive(Debug)]
struct Runner {
    path: Option<String>,
}

impl Runner {
    fn new(settings: &Settings) -> Self {
        Self { path: settings.variable("PATH") }
    }
}

#[async_trait]
impl Executor for Runner {
    async fn run(&self, program: &OsStr, arguments: &[&OsStr]) -> io::Result<Output> {
        let mut command = Command::new(program);
        command.args(arguments).envs(self.path.iter().map(|path| ("PATH", path)));
        tokio::time::timeout(TIME_LIMIT, command.stdin(Stdio::null()).kill_on_drop(true).output()).await?
    }
}
