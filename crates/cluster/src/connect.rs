//! Builds the HTTP client for one cluster: the roots that it trusts, and the proxy that it uses.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use kube::config::{self, AuthInfo};
use percent_encoding::percent_decode_str;
use poolwright_net::{Proxies, install_crypto_provider, roots_from_env};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use url::Url;

use crate::Error;
use crate::error::root_cause;

/// Long enough for a lookup that waits 5 s for a dead name server.
const CONNECT_LIMIT: Duration = Duration::from_secs(8);

/// Fills in the config directly. `kube`'s kubeconfig loader reads the proxy variables, and refuses some valid values.
pub(crate) fn config(cluster: config::Cluster, user: AuthInfo, proxies: &Proxies) -> Result<kube::Config, Error> {
    let server = cluster.server.as_deref().unwrap_or_default();
    let (Ok(uri), Ok(url)) = (server.parse::<Uri>(), Url::parse(server)) else {
        return Err(Error::Settings("the Kubernetes host must be a URL, such as https://name:6443".into()));
    };
    // As with kubectl, NO_PROXY does not override the kubeconfig's `proxy-url`.
    let proxy = match cluster.proxy_url.clone() {
        Some(named) => Some(named),
        None => proxies.proxy_for(&url).map_err(|error| Error::Settings(error.to_string()))?.map(String::from),
    };
    let mut config = kube::Config::new(uri);
    config.proxy_url = proxy.map(|proxy| proxy.parse().map_err(|_| bad_proxy())).transpose()?;
    config.root_cert = roots(&cluster)?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.disable_compression = cluster.disable_compression.unwrap_or(false);
    config.tls_server_name = cluster.tls_server_name;
    config.auth_info = user;
    config.connect_timeout = Some(CONNECT_LIMIT);
    config.default_retry = false;
    Ok(config)
}

/// The cluster's CA certificates as DER, or `None` if it has none and the system's roots apply.
fn roots(cluster: &config::Cluster) -> Result<Option<Vec<Vec<u8>>>, Error> {
    let invalid = |cause: String| Error::Settings(format!("the cluster's CA certificate cannot be used: {cause}"));
    let pem = match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) if !data.is_empty() => {
            BASE64_STANDARD.decode(data.split_whitespace().collect::<String>()).map_err(|it| invalid(it.to_string()))?
        }
        (_, Some(path)) if !path.is_empty() => std::fs::read(path).map_err(|it| invalid(format!("{path:?}: {it}")))?,
        _ => return Ok(None),
    };
    let certificates = CertificateDer::pem_slice_iter(&pem).map(|certificate| certificate.map(|der| der.to_vec()));
    certificates.collect::<Result<_, _>>().map(Some).map_err(|error| invalid(error.to_string()))
}

pub(crate) fn client(mut config: kube::Config) -> Result<kube::Client, Error> {
    install_crypto_provider();
    if config.root_cert.is_none() {
        let roots = roots_from_env().map_err(|error| Error::Settings(error.to_string()))?;
        config.root_cert = roots.map(|roots| roots.iter().map(|root| root.to_vec()).collect());
    }
    let proxy = config.proxy_url.as_ref().and_then(|proxy| Url::parse(&proxy.to_string()).ok());
    match proxy.filter(|proxy| matches!(proxy.scheme(), "socks5" | "socks5h") && !proxy.username().is_empty()) {
        Some(proxy) => through_socks_with_password(&config, &proxy),
        None => kube::Client::try_from(config),
    }
    .map_err(|error| build_error(&error))
}

/// Builds the connector itself, because `kube`'s own drops the user and the password of a SOCKS proxy.
fn through_socks_with_password(config: &kube::Config, proxy: &Url) -> kube::Result<kube::Client> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(config.connect_timeout);
    let socks = SocksV5::new(config.proxy_url.clone().unwrap_or_default(), tcp)
        .with_auth(decode(proxy.username()), decode(proxy.password().unwrap_or_default()));
    let connector = config.rustls_https_connector_with_connector(socks)?;
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(connector));
    Ok(kube::Client::new(service, &config.default_namespace))
}

fn bad_proxy() -> Error {
    Error::Settings("the proxy's URL must start with http://, https:// or socks5://".into())
}

fn build_error(error: &kube::Error) -> Error {
    match error {
        kube::Error::ProxyProtocolUnsupported { .. } => bad_proxy(),
        kube::Error::Auth(error) => Error::SignIn(error.to_string()),
        kube::Error::RustlsTls(error) => Error::Settings(format!("the TLS settings cannot be used: {error}")),
        other => Error::Settings(format!("the Kubernetes settings cannot be used: {}", root_cause(other))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_variables_are_read_as_kubectl_reads_them() {
        let proxies = Proxies::read(&|name| match name {
            "HTTPS_PROXY" => Some("proxy.test:3128".into()),
            "NO_PROXY" => Some("*.near.test,,10.0.0.0/8,".into()),
            _ => None,
        });
        let proxy = |server: &str, named: Option<&str>| {
            let (server, proxy_url) = (Some(server.into()), named.map(Into::into));
            let cluster = config::Cluster { server, proxy_url, ..Default::default() };
            config(cluster, AuthInfo::default(), &proxies).unwrap().proxy_url.map(|url| url.to_string())
        };
        assert_eq!(proxy("https://far.test", None).unwrap(), "http://proxy.test:3128/");
        for direct in ["https://api.near.test", "https://10.1.2.3:6443", "https://127.0.0.1", "http://far.test"] {
            assert_eq!(proxy(direct, None), None, "{direct}");
        }
        assert_eq!(proxy("https://api.near.test", Some("http://named.test")).unwrap(), "http://named.test/");
    }
}
