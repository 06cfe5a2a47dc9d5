//! The provider block, signing in, and clients for the AWS services that the provider calls.

mod ec2;
mod endpoints;
mod instance;
mod kubernetes;
mod library;
mod profiles;
mod refusals;
mod settings;
mod sign_in;
mod signature;
mod source;
mod sts;
mod table;
#[cfg(test)]
mod tests;
mod xml;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use poolwright_cloud::{Client, Error, ErrorReader, Network, SharedRead, Transport, ended};
use poolwright_cluster::BearerTokenFn;
use poolwright_model::{Diagnostic, Diagnostics, Job, Value, Variables};
use tokio::sync::OnceCell;

pub(crate) use ec2::{TemplateRef, TemplateVersion};
use endpoints::{Service, check_region};
use kubernetes::ClusterToken;
use profiles::Profiles;
use settings::{Settings, invalid};
use sign_in::SignIn;
use signature::Signer;
use source::BlockCredentials;
pub use table::SETTINGS;

/// One provider block's credentials, service clients and cached EC2 reads.
pub(crate) struct Session {
    setup: Arc<Setup>,
    region: OnceCell<Option<String>>,
    /// By service and region.
    clients: Mutex<HashMap<(&'static str, String), Client>>,
    templates: SharedRead<Option<TemplateVersion>>,
    zones: SharedRead<BTreeSet<String>>,
}

/// All that a sign-in needs, before any file is read.
struct Setup {
    settings: Arc<Settings>,
    in_block: BlockCredentials,
    transport: Arc<dyn Transport>,
    user_agent: String,
    sign_in: OnceCell<Arc<SignIn>>,
}

impl Setup {
    async fn sign_in(&self) -> Result<&Arc<SignIn>, Error> {
        let load = || async {
            let Self { settings, transport, user_agent, .. } = self;
            let profiles = Profiles::load(settings).await?;
            let chain = self.in_block.complete(settings, &profiles)?;
            log::debug!("Signing in with {}", chain.source.name());
            Ok(Arc::new(SignIn::new(settings.clone(), profiles, chain, transport.clone(), user_agent.clone())))
        };
        self.sign_in.get_or_try_init(load).await
    }
}

impl Session {
    /// Reads no file and makes no request. Without a `transport`, requests go over the network as the block says.
    pub(crate) fn new(
        config: &Value,
        variables: Variables,
        transport: Option<Arc<dyn Transport>>,
    ) -> Result<Self, Diagnostic> {
        let settings = Settings { block: config.clone(), variables };
        check(&settings)?;
        let network = Network::with(settings.proxies()?).trusting(settings.trust());
        let setup = Setup {
            in_block: BlockCredentials::read(&settings)?,
            transport: transport.unwrap_or_else(|| Arc::new(network)),
            user_agent: settings.user_agent()?,
            settings: Arc::new(settings),
            sign_in: OnceCell::new(),
        };
        Ok(Self {
            setup: Arc::new(setup),
            region: OnceCell::new(),
            clients: Mutex::default(),
            templates: SharedRead::default(),
            zones: SharedRead::default(),
        })
    }

    /// Warnings about settings that upstream honours and this provider does not.
    pub(crate) fn warnings(&self) -> Diagnostics {
        self.setup.settings.warnings()
    }

    /// From the block, the variables, the profile or the instance's metadata, in that order.
    pub(crate) async fn region(&self) -> Option<String> {
        let find = || async {
            if let Some(region) = self.setup.settings.region() {
                return Some(region);
            }
            match self.setup.sign_in().await {
                Ok(sign_in) => match sign_in.configured_region() {
                    None => sign_in.instance_region().await,
                    region => region,
                },
                // The caller will meet this error when it signs in, if it gets that far.
                Err(error) => {
                    log::warn!("{error}");
                    Profiles::load(&self.setup.settings).await.ok()?.get("region")
                }
            }
        };
        self.region.get_or_init(find).await.clone()
    }

    /// A client for EKS. The first call signs in and checks the account.
    pub(crate) async fn eks(&self, region: &str, job: &Job) -> Result<Client, Error> {
        self.client(Service::Eks, refusals::in_json, region, job).await
    }

