//! All mutable state of a sandbox: the clouds, the pending faults and the request log.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::cloud::{Context, InjectedError, SimulatedCloud};
use crate::clouds::{CloudId, Clouds};
use crate::fault::{Effect, Faults};
use crate::limits::Limits;
use crate::message::{Call, Exchange, Purpose, Reply};
use crate::operation::Outcome;
use crate::plane::{ClusterShape, Planes, ResizeRequest};
use crate::sandbox::Options;
use crate::store::Store;
use crate::token_review::TokenReview;

const OBJECTS_FILE: &str = "objects.json";

pub(crate) type Hook = Box<dyn FnOnce() + Send>;

/// The duration and outcome of the operations that one request starts.
pub(crate) struct OperationOptions {
    pub time: Duration,
    pub outcome: Outcome,
}

impl OperationOptions {
    pub(crate) fn lasting(time: Duration) -> Self {
        Self { time, outcome: Outcome::Succeeded }
    }
}

pub(crate) struct World {
    clouds: Clouds,
    url: String,
    store: Arc<Store>,
    planes: Arc<Planes>,
    /// Rises on every access to a cloud, so that an operation can wait for Nodes to reflect its own change.
    revision: u64,
    expired_tokens: HashSet<String>,
    throttle: bool,
    pub limits: Limits,
    pub operation_time: Duration,
    pub faults: Faults,
    pub log: Vec<Exchange>,
    pub token_reviews: Vec<TokenReview>,
    /// Each hook with the number of accepted writes still to come before it runs.
    pub hooks: Vec<(usize, Hook)>,
}

impl World {
    pub(crate) fn load(url: String, store: Arc<Store>, planes: Arc<Planes>, options: &Options) -> Result<Self> {
        Ok(Self {
            clouds: store.load(OBJECTS_FILE)?.map_or_else(|| Clouds::from_stored(Default::default()), Ok)?,
            url,
            store,
            planes,
            revision: 0,
            expired_tokens: HashSet::new(),
            throttle: options.throttle,
            limits: options.limits.clone(),
            operation_time: options.operation_time,
            faults: Faults::default(),
            log: Vec::new(),
            token_reviews: Vec::new(),
            hooks: Vec::new(),
        })
    }

    /// Runs `action` on one cloud, once the operations that are due have ended.
    pub(crate) fn with_cloud<T>(
        &mut self,
        cloud: CloudId,
        operation: OperationOptions,
        action: impl FnOnce(&mut dyn SimulatedCloud, &Context) -> T,
    ) -> T {
        self.revision += 1;
        let context = Context {
            url: &self.url,
            throttle: self.throttle,
            limits: &self.limits,
            operation_time: operation.time,
            outcome: operation.outcome,
            revision: self.revision,
            planes: &self.planes,
        };
        let cloud = self.clouds.get_mut(cloud);
        // Finished operations need no saving: an operation loaded from disk is due at once, and ends the same way.
        cloud.finish_due_operations(&context);
        action(cloud, &context)
    }

    pub(crate) fn save(&self) -> Result<()> {
        self.store.save(OBJECTS_FILE, &self.clouds)
    }

    /// The current revision, and the pools and Nodes that each cluster should have at it.
    pub(crate) fn clusters(&mut self) -> (u64, Vec<ClusterShape>) {
        let clusters = CloudId::all()
            .flat_map(|cloud| {
                self.with_cloud(cloud, OperationOptions::lasting(Duration::ZERO), |cloud, context| {
                    cloud.clusters(context.limits)
                })
            })
            .collect();
        (self.revision, clusters)
    }

    /// Carries out an autoscaler's request, unless its pool has since changed so as to forbid it.
    pub(crate) fn resize(&mut self, ResizeRequest { cluster, pool, resize }: &ResizeRequest) {
        let resized =
            self.with_cloud(CloudId::owning(cluster), OperationOptions::lasting(Duration::ZERO), |cloud, context| {
                let mut pools = cloud
                    .clusters(context.limits)
                    .into_iter()
                    .filter(|shape| shape.id == *cluster)
                    .flat_map(|it| it.pools);
                pools.any(|shape| shape.name == *pool && shape.allows(resize)) && cloud.resize(cluster, pool, resize)
            });
        if resized {
            // There is no client to tell of a failure. The next write saves this too, or reports that it cannot.
            self.save().ok();
        }
    }

    /// Carries out a request, with no faults.
    pub(crate) fn serve(&mut self, call: &Call, operation: OperationOptions) -> Reply {
        let reply = self.with_cloud(call.cloud, operation, |cloud, context| cloud.serve(call, context));
        if call.is_write()
            && let Err(error) = self.save()
        {
            return Reply::new(507, json!({"error": {"code": "SandboxStorage", "message": format!("{error:#}")}}));
        }
        reply
    }

