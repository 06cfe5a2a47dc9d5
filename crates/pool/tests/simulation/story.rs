//! One run: a random cluster, a few changes that meet faults, and then one apply with no faults.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use poolwright_drain::{PodState, WorkloadId};
use poolwright_model::{Diagnostic, Diagnostics, Stop, Value};
use poolwright_pool::Condition;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use crate::cloud::FORMATS;
use crate::cluster::{BAD_IMAGE, Kind, Placement, SYSTEM, Workload, pool_of};
use crate::engine::{Engine, State};
use crate::referee::{Allowances, DRAIN_TIMEOUT};
use crate::world::{Faults, Rights, Shared, World};

pub(crate) const MUST_BE_SEEN: [&str; 14] = [
    "a cloud fault",
    "a deletion",
    "a forced pod",
    "a held drain",
    "a kill",
    "a pod that was let go",
    "a replacement",
    "a resumed rotation",
    "a rollback",
    "an interrupt",
    "an outage",
    "an undone deletion",
    "an unknown size",
    "two applies at once",
];
/// An apply that takes longer than this hangs.
const FOR_EVER: Duration = Duration::from_hours(6);

pub(crate) struct Outcome {
    pub violations: Vec<String>,
    pub log: Vec<String>,
    pub seen: BTreeSet<&'static str>,
}

#[derive(Clone, Debug, PartialEq)]
struct PoolConfig {
    name: String,
    image: i64,
    ceiling: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Options {
    force: bool,
    allow_stranded: bool,
    delete_first: bool,
    soak: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Interruption {
    None,
    Stop(Duration),
    Kill(Duration),
    /// Another copy of the state is applied this much later.
    Twin(Duration),
}

struct Story {
    world: Shared,
    state: State,
    pool_configs: BTreeMap<&'static str, PoolConfig>,
    options: Options,
}

pub(crate) fn play(seed: u64) -> Outcome {
    // Seeds the product's own jitter and run ids.
    fastrand::seed(seed);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let mut rng = Rng::with_seed(seed);
        let rights = rng.choice(
            [[Rights::All; 7].as_slice(), &[Rights::Least; 3], &[Rights::NoNodeEdits, Rights::Unreachable]].concat(),
        );
        let world = Shared::new(World::new(rng, &FORMATS[seed as usize % FORMATS.len()], rights.unwrap()));
        tokio::spawn(world.clone().run());
        let mut story =
            Story { world, state: State::new(), pool_configs: BTreeMap::new(), options: Options::default() };
        story.tell().await;
        let mut world = story.world.lock();
        let violations = std::mem::take(&mut world.referee.violations);
        let log = if violations.is_empty() { Vec::new() } else { std::mem::take(&mut world.log) };
        Outcome { violations, log, seen: std::mem::take(&mut world.seen) }
    })
}

fn workload(world: &mut World, number: usize, has_two_pools: bool) -> Workload {
    use Kind::{Bare, Database, Deployment, Job, StatefulSet};
    let kind = world
        .rng
        .choice([Deployment, Deployment, Deployment, Deployment, StatefulSet, StatefulSet, Database, Bare, Job])
        .unwrap();
    let (replicas, kind_name) = match kind {
        Deployment => (world.rng.choice([1, 2, 3, 3, 4, 8]).unwrap(), "Deployment"),
        StatefulSet => (world.rng.u32(1..=3), "StatefulSet"),
        Database => (3, "Cluster.db.example"),
        Bare | Job => (1, "Pod"),
    };
    let budget = world.rng.choice([None, None, None, None, Some(1), Some(1), Some(2), Some(0)]).unwrap();
    let placement = [Placement::Workers, Placement::Workers, Placement::Anywhere, Placement::ByPoolName];
    let is_service = !matches!(kind, Bare | Job);
    Workload {
        id: WorkloadId { namespace: "shop".into(), kind: kind_name.into(), name: format!("w{number}").into() },
        kind,
        replicas,
        max_unavailable: if kind == Database { Some(1) } else { budget.filter(|_| is_service) },
        placement: placement[world.rng.usize(..if has_two_pools { 4 } else { 3 })],
        start: if world.one_in(10) { Duration::from_secs(40) } else { world.seconds(1..=6) },
        stop: if world.one_in(15) { DRAIN_TIMEOUT * 2 } else { world.seconds(0..=4) },
        tolerates_cordon: kind == Deployment && world.one_in(10),
        fails_on_bad_image: !world.one_in(3),
        is_never_ready: kind == Deployment && world.one_in(12),
        is_denied_by_policy: world.one_in(15),
        acts_at: None,
        primary: None,
    }
}

