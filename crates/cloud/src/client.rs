//! A JSON API at one endpoint.

use std::collections::HashSet;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use http::{Method, StatusCode};
use poolwright_model::{Job, Json};
use poolwright_net::jitter;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use url::Url;

use crate::message::retry_after;
use crate::poll::{ended, pause};
use crate::token::Bearer;
use crate::{
    Authoriser, Error, ErrorReader, FailureKind, Refusal, Reply, Request, TokenSource, Transport, TransportError, retry,
};

const REPLY_LIMIT: Duration = Duration::from_secs(90);
/// How long a request may still take once its job has ended, so that the state we save is true.
const GRACE: Duration = Duration::from_secs(5);
/// How many faults in a row end a write, which takes about two minutes. The write itself may be their cause, so it is
/// not retried until the job ends, as a read is.
pub const WRITE_TRIES: u32 = 12;
const OPTIONAL_TRIES: u32 = 2;
/// The longest `Retry-After` that an optional read waits for.
const OPTIONAL_WAIT: Duration = Duration::from_secs(3);
/// An endpoint that has never answered as the API does is more likely misconfigured than down.
const TRIES_BEFORE_FIRST_REPLY: u32 = 6;
const TRIES_TO_FIRST_CONNECT: u32 = 3;
/// How long a [`FailureKind::UnknownConflict`] refusal is retried.
const UNKNOWN_CONFLICT_LIMIT: Duration = Duration::from_secs(180);

/// The outcome of [`Client::write`].
pub enum WriteOutcome<T> {
    /// The API accepted the write.
    Replied(Reply),
    /// The reply was lost, but a later read showed that the write arrived. Holds what that read found.
    Landed(T),
}

/// The outcome of [`Client::try_write`], when another try could succeed.
pub enum WriteAttempt {
    /// The API accepted the write.
    Replied(Reply),
    /// Nothing was done, as the API is throttled or another operation is running.
    Busy {
        /// The refusal, to show if the caller gives up.
        error: Error,
        /// The reply's `Retry-After`, if it had one.
        retry_after: Option<Duration>,
    },
    /// The server or the network failed, so the write may or may not have arrived. Retry only a few times.
    Fault(Error),
}

/// An HTTP client for one API, with authentication and retries. Clones share their credentials.
#[derive(Clone)]
pub struct Client {
    endpoint: Url,
    transport: Arc<dyn Transport>,
    authoriser: Option<Arc<dyn Authoriser>>,
    read_error: Option<ErrorReader>,
    classify: fn(&Refusal) -> FailureKind,
    is_own_404: fn(&Refusal) -> bool,
    most_faults: u32,
    headers: Vec<(&'static str, String)>,
    has_replied: Arc<AtomicBool>,
}

struct FailedAttempt {
    error: Error,
    kind: FailureKind,
    retry_after: Option<Duration>,
}

struct RetryState {
    started: Instant,
    /// Faults in a row.
    faults: u32,
    most_faults: u32,
    /// When the current series of unknown conflicts began.
    conflicts_since: Option<Instant>,
}

impl RetryState {
    fn new(most_faults: u32) -> Self {
        Self { started: Instant::now(), faults: 0, most_faults, conflicts_since: None }
    }
}

impl From<Error> for FailedAttempt {
    fn from(error: Error) -> Self {
        Self { error, kind: FailureKind::Permanent, retry_after: None }
    }
}

impl Client {
    /// A client that sends no credentials.
    pub fn new(endpoint: Url, transport: Arc<dyn Transport>) -> Self {
        let (classify, is_own_404) = (FailureKind::by_status, |refusal: &Refusal| !refusal.code.is_empty());
        Self {
            endpoint,
            transport,
            authoriser: None,
            read_error: None,
            classify,
            is_own_404,
            most_faults: u32::MAX,
            headers: Vec::new(),
            has_replied: Arc::default(),
        }
    }

