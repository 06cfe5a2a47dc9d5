use poolwright_model::{Action, LiveContext, Update, Value};
use serde_json::{Value as Json, json};

use crate::fixture::{SPEC, UNKNOWN, World, config};

fn taint(key: &str, effect: &str) -> Json {
    json!({"key": key, "value": "v", "effect": effect})
}

#[test]
fn what_the_cloud_injects_is_no_diff_and_is_never_lost() {
    let mut world = World::created(json!({"priority": "Spot", "node_taints": ["a=1:NoSchedule"]}));
    world.meddle("p.taints", json!(["spot=yes:NoSchedule", "a=1:NoSchedule"]));
    world.assert_quiet(json!({"priority": "Spot", "node_taints": ["a=1:NoSchedule"]}));
    world.assert_quiet(json!({"priority": "Spot", "node_taints": ["a=1:NoSchedule", "spot=yes:NoSchedule"]}));
    world.apply(json!({"priority": "Spot"}));
    assert_eq!(world.live("p.taints"), json!(["spot=yes:NoSchedule"]));
}

#[test]
fn the_same_entry_is_the_users_where_the_cloud_does_not_inject_it() {
    let mut world = World::created(json!({"node_taints": ["spot=yes:NoSchedule"]}));
    assert_eq!(world.live("p.taints"), json!(["spot=yes:NoSchedule"]));
    world.apply(json!({}));
    assert_eq!(world.live("p.taints"), json!([]));
}

#[test]
fn first_setting_a_collection_names_what_would_go() {
    let mut world = World::created(json!({}));
    world.meddle("p.labels", json!({"theirs": "1", "both": "1"}));
    let warnings = world.plan(json!({"labels": {"both": "2"}})).diagnostics;
    assert_eq!(warnings.iter().map(|w| &*w.summary).collect::<Vec<_>>(), ["Setting labels on a removes theirs"]);
}

#[test]
fn others_entries_in_a_shared_list_are_kept() {
    let (soft, hard, theirs) = (taint("k", "NO_SCHEDULE"), taint("k", "NO_EXECUTE"), taint("theirs", "NO_EXECUTE"));
    let mut world = World::created(json!({"taint": [soft, hard]}));
    world.meddle("p.shared", json!([theirs, hard, soft]));
    world.assert_quiet(json!({"taint": [soft, hard]}));
    world.assert_quiet(json!({"taint": [hard, soft]}));
    world.apply(json!({"taint": [hard]}));
    assert_eq!(world.live("p.shared"), json!([hard, theirs]));
    world.apply(json!({}));
    assert_eq!(world.live("p.shared"), json!([theirs]));
    world.assert_quiet(json!({"taint": []}));
}

#[test]
fn a_change_inside_an_item_keeps_unknown_fields_and_names_its_call() {
    let mut world = World::created(json!({"taint": [taint("k", "NO_EXECUTE")]}));
    world.meddle("p.shared", json!([{"key": "k", "value": "v", "effect": "NO_EXECUTE", "new": 1}]));
    let wanted = json!({"taint": [{"key": "k", "value": "w", "effect": "NO_EXECUTE"}]});
    let plan = SPEC.plan(&world.stored, &config(wanted.clone()), LiveContext::default());
    let change = &plan.patch.changes[0];
    assert_eq!((change.path.to_string(), change.anchor.to_string()), ("taint[0].value".into(), "taint".into()));
    assert_eq!(change.via.as_ref().map(|via| (via.tag, &*via.field)), Some(("taints", "p.shared")));
    world.apply(wanted);
    assert_eq!(world.live("p.shared"), json!([{"key": "k", "value": "w", "effect": "NO_EXECUTE", "new": 1}]));
}

#[test]
fn a_void_item_is_not_sent_and_settles() {
    let mut world = World::created(json!({"gpu": [{"count": 0}]}));
    assert_eq!(world.live("p.gpus"), json!(null));
    world.assert_quiet(json!({}));
    assert_eq!(world.action(json!({"gpu": [{"count": 1}]})), Action::Update(Some(Update::Rotate)));
    world.apply(json!({"gpu": [{"count": 1}]}));
    assert_eq!(world.live("p.gpus"), json!([{"count": "1"}]));
    let driver = json!({"gpu": [{"count": 1, "driver": "LATEST"}]});
    assert_eq!(world.action(driver), Action::Update(Some(Update::RecreatesNodes)));
}

#[test]
fn a_dynamic_block_over_an_unknown_plans_the_whole_list_as_unknown() {
    let plan = World::new("").plan(json!({"taint": [{"key": UNKNOWN, "value": UNKNOWN, "effect": UNKNOWN}]}));
    assert_eq!(plan.planned.state.get("taint"), &Value::Unknown);
}

#[test]
fn a_reply_of_any_shape_is_read_and_patched_without_panic() {
    let full =
        json!({"labels": {"a": "1"}, "taint": [taint("k", "NO_EXECUTE")], "upgrade": [{"soak": 1}], "defender": [{}]});
    let world = World::created(full);
    for odd in [json!(null), json!(1), json!("x"), json!([[], 1, null]), json!({"enabled": []})] {
        let fields = ["labels", "shared", "upgrade", "defender", "gpus"].map(|field| (field, odd.clone()));
        for live in [odd.clone(), json!({"p": odd}), json!({"p": Json::from_iter(fields)})] {
            assert!(SPEC.read(&live, &world.stored.state).at("upgrade.soak").is_zero());
            let body = SPEC.patch(&Value::Null, &world.stored.state, live).body;
            assert_eq!(body["p"]["upgrade"]["soak"], json!(1));
        }
    }
}

#[test]
fn what_arrived_before_an_update_failed_is_ours_to_remove() {
    let mut world = World::created(json!({}));
    world.apply_and_fail(json!({"taint": [taint("k", "NO_EXECUTE")], "cleaner": true, "defender": [{}]}));
    world.apply(json!({}));
    let undone = ["p.shared", "p.cleaner.enabled", "p.defender.enabled"].map(|path| world.live(path));
    assert_eq!(undone, [json!([]), json!(false), json!(false)]);
}
