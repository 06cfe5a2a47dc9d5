//! A running sandbox, and what tests can do to it.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use http::{HeaderMap, Method};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::cloud::{Context, SimulatedCloud};
use crate::clouds::CloudId;
use crate::conditions::{Conditions, Controls};
use crate::fault::Fault;
use crate::fence::Fence;
use crate::limits::Limits;
use crate::message::{Call, Exchange, Reply};
use crate::operation::Outcome;
use crate::pki::Pki;
use crate::plane::{self, Access, ClusterShape, ControlPlane, DeletedPod, Planes, Programs};
use crate::ports::Ports;
use crate::store::Store;
use crate::token_review::TokenReview;
use crate::world::{OperationOptions, World};
use crate::{environment, lock, server};

const KEYS_FILE: &str = "keys.json";
const CA_FILE: &str = "ca.pem";

/// How to start a [`Sandbox`]. The default is a temporary one with instant operations and no control planes.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The folder that keeps objects between runs. With None, they are discarded with the sandbox.
    pub dir: Option<PathBuf>,
    /// How long each operation runs, on tokio's clock. At zero it has ended by the next request.
    pub operation_time: Duration,
    /// Limits request rates as the clouds document.
    pub throttle: bool,
    /// Gives each cluster a real control plane, which takes seconds to start and some 400 MB.
    pub programs: Option<Programs>,
    /// How the control planes' pods and Nodes behave at first. See [`Sandbox::set_conditions`].
    pub conditions: Conditions,
    /// The initial catalogue, quotas and permissions. See [`Sandbox::set_limits`].
    pub limits: Limits,
}

/// A local AKS, EKS and GKE, served by the runtime that started it until it is dropped.
///
/// An `id` is an object's id in its cloud: `/subscriptions/S/resourceGroups/...`, `projects/P/locations/...` or an
/// ARN. In the default AWS region, the API's path will also do: `/clusters/C/node-groups/G`.
pub struct Sandbox {
    url: String,
    pki: Pki,
    fence: Fence,
    controls: Controls,
    world: Arc<Mutex<World>>,
    planes: Arc<Planes>,
    store: Arc<Store>,
    _tasks: JoinSet<()>,
}

impl Sandbox {
    /// Starts serving on loopback, and waits for the control planes of any stored clusters.
    pub async fn start(options: Options) -> Result<Self> {
        let store = Arc::new(Store::open(options.dir.as_deref())?);
        let pki = match store.load(KEYS_FILE)? {
            Some(stored) => Pki::from_stored(stored)?,
            None => Pki::generate()?,
        };
        store.save(KEYS_FILE, &pki.to_stored())?;
        std::fs::write(store.dir().join(CA_FILE), &pki.ca).context("cannot write the sandbox's CA")?;
        std::fs::create_dir_all(store.dir().join(environment::NO_ROOTS)).context("cannot write to the sandbox")?;

        let ports = Ports::load(store.clone())?;
        let (listener, address) = ports.listen("sandbox")?;
        let url = format!("https://{address}");
        let controls = Controls::default();
        controls.set_conditions(|conditions| conditions.clone_from(&options.conditions));
        let (programs, dir) = (options.programs.clone(), store.dir().to_owned());
        let planes = Arc::new(Planes::new(programs, address, pki.clone(), ports, dir, controls.clone()));
        let world = Arc::new(Mutex::new(World::load(url.clone(), store.clone(), planes.clone(), &options)?));
        let (revision, clusters) = lock(&world).clusters();
        planes.discard_all_but(&clusters);

        let mut tasks = JoinSet::new();
        tasks.spawn(server::serve(listener, server::tls(&pki.server)?, server::router(world.clone())));
        if options.programs.is_some() {
            tasks.spawn(drive_planes(world.clone(), planes.clone()));
        }
        let sandbox = Self { url, pki, fence: Fence::start().await?, controls, world, planes, store, _tasks: tasks };
        sandbox.wait_for_planes(revision, &clusters).await?;
        Ok(sandbox)
    }

    /// Waits until all zero-length operations have ended and each cluster's Nodes match its pools.
    pub async fn settle(&self) -> Result<()> {
        let (revision, clusters) = lock(&self.world).clusters();
        self.wait_for_planes(revision, &clusters).await
    }

    async fn wait_for_planes(&self, revision: u64, clusters: &[ClusterShape]) -> Result<()> {
        for cluster in clusters {
            loop {
                match self.planes.outcome_with_all_nodes(&cluster.id, revision) {
                    None => tokio::time::sleep(plane::TICK).await,
                    Some(Outcome::Failed(reason)) => bail!("the control plane of {} failed: {reason}", cluster.id),
                    Some(_) => break,
                }
            }
        }
        Ok(())
    }