    /// Sends a bearer token with every request.
    pub fn signed_in(self, source: Arc<dyn TokenSource>) -> Self {
        self.authorised_by(Arc::new(Bearer::new(source)))
    }

    /// Has `authoriser` add credentials to every request.
    pub fn authorised_by(self, authoriser: Arc<dyn Authoriser>) -> Self {
        Self { authoriser: Some(authoriser), ..self }
    }

    /// For a cloud whose errors are not a JSON object with `code` and `message`.
    pub fn reading_errors(self, read_error: ErrorReader) -> Self {
        Self { read_error: Some(read_error), ..self }
    }

    /// Fails a call after this many faults in a row, if it has not failed sooner.
    pub fn giving_up_after(self, most_faults: u32) -> Self {
        Self { most_faults, ..self }
    }

    /// Sets how this cloud's transient refusals are told from permanent ones.
    pub fn classifying(self, classify: fn(&Refusal) -> FailureKind) -> Self {
        Self { classify, ..self }
    }

    /// Sets how this cloud's own 404 is told from a gateway's, which says nothing about the object.
    pub fn recognising_404(self, is_own_404: fn(&Refusal) -> bool) -> Self {
        Self { is_own_404, ..self }
    }

    /// Takes every 404 with an error body as the service's own. That is safe for a token service, as its 404 never
    /// means that a resource is gone.
    pub fn for_signing_in(self) -> Self {
        self.recognising_404(|_| true)
    }

    /// Adds a header to every request.
    pub fn with_header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// A client for another API of the same cloud, which shares this one's credentials.
    pub fn at(&self, endpoint: Url) -> Self {
        Self { endpoint, has_replied: Arc::default(), ..self.clone() }
    }

    /// The token in use, for a cluster that accepts it too.
    pub async fn token(&self) -> Result<Option<SecretString>, Error> {
        let Some(authoriser) = &self.authoriser else { return Ok(None) };
        authoriser.bearer_token().await
    }

    /// Sends a request that is safe to repeat. It is tried once even if the job has ended.
    pub async fn send(&self, request: &Request, job: &Job) -> Result<Reply, Error> {
        let never = || async { Ok(None::<std::convert::Infallible>) };
        match self.send_with_retries(request, job, never).await? {
            WriteOutcome::Replied(reply) => Ok(reply),
            WriteOutcome::Landed(never) => match never {},
        }
    }

