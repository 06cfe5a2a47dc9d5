//! `kubernetes_node_taint`. A resource owns the taints in its id, and no other.

mod id;
mod impact;
mod spec;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use poolwright_cluster::{TaintChange, TaintOutcome};
use poolwright_model::{
    Action, Diagnostic, Diagnostics, Import, Job, Json, Path, Plan, Remote, Severity, Spec, Stop, Taint, Unfinished,
    UpdateRequest, Value,
};

use crate::connection::{Connection, within_job};
use id::Id;
pub use spec::NODE_TAINT;
pub use values::{has_unknown_hard_taint, taints_in};

/// How long a plan waits for a node that it reads only to warn.
const PLAN_READ_TIMEOUT: Duration = Duration::from_secs(10);
const RECHECK_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct NodeTaintRemote(pub Arc<Connection>);

fn id_in(state: &Value) -> Result<Id, Diagnostic> {
    state.get("id").as_str().unwrap_or_default().parse()
}

fn change<'a>(values: &'a Value, owned: &'a [Taint], wanted: &'a [Taint]) -> TaintChange<'a> {
    let field_manager = values.get("field_manager").as_str().unwrap_or_default();
    TaintChange { owned, wanted, force: values.get("force").is_true(), field_manager }
}

impl NodeTaintRemote {
    async fn write(&self, node: &str, change: TaintChange<'_>, job: &Job) -> Result<TaintOutcome, Diagnostic> {
        let (cluster, what) = (self.0.cluster()?, format!("Changing the taints of node {node}"));
        let mut applied_taints = self.0.applied_taints(node).await;
        // One apply may move a taint from one resource to another, in either order. Do not remove a taint that another
        // resource has just set.
        let has_moved = |taint: &&Taint| taint.is_among(&applied_taints) && !taint.is_among(change.wanted);
        let owned: Vec<Taint> = change.owned.iter().filter(|taint| !has_moved(taint)).cloned().collect();
        let change = TaintChange { owned: &owned, ..change };

        let mut outcome = within_job(job, &what, cluster.change_taints(node, change)).await;
        self.0.node_cache.forget(node).await;
        // A write that was interrupted or timed out may have been applied, and the state must then record it.
        if outcome.is_err()
            && let Ok(Some(live)) =
                within_job(&Job::new(Stop::default(), RECHECK_TIMEOUT), &what, cluster.node(node)).await
            && change.is_made_on(&live)
        {
            outcome = Ok(TaintOutcome::Done { taken_over: Vec::new() });
        }
        if let Ok(TaintOutcome::Done { .. }) = outcome {
            applied_taints.extend_from_slice(change.wanted);
        }
        outcome
    }

    async fn put(&self, owned: &[Taint], planned: &Value, job: &Job) -> Result<Json, Diagnostic> {
        let id =
            Id { node: planned.at("metadata.name").as_str().unwrap_or_default().into(), taints: taints_in(planned) };
        // An invalid effect gets this far only if the user has waived its rule.
        if id.taints.len() != planned.get("taint").items().len() {
            let detail = "It must be NoSchedule, PreferNoSchedule or NoExecute.";
            return Err(Diagnostic::error("A taint's effect is not valid", detail).at(Path::root("taint")));
        }
        match describe(&id.node, self.write(&id.node, change(planned, owned, &id.taints), job).await?) {
            Some(error) if error.is_error() => return Err(error),
            Some(warning) => job.warn(warning),
            None => {}
        }
        Ok(id.document())
    }

    /// Predicts what the write will meet. It only warns, as other changes of the same apply may add the node or remove
    /// a conflicting taint.
    async fn predict_outcome(&self, owned: &[Taint], planned: &Value, job: &Job) -> Option<Diagnostic> {
        let (cluster, name) = (self.0.known_cluster()?, planned.at("metadata.name").text()?);
        let read_job = Job::new(job.stop.clone(), PLAN_READ_TIMEOUT);
        let node = within_job(&read_job, "Reading the node", self.0.node_cache.get(cluster, name)).await.ok()?;
        let wanted = taints_in(planned);
        let outcome = node.map_or(TaintOutcome::NoSuchNode, |node| change(planned, owned, &wanted).outcome(&node));
        describe(name, outcome).map(|problem| Diagnostic { severity: Severity::Warning, ..problem })
    }
}

