//! One signed-in connection, good until its credentials run out.

use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::config::AuthInfo;
use poolwright_net::Proxies;
use poolwright_net::redacted_path;
use secrecy::{ExposeSecret, SecretString};

use crate::access::{Resolved, display_url, encode_pem};
use crate::{Access, BearerTokenFn, Error, connect, exec};

/// How long a token file's content is reused. The kubelet replaces a projected token long before it expires.
const TOKEN_FILE_LIFE: SignedDuration = SignedDuration::from_secs(60);
/// A credential is renewed this early, so that it does not expire on its way to the server.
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
    Source(BearerTokenFn),
}

impl Session {
    pub(crate) async fn open(access: &Access) -> Result<Self, Error> {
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
            let unread = |error| Error::SignIn(format!("the token file {:?}: {error}", redacted_path(path.as_ref())));
            token = Some(text.map_err(unread)?.into());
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

        let config = connect::config(cluster, user, &Proxies::from_env())?;
        let server = display_url(&config.cluster_url);
        let client = connect::client(config)?;
        Ok(Self { client, server, bearer, expires, renewable })
    }

    pub(crate) fn is_expired(&self) -> bool {
        self.expires.is_some_and(|expires| Timestamp::now() + EXPIRY_MARGIN > expires)
    }

    pub(crate) async fn authorization(&self) -> Result<Option<HeaderValue>, Error> {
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
