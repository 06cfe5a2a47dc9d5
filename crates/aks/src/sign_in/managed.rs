//! A machine's managed identity. Microsoft's library has a fixed address for this, and so cannot honour `msi_endpoint`.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use poolwright_cloud::{Client, Error, Request, Token, Transport, TransportError, Unproxied, after_fault};
use poolwright_model::{Job, Stop};
use tokio::time::Instant;
use url::Url;

use super::attempt::text_in;
use crate::environment::Environment;
use crate::settings::Settings;

const ENDPOINT: &str = "http://169.254.169.254/metadata/identity/oauth2/token";
/// The instance metadata service answers 404 or 410 while it is being updated, for up to 70 s.
const UPDATE_TIME: Duration = Duration::from_secs(70);
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(90);

pub(super) async fn token(
    settings: &Settings,
    environment: &Environment,
    transport: &Arc<dyn Transport>,
    client_id: Option<String>,
) -> Result<Token, Error> {
    // Even an empty argument does not hide the variable, as a sandbox sets it to keep this call from the real service.
    let url = settings.text("msi_endpoint").or_else(|| settings.variable("ARM_MSI_ENDPOINT"));
    let url = url.as_deref().unwrap_or(ENDPOINT);
    let mut request = Request::get(url)
        .header("Metadata", "true")
        .query("api-version", settings.text("msi_api_version").unwrap_or_else(|| "2018-02-01".into()))
        .query("resource", &environment.audience);
    if let Some(client_id) = client_id {
        request = request.query("client_id", client_id);
    }
    let service = MetadataService {
        transport: transport.clone(),
        is_fenced: settings.variable("POOLWRIGHT_SANDBOX").is_some(),
        retry_until: Instant::now() + UPDATE_TIME,
    };
    let url = Url::parse(url).map_err(|_| Error::BadUrl("`msi_endpoint`".into()))?;
    let client = Client::new(url, Arc::new(service)).for_signing_in();
    let reply = client.send(&request, &Job::new(Stop::default(), TIME_LIMIT)).await?;
    let seconds = &reply.body["expires_in"];
    let seconds = seconds.as_u64().or_else(|| seconds.as_str()?.parse().ok());
    Ok(Token { secret: text_in(&reply, "access_token")?.into(), lifetime: seconds.map(Duration::from_secs) })
}

/// Reaches the metadata service directly, as a proxy would be another machine, and retries during its updates.
struct MetadataService {
    transport: Arc<dyn Transport>,
    /// In a sandbox, the proxy blocks outside traffic, so even this request must go through it.
    is_fenced: bool,
    retry_until: Instant,
}

#[async_trait]
impl Transport for MetadataService {
    async fn send(&self, mut request: http::Request<Bytes>) -> Result<http::Response<Bytes>, TransportError> {
        if !self.is_fenced {
            request.extensions_mut().insert(Unproxied);
        }
        let mut failures = 0;
        loop {
            let response = self.transport.send(request.clone()).await?;
            if !matches!(response.status().as_u16(), 404 | 410) || Instant::now() >= self.retry_until {
                return Ok(response);
            }
            failures += 1;
            log::info!("The managed identity service answered {}, and will be asked again", response.status());
            tokio::time::sleep_until(self.retry_until.min(Instant::now() + after_fault(failures))).await;
        }
    }
}
