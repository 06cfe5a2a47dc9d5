use super::*;

#[test]
fn a_list_is_complete_only_after_its_last_page() {
    let mut snapshot = Snapshot::default();
    let first = br#"{"metadata": {"continue": "t"}, "items": [{"metadata": {"name": "a"}}]}"#;
    assert_eq!(snapshot.add_page(Kind::Nodes, first).unwrap().as_deref(), Some("t"));
    assert!(snapshot.has_node("a") && !snapshot.has(Kind::Nodes));
    snapshot.forget(Kind::Nodes);
    assert_eq!(snapshot.add_page(Kind::Nodes, br#"{"metadata": {"continue": ""}, "items": null}"#).unwrap(), None);
    assert!(!snapshot.has_node("a") && snapshot.has(Kind::Nodes));
}

#[test]
fn what_is_not_a_list_never_reads_as_an_empty_one() {
    for reply in ["", "<html>", "{}", r#"{"kind": "Status", "code": 500}"#, r#"{"items": [{"metadata": {"name": "#] {
        let error = Snapshot::default().add_page(Kind::Pods, reply.as_bytes()).unwrap_err();
        assert!(error.to_string().starts_with("the reply is not a list of pods"), "{error}");
    }
}

#[test]
fn a_page_that_comes_after_a_forecast_counts_in_the_next() {
    let cluster = TestCluster::of(&["a1"]).pod("web-1", "a1", cpu("1"));
    let mut snapshot = cluster.snapshot();
    let fate = |snapshot: &Snapshot| only(forecast(snapshot, &cluster.pools(), &[delete("a")])).0;
    assert_eq!(fate(&snapshot), Fate::Stranded);
    let page = json!({"items": TestCluster::of(&["b1"]).objects[&Kind::Nodes]});
    snapshot.add_page(Kind::Nodes, page.to_string().as_bytes()).unwrap();
    assert_eq!(fate(&snapshot), Fate::Moves);
}
