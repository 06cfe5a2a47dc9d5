//! Azure Resource Manager: reads, guarded writes, and the operations that writes start.

mod operation;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use poolwright_cloud::{
    Client, Error, FailureKind, PollBudget, PollStatus, Refusal, Reply, Request, Transport, WriteAttempt, WriteOutcome,
    segment,
};
use poolwright_model::{Diagnostic, Job, Json};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use uuid::Uuid;

use crate::environment::Environment;
use crate::id::NAMESPACE;
use crate::settings::{OVERWRITE, Settings};
use crate::sign_in::SignIn;

const AKS_VERSION: &str = "2025-10-01";
const RESOURCES_VERSION: &str = "2023-07-01";
/// The audience of the tokens that clusters with Entra ID accept.
const CLUSTER_AUDIENCE: &str = "6dae42f8-4368-4678-94ff-3960e28e3630";
/// The error code for a pool whose virtual network is still busy with another change.
const NETWORK_BUSY: &str = "VirtualNetworkNotInSucceededState";
/// AKS gives a subscription 200 polls, and two more a second. Some are left for other clients.
const POLL_BURST: u32 = 150;
const POLL_REFILL: Duration = Duration::from_millis(500);

/// A path, and the version of the API that serves it.
#[derive(Clone, Debug)]
pub(crate) struct Address {
    path: String,
    version: &'static str,
}

impl Address {
    pub(crate) fn new(path: String, version: &'static str) -> Self {
        Self { path, version }
    }

    pub(crate) fn aks(path: String) -> Self {
        Self::new(path, AKS_VERSION)
    }

    pub(crate) fn resources(path: String) -> Self {
        Self::new(path, RESOURCES_VERSION)
    }

    pub(crate) fn child(&self, path: &str) -> Self {
        Self::new(format!("{}/{path}", self.path), self.version)
    }

    pub(crate) fn request(&self, method: http::Method, body: Json) -> Request {
        Request::new(method, &self.path).json(body).query("api-version", self.version)
    }

    pub(crate) fn get(&self) -> Request {
        self.request(http::Method::GET, Json::Null)
    }

    pub(crate) fn delete(&self) -> Request {
        self.request(http::Method::DELETE, Json::Null)
    }

    /// The object's own name.
    fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

/// A write that Azure has accepted, but may not have finished.
#[must_use]
pub(crate) struct Accepted {
    /// `None` if the reply was lost.
    reply: Option<Reply>,
    /// For a create, the request to send again if the operation fails and leaves a failed object.
    retry: Option<Request>,
}

impl From<Option<Reply>> for Accepted {
    fn from(reply: Option<Reply>) -> Self {
        Self { reply, retry: None }
    }
}

pub(crate) struct Arm {
    client: Client,
    /// One for each auxiliary tenant, used only for its token.
    auxiliary: Vec<Client>,
    cluster_tokens: Client,
    sign_in: SignIn,
    polls: PollBudget,
    subscription: OnceCell<String>,
    may_register: bool,
    may_overwrite: bool,
}

impl Arm {
    pub(crate) async fn connect(settings: &Settings, transport: &Arc<dyn Transport>, job: &Job) -> Result<Self, Error> {
        let environment = Environment::find(settings, transport, job).await?;
        let sign_in = SignIn::choose(settings, &environment, transport)?;
        let mut client = Client::new(environment.resource_manager, transport.clone())
            .classifying(classify)
            .recognising_404(is_own_404);
        if !settings.is_on("disable_correlation_request_id")? {
            let id = settings.variable("ARM_CORRELATION_REQUEST_ID").unwrap_or_else(|| Uuid::new_v4().to_string());
            client = client.with_header("x-ms-correlation-request-id", id);
        }
        if let Some(partner) = settings.text("partner_id") {
            let agent = format!("poolwright/{} pid-{}", env!("CARGO_PKG_VERSION"), partner.trim_start_matches("pid-"));
            client = client.with_header("user-agent", agent);
        }
        let in_tenant = |tenant| client.clone().signed_in(Arc::new(sign_in.in_tenant(tenant)));
        Ok(Self {
            auxiliary: sign_in.auxiliary_tenants()?.into_iter().map(in_tenant).collect(),
            cluster_tokens: client.clone().signed_in(Arc::new(sign_in.for_audience(CLUSTER_AUDIENCE))),
            client: client.signed_in(Arc::new(sign_in.clone())),
            sign_in,
            polls: PollBudget::new(POLL_BURST, POLL_REFILL),
            subscription: OnceCell::new(),
            may_overwrite: settings.may_overwrite(),
            may_register: settings.may_register(NAMESPACE)?,
        })
    }

    /// The subscription for new objects. An existing object is always read from the subscription in its id.
    pub(crate) async fn subscription(&self) -> Result<String, Error> {
        self.subscription.get_or_try_init(|| self.sign_in.subscription()).await.cloned()
    }

    /// A client used only for its token, which clusters with Entra ID accept.
    pub(crate) fn cluster_tokens(&self) -> Client {
        self.cluster_tokens.clone()
    }

