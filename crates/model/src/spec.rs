//! All that is declared about a resource type, and what follows from it with no I/O.

use crate::schema::Schema;
use crate::table::derived::drop_stale;
use crate::table::draft::{Draft, Planner};
use crate::table::evaluate::Evaluator;
use crate::table::ownership::Ownership;
use crate::table::patch::{UnknownMeaning, patch};
use crate::table::read::{self, Extent};
use crate::table::{self, Change, Deleted, Flow, Patch, conform, unset};
use crate::{
    Diagnostic, Evaluation, Finding, Identity, Json, Path, PreflightRule, Private, RuleSet, Stage, Stored, Subject,
    Table, Timeouts, Update, Value,
};

/// The key under which a pool's document carries those values of its cluster that its rows' tests read. A refresh
/// stores them in `private`, so that the engine's second plan, at apply, sees the same values as the first.
pub const CLUSTER_GRAFT: &str = "@clusterValues";
const CLUSTER_KEY: &str = "poolwright_cluster";

/// A resource type's declaration. Write one as `Spec { rules: .., ..Spec::new(..) }`.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// Our provider's name, which is also the prefix of its rule codes.
    pub provider: &'static str,
    /// Upstream's name for the resource type.
    pub type_name: &'static str,
    /// Upstream's schema version.
    pub version: i64,
    /// For the schema and the reference page.
    pub doc: &'static str,
    /// The resource's arguments and attributes.
    pub args: Table,
    /// The rules that need no facts from the cloud.
    pub rules: &'static [RuleSet],
    /// Each group of preflight rules with the block that it is about, for the manual and for waivers.
    /// [`crate::Remote::preflight`] runs them.
    pub preflight_rules: &'static [(&'static str, &'static [&'static PreflightRule])],
    /// `None` if it is imported only by id.
    pub identity: Option<Identity>,
    /// The defaults of the `timeouts` block.
    pub timeouts: Timeouts,
    /// A short configuration, for the manual.
    pub example: &'static str,
    /// The forms of id that an import takes, for the manual and for messages.
    pub import_ids: &'static [&'static str],
    /// Edits a stored state, given its schema version, where former names are not enough.
    pub migrate: Option<fn(i64, &mut Json)>,
    /// The argument that holds the object's name, for messages.
    pub name_argument: &'static str,
    /// Whether a pool with this configuration is replaced, and not rotated, where its rows say [`Update::Rotate`].
    pub replaces_instead: fn(&Value) -> bool,
}

/// What a plan does to one resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The planned values are the prior ones.
    Keep,
    /// There is no prior state.
    Create,
    /// Holds the most drastic update, which is below [`Update::Replace`]. `None` if only the state changes.
    Update(Option<Update>),
    /// The engine destroys the resource and creates it again.
    Replace,
    /// There is no configuration.
    Destroy,
}

/// What a plan has read from the cloud.
#[derive(Clone, Debug, Default)]
pub struct LiveContext {
    /// The object's document as it is now.
    pub live: Option<Json>,
    /// For a pool's rules, the values of its cluster. Without them a resource stands in as its own cluster.
    pub cluster: Option<Value>,
}

/// What a saved plan shows of a configuration. It does not say which values were written and which are defaults.
#[derive(Clone, Copy, Debug)]
pub struct ConfigBounds<'a> {
    /// All that may have been configured.
    pub most: &'a Value,
    /// Only what was certainly configured, with null for the rest.
    pub least: &'a Value,
}

/// One resource's plan. All values are in the table's shape, under current names.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Null for a create.
    pub prior: Value,
    /// Null for a destroy.
    pub config: Value,
    /// Null for a destroy.
    pub planned: Value,
    /// The difference, applied to the live document, or else to one rebuilt from the prior state.
    pub patch: Patch,
    /// The changes as the prior state alone shows them. Only these may decide a planned value.
    pub expected: Vec<Change>,
    /// The kept arguments that we applied and the configuration no longer has.
    pub deleted: Vec<Deleted>,
    /// What the rules of [`Stage::Plan`] or [`Stage::Destroy`] found.
    pub findings: Vec<Finding>,
    /// What the plan read from the cloud.
    pub live_context: LiveContext,
    /// What was stored beside the prior state.
    pub private: Private,
}

