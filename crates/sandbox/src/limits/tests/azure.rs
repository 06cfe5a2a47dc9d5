use http::Method;
use serde_json::{Value, json};

use super::{limits, says};
use crate::fields::Fields;
use crate::tests::{Fixture, cluster, group, pool};
use crate::{SUBSCRIPTION, Sandbox};

const OK: &str = "Succeeded";

/// A sandbox with these limits, and a cluster whose one node has 4 vCPUs.
async fn fixture(azure: Value) -> Fixture {
    let fixture = Fixture::new().await;
    fixture.sandbox.set_limits(limits(json!({"azure": azure})));
    fixture
}

/// Sends a PUT, and returns `STATUS CODE: message`: of the refusal, or else of the operation once it has ended.
fn put(sandbox: &Sandbox, id: &str, properties: Value) -> String {
    let body = json!({"location": "westeurope", "identity": {"type": "SystemAssigned"}, "properties": properties});
    let reply = sandbox.call(Method::PUT, id, body);
    let Some(url) = reply.headers.get("azure-asyncoperation") else {
        return format!("{} {}: {}", reply.status, reply.body.text("code"), reply.body.text("message"));
    };
    let ended = get(sandbox, url.trim_start_matches(sandbox.url()));
    format!("{} {}: {}", ended.text("status"), ended.text("error.code"), ended.text("error.message"))
}

/// Creates another cluster, with one pool.
fn create(sandbox: &Sandbox, name: &str, mut properties: Value, mut pool: Value) -> String {
    pool.put("name", "system");
    properties.fill(json!({"dnsPrefix": name, "agentPoolProfiles": [pool]}));
    put(sandbox, &(cluster() + name), properties)
}

fn get(sandbox: &Sandbox, target: &str) -> Value {
    sandbox.call(Method::GET, target, Value::Null).body
}

fn provider(path: &str) -> String {
    format!("/subscriptions/{SUBSCRIPTION}/providers/{path}")
}

fn network() -> String {
    format!("{}/providers/Microsoft.Network/virtualNetworks/net", group())
}

fn subnet(name: &str) -> String {
    format!("{}/subnets/{name}", network())
}

fn size(mut fields: Value) -> Value {
    fields.fill(json!({"family": "standardDSv5Family", "vcpus": 4, "memory_gb": 16}));
    fields
}

#[tokio::test]
async fn a_size_must_be_offered_and_have_what_the_pool_asks_for() {
    let Fixture { sandbox, .. } = Fixture::new().await;
    let not_allowed =
        "400 BadRequest: The VM size of standard_x is not allowed in your subscription in location 'westeurope'";
    let (zonal, ephemeral) =
        (json!({"availabilityZones": ["2"]}), json!({"osDiskType": "Ephemeral", "osDiskSizeGB": 100}));
    let room = |disk: &str, gb: u32| json!({"ephemeral_os_disk": true, disk: gb});
    let cases = [
        (json!({}), json!({"regions": ["eastus"]}), json!({"regions": ["West Europe"]}), not_allowed),
        (json!({}), json!({"restricted": true}), json!({"restricted_zones": [1, 2, 3]}), not_allowed),
        (zonal.clone(), json!({"zones": [1, 3]}), json!({"zones": [2]}), "400 AvailabilityZoneNotSupported"),
        (zonal, json!({"restricted_zones": [2]}), json!({"restricted_zones": [3]}), "400 AvailabilityZoneNotSupported"),
        (json!({"scaleSetPriority": "Spot"}), json!({"spot": false}), json!({}), "does not support Spot"),
        (json!({"enableEncryptionAtHost": true}), json!({"host_encryption": false}), json!({}), "EncryptionAtHost"),
        (ephemeral.clone(), json!({"cache_gb": 100}), room("cache_gb", 100), "VMSizeDoesNotSupportEphemeralOS"),
        (ephemeral.clone(), room("temp_disk_gb", 99), room("temp_disk_gb", 100), "VMCannotFitEphemeralOSDisk"),
        (ephemeral, room("nvme_gb", 99), room("nvme_gb", 100), "VMCannotFitEphemeralOSDisk"),
    ];
    for (index, (mut properties, lacking, twin, refusal)) in cases.into_iter().enumerate() {
        properties.put("vmSize", "standard_x");
        for (listed, outcome) in [(lacking, refusal), (twin, OK)] {
            sandbox.set_limits(limits(json!({"azure": {"sizes": {"Standard_X": size(listed)}}})));
            says(put(&sandbox, &pool(&format!("p{index}")), properties.clone()), outcome);
        }
    }
    says(create(&sandbox, "b", json!({}), json!({"vmSize": "Standard_Y", "count": 1})), "Standard_Y is not allowed");
    says(put(&sandbox, &pool("empty"), json!({"vmSize": "Standard_Y", "count": 0})), "Standard_Y is not allowed");
    says(create(&sandbox, "b", json!({}), json!({})), OK);
    // A running pool keeps a size that is no longer listed.
    says(put(&sandbox, &pool("system"), json!({"count": 2})), OK);
}

