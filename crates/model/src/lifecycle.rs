//! A whole resource or data source, from a [`Spec`] and the few calls that reach its API.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;

use crate::schema::Schema;
use crate::table::ownership::Ownership;
use crate::table::{Patch, conform, notices, read, unset};
use crate::{
    Action, Applied, ApplyRequest, Arg, DataSource, Diagnostic, Diagnostics, Finding, Identity, Import, Job, Json,
    LiveContext, Plan, PlanRequest, Planned, Private, Resource, Severity, Spec, Stop, Stored, Timeouts, Update, Value,
    Waivers, warnings,
};

/// The time limit of reads that we can do without: a plan's look at the cloud, and the read after a failed update.
const OPTIONAL_READ_TIMEOUT: Duration = Duration::from_secs(15);

/// The key in `private` under which the plan of a destroy notes the process that made it.
///
/// The protocol does not say that `create_before_destroy` has deposed an object. But the engines plan a deposed
/// object's destroy again in the process that applies it, which they do for no other destroy.
const DESTROY_PLANNED_BY: &str = "poolwright_destroy_planned_by";

fn this_process() -> Json {
    static ID: OnceLock<u64> = OnceLock::new();
    ID.get_or_init(|| RandomState::new().hash_one(())).to_string().into()
}

/// An update to carry out.
#[derive(Clone, Copy)]
pub struct UpdateRequest<'a> {
    /// The resource's declaration.
    pub spec: &'a Spec,
    /// The state before the update.
    pub prior: &'a Value,
    /// The values to reach. What the cloud will choose is unknown.
    pub planned: &'a Value,
    /// What the user wrote. `planned` also holds values that the cloud chose.
    pub config: &'a Value,
}

impl UpdateRequest<'_> {
    /// The live document with the planned difference in it. After a conflict, read again and patch again.
    pub fn patch(&self, live: Json) -> Patch {
        self.spec.patch(self.prior, self.planned, live)
    }
}

/// A create that did not finish.
pub struct Unfinished {
    /// An error taints what is left, so that the next apply replaces it. A warning does not.
    pub diagnostic: Diagnostic,
    /// The object's document, if the cloud accepted the create.
    pub left: Option<Json>,
}

impl From<Diagnostic> for Unfinished {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, left: None }
    }
}

/// The calls behind a resource. A document is the JSON that the spec's paths lead into. Whatever the API keeps
/// elsewhere, or not at all (such as an id), is added as a *graft*: a key that starts with `@` and is never sent.
#[async_trait]
pub trait Remote: Send + Sync + 'static {
    /// The resource's declaration.
    fn spec(&self) -> &'static Spec;

    /// The values from which `fetch` can find the object that an import names.
    fn locate(&self, import: &Import) -> Result<Value, Diagnostic>;

    /// `None` only if the API says that the object is gone.
    async fn fetch(&self, state: &Value, job: &Job) -> Result<Option<Json>, Diagnostic>;

    /// Returns the finished object's document.
    async fn create(&self, planned: &Value, request: Json, job: &Job) -> Result<Json, Unfinished>;

    /// Returns the finished object's document. Also called when there turns out to be nothing to send.
    async fn update(&self, edit: UpdateRequest<'_>, job: &Job) -> Result<Json, Diagnostic>;

    /// Notes in the state that an update failed. For a cloud whose documents show the requested values even then.
    fn note_failed_update(&self, _state: &mut Value) {}

    /// After a failed update, adds to the state the planned values that `live` lacks but may yet get, for a cloud whose
    /// documents show an update only once it is done. The next refresh tells whether they came.
    fn note_pending_update(&self, _live: &Json, _planned: &Value, _state: &mut Value) {}

    /// Returns once the object is gone.
    async fn delete(&self, prior: &Value, job: &Job) -> Result<(), Diagnostic>;

    /// Deletes an object that `create_before_destroy` has set aside, and whose replacement was created first.
    async fn delete_deposed(&self, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        self.delete(prior, job).await
    }

    /// Edits a configuration before it is planned, with what the provider block or [`Self::remember`] adds to it.
    async fn complete(&self, _prior: &Stored, _config: &mut Value) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// Stores hints for [`Self::complete`] in `private`, which the engine may lose. A refresh calls it with no
    /// `applied`. An apply gives the planned values and the new state, which differ if it failed.
    fn remember(&self, _private: &mut Private, _prior: &Value, _applied: Option<[&Value; 2]>) {}

    /// For a pool: its cluster's values (see [`Spec::read_all`]), or null if they cannot be had. `values` is the state,
    /// or for a new pool the configuration, which may hold unknowns. Only asked when something changes.
    async fn cluster(&self, _values: &Value, _job: &Job) -> Option<Value> {
        None
    }

    /// What the live cloud would refuse of a plan that creates or changes something. Facts that cannot be read give no
    /// finding.
    async fn preflight(&self, _plan: &Plan, _job: &Job) -> Vec<Finding> {
        Vec::new()
    }

    /// Runs last in every plan, one without changes included. It may edit the planned values and the changes, and
    /// returns further warnings or errors.
    async fn review(&self, _plan: &mut Plan, _job: &Job) -> Diagnostics {
        Diagnostics::new()
    }
}

