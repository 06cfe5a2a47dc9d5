//! Signature Version 4, in a request's headers or in its query.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{self, SignableBody, SignableRequest, SignatureLocation, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_runtime_api::box_error::BoxError;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use poolwright_cloud::{Authoriser, Credential, Error, Refusal};

use super::endpoints::Service;
use super::refusals::is_about_credentials;
use super::sign_in::SignIn;

pub(super) struct SigningScope<'a> {
    pub service: &'a str,
    pub region: &'a str,
    pub time: SystemTime,
    /// If set, the signature goes into the query, which makes a presigned URL that is valid for this long.
    pub presigned_for: Option<Duration>,
}

pub(super) fn sign(
    request: &mut http::Request<Bytes>,
    credentials: &Credentials,
    scope: &SigningScope<'_>,
) -> Result<(), Error> {
    let mut attempt = || -> Result<(), BoxError> {
        // A query has `+` only for a space, which AWS's own clients write as `%20`.
        if let (Some(query), Some((before, _))) = (request.uri().query(), request.uri().to_string().split_once('?')) {
            *request.uri_mut() = format!("{before}?{}", query.replace('+', "%20")).parse()?;
        }
        let mut settings = SigningSettings::default();
        if scope.presigned_for.is_some() {
            settings.signature_location = SignatureLocation::QueryParams;
            settings.expires_in = scope.presigned_for;
        }
        let identity = credentials.clone().into();
        let parameters = SigningParams::builder().identity(&identity).name(scope.service).region(scope.region);
        let parameters = parameters.time(scope.time).settings(settings).build()?.into();
        // A proxy may rewrite the other headers.
        let signed =
            request.headers().iter().filter(|(name, _)| *name == CONTENT_TYPE || name.as_str().starts_with("x-"));
        let headers = signed.map(|(name, value)| value.to_str().map(|value| (name.as_str(), value)));
        let headers = headers.collect::<Result<Vec<_>, _>>()?.into_iter();
        let (method, body) = (request.method().as_str(), SignableBody::Bytes(request.body()));
        let signable = SignableRequest::new(method, request.uri().to_string(), headers, body)?;
        let (instructions, _) = http_request::sign(signable, &parameters)?.into_parts();
        instructions.apply_to_request_http1x(request);
        Ok(())
    };
    attempt().map_err(|error| Error::SignIn(format!("the request could not be signed: {error}.")))
}

/// Signs the requests to one service in one region.
pub(super) struct Signer {
    pub sign_in: Arc<SignIn>,
    pub service: Service,
    pub region: String,
}

#[async_trait]
impl Authoriser for Signer {
    async fn authorise(&self, request: &mut http::Request<Bytes>) -> Result<Credential, Error> {
        let credentials = self.sign_in.credentials(&self.region).await?;
        let (service, region) = (self.service.name(), self.region.as_str());
        sign(request, &credentials, &SigningScope { service, region, time: SystemTime::now(), presigned_for: None })?;
        Ok(credentials)
    }

    async fn renews_after(&self, refusal: &Refusal, used: &Credential) -> bool {
        let is_stale = is_about_credentials(refusal);
        if is_stale {
            self.sign_in.refused(used).await;
        }
        is_stale
    }
}
