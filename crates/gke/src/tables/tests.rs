use poolwright_model::table::{Flow, Kind, rows};
use poolwright_model::testing::round_trip;
use poolwright_model::{Json, LiveContext, Stored, Update, Value};
use serde_json::json;

use crate::{CLUSTER, POOL, SERVICE_ACCOUNT};

#[test]
fn every_row_survives_the_way_to_the_api_and_back() {
    let examples = |argument: &str| match argument {
        // A lower version is taken for an automatic upgrade, and is no change.
        "version" | "node_version" | "node_pool.version" => vec![Value::from("1.33.2")],
        _ => Vec::new(),
    };
    let check = |(spec, seed)| round_trip(spec, seed, examples);
    let faults: Vec<_> = [(&POOL, 0), (&POOL, 1), (&POOL, 2), (&CLUSTER, 0), (&SERVICE_ACCOUNT, 0)].map(check).concat();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// A change in place with no call to carry it would be planned, reported as done, and never made.
#[test]
fn every_change_in_place_has_a_call() {
    for spec in [&CLUSTER, &POOL] {
        let rows = rows(spec.args);
        let holders = |argument: &str| {
            let path = format!("{argument}.");
            rows.iter().filter(move |row| path.starts_with(&format!("{}.", row.argument)))
        };
        let lacking = rows.iter().filter(|row| {
            let is_sent =
                holders(&row.argument).all(|row| row.arg.flow != Flow::Local && !matches!(row.arg.kind, Kind::Output));
            let is_in_place = matches!(row.update, Update::InPlace | Update::RecreatesNodes);
            is_sent
                && is_in_place
                && row.arg.ty.table().is_none()
                && holders(&row.argument).all(|row| row.arg.api.via.is_none())
        });
        // The requests for these two are built from the planned values, not from a patch.
        let lacking: Vec<_> =
            lacking.map(|row| &*row.argument).filter(|a| !["resource_labels", "node_version"].contains(a)).collect();
        assert_eq!(lacking, [""; 0]);
    }
}

#[test]
fn the_next_automatic_upgrade_is_read() {
    let management = serde_json::json!({"upgradeOptions": {"description": "to 1.34"}});
    let live = serde_json::json!({"autoscaling": {"autoprovisioningNodePoolDefaults": {"management": management}}});
    let state = CLUSTER.read_all(&live, &Value::Null);
    let options = state.at("cluster_autoscaling.auto_provisioning_defaults.management.upgrade_options");
    assert_eq!(options.block().get("description").as_str(), Some("to 1.34"));
}

#[test]
fn a_size_that_an_earlier_release_read_in_spite_of_ignore_node_count_changes_is_not_undone() {
    let pool =
        |nodes: i64| json!({"name": "a", "cluster": "c", "ignore_node_count_changes": true, "node_count": nodes});
    let planned = |private: Json, wanted| {
        let mut state = pool(5);
        state["initial_node_count"] = 2.into();
        let prior = Stored { state: POOL.upgrade(1, state).unwrap(), private: private.as_object().unwrap().clone() };
        POOL.plan(&prior, &pool(wanted).into(), LiveContext::default()).planned.get("node_count").as_int()
    };
    let earlier = json!({"poolwright": {"ours": ["ignore_node_count_changes"], "inherited": []}});
    assert_eq!([planned(earlier.clone(), 2), planned(earlier, 3)], [Some(5), Some(3)]);
    // Upstream never read the size, so its 5 was configured.
    assert_eq!(planned(json!({}), 2), Some(2));
}

#[test]
fn a_pool_gets_two_hours_for_each_write() {
    assert_eq!([POOL.timeouts.create, POOL.timeouts.update, POOL.timeouts.delete], [120; 3]);
}
