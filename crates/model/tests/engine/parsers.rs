use std::cmp::Ordering;
use std::time::Duration;

use poolwright_model::{Taint, Version, parse_go_duration};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

#[test]
fn taints_follow_kubernetes_syntax() {
    let long = "a".repeat(63);
    for valid in [
        "k:NoSchedule",
        "k=:NoExecute",
        "kubernetes.io/A_b.c=v-1:PreferNoSchedule",
        &format!("{long}a/{long}:NoExecute"),
    ] {
        assert!(valid.parse::<Taint>().is_ok(), "{valid}");
    }
    let bad_keys = ["", "a/b/c", "/a", "A/b", "a_b/c", "a..b/c", "-a", "é", &format!("{long}a")];
    let others = ["k=v", "k=a=b:NoSchedule", "k=a/b:NoSchedule", "k=v:NO_SCHEDULE", "k=v:"].map(String::from);
    for invalid in bad_keys.map(|key| format!("{key}=v:NoSchedule")).into_iter().chain(others) {
        assert!(invalid.parse::<Taint>().is_err(), "{invalid}");
    }
}

#[test]
fn durations_are_exact() {
    assert_eq!(parse_go_duration("0.1s"), parse_go_duration("100ms"));
    assert_eq!(parse_go_duration("1h30m"), Some(Duration::from_mins(90)));
    assert_eq!(parse_go_duration(".5µs"), Some(Duration::from_nanos(500)));
    for invalid in ["", "1", "s", ".s", "1..2s", "1d", "-1s", "1s2", "9999999h"] {
        assert_eq!(parse_go_duration(invalid), None, "{invalid}");
    }
}

#[test]
fn a_short_version_covers_its_patches() {
    let version = |text| Version::parse(text).unwrap();
    assert!(version("1.32").covers(&version("1.32.7-gke.100")));
    assert!(!version("1.3").covers(&version("1.32.7")) && !version("1.32.7").covers(&version("1.32")));
    assert_eq!(version("1.32").compare(&version("1.32.7")), Ordering::Equal);
    assert_eq!(version("1.9").compare(&version("1.10")), Ordering::Less);
    assert_eq!(Version::parse("latest"), None);
}

proptest! {
    #![proptest_config(Config {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn a_taint_that_parses_prints_as_itself(text in "[ab/.=é-]{0,6}(:NoSchedule|:)?|.*") {
        if let Ok(taint) = text.parse::<Taint>() {
            prop_assert_eq!(taint.to_string().parse(), Ok(taint));
        }
    }

    #[test]
    fn a_version_that_parses_covers_itself(text in "v?([0-9]{0,22}(\\.|-gke\\.)?){0,5}|.*") {
        prop_assert!(Version::parse(&text).is_none_or(|version| version.covers(&version)));
    }

    #[test]
    fn a_duration_that_parses_survives_printing(text in "([0-9.]{0,45}(ns|µs|ms|s|m|h)?){0,3}|.*") {
        if let Some(duration) = parse_go_duration(&text) {
            prop_assert_eq!(parse_go_duration(&format!("{}ns", duration.as_nanos())), Some(duration));
        }
    }
}
