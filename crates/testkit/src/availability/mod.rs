//! Fails a test in which a workload was disrupted beyond its budget. It shares no code with the providers' drain.

mod history;
mod replay;

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use poolwright_sandbox::Sandbox;

use self::history::Recorder;
use self::replay::{ReplaySummary, replay};
use crate::{Workspace, kit};

/// Records every change to the pods of [`Workspace::kubernetes`], and checks them in [`Self::finish`].
///
/// Start it once the workloads are Ready, because their Ready pods at the start are the baseline.
#[must_use = "only `finish` checks what was recorded"]
pub struct AvailabilityWatch<'a> {
    sandbox: &'a Sandbox,
    recorder: Recorder,
    /// The cloud's cluster that is watched. None for a bare control plane.
    cluster: Option<String>,
    /// How many entries of [`Sandbox::pods_deleted_with_pools`] are from before the start.
    deleted_before: usize,
    allows_deleted_pods: bool,
    exempt: BTreeSet<String>,
    /// Errors from [`Self::fewest_ready`], which [`Self::finish`] reports.
    failures: RefCell<Vec<String>>,
}

impl<'a> AvailabilityWatch<'a> {
    /// Lists the cluster's workloads, and starts recording their changes.
    pub fn start(workspace: &'a Workspace) -> Result<Self> {
        let (sandbox, kubernetes) = (&workspace.sandbox, workspace.kubernetes()?);
        let is_watched = |id: &String| sandbox.access(id).is_some_and(|it| it.address == kubernetes.access.address);
        Ok(Self {
            sandbox,
            cluster: sandbox.clusters().into_iter().find(is_watched),
            deleted_before: sandbox.pods_deleted_with_pools().len(),
            recorder: kit().runtime.block_on(Recorder::start(kubernetes.api))?,
            allows_deleted_pods: false,
            exempt: BTreeSet::new(),
            failures: RefCell::default(),
        })
    }

    /// Lets the workload `NAMESPACE/NAME` lose any number of pods, from the start of the watch.
    pub fn exempt(&mut self, workload: &str) -> &mut Self {
        self.exempt.insert(workload.to_owned());
        self
    }

    /// Lets a pool that has pods be deleted ignoring PodDisruptionBudgets. Their workloads are still checked.
    pub fn allow_pods_deleted_with_pools(&mut self) -> &mut Self {
        self.allows_deleted_pods = true;
        self
    }

    /// The fewest Ready pods that the workload `NAMESPACE/NAME` has had since the start, for whatever reason.
    /// If that is unknown, as for a workload that never had a pod, this returns 0 and [`Self::finish`] fails.
    pub fn fewest_ready(&self, workload: &str) -> usize {
        let failure = match self.summary().map(|summary| summary.fewest_ready.get(workload).copied()) {
            Ok(Some(fewest)) => return fewest,
            Ok(None) => format!("the watch has seen no workload {workload}"),
            Err(error) => format!("{error:#}"),
        };
        self.failures.borrow_mut().push(failure);
        0
    }

    /// Fails if a workload has fallen below its budget, or a pool that had pods was deleted ignoring budgets.
    pub fn finish(&self) -> Result<()> {
        let breaches = self.summary()?.breaches.into_iter().filter(|(workload, _)| !self.exempt.contains(workload));
        let mut failures = self.failures.borrow().clone();
        failures.extend(breaches.map(|(_, breach)| breach.description));
        if !self.allows_deleted_pods {
            let deleted = self.sandbox.pods_deleted_with_pools().into_iter().skip(self.deleted_before);
            failures.extend(deleted.map(|pod| {
                format!(
                    "pool {} was deleted with budgets off while pod {}/{} was on its node {}",
                    pod.pool, pod.namespace, pod.name, pod.node
                )
            }));
        }
        ensure!(failures.is_empty(), "the availability watch failed:\n{}", failures.join("\n"));
        Ok(())
    }

    fn summary(&self) -> Result<ReplaySummary> {
        // A destroyed cluster has no server to catch up with, so check what was recorded before it ended.
        if self.cluster.as_ref().is_none_or(|cluster| self.sandbox.clusters().contains(cluster)) {
            kit().runtime.block_on(self.recorder.catch_up())?;
        }
        Ok(replay(&self.recorder.changes()))
    }
}