    /// The account that the credentials are for, unless the settings forbid asking.
    pub(crate) async fn account(&self, region: &str, job: &Job) -> Result<Option<&str>, Error> {
        self.eks(region, job).await?;
        Ok(self.setup.sign_in().await?.account.get().map(String::as_str))
    }

    pub(crate) fn kubernetes_token(&self, region: &str, cluster: &str) -> BearerTokenFn {
        let (setup, token) = (self.setup.clone(), Arc::new(ClusterToken::new(region, cluster)));
        Arc::new(move || {
            let (setup, token) = (setup.clone(), token.clone());
            Box::pin(async move {
                check_region(&token.region, &setup.settings)?;
                let current = async { token.current(setup.sign_in().await?.credentials(&token.region).await?) };
                current.await.map_err(|error| error.to_string())
            })
        })
    }

    /// `version` is a number, `$Latest` or `$Default`. `None` only if EC2 says that there is no such version.
    pub(crate) async fn launch_template(
        &self,
        region: &str,
        template: &TemplateRef,
        version: &str,
        job: &Job,
    ) -> Result<Option<TemplateVersion>, Error> {
        let read = async { ec2::launch_template(&self.ec2(region, job).await?, template, version, job).await };
        self.templates.get(&format!("{:?}", (region, template, version)), read).await
    }

    pub(crate) async fn subnet_zones(
        &self,
        region: &str,
        subnets: &[String],
        job: &Job,
    ) -> Result<BTreeSet<String>, Error> {
        let subnets: BTreeSet<_> = subnets.iter().map(String::as_str).collect();
        if subnets.is_empty() {
            return Ok(BTreeSet::new());
        }
        let read = async { ec2::subnet_zones(&self.ec2(region, job).await?, &subnets, job).await };
        self.zones.get(&format!("{:?}", (region, &subnets)), read).await
    }

    async fn ec2(&self, region: &str, job: &Job) -> Result<Client, Error> {
        self.client(Service::Ec2, refusals::in_xml, region, job).await
    }

    async fn client(&self, service: Service, errors: ErrorReader, region: &str, job: &Job) -> Result<Client, Error> {
        let clients = || self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (service.name(), region.to_owned());
        if let Some(client) = clients().get(&key) {
            return Ok(client.clone());
        }
        let sign_in = self.setup.sign_in().await?;
        let endpoint = sign_in.endpoint(service, region)?;
        tokio::select! {
            biased;
            credentials = sign_in.credentials(region) => drop(credentials?),
            error = ended("the sign-in to AWS", job) => return Err(error),
        }
        let client = Client::new(endpoint, sign_in.transport.clone())
            .authorised_by(Arc::new(Signer { sign_in: sign_in.clone(), service, region: region.to_owned() }))
            .with_header("user-agent", &sign_in.user_agent)
            .reading_errors(errors)
            .classifying(refusals::classify)
            .recognising_404(refusals::is_own_404)
            .giving_up_after(sign_in.most_tries());
        Ok(clients().entry(key).or_insert(client).clone())
    }
}

/// Refuses at once what would otherwise fail at the first request, or only when a rare path is taken.
fn check(settings: &Settings) -> Result<(), Diagnostic> {
    for (argument, region) in [("region", settings.region()), ("sts_region", settings.text("sts_region", &[]))] {
        region.map_or(Ok(()), |region| check_region(&region, settings)).map_err(|why| invalid(argument, why))?;
    }
    for service in [Service::Eks, Service::Ec2, Service::Sts, Service::Sso] {
        endpoints::in_block(service, settings).map_err(|why| invalid("endpoints", why))?;
    }
    instance::is_skipped(settings).map_err(|why| invalid("skip_metadata_api_check", why))?;
    let skips_sts = settings.is_on("skip_credentials_validation") && settings.is_on("skip_requesting_account_id");
    if skips_sts && settings.limits_accounts() {
        let problem = "`allowed_account_ids` and `forbidden_account_ids` cannot be checked without the account's id. \
                       Remove either the lists or `skip_requesting_account_id`.";
        return Err(invalid("skip_requesting_account_id", problem));
    }
    Ok(())
}
