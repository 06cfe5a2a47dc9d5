//! The cluster's controllers, its scheduler and its kubelets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use poolwright_drain::{Node, Pod, PodKind, PodState, Text, WorkloadId};
use poolwright_forecast::Labels;
use tokio::time::Instant;

use crate::cloud::{CloudPool, POOL_LABEL};
use crate::world::World;

/// The pool that no test changes, and that takes only workloads which run anywhere.
pub(crate) const SYSTEM: &str = "system";
pub(crate) const BAD_IMAGE: i64 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Deployment,
    /// It makes its pods in order, each once the one before is Ready.
    StatefulSet,
    /// An operator that lets its primary go only once all other pods are Ready on schedulable nodes,
    /// and is slow to replace a pod.
    Database,
    Bare,
    /// Its pod asks not to be disrupted.
    Job,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Placement {
    Anywhere,
    /// On any pool but the system's.
    Workers,
    /// On the pools called `a` or `b`.
    ByPoolName,
}

#[derive(Clone, Debug)]
pub(crate) struct Workload {
    pub id: WorkloadId,
    pub kind: Kind,
    pub replicas: u32,
    pub max_unavailable: Option<u32>,
    pub placement: Placement,
    pub start: Duration,
    pub stop: Duration,
    pub tolerates_cordon: bool,
    pub fails_on_bad_image: bool,
    pub is_never_ready: bool,
    pub is_denied_by_policy: bool,
    /// When its controller next makes a pod.
    pub acts_at: Option<Instant>,
    pub primary: Option<Text>,
}

#[derive(Clone, Debug)]
pub(crate) struct SimPod {
    pub pod: Pod,
    pub workload: usize,
    /// When it turns Ready, or has stopped.
    pub due: Option<Instant>,
    pub ready_at: Option<Instant>,
}

impl SimPod {
    pub(crate) fn is_ready(&self) -> bool {
        self.pod.state == PodState::Ready
    }

    pub(crate) fn is_terminating(&self) -> bool {
        matches!(self.pod.state, PodState::Terminating { .. })
    }
}

pub(crate) fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().map(|(key, value)| (Arc::from(*key), Arc::from(*value))).collect::<BTreeMap<_, _>>().into()
}

pub(crate) fn pool_of(node: &Node) -> &str {
    node.labels.get(POOL_LABEL).unwrap()
}

impl World {
    pub(crate) fn pods_of(&self, workload: usize) -> impl Iterator<Item = &SimPod> {
        self.pods.values().filter(move |pod| pod.workload == workload)
    }

    pub(crate) fn ready(&self, workload: usize) -> u32 {
        self.pods_of(workload).filter(|pod| pod.is_ready()).count() as u32
    }

    /// A Node's uid is its name.
    pub(crate) fn node_of(&self, pod: &SimPod) -> Option<&Node> {
        self.nodes.get(pod.pod.node.as_ref()?)
    }

    pub(crate) fn pods_on(&self, pool: &str) -> impl Iterator<Item = &SimPod> {
        self.pods.values().filter(move |pod| self.node_of(pod).is_some_and(|node| pool_of(node) == pool))
    }

    /// `None` if the workload has no budget.
    pub(crate) fn disruptions_allowed(&self, index: usize) -> Option<u32> {
        let workload = &self.workloads[index];
        let most = workload.max_unavailable?.max(if self.faults.has_holds { 0 } else { 1 });
        let most = if workload.is_never_ready && !self.faults.has_holds { workload.replicas } else { most };
        Some((self.ready(index) + most).saturating_sub(workload.replicas))
    }

    pub(crate) fn budget_allows(&self, pod: &SimPod) -> bool {
        let workload = &self.workloads[pod.workload];
        let is_protected = pod.is_ready() || (workload.is_never_ready && self.faults.has_holds);
        !is_protected || self.disruptions_allowed(pod.workload).is_none_or(|allowed| allowed > 0)
    }

    pub(crate) fn terminate(&mut self, uid: &Text) {
        let is_on_live_node = self.node_of(&self.pods[uid]).is_none_or(|node| node.ready);
        let pod = self.pods.get_mut(uid).unwrap();
        pod.pod.state = PodState::Terminating { grace_ends: (Instant::now() + pod.pod.grace).into_std() };
        pod.due = is_on_live_node.then(|| Instant::now() + self.workloads[pod.workload].stop);
    }

