use poolwright_model::{Json, document};
use serde_json::json;

use crate::marker::Marker;
use crate::steps::{Found, Role, Situation, Step};
use crate::{Bounds, Condition, Dialect, Sizing};

const FOUND: [Found; 4] = [Found::Absent, Found::Failed, Found::Outdated, Found::Fit];

static DIALECT: Dialect = Dialect {
    node_labels: &["pool"],
    marks: "tags",
    deletes_within_budgets: true,
    condition: |pool| if pool["failed"] == true { Condition::Failed } else { Condition::Ready },
    sizing: |pool| {
        let number = |key: &str| pool[key].as_u64().map(|number| number as u32);
        let bounds = number("min").zip(number("max")).map(|(min, max)| Bounds { min, max, is_total: false });
        Sizing { nodes: number("nodes").unwrap_or_default(), bounds }
    },
    set_sizing: |pool, Sizing { nodes, bounds }| {
        document::set(pool, "nodes", nodes);
        document::set(pool, "min", bounds.map(|bounds| bounds.min));
        document::set(pool, "max", bounds.map(|bounds| bounds.max));
    },
    rename: |pool, name| document::set(pool, "name", name),
    longest_name: |_| 6,
    may_be_empty: |_| true,
    spares: |_, _| false,
    describe: |_| Default::default(),
    foresee: |_, _| Default::default(),
};

fn after(mut situation: Situation, step: Step) -> Situation {
    let (role, outcome) = match step {
        Step::Create(role) => (role, Found::Fit),
        Step::Delete(role) => (role, Found::Absent),
        _ => return situation,
    };
    let slot = if role == Role::Temporary { &mut situation.temporary } else { &mut situation.pool };
    assert_eq!(*slot == Found::Absent, outcome == Found::Fit, "{step:?} cannot be done");
    *slot = outcome;
    situation
}

#[test]
fn from_every_situation_and_after_every_interruption_the_steps_finish_and_keep_capacity() {
    let runs = |situation: Situation| [situation.pool, situation.temporary].iter().any(|f| FOUND[2..].contains(f));
    for (pool, temporary) in FOUND.into_iter().flat_map(|pool| FOUND.map(|temporary| (pool, temporary))).skip(1) {
        let start = Situation { pool, temporary, renamed: Found::Absent, has_abandoned: false, deletes_first: false };
        for done in 0..=start.steps().len() {
            let interrupted = start.steps()[..done].iter().copied().fold(start, after);
            let steps = interrupted.steps();
            let mut situation = interrupted;
            for (position, &step) in steps.iter().enumerate() {
                if let Step::Delete(role) = step {
                    assert!(steps[..position].contains(&Step::Drain(role)), "{steps:?}");
                }
                situation = after(situation, step);
                assert!(runs(situation) || !runs(interrupted), "no capacity after {step:?} from {interrupted:?}");
            }
            assert_eq!((situation.pool, situation.temporary), (Found::Fit, Found::Absent), "from {interrupted:?}");
        }
    }
}

/// Spelt out, as every later release has to recognise it.
fn temporary(nodes: u32) -> Json {
    let tags =
        json!({"team": "a", "poolwright-rotation": "web", "poolwright-successor": "web", "poolwright-sizing": "3_1_5"});
    json!({"name": "webtmp", "nodes": nodes, "tags": tags})
}

#[test]
fn the_marker_reads_back_as_written() {
    for bounds in
        [None, Some(Bounds { min: 0, max: 9, is_total: false }), Some(Bounds { min: 1, max: 2, is_total: true })]
    {
        let marker = Marker { pool: "a".into(), successor: "b".into(), sizing: Sizing { nodes: 4, bounds } };
        let mut pool = json!({});
        marker.write(&DIALECT, &mut pool);
        assert_eq!(Marker::read(&DIALECT, &pool), Some(marker));
    }
}

#[test]
fn a_view_hides_what_the_rotation_has_done() {
    let status = "unfinished, with the temporary pool webtmp";
    let held = json!({"name": "web", "nodes": 3});
    assert_eq!(DIALECT.view(std::slice::from_ref(&held), "web"), Some(held.clone()));
    assert_eq!(
        DIALECT.view(&[held, temporary(3)], "web"),
        Some(json!({"name": "web", "nodes": 3, "min": 1, "max": 5, "@rotation": status}))
    );
    assert_eq!(
        DIALECT.view(&[temporary(0)], "web"),
        Some(json!({"name": "web", "nodes": 3, "min": 1, "max": 5, "tags": {"team": "a"}, "@rotation": status}))
    );
    assert_eq!(DIALECT.view(&[temporary(3)], "other"), None);
}

#[test]
fn a_pool_that_failed_to_come_back_keeps_its_size() {
    let failed = json!({"name": "web", "nodes": 0, "failed": true});
    assert_eq!(DIALECT.view(&[failed, temporary(3)], "web").unwrap()["nodes"], 3);
}

#[test]
fn a_derived_name_fits_and_is_nobody_elses() {
    let free = |name: &str, taken: &[&str]| {
        let pools: Vec<_> = taken.iter().map(|name| json!({"name": name})).collect();
        DIALECT.free_name(&pools, &json!({"name": name}))
    };
    assert_eq!(free("web", &[]), "webtmp");
    let names = [free("web", &["webtmp"]), free("win001", &[]), free("win002", &[])];
    assert!(names.iter().all(|name| name.len() == 6 && name.starts_with('w') && name != "webtmp"), "{names:?}");
    assert_ne!(names[1], names[2]);
}
