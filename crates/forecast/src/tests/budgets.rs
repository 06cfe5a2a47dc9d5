use super::*;
use crate::BudgetEffect::{self, Blocks, Broken};

/// Three pods, two of them in pool b.
fn scene(pod_spec: Value, budgets: &[Value]) -> Scene {
    let scene = Scene::of(&["a1", "b1"]).pod("web-0", "a1", json!({}));
    let scene = scene.pod("web-1", "b1", pod_spec.clone()).pod("web-2", "b1", pod_spec);
    let budget = json!({"metadata": {"namespace": "shop", "name": "web"}, "spec": {"selector": {"matchLabels": {"app": "web"}}}});
    budgets.iter().fold(scene, |scene, spec| scene.add(Kind::Budgets, budget.clone(), json!({"spec": spec})))
}

fn effects(scene: &Scene, change: Change) -> Vec<BudgetEffect> {
    scene.under(&[change]).budgets.iter().map(|budget| budget.effect).collect()
}

#[test]
fn no_execute_breaks_a_budget_that_a_drain_would_keep() {
    for spec in [json!({"minAvailable": 2}), json!({"minAvailable": "50%"}), json!({"maxUnavailable": "10%"})] {
        let scene = scene(json!({}), &[spec]);
        assert_eq!(effects(&scene, taint_pool("b", "k:NoExecute")), [Broken]);
        assert_eq!(effects(&scene, Change::DeletePool { name: "b".into(), drain: Drain::IgnoresBudgets }), [Broken]);
        assert_eq!(effects(&scene, delete("b")), []);
    }
    assert_eq!(effects(&scene(json!({}), &[json!({"minAvailable": 1})]), taint_pool("b", "k:NoExecute")), []);
}

#[test]
fn a_drain_stalls_on_no_allowance_on_pods_that_do_not_come_back_and_on_two_budgets() {
    let (pinned, loose) = (json!({"nodeSelector": {"pool": "b"}}), json!({"minAvailable": 1}));
    assert_eq!(effects(&scene(json!({}), &[json!({"maxUnavailable": 0})]), delete("b")), [Blocks]);
    assert_eq!(effects(&scene(pinned.clone(), &[json!({"minAvailable": 2})]), delete("b")), [Blocks]);
    assert_eq!(effects(&scene(pinned, std::slice::from_ref(&loose)), delete("b")), []);
    assert_eq!(effects(&scene(json!({}), &[loose.clone(), loose]), delete("b")), [Blocks, Blocks]);
}

#[test]
fn budgets_that_could_not_be_read_are_owned_up_to() {
    let forecast = scene(json!({}), &[]).without(Kind::Budgets).under(&[delete("b")]);
    assert_eq!(forecast.notes, ["Disruption budgets could not be listed, so none is judged."]);
    assert!(forecast.lacks_budgets && !scene(json!({}), &[]).under(&[delete("b")]).lacks_budgets);
}

#[test]
fn a_drain_stalls_on_pods_that_can_only_wait_for_the_pools_return() {
    let scene = scene(json!({"nodeSelector": {"pool": "b"}}), &[json!({"minAvailable": 2})]);
    assert_eq!(effects(&scene, update(pool("b"), Method::Replace, |_| {})), [Blocks]);
    assert_eq!(effects(&scene, update(pool("b"), Method::Recreate, |_| {})), []);
}