    /// Gets every token that the run may need. After a failure, the token is requested again when it is needed.
    pub(crate) async fn fetch_all_tokens(&self) -> Result<(), Error> {
        for client in [&self.client].into_iter().chain(&self.auxiliary).chain([&self.cluster_tokens]) {
            client.token().await?;
        }
        Ok(())
    }

    /// `None` only if Azure says that the object, or its parent, is not there.
    pub(crate) async fn find(&self, address: &Address, job: &Job) -> Result<Option<Json>, Error> {
        match self.client.send(&address.get(), job).await {
            Ok(reply) if reply.body["id"].is_string() => Ok(Some(reply.body)),
            Ok(reply) => Err(reply.unexpected("it is not an Azure resource")),
            Err(error) if is_gone(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn get(&self, address: &Address, job: &Job) -> Result<Json, Error> {
        self.query(&address.get(), job).await
    }

    /// Sends a request that changes nothing.
    pub(crate) async fn query(&self, request: &Request, job: &Job) -> Result<Json, Error> {
        Ok(self.client.send(request, job).await?.body)
    }

    pub(crate) async fn read_optional<T: DeserializeOwned>(&self, request: &Request, job: &Job) -> Result<T, Error> {
        self.client.read_optional(request, job).await
    }

    pub(crate) async fn list(&self, request: Request, job: &Job) -> Result<Vec<Json>, Error> {
        let next = |page: &Json| page["nextLink"].as_str().filter(|link| !link.is_empty()).map(Request::get);
        self.client.list(request, "value", next, job).await
    }

    /// Starts to create a resource's object. `None` if it is there already, and may not be overwritten.
    pub(crate) async fn create(&self, address: &Address, body: Json, job: &Job) -> Result<Option<Accepted>, Error> {
        match self.create_new(address, body.clone(), job).await? {
            None if self.may_overwrite => self.overwrite(address, body, job).await.map(|()| Some(Accepted::from(None))),
            accepted => Ok(accepted),
        }
    }

    /// Starts to create an object. `None` if it exists already, in which case it is someone else's.
    pub(crate) async fn create_new(&self, address: &Address, body: Json, job: &Job) -> Result<Option<Accepted>, Error> {
        if self.find(address, job).await?.is_some() {
            return Ok(None);
        }
        let put = address.request(http::Method::PUT, body);
        let request = self.with_auxiliary_tokens(put.clone().header("if-none-match", "*")).await?;
        let send = || self.client.write(&request, job, || self.find(address, job));
        let written = match send().await {
            Err(error) if self.may_register && has_code(&error, "MissingSubscriptionRegistration") => {
                self.register(address, job).await?;
                send().await
            }
            written => written,
        };
        match written {
            Ok(WriteOutcome::Replied(reply)) => Ok(Some(Accepted { reply: Some(reply), retry: Some(put) })),
            Ok(WriteOutcome::Landed(_)) => Ok(Some(Accepted { reply: None, retry: Some(put) })),
            Err(error) if error.has_status(412) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Whether the provider block lets a create take the place of an object that exists.
    pub(crate) fn may_overwrite(&self) -> bool {
        self.may_overwrite
    }

    /// Overwrites an existing object with a create's body, and waits for the result. After a failure the caller must
    /// leave the object out of the state, where it would be tainted, and so destroyed by the next apply.
    pub(crate) async fn overwrite(&self, address: &Address, body: Json, job: &Job) -> Result<(), Error> {
        let reply = self.send_idempotent(address.request(http::Method::PUT, body), job).await?;
        job.warn(Diagnostic::warning(
            format!("{} already existed, and was overwritten", address.name()),
            format!("The provider's `features.{OVERWRITE}` allows that. An `import` block shows the changes first."),
        ));
        self.finish(address, reply.into(), job).await
    }

    /// Read-modify-write, guarded by the object's ETag. Nothing is sent if `edit` returns `None`.
    pub(crate) async fn modify(
        &self,
        address: &Address,
        edit: impl Fn(Json) -> Option<Json> + Sync,
        job: &Job,
    ) -> Result<(), Error> {
        let was_sent = AtomicBool::new(false);
        let build = || async {
            let live = self.get(address, job).await?;
            let tag = live["eTag"].as_str().or(live["properties"]["eTag"].as_str()).map(str::to_owned);
            let Some(body) = edit(live) else { return Ok(None) };
            was_sent.store(true, Ordering::Relaxed);
            let request = self.with_auxiliary_tokens(address.request(http::Method::PUT, body)).await?;
            Ok(Some(tag.into_iter().fold(request, |request, tag| request.header("if-match", tag))))
        };
        match self.client.revise(job, build).await? {
            None if !was_sent.load(Ordering::Relaxed) => Ok(()),
            reply => self.finish(address, reply.into(), job).await,
        }
    }

    /// Sends a write that is safe to repeat, and waits for the operation that it may start on `address`.
    pub(crate) async fn send(&self, address: &Address, request: Request, job: &Job) -> Result<(), Error> {
        let reply = self.send_idempotent(request, job).await?;
        self.follow(address, reply.as_ref(), job).await.map(drop)
    }

    /// `request` is a DELETE of `address`. An object that is gone already is no error.
    pub(crate) async fn delete(&self, address: &Address, request: Request, job: &Job) -> Result<(), Error> {
        let is_going = || async {
            let live = self.find(address, job).await?;
            Ok(live.is_none_or(|live| state(&live) == "Deleting").then_some(()))
        };
        let reply = match self.client.write(&request, job, is_going).await {
            Ok(WriteOutcome::Replied(reply)) => Some(reply),
            Ok(WriteOutcome::Landed(())) => None,
            Err(error) if is_gone(&error) => return Ok(()),
            Err(error) => return Err(error),
        };
        self.finish_delete(address, reply, job).await
    }

    /// Sends a write once.
    pub(crate) async fn try_write(&self, request: &Request, job: &Job) -> Result<WriteAttempt, Error> {
        self.client.try_write(request, job).await
    }

    async fn send_idempotent(&self, request: Request, job: &Job) -> Result<Option<Reply>, Error> {
        self.client.revise(job, || async { self.with_auxiliary_tokens(request.clone()).await.map(Some) }).await
    }

    /// Adds the auxiliary tenants' tokens, with which Azure checks our right to the objects that a write refers to.
    async fn with_auxiliary_tokens(&self, request: Request) -> Result<Request, Error> {
        let mut tokens = Vec::new();
        for tenant in &self.auxiliary {
            tokens.extend(tenant.token().await?.map(|token| format!("Bearer {}", token.expose_secret())));
        }
        Ok(if tokens.is_empty() { request } else { request.header("x-ms-authorization-auxiliary", tokens.join(", ")) })
    }

    /// Registers the subscription that `address` is in for AKS.
    async fn register(&self, address: &Address, job: &Job) -> Result<(), Error> {
        let subscription = address.path.split('/').nth(2).unwrap_or_default();
        let provider = Address::resources(format!("/subscriptions/{}/providers/{NAMESPACE}", segment(subscription)));
        self.send_idempotent(provider.child("register").request(http::Method::POST, Json::Null), job).await?;
        let check = || async {
            Ok(match self.get(&provider, job).await?["registrationState"].as_str().unwrap_or_default() {
                "Registered" => PollStatus::Done(()),
                state => PollStatus::running(state),
            })
        };
        self.polls.poll(&format!("the registration of {NAMESPACE}"), job, check).await
    }
}

/// The object's `provisioningState`. An object without one is written synchronously, so it counts as `Succeeded`.
pub(crate) fn state(object: &Json) -> &str {
    let state = object["properties"]["provisioningState"].as_str().or(object["provisioningState"].as_str());
    state.unwrap_or("Succeeded")
}

fn classify(refusal: &Refusal) -> FailureKind {
    const PERMANENT_CONFLICTS: &[&str] = &[
        "InvalidResourceGroupLocation",
        "InvalidResourceLocation",
        "MissingSubscriptionRegistration",
        "ReadOnlyDisabledSubscription",
        "ResourceGroupBeingDeleted",
        "ResourceGroupManagedByMismatch",
        "ResourceGroupQuotaExceeded",
        "ScopeLocked",
    ];
    const BUSY_CONFLICTS: &[&str] = &["AnotherOperationInProgress", "EtagMismatch", "OperationNotAllowed"];
    let (code, message) = (&*refusal.code, &refusal.message);
    match refusal.status.as_u16() {
        409 if PERMANENT_CONFLICTS.contains(&code) => FailureKind::Permanent,
        409 if BUSY_CONFLICTS.contains(&code) => FailureKind::Busy,
        409 => FailureKind::UnknownConflict,
        // `OperationNotAllowed` is also used for permanent refusals, so only the status or the message tells them
        // apart.
        400 if code == "OperationNotAllowed" && message.contains("in progress") => FailureKind::Busy,
        // A network that has failed gives the same answer as one that is updating.
        400 if code == NETWORK_BUSY || message.contains(NETWORK_BUSY) => FailureKind::UnknownConflict,
        _ => FailureKind::by_status(refusal),
    }
}

/// Whether a 404 is Azure's and not a proxy's. Resource Manager wraps its errors, and AKS gives its own a `subcode`.
fn is_own_404(refusal: &Refusal) -> bool {
    let is_known_code = refusal.code.contains("NotFound") || refusal.code == "InvalidResourceType";
    is_known_code && (refusal.is_wrapped || refusal.error.get("subcode").is_some())
}

fn has_code(error: &Error, code: &str) -> bool {
    error.refusal().is_some_and(|refusal| refusal.code == code)
}

/// Whether the object does not exist. A subscription that we cannot see also gives a 404, which proves nothing.
pub(crate) fn is_gone(error: &Error) -> bool {
    error.is_not_found() && !has_code(error, "SubscriptionNotFound") && !has_code(error, "InvalidResourceType")
}
