use http::Method;
use serde_json::{Value, json};

use super::{limits, says};
use crate::fields::Fields;
use crate::tests::send;
use crate::{ACCESS_TOKEN, Options, Sandbox};

const GKE: &str = "/container/v1/projects/poolwright-sandbox/locations/europe-west4";
const COMPUTE: &str = "/compute/v1/projects/poolwright-sandbox";
const OK: &str = "succeeded";

struct Gke(Sandbox);

impl Gke {
    /// A sandbox with these limits, and a cluster `c` that has three zones and no nodes.
    async fn start(google: Value) -> Self {
        let gke = Self(Sandbox::start(Options::default()).await.unwrap());
        says(gke.create(json!({"name": "c", "nodePools": [{"name": "idle"}]})), OK);
        gke.limit(google);
        gke
    }

    fn limit(&self, google: Value) {
        self.0.set_limits(limits(json!({"google": google})));
    }

    fn get(&self, target: &str) -> Value {
        self.0.call(Method::GET, target, Value::Null).body
    }

    /// `STATUS message` of a refusal, or how the operation ended.
    fn write(&self, method: Method, path: &str, body: Value) -> String {
        let reply = self.0.call(method, &format!("{GKE}/{path}"), body);
        if !reply.is_success() {
            return format!("{} {}", reply.status, reply.body.text("error.message"));
        }
        match self.get(&format!("{GKE}/operations/{}", reply.body.text("name"))).text("error.message") {
            "" => OK.to_owned(),
            reason => format!("failed {reason}"),
        }
    }

    fn create(&self, cluster: Value) -> String {
        self.write(Method::POST, "clusters", json!({"cluster": cluster}))
    }

    /// Adds a pool with one node in each zone.
    fn add(&self, name: &str, mut pool: Value) -> String {
        pool.fill(json!({"name": name, "initialNodeCount": 1}));
        self.write(Method::POST, "clusters/c/nodePools", json!({"nodePool": pool}))
    }

    fn update(&self, pool: &str, body: Value) -> String {
        self.write(Method::PUT, &format!("clusters/c/nodePools/{pool}"), body)
    }

    fn resize(&self, pool: &str, nodes: u32) -> String {
        self.write(Method::POST, &format!("clusters/c/nodePools/{pool}:setSize"), json!({"nodeCount": nodes}))
    }
}

fn machine(name: &str) -> Value {
    json!({"config": {"machineType": name}})
}

fn with_gpus(kind: &str, count: u32) -> Value {
    let gpus = json!([{"acceleratorType": kind, "acceleratorCount": count}]);
    json!({"config": {"machineType": "n1-standard-4", "accelerators": gpus}})
}

fn in_zones(letters: &str, mut pool: Value) -> Value {
    pool.put("locations", Vec::from_iter(letters.chars().map(|letter| format!("europe-west4-{letter}"))));
    pool
}

#[tokio::test]
async fn types_must_exist_in_each_zone() {
    let gke = Gke::start(json!({
        "machine_types": {
            "n1-standard-4": {"cpus": 4, "memory_mb": 15360},
            "n2-standard-4": {"cpus": 4, "memory_mb": 16384, "zones": ["europe-west4-a", "europe-west4-b"]},
        },
        "accelerators": {"nvidia-tesla-t4": {"zones": ["europe-west4-a"], "max_per_node": 4}},
    }))
    .await;
    let missing = "400 Invalid machine type \"n2-standard-4\" in zone \"europe-west4-c\": GCE_NOT_FOUND";
    says(gke.add("a", machine("n2-standard-4")), missing);
    says(gke.add("a", in_zones("a", machine("n2-standard-4"))), OK);
    says(gke.update("a", in_zones("ac", json!({}))), missing);
    says(gke.update("a", in_zones("ab", json!({}))), OK);
    for (name, exists) in [
        ("n2-standard-8", false),
        ("e2-custom-2-4096", false),
        ("n2-custom-3-4096", false),
        ("n2-custom-2-4000", false),
        ("n2-custom-2-32768", false),
        ("n2-custom-2-32768-ext", true),
        ("custom-1-1024", true),
    ] {
        says(gke.update("a", json!({"machineType": name})), if exists { OK } else { "GCE_NOT_FOUND" });
        assert_eq!(gke.get(&format!("{COMPUTE}/zones/europe-west4-a/machineTypes/{name}")).has("guestCpus"), exists);
    }
    says(gke.create(json!({"name": "d", "initialNodeCount": 1})), "Invalid machine type \"e2-medium\"");
    // A running pool keeps a type that is no longer listed.
    says(gke.resize("idle", 1), OK);

    let t4 = |count| with_gpus("nvidia-tesla-t4", count);
    says(gke.add("g", t4(1)), "400 Accelerator type \"nvidia-tesla-t4\" does not exist in zone europe-west4-b");
    says(gke.add("g", in_zones("a", with_gpus("nvidia-l4", 1))), "\"nvidia-l4\" does not exist");
    says(gke.add("g", in_zones("a", t4(8))), "at most 4 cards");
    says(gke.add("g", in_zones("a", t4(4))), OK);
}