impl Story {
    async fn tell(&mut self) {
        self.set_up().await;
        let original = self.pool_configs.clone();
        let rounds = self.world.lock().rng.u8(1..=3);
        for _ in 0..rounds {
            self.edit(&original).await;
            let interruption = self.inject_faults();
            self.apply(interruption).await;
            let rest = self.world.lock().seconds(0..=20);
            sleep(rest).await;
        }

        self.world.change(World::clear_faults);
        // Pods that may run only on certain pools may have nowhere to go, and then their budgets would hold for ever.
        // So would the budgets of pods on a dead node.
        let is_cramped = self.pool_configs.is_empty() || self.world.lock().nodes.values().any(|node| !node.ready);
        let has_no_place = |it: &&mut Workload| it.placement == Placement::ByPoolName || is_cramped;
        self.world
            .change(|world| world.workloads.iter_mut().filter(has_no_place).for_each(|it| it.max_unavailable = None));
        // Where the cloud honours no budget, a pool that may not be cordoned goes only by force.
        let force = self.world.change(|world| world.format.breaks_budgets() && world.rights == Rights::NoNodeEdits);
        self.options = Options { allow_stranded: true, force, ..Options::default() };
        self.let_the_cloud_finish().await;
        if let Some(error) = self.apply(Interruption::None).await.0.iter().find(|it| it.is_error()) {
            self.world.lock().violate(format!("the apply after the faults fails: {error}"));
        }
        self.check_final_state();
        if self.apply(Interruption::None).await.1 {
            self.world.lock().violate("the next plan is not empty".into());
        }
    }

    async fn let_the_cloud_finish(&self) {
        sleep(Duration::from_mins(3)).await;
        while self.world.lock().pools.iter().any(|pool| pool.operation.is_some()) {
            sleep(Duration::from_mins(3)).await;
        }
    }

    async fn set_up(&mut self) {
        self.world.change(|world| {
            world.say(format!("{:?}, {:?}", world.format.budget_aware_delete, world.rights));
            world.add_pool(&json!({"called": SYSTEM, "image": 0, "machines": 1}), false);
            for name in ["a", "b"].into_iter().take(if world.one_in(4) { 2 } else { 1 }) {
                let ceiling = world.one_in(2).then_some(5);
                self.pool_configs.insert(name, PoolConfig { name: name.to_owned(), image: 0, ceiling });
            }
        });
        self.apply(Interruption::None).await;
        sleep(Duration::from_secs(9)).await;
        self.world.change(|world| {
            for number in 0..world.rng.usize(1..=4) {
                let workload = workload(world, number, self.pool_configs.len() > 1);
                world.say(format_args!("{workload:?}"));
                world.workloads.push(workload);
                if matches!(world.workloads[number].kind, Kind::Bare | Kind::Job) {
                    world.add_pod(number, None);
                }
            }
        });
        sleep(Duration::from_mins(3)).await;
        self.world.change(|world| {
            let own: Vec<_> =
                world.nodes.values().filter(|node| pool_of(node) == "a").map(|it| it.uid.clone()).collect();
            if let ([dead, _, ..], true) = (&own[..], world.one_in(10)) {
                world.say(format_args!("{dead} goes NotReady"));
                world.nodes.get_mut(dead).unwrap().ready = false;
                let pods = world.pods.values_mut().filter(|pod| pod.pod.node.as_ref() == Some(dead));
                pods.for_each(|pod| pod.pod.state = PodState::Failing("NodeNotReady".into()));
            }
        });
    }

