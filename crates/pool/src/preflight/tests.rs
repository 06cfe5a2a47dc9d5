//! The arithmetic, and how facts are shared. `tests/product/preflight` has each cloud's rules.

use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use poolwright_cloud::Error;
use poolwright_model::{Path, Stop};
use serde_json::json;

use super::*;
use crate::tests::FORMAT;

const SOURCE: Source = Source { what: "quota", right: "quota.read" };

fn nodes(rollout: Rollout, before: Json, after: Json) -> Option<NodeCounts> {
    let before = Some(before).filter(Json::is_object);
    PoolChange { before, after, rollout, config: Value::Null, path: Path::default(), changed: Vec::new() }
        .nodes(&FORMAT, |_| 2)
}

fn added(rollout: Rollout, [before, after]: [u32; 2], each: [u64; 2]) -> u64 {
    let usage = nodes(rollout, json!({"nodes": before}), json!({"nodes": after})).unwrap().usage(each);
    usage.peak.saturating_sub(usage.before)
}

#[test]
fn a_change_needs_what_it_adds_at_its_worst_moment() {
    assert_eq!(added(Rollout::InPlace, [3, 5], [4, 4]), 8);
    assert_eq!(added(Rollout::InPlace, [5, 3], [4, 4]), 0);
    assert_eq!(added(Rollout::Upgrade, [3, 3], [4, 4]), 8);
    assert_eq!(added(Rollout::Upgrade, [1, 1], [4, 4]), 4, "a surge is no larger than its pool");
    assert_eq!(added(Rollout::Upgrade, [3, 3], [4, 8]), 20);
    assert_eq!(added(Rollout::Rotate, [3, 3], [4, 4]), 12);
    assert_eq!(added(Rollout::Rotate, [3, 3], [0, 8]), 48, "the temporary pool runs beside the new one");
    assert_eq!(added(Rollout::Rotate, [3, 3], [8, 4]), 12);
    assert_eq!(added(Rollout::Rotate, [5, 2], [4, 4]), 20, "the temporary pool holds all of the old one's pods");
    assert_eq!(added(Rollout::Rename, [3, 3], [0, 8]), 24);
    assert_eq!(added(Rollout::DeleteFirst, [3, 3], [4, 4]), 0);
    assert_eq!(added(Rollout::Rotate, [u32::MAX; 2], [0, u64::MAX]), u64::MAX);
}

#[test]
fn a_size_that_is_not_known_is_not_zero() {
    assert_eq!(nodes(Rollout::InPlace, json!({}), json!({"nodes": 3})), None);
    assert_eq!(nodes(Rollout::Create, Json::Null, json!({})), None);
}

fn job() -> Job {
    Job::new(Stop::default(), Duration::from_secs(600))
}

#[tokio::test(start_paused = true)]
async fn a_fact_is_read_once_whatever_comes_of_it() {
    let (facts, reads, reading) = (FactCache::new(SOURCE), AtomicUsize::new(0), FactReads::start(&job()));
    let read = async |outcome: Result<u8, Error>| {
        reads.fetch_add(1, Ordering::Relaxed);
        tokio::time::sleep(Duration::from_secs(1)).await;
        outcome
    };
    let (first, second) = tokio::join!(facts.get("a", &reading, read(Ok(1))), facts.get("A", &reading, read(Ok(2))));
    assert_eq!([first, second].map(|it| *it.unwrap()), [1, 1]);
    assert_eq!(facts.get("b", &reading, read(Err(Error::SignIn("no.".into())))).await, None);
    assert_eq!(facts.get("b", &reading, read(Ok(3))).await, None);
    assert_eq!(reads.into_inner(), 2);
    assert_eq!(reading.gaps(), ["Not read: quota. Could not sign in: no."]);
}

#[tokio::test(start_paused = true)]
async fn a_cloud_that_never_answers_is_waited_for_once() {
    let (facts, started) = (FactCache::<u8>::new(SOURCE), tokio::time::Instant::now());
    for key in ["a", "b", "c"] {
        let reading = FactReads::start(&job());
        assert_eq!(facts.get(key, &reading, std::future::pending()).await, None);
        assert_eq!(reading.gaps(), ["Not read: quota. The cloud gave no answer within 15 seconds."]);
    }
    assert_eq!(started.elapsed().as_secs(), 15);
}

#[tokio::test(start_paused = true)]
async fn a_stop_ends_the_wait_and_blames_nobody() {
    let reading = FactReads::start(&Job::new(Stop::when(tokio::time::sleep(Duration::from_secs(1))), Duration::MAX));
    assert_eq!(FactCache::<u8>::new(SOURCE).get("a", &reading, std::future::pending()).await, None);
    assert_eq!(reading.gaps(), [""; 0]);
}