    /// Whether a cluster's cloud accepts a bearer token. The result is also recorded.
    pub(crate) fn review_token(&mut self, cluster: &str, token: &str) -> bool {
        let result =
            self.with_cloud(CloudId::owning(cluster), OperationOptions::lasting(Duration::ZERO), |cloud, context| {
                cloud.authenticate(cluster, token, context)
            });
        let is_good = result.is_ok();
        self.token_reviews.push(TokenReview { cluster: cluster.into(), token: token.into(), refusal: result.err() });
        is_good
    }

    /// Uses up the fault that a request from the network meets, if there is one.
    pub(crate) fn take_fault(&mut self, call: &Call) -> Option<Effect> {
        if call.purpose == Purpose::Kubernetes { None } else { self.faults.take(call) }
    }

    /// Answers a request from the network. No reply means closing the connection. The caller runs the hooks first.
    pub(crate) fn receive(&mut self, call: &Call, effect: Option<Effect>) -> (Option<Reply>, Vec<Hook>) {
        if call.purpose == Purpose::Kubernetes {
            return (Some(no_control_plane()), Vec::new());
        }
        let (reply, hooks) = match self.intercept(call, effect.as_ref()) {
            Some(refusal) => (Some(refusal), Vec::new()),
            None if effect == Some(Effect::Drop) => (None, Vec::new()),
            None => self.carry_out(call, effect),
        };
        if let Some(granted) = reply.as_ref().filter(|_| call.is_sign_in()) {
            // Google's sign-in always grants the same token, so a sign-in must make it valid again.
            self.expired_tokens
                .retain(|token| granted.body["access_token"] != *token && granted.body["accessToken"] != *token);
        }
        self.log.push(Exchange::new(call, reply.as_ref()));
        (reply, hooks)
    }

    fn intercept(&mut self, call: &Call, effect: Option<&Effect>) -> Option<Reply> {
        let (cloud, expires) = (self.clouds.get(call.cloud), effect == Some(&Effect::ExpiredToken));
        let token = cloud.token(call);
        self.expired_tokens.extend(token.filter(|_| expires).map(str::to_owned));
        if expires || token.is_some_and(|token| self.expired_tokens.contains(token)) {
            return Some(self.refuse(call, InjectedError::ExpiredToken));
        }
        match effect? {
            Effect::Status { status, retry_after } => {
                let mut reply = self.refuse(call, InjectedError::Status(*status));
                reply.headers.extend(retry_after.map(|seconds| ("retry-after", seconds.to_string())));
                Some(reply)
            }
            Effect::Reply { status, body } => Some(cloud.complete(Reply::new(*status, body.clone()))),
            Effect::NotJson { status } => Some(
                Reply::new(*status, "<html><body><h1>Gateway error</h1></body></html>".into())
                    .with_header("content-type", "text/html"),
            ),
            Effect::Busy => Some(self.refuse(call, InjectedError::Busy)),
            Effect::Quota => Some(self.refuse(call, InjectedError::Quota)),
            _ => None,
        }
    }

    fn carry_out(&mut self, call: &Call, effect: Option<Effect>) -> (Option<Reply>, Vec<Hook>) {
        if effect == Some(Effect::StaleEtag) {
            self.with_cloud(call.cloud, OperationOptions::lasting(Duration::ZERO), |cloud, _| cloud.touch(call));
        }
        let outcome = match effect {
            Some(Effect::FailOperation) => Outcome::Failed("The nodes did not become ready in time.".to_owned()),
            Some(Effect::CancelOperation) => Outcome::Canceled,
            _ => Outcome::Succeeded,
        };
        let reply = self.serve(call, OperationOptions { time: self.operation_time, outcome });
        if let Some(Effect::Reconcile { seconds }) = &effect
            && let Some(cluster) = self.clouds.get(call.cloud).cluster_written(call, &reply)
        {
            let time = self.operation_time.saturating_add(Duration::try_from_secs_f64(*seconds).unwrap_or_default());
            self.with_cloud(call.cloud, OperationOptions::lasting(time), |cloud, context| {
                cloud.occupy(&cluster, context)
            });
        }
        let hooks = if call.is_write() && reply.is_success() { self.due_hooks() } else { Vec::new() };
        match effect {
            Some(Effect::LostReply { status }) => {
                (status.map(|status| self.refuse(call, InjectedError::Status(status))), hooks)
            }
            _ => (Some(reply), hooks),
        }
    }

    fn due_hooks(&mut self) -> Vec<Hook> {
        let due = self.hooks.extract_if(.., |(writes, _)| {
            *writes = writes.saturating_sub(1);
            *writes == 0
        });
        due.map(|(_, hook)| hook).collect()
    }

    fn refuse(&self, call: &Call, refusal: InjectedError) -> Reply {
        self.clouds.get(call.cloud).refuse(call, refusal)
    }
}

fn no_control_plane() -> Reply {
    let message = "this sandbox runs no Kubernetes control planes: it was started with --no-control-planes, \
                   or without etcd and kube-apiserver on PATH";
    Reply::new(
        501,
        json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 501,
               "reason": "NotImplemented", "message": message}),
    )
}