    /// Changes the configuration, or leaves it to be applied again.
    async fn edit(&mut self, original: &BTreeMap<&'static str, PoolConfig>) {
        let (mut replaced, before) = (None, self.pool_configs.clone());
        {
            let mut world = self.world.lock();
            let (image, force, allow_stranded) = (world.rng.i64(1..=3), world.one_in(8), world.one_in(8));
            let soak = if world.one_in(5) { 20 } else { 0 };
            self.options = Options { force, allow_stranded, delete_first: world.one_in(10), soak };
            let is_settled = self.state.len() == original.len() && world.pools.iter().all(|pool| pool.notes.is_empty());
            let is_replacing = self.state.contains_key(&("a", true));
            match (world.rng.u8(..12), self.pool_configs.get_mut("a")) {
                (0..=4, _) => self.pool_configs.values_mut().for_each(|pool_config| pool_config.image = image),
                (5, Some(pool_config)) if !is_replacing => {
                    pool_config.name = if pool_config.name == "c" { "d" } else { "c" }.to_owned()
                }
                (6, _) => drop(self.pool_configs.remove("a")),
                (7, Some(pool_config))
                    if is_settled
                        && pool_config.name == "a"
                        && self
                            .state
                            .get(&("a", false))
                            .is_some_and(|it| it.state.get("title").as_str() == Some("a")) =>
                {
                    (pool_config.name, pool_config.image) = ("a2".to_owned(), image);
                    replaced = self.state.remove(&("a", false));
                    world.seen.insert("a replacement");
                }
                (_, None) if original.len() > 1 && !is_replacing => self.pool_configs = original.clone(),
                (8..=9, _) if !is_replacing => self.pool_configs = original.clone(),
                _ => {}
            }
            if is_replacing && self.pool_configs != before {
                // The new pool's rotation takes the pods that the old pool's drain left short for ones
                // that were never Ready.
                (0..world.workloads.len()).for_each(|index| world.referee.forgive(index));
            }
            world.faults = Faults::default();
        }
        // The engines forget a create that is killed, so pools are created before the faults start.
        let missing = self.pool_configs.iter().filter(|(name, _)| {
            let held = self.state.get(&(**name, false)).map(|it| it.state.get("title").as_str().unwrap().to_owned());
            let world = self.world.lock();
            let is_there = |name: &String| {
                let mut pools = world.pools.iter().filter(|pool| pool.condition != Condition::Deleting);
                pools.any(|pool| pool.name == *name || pool.notes.get("poolwright-rotation") == Some(name))
            };
            !held.is_some_and(|held| is_there(&held))
        });
        let missing: BTreeMap<_, _> = missing.map(|(name, pool_config)| (*name, config(pool_config))).collect();
        if !missing.is_empty() {
            self.let_the_cloud_finish().await;
            let state = self.state.iter().filter(|((name, is_deposed), _)| missing.contains_key(name) && !is_deposed);
            let state: State = state.map(|(address, stored)| (*address, stored.clone())).collect();
            let is_gone = |(_, stored): (_, &poolwright_model::Stored)| {
                self.world.lock().pool(stored.state.get("title").as_str().unwrap()).is_none()
            };
            if state.iter().all(is_gone) {
                self.world.lock().referee.allowances = self.allowances(Interruption::None);
                let engine = Engine::new(&self.world, &self.provider_block(), state);
                engine.apply(&missing, &Stop::default()).await;
                self.state.extend(engine.state.into_inner().unwrap());
                sleep(Duration::from_secs(9)).await;
            }
        }
        self.state.extend(replaced.map(|stored| (("a", true), stored)));
    }

    fn inject_faults(&self) -> Interruption {
        let is_plain_rotation = self.pool_configs.len() == self.state.len();
        self.world.change(|world| {
            let (from, length) = (Instant::now() + world.seconds(1..=60), if world.one_in(4) { 200 } else { 5 });
            world.faults = Faults {
                cloud_faults: if world.one_in(3) { 5 } else { 0 },
                outage: world.one_in(6).then(|| (from, from + Duration::from_secs(length))),
                has_bad_image: true,
                has_holds: world.one_in(2),
            };
            let after = Duration::from_millis(world.rng.u64(..70_000));
            match world.rng.u8(..10) {
                0..=2 => Interruption::Kill(after),
                3 => Interruption::Stop(after),
                4 if is_plain_rotation => Interruption::Twin(after / 4),
                _ => Interruption::None,
            }
        })
    }