/// The call behind a data source.
#[async_trait]
pub trait Lookup: Send + Sync + 'static {
    /// The data source's declaration.
    fn spec(&self) -> &'static Spec;

    /// Returns the document that the spec's paths lead into.
    async fn fetch(&self, config: &Value, job: &Job) -> Result<Json, Diagnostic>;
}

/// The resource that `remote` serves.
pub fn resource(remote: impl Remote, waivers: &Waivers) -> Arc<dyn Resource> {
    Arc::new(Declared { spec: remote.spec(), api: remote, waivers: waivers.clone() })
}

/// The data source that `lookup` serves.
pub fn data_source(lookup: impl Lookup, waivers: &Waivers) -> Arc<dyn DataSource> {
    Arc::new(Declared { spec: lookup.spec(), api: lookup, waivers: waivers.clone() })
}

struct Declared<A> {
    spec: &'static Spec,
    api: A,
    waivers: Waivers,
}

impl<A> Declared<A> {
    fn check(&self, config: &Value) -> Diagnostics {
        [notices(self.spec.args, config), self.waivers.report(self.spec.validate(config))].concat()
    }

    fn read_job(&self, values: &Value, stop: &Stop) -> Job {
        Timeouts::job(values, &Timeouts::READ, self.spec.timeouts.read, stop)
    }
}

impl<A: Remote> Declared<A> {
    async fn live_context(&self, plan: &Plan, stop: &Stop) -> LiveContext {
        let job = Job::new(stop.clone(), OPTIONAL_READ_TIMEOUT);
        let (is_new, is_replaced) = (plan.prior.is_null(), plan.action() == Action::Replace);
        LiveContext {
            cluster: self.api.cluster(if is_new || is_replaced { &plan.config } else { &plan.prior }, &job).await,
            live: if is_new { None } else { self.api.fetch(&plan.prior, &job).await.ok().flatten() },
        }
    }

    /// The findings of the rules and of preflight. Preflight runs only for a change that no rule has refused.
    async fn refusals(&self, plan: &mut Plan, stop: &Stop) -> Diagnostics {
        let mut findings = std::mem::take(&mut plan.findings);
        let is_refused = findings.iter().any(|it| it.severity == Severity::Error && !self.waivers.allows(&it.code));
        if is_refused || matches!(plan.action(), Action::Keep | Action::Destroy) {
            return self.waivers.report(findings);
        }
        let job = Job::new(stop.clone(), OPTIONAL_READ_TIMEOUT);
        let preflight = self.api.preflight(plan, &job).await;
        // Where a rule and a preflight rule share a code, preflight has the cloud's facts and the rule only estimates.
        findings.retain(|estimate| preflight.iter().all(|it| it.code != estimate.code));
        findings.extend(preflight);
        [self.waivers.report(findings), job.take_warnings()].concat()
    }