#[tokio::test]
async fn each_quota_is_counted_in_every_zone() {
    let spot = |mut pool: Value| {
        pool.put("config.spot", true);
        pool
    };
    let t4 = || with_gpus("nvidia-tesla-t4", 2);
    for (metric, pool, needed) in [
        ("CPUS", machine("e2-standard-4"), 12),
        ("CPUS", machine("custom-2-4096"), 6),
        ("N2_CPUS", machine("n2-standard-8"), 24),
        ("N2_CPUS", spot(machine("n2-standard-8")), 24),
        ("PREEMPTIBLE_CPUS", spot(machine("n2-standard-8")), 24),
        ("CPUS_ALL_REGIONS", machine("n2-standard-8"), 24),
        ("CPUS_PER_VM_FAMILY", machine("n4-standard-2"), 6),
        ("NVIDIA_T4_GPUS", t4(), 6),
        ("PREEMPTIBLE_NVIDIA_T4_GPUS", spot(t4()), 6),
        ("GPUS_ALL_REGIONS", t4(), 6),
        ("SSD_TOTAL_GB", json!({}), 300),
        ("DISKS_TOTAL_GB", json!({"config": {"diskType": "pd-standard", "diskSizeGb": 50}}), 150),
        ("IN_USE_ADDRESSES", json!({}), 3),
        ("INSTANCES", json!({}), 3),
        ("INSTANCE_GROUPS", json!({}), 6),
        ("INSTANCE_GROUP_MANAGERS", json!({}), 6),
    ] {
        let gke = Gke::start(json!({})).await;
        for (limit, outcome) in [(needed - 1, &*format!("{metric:?}: request requires")), (needed, OK)] {
            gke.limit(match metric {
                "CPUS_PER_VM_FAMILY" => json!({"family_quotas": {"N4": limit}}),
                _ => json!({"quotas": {metric: limit}}),
            });
            says(gke.add("p", pool.clone()), outcome);
        }
    }
    let gke = Gke::start(json!({"quotas": {"PREEMPTIBLE_CPUS": 0, "IN_USE_ADDRESSES": 0, "CPUS": 6}})).await;
    let private = || spot(json!({"networkConfig": {"enablePrivateNodes": true}}));
    says(gke.add("p", private()), OK);
    says(gke.add("q", private()), "resource \"CPUS\"");
}