    fn provider_block(&self) -> Value {
        let Options { force, allow_stranded, delete_first, soak } = self.options;
        let rotation = json!({
            "drain_timeout": format!("{}s", DRAIN_TIMEOUT.as_secs()),
            "soak": format!("{soak}s"),
            "force": force,
            "allow_stranded": allow_stranded,
            "strategy": delete_first.then_some("delete_first"),
        });
        json!({"rotation": [rotation]}).into()
    }

    fn allowances(&self, interruption: Interruption) -> Allowances {
        Allowances {
            force: self.options.force,
            strands: self.options.allow_stranded || self.options.delete_first,
            deletes: self.state.keys().any(|(name, _)| !self.pool_configs.contains_key(name)),
            is_concurrent: self.state.contains_key(&("b", false)) || matches!(interruption, Interruption::Twin(_)),
            is_split: self.state.contains_key(&("b", false)) && matches!(interruption, Interruption::Twin(_)),
            wanted: self
                .pool_configs
                .values()
                .map(|pool_config| (pool_config.name.clone(), pool_config.image))
                .collect(),
        }
    }

    /// Returns the apply's diagnostics, and whether its plan had any change.
    async fn apply(&mut self, interruption: Interruption) -> (Diagnostics, bool) {
        let (allowances, before) = (self.allowances(interruption), self.world.lock().pools.clone());
        let was_owed = self.world.change(|world| {
            let faults = world.faults.clone();
            world.say(format_args!("APPLY {:?}, {:?}, {interruption:?}, {faults:?}", self.pool_configs, self.options));
            world.referee.begin(allowances.clone());
            // An outage that is there from the start cannot be told from a private cluster.
            world.referee.is_blind = faults.outage.is_some_and(|(from, _)| from <= Instant::now());
            world.referee.is_owed_anything()
        });
        let configs: BTreeMap<_, _> =
            self.pool_configs.iter().map(|(name, pool_config)| (*name, config(pool_config))).collect();
        let [engine, twin] = [(); 2].map(|()| Engine::new(&self.world, &self.provider_block(), self.state.clone()));
        let (stop, lifetime) = match interruption {
            Interruption::Stop(after) => (Stop::when(sleep(after)), FOR_EVER),
            Interruption::Kill(after) => (Stop::default(), after),
            _ => (Stop::default(), FOR_EVER),
        };
        let second = async {
            if let Interruption::Twin(after) = interruption {
                sleep(after).await;
                self.world.lock().seen.insert("two applies at once");
                twin.apply(&configs, &stop).await;
            }
        };
        let scaling = async {
            sleep(Duration::from_secs(15)).await;
            self.world.change(scale_one);
            std::future::pending().await
        };
        let both = async {
            tokio::select! {
                biased;
                _ = async { tokio::join!(engine.apply(&configs, &stop), second) } => {}
                () = scaling => {}
            }
        };
        let has_ended = timeout(lifetime, both).await.is_ok();

        let failed = |engine: &Engine| engine.diagnostics.lock().unwrap().iter().any(Diagnostic::is_error);
        let is_twin_ahead = matches!(interruption, Interruption::Twin(_)) && failed(&engine) && !failed(&twin);
        let engine = if is_twin_ahead { twin } else { engine };
        let diagnostics = engine.diagnostics.into_inner().unwrap();
        self.state = engine.state.into_inner().unwrap();
        self.adopt_renamed_pool();
        let mut world = self.world.lock();
        diagnostics
            .iter()
            .for_each(|it| world.say(format_args!("{:?}: {}", it.severity, it.to_string().replace('\n', " "))));
        note_what_happened(&mut world, &diagnostics, &allowances);
        if diagnostics.iter().any(|it| it.summary.contains("may still be cordoned")) {
            run_what_status_prints(&mut world);
        }
        match (has_ended, interruption) {
            (false, Interruption::Kill(_)) => world.seen.extend(["a kill"]),
            (false, _) => world.violate("the apply never ends".into()),
            (true, _) => {
                world.seen.extend(stop.is_requested().then_some("an interrupt"));
                let is_undisturbed =
                    interruption == Interruption::None && !was_owed && before.iter().all(|it| it.notes.is_empty());
                check_apply(&mut world, &diagnostics, &before, is_undisturbed);
            }
        }
        (diagnostics, engine.has_changes.into_inner().unwrap())
    }

