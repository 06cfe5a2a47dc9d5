//! One signed-in connection, good until its credentials run out.

use std::net::IpAddr;
use std::time::Duration;

use http::{HeaderValue, Uri};
use jiff::{SignedDuration, Timestamp};
use kube::config::{self, AuthInfo, NamedAuthInfo, NamedCluster, NamedContext};
use secrecy::{ExposeSecret, SecretString};

use crate::access::{Resolved, encode_pem, unusable};
use crate::error::root_cause;
use crate::{Access, Error, TokenSource, exec};

/// Long enough for a lookup that waits 5 s for a dead name server.
const CONNECT_LIMIT: Duration = Duration::from_secs(8);
/// The kubelet replaces a projected token long before it expires.
const TOKEN_FILE_LIFE: SignedDuration = SignedDuration::from_secs(60);
/// So that a credential does not expire on its way to the server.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_secs(10);

pub(crate) struct Session {
    pub client: kube::Client,
    /// The server as messages name it.
    pub server: String,
    bearer: Bearer,
    expires: Option<Timestamp>,
    /// Whether signing in again could give other credentials.
    pub renewable: bool,
}

enum Bearer {
    None,
    Fixed(SecretString),
    Source(TokenSource),
}

impl Session {
    pub async fn open(access: &Access) -> Result<Self, Error> {
        let Resolved { cluster, mut user, .. } = access.resolve()?;
        // As with kubectl, credentials never travel without TLS.
        let encrypted = cluster.server.as_deref().is_some_and(|url| url.to_ascii_lowercase().starts_with("https:"));
        if !encrypted {
            user = AuthInfo::default();
        }

        if let Some(provider) = user.auth_provider.as_ref().filter(|provider| provider.name != "oidc") {
            return Err(Error::SignIn(format!(
                "Kubernetes has retired the auth-provider {:?}; get a kubeconfig that uses an exec plugin, \
                 such as kubelogin or gke-gcloud-auth-plugin",
                provider.name
            )));
        }

        let mut token = user.token.take().filter(|token| !token.expose_secret().is_empty());
        let (mut expires, mut renewable) = (None, false);
        let plugin = user.exec.take();
        let has_other =
            user.username.is_some() || user.client_certificate_data.is_some() || user.client_certificate.is_some();
        if let Some(path) = user.token_file.take() {
            let text = tokio::fs::read_to_string(&path).await;
            token = Some(text.map_err(|error| Error::SignIn(format!("the token file {path:?}: {error}")))?.into());
            (expires, renewable) = (Some(Timestamp::now() + TOKEN_FILE_LIFE), true);
        } else if let Some(plugin) = plugin.filter(|_| token.is_none() && !has_other) {
            let credential = exec::run(&plugin, &cluster).await?;
            if let (Some(certificate), Some(key)) = (credential.client_certificate_data, credential.client_key_data) {
                user.client_certificate_data = Some(encode_pem("the exec plugin's certificate", &certificate)?);
                user.client_key_data = Some(encode_pem("the exec plugin's key", key.expose_secret())?.into());
            }
            (token, expires, renewable) = (credential.token, credential.expiration_timestamp, true);
        }
        if token.is_some() {
            (user.username, user.password) = (None, None);
        }
        let bearer = match (access.token_source.clone().filter(|_| encrypted), token) {
            (Some(source), _) => Bearer::Source(source),
            (None, Some(token)) => Bearer::Fixed(token),
            (None, None) => Bearer::None,
        };

        let config = client_config(cluster, user)?;
        let server = describe(&config.cluster_url);
        let client = kube::Client::try_from(config).map_err(|error| unbuildable(&error))?;
        Ok(Self { client, server, bearer, expires, renewable })
    }

    pub fn is_expired(&self) -> bool {
        self.expires.is_some_and(|expires| Timestamp::now() + EXPIRY_MARGIN > expires)
    }

    pub async fn authorization(&self) -> Result<Option<HeaderValue>, Error> {
        let token = match &self.bearer {
            Bearer::None => return Ok(None),
            Bearer::Fixed(token) => token.clone(),
            Bearer::Source(source) => source().await.map_err(Error::SignIn)?,
        };
        let mut header = HeaderValue::try_from(format!("Bearer {}", token.expose_secret().trim()))
            .map_err(|_| Error::SignIn("the token holds a line break or another control character".into()))?;
        header.set_sensitive(true);
        Ok(Some(header))
    }
}

/// Goes by way of a kubeconfig, as only that path makes `kube` load certificates and read the proxy variables.
fn client_config(cluster: config::Cluster, user: AuthInfo) -> Result<kube::Config, Error> {
    let name = || "only".to_owned();
    let named_proxy = cluster.proxy_url.clone();
    let context = config::Context { cluster: name(), user: Some(name()), ..Default::default() };
    let mut config = kube::Config::try_from(config::Kubeconfig {
        current_context: Some(name()),
        contexts: vec![NamedContext { name: name(), context: Some(context), ..Default::default() }],
        clusters: vec![NamedCluster { name: name(), cluster: Some(cluster), ..Default::default() }],
        auth_infos: vec![NamedAuthInfo { name: name(), auth_info: Some(user), ..Default::default() }],
        ..Default::default()
    })
    .map_err(|error| unusable("the Kubernetes settings", &error))?;

    // As with kubectl, NO_PROXY does not overrule a named proxy, and HTTPS_PROXY does not apply to this machine.
    if named_proxy.is_some() || is_loopback(&config.cluster_url) {
        config.proxy_url = named_proxy.and_then(|url| url.parse().ok());
    }
    config.connect_timeout = Some(CONNECT_LIMIT);
    config.default_retry = false;
    Ok(config)
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Leaves out any password that the URL holds.
pub(crate) fn describe(url: &Uri) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}", url.scheme_str().unwrap_or_default(), url.host().unwrap_or_default())
}

fn unbuildable(error: &kube::Error) -> Error {
    match error {
        kube::Error::ProxyProtocolUnsupported { .. } => {
            Error::Settings("the proxy's URL must start with http://, https:// or socks5://".into())
        }
        kube::Error::Auth(error) => Error::SignIn(error.to_string()),
        kube::Error::RustlsTls(error) => Error::Settings(format!("the TLS settings cannot be used: {error}")),
        kube::Error::InferKubeconfig(error) => unusable("the Kubernetes settings", error),
        other => Error::Settings(format!("the Kubernetes settings cannot be used: {}", root_cause(other))),
    }
}