#[async_trait]
impl Remote for NodeTaintRemote {
    fn spec(&self) -> &'static Spec {
        &NODE_TAINT
    }

    fn locate(&self, import: &Import) -> Result<Value, Diagnostic> {
        let Import::Id(id) = import else {
            return Err(Diagnostic::error("A kubernetes_node_taint has no identity", "Import it by its id."));
        };
        self.0.cluster()?;
        Ok(Value::object([("id", id.parse::<Id>()?.to_string().into())]))
    }

    async fn fetch(&self, state: &Value, job: &Job) -> Result<Option<Json>, Diagnostic> {
        let mut id = id_in(state)?;
        // The cluster is about to be replaced, or its credentials are. The next plan sees what became of the node.
        let Some(cluster) = self.0.known_cluster() else { return Ok(Some(id.document())) };
        let node =
            within_job(job, &format!("Reading node {}", id.node), self.0.node_cache.get(cluster, &id.node)).await?;
        let Some(node) = node else { return Ok(None) };
        // Drop a missing taint from the id, or this resource would own it if someone else set it later.
        id.taints =
            id.taints.iter().filter_map(|own| node.taints().find(|live| live.same_identity(own))).cloned().collect();
        Ok((!id.taints.is_empty()).then(|| id.document()))
    }

    async fn create(&self, planned: &Value, _request: Json, job: &Job) -> Result<Json, Unfinished> {
        Ok(self.put(&[], planned, job).await?)
    }

    async fn update(&self, edit: UpdateRequest<'_>, job: &Job) -> Result<Json, Diagnostic> {
        self.put(&id_in(edit.prior)?.taints, edit.planned, job).await
    }

    async fn delete(&self, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        let id = id_in(prior)?;
        self.write(&id.node, change(prior, &id.taints, &[]), job).await.map(drop)
    }

    async fn review(&self, plan: &mut Plan, job: &Job) -> Diagnostics {
        let owned = match plan.action() {
            Action::Create | Action::Replace => Vec::new(),
            Action::Update(Some(_)) => taints_in(&plan.prior),
            Action::Update(None) | Action::Keep | Action::Destroy => return Diagnostics::new(),
        };
        let planned = &plan.planned;
        let warnings =
            tokio::join!(self.predict_outcome(&owned, planned, job), impact::warning(&self.0, &owned, planned, job));
        [warnings.0, warnings.1].into_iter().flatten().collect()
    }
}

/// The diagnostic for a write's outcome, predicted or real.
fn describe(node: &str, outcome: TaintOutcome) -> Option<Diagnostic> {
    let list = |taints: &[Taint]| taints.iter().map(Taint::to_string).collect::<Vec<_>>().join(", ");
    Some(match outcome {
        TaintOutcome::Done { taken_over } if taken_over.is_empty() => return None,
        TaintOutcome::Done { taken_over } => Diagnostic::warning(
            format!("Taking over {} on node {node}", list(&taken_over)),
            "This resource did not set it. From now on it has the configured value, and goes when the resource does.",
        )
        .at(Path::root("taint")),
        TaintOutcome::Contested(taints) => Diagnostic::error(
            format!("Node {node} already has {}", list(&taints)),
            "A node takes one value for each key and effect, and this resource did not set that one. \
             The apply fails while it is there. Use another key, or set `force = true` to take it over.",
        )
        .at(Path::root("taint")),
        TaintOutcome::NoSuchNode => Diagnostic::error(
            format!("There is no node {node}"),
            "The apply fails until it has joined the cluster. Check the name and the provider's cluster, \
             or remove this resource if the node has gone for good.",
        )
        .at(Path::root("metadata").index(0).attribute("name")),
    })
}