#[tokio::test]
async fn a_default_pool_a_resize_a_zone_and_a_surge_all_need_quota() {
    let gke = Gke::start(json!({"quotas": {"SSD_TOTAL_GB": 250}})).await;
    says(
        gke.create(json!({"name": "d", "initialNodeCount": 1})),
        "403 Insufficient regional quota to satisfy request: resource \"SSD_TOTAL_GB\": request requires '300.0' and \
         is short '50.0'",
    );
    let allow = |limit: u32| gke.limit(json!({"quotas": {"N2_CPUS": {"limit": limit, "used": 8}}}));
    allow(24);
    says(gke.add("p", in_zones("ab", machine("n2-standard-4"))), OK);
    says(gke.resize("p", 3), "requires '16.0' and is short '8.0'");
    says(gke.resize("p", 2), OK);
    says(gke.update("p", in_zones("abc", json!({}))), "requires '8.0'");
    says(gke.update("p", json!({"labels": {"labels": {"a": "b"}}})), OK);
    assert_eq!(
        gke.get(&format!("{COMPUTE}/regions/europe-west4"))["quotas"][0],
        json!({"metric": "N2_CPUS", "limit": 24.0, "usage": 24.0})
    );
    assert_eq!(gke.get(&format!("{COMPUTE}/regions/us-east1"))["quotas"][0]["usage"], 8.0);
    for (change, peak) in [
        (json!({"imageType": "UBUNTU_CONTAINERD"}), 28),
        (json!({"machineType": "n2-standard-8"}), 44),
        (json!({"imageType": "COS_CONTAINERD", "upgradeSettings": {"strategy": "BLUE_GREEN"}}), 72),
    ] {
        allow(peak - 1);
        says(gke.update("p", change.clone()), "is short '1.0'");
        allow(peak);
        says(gke.update("p", change), OK);
    }
}

#[tokio::test]
async fn a_range_runs_out_inside_the_operation() {
    let subnetwork = json!({"prefix": "10.0.0.0/28", "used": 6, "secondary": {"pods": {"prefix": "10.4.0.0/22"}}});
    let gke = Gke::start(json!({"subnetworks": {"default": subnetwork}})).await;
    says(gke.add("p", json!({"networkConfig": {"podRange": "pods"}})), OK);
    says(gke.resize("p", 2), "failed [IP_SPACE_EXHAUSTED]: Instance creation failed: IP space of 'pods' is exhausted");
    says(gke.add("q", json!({"initialNodeCount": 2})), "regions/europe-west4/subnetworks/default' is exhausted");
    assert_eq!(gke.get(&format!("{GKE}/clusters/c/nodePools/q")).text("status"), "ERROR");
    let small = json!({"networkConfig": {"podRange": "pods"}, "maxPodsConstraint": {"maxPodsPerNode": 30}});
    says(gke.add("r", small), OK);
    let view = gke.get(&format!("{COMPUTE}/regions/europe-west4/subnetworks/default?views=WITH_UTILIZATION"));
    let pods = json!({"rangeName": "pods", "totalAllocatedIp": "960", "totalFreeIp": "64"});
    assert_eq!(
        *view.at("utilizationDetails.ipv4Utilizations"),
        json!([{"totalAllocatedIp": "12", "totalFreeIp": "0"}, pods])
    );

    let cluster = |name: &str, is_tight: bool| {
        let policy = json!({"clusterIpv4CidrBlock": "/22", "podCidrOverprovisionConfig": {"disable": is_tight}});
        gke.create(json!({"name": name, "initialNodeCount": 2, "ipAllocationPolicy": policy}))
    };
    gke.limit(json!({}));
    says(cluster("d", false), OK);
    gke.limit(json!({"pod_ranges": true}));
    says(cluster("e", false), "IP_SPACE_EXHAUSTED");
    says(cluster("f", true), OK);
}

