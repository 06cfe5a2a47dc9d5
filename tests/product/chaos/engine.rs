//! Refresh, plan and apply as the engines do them, checking the provider's invariants at each step.

use std::collections::BTreeMap;
use std::time::Duration;

use poolwright_model::{ApplyRequest, Diagnostic, Import, PlanRequest, Planned, Resource, Stop, Stored, Value};
use poolwright_testkit::sandbox::Sandbox;
use poolwright_testkit::{Result, bail, ensure};

use super::clouds::{Cloud, PoolSettings};

#[derive(Clone, Copy, Debug)]
pub(super) enum Interruption {
    None,
    /// Ctrl-C.
    Stop(Duration),
    /// `kill -9`: what was under way is not saved.
    Kill(Duration),
}

#[derive(Clone, Default)]
struct Instance {
    stored: Stored,
    is_tainted: bool,
}

pub(super) struct Engine<'a> {
    cloud: &'static Cloud,
    sandbox: &'a Sandbox,
    state: BTreeMap<&'static str, Instance>,
    /// The pools that the present run's plan shows as deleted, replaced or rotated.
    planned_deletes: Vec<&'static str>,
    /// Whether the present run has found nothing to do.
    is_no_op: bool,
    pub was_killed: bool,
    pub history: Vec<String>,
}

impl<'a> Engine<'a> {
    pub(super) fn new(cloud: &'static Cloud, sandbox: &'a Sandbox) -> Self {
        Self {
            cloud,
            sandbox,
            state: BTreeMap::new(),
            planned_deletes: Vec::new(),
            is_no_op: true,
            was_killed: false,
            history: Vec::new(),
        }
    }

    /// Applies until the plan is empty. The first apply may end in an import, the second repairs, the third is a no-op.
    pub(super) async fn converge(&mut self, desired: &BTreeMap<&'static str, PoolSettings>) -> Result<()> {
        for _ in 0..3 {
            self.apply(desired, Interruption::None).await?;
            if self.is_no_op {
                return Ok(());
            }
        }
        bail!("the plan is still not empty")
    }

    pub(super) async fn apply(
        &mut self,
        desired: &BTreeMap<&'static str, PoolSettings>,
        interruption: Interruption,
    ) -> Result<()> {
        self.history.push(format!("apply {desired:?}, {interruption:?}"));
        (self.planned_deletes, self.is_no_op) = (Vec::new(), true);
        let (stop, lifetime) = match interruption {
            Interruption::None => (Stop::default(), Duration::from_hours(24)),
            Interruption::Stop(after) => (Stop::when(tokio::time::sleep(after)), Duration::from_hours(24)),
            Interruption::Kill(after) => (Stop::default(), after),
        };
        let resource = self.cloud.launch(self.sandbox, self.cloud.pool_type)?;
        let reconcile = async {
            for name in super::POOLS {
                if let Err(failure) = self.reconcile(&*resource, name, desired.get(name), &stop).await? {
                    self.is_no_op = false;
                    self.history.push(format!("  {name}: {failure}"));
                }
            }
            anyhow::Ok(())
        };
        match tokio::time::timeout(lifetime, reconcile).await {
            Ok(outcome) => outcome?,
            Err(_) => self.was_killed = true,
        }

        for request in self.sandbox.take_requests().iter().filter(|request| request.write) {
            let name = request.path.rsplit('/').next().unwrap_or_default();
            self.history.push(format!("    {} {name} {:?}", request.method, request.status));
            let is_shown = self.planned_deletes.contains(&name.trim_end_matches("tmp"));
            let is_untag = request.path.starts_with("/tags/");
            ensure!(request.method != "DELETE" || is_shown || is_untag, "the plan did not show that {name} goes");
        }
        self.import_forgotten(&*resource).await
    }

    /// The outer error is a broken invariant, which fails the test. The inner one is a failed run, which is allowed.
    async fn reconcile(
        &mut self,
        resource: &dyn Resource,
        name: &'static str,
        settings: Option<&PoolSettings>,
        stop: &Stop,
    ) -> Result<Result<(), Diagnostic>> {
        let config: Value = settings.map(|settings| (self.cloud.config)(name, settings)).into();
        if let Some(instance) = self.state.get(name).cloned() {
            match resource.read(instance.stored, stop).await {
                Err(failure) => return Ok(Err(failure)),
                Ok(Some(stored)) => drop(self.state.insert(name, Instance { stored, ..instance })),
                Ok(None) => {
                    let actual = (self.cloud.read_pools)(self.sandbox)?;
                    ensure!(!actual.keys().any(|pool| pool.trim_end_matches("tmp") == name), "{name} read as gone");
                    ensure!(self.history.iter().any(|line| *line == format!("  destroying {name}")), "{name} was lost");
                    self.state.remove(name);
                }
            }
        }
        let Instance { stored: prior, is_tainted } = self.state.get(name).cloned().unwrap_or_default();
        if prior.state.is_null() && config.is_null() {
            return Ok(Ok(()));
        }
        if !is_tainted {
            return self.change(resource, name, prior, config, stop).await;
        }
        match self.change(resource, name, prior, Value::Null, stop).await? {
            Ok(()) if !config.is_null() => self.change(resource, name, Stored::default(), config, stop).await,
            outcome => Ok(outcome),
        }
    }

    async fn change(
        &mut self,
        resource: &dyn Resource,
        name: &'static str,
        prior: Stored,
        config: Value,
        stop: &Stop,
    ) -> Result<Result<(), Diagnostic>> {
        let Planned { mut planned, replace, diagnostics } =
            resource.plan(PlanRequest { prior: prior.clone(), config: config.clone() }, stop).await;
        ensure!(replace.is_empty() && !diagnostics.iter().any(Diagnostic::is_error), "{replace:?} {diagnostics:?}");
        if planned.state == prior.state {
            return Ok(Ok(()));
        }
        self.is_no_op = false;
        if planned.state.is_null() {
            self.history.push(format!("  destroying {name}"));
            // The engines plan a plain destroy in another process than the one that applies it.
            planned.private.clear();
        }
        if planned.state.is_null() || diagnostics.iter().any(|warning| warning.summary.contains("rotat")) {
            self.planned_deletes.push(name);
        }
        let (is_create, is_destroy) = (prior.state.is_null(), planned.state.is_null());
        let applied = resource.apply(ApplyRequest { prior: prior.state, planned, config }, stop).await;
        let failure = applied.diagnostics.into_iter().find(Diagnostic::is_error);
        if applied.stored.state.is_null() {
            ensure!(is_create || (is_destroy && failure.is_none()), "{name} left the state");
            self.state.remove(name);
        } else {
            let is_tainted = self.state.get(name).map_or(failure.is_some(), |instance| instance.is_tainted);
            self.state.insert(name, Instance { stored: applied.stored, is_tainted });
        }
        Ok(failure.map_or(Ok(()), Err))
    }

    /// A killed create leaves a pool that is not in the state. This imports it, as its user would.
    async fn import_forgotten(&mut self, resource: &dyn Resource) -> Result<()> {
        self.sandbox.clear_faults();
        let actual = (self.cloud.read_pools)(self.sandbox)?;
        for name in super::POOLS {
            if actual.contains_key(name) && !self.state.contains_key(name) {
                self.history.push(format!("  importing {name}"));
                let stored = resource.import(Import::Id((self.cloud.pool_id)(name)), &Stop::default()).await?;
                self.state.insert(name, Instance { stored, is_tainted: false });
                self.is_no_op = false;
            }
        }
        Ok(())
    }
}