#[tokio::test]
async fn quota_counts_the_family_the_region_and_spot_apart() {
    let quotas = json!({"cores": 24, "StandardDsv5Family": {"limit": 20, "used": 4}, "lowPriorityCores": 8});
    let sizes = json!({"Standard_A": size(json!({"vcpus_available": 2})), "Standard_B": size(json!({"family": "b"}))});
    let Fixture { sandbox, .. } = fixture(json!({"sizes": sizes, "quotas": quotas})).await;
    let sized = |name, size: &str, count: u32| put(&sandbox, &pool(name), json!({"vmSize": size, "count": count}));
    says(
        sized("a", "Standard_A", 5),
        "400 ErrCode_InsufficientVCPUQuota: Insufficient vcpu quota requested 20, remaining 16 for family \
         StandardDsv5Family for region westeurope",
    );
    says(sized("a", "Standard_A", 4), OK);
    says(sized("a", "Standard_A", 5), "requested 4, remaining 0");
    says(sized("b", "Standard_B", 2), "Current Limit: 24, Current Usage: 20, Additional Required: 8");
    says(sized("b", "Standard_B", 1), OK);
    says(create(&sandbox, "b", json!({}), json!({"vmSize": "Standard_B"})), "approved Total Regional Cores quota");
    let spot = |count: u32| json!({"vmSize": "Standard_A", "count": count, "scaleSetPriority": "Spot"});
    says(put(&sandbox, &pool("spot"), spot(3)), "exceeding approved LowPriorityCores quota");
    says(put(&sandbox, &pool("spot"), spot(2)), OK);

    for (region, expected) in [("westeurope", [20, 24, 8]), ("eastus", [4, 0, 0])] {
        let usages = get(&sandbox, &provider(&format!("Microsoft.Compute/locations/{region}/usages")));
        assert_eq!(Vec::from_iter(usages.items("value").iter().map(|row| row.number("currentValue"))), expected);
    }
    // A pool can still shrink while the subscription is over a quota.
    sandbox.set_limits(limits(json!({"azure": {"quotas": {"cores": 0}}})));
    says(sized("a", "Standard_A", 3), OK);
}

#[tokio::test]
async fn an_upgrade_needs_its_surge_until_aks_can_fall_back_to_one_node() {
    let Fixture { sandbox, .. } = Fixture::new().await;
    let with_cores = |cores: u32, version: &str| {
        sandbox.set_limits(limits(json!({"azure": {"quotas": {"cores": cores}}})));
        says(put(&sandbox, &cluster(), json!({"kubernetesVersion": version})), OK);
        put(&sandbox, &pool("system"), json!({"orchestratorVersion": version}))
    };
    says(put(&sandbox, &pool("system"), json!({"count": 4, "upgradeSettings": {"maxSurge": "33%"}})), OK);
    says(with_cores(23, "1.33"), "Additional Required: 8");
    says(with_cores(24, "1.33"), OK);
    says(with_cores(20, "1.34"), "Additional Required: 8");
    says(with_cores(19, "1.35"), "Additional Required: 4");
    says(with_cores(20, "1.35"), OK);
}