impl Plan {
    fn unchanged(prior: Value, private: Private, config: Value, planned: Value, live_context: LiveContext) -> Self {
        let (patch, expected, deleted, findings) = Default::default();
        Self { prior, config, planned, patch, expected, deleted, findings, live_context, private }
    }

    /// What the engine will do with this plan.
    pub fn action(&self) -> Action {
        match self.patch.update() {
            _ if self.planned.is_null() => Action::Destroy,
            _ if self.prior.is_null() => Action::Create,
            _ if self.planned == self.prior => Action::Keep,
            Some(Update::Replace) => Action::Replace,
            update => Action::Update(update),
        }
    }

    /// The arguments whose change takes `update`, each once and dotted.
    pub fn arguments(&self, update: Update) -> Vec<String> {
        let changes = self.patch.changes.iter().filter(|change| change.update == update);
        let mut arguments: Vec<String> = changes.map(|change| change.path.argument()).collect();
        arguments.sort();
        arguments.dedup();
        arguments
    }
}

/// The subject of the rules for a create, with the resource's own values as its cluster's.
fn as_own_cluster<'a>(config: &'a Value, planned: &'a Value) -> Subject<'a> {
    Subject { config, planned, prior: &Value::Null, cluster: planned, live: None, is_saved: false }
}

impl Spec {
    /// A spec with no rules and no import.
    pub const fn new(
        provider: &'static str,
        type_name: &'static str,
        version: i64,
        args: Table,
        doc: &'static str,
    ) -> Self {
        let timeouts = Timeouts { create: 20, read: 5, update: 20, delete: 20 };
        Self {
            provider,
            type_name,
            version,
            doc,
            args,
            rules: &[],
            preflight_rules: &[],
            identity: None,
            timeouts,
            example: "",
            import_ids: &[],
            migrate: None,
            name_argument: "name",
            replaces_instead: |_| false,
        }
    }

    /// What the engine checks configurations against.
    pub fn schema(&self) -> Schema {
        Schema { version: self.version, block: table::block(self.args, self.doc) }
    }

