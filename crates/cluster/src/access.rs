//! Connection settings and credentials: a kubeconfig, and single settings that override it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use futures_util::future::BoxFuture;
use http::Uri;
use kube::config::{self, AuthInfo};
use poolwright_net::redacted_path;
use secrecy::{ExposeSecret, SecretString};

use crate::error::unusable;
use crate::{Error, Exec};

/// Gives a current bearer token. It is asked before every request, so it does its own caching.
pub type BearerTokenFn = Arc<dyn Fn() -> BoxFuture<'static, Result<SecretString, String>> + Send + Sync>;

/// Where the kubeconfig comes from.
#[derive(Clone, Default)]
pub enum Kubeconfig {
    /// There is none, so the single settings must suffice.
    #[default]
    None,
    /// Files to merge. The first to define a name wins, and missing ones are skipped if any exists.
    Files(Vec<PathBuf>),
    /// The YAML itself, as a cloud's API returns it.
    Text(SecretString),
}

/// How to reach a cluster and sign in. Every setting that is given overrides the kubeconfig's, except `proxy_url`.
#[derive(Clone, Default)]
pub struct Access {
    /// The base that the other settings override.
    pub kubeconfig: Kubeconfig,
    /// The context to use instead of `current-context`.
    pub context: Option<String>,
    /// The kubeconfig's cluster to use instead of the context's.
    pub context_cluster: Option<String>,
    /// The kubeconfig's user to use instead of the context's.
    pub context_user: Option<String>,
    /// A URL, or a host with an optional port.
    pub host: Option<String>,
    /// Do not verify the server's certificate.
    pub insecure: bool,
    /// The name to expect in the server's certificate, if not the host's.
    pub tls_server_name: Option<String>,
    /// The cluster's CA certificate, as PEM.
    pub ca_certificate: Option<String>,
    /// PEM, for client certificate authentication.
    pub client_certificate: Option<String>,
    /// The PEM key of `client_certificate`.
    pub client_key: Option<SecretString>,
    /// For basic authentication, which is used only if there is no token.
    pub username: Option<String>,
    /// Goes with `username`.
    pub password: Option<SecretString>,
    /// A fixed bearer token.
    pub token: Option<SecretString>,
    /// Replaces the kubeconfig's user, whose exec plugin is then never run.
    pub token_source: Option<BearerTokenFn>,
    /// A credential plugin, which is run only if there are no other credentials.
    pub exec: Option<Exec>,
    /// Used if the kubeconfig names no proxy, and in preference to `HTTPS_PROXY`.
    pub proxy_url: Option<String>,
    /// Use the service account of the pod that we run in, if neither `host` nor a kubeconfig is given.
    pub in_cluster: Option<PodIdentity>,
}

/// The in-cluster configuration: the API server's address and a pod's service account.
#[derive(Clone, Debug)]
pub struct PodIdentity {
    /// `KUBERNETES_SERVICE_HOST`.
    pub host: String,
    /// `KUBERNETES_SERVICE_PORT`.
    pub port: String,
    /// The directory that holds `token` and `ca.crt`.
    pub secrets: PathBuf,
}

impl PodIdentity {
    /// `None` unless this process runs in a pod that has a service account token.
    pub fn from_env() -> Option<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
        let secrets = PathBuf::from("/var/run/secrets/kubernetes.io/serviceaccount");
        secrets.join("token").exists().then_some(Self { host, port, secrets })
    }

    fn resolve(&self) -> Resolved {
        let Self { host, port, secrets } = self;
        let file = |name| Some(secrets.join(name).to_string_lossy().into_owned());
        let server =
            if host.contains(':') { format!("https://[{host}]:{port}") } else { format!("https://{host}:{port}") };
        let cluster =
            config::Cluster { server: Some(server), certificate_authority: file("ca.crt"), ..Default::default() };
        Resolved { cluster, cluster_name: None, user: AuthInfo { token_file: file("token"), ..Default::default() } }
    }
}

