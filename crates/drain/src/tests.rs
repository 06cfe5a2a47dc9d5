//! Single decisions. The simulation in `crates/pool` plays whole drains.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use crate::{
    Baseline, Baselines, Cause, ClusterView, Drain, DrainPolicy, DrainStatus, EvictionOutcome, Exemption, Node, Pod,
    PodKind, PodState, Removal, Scope, Stranded, Unhealthy, WorkloadId,
};

const TIMEOUT: u64 = 60;

/// The Node `old` is drained onto `new`. No budget and no controller can be listed.
struct Scene {
    view: ClusterView,
    drain: Drain,
    now: Instant,
    pods: usize,
}

fn id(name: &str) -> WorkloadId {
    WorkloadId { namespace: "shop".into(), kind: "Deployment".into(), name: name.into() }
}

fn rotation_policy() -> DrainPolicy {
    let (unhealthy, stranded) = (Unhealthy::StopsTheDrain, Stranded::IsAwaited);
    DrainPolicy {
        timeout: Duration::from_secs(TIMEOUT),
        force: false,
        soak: Duration::ZERO,
        unhealthy,
        stranded,
        lacks_record: false,
        cloud_ignores_budgets: false,
    }
}

impl Scene {
    fn new(policy: DrainPolicy, workloads: &[(&str, usize)]) -> Self {
        let now = Instant::now();
        let mut scene =
            Self { view: ClusterView::default(), drain: Drain::new(policy, &Baselines::new(), now), now, pods: 0 };
        for (name, replicas) in workloads {
            (0..*replicas).for_each(|_| scene.add(name, "old", PodState::Ready));
        }
        scene
    }

    fn add(&mut self, workload: &str, node: &str, state: PodState) {
        self.pods += 1;
        let name: crate::Text = format!("{workload}-{:03}", self.pods).into();
        self.view.pods.insert(
            name.clone(),
            Pod {
                uid: name.clone(),
                name,
                workload: id(workload),
                owner_uid: None,
                kind: PodKind::Replica,
                node: Some(node.into()),
                labels: Default::default(),
                state,
                grace: Duration::from_secs(30),
                tolerates_cordon: false,
                node_label_keys: Vec::new(),
            },
        );
    }

    fn status_after(&mut self, seconds: u64) -> DrainStatus {
        self.now += Duration::from_secs(seconds);
        let old = Node { name: "old".into(), ready: true, cordoned: true, ..Node::default() };
        let new = Node { name: "new".into(), ready: true, ..Node::default() };
        let scope = Scope { drained: &[&old], receiving: &[&new], evicted_by_others: &HashSet::new() };
        self.drain.observe(&self.view, &scope, &Baselines::new(), self.now);
        self.drain.decide().status
    }

    fn answer(&mut self, answer: impl Fn(&Removal) -> EvictionOutcome) -> Vec<Removal> {
        self.status_after(1);
        let removals = self.drain.decide().removals;
        for removal in &removals {
            self.drain.sent(removal);
            self.drain.answered(removal, answer(removal), self.now);
        }
        removals.into_iter().filter(|removal| answer(removal) == EvictionOutcome::Accepted).collect()
    }

    /// Evicts the pods that the drain chooses, and gives each a replacement in this state. Returns their workloads.
    fn round(&mut self, state: &PodState) -> Vec<String> {
        self.round_onto("new", state)
    }

    fn round_onto(&mut self, node: &str, state: &PodState) -> Vec<String> {
        let removals = self.answer(|removal| match &*removal.workload.name {
            "held" if !removal.is_forced => EvictionOutcome::BlockedByBudget("held".into()),
            _ => EvictionOutcome::Accepted,
        });
        for removal in &removals {
            self.view.pods.remove(&removal.uid);
            self.add(&removal.workload.name, node, state.clone());
        }
        removals.iter().map(|removal| removal.workload.name.to_string()).collect()
    }
}

fn causes(status: DrainStatus) -> Vec<Cause> {
    let (DrainStatus::Unhealthy(obstacles) | DrainStatus::Blocked(obstacles)) = status else { panic!("{status:?}") };
    obstacles.into_iter().map(|obstacle| obstacle.cause).collect()
}

#[test]
fn the_first_pod_can_be_spared_and_the_drain_then_widens() {
    let names = Vec::from_iter((0..30).map(|number| format!("single{number}")));
    let mut workloads = Vec::from_iter(names.iter().map(|name| (&**name, 1)));
    workloads.push(("web", 2));
    let mut scene = Scene::new(rotation_policy(), &workloads);
    assert_eq!(scene.round(&PodState::Ready), ["web"]);
    assert_eq!([(); 4].map(|()| scene.round(&PodState::Ready).len()), [4, 16, 11, 0]);
    assert_eq!(scene.status_after(0), DrainStatus::Done);
}

