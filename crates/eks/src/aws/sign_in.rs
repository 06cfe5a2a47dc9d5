//! Turns a chain of a source and roles into credentials, and keeps them current.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use aws_config::credential_process::CredentialProcessProvider;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::sso::SsoCredentialsProvider;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_types::region::Region;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use poolwright_cloud::{Credential, CredentialCache, Error, Transport};
use secrecy::ExposeSecret;
use url::Url;

use super::endpoints::{Service, endpoint};
use super::instance::InstanceMetadata;
use super::library::{Connector, Route, root_cause};
use super::profiles::Profiles;
use super::settings::Settings;
use super::source::{CredentialChain, CredentialSource, IdentityToken, Sso, failure, profile_keys};
use super::sts::Sts;

/// The same limit as upstream's. A credential process may be waiting for someone's approval.
const SOURCE_LIMIT: Duration = Duration::from_secs(60);

pub(super) struct SignIn {
    pub transport: Arc<dyn Transport>,
    pub user_agent: String,
    settings: Arc<Settings>,
    profiles: Profiles,
    chain: CredentialChain,
    /// The source's credentials, and then each role's. Each is kept for as long as it lasts, since the token that
    /// started the chain may have expired when a later role is due.
    cached: Vec<CredentialCache<Credentials>>,
    is_checked: AtomicBool,
    /// The account id from the first call to STS. Unset if the settings skip that call.
    pub account: OnceLock<String>,
}

impl SignIn {
    pub(super) fn new(
        settings: Arc<Settings>,
        profiles: Profiles,
        chain: CredentialChain,
        transport: Arc<dyn Transport>,
        user_agent: String,
    ) -> Self {
        let cached = (0..=chain.roles.len()).map(|_| CredentialCache::default()).collect();
        Self {
            transport,
            user_agent,
            settings,
            profiles,
            chain,
            cached,
            is_checked: AtomicBool::new(false),
            account: OnceLock::new(),
        }
    }

    pub(super) fn endpoint(&self, service: Service, region: &str) -> Result<Url, Error> {
        endpoint(service, region, &self.settings, &self.profiles)
    }

    /// Like upstream, we count the first try among the "retries", and take zero for unset.
    pub(super) fn most_tries(&self) -> u32 {
        let written = self.settings.block.get("max_retries").as_int().and_then(|tries| u32::try_from(tries).ok());
        let shared = || self.settings.variable(&["AWS_MAX_ATTEMPTS"]).or_else(|| self.profiles.get("max_attempts"));
        let tries = written.filter(|tries| *tries > 0).or_else(|| shared()?.parse().ok());
        tries.filter(|tries| *tries > 0).unwrap_or(u32::MAX)
    }

    pub(super) fn configured_region(&self) -> Option<String> {
        self.settings.region().or_else(|| self.profiles.get("region"))
    }

    /// The metadata service is asked only if the credentials come from there too.
    pub(super) async fn instance_region(&self) -> Option<String> {
        let CredentialSource::Instance = self.chain.source else { return None };
        let region = async { self.instance()?.region().await }.await;
        region.inspect_err(|cause| log::info!("The instance's region is not known: {cause:?}")).ok()
    }

    /// The last credentials of the chain. STS is called in `region` if the settings name none.
    pub(super) async fn credentials(&self, region: &str) -> Result<Arc<Credentials>, Error> {
        self.after_roles(self.chain.roles.len(), region).await
    }

    pub(super) async fn refused(&self, used: &Credential) {
        self.cached[self.chain.roles.len()].refused(used).await;
    }

    fn after_roles<'a>(&'a self, count: usize, region: &'a str) -> BoxFuture<'a, Result<Arc<Credentials>, Error>> {
        // Boxed, so that the libraries' large futures are made only when a sign-in is due.
        let sign_in = async move { self.renew(count, region).boxed().await };
        self.cached[count].current(sign_in).boxed()
    }

    async fn renew(&self, count: usize, region: &str) -> Result<(Credentials, Option<Duration>), Error> {
        let credentials = match count.checked_sub(1) {
            None => self.of_source(region).await?,
            Some(index) => self.assume(index, region).await?,
        };
        // The signing library panics on what a header cannot hold.
        let parts = [credentials.access_key_id(), credentials.secret_access_key()];
        let is_printable = |part: &str| part.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
        if parts.contains(&"") || !parts.into_iter().chain(credentials.session_token()).all(is_printable) {
            return Err(
                self.failed(count, "a part of the key is empty, or holds a line break or another odd character")
            );
        }
        // A renewal can change the account, as when someone signs in elsewhere under the same profile.
        let is_due = !self.is_checked.load(Ordering::Relaxed) || self.settings.limits_accounts();
        if is_due && count == self.chain.roles.len() {
            self.check_account(&credentials, region).await?;
            self.is_checked.store(true, Ordering::Relaxed);
        }
        let lifetime = credentials.expiry().map(|end| end.duration_since(SystemTime::now()).unwrap_or_default());
        Ok((credentials, lifetime))
    }

    /// Names the identity that the chain reaches after `count` roles.
    fn name(&self, count: usize) -> String {
        let role = self.chain.roles[..count].last();
        role.map_or_else(|| self.chain.source.name(), |role| format!("the role {}", role.arn))
    }

    fn failed(&self, count: usize, cause: &str) -> Error {
        match count {
            0 => self.chain.source.failed(cause),
            _ => failure(&format!("{} did not work", self.name(count)), cause, "Check the role, and STS's endpoint."),
        }
    }

    fn connector(&self, route: Route) -> Connector {
        Connector::new(self.transport.clone(), self.user_agent.clone(), route)
    }

