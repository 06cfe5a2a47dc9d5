//! Azure Resource Manager: reads, guarded writes, and the operations that writes start.

#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use poolwright_cloud::{
    Client, Error, Progress, Refusal, Reply, Request, Transport, Tried, Verdict, Written, poll, segment,
};
use poolwright_model::{Job, Json};
use secrecy::ExposeSecret;
use tokio::sync::OnceCell;

use crate::environment::Environment;
use crate::id::NAMESPACE;
use crate::settings::Settings;
use crate::sign_in::SignIn;

const AKS_VERSION: &str = "2025-10-01";
const RESOURCES_VERSION: &str = "2023-07-01";

/// A path, and the version of the API that serves it.
#[derive(Clone, Debug)]
pub struct Address {
    path: String,
    version: &'static str,
}

impl Address {
    pub fn new(path: String, version: &'static str) -> Self {
        Self { path, version }
    }

    pub fn aks(path: String) -> Self {
        Self::new(path, AKS_VERSION)
    }

    pub fn resources(path: String) -> Self {
        Self::new(path, RESOURCES_VERSION)
    }

    pub fn child(&self, path: &str) -> Self {
        Self::new(format!("{}/{path}", self.path), self.version)
    }

    pub fn request(&self, method: http::Method, body: Json) -> Request {
        Request::new(method, &self.path).json(body).query("api-version", self.version)
    }

    pub fn get(&self) -> Request {
        self.request(http::Method::GET, Json::Null)
    }

    pub fn delete(&self) -> Request {
        self.request(http::Method::DELETE, Json::Null)
    }

    /// The object's own name.
    fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

/// A write that Azure has taken on. The reply is missing if it was lost.
#[must_use]
pub struct Accepted(Option<Reply>);

pub struct Arm {
    client: Client,
    /// One for each auxiliary tenant, used only for its token.
    auxiliary: Vec<Client>,
    sign_in: SignIn,
    subscription: OnceCell<String>,
    may_register: bool,
}

impl Arm {
    pub async fn connect(settings: &Settings, transport: &Arc<dyn Transport>, job: &Job) -> Result<Self, Error> {
        let environment = Environment::find(settings, transport, job).await?;
        let sign_in = SignIn::choose(settings, &environment, transport)?;
        let mut client = Client::new(environment.resource_manager, transport.clone())
            .classifying(classify)
            .recognising_404(is_own_404);
        if !settings.is_on("disable_correlation_request_id")? {
            let id = settings.variable("ARM_CORRELATION_REQUEST_ID").unwrap_or_else(random_uuid);
            client = client.with_header("x-ms-correlation-request-id", id);
        }
        if let Some(partner) = settings.text("partner_id") {
            let agent = format!("poolwright/{} pid-{}", env!("CARGO_PKG_VERSION"), partner.trim_start_matches("pid-"));
            client = client.with_header("user-agent", agent);
        }
        let in_tenant = |tenant| client.clone().signed_in(Arc::new(sign_in.in_tenant(tenant)));
        Ok(Self {
            auxiliary: settings.auxiliary_tenants().into_iter().map(in_tenant).collect(),
            client: client.signed_in(Arc::new(sign_in.clone())),
            sign_in,
            subscription: OnceCell::new(),
            may_register: settings.may_register(NAMESPACE)?,
        })
    }

    /// Where new objects go. One that exists is always looked for in the subscription of its id.
    pub async fn subscription(&self) -> Result<String, Error> {
        self.subscription.get_or_try_init(|| self.sign_in.subscription()).await.cloned()
    }

    /// A client that is good only for its token, which is for another service than Resource Manager.
    pub fn tokens_for(&self, audience: &str) -> Client {
        self.client.clone().signed_in(Arc::new(self.sign_in.for_audience(audience)))
    }

