//! Settings that GKE refuses together.

use serde_json::Value;

use super::cluster::Cluster;
use super::pool::{Pool, series};
use super::refusal::{Result, refuse_if};
use crate::fields::Fields;

type Conflict = (&'static str, fn(&Value) -> bool);

const CLUSTER: &[Conflict] = &[
    ("An Autopilot cluster cannot switch off Managed Service for Prometheus.", |cluster| {
        is_autopilot(cluster) && is_off(cluster.at("monitoringConfig.managedPrometheusConfig"))
    }),
    ("An Autopilot cluster needs HTTP load balancing, horizontal pod autoscaling and the disk driver.", |cluster| {
        let addons = cluster.at("addonsConfig");
        let is_disabled = addons.flag("httpLoadBalancing.disabled") || addons.flag("horizontalPodAutoscaling.disabled");
        is_autopilot(cluster) && (is_disabled || is_off(addons.at("gcePersistentDiskCsiDriverConfig")))
    }),
    ("The Cloud Storage FUSE driver needs Workload Identity.", |cluster| {
        cluster.flag("addonsConfig.gcsFuseCsiDriverConfig.enabled")
            && !cluster.has("workloadIdentityConfig.workloadPool")
    }),
];

fn is_autopilot(cluster: &Value) -> bool {
    cluster.flag("autopilot.enabled")
}

/// Whether a feature's message is present and not enabled. An absent `enabled` means false.
fn is_off(feature: &Value) -> bool {
    feature.is_object() && !feature.flag("enabled")
}

/// Checks the request `sent`, and the cluster that it would create.
pub(super) fn new_cluster(sent: &Value, made: &Cluster) -> Result<()> {
    let has_any = |fields: [&str; 2]| fields.iter().any(|field| !sent.at(field).is_null());
    refuse_if!(
        has_any(["loggingService", "monitoringService"]) && has_any(["loggingConfig", "monitoringConfig"]),
        "A request has either logging_service and monitoring_service, or logging_config and monitoring_config."
    );
    cluster(&Value::Null, &made.settings)?;
    let asked = |position| sent.items("nodePools").get(position).unwrap_or(&Value::Null);
    made.pools.iter().enumerate().try_for_each(|(position, pool)| new_pool(asked(position), pool, made))
}

/// Checks the request `sent`, and the pool that it would create.
pub(super) fn new_pool(sent: &Value, made: &Pool, cluster: &Cluster) -> Result<()> {
    let is_managed = sent.flag("management.autoUpgrade") || sent.flag("management.autoRepair");
    refuse_if!(
        is_managed && cluster.settings.flag("enableKubernetesAlpha"),
        "The pools of an alpha cluster take neither auto_upgrade nor auto_repair."
    );
    let config = made.settings.at("config");
    let machine = config.text("machineType");
    refuse_if!(machine == "f1-micro", "An f1-micro machine has too little memory to be a node.");
    refuse_if!(series(machine) == "e2" && config.has("accelerators"), "The machine type {machine} takes no GPU.");
    Ok(())
}

/// Checks a cluster's settings. A conflict that it had `before` is allowed, as an older release may have stored one.
pub(super) fn cluster(before: &Value, after: &Value) -> Result<()> {
    for (message, holds) in CLUSTER {
        refuse_if!(holds(after) && !holds(before), "{message}");
    }
    let scope = |cluster: &Value| {
        let dns = cluster.at("networkConfig.dnsConfig");
        dns.at("clusterDnsScope").as_str().filter(|_| dns.text("clusterDns") == "CLOUD_DNS").map(str::to_owned)
    };
    refuse_if!(
        scope(before).zip(scope(after)).is_some_and(|(before, after)| before != after),
        "The scope of Cloud DNS cannot be changed."
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use http::Method;
    use serde_json::json;

    use super::*;
    use crate::gke::PROJECT;
    use crate::{Options, Reply, Sandbox};

    fn create(sandbox: &Sandbox, name: &str, layers: &[&Value]) -> Reply {
        let mut cluster = json!({"name": name, "initialNodeCount": 1});
        for (path, value) in layers.iter().filter_map(|layer| layer.as_object()).flatten() {
            cluster.put(path, value.clone());
        }
        sandbox.call(Method::POST, &clusters(), json!({"cluster": cluster}))
    }

    fn clusters() -> String {
        format!("/container/v1/projects/{PROJECT}/locations/europe-west4/clusters")
    }

    #[rustfmt::skip]
    fn cases() -> Vec<(&'static str, Value, Value)> {
        let (prometheus, autopilot) = ("monitoringConfig.managedPrometheusConfig.enabled", "autopilot.enabled");
        let pools = |repairs| json!([{"name": "p", "management": {"autoRepair": repairs}}]);
        vec![
            ("either logging_service", json!({"loggingService": "none", prometheus: true}),
                json!({"loggingService": null})),
            ("Prometheus", json!({autopilot: true, prometheus: false}), json!({prometheus: true})),
            ("HTTP load", json!({autopilot: true, "addonsConfig.httpLoadBalancing.disabled": true}),
                json!({autopilot: false})),
            ("FUSE", json!({"addonsConfig.gcsFuseCsiDriverConfig.enabled": true}), json!({autopilot: true})),
            ("alpha", json!({"enableKubernetesAlpha": true, "initialNodeCount": null, "nodePools": pools(true)}),
                json!({"nodePools": pools(false)})),
            ("f1-micro", json!({"nodeConfig.machineType": "f1-micro"}), json!({"nodeConfig.machineType": "e2-micro"})),
            ("no GPU", json!({"nodeConfig.accelerators": [{"acceleratorType": "nvidia-l4", "acceleratorCount": 1}]}),
                json!({"nodeConfig.machineType": "g2-standard-4"})),
        ]
    }

    #[tokio::test]
    async fn each_conflict_is_refused_and_its_twin_is_created() {
        let sandbox = Sandbox::start(Options::default()).await.unwrap();
        for (index, (words, broken, mend)) in cases().into_iter().enumerate() {
            let name = format!("c{index}");
            let refusal = create(&sandbox, &name, &[&broken]);
            assert!(refusal.status == 400 && refusal.body.to_string().contains(words), "{words}: {}", refusal.body);
            let twin = create(&sandbox, &name, &[&broken, &mend]);
            assert_eq!(twin.status, 200, "{words}: {}", twin.body);
        }
    }

    #[tokio::test]
    async fn the_scope_of_cloud_dns_stays() {
        let sandbox = Sandbox::start(Options::default()).await.unwrap();
        let dns = |scope| json!({"clusterDns": "CLOUD_DNS", "clusterDnsScope": scope});
        create(&sandbox, "c", &[&json!({"networkConfig.dnsConfig": dns("CLUSTER_SCOPE")})]);
        let status = |scope| {
            let update = json!({"update": {"desiredDnsConfig": dns(scope)}});
            sandbox.call(Method::PUT, &format!("{}/c", clusters()), update).status
        };
        assert_eq!(["VPC_SCOPE", "CLUSTER_SCOPE"].map(status), [400, 200]);
    }
}
