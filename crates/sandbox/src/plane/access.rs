//! Reaching a cluster's Kubernetes API.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::{Method, header};
use serde_json::Value;

use super::{ADMIN_TOKEN, CLIENT_TOKEN};
use crate::message::Reply;
use crate::pki::{Pki, TlsIdentity};

pub(super) const REQUEST_TIME_LIMIT: Duration = Duration::from_secs(60);

/// How to reach a cluster's API, and as whom. Certificates and the key are PEM.
#[derive(Clone, Debug)]
pub struct Access {
    /// Where the API server listens, on loopback.
    pub address: SocketAddr,
    /// The CA that signed the API server's certificate.
    pub ca: String,
    /// Authenticates the user by mutual TLS.
    pub client_certificate: String,
    /// The client certificate's private key.
    pub client_key: String,
    /// A static bearer token, which serves in place of the certificate.
    pub token: String,
}

impl Access {
    /// Access as `admin` of the group `system:masters`, which the sandbox itself uses.
    pub(super) fn admin(address: SocketAddr, pki: &Pki) -> Self {
        Self::new(address, pki, &pki.admin, ADMIN_TOKEN)
    }

    /// Access as [`super::CLIENT_USER`].
    pub(super) fn client(address: SocketAddr, pki: &Pki) -> Self {
        Self::new(address, pki, &pki.client.identity, CLIENT_TOKEN)
    }

    fn new(address: SocketAddr, pki: &Pki, identity: &TlsIdentity, token: &str) -> Self {
        Self {
            address,
            ca: pki.ca.clone(),
            client_certificate: identity.certificate.clone(),
            client_key: identity.key.clone(),
            token: token.to_owned(),
        }
    }

    /// `https://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// A kubeconfig whose cluster, context and user are called `sandbox`.
    pub fn kubeconfig(&self) -> String {
        self.kubeconfig_with("sandbox", "sandbox", &self.static_credentials())
    }

    pub(crate) fn static_credentials(&self) -> [(&'static str, String); 3] {
        [
            ("client-certificate-data", BASE64_STANDARD.encode(&self.client_certificate)),
            ("client-key-data", BASE64_STANDARD.encode(&self.client_key)),
            ("token", self.token.clone()),
        ]
    }

    /// `credentials` are the user's keys, each with its value as YAML.
    pub(crate) fn kubeconfig_with(&self, cluster: &str, user: &str, credentials: &[(&str, String)]) -> String {
        let [cluster, user] = [cluster, user].map(Value::from);
        let (ca, url) = (BASE64_STANDARD.encode(&self.ca), self.url());
        let credentials: String = credentials.iter().map(|(key, value)| format!("    {key}: {value}\n")).collect();
        format!(
            "apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: {ca}
    server: {url}
  name: {cluster}
contexts:
- context:
    cluster: {cluster}
    user: {user}
  name: {cluster}
current-context: {cluster}
kind: Config
users:
- name: {user}
  user:
{credentials}"
        )
    }
}

/// A plain JSON client for a Kubernetes API.
#[derive(Clone)]
pub struct KubeApi {
    client: reqwest::Client,
    url: String,
    token: String,
}

impl KubeApi {
    /// A client that sends the bearer token, trusts only the given CA, and uses no proxy.
    pub fn new(access: &Access) -> Result<Self> {
        let ca = reqwest::Certificate::from_pem(access.ca.as_bytes())?;
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([ca]).build()?;
        Ok(Self { client, url: access.url(), token: access.token.clone() })
    }

    /// Sends a request and returns the answer, whatever its status. Null is no body, and a PATCH is a merge patch.
    pub async fn send(&self, method: Method, path: &str, body: Value) -> Result<Reply> {
        let kind = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        self.send_as(method, path, kind, body).await
    }

    pub(super) async fn send_as(&self, method: Method, path: &str, content_type: &str, body: Value) -> Result<Reply> {
        let mut request = self.request(method, path).timeout(REQUEST_TIME_LIMIT);
        if !body.is_null() {
            request = request.header(header::CONTENT_TYPE, content_type).body(body.to_string());
        }
        let response = request.send().await?;
        let (status, text) = (response.status().as_u16(), response.text().await?);
        Ok(Reply::new(status, serde_json::from_str(&text).unwrap_or(Value::String(text))))
    }

    /// Like [`Self::send`], but returns the body, and any status but success is an error.
    pub async fn call(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        let reply = self.send(method.clone(), path, body).await?;
        ensure!(reply.is_success(), "{method} {path} gave {}: {}", reply.status, reply.body["message"]);
        Ok(reply.body)
    }

    /// The object or list at `path`. Any status but success is an error.
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, Value::Null).await
    }

    pub(super) fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token)
    }
}
