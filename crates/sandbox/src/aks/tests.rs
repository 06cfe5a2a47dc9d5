//! AKS behaviour that the recordings do not cover: conflicts, ETags, failures and limits.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::Method;
use serde_json::{Value, json};

use crate::fields::Fields;
use crate::tests::{Fixture, cluster, group, pool, send};
use crate::{Effect, Fault, Options};

const HOUR: Duration = Duration::from_secs(3600);

async fn pass(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

#[tokio::test]
async fn only_operations_on_different_pools_overlap() {
    let fixture = Fixture::new().await;
    fixture.sandbox.set_operation_time(HOUR);
    let started = fixture.put(&pool("a"), json!({})).await;
    assert_eq!(fixture.poll(&started).await["status"], "CreatingAgentPool: 0/1 nodes completed");
    assert_eq!(fixture.put(&pool("a"), json!({})).await.status, 409);
    assert_eq!(fixture.delete(&pool("a")).await.status, 409);
    assert_eq!(fixture.put(&cluster(), json!({})).await.status, 409);
    assert_eq!(fixture.put(&pool("b"), json!({})).await.status, 201);

    pass(HOUR).await;
    assert_eq!(fixture.poll(&started).await["status"], "Succeeded");
    fixture.sandbox.occupy(&cluster(), HOUR).unwrap();
    assert_eq!(fixture.put(&pool("a"), json!({})).await.body["code"], "OperationNotAllowed");
}

#[tokio::test]
async fn the_second_of_two_pools_created_at_once_on_a_subnet_fails() {
    let fixture = Fixture::new().await;
    fixture.sandbox.set_operation_time(HOUR);
    fixture.put(&pool("a"), json!({"vnetSubnetID": "/one"})).await;
    let apart = fixture.put(&pool("b"), json!({"vnetSubnetID": "/two"})).await;
    let clashing = fixture.put(&pool("c"), json!({"vnetSubnetID": "/ONE"})).await;
    pass(HOUR).await;
    assert_eq!(fixture.poll(&apart).await["status"], "Succeeded");
    assert_eq!(fixture.poll(&clashing).await["error"]["code"], "SetVNetOwnershipFailed");
}

#[tokio::test]
async fn etags_guard_writes_and_a_pools_operation_changes_only_its_own() {
    let fixture = Fixture::new().await;
    let guarded = |header, tag: &str| {
        send(fixture.request(Method::PUT, &pool("system")).header(header, tag).json(&json!({"properties": {}})))
    };
    let tags = || {
        let view = fixture.sandbox.get(&cluster()).unwrap();
        (view.text("eTag").to_owned(), view.items("properties.agentPoolProfiles")[0].text("eTag").to_owned())
    };
    let (of_cluster, of_pool) = tags();
    assert_eq!(guarded("if-none-match", "*").await.status, 412);
    assert_eq!(guarded("if-match", &of_pool).await.status, 200);
    assert_eq!(guarded("if-match", &of_pool).await.status, 412);
    assert_eq!(tags().0, of_cluster);

    fixture.sandbox.inject(Fault::new(Effect::StaleEtag));
    assert_eq!(guarded("if-match", &tags().1).await.status, 412);
    let (_, of_pool) = tags();
    fixture.put(&cluster(), json!({})).await;
    assert!(tags().0 != of_cluster && tags().1 != of_pool);
}

#[tokio::test]
async fn a_failed_create_leaves_a_pool_that_a_put_repairs() {
    let fixture = Fixture::new().await;
    for (effect, name, state) in [(Effect::FailOperation, "a", "Failed"), (Effect::CancelOperation, "b", "Canceled")] {
        fixture.sandbox.inject(Fault::new(effect));
        let started = fixture.put(&pool(name), json!({})).await;
        assert_eq!(fixture.poll(&started).await["status"], state);
        assert_eq!(fixture.properties(&pool(name))["provisioningState"], state);
        assert_eq!(fixture.put(&pool(name), json!({})).await.status, 200);
        assert_eq!(fixture.properties(&pool(name))["provisioningState"], "Succeeded");
    }
}

#[tokio::test]
async fn a_spot_pool_keeps_its_taint_but_loses_a_label_that_is_not_sent_back() {
    let fixture = Fixture::new().await;
    fixture.put(&pool("spot"), json!({"scaleSetPriority": "Spot"})).await;
    fixture.put(&pool("spot"), json!({"nodeTaints": [], "nodeLabels": {"a": "b"}})).await;
    let spot = fixture.properties(&pool("spot"));
    assert_eq!(spot["nodeTaints"], json!(["kubernetes.azure.com/scalesetpriority=spot:NoSchedule"]));
    assert_eq!(spot["nodeLabels"], json!({"a": "b"}));
}

#[tokio::test]
async fn a_refusal_changes_nothing() {
    let fixture = Fixture::new().await;
    let before = fixture.sandbox.get(&cluster());
    let cases = [
        (pool("a"), json!({"scaleSetPriority": "Spot", "upgradeSettings": {"maxSurge": "1"}}), "InvalidParameter"),
        (pool("windows"), json!({"osType": "Windows"}), "WindowsAgentPoolNameTooLong"),
        (pool("a"), json!({"nodeTaints": ["a=b:NO_SCHEDULE"]}), "InvalidParameter"),
        (pool("a"), json!({"nodeLabels": {"node-role.kubernetes.io/a": ""}}), "BadRequest"),
        (pool("a"), json!({"enableAutoScaling": true, "minCount": 3, "maxCount": 2}), "InvalidParameter"),
        (pool("a"), json!({"orchestratorVersion": "1.33"}), "NodePoolMcVersionIncompatible"),
        (pool("a"), json!({"count": "2"}), "InvalidParameter"),
        (pool("system"), json!({"vmSize": "Standard_D8s_v5"}), "PropertyChangeNotAllowed"),
        (pool("system"), json!({"nodeTaints": ["a=b:NoSchedule"]}), "SystemPoolHasRestrictedTaint"),
        (pool("system"), json!({"mode": "User"}), "OperationNotAllowed"),
        (cluster(), json!({"kubernetesVersion": "1.34"}), "OperationNotAllowed"),
        (cluster(), json!({"dnsPrefix": "other"}), "PropertyChangeNotAllowed"),
        (cluster(), json!({"agentPoolProfiles": [{"name": "new"}]}), "BadRequest"),
        (cluster(), json!({"securityProfile": {"workloadIdentity": {"enabled": true}}}), "BadRequest"),
    ];
    for (path, properties, code) in cases {
        let reply = fixture.put(&path, properties.clone()).await;
        assert_eq!((reply.status, reply.body.text("code")), (400, code), "{properties}");
    }
    assert_eq!(fixture.delete(&pool("system")).await.body["code"], "OperationNotAllowed");
    assert_eq!(fixture.sandbox.get(&cluster()), before);
}

#[tokio::test]
async fn no_value_in_any_field_breaks_the_server() {
    fn paths(value: &Value, prefix: &str) -> Vec<String> {
        let fields = value.as_object().into_iter().flatten();
        let below = |(name, value): (&String, &Value)| {
            [vec![format!("{prefix}{name}")], paths(value, &format!("{prefix}{name}."))].concat()
        };
        fields.flat_map(below).collect()
    }
    for id in [cluster(), pool("system")] {
        for odd in [json!(i64::MAX), json!(-1), json!("é"), json!([[]]), json!({"a": 1})] {
            let Fixture { sandbox, .. } = Fixture::new().await;
            for path in paths(&sandbox.get(&id).unwrap(), "") {
                let mut body = json!({});
                body.put(&path, odd.clone());
                assert!(matches!(sandbox.call(Method::PUT, &id, body).status, 200 | 400), "{path} = {odd}");
                assert_eq!(sandbox.clusters().len(), 1);
            }
        }
    }
}

#[tokio::test]
async fn pools_come_in_pages_and_too_many_writes_are_throttled() {
    let fixture = Fixture::with(Options { throttle: true, ..Options::default() }).await;
    for index in 1..100 {
        fixture.sandbox.call(Method::PUT, &pool(&format!("p{index}")), json!({}));
    }
    assert_eq!(fixture.put(&pool("extra"), json!({})).await.status, 400);
    let (mut next, mut sizes) = (format!("{}/agentPools", cluster()), Vec::new());
    while !next.is_empty() {
        let page = fixture.get(&next).await.body;
        sizes.push(page.items("value").len());
        next = page.text("nextLink").to_owned();
    }
    assert_eq!(sizes, [50, 50, 0]);

    // The bucket of PUTs refills too slowly for the machine's speed to matter.
    for _ in 0..20 {
        assert_eq!(fixture.put(&pool("p1"), json!({})).await.status, 200);
    }
    let throttled = fixture.put(&pool("p1"), json!({})).await;
    assert_eq!((throttled.status, throttled.body.text("code")), (429, "Throttled"));
    pass(Duration::from_secs(throttled.headers["retry-after"].parse().unwrap())).await;
    assert_eq!(fixture.put(&pool("p1"), json!({})).await.status, 200);
}

#[tokio::test]
async fn entra_users_get_a_plugin_and_admins_need_local_accounts() {
    let fixture = Fixture::new().await;
    let list = |role: &str| send(fixture.request(Method::POST, &format!("{}/listCluster{role}Credential", cluster())));
    let kubeconfig = async |role| {
        let encoded = list(role).await.body.items("kubeconfigs")[0].text("value").to_owned();
        String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
    };
    assert!(kubeconfig("User").await.contains("client-key-data"));
    fixture.put(&cluster(), json!({"aadProfile": {"managed": true}})).await;
    assert!(kubeconfig("User").await.contains("kubelogin") && kubeconfig("Admin").await.contains("client-key-data"));
    fixture.put(&cluster(), json!({"disableLocalAccounts": true})).await;
    assert_eq!(list("Admin").await.status, 400);
}

#[tokio::test]
async fn a_group_lists_what_it_holds_and_takes_it_along_when_deleted() {
    let fixture = Fixture::new().await;
    fixture.put(&format!("{}/providers/Microsoft.KeyVault/vaults/keys", group()), json!({})).await;
    let listed = fixture.get(&format!("{}/resources", group())).await.body;
    assert_eq!(listed.items("value").iter().map(|item| item.text("name")).collect::<Vec<_>>(), ["main", "keys"]);
    let deleting = fixture.delete(&group()).await;
    assert_eq!(fixture.get(&deleting.headers["location"]).await.status, 204);
    assert_eq!(fixture.get(&cluster()).await.body["error"]["code"], "ResourceGroupNotFound");
    assert!(fixture.sandbox.clusters().is_empty());
}

#[tokio::test]
async fn a_network_can_be_created_or_only_named() {
    let fixture = Fixture::new().await;
    let network = |name: &str| format!("{}/providers/Microsoft.Network/virtualNetworks/{name}", group());
    let subnet = |network_name: &str, name: &str| format!("{}/subnets/{name}", network(network_name));
    let status = async |id: String| fixture.get(&id).await.status;
    assert_eq!(status(network("named")).await, 404);
    fixture.put(&pool("a"), json!({"vnetSubnetID": subnet("named", "s")})).await;
    assert_eq!([status(network("named")).await, status(subnet("named", "s")).await], [200, 200]);
    assert_eq!(status(network("made")).await, 404);

    assert_eq!(fixture.put(&network("made"), json!({"subnets": [{"name": "inline"}]})).await.status, 201);
    assert_eq!([status(subnet("made", "inline")).await, status(subnet("made", "s")).await], [200, 404]);
    fixture.put(&subnet("made", "s"), json!({})).await;
    let updated = fixture.put(&network("made"), json!({})).await;
    assert_eq!(updated.body.items("properties.subnets").len(), 2);

    fixture.put(&pool("b"), json!({"vnetSubnetID": subnet("made", "s")})).await;
    assert_eq!(fixture.delete(&network("made")).await.body["error"]["code"], "InUseSubnetCannotBeDeleted");
    fixture.delete(&pool("b")).await;
    assert_eq!(fixture.delete(&network("made")).await.status, 200);
    assert_eq!(status(network("made")).await, 404);
}

/// Upstream refuses to delete a group that lists anything.
#[tokio::test]
async fn a_group_lists_no_extension_of_a_resource() {
    let fixture = Fixture::new().await;
    let settings = |cluster: &str| format!("{cluster}/providers/Microsoft.Insights/diagnosticSettings/audit");
    let assignment = format!("{}/providers/Microsoft.Authorization/roleAssignments/a", group());
    assert_eq!(fixture.put(&settings(&cluster()), json!({})).await.status, 200);
    assert_eq!(fixture.put(&settings(&(cluster() + "-absent")), json!({})).await.status, 404);
    assert_eq!(fixture.put(&assignment, json!({})).await.body["properties"]["scope"], group());
    assert_eq!(fixture.get(&format!("{}/resources", group())).await.body.items("value").len(), 1);
}
