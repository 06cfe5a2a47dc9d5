use poolwright_model::table::{Flow, Kind, rows};
use poolwright_model::{Update, Value, round_trip};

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
                && holders(&row.argument).all(|row| row.arg.via.is_none())
        });
        // These two are worked out from the values, not from a patch.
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