/// The cluster and the user that all the settings together describe.
#[derive(Default)]
pub(crate) struct Resolved {
    pub cluster: config::Cluster,
    pub cluster_name: Option<String>,
    pub user: AuthInfo,
}

/// One of a kubeconfig's contexts.
#[derive(Clone, Debug, PartialEq)]
pub struct KubeconfigContext {
    /// The name that `kubectl config use-context` takes.
    pub name: String,
    /// Whether it is the `current-context`.
    pub is_current: bool,
    /// `None` if it names no cluster with a usable server.
    pub target: Option<Target>,
}

impl Kubeconfig {
    /// Lists the contexts. No request is sent, and no exec plugin is run.
    pub fn contexts(&self) -> Result<Vec<KubeconfigContext>, Error> {
        let file = self.read()?.unwrap_or_default();
        let servers = file.clusters.iter().rev().map(|it| (&it.name, it.cluster.as_ref()));
        let servers: HashMap<_, _> = servers.collect();
        let target = |name: &String| {
            let url = server_url(servers.get(name).copied()??.server.as_ref()?).ok()?;
            Some(Target { server: display_url(&url.parse().ok()?), name: Some(name.clone()) })
        };
        let contexts = file.contexts.iter().map(|entry| KubeconfigContext {
            name: entry.name.clone(),
            is_current: file.current_context.as_ref() == Some(&entry.name),
            target: entry.context.as_ref().and_then(|context| target(&context.cluster)),
        });
        Ok(contexts.collect())
    }

    fn read(&self) -> Result<Option<config::Kubeconfig>, Error> {
        match self {
            Self::None => Ok(None),
            Self::Files(paths) => read_files(paths).map(Some),
            Self::Text(text) => match config::Kubeconfig::from_yaml(text.expose_secret()) {
                Ok(file) => Ok(Some(file)),
                Err(error) => Err(unusable("the cluster's kubeconfig", &error)),
            },
        }
    }
}

impl Access {
    pub(crate) fn resolve(&self) -> Result<Resolved, Error> {
        let mut resolved = match (self.kubeconfig.read()?, &self.in_cluster) {
            (None, Some(pod)) if self.host.is_none() => pod.resolve(),
            (None, _) => Default::default(),
            (Some(file), _) => self.select(file)?,
        };
        self.override_cluster(&mut resolved.cluster)?;
        self.override_user(&mut resolved.user)?;
        Ok(resolved)
    }

    fn select(&self, file: config::Kubeconfig) -> Result<Resolved, Error> {
        let given = |name: &Option<String>| name.clone().filter(|name| !name.is_empty());
        let context = match given(&self.context).or(given(&file.current_context)) {
            Some(name) => find("context", &name, file.contexts.into_iter().map(|entry| (entry.name, entry.context)))?,
            None => config::Context::default(),
        };
        let cluster_name = given(&self.context_cluster).or(given(&Some(context.cluster)));
        let cluster = match &cluster_name {
            Some(name) => find("cluster", name, file.clusters.into_iter().map(|entry| (entry.name, entry.cluster)))?,
            None if self.host.is_some() => config::Cluster::default(),
            None => {
                return Err(Error::Settings(
                    "the kubeconfig has no current context; name one, or run `kubectl config use-context`".into(),
                ));
            }
        };
        let users = file.auth_infos.into_iter().map(|entry| (entry.name, entry.auth_info));
        let user = match (given(&self.context_user), given(&context.user)) {
            _ if self.token_source.is_some() => AuthInfo::default(),
            (Some(name), _) => find("user", &name, users)?,
            // As with kubectl, a context may name a user whose credentials come from elsewhere.
            (None, Some(name)) => find("user", &name, users).unwrap_or_default(),
            (None, None) => AuthInfo::default(),
        };
        Ok(Resolved { cluster, cluster_name, user })
    }