    /// The new state, and either the object's document or what went wrong.
    async fn apply_request(
        &self,
        edit: UpdateRequest<'_>,
        is_deposed: bool,
        job: &Job,
    ) -> (Value, Result<Json, Diagnostic>) {
        let UpdateRequest { spec, prior, planned, .. } = edit;
        if planned.is_null() {
            let delete = if is_deposed { self.api.delete_deposed(prior, job) } else { self.api.delete(prior, job) };
            return match delete.await {
                Ok(()) => (Value::Null, Ok(Json::Null)),
                Err(failure) => (prior.clone(), Err(failure)),
            };
        }
        if prior.is_null() {
            return match self.api.create(planned, spec.request(planned), job).await {
                Ok(live) => (spec.settle(&live, planned), Ok(live)),
                Err(Unfinished { diagnostic, left }) => {
                    (left.map(|live| spec.settle(&live, planned)).into(), Err(diagnostic))
                }
            };
        }
        let failure = match self.api.update(edit, job).await {
            Ok(live) => return (spec.settle(&live, planned), Ok(live)),
            Err(failure) => failure,
        };
        let mut prior = prior.clone();
        self.api.note_failed_update(&mut prior);
        // Part of the update may have happened, so read the state again, even if the user asked to stop.
        let Ok(Some(live)) = self.api.fetch(&prior, &Job::new(Stop::default(), OPTIONAL_READ_TIMEOUT)).await else {
            return (prior, Err(failure));
        };
        let mut state = read::after_failed_update(spec.args, &live, &prior, planned);
        self.api.note_pending_update(&live, planned, &mut state);
        (state, Err(failure))
    }
}