    /// Once a rename's very last write is made, nothing ties the pool to its old name. If the state was not saved, the
    /// plan says that the pool is gone, and its user names the one that is there.
    fn adopt_renamed_pool(&mut self) {
        let (Some(held), Some(pool_config)) = (self.state.get_mut(&("a", false)), self.pool_configs.get("a")) else {
            return;
        };
        let mut world = self.world.lock();
        let is_done = world.pool(held.state.get("title").as_str().unwrap()).is_none()
            && world.pools.iter().all(|pool| {
                pool.notes.get("poolwright-rotation").map(String::as_str) != held.state.get("title").as_str()
            });
        if is_done && world.pool(&pool_config.name).is_some() {
            held.state.set("title", pool_config.name.as_str());
        }
    }

    fn check_final_state(&self) {
        let mut world = self.world.lock();
        let found: Vec<PoolConfig> = world
            .pools
            .iter()
            .filter(|pool| pool.name != SYSTEM)
            .map(|pool| PoolConfig { name: pool.name.clone(), image: pool.image, ceiling: pool.ceiling })
            .collect();
        if found.len() != self.pool_configs.len()
            || !self.pool_configs.values().all(|pool_config| found.contains(pool_config))
        {
            world.violate(format!("the cloud has {found:?}"));
        }
        if let Some(pool) = world.pools.iter().find(|pool| !pool.notes.is_empty()).cloned() {
            world.violate(format!("{} is still marked: {:?}", pool.name, pool.notes));
        }
        let is_edited =
            |node: &&poolwright_drain::Node| node.cordoned || node.scale_down_disabled || !node.progress.is_empty();
        if let Some(node) = world.nodes.values().find(is_edited).cloned() {
            world.violate(format!("a Node is left as {node:?}"));
        }
    }
}

fn config(pool_config: &PoolConfig) -> Value {
    json!({"title": pool_config.name, "image": pool_config.image, "ceiling": pool_config.ceiling}).into()
}

/// Runs the commands that `poolwright status` prints, as a user would after a rotation finished without Kubernetes.
fn run_what_status_prints(world: &mut World) {
    if world.pools.iter().all(|pool| pool.notes.is_empty()) {
        for node in world.nodes.values_mut() {
            node.cordoned &= !std::mem::take(&mut node.cordoned_by_us);
            (node.scale_down_disabled, node.scale_down_disabled_by_us) = (false, false);
            node.progress.clear();
        }
    }
}

/// An autoscaler or a person changes a Deployment's replicas in the middle of things.
fn scale_one(world: &mut World) {
    let index = world.rng.usize(..world.workloads.len().max(1));
    let is_peace = !world.faults.has_bad_image;
    if !is_peace && world.one_in(4) && world.workloads.get(index).is_some_and(|it| it.kind == Kind::Deployment) {
        world.referee.has_seen_scaling = true;
        world.workloads[index].replicas = world.rng.u32(0..=8);
        world.say(format_args!("w{index} is scaled to {}", world.workloads[index].replicas.clone()));
    }
}

fn note_what_happened(world: &mut World, diagnostics: &[Diagnostic], allowances: &Allowances) {
    let signs = [
        ("was rolled back", "a rollback"),
        ("Pods did not leave", "a held drain"),
        ("no Ready replacement", "a pod that was let go"),
        ("is unfinished", "a resumed rotation"),
        ("An earlier deletion", "an undone deletion"),
    ];
    let text: String = diagnostics.iter().map(Diagnostic::to_string).collect();
    world.seen.extend(signs.into_iter().filter(|(words, _)| text.contains(words)).map(|(_, what)| what));
    world.seen.extend(allowances.deletes.then_some("a deletion"));
}