    /// `None` only if Azure says that the object, or its parent, is not there.
    pub async fn find(&self, address: &Address, job: &Job) -> Result<Option<Json>, Error> {
        match self.client.send(&address.get(), job).await {
            Ok(reply) if reply.body["id"].is_string() => Ok(Some(reply.body)),
            Ok(reply) => Err(reply.unexpected("it is not an Azure resource")),
            Err(error) if is_gone(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn get(&self, address: &Address, job: &Job) -> Result<Json, Error> {
        self.ask(&address.get(), job).await
    }

    /// Sends a request that changes nothing.
    pub async fn ask(&self, request: &Request, job: &Job) -> Result<Json, Error> {
        Ok(self.client.send(request, job).await?.body)
    }

    pub async fn list(&self, request: Request, job: &Job) -> Result<Vec<Json>, Error> {
        let next = |page: &Json| page["nextLink"].as_str().filter(|link| !link.is_empty()).map(Request::get);
        self.client.list(request, "value", next, job).await
    }

    /// Starts to create an object. `None` if it is there already, and so someone else's.
    pub async fn create(&self, address: &Address, body: Json, job: &Job) -> Result<Option<Accepted>, Error> {
        if self.find(address, job).await?.is_some() {
            return Ok(None);
        }
        let request = self.vouched(address.request(http::Method::PUT, body).header("if-none-match", "*")).await?;
        let send = || self.client.write(&request, job, || self.find(address, job));
        let written = match send().await {
            Err(error) if self.may_register && has_code(&error, "MissingSubscriptionRegistration") => {
                self.register(address, job).await?;
                send().await
            }
            written => written,
        };
        match written {
            Ok(Written::Replied(reply)) => Ok(Some(Accepted(Some(reply)))),
            Ok(Written::Landed(_)) => Ok(Some(Accepted(None))),
            Err(error) if error.has_status(412) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Reads an object, and writes back what `edit` makes of it, unless that is `None` or the object has changed since.
    pub async fn modify(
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
            let request = self.vouched(address.request(http::Method::PUT, body)).await?;
            Ok(Some(tag.into_iter().fold(request, |request, tag| request.header("if-match", tag))))
        };
        match self.client.revise(job, build).await? {
            None if !was_sent.load(Ordering::Relaxed) => Ok(()),
            reply => self.finish(address, Accepted(reply), job).await,
        }
    }

    /// Sends a write that is safe to repeat, and waits for the operation that it may start on `address`.
    pub async fn send(&self, address: &Address, request: Request, job: &Job) -> Result<(), Error> {
        let reply = self.repeat(request, job).await?;
        self.follow(address, reply.as_ref(), job).await.map(drop)
    }

    /// `request` is a DELETE of `address`. An object that is gone already is no error.
    pub async fn delete(&self, address: &Address, request: Request, job: &Job) -> Result<(), Error> {
        let is_going = || async {
            let live = self.find(address, job).await?;
            Ok(live.is_none_or(|live| state(&live) == "Deleting").then_some(()))
        };
        let reply = match self.client.write(&request, job, is_going).await {
            Ok(Written::Replied(reply)) => Some(reply),
            Ok(Written::Landed(())) => None,
            Err(error) if is_gone(&error) => return Ok(()),
            Err(error) => return Err(error),
        };
        self.finish_delete(address, reply, job).await
    }

    /// Sends a write once.
    pub async fn try_write(&self, request: &Request, job: &Job) -> Result<Tried, Error> {
        self.client.try_write(request, job).await
    }

    /// Waits for the end of a delete that Azure has accepted. The reply is missing if it was lost.
    pub async fn finish_delete(&self, address: &Address, reply: Option<Reply>, job: &Job) -> Result<(), Error> {
        if reply.as_ref().is_some_and(|reply| reply.status != 202) || self.follow(address, reply.as_ref(), job).await? {
            return Ok(());
        }
        let check = || async {
            match self.find(address, job).await?.as_ref().map(state) {
                None => Ok(Progress::Done(())),
                Some(state @ ("Failed" | "Canceled")) => Err(left_in(address, state)),
                Some(state) => Ok(Progress::running(state)),
            }
        };
        poll(&format!("the deletion of {}", address.name()), job, check).await
    }

    /// Waits until a create or an update has succeeded.
    pub async fn finish(&self, address: &Address, accepted: Accepted, job: &Job) -> Result<(), Error> {
        if self.follow(address, accepted.0.as_ref(), job).await? {
            return Ok(());
        }
        let check = || async {
            match state(&self.get(address, job).await?) {
                "Succeeded" => Ok(Progress::Done(())),
                state @ ("Failed" | "Canceled") => Err(left_in(address, state)),
                state => Ok(Progress::running(state)),
            }
        };
        poll(address.name(), job, check).await
    }

    /// Waits for the operation that a reply names. False if there is none that we can follow.
    async fn follow(&self, address: &Address, reply: Option<&Reply>, job: &Job) -> Result<bool, Error> {
        let Some((reply, url)) = reply.and_then(|reply| Some((reply, reply.header("azure-asyncoperation")?))) else {
            return Ok(false);
        };
        let mut first_wait = reply.retry_after().filter(|wait| !wait.is_zero());
        let check = || {
            let retry_after = first_wait.take();
            async move {
                if retry_after.is_some() {
                    return Ok(Progress::Running { status: "Accepted".into(), retry_after });
                }
                let operation = self.client.send(&Request::get(url), job).await?;
                match operation.body["status"].as_str() {
                    Some("Succeeded") => Ok(Progress::Done(true)),
                    Some(status @ ("Failed" | "Canceled")) => Err(operation_failure(status, &operation.body["error"])),
                    Some(status) => {
                        Ok(Progress::Running { status: status.into(), retry_after: operation.retry_after() })
                    }
                    None => Err(operation.unexpected("the operation has no status")),
                }
            }
        };
        match poll(&format!("the operation on {}", address.name()), job, check).await {
            Err(error) if !error.is_interruption() && !matches!(error, Error::OperationFailed(_)) => {
                log::warn!("Watching {} itself, as its operation cannot be followed: {error}", address.name());
                Ok(false)
            }
            outcome => outcome,
        }
    }

    async fn repeat(&self, request: Request, job: &Job) -> Result<Option<Reply>, Error> {
        self.client.revise(job, || async { self.vouched(request.clone()).await.map(Some) }).await
    }

    /// Adds the auxiliary tenants' tokens, with which Azure checks our right to the objects that a write refers to.
    async fn vouched(&self, request: Request) -> Result<Request, Error> {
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
        self.repeat(provider.child("register").request(http::Method::POST, Json::Null), job).await?;
        let check = || async {
            Ok(match self.get(&provider, job).await?["registrationState"].as_str().unwrap_or_default() {
                "Registered" => Progress::Done(()),
                state => Progress::running(state),
            })
        };
        poll(&format!("the registration of {NAMESPACE}"), job, check).await
    }
}

/// An object that has no `provisioningState` is written at once.
pub fn state(object: &Json) -> &str {
    let state = object["properties"]["provisioningState"].as_str().or(object["provisioningState"].as_str());
    state.unwrap_or("Succeeded")
}

fn classify(refusal: &Refusal) -> Verdict {
    const LASTING_CONFLICTS: &[&str] = &[
        "InvalidResourceGroupLocation",
        "InvalidResourceLocation",
        "MissingSubscriptionRegistration",
        "ReadOnlyDisabledSubscription",
        "ResourceGroupBeingDeleted",
        "ResourceGroupManagedByMismatch",
        "ResourceGroupQuotaExceeded",
        "ScopeLocked",
    ];
    // `OperationNotAllowed` also marks lasting refusals, so only the status or the words tell.
    let is_busy = match refusal.status.as_u16() {
        409 => !LASTING_CONFLICTS.contains(&&*refusal.code),
        400 => refusal.code == "OperationNotAllowed" && refusal.message.contains("in progress"),
        _ => false,
    };
    if is_busy { Verdict::Busy } else { Verdict::by_status(refusal) }
}

/// Resource Manager wraps its errors, and AKS gives its own a `subcode`.
fn is_own_404(refusal: &Refusal) -> bool {
    let is_known_code = refusal.code.contains("NotFound") || refusal.code == "InvalidResourceType";
    is_known_code && (refusal.is_wrapped || refusal.error.get("subcode").is_some())
}

fn has_code(error: &Error, code: &str) -> bool {
    error.refusal().is_some_and(|refusal| refusal.code == code)
}

/// A subscription that cannot be seen is also a 404, and says nothing about what is in it.
pub fn is_gone(error: &Error) -> bool {
    error.is_not_found() && !has_code(error, "SubscriptionNotFound") && !has_code(error, "InvalidResourceType")
}

fn operation_failure(status: &str, error: &Json) -> Error {
    let details = error["details"].as_array().into_iter().flatten();
    let words = std::iter::once(error).chain(details).filter_map(|error| {
        Some(format!("\n\n{}: {}", error["code"].as_str().unwrap_or("Error"), error["message"].as_str()?))
    });
    Error::OperationFailed(format!("Azure's operation ended as {status}.{}", words.collect::<String>()))
}

fn left_in(address: &Address, state: &str) -> Error {
    Error::OperationFailed(format!("Azure left {} in the state {state}. Its activity log says why.", address.name()))
}

pub fn random_uuid() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
