//! Random changes under random faults, in process and on a paused clock, with a small fake of the engine.

pub(crate) mod clouds;
mod engine;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use poolwright_testkit::sandbox::{Effect, Fault, Options, Sandbox};
use poolwright_testkit::{Context, Result, Trial, ensure, test};

use self::clouds::{AKS, Cloud, EKS, GKE, PoolSettings};
use self::engine::{Engine, Interruption};

const BATCHES: u64 = 4;
const SEEDS_IN_A_BATCH: u64 = 125;
const OPERATION_TIME: Duration = Duration::from_secs(1);
const POOLS: [&str; 2] = ["a", "b"];

pub(crate) fn tests() -> impl IntoIterator<Item = Trial> {
    [&AKS, &GKE, &EKS].into_iter().flat_map(|cloud| {
        (0..BATCHES).map(move |batch| {
            let seeds = batch * SEEDS_IN_A_BATCH..(batch + 1) * SEEDS_IN_A_BATCH;
            test(&format!("chaos::{}::seeds_from_{}", cloud.name, seeds.start), move || run_all(cloud, seeds))
        })
    })
}

fn run_all(cloud: &'static Cloud, seeds: Range<u64>) -> Result<()> {
    seeds.into_iter().try_for_each(|seed| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build()?;
        runtime.block_on(run(cloud, seed))
    })
}

async fn run(cloud: &'static Cloud, seed: u64) -> Result<()> {
    let mut rng = Rng::with_seed(seed);
    // The providers' pauses between retries have jitter.
    fastrand::seed(seed);
    let sandbox = Sandbox::start(Options { operation_time: OPERATION_TIME, ..Options::default() }).await?;
    (cloud.prepare)(&sandbox)?;
    let mut engine = Engine::new(cloud, &sandbox);
    let outcome = async {
        let mut desired = BTreeMap::from([(POOLS[0], random_settings(&mut rng))]);
        engine.converge(&desired).await?;
        for _ in 0..2 {
            let name = POOLS[usize::from(rng.u8(..4) == 0)];
            match rng.u8(..6) {
                0 => desired.remove(name),
                _ => desired.insert(name, random_settings(&mut rng)),
            };
            let interruption = inject_faults(&mut rng, cloud, &sandbox, &mut engine.history);
            engine.apply(&desired, interruption).await?;
            sandbox.clear_faults();
            // A refresh before a stopped update has ended forgets a first taint, as docs/eks.md says.
            if cloud.shows_updates_late && matches!(interruption, Interruption::Stop(_)) {
                tokio::time::sleep(OPERATION_TIME).await;
            }
        }
        engine.converge(&desired).await?;

        let actual = (cloud.read_pools)(&sandbox)?;
        let names: BTreeSet<&str> = actual.keys().map(String::as_str).collect();
        ensure!(names == desired.keys().copied().chain([cloud.first_pool]).collect(), "the cloud has {names:?}");
        let is_met = |(name, settings): (&&str, &PoolSettings)| {
            let actual = actual[*name];
            // A killed apply does not save its state, so an argument that it set and that is then omitted stays set.
            let with_leftovers = PoolSettings {
                is_tainted: settings.is_tainted || actual.is_tainted,
                fixed_size: actual.fixed_size.and(settings.fixed_size),
                ..*settings
            };
            actual == *settings || (engine.was_killed && cloud.omits_what_is_off && actual == with_leftovers)
        };
        ensure!(desired.iter().all(is_met), "the cloud has {actual:?}");
        anyhow::Ok(())
    };
    let outcome = outcome.await;
    outcome.with_context(|| format!("seed {seed}:\n{}", engine.history.join("\n")))
}

fn random_settings(rng: &mut Rng) -> PoolSettings {
    PoolSettings {
        max_pods: [30, 60][rng.usize(..2)],
        is_tainted: rng.bool(),
        fixed_size: rng.bool().then(|| rng.u32(1..4)),
    }
}

fn inject_faults(rng: &mut Rng, cloud: &Cloud, sandbox: &Sandbox, history: &mut Vec<String>) -> Interruption {
    let effects = [
        Effect::Status { status: 429, retry_after: Some(3) },
        Effect::Status { status: 500, retry_after: None },
        Effect::Status { status: 403, retry_after: None },
        Effect::NotJson { status: 404 },
        Effect::NotJson { status: 200 },
        Effect::Drop,
        Effect::LostReply { status: Some(500) },
        Effect::LostReply { status: None },
        Effect::FailOperation,
        Effect::CancelOperation,
        Effect::Busy,
        Effect::StaleEtag,
        Effect::Quota,
    ];
    for _ in 0..rng.u8(..4) {
        let fault = Fault::new(effects[rng.usize(..effects.len())].clone()).times(rng.usize(1..3));
        let fault = match rng.choice(["PUT", "POST", "DELETE", "GET", "GET"]) {
            Some("GET") | None => fault.skip(rng.usize(..40)),
            Some(method) => fault.on(method, "").skip(rng.usize(..3)),
        };
        history.push(format!("{fault:?}"));
        sandbox.inject(fault);
    }
    if rng.u8(..4) == 0 && sandbox.occupy(&(cloud.cluster_id)(), Duration::from_secs(5)).is_ok() {
        history.push("someone else's operation".to_owned());
    }
    let after = Duration::from_millis(rng.u64(..9000));
    [Interruption::None, Interruption::Kill(after), Interruption::Stop(after)][rng.usize(..3)]
}