    /// How the administrator reaches a cluster's Kubernetes API at its public port, if there is such a cluster.
    pub fn access(&self, cluster: &str) -> Option<Access> {
        Some(self.planes.admin_access(&self.cluster_key(cluster)?))
    }

    /// Like [`Self::access`], as [`crate::CLIENT_USER`]. This is what the cluster's cloud hands out.
    pub fn client_access(&self, cluster: &str) -> Option<Access> {
        Some(self.planes.client_access(&self.cluster_key(cluster)?))
    }

    /// Like [`Self::access`], at the API server's own port, which [`Self::start_api_outage`] leaves open.
    /// None until the cluster's control plane is up.
    pub fn direct_access(&self, cluster: &str) -> Option<Access> {
        self.planes.direct_access(&self.cluster_key(cluster)?)
    }

    fn cluster_key(&self, cluster: &str) -> Option<String> {
        self.clusters().into_iter().find(|key| key.eq_ignore_ascii_case(cluster))
    }

    /// Starts a cluster that belongs to no cloud and has no Nodes, under this sandbox's conditions and outages.
    pub async fn start_bare_control_plane(&self, programs: &Programs) -> Result<ControlPlane> {
        ControlPlane::start_bare(programs, &self.controls).await
    }

    /// See [`Controls::set_conditions`].
    pub fn set_conditions(&self, change: impl FnOnce(&mut Conditions)) {
        self.controls.set_conditions(change);
    }

    /// See [`Controls::start_api_outage`].
    pub fn start_api_outage(&self, length: Duration) {
        self.controls.start_api_outage(length);
    }

    /// A handle for changing conditions and starting outages from an [`Self::after_write`] hook, which cannot borrow
    /// the sandbox.
    pub fn controls(&self) -> Controls {
        self.controls.clone()
    }

    /// The evictable pods that were on a pool's Nodes when it was deleted ignoring PodDisruptionBudgets, oldest first.
    pub fn pods_deleted_with_pools(&self) -> Vec<DeletedPod> {
        self.planes.deleted_pods()
    }

    /// The ids of the clusters of all clouds.
    pub fn clusters(&self) -> Vec<String> {
        self.shapes().into_iter().map(|cluster| cluster.id).collect()
    }

    pub(crate) fn shapes(&self) -> Vec<ClusterShape> {
        lock(&self.world).clusters().1
    }

    /// `https://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The authority that signed the certificates of the sandbox and its clusters.
    pub fn ca_pem(&self) -> &str {
        &self.pki.ca
    }

    /// The proxy that [`Self::environment`] puts commands behind, which records the requests that it refuses.
    pub fn fence(&self) -> &Fence {
        &self.fence
    }

    /// The same APIs with no socket, for tests on a paused clock. A dropped connection shows as a bare 502.
    pub fn router(&self) -> axum::Router {
        server::router(self.world.clone())
    }

    /// The variables that point providers here and put them behind the fence.
    pub fn environment(&self) -> Vec<(String, String)> {
        let mut variables = environment::variables(&self.url, &self.store.dir().join(CA_FILE));
        variables.extend(self.fence.environment());
        variables
    }

