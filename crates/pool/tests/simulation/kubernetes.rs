//! The API server: its answers, its outages, and views that lag behind the truth.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use poolwright_cluster::{Error, Event, NodeEdit, Observed, Watch};
use poolwright_drain::{Budget, ClusterView, EvictionOutcome, Node, PodKind, Removal, Replicas};
use poolwright_forecast::Snapshot;
use poolwright_pool::Kubernetes;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use crate::cluster::Kind;
use crate::world::{Rights, Shared, World};

const LATENCY: Duration = Duration::from_millis(10);

fn unreachable() -> Error {
    Error::Unreachable { server: "the server".into(), cause: "refused".into() }
}

impl World {
    /// When the outage that is under way ends.
    fn away_until(&self) -> Option<Instant> {
        self.faults.outage.filter(|(from, to)| (*from..*to).contains(&Instant::now())).map(|(_, to)| to)
    }

    /// Something may have changed, which the watches will show a little later.
    pub(crate) fn touch(&mut self) {
        self.watches.retain(|watch| !watch.is_closed());
        if self.publish_at.is_none() && !self.watches.is_empty() {
            let lag = if self.rights == Rights::Least { 1000 } else { self.rng.u64(1..300) };
            self.publish_at = Some(Instant::now() + Duration::from_millis(lag));
        }
    }

    pub(crate) fn publish(&mut self) {
        self.publish_at = None;
        for watch in self.watches.iter().filter(|watch| !watch.is_closed()) {
            match self.away_until() {
                Some(_) => watch.send_modify(|observed| drop(observed.failures.insert("pods", unreachable()))),
                None => drop(watch.send_replace(self.observed())),
            }
        }
    }

    fn observed(&self) -> Observed {
        let pods = self.pods.values().map(|pod| {
            let mut seen = pod.pod.clone();
            if self.workloads[pod.workload].kind == Kind::Job && self.faults.has_holds {
                seen.kind = PodKind::OneOff { do_not_disrupt: Some("do-not-disrupt") };
            }
            (seen.uid.clone(), seen)
        });
        let budgets = self.workloads.iter().enumerate().filter_map(|(index, workload)| {
            let disruptions_allowed = self.disruptions_allowed(index)?;
            let (namespace, name) = (workload.id.namespace.clone(), workload.id.name.clone());
            let selector = serde_json::from_value(json!({"matchLabels": {"app": name}})).unwrap();
            Some((name.clone(), Budget { namespace, name, selector, disruptions_allowed }))
        });
        let sets = |kind| {
            let sets = self.workloads.iter().filter(|workload| workload.kind == kind);
            sets.map(|it| (it.id.name.clone(), Replicas { workload: it.id.clone(), count: it.replicas })).collect()
        };
        let may_list = self.rights != Rights::Least;
        let view = ClusterView {
            nodes: self.nodes.clone(),
            pods: pods.collect(),
            budgets: may_list.then(|| budgets.collect()),
            replica_sets: may_list.then(|| sets(Kind::Deployment)),
            stateful_sets: may_list.then(|| sets(Kind::StatefulSet)),
        };
        Observed { view, failures: BTreeMap::new() }
    }

    fn remove_pod(&mut self, removal: &Removal) -> EvictionOutcome {
        let Some(pod) = self.pods.get(&removal.uid).filter(|pod| !pod.is_terminating()).cloned() else {
            return EvictionOutcome::Accepted;
        };
        let workload = &self.workloads[pod.workload];
        let is_primary = workload.primary.as_ref() == Some(&removal.uid) && self.faults.has_holds;
        if !removal.is_forced {
            if workload.is_denied_by_policy && self.faults.has_holds {
                return EvictionOutcome::Denied("a policy says no".into());
            }
            if !self.budget_allows(&pod) || is_primary {
                return EvictionOutcome::BlockedByBudget(workload.id.name.clone());
            }
        }
        self.check_removal(&pod, removal.is_forced);
        self.terminate(&removal.uid);
        // Its reply may be lost.
        if self.one_in(self.faults.cloud_faults * 3) { EvictionOutcome::Unanswered } else { EvictionOutcome::Accepted }
    }
}