#[test]
fn a_replacement_on_a_third_pool_proves_nothing_of_the_new_nodes() {
    let mut scene = Scene::new(rotation_policy(), &[("bare", 1), ("one", 1), ("two", 1), ("three", 1), ("web", 2)]);
    scene.view.pods.get_mut("bare-001").unwrap().kind = PodKind::OneOff { do_not_disrupt: None };
    assert_eq!([(); 3].map(|()| scene.round_onto("third", &PodState::Ready)), [["web"], ["web"], ["one"]]);
    assert_eq!(scene.round(&PodState::Starting("pulling".into())), ["three"]);
    assert!(scene.round(&PodState::Ready).is_empty());
    scene.view.pods.values_mut().for_each(|pod| pod.state = PodState::Ready);
    assert_eq!(scene.round(&PodState::Ready), ["two", "bare"]);
}

#[test]
fn a_pod_that_comes_back_and_fails_there_is_left_to_the_cloud() {
    for (state, wait) in [(PodState::Failing("crash".into()), 5), (PodState::Starting("probe".into()), TIMEOUT)] {
        let mut scene = Scene::new(rotation_policy(), &[("edge", 1)]);
        scene.round_onto("old", &state);
        scene.view.pods.values_mut().for_each(|pod| pod.tolerates_cordon = true);
        assert_eq!([scene.status_after(0), scene.status_after(wait)], [DrainStatus::Draining, DrainStatus::Done]);
        assert_eq!(scene.drain.left_to_cloud(), ["shop/edge-002"]);
        assert!(matches!(scene.drain.exemptions().first(), Some(Exemption::Ignored(_))));
    }
}

#[test]
fn with_no_budget_aware_delete_a_pod_that_comes_back_gets_three_more_tries() {
    for (cloud_ignores_budgets, expected) in [(false, 1), (true, 4)] {
        let mut scene = Scene::new(DrainPolicy { cloud_ignores_budgets, ..rotation_policy() }, &[("edge", 1)]);
        let evictions = (0..10).map(|_| {
            scene.view.pods.values_mut().for_each(|pod| pod.tolerates_cordon = true);
            scene.round_onto("old", &PodState::Ready).len()
        });
        assert_eq!(evictions.sum::<usize>(), expected);
        assert_eq!((scene.status_after(5), scene.drain.left_to_cloud().len()), (DrainStatus::Done, 1));
    }
}

#[test]
fn a_budget_that_only_lags_is_no_obstacle() {
    let mut scene = Scene::new(rotation_policy(), &[("web", 2)]);
    scene.round(&PodState::Ready);
    let obstacles = [(); 4].map(|()| {
        scene.answer(|_| EvictionOutcome::BlockedByBudget("web".into()));
        scene.status_after(0);
        scene.drain.obstacles().len()
    });
    assert_eq!(obstacles, [0, 0, 0, 1]);
}

#[test]
fn a_workload_with_no_budget_loses_a_quarter_at_most() {
    let mut scene = Scene::new(rotation_policy(), &[("web", 11)]);
    assert_eq!([(); 7].map(|()| scene.round(&PodState::Ready).len()), [1, 2, 2, 2, 2, 2, 0]);
}

#[test]
fn a_held_pod_holds_back_no_other_and_is_asked_once_more_at_the_end() {
    let mut scene = Scene::new(rotation_policy(), &[("held", 2), ("web", 2)]);
    assert_eq!([(); 4].map(|()| scene.round(&PodState::Ready)).concat(), ["web", "web"]);
    assert_eq!(scene.status_after(2 * TIMEOUT), DrainStatus::Draining);
    scene.round(&PodState::Ready);
    assert_eq!(causes(scene.status_after(0)), [Cause::Budget { name: "held".into(), pod_is_ready: true }]);
}

#[test]
fn the_time_limit_counts_from_the_last_advance() {
    let mut scene = Scene::new(rotation_policy(), &[("web", 3)]);
    for _ in 0..3 {
        assert_eq!(scene.round(&PodState::Starting("pulling".into())), ["web"]);
        scene.status_after(0);
        assert_eq!(scene.status_after(TIMEOUT - 1), DrainStatus::Draining);
        scene.view.pods.values_mut().for_each(|pod| pod.state = PodState::Ready);
    }
    assert_eq!(scene.status_after(0), DrainStatus::Done);
}

