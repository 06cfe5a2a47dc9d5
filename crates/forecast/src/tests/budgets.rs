use super::*;
use crate::BudgetEffect::{self, Blocks, Broken};

/// Three pods, two of them in pool b.
fn cluster(pod_spec: Value, budgets: &[Value]) -> TestCluster {
    let cluster = TestCluster::of(&["a1", "b1"]).pod("web-0", "a1", json!({}));
    let cluster = cluster.pod("web-1", "b1", pod_spec.clone()).pod("web-2", "b1", pod_spec);
    let selector = json!({"matchLabels": {"app": "web"}});
    let budget = json!({"metadata": {"namespace": "shop", "name": "web"}, "spec": {"selector": selector}});
    budgets.iter().fold(cluster, |cluster, spec| cluster.add(Kind::Budgets, budget.clone(), json!({"spec": spec})))
}

fn effects(cluster: &TestCluster, change: ClusterChange) -> Vec<BudgetEffect> {
    cluster.forecast(&[change]).budgets.iter().map(|budget| budget.effect).collect()
}

#[test]
fn no_execute_breaks_a_budget_that_a_drain_would_keep() {
    for spec in [json!({"minAvailable": 2}), json!({"minAvailable": "50%"}), json!({"maxUnavailable": "10%"})] {
        let cluster = cluster(json!({}), &[spec]);
        assert_eq!(effects(&cluster, taint_pool("b", "k:NoExecute")), [Broken]);
        assert_eq!(
            effects(&cluster, ClusterChange::DeletePool { name: "b".into(), drain: DrainMode::IgnoresBudgets }),
            [Broken]
        );
        assert_eq!(effects(&cluster, delete("b")), []);
    }
    assert_eq!(effects(&cluster(json!({}), &[json!({"minAvailable": 1})]), taint_pool("b", "k:NoExecute")), []);
}

#[test]
fn a_drain_stalls_on_no_allowance_on_pods_that_do_not_come_back_and_on_two_budgets() {
    let (pinned, loose) = (json!({"nodeSelector": {"pool": "b"}}), json!({"minAvailable": 1}));
    assert_eq!(effects(&cluster(json!({}), &[json!({"maxUnavailable": 0})]), delete("b")), [Blocks]);
    assert_eq!(effects(&cluster(pinned.clone(), &[json!({"minAvailable": 2})]), delete("b")), [Blocks]);
    assert_eq!(effects(&cluster(pinned, std::slice::from_ref(&loose)), delete("b")), []);
    assert_eq!(effects(&cluster(json!({}), &[loose.clone(), loose]), delete("b")), [Blocks, Blocks]);
}

#[test]
fn budgets_that_could_not_be_listed_get_a_note() {
    let forecast = cluster(json!({}), &[]).without(Kind::Budgets).forecast(&[delete("b")]);
    assert_eq!(forecast.notes, ["Disruption budgets could not be listed, so none was checked."]);
    assert!(forecast.lacks_budgets && !cluster(json!({}), &[]).forecast(&[delete("b")]).lacks_budgets);
}

#[test]
fn a_drain_stalls_on_pods_that_can_only_wait_for_the_pools_return() {
    let cluster = cluster(json!({"nodeSelector": {"pool": "b"}}), &[json!({"minAvailable": 2})]);
    assert_eq!(effects(&cluster, update(pool("b"), Method::Replace, |_| {})), [Blocks]);
    assert_eq!(effects(&cluster, update(pool("b"), Method::Recreate, |_| {})), []);
}