/// One client, which like the real one waits out two minutes of outage once it has had an answer.
pub(crate) struct Api {
    world: Shared,
    has_answered: AtomicBool,
}

impl Api {
    pub(crate) fn new(world: Shared) -> Self {
        Self { world, has_answered: AtomicBool::new(false) }
    }

    async fn reach(&self, is_patient: bool) -> Result<(), Error> {
        sleep(LATENCY).await;
        let (rights, away_until) = {
            let world = self.world.lock();
            (world.rights, world.away_until())
        };
        let retry_for = if is_patient && self.has_answered.load(Ordering::Relaxed) {
            Duration::from_mins(2)
        } else {
            Duration::ZERO
        };
        if let Some(back) = away_until {
            self.world.lock().seen.insert("an outage");
            sleep_until(back.min(Instant::now() + retry_for)).await;
        }
        if rights == Rights::Unreachable || self.world.lock().away_until().is_some() {
            return Err(unreachable());
        }
        self.has_answered.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn edit(&self, name: &str, edit: impl FnOnce(&mut Node)) -> Result<(), Error> {
        self.world.change(|world| match (world.rights, world.nodes.get_mut(name)) {
            (Rights::NoNodeEdits, _) => Err(Error::Refused { code: 422, message: "a policy says no".into() }),
            (_, node) => node.map(edit).ok_or_else(|| Error::NotFound(name.to_owned())),
        })
    }
}

#[async_trait]
impl Kubernetes for Api {
    async fn snapshot(&self) -> Result<Snapshot, Error> {
        Err(Error::Forbidden("the simulation has no forecast, so that the drain alone is what protects".into()))
    }

    async fn list_nodes(&self) -> Result<Vec<Node>, Error> {
        self.reach(true).await?;
        Ok(self.world.lock().nodes.values().cloned().collect())
    }

    async fn watch(&self) -> Result<Watch, Error> {
        self.reach(true).await?;
        let mut world = self.world.lock();
        let (sender, receiver) = watch::channel(world.observed());
        world.watches.push(sender);
        Ok(receiver.into())
    }

    async fn change_node(&self, name: &str, edit: NodeEdit) -> Result<(), Error> {
        self.reach(true).await?;
        self.world.lock().say(format_args!("{edit:?} {name}"));
        let edited = self.edit(name, |node| match edit {
            NodeEdit::Cordon if !node.cordoned => (node.cordoned, node.cordoned_by_us) = (true, true),
            NodeEdit::Uncordon if node.cordoned_by_us => (node.cordoned, node.cordoned_by_us) = (false, false),
            NodeEdit::DisableScaleDown => (node.scale_down_disabled, node.scale_down_disabled_by_us) = (true, true),
            NodeEdit::EnableScaleDown => (node.scale_down_disabled, node.scale_down_disabled_by_us) = (false, false),
            _ => {}
        });
        if let Err(Error::NotFound(_)) = edited { Ok(()) } else { edited }
    }

    async fn remove_pod(&self, removal: &Removal) -> EvictionOutcome {
        match self.reach(false).await {
            Ok(()) => self.world.change(|world| world.remove_pod(removal)),
            Err(_) => EvictionOutcome::Unanswered,
        }
    }

    async fn read_progress(&self, node: &str, pool: &str) -> Result<Option<String>, Error> {
        self.reach(false).await?;
        let world = self.world.lock();
        let node = world.nodes.get(node).ok_or_else(|| Error::NotFound(node.to_owned()))?;
        Ok(node.progress.get(pool).cloned())
    }

    async fn write_progress(&self, node: &str, pool: &str, record: Option<&str>) -> Result<(), Error> {
        self.reach(false).await?;
        self.edit(node, |node| {
            node.progress.remove(pool);
            node.progress.extend(record.map(|record| (pool.to_owned(), record.to_owned())));
        })
    }

    async fn record_event(&self, event: &Event) -> Result<(), Error> {
        self.reach(false).await?;
        let mut world = self.world.lock();
        world.say(format_args!("event: {}", event.message));
        if world.rights == Rights::Least { Err(Error::Forbidden("no Events".into())) } else { Ok(()) }
    }
}