#[async_trait]
impl<A: Remote> Resource for Declared<A> {
    fn type_name(&self) -> &'static str {
        self.spec.type_name
    }

    fn schema(&self) -> Schema {
        self.spec.schema()
    }

    fn identity(&self) -> Option<Identity> {
        self.spec.identity
    }

    fn validate(&self, config: &Value) -> Diagnostics {
        self.check(config)
    }

    fn upgrade(&self, version: i64, state: Json) -> Result<Value, Diagnostic> {
        self.spec.upgrade(version, state)
    }

    async fn read(&self, mut prior: Stored, stop: &Stop) -> Result<Option<Stored>, Diagnostic> {
        self.api.remember(&mut prior.private, &prior.state, None);
        let live = self.api.fetch(&prior.state, &self.read_job(&prior.state, stop)).await?;
        Ok(live.map(|live| self.spec.refresh(&live, prior)))
    }

    async fn plan(&self, PlanRequest { prior, mut config }: PlanRequest, stop: &Stop) -> Planned {
        if !config.is_null()
            && let Err(refusal) = self.api.complete(&prior, &mut config).await
        {
            return Planned { planned: prior, replace: Vec::new(), diagnostics: vec![refusal] };
        }
        let mut plan = self.spec.plan(&prior, &config, LiveContext::default());
        if plan.action() != Action::Keep {
            plan = self.spec.plan(&prior, &config, self.live_context(&plan, stop).await);
        }
        let mut diagnostics = self.refusals(&mut plan, stop).await;
        if !diagnostics.iter().any(Diagnostic::is_error) {
            let job = Job::new(stop.clone(), OPTIONAL_READ_TIMEOUT);
            diagnostics.extend(self.api.review(&mut plan, &job).await);
            diagnostics.extend(job.take_warnings());
        }
        let changes = if plan.prior.is_null() { &[][..] } else { &plan.patch.changes };
        let mut ownership = Ownership::of(self.spec.args, &prior);
        ownership.plan_applied(self.spec.args, [&plan.config, &plan.prior, &plan.planned]);
        if plan.action() != Action::Replace {
            let subject = self.spec.subject(&plan.prior);
            diagnostics.extend(changes.iter().filter_map(|change| warnings::about_change(subject, change)));
            diagnostics.extend(warnings::about_deleted(subject, &plan.deleted));
            let flags = unset::ineffective_flags(self.spec.args, [&plan.prior, &plan.config], "", &ownership);
            diagnostics.extend(flags.iter().map(|flag| warnings::about_ineffective(subject, flag)));
        }
        let mut replace: Vec<_> =
            changes.iter().filter(|c| c.update == Update::Replace).map(|c| c.anchor.clone()).collect();
        replace.dedup();
        let mut private = ownership.store(prior.private);
        private.extend(plan.planned.is_null().then(|| (DESTROY_PLANNED_BY.to_owned(), this_process())));
        Planned { planned: Stored { state: plan.planned, private }, replace, diagnostics }
    }

    async fn apply(&self, ApplyRequest { prior, mut planned, config }: ApplyRequest, stop: &Stop) -> Applied {
        let is_deposed = planned.private.remove(DESTROY_PLANNED_BY) == Some(this_process());
        let (args, defaults) = (self.spec.args, self.spec.timeouts);
        let (values, operation, default): (_, Arg, _) = match (prior.is_null(), planned.state.is_null()) {
            (_, true) => (&prior, Timeouts::DELETE, defaults.delete),
            (true, _) => (&planned.state, Timeouts::CREATE, defaults.create),
            _ => (&planned.state, Timeouts::UPDATE, defaults.update),
        };
        let job = Timeouts::job(values, &operation, default, stop);
        let before = Stored { state: prior, private: planned.private };
        let ownership = Ownership::of(args, &before);
        let edit = UpdateRequest { spec: self.spec, prior: &before.state, planned: &planned.state, config: &config };
        let (state, outcome) = self.apply_request(edit, is_deposed, &job).await;

        // After a failed update, only the values that reached the cloud count as applied by us.
        let applied = if outcome.is_err() && !before.state.is_null() { &state } else { &planned.state };
        let mut ownership = ownership.after(args, &before.state, applied, &state);
        ownership.record_applied(outcome.is_err());
        let mut stored = Stored { state, private: ownership.store(before.private) };
        self.api.remember(&mut stored.private, &before.state, Some([&planned.state, &stored.state]));
        let final_diagnostic = match outcome {
            Ok(_) if stored.state.is_null() => None,
            Ok(live) => {
                let subject = self.spec.subject(&stored.state);
                warnings::about_dropped(
                    subject,
                    &self.spec.dropped_changes(&live, &before.state, stored.clone(), &config),
                )
            }
            Err(failure) => Some(failure),
        };
        Applied { stored, diagnostics: job.take_warnings().into_iter().chain(final_diagnostic).collect() }
    }

    async fn import(&self, import: Import, stop: &Stop) -> Result<Stored, Diagnostic> {
        let known = self.api.locate(&import)?;
        let live = self.api.fetch(&known, &self.read_job(&known, stop)).await?.ok_or_else(|| {
            let summary = format!("There is no such {} to import", self.spec.type_name);
            Diagnostic::error(summary, format!("Check the id. It has the form {}.", self.spec.import_ids.join(" or ")))
        })?;
        Ok(Stored { state: self.spec.read_all(&live, &known), ..Stored::default() })
    }
}

#[async_trait]
impl<A: Lookup> DataSource for Declared<A> {
    fn type_name(&self) -> &'static str {
        self.spec.type_name
    }

    fn schema(&self) -> Schema {
        self.spec.schema()
    }

    fn validate(&self, config: &Value) -> Diagnostics {
        self.check(config)
    }

    async fn read(&self, config: Value, stop: &Stop) -> Result<Value, Diagnostic> {
        let config = conform(self.spec.args, &config);
        let live = self.api.fetch(&config, &self.read_job(&config, stop)).await?;
        Ok(read::block(self.spec.args, &live, &config, read::Extent::Managed))
    }
}
