use poolwright_model::{Diagnostics, catalogue};
use serde_json::json;

use crate::fixture::{SPEC, UNKNOWN, World, config};

fn summaries(diagnostics: Diagnostics) -> Vec<String> {
    diagnostics.into_iter().map(|diagnostic| format!("{}: {}", diagnostic.path, diagnostic.summary)).collect()
}

#[test]
fn a_rule_fires_at_its_argument_unless_unknown_or_waived() {
    let spot = |surge: &str| json!({"priority": "Spot", "upgrade": [{"max_surge": surge}]});
    let found = summaries(World::new("").plan(spot("1")).diagnostics);
    assert_eq!(found, ["upgrade[0].max_surge: Invalid upgrade.max_surge (test/spot-surge)"]);
    assert_eq!(World::new("").plan(spot(UNKNOWN)).diagnostics, []);
    assert_eq!(World::new("other, test/spot-surge").plan(spot("1")).diagnostics, []);
}

#[test]
fn no_rule_blocks_what_already_runs_unchanged() {
    let running = json!({"priority": "Spot", "upgrade": [{"max_surge": "1", "soak": 99}]});
    let mut waived = World::new("test/spot-surge,test/invalid-soak");
    waived.apply(running.clone());
    let mut world = World::handed_over(waived.stored.state.to_json(), waived.live(""));
    let mut edited = running;
    edited["cleaner"] = json!(true);
    assert_eq!(world.plan(edited).diagnostics, []);
}

#[test]
fn a_near_miss_gets_a_suggestion() {
    let found = World::new("").plan(json!({"taint": [{"key": "k", "effect": "NoSchedule"}]})).diagnostics;
    assert!(found[0].detail.contains("one of NO_SCHEDULE, NO_EXECUTE. Did you mean NO_SCHEDULE?"), "{found:?}");
}

#[test]
fn validate_reports_every_problem_at_once() {
    let found = World::new("").resource.validate(&config(json!({
        "enable_auto_scaling": true,
        "bridge": "x",
        "taint": [{"key": "k"}],
        "node_taints": ["a b:NoSchedule", "k=1:NoExecute", "k=2:NoExecute", "k=1:NoSchedule"],
        "timeouts": {"create": "soon"},
    })));
    assert_eq!(
        summaries(found),
        [
            "enable_auto_scaling: enable_auto_scaling is now called auto_scaling_enabled",
            "taint[0].effect: Missing taint.effect",
            "bridge: bridge is deprecated",
            "node_taints: Invalid node_taints (test/duplicate-node-taints)",
            "node_taints: Invalid node_taints (test/invalid-node-taints)",
            "timeouts.create: Invalid timeouts.create (test/invalid-create)",
        ]
    );
}

#[test]
fn the_catalogue_has_written_and_declared_rules() {
    let codes: Vec<_> = catalogue([&SPEC]).into_iter().map(|entry| entry.code).collect();
    for code in ["test/spot-surge", "test/invalid-effect", "test/invalid-node-taints", "test/duplicate-taint"] {
        assert!(codes.iter().any(|known| known == code), "{code} is not in {codes:?}");
    }
    assert!(!codes.iter().any(|code| code == "test/invalid-location"));
}
