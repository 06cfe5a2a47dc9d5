//! Sending one request: signing in, time limits, retries, and reading the answer.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use poolwright_model::Json;
use poolwright_net::Backoff;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::access::{Resolved, display_url};
use crate::error::{one_line, root_cause};
use crate::session::Session;
use crate::{Access, Error, Target};

/// The most attempts after a 429, as more would only add to the server's load.
const MAX_THROTTLED_ATTEMPTS: u32 = 5;
/// The cap is low because a drain stands still until it sees that the API server is back.
pub(crate) const BACKOFF: Backoff = Backoff::up_to(Duration::from_secs(1));

/// A Kubernetes client. Clones share one connection pool and one sign-in, which happens at the first request.
#[derive(Clone)]
pub struct Cluster(Arc<ClientState>);

struct ClientState {
    access: Access,
    last_sign_in: Mutex<Option<SignIn>>,
    has_answered: AtomicBool,
}

struct SignIn {
    ended: Instant,
    result: Result<Arc<Session>, Error>,
}

/// When a request that failed transiently is sent again.
#[derive(Clone, Copy)]
pub(crate) struct RetryPolicy {
    /// How long one attempt may take.
    pub limit: Duration,
    /// How many attempts are made, if they start within the first half of `limit`.
    pub attempts: u32,
    /// How long to keep retrying beyond `attempts`, if the server has answered before.
    pub outage: Duration,
    /// How long to keep retrying beyond `attempts`, if the server answers 429.
    pub throttling: Duration,
}

impl RetryPolicy {
    pub(crate) const DEFAULT: Self = Self {
        limit: Duration::from_secs(60),
        attempts: 5,
        outage: Duration::from_mins(2),
        throttling: Duration::ZERO,
    };
    /// A single attempt, for callers that have their own retry loop.
    pub(crate) const ONCE: Self = Self { attempts: 1, outage: Duration::ZERO, ..Self::DEFAULT };
    /// For Events and progress records, which must not hold up the work.
    pub(crate) const BEST_EFFORT: Self = Self { limit: Duration::from_secs(10), ..Self::ONCE };
}

/// A request to the API server. Each is a read or carries a precondition, and so is safe to repeat.
pub(crate) struct ApiRequest {
    method: Method,
    path: String,
    body: Option<Json>,
    retry_policy: RetryPolicy,
}

impl ApiRequest {
    pub(crate) fn get(path: String) -> Self {
        Self { method: Method::GET, path, body: None, retry_policy: RetryPolicy::DEFAULT }
    }

    pub(crate) fn write(method: Method, path: String, body: Json) -> Self {
        Self { method, body: Some(body), ..Self::get(path) }
    }

    pub(crate) fn with(self, retry_policy: RetryPolicy) -> Self {
        Self { retry_policy, ..self }
    }
}

/// Makes text safe as a path segment or a query value.
pub(crate) fn escape(text: &str) -> impl Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}

impl Cluster {
    /// Reads no file and sends no request until the cluster is first used.
    pub fn new(access: Access) -> Self {
        Self(Arc::new(ClientState { access, last_sign_in: Mutex::default(), has_answered: AtomicBool::new(false) }))
    }

    /// Which cluster the settings lead to. Makes no request.
    pub fn target(&self) -> Result<Target, Error> {
        let Resolved { cluster, cluster_name, .. } = self.0.access.resolve()?;
        let server = cluster.server.and_then(|server| server.parse().ok()).as_ref().map(display_url);
        Ok(Target { server: server.unwrap_or_default(), name: cluster_name })
    }

    pub(crate) async fn send<T: DeserializeOwned>(&self, request: &ApiRequest) -> Result<T, Error> {
        self.send_then(request, |body| serde_json::from_slice(body)).await
    }

    pub(crate) async fn send_then<T, E: Display>(
        &self,
        request: &ApiRequest,
        read: impl FnOnce(&[u8]) -> Result<T, E>,
    ) -> Result<T, Error> {
        let mut session = self.session(None).await?;
        let mut renewed = false;
        let mut attempt = 0;
        let started = Instant::now();
        loop {
            let RetryPolicy { limit, attempts, outage, throttling } = request.retry_policy;
            let (error, retry_after) = match tokio::time::timeout(limit, exchange(&session, request)).await {
                Ok(Ok(response)) if response.status().is_success() => {
                    self.0.has_answered.store(true, Ordering::Relaxed);
                    let malformed = |cause: E| Error::Malformed {
                        server: session.server.clone(),
                        cause: one_line(&cause.to_string()),
                    };
                    return read(response.body()).map_err(malformed);
                }
                Ok(Ok(response)) => (refusal(&session, response.status(), response.body()), retry_after(&response)),
                Ok(Err(error)) => (error, None),
                Err(_) => (Error::Slow { server: session.server.clone(), limit }, None),
            };
            if matches!(error, Error::Unauthorized { .. }) && session.renewable && !renewed {
                (session, renewed) = (self.session(Some(&session)).await?, true);
                continue;
            }
            attempt += 1;
            let wait = retry_after.unwrap_or_else(|| BACKOFF.after_failures(attempt));
            let resumes = started.elapsed() + wait;
            let is_early = attempt < attempts && resumes <= limit / 2;
            let is_outage = self.0.has_answered.load(Ordering::Relaxed) && resumes < outage;
            let is_throttled = error.has_code(429) && attempt < MAX_THROTTLED_ATTEMPTS && resumes <= throttling;
            if !(error.is_transient() && (is_early || is_outage || is_throttled)) {
                return Err(error);
            }
            log::debug!("{} {} will be tried again: {error}", request.method, request.path);
            tokio::time::sleep(wait).await;
        }
    }