    /// What messages call the object that has these values.
    pub(crate) fn subject<'a>(&self, values: &'a Value) -> &'a str {
        values.get(self.name_argument).text().unwrap_or(self.type_name)
    }

    /// What can never be valid. [`table::notices`] has what concerns only our own schema.
    pub fn validate(&self, config: &Value) -> Vec<Finding> {
        let config = conform(self.args, config);
        let planned = self.as_new(&config);
        self.evaluate(Stage::Validate, as_own_cluster(&config, &planned))
    }

    /// What [`Self::validate`] and the plan of a create would find, without the cost of planning.
    pub fn evaluate_create(&self, config: &Value, cluster: Option<&Value>) -> Vec<Finding> {
        let config = conform(self.args, config);
        let planned = self.as_new(&config);
        let alone = as_own_cluster(&config, &planned);
        let mut findings = self.evaluate(Stage::Validate, alone);
        findings.extend(self.evaluate(Stage::Plan, Subject { cluster: cluster.unwrap_or(&planned), ..alone }));
        findings
    }

    /// Evaluates the rules on a change that another provider has planned: a create if `prior` is null, and otherwise an
    /// update in place, even if we would replace. Without `cluster`, the resource's own values serve as its cluster's.
    pub fn evaluate_saved(&self, prior: &Value, config: ConfigBounds<'_>, cluster: Option<&Value>) -> Evaluation {
        let least = (config.most != config.least).then(|| conform(self.args, config.least));
        let most = conform(self.args, config.most);
        let configs = [&most, least.as_ref().unwrap_or(&most)];
        let both = |make: &dyn Fn(&Value) -> Value| (make(&most), least.as_ref().map(make));
        let mut evaluation = Evaluation::default();
        let mut add_stage = |stage, (most, least): &(Value, Option<Value>), prior, cluster: Option<&Value>| {
            let cluster = cluster.unwrap_or(most);
            let subject = Subject { config: configs[0], planned: most, prior, cluster, live: None, is_saved: true };
            let least = Subject { config: configs[1], planned: least.as_ref().unwrap_or(most), ..subject };
            evaluation = self.add_evaluation(std::mem::take(&mut evaluation), stage, subject, Some(least));
        };
        let new = both(&|config| self.as_new(config));
        add_stage(Stage::Validate, &new, &Value::Null, None);
        if prior.is_null() {
            add_stage(Stage::Plan, &new, prior, cluster);
        } else {
            let stored = Stored { state: conform(self.args, prior), private: Default::default() };
            let (ownership, prior) = (Ownership::of(self.args, &stored), &stored.state);
            let draft = |config: &Value| {
                Draft::new(self.args, config, prior, &ownership, cluster.unwrap_or(config), Planner::SavedPlan)
            };
            // A value that may not have been configured is no change when left out, so both bounds share these changes.
            let body = self.request(prior);
            let changes = patch(self.args, prior, &draft(configs[0]).values, body, UnknownMeaning::Change).changes;
            add_stage(Stage::Plan, &both(&|config| draft(config).without_stale(&changes)), prior, cluster);
        }
        evaluation.undecided.retain(|code| evaluation.findings.iter().all(|finding| finding.code != *code));
        evaluation
    }

    /// The values of a new object as its rules see them: what the cloud has yet to choose is null.
    pub fn values_when_new(&self, config: &Value) -> Value {
        self.as_new(&conform(self.args, config))
    }

    fn as_new(&self, config: &Value) -> Value {
        Draft::new(self.args, config, &Value::Null, &Ownership::default(), &Value::Null, Planner::Us).values
    }

    fn evaluate(&self, stage: Stage, subject: Subject<'_>) -> Vec<Finding> {
        self.add_evaluation(Evaluation::default(), stage, subject, None).findings
    }

    fn add_evaluation(
        &self,
        evaluation: Evaluation,
        stage: Stage,
        most: Subject<'_>,
        least: Option<Subject<'_>>,
    ) -> Evaluation {
        let mut evaluator = Evaluator { provider: self.provider, rules: self.rules, stage, evaluation };
        evaluator.block(self.args, most, least, &Path::default());
        evaluator.evaluation
    }

    /// Plans from values of any release, ours or upstream's. In `config`, what is omitted must be null.
    pub fn plan(&self, prior: &Stored, config: &Value, live_context: LiveContext) -> Plan {
        self.plan_by(Planner::Us, prior, config, live_context)
    }

    /// The changes that a saved plan makes, given its planned values. They include what we would have left alone.
    pub fn plan_saved(&self, prior: &Stored, planned: &Value) -> Plan {
        self.plan_by(Planner::SavedPlan, prior, planned, LiveContext::default())
    }

    fn plan_by(&self, planner: Planner, prior: &Stored, config: &Value, live_context: LiveContext) -> Plan {
        let stored = Stored { state: conform(self.args, &prior.state), private: prior.private.clone() };
        let (ownership, config) = (Ownership::of(self.args, &stored), conform(self.args, config));
        let Stored { state: prior, private } = stored;
        let cluster = live_context.cluster.as_ref();
        if config.is_null() {
            let subject = Subject {
                config: &prior,
                planned: &prior,
                prior: &prior,
                cluster: cluster.unwrap_or(&prior),
                live: None,
                is_saved: false,
            };
            let findings = self.evaluate(Stage::Destroy, subject);
            return Plan { findings, ..Plan::unchanged(prior, private, config, Value::Null, live_context) };
        }

        let seen_cluster = private.get(CLUSTER_KEY).map(Value::from);
        let draft =
            Draft::new(self.args, &config, &prior, &ownership, seen_cluster.as_ref().unwrap_or(&config), planner);
        if draft.values == prior {
            let deleted = draft.deleted(&[]);
            return Plan { deleted, ..Plan::unchanged(prior, private, config, draft.values, live_context) };
        }
        let patch_on = |body| {
            let mut patch = patch(self.args, &prior, &draft.values, body, UnknownMeaning::Change);
            let rotating = patch.changes.iter_mut().filter(|change| change.update == Update::Rotate);
            rotating.filter(|_| (self.replaces_instead)(&config)).for_each(|change| change.update = Update::Replace);
            patch
        };
        // The engine plans again at apply and must get the same values, so the live document must not decide which of
        // them are unknown.
        let offline = patch_on(self.request(&prior));
        let (planned, expected) = (draft.finish(&offline.changes), offline.changes.clone());
        let mut patch = live_context.live.clone().map_or(offline, patch_on);
        drop_stale(self.args, &planned, &patch.changes, &mut patch.body, &Path::default());

        // For the rules, a replacement is a create.
        let is_replaced = !prior.is_null() && patch.update() == Some(Update::Replace);
        let (evaluated, evaluated_prior) =
            if is_replaced { (self.as_new(&config), &Value::Null) } else { (draft.without_stale(&expected), &prior) };
        let subject = Subject {
            config: &config,
            planned: &evaluated,
            prior: evaluated_prior,
            cluster: cluster.unwrap_or(&evaluated),
            live: live_context.live.as_ref(),
            is_saved: false,
        };
        let findings = self.evaluate(Stage::Plan, subject);
        let deleted = draft.deleted(&expected);
        Plan { prior, config, planned, patch, expected, deleted, findings, live_context, private }
    }

    /// The document that creates an object with these values.
    pub fn request(&self, planned: &Value) -> Json {
        self.patch(&Value::Null, planned, Json::Object(Default::default())).body
    }

    /// Puts what differs between `prior` and `planned` into the live document. Unknowns are left to the cloud.
    pub fn patch(&self, prior: &Value, planned: &Value, live: Json) -> Patch {
        let mut patch = patch(self.args, prior, planned, live, UnknownMeaning::Stay);
        if !prior.is_null() {
            drop_stale(self.args, planned, &patch.changes, &mut patch.body, &Path::default());
        }
        patch
    }

    /// Refreshes a state from the object's document.
    pub fn read(&self, live: &Json, prior: &Value) -> Value {
        read::block(self.args, live, prior, Extent::Managed)
    }

    /// Refreshes a state, and the record in `private` of who set each value.
    pub fn refresh(&self, live: &Json, prior: Stored) -> Stored {
        // Taken from the prior state: an inherited value stays inherited when the cloud changes it.
        let before = Ownership::of(self.args, &prior);
        let mut state = self.read(live, &unset::before_read(self.args, &prior.state, &before));
        let inverted = unset::after_read(self.args, &mut state, &prior.state, &before);
        let mut ownership = before.after(self.args, &prior.state, &prior.state, &state);
        ownership.record_inverted(inverted);
        let stored = Stored { state, private: ownership.store(prior.private) };
        stored.with_cluster(live.get(CLUSTER_GRAFT).cloned())
    }

    /// The changes that a write sent and that the read after it does not show. `written` holds the state after the
    /// apply.
    pub(crate) fn dropped_changes(&self, live: &Json, prior: &Value, written: Stored, config: &Value) -> Vec<Change> {
        let sent = self.patch(prior, &written.state, self.request(prior)).changes;
        let mut left = self.plan(&self.refresh(live, written), config, LiveContext::default()).expected;
        left.retain(|change| {
            let is_missing = change.before.is_zero() && !change.after.is_zero() && change.arg.flow == Flow::Both;
            is_missing && sent.iter().any(|sent| sent.path.argument() == change.path.argument())
        });
        left
    }

    /// Every value in a document, as an import has them. `known` gives what the document cannot, and may be null.
    pub fn read_all(&self, live: &Json, known: &Value) -> Value {
        read::block(self.args, live, known, Extent::Everything)
    }

    /// The state after an apply.
    pub fn settle(&self, live: &Json, planned: &Value) -> Value {
        read::fill_unknowns(planned, &self.read(live, planned))
    }

    /// Opens a stored state.
    pub fn upgrade(&self, version: i64, mut state: Json) -> Result<Value, Diagnostic> {
        if version > self.version {
            let detail = format!(
                "The state has schema version {version}, and this release reads up to {}. Upgrade Poolwright, or keep \
                 the resource with the provider that wrote it.",
                self.version
            );
            return Err(Diagnostic::error(format!("The state of this {} is too new", self.type_name), detail));
        }
        self.migrate.inspect(|migrate| migrate(version, &mut state));
        let mut state = conform(self.args, &state.into());
        // A guard such as `deletion_protection` holds for state that predates it, even without a refresh.
        for arg in self.args.iter().filter(|arg| arg.flow == Flow::Local) {
            if state.get(arg.name).is_null() {
                state.set(arg.name, arg.default());
            }
        }
        Ok(state)
    }
}

impl Stored {
    /// Notes the values of a pool's cluster, as a refresh does. See [`CLUSTER_GRAFT`].
    pub fn with_cluster(mut self, cluster: Option<Json>) -> Self {
        self.private.extend(cluster.map(|cluster| (CLUSTER_KEY.to_owned(), cluster)));
        self
    }
}
