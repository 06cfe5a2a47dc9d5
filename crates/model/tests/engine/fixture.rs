use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures_util::FutureExt;
use poolwright_model::table::conform;
use poolwright_model::*;
use serde_json::json;

const TAINT: Table = &[
    Arg::new("key", Type::Text, "key", Update::AsParent, "").required(),
    Arg::new("value", Type::Text, "value", Update::AsParent, ""),
    Arg::new("effect", Type::Text, "effect", Update::AsParent, "").required().one_of(&["NO_SCHEDULE", "NO_EXECUTE"]),
];
const GPU: Table = &[
    Arg::new("count", Type::Int, "count", Update::Rotate, "").required().codec(Codec::Quoted),
    Arg::new("driver", Type::Text, "driver", Update::RecreatesNodes, "").kept().added_later(),
];
const UPGRADE: Table = &[
    Arg::new("max_surge", Type::Text, "maxSurge", Update::AsParent, "").unset(Unset::Both(Lit::Text("10%"))),
    Arg::new("soak", Type::Int, "soak", Update::AsParent, "").range(1, 30),
];
const IDENTITY: Table = &[
    Arg::output("id", Type::Text, "id", ""),
    Arg::new("name", Type::Text, "name", Update::Replace, "").required(),
    Arg::new("location", Type::Form(&Form::LOCATION), "location", Update::Replace, "").kept(),
];
const POOL: Table = join!(
    IDENTITY,
    &[
        Arg::new("version", Type::Form(&Form::VERSION), "p.version", Update::RecreatesNodes, "").kept(),
        Arg::output("current_version", Type::Text, "p.current", "").follows(&["version"]),
        Arg::new("priority", Type::Text, "p.priority", Update::Replace, "").defaulted(Lit::Text("Regular")),
        Arg::new("auto_scaling_enabled", Type::Bool, "p.scale", Update::InPlace, "").formerly(&["enable_auto_scaling"]),
        Arg::new("count", Type::Int, "p.count", Update::InPlace, "")
            .kept()
            .yields(|context| context.config("auto_scaling_enabled").is_true()),
        Arg::new("initial_count", Type::Int, "p.initial", Update::AtCreate, "").write_only(),
        Arg::new("cleaner", Type::Bool, "p.cleaner.enabled", Update::InPlace, ""),
        Arg::new("policy", Type::Bool, "p.policy", Update::InPlace, "").shown(),
        Arg::new("encrypted", Type::Bool, "p.encrypted", Update::Rotate, ""),
        Arg::new("cfs_quota", Type::Bool, "p.cfs", Update::InPlace, "").when_absent(Lit::Bool(true)),
        Arg::new("zones", Type::TEXT_SET, "p.zones", Update::Rotate, "").kept(),
        Arg::new("labels", Type::TEXT_MAP, "p.labels", Update::InPlace, "").cloud_filled(),
        Arg::new("node_taints", Type::List(&Type::Form(&Form::TAINT)), "p.taints", Update::InPlace, "")
            .unordered()
            .injected(|pool, identity| pool.get("priority").as_str() == Some("Spot") && identity == "spot:NoSchedule"),
        Arg::new("taint", Type::Objects(TAINT), "p.shared", Update::InPlace, "")
            .keyed_by(&["key", "effect"])
            .shared()
            .via("taints"),
        Arg::new("gpu", Type::Objects(GPU), "p.gpus", Update::Rotate, "").void_when(|gpu| gpu.get("count").is_zero()),
        Arg::new("upgrade", Type::Block(UPGRADE), "p.upgrade", Update::InPlace, ""),
        Arg::new("defender", Type::Block(&[]), "p.defender", Update::InPlace, "").switch("enabled"),
        Arg::local("protected", Type::Bool, "").defaulted(Lit::Bool(true)),
        Arg::retired("bridge", Type::Text, "It does nothing."),
        Timeouts::ALL,
    ]
);
const SPOT_SURGE: Rule = Rule {
    code: "test/spot-surge",
    severity: Severity::Error,
    stage: Stage::Plan,
    arguments: &["upgrade.max_surge", "priority"],
    reason: "Spot pools cannot surge.",
    cure: "Remove it.",
    source: "",
    check: |pool| {
        let is_spot = pool.planned.get("priority").as_str() == Some("Spot");
        (is_spot && !pool.planned.at("upgrade.max_surge").is_null()).then(String::new)
    },
};
pub(crate) static SPEC: Spec =
    Spec { rules: &[RuleSet { under: "", rules: &[SPOT_SURGE] }], ..Spec::new("test", "pool", 1, POOL, "") };

#[derive(Default)]
struct Cloud {
    live: Json,
    writes: usize,
    fails_after_writing: bool,
}

struct Api(Arc<Mutex<Cloud>>);

#[async_trait]
impl Remote for Api {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    fn locate(&self, _: &Import) -> Result<Value, Diagnostic> {
        Ok(Value::Null)
    }

    async fn fetch(&self, _: &Value, _: &Job) -> Result<Option<Json>, Diagnostic> {
        Ok(Some(self.0.lock().unwrap().live.clone()))
    }

