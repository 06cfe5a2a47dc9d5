//! The real scheduler and controllers as the forecast's judge: forecast, make the change, compare.
//!
//! `POOLWRIGHT_JUDGE=300` sets the number of clusters, and `POOLWRIGHT_JUDGE=17..18` picks seeds.

mod barrier;
mod cluster;
mod disruption;
mod generate;
mod requirements;
mod rotation;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use poolwright_forecast::{Fate, Pools, forecast};
use poolwright_testkit::sandbox::ControlPlane;
use poolwright_testkit::{Context, Kubernetes, Result, Trial, ensure, kit, test};

use self::cluster::Cluster;
use self::generate::{Case, POOL};
use self::requirements::{Score, judge_a_restart, judge_budgets, judge_evictions, judge_fates};

const CLUSTERS_IN_THE_SUITE: u64 = 32;

pub(crate) fn tests() -> [Trial; 1] {
    [test("judge::the_scheduler_agrees_with_the_forecast", || {
        let plane = kit().runtime.block_on(ControlPlane::start(&kit().control_plane_programs()?))?;
        let cluster = Cluster::new(Kubernetes::new(plane.access())?)?;
        let (mut scores, mut faults) = (BTreeMap::<_, Score>::new(), Vec::new());
        for (seed, done) in seeds()?.zip(1..) {
            let mut case = generate::case(seed);
            let score = scores.entry(case.disruption.family()).or_default();
            if let Err(fault) = judge(&cluster, &mut case, score) {
                eprintln!("seed {seed}, {:?}: {fault:#}", case.disruption);
                faults.push(seed);
            }
            cluster.clear(&case)?;
            score.clusters += 1;
            if done % 50 == 0 {
                println!("{scores:?}");
            }
        }
        println!("{scores:#?}");
        ensure!(faults.is_empty(), "the forecast was wrong for the seeds {faults:?}");
        Ok(())
    })]
}

fn seeds() -> Result<Range<u64>> {
    let Ok(seeds) = std::env::var("POOLWRIGHT_JUDGE") else { return Ok(0..CLUSTERS_IN_THE_SUITE) };
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    Ok(first.parse()?..end.parse().context("POOLWRIGHT_JUDGE takes a count or a range, such as 500 or 17..18")?)
}

fn judge(cluster: &Cluster, case: &mut Case, score: &mut Score) -> Result<()> {
    let before = cluster.build(case)?;
    let case = &*case;
    let pools = Pools { labels: vec![POOL.into()], ..Pools::default() };
    let forecast = forecast(&cluster.snapshot()?, &pools, &[disruption::change(case, &before)]);
    let predicted: BTreeSet<&str> =
        forecast.pods.iter().filter(|it| it.fate != Fate::AtRisk).map(|it| &*it.name).collect();
    judge_budgets(cluster, case, &before, &predicted, &forecast, score)?;

    let outcome = disruption::carry_out(cluster, case, &before, &predicted)?;
    judge_evictions(case, &before, &predicted, &outcome.pods, score)?;
    for workload in &case.workloads {
        judge_fates(case, workload, &forecast, &outcome, score)
            .with_context(|| format!("{workload:?}\n{:?}\n{forecast:?}\n{outcome:?}", case.nodes))?;
    }
    judge_a_restart(cluster, case, &forecast, &outcome.pods, score)
}
