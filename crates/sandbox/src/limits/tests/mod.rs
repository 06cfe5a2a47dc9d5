//! Tests of the limits. Each pairs a refused request with a similar one that is just within the limit.

mod azure;
mod google;

use serde_json::{Value, json};

use super::Limits;

fn limits(value: Value) -> Limits {
    serde_json::from_value(value).unwrap()
}

#[test]
fn what_makes_no_sense_is_not_read() {
    let size = |key: &str, value: Value| {
        let mut size = json!({"family": "f", "vcpus": 2, "memory_gb": 8});
        size[key] = value;
        json!({"azure": {"sizes": {"S": size}}})
    };
    limits(size("zones", json!([1, "2"])));
    for (value, complaint) in [
        (size("zones", json!(["a"])), "the number of a zone"),
        (size("vcpus", json!(0)), "nonzero"),
        (size("memory_gb", json!(-1)), "GiB"),
        (size("cpus", json!(1)), "unknown field `cpus`"),
        (json!({"forbidden": ["compute.region.get"]}), "expected one of"),
        (json!({"azure": {"quotas": {"cores": -1}}}), "not negative"),
        (json!({"azure": {"quotas": {"cores": {"limit": 1, "usage": 1}}}}), "unknown field `usage`"),
        (json!({"azure": {"subnets": {"s": {"prefix": "10.0.0.0"}}}}), "IPv4 prefix"),
        (json!({"azure": {"versions": {"1.32": {"patches": ["1.33.0"]}}}}), "all of that minor"),
        (json!({"azure": {"versions": {"1.32": {"patches": []}}}}), "needs `patches`"),
        (json!({"azure": {"versions": {"32": {"patches": ["1.32.0"]}}}}), "not a minor version"),
        (json!({"google": {"versions": {"REGULAR": ["1.33"]}}}), "such as 1.33.2-gke"),
    ] {
        let error = serde_json::from_value::<Limits>(value).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[track_caller]
fn says(outcome: String, words: &str) {
    assert!(outcome.contains(words), "expected {words:?} in {outcome:?}");
}