    async fn create(&self, _: &Value, mut request: Json, _: &Job) -> Result<Json, Unfinished> {
        for (path, value) in [("id", json!("1")), ("p.version", json!("1.32.7")), ("p.zones", json!(["a", "b"]))] {
            if document::get(&request, path).is_null() {
                document::set(&mut request, path, value);
            }
        }
        self.0.lock().unwrap().live = request.clone();
        Ok(request)
    }

    async fn update(&self, edit: UpdateRequest<'_>, _: &Job) -> Result<Json, Diagnostic> {
        let mut cloud = self.0.lock().unwrap();
        let patch = edit.patch(cloud.live.clone());
        if patch.needs_request() {
            (cloud.live, cloud.writes) = (patch.body, cloud.writes + 1);
        }
        if std::mem::take(&mut cloud.fails_after_writing) {
            return Err(Diagnostic::error("Timed out", ""));
        }
        Ok(cloud.live.clone())
    }

    async fn delete(&self, _: &Value, _: &Job) -> Result<(), Diagnostic> {
        self.0.lock().unwrap().live = Json::Null;
        Ok(())
    }
}

/// Stands for a value that is not known until apply.
pub(crate) const UNKNOWN: &str = "(unknown)";

pub(crate) fn config(json: Json) -> Value {
    fn mark(value: Value) -> Value {
        match value {
            Value::String(text) if text == UNKNOWN => Value::Unknown,
            Value::List(items) => items.into_iter().map(mark).collect(),
            Value::Map(entries) => Value::object(entries.into_iter().map(|(key, value)| (key, mark(value)))),
            other => other,
        }
    }
    let mut config = mark(json.into());
    if config.get("name").is_null() {
        config.set("name", "a");
    }
    config
}

pub(crate) struct World {
    cloud: Arc<Mutex<Cloud>>,
    pub resource: Arc<dyn Resource>,
    pub stored: Stored,
}

fn now<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().unwrap()
}

impl World {
    pub(crate) fn new(waivers: &str) -> Self {
        let cloud = Arc::<Mutex<Cloud>>::default();
        Self { resource: resource(Api(cloud.clone()), &Waivers::parse(waivers)), cloud, stored: Stored::default() }
    }

    pub(crate) fn created(json: Json) -> Self {
        let mut world = Self::new("");
        world.apply(json);
        world
    }

    /// With a state that another provider wrote.
    pub(crate) fn handed_over(state: Json, live: Json) -> Self {
        let mut world = Self::new("");
        world.stored.state = world.resource.upgrade(1, state).unwrap();
        world.cloud.lock().unwrap().live = live;
        world
    }

    pub(crate) fn import(&mut self) {
        self.stored = now(self.resource.import(Import::Id("1".into()), &Stop::default())).unwrap();
    }

    pub(crate) fn plan(&mut self, json: Json) -> Planned {
        if !self.stored.state.is_null() {
            self.stored = now(self.resource.read(self.stored.clone(), &Stop::default())).unwrap().unwrap();
        }
        now(self.resource.plan(PlanRequest { prior: self.stored.clone(), config: config(json) }, &Stop::default()))
    }

    #[track_caller]
    pub(crate) fn assert_quiet(&mut self, json: Json) {
        let plan = self.plan(json);
        assert_eq!(conform(SPEC.args, &plan.planned.state), conform(SPEC.args, &self.stored.state));
        assert_eq!(plan.diagnostics, vec![]);
    }

    /// Applies in place, checks that the next plan is empty, and returns the number of writes.
    #[track_caller]
    pub(crate) fn apply(&mut self, json: Json) -> usize {
        let before = self.cloud.lock().unwrap().writes;
        let plan = self.plan(json.clone());
        assert!(plan.replace.is_empty() && !plan.diagnostics.iter().any(Diagnostic::is_error), "{plan:?}");
        let request =
            ApplyRequest { prior: self.stored.state.clone(), planned: plan.planned, config: json.clone().into() };
        self.stored = now(self.resource.apply(request, &Stop::default())).stored;
        assert!(!self.stored.state.has_unknown());
        self.assert_quiet(json);
        self.cloud.lock().unwrap().writes - before
    }

    pub(crate) fn apply_and_fail(&mut self, json: Json) {
        self.cloud.lock().unwrap().fails_after_writing = true;
        let (planned, config) = (self.plan(json.clone()).planned, json.into());
        let applied = now(self
            .resource
            .apply(ApplyRequest { prior: self.stored.state.clone(), planned, config }, &Stop::default()));
        assert!(applied.diagnostics[0].is_error());
        self.stored = applied.stored;
    }

    pub(crate) fn live(&self, path: &str) -> Json {
        document::get(&self.cloud.lock().unwrap().live, path).clone()
    }

    pub(crate) fn meddle(&self, path: &str, value: Json) {
        document::set(&mut self.cloud.lock().unwrap().live, path, value);
    }

    pub(crate) fn action(&self, json: Json) -> Action {
        SPEC.plan(&self.stored, &config(json), LiveContext { live: Some(self.live("")), cluster: None }).action()
    }
}
