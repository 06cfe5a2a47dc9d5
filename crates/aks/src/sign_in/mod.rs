//! Every way of signing in to Azure, in upstream's order of precedence.

mod attempt;
mod certificate;
mod cli;
mod library;
mod managed;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use async_trait::async_trait;
use poolwright_cloud::{Client, Error, Request, Token, TokenSource, Transport};
use poolwright_model::{Job, Json, Stop};
use secrecy::SecretString;
use url::Url;

use self::attempt::{TIME_LIMIT, failure, text_in};
use crate::environment::Environment;
use crate::settings::Settings;

const EXCHANGE_AUDIENCE: (&str, &str) = ("audience", "api://AzureADTokenExchange");
/// Resource Manager takes no more tokens than this beside the main one.
const MOST_AUXILIARY_TENANTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SignInMethod {
    Certificate,
    Secret,
    FederatedToken,
    AzurePipelines,
    GitHubActions,
    ManagedIdentity,
    Cli,
}

/// The chosen credential. Its files are read again at each renewal, as projected tokens and secrets are rotated.
#[derive(Clone)]
pub(crate) struct SignIn {
    method: SignInMethod,
    settings: Settings,
    environment: Environment,
    transport: Arc<dyn Transport>,
    auxiliary_tenant: Option<String>,
}

impl SignIn {
    pub(crate) fn choose(
        settings: &Settings,
        environment: &Environment,
        transport: &Arc<dyn Transport>,
    ) -> Result<Self, Error> {
        let has = |argument| settings.text(argument).is_some();
        let federated = settings.is_on("use_oidc")? || settings.is_on("use_aks_workload_identity")?;
        let has_issuer = federated && has("oidc_request_url") && has("oidc_request_token");
        let (settings, environment, transport) = (settings.clone(), environment.clone(), transport.clone());
        let mut sign_in = Self { method: SignInMethod::Cli, settings, environment, transport, auxiliary_tenant: None };
        let Self { settings, .. } = &sign_in;
        let is_application = sign_in.tenant()?.is_some() && sign_in.client_id()?.is_some();
        let application_method = if has("client_certificate") || has("client_certificate_path") {
            Some(SignInMethod::Certificate)
        } else if has("client_secret") || has("client_secret_file_path") {
            Some(SignInMethod::Secret)
        } else if federated && sign_in.federated_token()?.is_some() {
            Some(SignInMethod::FederatedToken)
        } else if has_issuer && has("ado_pipeline_service_connection_id") {
            Some(SignInMethod::AzurePipelines)
        } else {
            has_issuer.then_some(SignInMethod::GitHubActions)
        };
        sign_in.method = match application_method {
            Some(method) if is_application => method,
            _ if settings.is_on("use_msi")? => SignInMethod::ManagedIdentity,
            _ if settings.flag("use_cli")?.unwrap_or(true) => SignInMethod::Cli,
            Some(_) => return Err(failure("this credential needs both `tenant_id` and `client_id`.")),
            None => {
                return Err(failure(
                    "no credential is configured, and `use_cli` is false. Set `client_secret`, `client_certificate`, \
                     `use_oidc` with a token or an issuer, or `use_msi`.",
                ));
            }
        };
        Ok(sign_in)
    }

    /// The tenants whose tokens go with each write. A managed identity can sign in to none but its own.
    pub(crate) fn auxiliary_tenants(&self) -> Result<Vec<String>, Error> {
        let tenants = self.settings.auxiliary_tenants();
        if tenants.len() > MOST_AUXILIARY_TENANTS {
            return Err(failure(format!("`auxiliary_tenant_ids` may name at most {MOST_AUXILIARY_TENANTS} tenants.")));
        }
        Ok(if self.method == SignInMethod::ManagedIdentity { Vec::new() } else { tenants })
    }

    /// The same credential, asking for tokens from another tenant.
    pub(crate) fn in_tenant(&self, tenant: String) -> Self {
        Self { auxiliary_tenant: Some(tenant), ..self.clone() }
    }

    pub(crate) fn for_audience(&self, audience: &str) -> Self {
        Self { environment: Environment { audience: audience.into(), ..self.environment.clone() }, ..self.clone() }
    }

    /// The subscription in which new objects are created.
    pub(crate) async fn subscription(&self) -> Result<String, Error> {
        match self.settings.text("subscription_id") {
            Some(subscription) => Ok(subscription.trim().to_owned()),
            None if self.method == SignInMethod::Cli => cli::current_subscription(&self.settings).await,
            None => Err(failure("set `subscription_id` in this provider's block, or ARM_SUBSCRIPTION_ID.")),
        }
    }

    fn tenant(&self) -> Result<Option<String>, Error> {
        match &self.auxiliary_tenant {
            Some(tenant) => Ok(Some(tenant.clone())),
            None => self.consistent_value("tenant_id", [self.workload_identity_variable("AZURE_TENANT_ID")?]),
        }
    }

    fn client_id(&self) -> Result<Option<String>, Error> {
        self.consistent_value(
            "client_id",
            [self.file_of("client_id")?, self.workload_identity_variable("AZURE_CLIENT_ID")?],
        )
    }

    fn federated_token(&self) -> Result<Option<String>, Error> {
        let variable = "AZURE_FEDERATED_TOKEN_FILE";
        let projected =
            self.workload_identity_variable(variable)?.map(|path| read_text(&path, variable)).transpose()?;
        self.consistent_value("oidc_token", [self.file_of("oidc_token")?, projected])
    }

