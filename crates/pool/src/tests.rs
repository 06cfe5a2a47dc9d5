//! Stored formats, views and sizes. `tests/simulation` covers the steps.

mod catalogue;

use poolwright_model::{Json, Value, document};
use serde_json::json;

use crate::marker::Marker;
use crate::settings::{Defaults, Settings};
use crate::size::Sizing;
use crate::{Activity, Arguments, Bounds, BudgetAwareDelete, Condition, Limits, PoolFormat, Progress, Size};

fn number(pool: &Json, key: &str) -> Option<u32> {
    pool[key].as_u64().map(|number| number as u32)
}

pub(crate) static FORMAT: PoolFormat = PoolFormat {
    node_labels: &["pool"],
    budget_aware_delete: BudgetAwareDelete::ByDefault,
    arguments: Arguments {
        name: "name",
        size: &[],
        disruptive: &[],
        is_reference: |_, _| false,
        machine: "machine",
        node_block: None,
        upgrade_soak: |_| None,
        protection: None,
        forced_upgrade: None,
    },
    name: |pool| pool["name"].as_str(),
    size: |pool| number(pool, "nodes").map(Size::whole),
    bounds: |pool| Some(Bounds { min: number(pool, "min")?, max: number(pool, "max")?, is_total: false }),
    condition: |pool| if pool["failed"] == true { Condition::Failed } else { Condition::Ready },
    mark: |pool, key| pool["tags"][key].as_str(),
    limits: |_| Limits {
        longest_name: 6,
        zones: 1,
        may_be_empty: true,
        grows_only_on_demand: false,
        is_labelled_late: false,
        unrotatable: None,
    },
    may_be_same_pool: |_, _| true,
    set_name: |pool, name| document::set(pool, "name", name),
    set_size: |pool, nodes| document::set(pool, "nodes", nodes),
    set_bounds: |pool, bounds| {
        document::set(pool, "min", bounds.map(|bounds| bounds.min));
        document::set(pool, "max", bounds.map(|bounds| bounds.max));
    },
    set_mark: |pool, key, value| document::set(pool, &format!("tags.{key}"), value),
    describe: catalogue::describe,
    describe_planned: |_, after| catalogue::describe(after),
    is_unaffected_by: |_, _| false,
    rotation_notes: |_, _| Vec::new(),
};

/// A temporary pool. Its marker is written literally, as every later release has to recognise it.
fn temporary(nodes: u32) -> Json {
    let tags =
        json!({"team": "a", "poolwright-rotation": "web", "poolwright-successor": "web", "poolwright-sizing": "3_1_5"});
    json!({"name": "webtmp", "nodes": nodes, "tags": tags})
}

#[test]
fn the_marker_reads_back_as_written() {
    let bounds = |min, max, is_total| Some(Bounds { min, max, is_total });
    for (bounds, changes) in [(None, None), (bounds(0, 9, false), None), (bounds(1, 2, true), Some("0af3".into()))] {
        let marker = Marker { pool: "a".into(), successor: "b".into(), sizing: Sizing { nodes: 4, bounds }, changes };
        let mut pool = json!({});
        marker.write(&FORMAT, &mut pool);
        assert_eq!(Marker::read(&FORMAT, &pool), Some(marker));
    }
}

/// The record is written literally, as every later release has to read it.
#[test]
fn the_progress_record_keeps_its_format() {
    let stored = json!({
        "activity": "replacement", "run": "00ff", "beat": 7, "updated": "2026-01-02T03:04:05Z", "step": 1, "steps": 2,
        "doing": "drain web", "pods_moved": 3, "pods": 4, "waiting": ["a pod"], "also_waiting": 5, "stopped": "why",
        "pools": ["web"],
        "owed": [[{"namespace": "shop", "kind": "Deployment", "name": "cart"}, {"ready": 3, "unready": ["cart-1"]}]],
    });
    let mut later = stored.clone();
    later["of_a_later_release"] = true.into();
    let progress: Progress = serde_json::from_value(later).unwrap();
    assert_eq!((progress.activity, progress.owed[0].1.ready), (Activity::Replacement, 3));
    assert_eq!(json!(progress), stored);
}

