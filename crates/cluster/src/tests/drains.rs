//! What a drain reads of the API server's answers.

use poolwright_drain::{EvictionOutcome, PodKind, PodState, Removal, WorkloadId};
use poolwright_model::Json;
use serde_json::json;

use super::server::Server;
use crate::Cluster;

fn list(items: Json) -> (u16, Json) {
    (200, json!({"metadata": {"resourceVersion": "17"}, "items": items}))
}

fn pod(name: &str, owner: [&str; 3], status: Json) -> Json {
    let owner = json!({"apiVersion": owner[0], "kind": owner[1], "name": owner[2], "uid": "o", "controller": true});
    let metadata = json!({"uid": name, "namespace": "shop", "name": name, "labels": {"pod-template-hash": "5d"},
        "ownerReferences": [owner]});
    json!({"metadata": metadata, "status": status})
}

#[tokio::test]
async fn only_an_authorizers_403_means_that_a_right_is_missing() {
    let budget = "Cannot evict pod. The disruption budget web needs 3 healthy pods and has 3 currently";
    let missing_right = r#"User "ci" cannot create resource "pods/eviction" in API group """#;
    let cases = [
        (201, json!({}), EvictionOutcome::Accepted),
        (404, json!({"message": "gone", "details": {"name": "web-1"}}), EvictionOutcome::Accepted),
        (404, json!({"message": "no route"}), EvictionOutcome::Denied("no route".into())),
        (429, json!({"message": budget}), EvictionOutcome::BlockedByBudget("web".into())),
        (403, json!({"message": missing_right}), EvictionOutcome::Forbidden),
        (403, json!({"message": "webhook denied"}), EvictionOutcome::Denied("webhook denied".into())),
        (422, json!({"message": "policy denied"}), EvictionOutcome::Denied("policy denied".into())),
        (500, json!({"message": "two budgets"}), EvictionOutcome::Denied("two budgets".into())),
        (504, json!({"message": "timeout"}), EvictionOutcome::Unanswered),
    ];
    let workload = WorkloadId { namespace: "shop".into(), kind: "Deployment".into(), name: "web".into() };
    let removal = Removal { workload, name: "web-1".into(), uid: "u1".into(), is_ready: true, is_forced: false };
    for (code, body, expected) in cases {
        let server = Server::start(move |_, _| (code, body.clone())).await;
        assert_eq!(Cluster::new(server.access()).remove_pod(&removal).await, expected, "{code}");
        let [request] = &server.seen()[..] else { panic!("{code} was tried again") };
        assert_eq!(request.body["deleteOptions"]["preconditions"]["uid"], "u1");
    }
}

#[tokio::test]
async fn a_forbidden_list_is_unknown_and_pods_name_their_own_workloads() {
    let pulling =
        json!({"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff", "message": "denied"}}}]});
    let pods = json!([
        pod("web", ["apps/v1", "ReplicaSet", "web-5d"], pulling),
        pod(
            "db",
            ["postgresql.cnpg.io/v1", "Cluster", "db"],
            json!({"conditions": [{"type": "Ready", "status": "True"}]})
        ),
        pod("job", ["batch/v1", "Job", "report"], json!({"phase": "Running"})),
        pod("finished", ["batch/v1", "Job", "report"], json!({"phase": "Succeeded"})),
        pod("agent", ["apps.kruise.io/v1alpha1", "DaemonSet", "agent"], json!({})),
    ]);
    let server = Server::start(move |request, _| match request.target.split('?').next() {
        Some("/api/v1/pods") if !request.target.contains("watch") => list(pods.clone()),
        Some("/api/v1/nodes") if !request.target.contains("watch") => list(json!([])),
        _ => (403, json!({"message": "forbidden"})),
    })
    .await;
    let watch = Cluster::new(server.access()).watch().await.unwrap();
    let view = watch.observed.borrow().view.clone();
    assert!(view.budgets.is_none() && view.replica_sets.is_none() && view.stateful_sets.is_none());
    let seen = Vec::from_iter(view.pods.values().map(|pod| (&*pod.workload.kind, &*pod.workload.name, pod.kind)));
    let one_off = PodKind::OneOff { do_not_disrupt: None };
    let expected = [
        ("Cluster.postgresql.cnpg.io", "db", PodKind::Replica),
        ("Job", "report", one_off),
        ("Deployment", "web", PodKind::Replica),
    ];
    assert_eq!(seen, expected);
    assert_eq!(view.pods["web"].state, PodState::Failing("ImagePullBackOff: denied".into()));
}

#[tokio::test]
async fn a_watch_starts_at_its_lists_version_and_lists_again_once_that_has_expired() {
    let expired = json!({"type": "ERROR", "object": {"code": 410, "message": "too old"}});
    let server = Server::start(move |request, before| match request.target.contains("watch=true") {
        true => (410, expired["object"].clone()),
        false if before > 9 && request.target.starts_with("/api/v1/nodes") => {
            list(json!([{"metadata": {"uid": "late"}}]))
        }
        false => list(json!([])),
    })
    .await;
    let mut watch = Cluster::new(server.access()).watch().await.unwrap();
    let observed = watch.observed.wait_for(|observed| observed.view.nodes.contains_key("late")).await.unwrap();
    assert!(observed.failures.is_empty());
    let watches = Vec::from_iter(server.seen().into_iter().filter(|seen| seen.target.contains("watch=true")));
    assert!(watches.len() >= 5 && watches.iter().all(|seen| seen.target.contains("resourceVersion=17&")));
}