    pub(crate) fn join_nodes(&mut self, pool: &CloudPool) {
        for _ in self.nodes.values().filter(|node| pool_of(node) == pool.name).count()..pool.machines as usize {
            let name: Text = format!("{}-{}", pool.name, self.id()).into();
            let labels = labels(&[(POOL_LABEL, &pool.name), ("image", &pool.image.to_string())]);
            let created = self.started.elapsed().as_secs() as i64;
            self.nodes.insert(
                name.clone(),
                Node { uid: name.clone(), name, created, labels, ready: true, ..Node::default() },
            );
        }
    }

    pub(crate) fn remove_nodes(&mut self, pool: &str) {
        self.nodes.retain(|_, node| pool_of(node) != pool);
        self.pods.retain(|_, pod| pod.pod.node.as_ref().is_none_or(|node| self.nodes.contains_key(node)));
    }

    pub(crate) fn remove_idle_node(&mut self, pool: &str) -> bool {
        let is_idle = |node: &&Node| self.pods.values().all(|pod| pod.pod.node.as_ref() != Some(&node.name));
        let idle = self.nodes.values().filter(|node| pool_of(node) == pool && !node.scale_down_disabled).find(is_idle);
        idle.map(|node| node.uid.clone()).and_then(|uid| self.nodes.remove(&uid)).is_some()
    }

    /// Takes pods off a pool that the cloud is deleting, and says whether it is empty.
    pub(crate) fn drain_for_cloud(&mut self, pool: &str, honours_budgets: bool) -> bool {
        self.nodes.values_mut().filter(|node| pool_of(node) == pool).for_each(|node| node.cordoned = true);
        let uids: Vec<Text> =
            self.pods_on(pool).filter(|pod| !pod.is_terminating()).map(|it| it.pod.uid.clone()).collect();
        for uid in uids {
            if !honours_budgets || self.budget_allows(&self.pods[&uid]) {
                self.referee.forgive(self.pods[&uid].workload);
                self.terminate(&uid);
            }
        }
        self.pods_on(pool).all(SimPod::is_terminating)
    }

    pub(crate) fn release_cloud_cordons(&mut self, pool: &str) {
        self.nodes
            .values_mut()
            .filter(|node| pool_of(node) == pool)
            .for_each(|node| node.cordoned = node.cordoned_by_us);
    }

    pub(crate) fn run_cluster(&mut self) {
        let now = Instant::now();
        self.pods.retain(|_, pod| !(pod.is_terminating() && pod.due.is_some_and(|due| due <= now)));
        let uids: Vec<Text> = self
            .pods
            .values()
            .filter(|it| !it.is_ready() && !it.is_terminating())
            .map(|it| it.pod.uid.clone())
            .collect();
        uids.iter().for_each(|uid| self.run_pod(uid));
        (0..self.workloads.len()).for_each(|index| self.run_controller(index));
    }

    fn run_pod(&mut self, uid: &Text) {
        if self.pods[uid].pod.node.is_none() {
            return self.schedule(uid);
        }
        let (pod, now) = (&self.pods[uid], Instant::now());
        let (workload, node) = (&self.workloads[pod.workload], self.node_of(pod).unwrap());
        let is_on_bad_image = self.faults.has_bad_image && node.labels.get("image") == Some(&BAD_IMAGE.to_string());
        let state = match pod.due {
            Some(due) if due > now => return,
            _ if workload.is_never_ready || !node.ready => PodState::Failing("CrashLoopBackOff".into()),
            _ if workload.fails_on_bad_image && is_on_bad_image => PodState::Failing("ImagePullBackOff".into()),
            _ => PodState::Ready,
        };
        if state == PodState::Ready {
            self.referee.has_seen_ready_pod = true;
        }
        let pod = self.pods.get_mut(uid).unwrap();
        (pod.pod.state, pod.due, pod.ready_at) = (state, None, Some(now));
    }