    /// Starts a reply that has no end, such as a watch. It is tried once.
    pub(crate) async fn stream(&self, path: String) -> Result<ResponseStream, Error> {
        let session = self.session(None).await?;
        let (head, body) = start(&session, &ApiRequest::get(path)).await?.into_parts();
        if head.status.is_success() {
            return Ok(ResponseStream { session, body });
        }
        let body = body.collect_bytes().await.map_err(|error| failure(&session, &error))?;
        Err(refusal(&session, head.status, &body))
    }

    pub(crate) async fn session(&self, rejected: Option<&Arc<Session>>) -> Result<Arc<Session>, Error> {
        let asked = Instant::now();
        let mut last = self.0.last_sign_in.lock().await;
        let usable =
            |session: &Arc<Session>| !session.is_expired() && !rejected.is_some_and(|old| Arc::ptr_eq(old, session));
        match &*last {
            // Every request that waited for a sign-in shares its result, even a failure.
            Some(SignIn { ended, result }) if *ended > asked || result.as_ref().is_ok_and(usable) => result.clone(),
            _ => {
                let result = Session::open(&self.0.access).await.map(Arc::new);
                *last = Some(SignIn { ended: Instant::now(), result: result.clone() });
                result
            }
        }
    }
}

pub(crate) struct ResponseStream {
    session: Arc<Session>,
    body: Body,
}

impl ResponseStream {
    /// The next piece of the body, or `None` at its end.
    pub(crate) async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        let frame = self.body.frame().await.transpose().map_err(|error| failure(&self.session, &error))?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }
}

async fn exchange(session: &Session, request: &ApiRequest) -> Result<http::Response<Bytes>, Error> {
    let (head, body) = start(session, request).await?.into_parts();
    let body = body.collect_bytes().await.map_err(|error| failure(session, &error))?;
    Ok(http::Response::from_parts(head, body))
}

async fn start(session: &Session, request: &ApiRequest) -> Result<http::Response<Body>, Error> {
    let mut builder = http::Request::builder()
        .method(&request.method)
        .uri(&request.path)
        .header(ACCEPT, "application/json")
        .header(USER_AGENT, concat!("poolwright/", env!("CARGO_PKG_VERSION")));
    if let Some(header) = session.authorization().await? {
        builder = builder.header(AUTHORIZATION, header);
    }
    if request.body.is_some() {
        let merge = request.method == Method::PATCH;
        builder = builder.header(CONTENT_TYPE, if merge { "application/merge-patch+json" } else { "application/json" });
    }
    let body = request.body.as_ref().map(|body| body.to_string().into_bytes()).unwrap_or_default();
    let outgoing =
        builder.body(body.into()).map_err(|error| Error::Settings(format!("a name is unusable: {error}")))?;

    let response = session.client.send(outgoing).await.map_err(|error| failure(session, &error))?;
    log::debug!("{} {} answered {}", request.method, request.path, response.status());
    Ok(response)
}

fn failure(session: &Session, error: &kube::Error) -> Error {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    if let Some(error) = causes.find_map(|cause| cause.downcast_ref::<kube::client::AuthError>()) {
        return Error::SignIn(error.to_string());
    }
    let (server, cause) = (session.server.clone(), root_cause(error));
    // The TLS library's error arrives wrapped in I/O errors that hide its type.
    if cause.contains("certificate") || cause.contains("fatal alert") {
        Error::Tls { server, cause }
    } else {
        Error::Unreachable { server, cause }
    }
}

fn retry_after(response: &http::Response<Bytes>) -> Option<Duration> {
    let seconds: u16 = response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds.into()))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    message: String,
    details: StatusDetails,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StatusDetails {
    name: String,
    causes: Vec<StatusCause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StatusCause {
    message: String,
}

fn refusal(session: &Session, code: StatusCode, body: &[u8]) -> Error {
    let Status { mut message, details } = serde_json::from_slice(body).unwrap_or_default();
    for cause in details.causes {
        if !message.contains(&cause.message) {
            message = format!("{message} {}", cause.message);
        }
    }
    let message = one_line(if message.is_empty() { code.canonical_reason().unwrap_or_default() } else { &message });
    match code {
        StatusCode::UNAUTHORIZED => Error::Unauthorized { server: session.server.clone() },
        StatusCode::FORBIDDEN => Error::Forbidden(message),
        // A 404 from a gateway or for a wrong path names no object, and must not read as a deletion.
        StatusCode::NOT_FOUND if !details.name.is_empty() => Error::NotFound(message),
        _ => Error::Refused { code: code.as_u16(), message },
    }
}
