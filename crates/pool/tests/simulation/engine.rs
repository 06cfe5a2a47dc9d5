//! A pool resource on the simulated cloud, and an engine that refreshes, plans and applies it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures_util::future::join_all;
use poolwright_model::Type::{Int, Text};
use poolwright_model::Update::{InPlace, Rotate};
use poolwright_model::{
    ApplyRequest, Arg, Diagnostic, Diagnostics, Import, Job, Json, Plan, PlanRequest, Remote, Resource, Spec, Stop,
    Stored, Unfinished, UpdateRequest, Value, Waivers, join, resource,
};
use poolwright_pool::{Cloud, Freshness, PoolManager, PoolResource, PoolUpdate, ROTATION};

use crate::cloud::{Client, CloudPool};
use crate::world::Shared;

static SPEC: Spec = Spec::new(
    "sim",
    "sim_pool",
    0,
    join!(
        &[
            Arg::new("title", Text, "called", Rotate, ""),
            Arg::new("image", Int, "image", Rotate, ""),
            Arg::new("ceiling", Int, "ceiling", InPlace, ""),
        ],
        ROTATION
    ),
    "",
);

struct Pools {
    client: Client,
    manager: PoolManager,
}

fn title(values: &Value) -> &str {
    values.get("title").as_str().unwrap()
}

impl Pools {
    fn view(&self, name: &str) -> Option<Json> {
        self.client.format.view(&Vec::from_iter(self.client.world.lock().pools.iter().map(CloudPool::document)), name)
    }
}

#[async_trait]
impl Remote for Pools {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    fn locate(&self, _: &Import) -> Result<Value, Diagnostic> {
        unreachable!("nothing is imported")
    }

    async fn fetch(&self, state: &Value, _: &Job) -> Result<Option<Json>, Diagnostic> {
        Ok(self.view(title(state)))
    }

    async fn create(&self, planned: &Value, request: Json, job: &Job) -> Result<Json, Unfinished> {
        self.manager.note_created(&self.client, title(planned), planned);
        self.client.create(request, job).await?;
        Ok(self.view(title(planned)).unwrap())
    }

    async fn update(&self, edit: UpdateRequest<'_>, job: &Job) -> Result<Json, Diagnostic> {
        let UpdateRequest { prior, planned, config, .. } = edit;
        let update = PoolUpdate { name: title(prior), planned, config, patch: &|pool| edit.patch(pool) };
        self.manager.rotate(&self.client, update, async { Ok(()) }, job).await?;
        let pools = self.client.pools(Freshness::Fresh, job).await?;
        let pool = pools.into_iter().find(|pool| pool.name == title(planned));
        pool.map(|pool| pool.document).ok_or_else(|| Diagnostic::error("The pool is gone", ""))
    }

    async fn delete(&self, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        self.manager.delete(&self.client, title(prior), prior, job).await
    }

    async fn delete_deposed(&self, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        self.manager.delete_deposed(&self.client, title(prior), prior, job).await
    }

    async fn review(&self, plan: &mut Plan, job: &Job) -> Diagnostics {
        let pools = |pool: &Json| vec![pool.clone()];
        let resource = PoolResource { spec: &SPEC, format: self.client.format, block: None, pools, relocation: None };
        self.manager.review(&resource, &self.client, plan, job).await
    }
}

/// A resource's address, and whether it is the deposed object at that address.
pub(crate) type Address = (&'static str, bool);
pub(crate) type State = BTreeMap<Address, Stored>;

/// One provider process, and the state that its engine saves as it goes.
pub(crate) struct Engine {
    resource: Arc<dyn Resource>,
    pub state: Mutex<State>,
    pub diagnostics: Mutex<Diagnostics>,
    /// Whether any plan was not empty.
    pub has_changes: Mutex<bool>,
}

impl Engine {
    pub(crate) fn new(world: &Shared, provider_block: &Value, state: State) -> Self {
        let pools = Pools {
            client: Client { world: world.clone(), format: world.lock().format },
            manager: PoolManager::default(),
        };
        pools.manager.configure(provider_block);
        let (diagnostics, has_changes) = Default::default();
        Self { resource: resource(pools, &Waivers::default()), state: Mutex::new(state), diagnostics, has_changes }
    }

    /// Applies all addresses side by side. One that `configs` lacks is destroyed.
    pub(crate) async fn apply(&self, configs: &BTreeMap<&'static str, Value>, stop: &Stop) {
        let each = ["a", "b"].map(async |name| {
            if self.change((name, false), configs.get(name).cloned().unwrap_or_default(), stop).await {
                self.change((name, true), Value::Null, stop).await;
            }
        });
        join_all(each).await;
    }

    /// Refreshes, plans and applies one address. Returns whether that succeeded.
    async fn change(&self, address: Address, config: Value, stop: &Stop) -> bool {
        let held = self.state.lock().unwrap().get(&address).cloned();
        let prior = match held {
            Some(held) => self.resource.read(held, stop).await.unwrap().unwrap_or_default(),
            None => Stored::default(),
        };
        self.save(address, prior.clone());
        if prior.state.is_null() && config.is_null() {
            return true;
        }
        let mut plan = self.resource.plan(PlanRequest { prior: prior.clone(), config: config.clone() }, stop).await;
        if plan.planned.state == prior.state {
            return true;
        }
        *self.has_changes.lock().unwrap() = true;
        if plan.planned.state.is_null() && !address.1 {
            // Only a deposed object's destroy is planned in the process that applies it.
            plan.planned.private.clear();
        }
        let mut diagnostics = plan.diagnostics;
        if !diagnostics.iter().any(Diagnostic::is_error) {
            let applied =
                self.resource.apply(ApplyRequest { prior: prior.state, planned: plan.planned, config }, stop).await;
            self.save(address, applied.stored);
            diagnostics.extend(applied.diagnostics);
        }
        let has_succeeded = !diagnostics.iter().any(Diagnostic::is_error);
        self.diagnostics.lock().unwrap().extend(diagnostics);
        has_succeeded
    }

    fn save(&self, address: Address, stored: Stored) {
        let mut state = self.state.lock().unwrap();
        state.remove(&address);
        state.extend((!stored.state.is_null()).then_some((address, stored)));
    }
}
