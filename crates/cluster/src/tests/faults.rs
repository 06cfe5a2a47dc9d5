use std::collections::BTreeMap;

use poolwright_forecast::Kind;
use poolwright_model::{Json, Taint};
use serde_json::json;
use tokio::net::TcpListener;

use super::server::{Server, node};
use crate::{Access, Cluster, Error, TaintChange, TaintOutcome};

async fn scripted(replies: Vec<(u16, Json)>) -> (Server, Cluster) {
    let server = Server::start(move |_, count| replies[count].clone()).await;
    let cluster = Cluster::new(server.access());
    (server, cluster)
}

async fn add_ours(cluster: &Cluster) -> Result<TaintOutcome, Error> {
    let wanted: [Taint; 1] = ["ours=1:NoSchedule".parse().unwrap()];
    cluster.change_taints("n1", TaintChange { owned: &[], wanted: &wanted, force: false, field_manager: "a b" }).await
}

fn ours() -> Json {
    json!({"key": "ours", "value": "1", "effect": "NoSchedule"})
}

fn page(next: &str, items: Json) -> (u16, Json) {
    (200, json!({"metadata": {"continue": next}, "items": items}))
}

#[tokio::test]
async fn a_write_that_lost_a_race_keeps_the_winners_taint() {
    let theirs = json!({"key": "theirs", "effect": "NoExecute", "timeAdded": "2030-01-01T00:00:00Z"});
    let replies = vec![(200, node(1, json!([]))), (409, json!({})), (200, node(2, json!([theirs]))), (200, json!({}))];
    let (server, cluster) = scripted(replies).await;
    assert_eq!(add_ours(&cluster).await, Ok(TaintOutcome::Done { taken_over: vec![] }));

    let write = &server.seen()[3];
    assert_eq!((&*write.method, &*write.target), ("PATCH", "/api/v1/nodes/n1?fieldManager=a%20b"));
    assert_eq!(write.body["metadata"]["resourceVersion"], "2");
    assert_eq!(write.body["spec"], json!({"taints": [theirs, ours()]}));
}

#[tokio::test]
async fn a_write_whose_reply_was_lost_is_not_taken_for_someone_elses() {
    let replies = vec![(200, node(1, json!([]))), (502, json!("")), (409, json!({})), (200, node(2, json!([ours()])))];
    let (_, cluster) = scripted(replies).await;
    assert_eq!(add_ours(&cluster).await, Ok(TaintOutcome::Done { taken_over: vec![] }));
}

#[tokio::test]
async fn an_outage_is_outlasted_once_the_server_has_answered() {
    let down = |count| vec![(503, json!({})); count];
    let up = || vec![(200, node(1, json!([])))];
    let (_, cluster) = scripted([down(5), up(), down(5), up()].concat()).await;
    assert!(matches!(cluster.node("n1").await, Err(Error::Refused { code: 503, .. })));
    assert!(cluster.node("n1").await.is_ok() && cluster.node("n1").await.is_ok());
}

#[tokio::test]
async fn only_the_api_servers_own_404_means_that_a_node_is_gone() {
    let gone = (404, json!({"message": "nodes \"n1\" not found", "details": {"name": "n1", "kind": "nodes"}}));
    let (_, cluster) =
        scripted(vec![(200, node(1, json!([]))), gone, (404, json!({"message": "no route"})), (200, json!("<html>"))])
            .await;
    assert_eq!(add_ours(&cluster).await, Ok(TaintOutcome::NoSuchNode));
    assert!(matches!(cluster.node("n1").await, Err(Error::Refused { code: 404, .. })));
    assert!(matches!(cluster.node("n1").await, Err(Error::Malformed { .. })));
}

#[tokio::test]
async fn a_list_follows_its_pages_and_starts_again_when_they_expire() {
    let item = || json!([node(1, json!([]))]);
    let replies = vec![page("a+b", item()), (410, json!({})), (429, json!({})), page("c", item()), page("", item())];
    let (server, cluster) = scripted(replies).await;
    let labels = BTreeMap::from([("a/b".to_owned(), "c&d".to_owned())]);
    assert_eq!(cluster.nodes(&labels).await.unwrap().len(), 2);
    assert_eq!(server.seen()[1].target, "/api/v1/nodes?limit=1000&labelSelector=a%2Fb%3Dc%26d&continue=a%2Bb");
}

#[tokio::test]
async fn a_snapshot_needs_nodes_and_pods_and_does_without_the_rest() {
    let forbidding = |resource: &'static str| {
        Server::start(move |seen, _| match seen.target.contains(resource) {
            true => (403, json!({"message": format!("cannot list {resource}")})),
            false => page("", json!([])),
        })
    };
    let server = forbidding("poddisruptionbudgets").await;
    let snapshot = Cluster::new(server.access()).snapshot().await.unwrap();
    assert!(snapshot.has(Kind::Pods) && snapshot.has(Kind::Volumes) && !snapshot.has(Kind::Budgets));
    assert!(server.seen().iter().all(|seen| seen.method == "GET"));

    let error = Cluster::new(forbidding("pods").await.access()).snapshot().await.unwrap_err();
    assert_eq!(error, Error::Forbidden("cannot list pods".into()));
}

#[tokio::test]
async fn node_pools_are_unread_only_where_the_cluster_has_that_resource() {
    for (list, group, is_known) in [(404, 404, true), (403, 404, true), (403, 200, false), (400, 200, false)] {
        let server = Server::start(move |seen, _| match &*seen.target {
            "/apis/karpenter.sh/v1" => (group, json!({})),
            target if target.contains("nodepools") => (list, json!({"message": "no"})),
            _ => page("", json!([])),
        });
        let snapshot = Cluster::new(server.await.access()).snapshot().await.unwrap();
        assert_eq!(snapshot.has(Kind::NodePools), is_known, "{list} and {group}");
    }
}

#[tokio::test]
async fn a_snapshot_waits_out_a_few_429s_and_no_more() {
    let throttling = |times: usize| {
        Server::start(move |_, nth| if nth < times { (429, json!({"message": "busy"})) } else { page("", json!([])) })
    };
    assert!(Cluster::new(throttling(3).await.access()).snapshot().await.unwrap().has(Kind::Nodes));

    let server = throttling(usize::MAX).await;
    assert!(Cluster::new(server.access()).snapshot().await.unwrap_err().has_code(429));
    assert_eq!(server.seen().len(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_of_a_silent_cluster_fails_within_seconds() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = Some(silent.local_addr().unwrap().to_string());
    let started = tokio::time::Instant::now();
    let error = Cluster::new(Access { host, ..Server::plain().await.access() }).snapshot().await.unwrap_err();
    assert!(matches!(error, Error::Unreachable { .. } | Error::Slow { .. }), "{error}");
    assert!(started.elapsed().as_secs() <= 10);
}