    /// Reads an object. `None` only if the API itself says 404.
    pub async fn find(&self, request: &Request, job: &Job) -> Result<Option<Reply>, Error> {
        match self.send(request, job).await {
            Ok(reply) if reply.body.is_object() => Ok(Some(reply)),
            Ok(reply) => Err(reply.unexpected("it holds no JSON object")),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Reads something that the caller can do without, so a fault or a throttle is retried only once. The reply is
    /// parsed straight into `T`, as a 2 MB catalogue would take ten times that as a JSON tree.
    pub async fn read_optional<T: DeserializeOwned>(&self, request: &Request, job: &Job) -> Result<T, Error> {
        self.read_optional_with(request, job, |body| serde_json::from_slice(body)).await
    }

    /// Like [`Self::read_optional`], for a reply in any format.
    pub async fn read_optional_with<T, E: Display>(
        &self,
        request: &Request,
        job: &Job,
        parse: impl FnOnce(&[u8]) -> Result<T, E>,
    ) -> Result<T, Error> {
        let reply = self.send(&Request { is_optional: true, ..request.clone() }, job).await?;
        parse(&reply.unparsed).map_err(|error| reply.unexpected(error))
    }

    /// Sends a write, unless the job has ended.
    ///
    /// Once a reply has been lost, `landed` is asked before each further step whether the write arrived after all.
    pub async fn write<T, F>(
        &self,
        request: &Request,
        job: &Job,
        landed: impl FnMut() -> F,
    ) -> Result<WriteOutcome<T>, Error>
    where
        F: Future<Output = Result<Option<T>, Error>>,
    {
        ensure_running(job)?;
        self.send_with_retries(request, job, landed).await
    }

    /// Sends a write once, for a caller that has to read the object again before each retry.
    pub async fn try_write(&self, request: &Request, job: &Job) -> Result<WriteAttempt, Error> {
        ensure_running(job)?;
        let (url, call) = self.address(request)?;
        match self.attempt(request, &url, &call, job).await {
            Ok(reply) => Ok(WriteAttempt::Replied(reply)),
            Err(FailedAttempt { error, kind: FailureKind::Busy, retry_after }) => {
                Ok(WriteAttempt::Busy { error, retry_after })
            }
            Err(FailedAttempt { error, kind: FailureKind::Fault | FailureKind::UnknownConflict, .. })
                if !error.is_interruption() =>
            {
                Ok(WriteAttempt::Fault(error))
            }
            Err(FailedAttempt { error, .. }) => Err(error),
        }
    }

    /// Gathers the array `items` from every page. `next` gives the request for the page after a body, if there is one.
    pub async fn list(
        &self,
        first: Request,
        items: &str,
        next: impl Fn(&Json) -> Option<Request>,
        job: &Job,
    ) -> Result<Vec<Json>, Error> {
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        let mut request = first;
        loop {
            let mut page = self.send(&request, job).await?;
            if !page.body.is_object() {
                return Err(page.unexpected("it holds no JSON object"));
            }
            let following = next(&page.body);
            if let Some(Json::Array(items)) = page.body.get_mut(items) {
                all.append(items);
            }
            let Some(following) = following else { return Ok(all) };
            if !seen.insert(self.url(&following)?) {
                return Err(page.unexpected("its pages lead in a circle"));
            }
            ensure_running(job)?;
            request = following;
        }
    }

    /// Sends a read-modify-write. `build` reads the object and makes the request again for each try, so
    /// a wait never makes it stale. It returns `None` if nothing is left to send, as when an earlier
    /// try arrived and its reply was lost.
    pub async fn revise<F>(&self, job: &Job, mut build: impl FnMut() -> F) -> Result<Option<Reply>, Error>
    where
        F: Future<Output = Result<Option<Request>, Error>>,
    {
        let mut tries = RetryState::new(WRITE_TRIES);
        while let Some(request) = build().await? {
            ensure_running(job)?;
            let (url, call) = self.address(&request)?;
            let mut failure = match self.attempt(&request, &url, &call, job).await {
                Ok(reply) => return Ok(Some(reply)),
                Err(failure) => failure,
            };
            if failure.error.has_status(412) {
                failure.kind = FailureKind::Busy;
            }
            self.back_off(&mut tries, failure, &call, job).await?;
        }
        Ok(None)
    }

    async fn send_with_retries<T, F>(
        &self,
        request: &Request,
        job: &Job,
        mut landed: impl FnMut() -> F,
    ) -> Result<WriteOutcome<T>, Error>
    where
        F: Future<Output = Result<Option<T>, Error>>,
    {
        let (url, call) = self.address(request)?;
        let most_faults = match request.method {
            _ if request.is_optional => OPTIONAL_TRIES,
            Method::GET => u32::MAX,
            _ => WRITE_TRIES,
        };
        let (mut tries, mut may_have_landed) = (RetryState::new(most_faults), false);
        loop {
            let mut failure = match self.attempt(request, &url, &call, job).await {
                Ok(reply) => return Ok(WriteOutcome::Replied(reply)),
                Err(failure) => failure,
            };
            if request.is_optional && matches!(failure.kind, FailureKind::Busy | FailureKind::UnknownConflict) {
                let is_long = failure.retry_after.is_some_and(|wait| wait > OPTIONAL_WAIT);
                failure.kind = if is_long { FailureKind::Permanent } else { FailureKind::Fault };
            }
            may_have_landed |= failure.kind == FailureKind::Fault
                && !matches!(failure.error, Error::Unreachable { .. } | Error::SignIn(_));
            let outcome = self.back_off(&mut tries, failure, &call, job).await;
            if may_have_landed && let Some(proof) = landed().await? {
                return Ok(WriteOutcome::Landed(proof));
            }
            outcome?;
        }
    }

    /// Waits until the next try, or fails if there is to be none.
    async fn back_off(
        &self,
        tries: &mut RetryState,
        failure: FailedAttempt,
        call: &str,
        job: &Job,
    ) -> Result<(), Error> {
        let FailedAttempt { error, kind, retry_after } = failure;
        tries.faults = if kind == FailureKind::Fault { tries.faults + 1 } else { 0 };
        tries.conflicts_since =
            (kind == FailureKind::UnknownConflict).then(|| tries.conflicts_since.unwrap_or_else(Instant::now));
        let most = match (self.has_replied.load(Ordering::Relaxed), &error) {
            (true, Error::SignIn(_)) => WRITE_TRIES,
            (true, _) => tries.most_faults,
            (false, Error::Unreachable { .. }) => TRIES_TO_FIRST_CONNECT,
            (false, _) => TRIES_BEFORE_FIRST_REPLY,
        };
        let wait = match (kind, retry_after.filter(|asked| !asked.is_zero())) {
            (FailureKind::Permanent, _) => return Err(error),
            (FailureKind::Fault, _) if tries.faults >= most.min(tries.most_faults).min(self.most_faults) => {
                return Err(error);
            }
            _ if tries.conflicts_since.is_some_and(|since| since.elapsed() >= UNKNOWN_CONFLICT_LIMIT) => {
                return Err(error);
            }
            (_, Some(asked)) => jitter(asked),
            (FailureKind::Busy | FailureKind::UnknownConflict, None) => retry::while_busy(tries.started.elapsed()),
            (FailureKind::Fault, None) => retry::after_fault(tries.faults),
        };
        let cause = error.refusal().map_or_else(|| error.to_string(), |refusal| refusal.message.clone());
        log::info!("{call} will be tried again in {:.1} s: {cause:?}", wait.as_secs_f64());
        pause(wait, &format!("{call} to be accepted (last answer: {cause})"), job).await
    }

    /// The request's URL, and how messages name the call.
    fn address(&self, request: &Request) -> Result<(Url, String), Error> {
        let url = self.url(request)?;
        let call = format!("{} {}", request.method, url.path());
        Ok((url, call))
    }

    /// One try, and a second with new credentials if the first are refused.
    async fn attempt(&self, request: &Request, url: &Url, call: &str, job: &Job) -> Result<Reply, FailedAttempt> {
        let exchange = async {
            let mut first = self.encode(request, url)?;
            let Some(authoriser) = &self.authoriser else { return self.exchange(request, url, call, first).await };
            // A sign-in that has worked before will most likely work again.
            let kind =
                if self.has_replied.load(Ordering::Relaxed) { FailureKind::Fault } else { FailureKind::Permanent };
            let used =
                authoriser.authorise(&mut first).await.map_err(|error| FailedAttempt { kind, ..error.into() })?;
            let outcome = self.exchange(request, url, call, first).await;
            if let Err(FailedAttempt { error: Error::Refused(refusal), .. }) = &outcome
                && authoriser.renews_after(refusal, &used).await
            {
                let mut second = self.encode(request, url)?;
                authoriser.authorise(&mut second).await?;
                return self.exchange(request, url, call, second).await;
            }
            outcome
        };
        let abandoned = async {
            let error = ended(call, job).await;
            tokio::time::sleep(GRACE).await;
            FailedAttempt { error, kind: FailureKind::Fault, retry_after: None }
        };
        tokio::select! {
            outcome = exchange => outcome,
            failure = abandoned => Err(failure),
        }
    }

    async fn exchange(
        &self,
        request: &Request,
        url: &Url,
        call: &str,
        encoded: http::Request<Bytes>,
    ) -> Result<Reply, FailedAttempt> {
        let sent = self.transport.send(encoded);
        let silent = |_| Err(TransportError::Dropped(format!("nothing came for {} s", REPLY_LIMIT.as_secs())));
        let response = tokio::time::timeout(REPLY_LIMIT, sent).await.unwrap_or_else(silent).map_err(|error| {
            let error = match error {
                TransportError::Unreachable(cause) => Error::Unreachable { host: origin(url), cause },
                TransportError::Dropped(cause) => Error::NoReply { call: call.to_owned(), cause },
            };
            FailedAttempt { error, kind: FailureKind::Fault, retry_after: None }
        })?;
        let (http::response::Parts { status, headers, .. }, bytes) = response.into_parts();
        log::debug!("{call}: {status}");

        let reply = |headers, body, unparsed| Reply { call: call.to_owned(), status, headers, body, unparsed };
        if request.is_optional && status.is_success() {
            return Ok(reply(headers, Json::Null, bytes));
        }
        let body = if bytes.is_empty() { Some(Json::Null) } else { serde_json::from_slice(&bytes).ok() };
        if body.is_some() {
            self.has_replied.store(true, Ordering::Relaxed);
        }
        let refusal = match (body, self.read_error) {
            (Some(body), _) if status.is_success() => return Ok(reply(headers, body, Bytes::new())),
            (body, Some(read)) if !status.is_success() => {
                read(&headers, &bytes).map(|words| Refusal::new(call, status, words, body.unwrap_or_default()))
            }
            (body, _) => body.and_then(|body| Refusal::parse(call, status, &body)),
        };
        self.has_replied.fetch_or(refusal.is_some(), Ordering::Relaxed);
        let (kind, error) = match refusal {
            Some(refusal) if status != StatusCode::NOT_FOUND || (self.is_own_404)(&refusal) => {
                ((self.classify)(&refusal), Error::Refused(Box::new(refusal)))
            }
            foreign => {
                let words = foreign.map(|it| format!(" ({})", it.message)).unwrap_or_default();
                let problem = format!(
                    "{status} from {}{words}, without the JSON that the API sends. Check the endpoint and any proxy",
                    origin(url)
                );
                let kind = if status.is_success() { FailureKind::Fault } else { FailureKind::of(status) };
                (kind, Error::Unexpected { call: call.to_owned(), problem })
            }
        };
        Err(FailedAttempt { error, kind, retry_after: retry_after(&headers) })
    }

    fn encode(&self, request: &Request, url: &Url) -> Result<http::Request<Bytes>, Error> {
        let mut builder = http::Request::builder().method(&request.method).uri(url.as_str());
        builder = builder.header(ACCEPT, "application/json");
        for (name, value) in self.headers.iter().chain(&request.headers) {
            builder = builder.header(*name, value);
        }
        let body = match &request.body {
            Some((content_type, body)) => {
                builder = builder.header(CONTENT_TYPE, *content_type);
                body.clone()
            }
            None if request.method == Method::POST => {
                builder = builder.header(CONTENT_LENGTH, 0);
                Bytes::new()
            }
            None => Bytes::new(),
        };
        builder.body(body).map_err(|error| Error::BadUrl(format!("{} ({error})", url.path())))
    }

    fn url(&self, request: &Request) -> Result<Url, Error> {
        let Request { target, query, .. } = request;
        let joined = || format!("{}/{}", self.endpoint.as_str().trim_end_matches('/'), target.trim_start_matches('/'));
        let mut url =
            Url::parse(target).or_else(|_| Url::parse(&joined())).map_err(|_| Error::BadUrl(format!("{target:?}")))?;
        if url.origin() != self.endpoint.origin() {
            return Err(Error::ForeignHost { named: origin(&url), configured: origin(&self.endpoint) });
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        Ok(url)
    }
}

fn ensure_running(job: &Job) -> Result<(), Error> {
    ended("the next step", job).now_or_never().map_or(Ok(()), Err)
}

fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}
