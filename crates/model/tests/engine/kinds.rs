use poolwright_model::testing::round_trip;
use poolwright_model::{Action, Path, Update, Value};
use serde_json::json;

use crate::fixture::{SPEC, UNKNOWN, World};

#[test]
fn an_omitted_owned_argument_is_neither_sent_nor_reverted() {
    let mut world = World::created(json!({}));
    assert_eq!(world.live("p.cleaner"), json!(null));
    world.meddle("p.cleaner", json!({"enabled": true, "hours": 24}));
    world.meddle("p.defender", json!({"enabled": true}));
    world.assert_quiet(json!({}));
    assert_eq!(world.apply(json!({"labels": {"a": "1"}})), 1);
    assert_eq!(world.live("p.cleaner"), json!({"enabled": true, "hours": 24}));
    assert_eq!(world.live("p.defender.enabled"), json!(true));
}

#[test]
fn a_deleted_owned_argument_is_reset() {
    let mut world = World::created(json!({
        "cleaner": true, "cfs_quota": false, "labels": {"a": "1"}, "upgrade": [{"max_surge": "1"}], "defender": [{}],
    }));
    assert_eq!(world.live("p.defender.enabled"), json!(true));
    assert_eq!(world.apply(json!({})), 1);
    let reset = ["p.cleaner.enabled", "p.cfs", "p.labels", "p.upgrade.maxSurge", "p.defender.enabled"];
    assert_eq!(reset.map(|path| world.live(path)), [json!(false), json!(true), json!({}), json!("10%"), json!(false)]);
}

#[test]
fn drift_in_a_configured_argument_is_put_back() {
    let config = json!({"cleaner": false, "defender": [{}]});
    let mut world = World::created(config.clone());
    world.meddle("p.cleaner.enabled", json!(true));
    world.meddle("p.defender.enabled", json!(false));
    assert_eq!(world.apply(config), 1);
    assert_eq!([world.live("p.cleaner.enabled"), world.live("p.defender.enabled")], [json!(false), json!(true)]);
}

#[test]
fn spelling_out_what_is_already_so_rebuilds_nothing() {
    let mut world = World::created(json!({}));
    assert_eq!(world.action(json!({"encrypted": false})), Action::Update(None));
    assert_eq!(world.action(json!({"encrypted": true})), Action::Update(Some(Update::Rotate)));
    world.meddle("p.encrypted", json!(true));
    assert_eq!(world.action(json!({"encrypted": true})), Action::Update(None));
    assert_eq!(world.apply(json!({"encrypted": true})), 0);
}

#[test]
fn values_are_compared_by_meaning() {
    let mut world = World::created(json!({"location": "westeurope", "zones": []}));
    world.assert_quiet(json!({"location": "West Europe", "version": "1.32", "zones": ["b", "a"]}));
    world.assert_quiet(json!({"location": "westeurope", "zones": []}));
    assert_eq!(world.plan(json!({"location": "eastus"})).replace, [Path::root("location")]);
    assert_eq!(world.plan(json!({"priority": UNKNOWN})).replace, [Path::root("priority")]);
}

#[test]
fn an_output_is_unknown_only_when_what_it_follows_changes() {
    let mut world = World::created(json!({}));
    assert!(!world.plan(json!({"cleaner": true})).planned.state.has_unknown());
    let planned = world.plan(json!({"version": "1.33"})).planned.state;
    assert_eq!([planned.get("current_version"), planned.get("id")], [&Value::Unknown, &"1".into()]);
}

#[test]
fn a_count_that_the_autoscaler_moves_is_no_drift() {
    let mut world = World::created(json!({"auto_scaling_enabled": true, "count": 1}));
    world.meddle("p.count", json!(7));
    world.apply(json!({"auto_scaling_enabled": true, "count": 1, "cleaner": true}));
    assert_eq!(world.live("p.count"), json!(7));
    world.apply(json!({"count": 1}));
    assert_eq!(world.live("p.count"), json!(1));
}

#[test]
fn a_former_name_works_and_renaming_it_plans_nothing() {
    let mut world = World::created(json!({"enable_auto_scaling": true}));
    assert_eq!(world.live("p.scale"), json!(true));
    world.assert_quiet(json!({"auto_scaling_enabled": true}));
    assert_eq!(world.apply(json!({"enable_auto_scaling": false})), 1);
    assert_eq!(world.stored.state.get("auto_scaling_enabled"), &Value::Bool(false));
}

#[test]
fn a_block_of_nulls_is_the_same_as_no_block() {
    let mut world = World::created(json!({"upgrade": [{"max_surge": null}]}));
    assert_eq!(world.live("p.upgrade"), json!(null));
    world.assert_quiet(json!({}));
}

#[test]
fn an_argument_used_only_at_create_warns_when_it_changes() {
    let mut world = World::created(json!({"initial_count": 1}));
    assert_eq!(
        world.plan(json!({"initial_count": 2})).diagnostics[0].summary,
        "Changing initial_count does nothing to a"
    );
    assert_eq!(world.apply(json!({"initial_count": 2})), 0);
}

#[test]
fn inherited_values_are_left_alone_until_we_apply_one() {
    let state = json!({
        "id": "1", "name": "a", "priority": "Regular", "cleaner": false, "labels": {"a": "1"}, "node_taints": [],
        "upgrade": [{"max_surge": "10%", "soak": 0}], "enable_auto_scaling": true, "gone": 1,
    });
    let live =
        json!({"id": "1", "name": "a", "p": {"scale": true, "labels": {"a": "1"}, "upgrade": {"maxSurge": "10%"}}});
    let mut world = World::handed_over(state, live);
    assert!(world.stored.state.get("protected").is_true());
    world.meddle("p.cleaner.enabled", json!(true));
    world.assert_quiet(json!({"enable_auto_scaling": true}));
    world.assert_quiet(json!({"auto_scaling_enabled": true}));

    world.apply(json!({"labels": {"a": "2"}}));
    assert_eq!([world.live("p.scale"), world.live("p.cleaner.enabled")], [json!(false), json!(true)]);
    world.apply(json!({}));
    assert_eq!(world.live("p.labels"), json!({}));
}

#[test]
fn a_shown_argument_reads_the_cloud_but_is_not_managed() {
    let mut world = World::created(json!({}));
    world.meddle("p.policy", json!(true));
    world.assert_quiet(json!({}));
    assert!(world.stored.state.get("policy").is_true());
    world.apply(json!({"policy": false}));
    world.apply(json!({}));
    world.meddle("p.policy", json!(true));
    world.assert_quiet(json!({}));
}

#[test]
fn an_import_settles_with_or_without_zeros_in_the_configuration() {
    let mut world = World::created(json!({"cleaner": true, "upgrade": [{"max_surge": "2"}]}));
    world.import();
    world.assert_quiet(json!({"cleaner": true, "upgrade": [{"max_surge": "2"}]}));
    world.assert_quiet(json!({"cleaner": true, "upgrade": [{"max_surge": "2"}], "labels": {}, "encrypted": false}));
    assert_eq!(world.stored.state.at("upgrade.soak"), &Value::Null);
}

#[test]
fn a_newer_state_is_refused() {
    assert!(SPEC.upgrade(2, json!({})).unwrap_err().summary.contains("too new"));
}

#[test]
fn every_row_round_trips() {
    for seed in 0..6 {
        assert_eq!(round_trip(&SPEC, seed, |_| vec![]), Vec::<String>::new());
    }
}
