//! Which Azure to talk to: a well-known cloud, or one that a metadata host describes.

use std::sync::Arc;

use poolwright_cloud::{Client, Error, Request, Transport};
use poolwright_model::Job;
use serde::Deserialize;
use url::Url;

use crate::settings::Settings;

#[derive(Clone, Debug)]
pub(crate) struct Environment {
    pub resource_manager: Url,
    pub login: String,
    /// What a token must be issued for.
    pub audience: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    resource_manager: String,
    authentication: Authentication,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Authentication {
    login_endpoint: String,
}

impl Environment {
    pub(crate) async fn find(settings: &Settings, transport: &Arc<dyn Transport>, job: &Job) -> Result<Self, Error> {
        let Some(host) = settings.text("metadata_host") else {
            return Self::named(settings.text("environment").as_deref().unwrap_or("public"));
        };
        let endpoint = Url::parse(&format!("https://{}", host.trim().trim_start_matches("https://")))
            .map_err(|_| Error::BadUrl(format!("`metadata_host`, {host:?},")))?;
        let request = Request::get("metadata/endpoints").query("api-version", "2022-09-01");
        let metadata: Metadata = Client::new(endpoint, transport.clone()).send(&request, job).await?.parse()?;
        Self::new(&metadata.resource_manager, &metadata.authentication.login_endpoint)
    }

    fn named(name: &str) -> Result<Self, Error> {
        match name.to_ascii_lowercase().as_str() {
            "public" | "global" | "canary" => {
                Self::new("https://management.azure.com", "https://login.microsoftonline.com")
            }
            "usgovernment" | "usgovernmentl4" | "usgovernmentl5" | "dod" => {
                Self::new("https://management.usgovcloudapi.net", "https://login.microsoftonline.us")
            }
            "china" => Self::new("https://management.chinacloudapi.cn", "https://login.chinacloudapi.cn"),
            _ => Err(Error::SignIn(format!(
                "the `environment` {name:?} is not known. Use public, usgovernment or china, or set `metadata_host`."
            ))),
        }
    }

    fn new(resource_manager: &str, login: &str) -> Result<Self, Error> {
        let url = Url::parse(resource_manager).ok().filter(|url| url.scheme() == "https");
        Ok(Self {
            resource_manager: url.ok_or_else(|| Error::BadUrl(format!("The HTTPS endpoint {resource_manager:?}")))?,
            login: login.to_owned(),
            audience: resource_manager.trim_end_matches('/').to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sovereign_cloud_has_its_own_endpoints() {
        let china = Environment::named("China").unwrap();
        assert!(china.login.ends_with(".cn") && china.audience.ends_with(".cn"));
        assert!(Environment::named("usgovernment").unwrap().login.ends_with(".us"));
        assert!(Environment::named("german").unwrap_err().to_string().contains("metadata_host"));
    }
}