    /// Gives a command [`Self::environment`], and hides this process's cloud and Kubernetes variables from it.
    pub fn configure(&self, command: &mut Command) {
        for (name, _) in std::env::vars_os() {
            if environment::is_hidden(&name.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        command.envs(self.environment());
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Exchange> {
        lock(&self.world).log.clone()
    }

    /// Like [`Self::requests`], and empties the log.
    pub fn take_requests(&self) -> Vec<Exchange> {
        std::mem::take(&mut lock(&self.world).log)
    }

    /// Every bearer token that an API server asked its cloud about, with the result, oldest first.
    pub fn token_reviews(&self) -> Vec<TokenReview> {
        lock(&self.world).token_reviews.clone()
    }

    /// Adds a fault. If several match a request, the oldest applies.
    pub fn inject(&self, fault: Fault) {
        lock(&self.world).faults.0.push(fault);
    }

    /// Withdraws the faults that have not been used up, and returns them.
    pub fn clear_faults(&self) -> Vec<Fault> {
        std::mem::take(&mut lock(&self.world).faults.0)
    }

    /// Runs `hook` once the `nth` accepted write from now (the next is 1) has been carried out.
    /// The reply waits for it, and it may block: this is the place to kill the client.
    pub fn after_write(&self, nth: usize, hook: impl FnOnce() + Send + 'static) {
        lock(&self.world).hooks.push((nth, Box::new(hook)));
    }

    /// Withdraws the hooks that have not run, and says how many there were.
    pub fn clear_hooks(&self) -> usize {
        std::mem::take(&mut lock(&self.world).hooks).len()
    }

    /// Replaces the limits. What already exists stays, even if it is over them.
    pub fn set_limits(&self, limits: Limits) {
        lock(&self.world).limits = limits;
    }

    /// Sets how long each operation takes, for those that start from now on.
    pub fn set_operation_time(&self, time: Duration) {
        lock(&self.world).operation_time = time;
    }

    /// Calls an API as another client. The call is not logged, meets no fault, needs no credentials, and starts
    /// operations that take no time.
    /// With control planes they still wait for Nodes: see [`Self::settle`].
    /// `target` is a path and query, such as `/subscriptions/...` or `/container/v1/projects/...`; null is no body.
    /// On AWS it is EKS's path or one like `/ec2/CreateLaunchTemplate`, and `?region=` picks another region.
    pub fn call(&self, method: Method, target: &str, body: Value) -> Reply {
        self.call_lasting(Duration::ZERO, method, target, body)
    }

    /// Like [`Self::call`], and the operation that it starts takes `time`.
    pub fn call_lasting(&self, time: Duration, method: Method, target: &str, body: Value) -> Reply {
        let mut call = Call::new(method, target, HeaderMap::new(), Default::default());
        (call.body, call.trusted) = (body, true);
        lock(&self.world).serve(&call, OperationOptions::lasting(time))
    }

    /// Makes an EKS cluster with default settings in the default region, unless it is there. See [`Self::settle`].
    pub fn add_eks_cluster(&self, name: &str) -> Result<()> {
        let reply = self.call(Method::POST, "/clusters", json!({"name": name}));
        let reason = reply.body["message"].as_str().or(reply.body["error"]["message"].as_str()).unwrap_or_default();
        ensure!(reply.is_success() || reply.status == 409, "cannot make the EKS cluster {name:?}: {reason}");
        Ok(())
    }

    /// Administrator access to a cluster made by [`Self::add_eks_cluster`]. None if it has no control plane.
    pub fn eks_access(&self, name: &str) -> Option<Access> {
        let id = self.get(&format!("/clusters/{name}"))?["arn"].as_str()?.to_owned();
        self.direct_access(&id).and(self.access(&id))
    }

    /// The object as the API shows it.
    pub fn get(&self, id: &str) -> Option<Value> {
        self.with_cloud(id, Duration::ZERO, |cloud, context| cloud.get(id, context))
    }

    /// Changes an object without the API's checks, as an autoscaler or a policy would. The object gets a new ETag.
    pub fn edit(&self, id: &str, mut change: impl FnMut(&mut Value)) -> Result<()> {
        let edited = self.with_cloud(id, Duration::ZERO, |cloud, _| cloud.edit(id, &mut change));
        ensure!(edited.with_context(|| format!("cannot edit {id} in that way"))?, "the sandbox has no {id}");
        lock(&self.world).save()
    }

    /// Keeps a cluster or pool busy for `time`, as another client's operation would.
    pub fn occupy(&self, id: &str, time: Duration) -> Result<()> {
        ensure!(self.with_cloud(id, time, |cloud, context| cloud.occupy(id, context)), "the sandbox has no {id}");
        Ok(())
    }

    fn with_cloud<T>(
        &self,
        id: &str,
        time: Duration,
        action: impl FnOnce(&mut dyn SimulatedCloud, &Context) -> T,
    ) -> T {
        lock(&self.world).with_cloud(CloudId::owning(id), OperationOptions::lasting(time), action)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.planes.close();
        self.store.release();
    }
}

async fn drive_planes(world: Arc<Mutex<World>>, planes: Arc<Planes>) {
    loop {
        let started = Instant::now();
        {
            // Hold the lock throughout. A cluster created after the snapshot would otherwise lose its control plane.
            let mut world = lock(&world);
            for request in planes.take_resizes() {
                world.resize(&request);
            }
            let (revision, clusters) = world.clusters();
            planes.reconcile(revision, clusters);
        }
        // A snapshot of a thousand nodes is slow. Back off, so that the lock is mostly free for the clouds' clients.
        tokio::time::sleep(plane::TICK.max(started.elapsed() * 4)).await;
    }
}