#[tokio::test]
async fn each_network_takes_addresses_by_its_own_formula() {
    let subnets = json!({"nodes": {"prefix": "10.9.0.0/26"}, "pods": {"prefix": "10.8.0.0/25"}});
    let flat = json!({"networkPlugin": "azure"});
    let overlay = |range: &str| json!({"networkPlugin": "azure", "networkPluginMode": "overlay", "podCidr": range});
    let kubenet = |range: &str| json!({"networkPlugin": "kubenet", "podCidr": range});
    let scaling = json!({"enableAutoScaling": true, "minCount": 1, "maxCount": 1000});
    let blocks = json!({"podSubnetID": subnet("pods"), "podIPAllocationMode": "StaticBlock", "maxPods": 32});
    // The network, the pool, the field to raise, the most that fits, and the refusal of one more.
    let cases = [
        (
            flat.clone(),
            json!({"maxPods": 19}),
            "count",
            2,
            "IPs 60 exceeds IPs available 59 in Subnet Cidr 10.9.0.0/26",
        ),
        (flat.clone(), json!({"podSubnetID": subnet("pods")}), "count", 7, "IPs 128 exceeds IPs available 123"),
        (flat, blocks, "count", 2, "IPs 144 exceeds IPs available 123"),
        (overlay("10.244.0.0/16"), scaling.clone(), "maxCount", 59, "IPs 60 exceeds IPs available 59"),
        (overlay("10.244.0.0/22"), scaling.clone(), "maxCount", 4, "IPs 1280 exceeds IPs available 1024"),
        (kubenet("10.244.0.0/22"), scaling, "count", 4, "400 InsufficientSubnetSize: Pre-allocated IPs 1280"),
        (kubenet("10.244.0.0/14"), json!({"vnetSubnetID": subnet("large")}), "count", 400, "at most 400 nodes"),
    ];
    for (network, mut pool, field, most, refusal) in cases {
        let Fixture { sandbox, .. } = fixture(json!({"pod_ranges": true, "subnets": subnets})).await;
        pool.fill(json!({"vnetSubnetID": subnet("nodes")}));
        for (nodes, outcome) in [(most + 1, refusal), (most, OK)] {
            pool.put(field, nodes);
            says(create(&sandbox, "b", json!({"networkProfile": network}), pool.clone()), outcome);
        }
    }
}

#[tokio::test]
async fn a_subnet_that_others_have_filled_fails_the_operation() {
    let Fixture { sandbox, .. } = fixture(json!({"subnets": {"nodes": {"prefix": "10.9.0.0/28", "used": 8}}})).await;
    let sized = |count: u32| put(&sandbox, &pool("a"), json!({"vnetSubnetID": subnet("nodes"), "count": count}));
    let usage = || get(&sandbox, &(network() + "/usages"))["value"][0].take();
    says(sized(4), "Failed SubnetIsFull: Subnet nodes with address prefix 10.9.0.0/28");
    assert_eq!((usage().number("currentValue"), usage().number("limit")), (8, 11));
    says(sized(3), OK);
    says(sized(4), "does not have enough capacity for 1 IP addresses");
    assert_eq!((usage().number("currentValue"), usage().text("id")), (11, &*subnet("nodes")));
    says(create(&sandbox, "b", json!({}), json!({"vnetSubnetID": subnet("nodes")})), "Failed SubnetIsFull");
}

#[tokio::test]
async fn versions_follow_the_list_and_the_support_plan() {
    let minor = |patch: &str, lts_only: bool| json!({"patches": [patch], "lts_only": lts_only});
    let versions = json!({
        "1.29": minor("1.29.100", true), "1.31": minor("1.31.9", false), "1.32": minor("1.32.6", false),
        "1.33": minor("1.33.3", false), "1.34": minor("1.34.1", false),
    });
    let Fixture { sandbox, .. } = fixture(json!({"versions": versions})).await;
    let at = |name, version: &str| create(&sandbox, name, json!({"kubernetesVersion": version}), json!({}));
    says(at("b", "1.30"), "400 K8sVersionNotSupported: Version 1.30 is not supported in this region");
    says(at("b", "1.31.8"), "400 K8sVersionNotSupported");
    says(at("b", "1.29"), "only available for Long-Term Support");
    says(at("b", "1.31"), OK);
    let long_term = json!({
        "location": "westeurope", "identity": {"type": "SystemAssigned"}, "sku": {"tier": "Premium"},
        "properties": {"dnsPrefix": "c", "kubernetesVersion": "1.29", "supportPlan": "AKSLongTermSupport",
                       "agentPoolProfiles": [{"name": "system"}]},
    });
    assert_eq!(sandbox.call(Method::PUT, &(cluster() + "c"), long_term).status, 201);
    says(put(&sandbox, &(cluster() + "c"), json!({"supportPlan": "KubernetesOfficial"})), "Long-Term Support");
    says(at("c", "1.33"), "Available upgrades: [1.32.6, 1.31.9]");
    says(at("c", "1.32"), OK);

    // The first cluster runs 1.32.7, which has left the list.
    says(put(&sandbox, &pool("a"), json!({"orchestratorVersion": "1.32.5"})), "400 AgentPoolK8sVersionNotSupported");
    says(put(&sandbox, &pool("a"), json!({"orchestratorVersion": "1.32.7"})), OK);
    let upgrades = |id: String, path| get(&sandbox, &(id + "/upgradeProfiles/default")).at(path).clone();
    let next = json!([{"kubernetesVersion": "1.33.3"}]);
    assert_eq!(upgrades(cluster(), "properties.controlPlaneProfile.upgrades"), next);
    assert_eq!(upgrades(pool("a"), "properties.upgrades"), Value::Null);
    let upgrade = |version: &str| put(&sandbox, &cluster(), json!({"kubernetesVersion": version}));
    says(upgrade("1.34"), "400 OperationNotAllowed: Upgrading Kubernetes version 1.32.7 to 1.34.1 is not allowed");
    says(upgrade("1.33"), OK);
    assert_eq!(upgrades(pool("a"), "properties.upgrades"), next);
}