#[test]
fn a_view_hides_what_the_rotation_has_done() {
    let status = "unfinished, with the temporary pool webtmp";
    let held = json!({"name": "web", "nodes": 3});
    assert_eq!(FORMAT.view(std::slice::from_ref(&held), "web"), Some(held.clone()));
    let view =
        |pools: &[Json]| FORMAT.view(pools, "web").map(|it| ["nodes", "max", "@rotation"].map(|key| it[key].clone()));
    assert_eq!(view(&[held, temporary(3)]), Some([json!(3), json!(5), json!(status)]));
    assert_eq!(view(&[temporary(0)]), Some([json!(3), json!(5), json!(status)]));
    assert_eq!(FORMAT.view(&[temporary(0)], "web").unwrap()["tags"], json!({"team": "a"}));
    assert_eq!(FORMAT.view(&[temporary(3)], "other"), None);
}

#[test]
fn a_view_hides_what_a_killed_deletion_has_done() {
    let marked = json!({"name": "web", "nodes": 3, "tags": {"team": "a", "poolwright-deleting": "3_1_5"}});
    let status = "left cordoned by an interrupted deletion";
    let expected = json!({"name": "web", "nodes": 3, "min": 1, "max": 5, "tags": {"team": "a"}, "@rotation": status});
    assert_eq!(FORMAT.view(&[marked], "web"), Some(expected));
}

#[test]
fn a_pool_that_the_first_release_renamed_is_found_without_a_marker() {
    let mut temporary = temporary(3);
    temporary["tags"]["poolwright-successor"] = "core".into();
    let view = FORMAT.view(&[temporary, json!({"name": "core", "nodes": 4})], "web").unwrap();
    let status = "unfinished, with the temporary pool webtmp and the renamed pool core";
    assert_eq!([&view["name"], &view["nodes"], &view["@rotation"]], [&json!("web"), &json!(4), &json!(status)]);
}

#[test]
fn a_pool_that_failed_to_come_back_keeps_its_size() {
    let failed = json!({"name": "web", "nodes": 0, "failed": true});
    assert_eq!(FORMAT.view(&[failed, temporary(3)], "web").unwrap()["nodes"], 3);
}

#[test]
fn a_derived_name_fits_and_is_nobody_elses() {
    let free = |name: &str, taken: &[&str]| FORMAT.free_name(taken, name, &json!({}));
    assert_eq!(free("web", &[]), "webtmp");
    let names = [free("web", &["webtmp"]), free("win001", &[]), free("win002", &[])];
    assert!(names.iter().all(|name| name.len() == 6 && name.starts_with('w') && name != "webtmp"), "{names:?}");
    assert_ne!(names[1], names[2]);
}

#[test]
fn bounds_on_the_total_spread_the_nodes_over_the_zones() {
    let each = |max, is_total| {
        let bounds = Some(Bounds { min: 0, max, is_total });
        Sizing::to_hold(Size { total: 10, largest_zone: 10 }, bounds, 3).within_bounds(3).nodes
    };
    assert_eq!([each(12, true), each(11, true), each(30, true), each(12, false)], [4, 3, 4, 10]);
}

#[test]
fn a_pools_own_settings_come_before_its_providers() {
    let block = |settings: Json| Value::from(json!({"rotation": [settings]}));
    let defaults = Defaults::of(&block(json!({"force": true, "drain_timeout": "1m", "strategy": "delete_first"})));
    let settings = Settings::of(&block(json!({"force": false, "soak": "2m"})), &defaults, true);
    assert!(!settings.force && settings.deletes_first);
    assert_eq!((settings.drain_timeout.as_secs(), settings.soak.map(|it| it.as_secs())), (60, Some(120)));
    assert!(!Settings::of(&Value::Null, &defaults, false).deletes_first, "a pool that may not be empty cannot follow");
}