/// What must be true of an apply that has ended by itself. `before` are the pools as it found them.
fn check_apply(
    world: &mut World,
    diagnostics: &[Diagnostic],
    before: &[crate::cloud::CloudPool],
    is_undisturbed: bool,
) {
    let (faults, allowances) = (world.faults.clone(), world.referee.allowances.clone());
    let errors: String = diagnostics.iter().filter(|it| it.is_error()).map(Diagnostic::to_string).collect();
    if faults.cloud_faults > 0 || faults.outage.is_some() || allowances.is_concurrent {
        return;
    }
    // Any failure or interrupt undoes the cordons and restores the autoscaler.
    let is_going =
        |world: &World, name: &str| world.pools.iter().any(|it| it.name == name && it.condition == Condition::Deleting);
    let was_clean = before.iter().all(|pool| pool.notes.is_empty());
    if let Some(node) =
        world.nodes.values().find(|it| it.cordoned_by_us && !is_going(world, pool_of(it)) && was_clean).cloned()
    {
        world.violate(format!("{} is left cordoned", node.name));
    }
    for old in before.iter().filter(|_| was_clean) {
        if world
            .pools
            .iter()
            .any(|it| it.id == old.id && it.ceiling != old.ceiling && it.condition != Condition::Deleting)
        {
            world.violate(format!("the autoscaler of {} is left off", old.name));
        }
    }
    if !is_undisturbed || !matches!(world.rights, Rights::All | Rights::Least) {
        return;
    }
    // After a rollback the old pool is the one that was there, and the temporary pool is gone.
    if errors.contains("was rolled back") && !world.pools.iter().map(|it| it.id).eq(before.iter().map(|it| it.id)) {
        world.violate("a rollback leaves other pools than there were".into());
    }
    // An apply that nothing blocks must succeed, and a deletion never fails for unhealthy pods.
    let is_bad =
        allowances.wanted.iter().any(|(_, image)| *image == BAD_IMAGE) || before.iter().any(|it| it.image == BAD_IMAGE);
    let has_budget = world.workloads.iter().any(|it| it.max_unavailable.is_some());
    let may_fail = faults.has_holds
        || (has_budget && (allowances.deletes || allowances.strands || is_bad))
        || (is_bad && !allowances.deletes);
    let has_dead_node = world.nodes.values().any(|node| !node.ready);
    // With no right to read its controller, a scale-down during an eviction looks like a pod that is not replaced.
    let is_misled =
        world.rights == Rights::Least && world.referee.has_seen_scaling && errors.contains("no replacement");
    let may_fail = may_fail || (has_budget && has_dead_node) || is_misled;
    if !errors.is_empty() && !may_fail {
        world.violate(format!("the apply fails for no reason: {errors}"));
    }
    // A blocked pod must not have kept other pods from moving.
    let held_on = errors.strip_prefix("Could not drain pool ").filter(|_| errors.contains("Pods did not leave"));
    if let Some((pool, _)) = held_on.filter(|_| !is_bad).and_then(|rest| rest.split_once(':')) {
        let is_free = |it: &Workload| {
            it.max_unavailable.is_none()
                && !it.is_denied_by_policy
                && !it.tolerates_cordon
                && it.kind == Kind::Deployment
                && it.stop < DRAIN_TIMEOUT
                && it.start < DRAIN_TIMEOUT / 4
        };
        let is_quick = world.workloads.iter().all(|it| it.stop < DRAIN_TIMEOUT && it.start < DRAIN_TIMEOUT / 4);
        let stayed = world
            .pods_on(pool)
            .find(|pod| is_quick && pod.is_ready() && is_free(&world.workloads[pod.workload]))
            .cloned();
        if let Some(pod) = stayed.filter(|_| !allowances.deletes && !allowances.strands && world.rights == Rights::All)
        {
            world.violate(format!("{} was held back by another pod", pod.pod.name));
        }
    }
}
