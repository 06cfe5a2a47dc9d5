//! A control plane's administrator, for setting a scene and judging it.

use anyhow::{Context, Result, ensure};
use poolwright_sandbox::{Access, Method};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Certificate, Client, StatusCode};
use serde_json::Value;

use crate::kit;

#[derive(Clone)]
pub struct Kubernetes {
    pub access: Access,
    client: Client,
}

impl Kubernetes {
    pub fn new(access: Access) -> Result<Self> {
        let client =
            Client::builder().no_proxy().tls_certs_only([Certificate::from_pem(access.ca.as_bytes())?]).build()?;
        Ok(Self { access, client })
    }

    /// The object or list at an API path, or null if there is none.
    pub fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, &Value::Null)
    }

    /// A `PATCH` is a JSON merge patch. A refusal is an error.
    pub fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        let url = format!("https://{}{path}", self.access.address);
        let mut request = self.client.request(method.clone(), url).bearer_auth(&self.access.token);
        if !body.is_null() {
            let kind = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
            request = request.header(CONTENT_TYPE, kind).body(body.to_string());
        }
        kit().runtime.block_on(async {
            let response = request.send().await.with_context(|| format!("{method} {path}"))?;
            let (status, text) = (response.status(), response.text().await?);
            if status == StatusCode::NOT_FOUND && method == Method::GET {
                return Ok(Value::Null);
            }
            ensure!(status.is_success(), "{method} {path} answered {status}: {text}");
            Ok(serde_json::from_str(&text)?)
        })
    }
}