    fn schedule(&mut self, uid: &Text) {
        let workload = &self.workloads[self.pods[uid].workload];
        let is_deleting = |pool: &str| {
            self.pools.iter().any(|it| it.name == pool && it.condition == poolwright_pool::Condition::Deleting)
        };
        let fits = |node: &&Node| {
            let is_open = !node.cordoned || (workload.tolerates_cordon && !is_deleting(pool_of(node)));
            let is_selected = match workload.placement {
                Placement::Anywhere => true,
                Placement::Workers => pool_of(node) != SYSTEM,
                Placement::ByPoolName => ["a", "b"].contains(&pool_of(node)),
            };
            node.ready && is_open && is_selected
        };
        let (start, nodes) =
            (workload.start, Vec::from_iter(self.nodes.values().filter(fits).map(|it| it.name.clone())));
        let node = self.rng.choice(nodes);
        let pod = self.pods.get_mut(uid).unwrap();
        pod.pod.state = match node {
            Some(_) => PodState::Starting("ContainerCreating".into()),
            None => PodState::Unschedulable("no node fits".into()),
        };
        (pod.due, pod.pod.node) = (node.is_some().then(|| Instant::now() + start), node);
    }

    fn run_controller(&mut self, index: usize) {
        let Workload { kind, replicas, acts_at, .. } = self.workloads[index];
        let live: Vec<Text> =
            self.pods_of(index).filter(|it| !it.is_terminating()).map(|it| it.pod.uid.clone()).collect();
        if let Some(surplus) =
            live.iter().max_by_key(|uid| &self.pods[*uid].pod.name).filter(|_| live.len() as u32 > replicas)
        {
            self.terminate(surplus);
            return self.run_controller(index);
        }
        match kind {
            Kind::Deployment => (live.len() as u32..replicas).for_each(|_| self.add_pod(index, None)),
            Kind::StatefulSet => {
                for ordinal in 0..replicas {
                    let name = format!("{}-{ordinal}", self.workloads[index].id.name);
                    let is_ready = self.pods_of(index).find(|pod| *pod.pod.name == name).map(SimPod::is_ready);
                    match is_ready {
                        Some(true) => {}
                        Some(false) => break,
                        None => return self.add_pod(index, Some(name)),
                    }
                }
            }
            Kind::Database => {
                match acts_at {
                    _ if self.pods_of(index).count() as u32 >= replicas => self.workloads[index].acts_at = None,
                    Some(due) if due > Instant::now() => {}
                    due => {
                        self.workloads[index].acts_at = Some(Instant::now() + Duration::from_secs(5));
                        due.into_iter().for_each(|_| self.add_pod(index, None));
                    }
                }
                self.switch_over(index);
            }
            Kind::Bare | Kind::Job => {}
        }
    }

    fn switch_over(&mut self, index: usize) {
        let primary = self.workloads[index].primary.clone();
        let is_open = |pod: &SimPod| pod.is_ready() && self.node_of(pod).is_some_and(|node| !node.cordoned);
        let (old, others): (Vec<_>, Vec<_>) =
            self.pods_of(index).partition(|pod| Some(&pod.pod.uid) == primary.as_ref());
        let is_ready =
            others.len() as u32 + 1 >= self.workloads[index].replicas && others.iter().all(|pod| is_open(pod));
        if old.first().is_none_or(|pod| !is_open(pod) && is_ready) {
            self.workloads[index].primary = others.first().map(|pod| pod.pod.uid.clone());
        }
    }

    pub(crate) fn add_pod(&mut self, index: usize, name: Option<String>) {
        let (number, workload) = (self.id(), &self.workloads[index]);
        let uid: Text = format!("{:08x}", self.rng.u32(..)).into();
        let pod = Pod {
            uid: uid.clone(),
            name: name.unwrap_or_else(|| format!("{}-{number:04}", workload.id.name)).into(),
            workload: workload.id.clone(),
            owner_uid: None,
            kind: match workload.kind {
                Kind::Deployment | Kind::Database => PodKind::Replica,
                Kind::StatefulSet => PodKind::StatefulReplica,
                Kind::Bare | Kind::Job => PodKind::OneOff { do_not_disrupt: None },
            },
            node: None,
            labels: labels(&[("app", &workload.id.name)]),
            state: PodState::Starting("Pending".into()),
            grace: workload.stop + Duration::from_secs(2),
            tolerates_cordon: workload.tolerates_cordon,
            node_label_keys: Vec::from_iter((workload.placement == Placement::ByPoolName).then(|| POOL_LABEL.into())),
        };
        self.pods.insert(uid.clone(), SimPod { pod, workload: index, due: None, ready_at: None });
        self.schedule(&uid);
    }
}