#[test]
fn a_failing_replacement_stops_a_rotation_and_only_slows_a_deletion() {
    let failing = PodState::Failing("ImagePullBackOff".into());
    let overdue = |policy| {
        let mut scene = Scene::new(policy, &[("web", 3)]);
        assert_eq!([scene.round(&failing).len(), scene.round(&failing).len()], [1, 0]);
        (scene.status_after(TIMEOUT), scene)
    };
    assert_eq!(causes(overdue(rotation_policy()).0), [Cause::Failing("ImagePullBackOff".into())]);
    for policy in [
        DrainPolicy { unhealthy: Unhealthy::IsIgnored, ..rotation_policy() },
        DrainPolicy { force: true, ..rotation_policy() },
    ] {
        let (_, mut scene) = overdue(policy);
        assert_eq!(scene.round(&failing).len(), 2);
        assert_eq!(scene.status_after(0), DrainStatus::Done);
        assert!(matches!(scene.drain.exemptions().first(), Some(Exemption::Ignored(_))));
    }
}

#[test]
fn only_a_pod_with_nowhere_to_go_is_let_go_as_stranded() {
    for (state, is_ignored) in
        [(PodState::Unschedulable("full".into()), true), (PodState::Failing("crash".into()), false)]
    {
        let stranded = Stranded::IsIgnored { except: BTreeSet::new() };
        let mut scene = Scene::new(DrainPolicy { stranded, ..rotation_policy() }, &[("web", 1)]);
        scene.round(&state);
        scene.status_after(0);
        assert_eq!(scene.status_after(5) == DrainStatus::Done, is_ignored);
    }
}

#[test]
fn a_grace_period_is_not_counted() {
    let mut scene = Scene::new(rotation_policy(), &[]);
    let grace_ends = scene.now + Duration::from_hours(1);
    scene.add("batch", "old", PodState::Terminating { grace_ends });
    assert_eq!([scene.status_after(0), scene.status_after(3600)], [DrainStatus::Draining, DrainStatus::Draining]);
    assert_eq!(causes(scene.status_after(TIMEOUT)), [Cause::StuckTerminating]);
}

#[test]
fn what_an_earlier_drain_left_short_is_awaited() {
    let mut scene = Scene::new(rotation_policy(), &[("web", 2)]);
    scene.add("web", "new", PodState::Failing("crash".into()));
    let owed = Baselines::from([(id("web"), Baseline { ready: 3, unready: BTreeSet::new() })]);
    scene.drain = Drain::new(rotation_policy(), &owed, scene.now);
    assert!(scene.round(&PodState::Ready).is_empty());
    assert_eq!(causes(scene.status_after(TIMEOUT)), [Cause::Failing("crash".into())]);
}

#[test]
fn with_the_record_lost_a_failing_pod_on_the_new_nodes_stops_one_drain() {
    let mut scene = Scene::new(DrainPolicy { lacks_record: true, ..rotation_policy() }, &[]);
    scene.add("web", "new", PodState::Failing("crash".into()));
    scene.add("other", "third", PodState::Failing("unrelated".into()));
    assert_eq!(scene.status_after(0), DrainStatus::Draining);
    assert_eq!(causes(scene.status_after(TIMEOUT)), [Cause::Failing("crash".into())]);
    assert!(scene.drain.owed().is_empty(), "the rollback must not wait for a pod that may never have been Ready");
}

#[test]
fn a_stateful_set_that_waits_on_a_pod_is_given_time_only_if_that_is_starting() {
    for (state, wait) in [(PodState::Failing("crash".into()), 0), (PodState::Starting("pulling".into()), TIMEOUT - 10)]
    {
        let mut scene = Scene::new(rotation_policy(), &[("db", 1)]);
        scene.add("db", "new", state);
        scene.view.pods.values_mut().for_each(|pod| pod.kind = PodKind::StatefulReplica);
        let evicted = scene.answer(|_| EvictionOutcome::Accepted).remove(0);
        scene.view.pods.remove(&evicted.uid);
        assert_eq!([scene.status_after(0), scene.status_after(wait)], [DrainStatus::Draining, DrainStatus::Draining]);
        assert_eq!(scene.status_after(5), DrainStatus::Done);
    }
}

#[test]
fn a_lapse_starts_the_soak_again() {
    let mut scene = Scene::new(DrainPolicy { soak: Duration::from_secs(100), ..rotation_policy() }, &[("web", 1)]);
    scene.round(&PodState::Ready);
    scene.status_after(0);
    assert_eq!(scene.status_after(90), DrainStatus::Soaking(Duration::from_secs(10)));
    let mut set = |state: PodState| {
        scene.view.pods.values_mut().for_each(|pod| pod.state = state.clone());
        scene.status_after(1)
    };
    assert_eq!(set(PodState::Failing("crash".into())), DrainStatus::Draining);
    assert_eq!(set(PodState::Ready), DrainStatus::Soaking(Duration::from_secs(100)));
    assert_eq!(scene.status_after(100), DrainStatus::Done);
}