#[tokio::test]
async fn listed_versions_are_just_those_that_a_channel_takes() {
    let [old, steady, new] = ["1.31.9-gke.1", "1.36.2-gke.10", "1.37.0-gke.2"];
    let gke = Gke::start(json!({"versions": {"RAPID": [steady, new], "REGULAR": [steady], "EXTENDED": [old]}})).await;
    let create = |name: &str, channel: Option<&str>, version: &str| {
        let mut cluster = json!({"name": name, "initialNodeCount": 1, "initialClusterVersion": version});
        cluster.put("releaseChannel.channel", channel);
        gke.create(cluster)
    };
    for (index, channel) in gke.get(&format!("{GKE}/serverConfig")).items("channels").iter().enumerate() {
        for (at, version) in [old, steady, new].into_iter().enumerate() {
            let is_listed = channel.texts("validVersions").contains(&version.to_owned());
            let outcome = create(&format!("c{index}{at}"), Some(channel.text("channel")), version);
            says(outcome, if is_listed { OK } else { "channel supported versions [" });
        }
    }
    says(create("d", None, "1.31"), "400 No valid versions with the prefix \"1.31\" found");
    says(create("d", None, "1.36.2-gke.1"), "400 Master version \"1.36.2-gke.1\" is unsupported");
    says(create("d", None, "1.37"), OK);
    assert_eq!(gke.get(&format!("{GKE}/clusters/d")).text("releaseChannel.channel"), "RAPID");

    says(gke.add("p", json!({"version": "1.34"})), "400 Node version \"1.34\" is unsupported");
    says(gke.add("p", json!({})), OK);
    let upgrade = |version: &str| gke.write(Method::POST, "clusters/c:updateMaster", json!({"masterVersion": version}));
    says(upgrade("1.36.1"), "No valid versions with the prefix");
    says(upgrade("1.36"), OK);
    says(gke.update("p", json!({"nodeVersion": steady})), OK);
}

#[tokio::test]
async fn nodes_have_the_listed_type_and_the_autoscaler_stops_at_a_quota() {
    let types = json!({"g2-standard-4": {"cpus": 4, "memory_mb": 15000, "accelerators": {"nvidia-l4": 1}}});
    let gke = Gke::start(json!({"machine_types": types})).await;
    let mut pool = in_zones("a", machine("g2-standard-4"));
    pool.put("autoscaling", json!({"enabled": true, "maxNodeCount": 3}));
    says(gke.add("p", pool), OK);
    for (gpus, addable) in [(1, 0), (2, 1)] {
        gke.limit(json!({"machine_types": types, "quotas": {"NVIDIA_L4_GPUS": gpus, "CPUS": 0}}));
        let pool = gke.0.shapes().remove(0).pools.remove(1);
        assert_eq!(pool.autoscaling.unwrap().addable.len(), addable);
        let has = ["cpu", "memory", "nvidia.com/gpu"].map(|resource| &*pool.nodes[0].allocatable[resource]);
        assert_eq!(has, ["4", "15000Mi", "1"]);
    }
}

#[tokio::test]
async fn each_read_can_be_forbidden() {
    let gke = Gke::start(json!({"subnetworks": {"s": {"prefix": "10.0.0.0/24"}}})).await;
    let ca = reqwest::Certificate::from_pem(gke.0.ca_pem().as_bytes()).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([ca]).build().unwrap();
    let get = |path: &str| send(client.get(format!("{}{path}", gke.0.url())).bearer_auth(ACCESS_TOKEN));
    let family = "/serviceusage/v1beta1/projects/poolwright-sandbox/services/compute.googleapis.com/\
                  consumerQuotaMetrics/compute.googleapis.com%2Fcpus_per_vm_family";
    for (permission, path) in [
        ("compute.subnetworks.get", format!("{COMPUTE}/regions/us-east1/subnetworks/s")),
        ("compute.projects.get", format!("{COMPUTE}?fields=quotas")),
        ("compute.regions.get", format!("{COMPUTE}/regions/us-east1")),
        ("compute.machineTypes.get", format!("{COMPUTE}/zones/us-east1-b/machineTypes/any")),
        ("compute.acceleratorTypes.get", format!("{COMPUTE}/zones/us-east1-b/acceleratorTypes/any")),
        ("container.clusters.list", format!("{GKE}/serverConfig")),
        ("serviceusage.quotas.get", family.to_owned()),
    ] {
        assert_eq!(get(&path).await.status, 200, "{path}");
        gke.0.set_limits(limits(json!({"forbidden": [permission]})));
        let refusal = get(&path).await;
        assert_eq!(refusal.status, 403);
        says(refusal.body.text("error.message").to_owned(), permission);
    }
    assert_eq!(gke.get(&format!("{COMPUTE}?fields=quotas")), json!({"quotas": []}));
}