    /// A variable that AKS workload identity sets in a pod.
    fn workload_identity_variable(&self, variable: &str) -> Result<Option<String>, Error> {
        Ok(self.settings.is_on("use_aks_workload_identity")?.then(|| self.settings.variable(variable)).flatten())
    }

    fn file_of(&self, argument: &str) -> Result<Option<String>, Error> {
        let setting = format!("{argument}_file_path");
        self.settings.text(&setting).map(|path| read_text(&path, &setting)).transpose()
    }

    /// The argument's value, which its other sources must not contradict.
    fn consistent_value<const N: usize>(
        &self,
        argument: &str,
        others: [Option<String>; N],
    ) -> Result<Option<String>, Error> {
        let given = self.settings.text(argument).map(|text| text.trim().to_owned());
        let mut values = given.into_iter().chain(others.into_iter().flatten());
        let first = values.next();
        if values.any(|other| Some(other) != first) {
            return Err(failure(format!(
                "`{argument}` differs from what its file or AKS workload identity gives. Remove one of them."
            )));
        }
        Ok(first)
    }

    async fn fetch(&self) -> Result<Token, Error> {
        let Self { settings, environment, .. } = self;
        let scope = format!("{}/.default", environment.audience);
        let (tenant, client_id) = (self.tenant()?, self.client_id()?);
        let application = library::Application {
            tenant: tenant.as_deref().unwrap_or_default(),
            client_id: client_id.as_deref().unwrap_or_default(),
            login: &environment.login,
            transport: &self.transport,
        };
        let assertion = match self.method {
            SignInMethod::Cli if self.auxiliary_tenant.is_some() => {
                return cli::token(settings, None, tenant, &scope).await;
            }
            SignInMethod::Cli => return cli::token(settings, settings.text("subscription_id"), tenant, &scope).await,
            SignInMethod::ManagedIdentity => {
                return managed::token(settings, environment, &self.transport, client_id).await;
            }
            SignInMethod::Secret => {
                let secret = self.consistent_value("client_secret", [self.file_of("client_secret")?])?;
                return application.with_secret(secret.unwrap_or_default(), &scope).await;
            }
            SignInMethod::Certificate => certificate::assertion(settings, &application)?,
            SignInMethod::FederatedToken => self.federated_token()?.unwrap_or_default(),
            SignInMethod::AzurePipelines => {
                let connection = settings.text("ado_pipeline_service_connection_id").unwrap_or_default();
                let request = |url| Request::post(url, Json::Null).header("content-type", "application/json");
                let query = [("api-version", "7.1"), ("serviceConnectionId", &connection), EXCHANGE_AUDIENCE];
                self.ask_issuer(request, &query, "oidcToken").await?
            }
            SignInMethod::GitHubActions => self.ask_issuer(Request::get, &[EXCHANGE_AUDIENCE], "value").await?,
        };
        application.with_assertion(assertion, &scope).await
    }

    /// Gets a federated token from a CI system. `query` adds the parameters that `oidc_request_url` lacks.
    async fn ask_issuer(
        &self,
        request: fn(String) -> Request,
        query: &[(&str, &str)],
        field: &str,
    ) -> Result<String, Error> {
        let url = self.settings.text("oidc_request_url").unwrap_or_default();
        let mut url = Url::parse(&url).map_err(|_| Error::BadUrl("`oidc_request_url`".into()))?;
        for &(name, value) in query {
            let (given, others): (Vec<_>, Vec<_>) = url.query_pairs().into_owned().partition(|(key, _)| key == name);
            if given.iter().all(|(_, value)| value.is_empty()) {
                url.query_pairs_mut().clear().extend_pairs(others).append_pair(name, value);
            }
        }
        let bearer = SecretString::from(self.settings.text("oidc_request_token").unwrap_or_default().trim());
        let client = Client::new(url.clone(), self.transport.clone()).for_signing_in().signed_in(Arc::new(bearer));
        text_in(&client.send(&request(url.into()), &job()).await?, field)
    }
}

/// Whether the credential is a ready-made federated token, which lasts only minutes and cannot be renewed.
pub(crate) fn has_short_lived_token(settings: &Settings) -> bool {
    let has = |argument| settings.text(argument).is_some();
    matches!(settings.is_on("use_oidc"), Ok(true)) && (has("oidc_token") || has("oidc_token_file_path"))
}

#[async_trait]
impl TokenSource for SignIn {
    async fn token(&self) -> Result<Token, Error> {
        log::debug!("Signing in to Azure by {:?}", self.method);
        let limit = if self.method == SignInMethod::ManagedIdentity { managed::TIME_LIMIT } else { TIME_LIMIT };
        match tokio::time::timeout(limit, self.fetch()).await {
            Ok(Ok(token)) => Ok(token),
            Ok(Err(error @ Error::SignIn(_))) => Err(error),
            // A 404 from an issuer must not pass for a 404 from the API.
            Ok(Err(error)) => Err(failure(error.to_string())),
            Err(_) => Err(failure(format!("no token came within {} s.", limit.as_secs()))),
        }
    }
}

fn job() -> Job {
    Job::new(Stop::default(), TIME_LIMIT / 2)
}

fn read_text(path: &str, setting: &str) -> Result<String, Error> {
    let text = std::fs::read_to_string(path).map_err(|error| unreadable(setting, &error))?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}

/// Names the setting and not its value, as the secret itself is often put there by mistake.
fn unreadable(setting: &str, error: &std::io::Error) -> Error {
    failure(format!("the file that `{setting}` names could not be read: {error}. Set it to a file's path."))
}