#[tokio::test]
async fn nodes_have_the_listed_size_and_the_autoscaler_stops_at_a_quota() {
    let listed = size(json!({"vcpus": 8, "vcpus_available": 2, "memory_gb": 3.5, "gpus": 2}));
    let Fixture { sandbox, .. } = fixture(json!({"sizes": {"Standard_X": listed}})).await;
    says(put(&sandbox, &pool("a"), json!({"enableAutoScaling": true, "minCount": 1, "maxCount": 3})), OK);
    for (cores, addable) in [(19, 0), (20, 1)] {
        sandbox.set_limits(limits(json!({"azure": {"sizes": {"Standard_X": listed}, "quotas": {"cores": cores}}})));
        let pool = sandbox.shapes().remove(0).pools.remove(1);
        assert_eq!(pool.autoscaling.unwrap().addable.len(), addable);
        let has = ["cpu", "memory", "nvidia.com/gpu"].map(|resource| &*pool.nodes[0].allocatable[resource]);
        assert_eq!(has, ["1900m", "2588Mi", "2"]);
    }
}

#[tokio::test]
async fn each_read_can_be_forbidden() {
    let fixture = Fixture::new().await;
    let aks = |path: &str| format!("Microsoft.ContainerService/{path}");
    for (action, path) in [
        ("Microsoft.Compute/skus/read".to_owned(), provider("Microsoft.Compute/skus")),
        ("Microsoft.Compute/locations/usages/read".to_owned(), provider("Microsoft.Compute/locations/eastus/usages")),
        ("Microsoft.Network/virtualNetworks/usages/read".to_owned(), network() + "/usages"),
        (aks("locations/kubernetesversions/read"), provider(&aks("locations/eastus/kubernetesVersions"))),
        (aks("managedClusters/upgradeProfiles/read"), cluster() + "/upgradeProfiles/default"),
        (aks("managedClusters/agentPools/upgradeProfiles/read"), pool("system") + "/upgradeProfiles/default"),
    ] {
        assert_eq!(fixture.get(&path).await.status, 200, "{path}");
        fixture.sandbox.set_limits(limits(json!({"forbidden": [action]})));
        let refusal = fixture.get(&path).await;
        assert_eq!((refusal.status, refusal.body.text("error.code")), (403, "AuthorizationFailed"));
        says(refusal.body.text("error.message").to_lowercase(), &action.to_lowercase());
    }
}

#[tokio::test]
async fn the_list_of_skus_is_empty_of_sizes_or_as_long_as_a_real_one() {
    let Fixture { sandbox, .. } = Fixture::new().await;
    let skus = || get(&sandbox, &provider("Microsoft.Compute/skus?$filter=location eq 'eastus'")).to_string();
    assert!(skus().contains("availabilitySets") && !skus().contains("virtualMachines"));
    let sizes: Value = (0..1200).map(|index| (format!("Standard_D{index}s_v5"), size(json!({})))).collect();
    sandbox.set_limits(limits(json!({"azure": {"sizes": sizes}})));
    assert!((1_800_000..2_200_000).contains(&skus().len()), "{}", skus().len());
}
