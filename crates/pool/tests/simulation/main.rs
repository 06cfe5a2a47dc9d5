//! Random clusters, changes and faults, played against the real rotation and drain on a simulated clock.
//!
//! `POOLWRIGHT_SIMULATION=100000` sets the number of runs, and `POOLWRIGHT_SIMULATION=17..18` picks seeds.

// Clippy allows these in tests, but not in the helpers of one.
#![allow(clippy::unwrap_used, clippy::panic)]

mod cloud;
mod cluster;
mod engine;
mod kubernetes;
mod referee;
mod story;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

const RUNS: u64 = 10_000;

fn seeds() -> Range<u64> {
    let Ok(seeds) = std::env::var("POOLWRIGHT_SIMULATION") else { return 0..RUNS };
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn no_service_goes_down_and_nothing_is_left_behind() {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let outcomes: Vec<(u64, story::Outcome)> = std::thread::scope(|scope| {
        let play = |first| move || Vec::from_iter(seeds().skip(first).step_by(threads).map(|it| (it, story::play(it))));
        let batches: Vec<_> = (0..threads).map(|first| scope.spawn(play(first))).collect();
        batches.into_iter().flat_map(|batch| batch.join().unwrap()).collect()
    });

    let mut seen = BTreeMap::<&str, usize>::new();
    outcomes.iter().flat_map(|(_, outcome)| &outcome.seen).for_each(|what| *seen.entry(what).or_default() += 1);
    println!("{} runs, of which these many saw: {seen:#?}", outcomes.len());
    let broken: Vec<_> = outcomes.iter().filter(|(_, outcome)| !outcome.violations.is_empty()).collect();
    for (seed, outcome) in broken.iter().take(20) {
        println!("seed {seed}: {}", outcome.violations[0].replace('\n', " "));
    }
    if let Some((seed, outcome)) = broken.first() {
        panic!("{} runs broke a promise. Seed {seed}:\n{}", broken.len(), outcome.log.join("\n"));
    }
    // A simulation that never gets into trouble proves nothing.
    for what in story::MUST_BE_SEEN.iter().filter(|_| outcomes.len() as u64 >= RUNS) {
        assert!(seen.get(what).is_some_and(|runs| *runs >= 20), "too few runs saw: {what}");
    }
}