    fn instance(&self) -> Result<InstanceMetadata, String> {
        InstanceMetadata::new(&self.settings, &self.profiles, self.connector(Route::Instance))
    }

    fn sts(&self, region: &str) -> Result<Sts, Error> {
        let named = self.settings.text("sts_region", &[]).or_else(|| self.configured_region());
        let region = named.unwrap_or_else(|| region.to_owned());
        let (endpoint, http) = (self.endpoint(Service::Sts, &region)?, self.connector(Route::AsAddressed).client());
        Ok(Sts { endpoint, region, http, most_tries: self.most_tries() })
    }

    async fn of_source(&self, region: &str) -> Result<Credentials, Error> {
        let outcome = match &self.chain.source {
            CredentialSource::BlockKeys(keys) | CredentialSource::VariableKeys(keys) => Ok(keys.clone()),
            CredentialSource::ProfileKeys { profile } => {
                profile_keys(profile, &Profiles::load(&self.settings).await?).ok_or_else(|| "it is gone".into())
            }
            CredentialSource::WebIdentity { role, token } => {
                let token = read(token)?;
                let exchanged = self.sts(region)?.exchange(role, token.trim()).await;
                return exchanged.map_err(|failure| failure.error(|cause| self.chain.source.failed(cause)));
            }
            CredentialSource::Sso(sso) => ask(&self.sso(sso)?).await,
            CredentialSource::Process { command, .. } => {
                let outcome = ask(&CredentialProcessProvider::new(command.expose_secret().to_owned())).await;
                // The parser's complaint could quote what was printed.
                let is_unparsed = |cause: &str| cause.contains("could not parse response");
                outcome.map_err(
                    |cause| if is_unparsed(&cause) { "it printed no credentials in JSON".into() } else { cause },
                )
            }
            CredentialSource::Container => {
                ask(&EcsCredentialsProvider::builder().configure(&self.connector(Route::Container).config()).build())
                    .await
            }
            CredentialSource::Instance => async { self.instance()?.credentials().await }.await,
        };
        outcome.map_err(|cause| self.chain.source.failed(&cause))
    }

    fn sso(&self, sso: &Sso) -> Result<SsoCredentialsProvider, Error> {
        let (portal, oidc) = (self.endpoint(Service::Sso, &sso.region)?, self.endpoint(Service::SsoOidc, &sso.region)?);
        let mut provider = SsoCredentialsProvider::builder()
            .configure(&self.connector(Route::Sso { portal, oidc }).config())
            .start_url(&sso.start_url)
            .region(Region::new(sso.region.clone()))
            .account_id(&sso.account)
            .role_name(&sso.role);
        provider.set_session_name(sso.session.clone());
        Ok(provider.build())
    }

    async fn assume(&self, index: usize, region: &str) -> Result<Credentials, Error> {
        let (role, sts) = (&self.chain.roles[index], self.sts(region)?);
        let mut may_renew = true;
        loop {
            let caller = self.after_roles(index, region).await?;
            match sts.assume(role, &caller).await {
                Ok(credentials) => return Ok(credentials),
                Err(refusal) if refusal.is_expired => {
                    self.cached[index].refused(&(caller as Credential)).await;
                    if !std::mem::take(&mut may_renew) {
                        return Err(self.failed(index, &refusal.cause));
                    }
                }
                Err(refusal) => {
                    let what = format!("{} could not be assumed with {}", role.arn, self.name(index));
                    let cure = "Check that the role exists and trusts this caller, and that the caller may assume it.";
                    return Err(refusal.error(|cause| failure(&what, cause, cure)));
                }
            }
        }
    }

    async fn check_account(&self, credentials: &Credentials, region: &str) -> Result<(), Error> {
        if self.settings.is_on("skip_credentials_validation") && !self.settings.limits_accounts() {
            return Ok(());
        }
        let count = self.chain.roles.len();
        let account =
            self.sts(region)?.account(credentials).await.map_err(|it| it.error(|cause| self.failed(count, cause)))?;
        self.account.get_or_init(|| account.clone());
        let list = |argument| self.settings.block.get(argument).strings().collect::<Vec<_>>();
        let (allowed, forbidden) = (list("allowed_account_ids"), list("forbidden_account_ids"));
        let problem = if forbidden.contains(&account.as_str()) {
            "is in `forbidden_account_ids`"
        } else if !allowed.is_empty() && !allowed.contains(&account.as_str()) {
            "is not in `allowed_account_ids`"
        } else {
            return Ok(());
        };
        Err(Error::SignIn(format!(
            "{} belongs to the account {account:?}, which {problem}. Use other credentials, or change the list.",
            self.name(count)
        )))
    }
}

fn read(token: &IdentityToken) -> Result<String, Error> {
    match token {
        IdentityToken::Text(token) => Ok(token.expose_secret().to_owned()),
        // The path is not quoted, as the token itself is often put there by mistake.
        IdentityToken::File(path) => std::fs::read_to_string(path).map_err(|error| {
            let subject = "the file in `web_identity_token_file` or AWS_WEB_IDENTITY_TOKEN_FILE could not be read";
            failure(subject, &error.to_string(), "Give the path of a file, not the token itself.")
        }),
    }
}

async fn ask(provider: &dyn ProvideCredentials) -> Result<Credentials, String> {
    let outcome = tokio::time::timeout(SOURCE_LIMIT, provider.provide_credentials()).await;
    outcome.map_err(|_| format!("nothing came for {} s", SOURCE_LIMIT.as_secs()))?.map_err(|error| root_cause(&error))
}