    fn override_cluster(&self, cluster: &mut config::Cluster) -> Result<(), Error> {
        let Some(server) = self.host.as_ref().or(cluster.server.as_ref()) else {
            return Err(Error::Settings(
                "no Kubernetes cluster is configured; set `config_path` or `host` in the provider block, \
                 or KUBE_CONFIG_PATH or KUBE_HOST in the environment"
                    .into(),
            ));
        };
        cluster.server = Some(server_url(server)?);
        if let Some(pem) = &self.ca_certificate {
            cluster.certificate_authority_data = Some(encode_pem("the cluster's CA certificate", pem)?);
            cluster.insecure_skip_tls_verify = None;
        }
        if self.insecure {
            cluster.insecure_skip_tls_verify = Some(true);
        }
        // The kubeconfig's `tls-server-name` is for its own server, so drop it if `host` names another.
        if self.tls_server_name.is_some() || self.host.is_some() {
            cluster.tls_server_name.clone_from(&self.tls_server_name);
        }
        cluster.proxy_url = cluster.proxy_url.take().filter(|url| !url.is_empty()).or(self.proxy_url.clone());
        Ok(())
    }

    fn override_user(&self, user: &mut AuthInfo) -> Result<(), Error> {
        if let Some(pem) = &self.client_certificate {
            user.client_certificate_data = Some(encode_pem("the client certificate", pem)?);
        }
        if let Some(pem) = &self.client_key {
            user.client_key_data = Some(encode_pem("the client key", pem.expose_secret())?.into());
        }
        if self.token.is_some() {
            (user.token, user.token_file, user.auth_provider) = (self.token.clone(), None, None);
        }
        user.username = self.username.clone().or(user.username.take());
        user.password = self.password.clone().or(user.password.take());
        user.exec = self.exec.as_ref().map(Exec::to_config).or(user.exec.take());
        Ok(())
    }
}

fn read_files(paths: &[PathBuf]) -> Result<config::Kubeconfig, Error> {
    let paths: Vec<_> = paths.iter().map(|path| expand_home(path)).collect();
    let any_exists = paths.iter().any(|path| path.exists());
    paths.iter().filter(|path| !any_exists || path.exists()).try_fold(config::Kubeconfig::default(), |merged, path| {
        let read = config::Kubeconfig::read_from(path).and_then(|mut file| {
            // kubectl writes "" for no context, which must not hide a later file's.
            file.current_context.take_if(|name| name.is_empty());
            merged.merge(file)
        });
        read.map_err(|error| unusable(&format!("the kubeconfig {:?}", redacted_path(path)), &error))
    })
}

fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

fn find<T: Default>(kind: &str, wanted: &str, entries: impl Iterator<Item = (String, Option<T>)>) -> Result<T, Error> {
    let mut others = Vec::new();
    for (name, entry) in entries {
        if name == wanted {
            return Ok(entry.unwrap_or_default());
        }
        others.push(name);
    }
    Err(Error::Settings(format!("the kubeconfig has no {kind} named {wanted:?}; it has {others:?}")))
}

fn server_url(host: &str) -> Result<String, Error> {
    let host = host.trim();
    let url = if host.contains("://") { host.to_owned() } else { format!("https://{host}") };
    match url.parse::<Uri>() {
        Ok(uri) if matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none() => Ok(url),
        _ => Err(Error::Settings("the Kubernetes host must be a URL, such as https://name:6443".into())),
    }
}

/// Encodes PEM text in base64, as a kubeconfig's `*-data` fields hold it.
pub(crate) fn encode_pem(subject: &str, pem: &str) -> Result<String, Error> {
    if pem.contains("-----BEGIN ") {
        Ok(BASE64.encode(pem))
    } else {
        Err(Error::Settings(format!(
            "{subject} is not PEM text; read a path with file(), or base64 with base64decode()"
        )))
    }
}

/// Which cluster a set of connection settings leads to.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// The API server's URL.
    pub server: String,
    /// The cluster's name in the kubeconfig, if it comes from one.
    pub name: Option<String>,
}

/// The URL's scheme, host and port, for messages. Any password in it is left out.
pub(crate) fn display_url(url: &Uri) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}", url.scheme_str().unwrap_or_default(), url.host().unwrap_or_default())
}
