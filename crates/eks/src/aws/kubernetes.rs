//! The token that an EKS cluster accepts: a presigned call to STS, which the cluster makes to learn who we are.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bytes::Bytes;
use poolwright_cloud::Error;
use secrecy::SecretString;
use tokio::time::Instant;

use super::endpoints::Service;
use super::signature::{SigningScope, sign};

/// A token lasts 15 minutes. It is reused for a while, as the cluster asks STS about each new one.
const REUSE: Duration = Duration::from_secs(300);

pub(super) struct ClusterToken {
    pub region: String,
    cluster: String,
    cached: Mutex<Option<CachedToken>>,
}

struct CachedToken {
    token: SecretString,
    /// The credentials that signed the token. It expires with them, so it is replaced when they are renewed.
    credentials: Arc<Credentials>,
    /// When the token was made, by both clocks: the system's can be set back, and the monotonic one stops during sleep.
    made: (SystemTime, Instant),
}

impl ClusterToken {
    /// The caller checks `region` before it asks for a token.
    pub(super) fn new(region: &str, cluster: &str) -> Self {
        Self { region: region.to_owned(), cluster: cluster.to_owned(), cached: Mutex::default() }
    }

    pub(super) fn current(&self, credentials: Arc<Credentials>) -> Result<SecretString, Error> {
        let mut cached = self.cached.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(CachedToken { token, credentials: used, made }) = &*cached
            && Arc::ptr_eq(used, &credentials)
            && made.0.elapsed().is_ok_and(|age| age.max(made.1.elapsed()) < REUSE)
        {
            return Ok(token.clone());
        }
        let made = (SystemTime::now(), Instant::now());
        let token = self.presign(&credentials, made.0)?;
        Ok(cached.insert(CachedToken { token, credentials, made }).token.clone())
    }

    /// The cluster accepts only STS's public addresses, so a custom endpoint plays no part.
    pub(super) fn presign(&self, credentials: &Credentials, time: SystemTime) -> Result<SecretString, Error> {
        let host = Service::Sts.host(&self.region, false, false);
        let call = http::Request::get(format!("https://{host}/?Action=GetCallerIdentity&Version=2011-06-15"));
        let mut call = (call.header("x-k8s-aws-id", &self.cluster).body(Bytes::new()))
            .map_err(|_| Error::SignIn(format!("{:?} is not the name of a cluster.", self.cluster)))?;
        let presigned_for = Some(Duration::from_secs(60));
        sign(&mut call, credentials, &SigningScope { service: "sts", region: &self.region, time, presigned_for })?;
        Ok(format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(call.uri().to_string())).into())
    }
}
