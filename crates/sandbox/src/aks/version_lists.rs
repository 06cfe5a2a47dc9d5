//! The replies that list versions: a region's, and those that a cluster or a pool can go to.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::versions::OfferedVersions;
use crate::fields::Fields;
use crate::message::{Call, Reply};
use crate::version::Version;

pub(super) fn kubernetes_versions(offered: OfferedVersions) -> Reply {
    let all = offered.all();
    let view = |patches: &[Version]| {
        let minor = patches.first()?.minor;
        let plans = ["KubernetesOfficial", "AKSLongTermSupport"].into_iter().skip(offered.is_lts_only(minor).into());
        let patch = |patch: &Version| {
            let upgrades: Value = offered.upgrades(*patch).iter().map(Version::to_string).collect();
            (patch.to_string(), json!({"upgrades": upgrades}))
        };
        let mut view = json!({
            "version": format!("1.{minor}"),
            "capabilities": {"supportPlan": plans.collect::<Value>()},
            "patchVersions": patches.iter().map(patch).collect::<Value>(),
        });
        view.put_nonzero("isDefault", minor == offered.default_minor());
        Some(view)
    };
    let mut values: Vec<_> = all.chunk_by(|one, next| one.minor == next.minor).rev().filter_map(view).collect();
    // AKS lists versions in no fixed order, so swap two to catch clients that rely on one.
    if let Some(first_two) = values.get_mut(..2) {
        first_two.reverse();
    }
    Reply::ok(json!({"values": values}))
}

/// The older form that azurerm's `azurerm_kubernetes_service_versions` asks for.
/// Each minor version ends with the patch that its alias stands for.
pub(super) fn orchestrators(call: &Call, offered: OfferedVersions) -> Reply {
    let default = offered.alias(offered.default_minor());
    let view = |version: Version| {
        let name = version.to_string();
        json!({"orchestratorType": "Kubernetes", "orchestratorVersion": name, "default": Some(version) == default})
    };
    let advertised = offered.all().into_iter().filter(|version| Some(*version) <= offered.alias(version.minor));
    let orchestrators: Value = advertised.map(view).collect();
    Reply::ok(json!({"id": call.path, "name": "default", "properties": {"orchestrators": orchestrators}}))
}

pub(super) fn cluster_upgrades(cluster: &Cluster, offered: OfferedVersions) -> Reply {
    let mut profile =
        json!({"kubernetesVersion": cluster.properties().at("currentKubernetesVersion"), "osType": "Linux"});
    let upgrades = cluster.version().map(|from| offered.upgrades_under_plan(from, cluster.properties()));
    profile.put_nonzero("upgrades", upgrade_list(upgrades.unwrap_or_default()));
    Reply::ok(json!({
        "id": format!("{}/upgradeprofiles/default", cluster.body.text("id")), "name": "default",
        "type": "Microsoft.ContainerService/managedClusters/upgradeprofiles",
        "properties": {"controlPlaneProfile": profile, "agentPoolProfiles": null},
    }))
}

/// `pool` is as a GET shows it.
pub(super) fn pool_upgrades(cluster: &Cluster, pool: &Value, offered: OfferedVersions) -> Reply {
    let running = pool.text("properties.currentOrchestratorVersion");
    let mut properties = json!({
        "kubernetesVersion": running,
        "osType": pool.at("properties.osType"),
        "latestNodeImageVersion": pool.at("properties.nodeImageVersion"),
    });
    let newer = for_pools(cluster, offered).into_iter().rev().filter(|to| Some(*to) > Version::parse(running));
    properties.put_nonzero("upgrades", upgrade_list(newer));
    Reply::ok(json!({
        "id": format!("{}/upgradeProfiles/default", pool.text("id")), "name": "default",
        "type": "Microsoft.ContainerService/managedClusters/agentPools/upgradeProfiles",
        "properties": properties,
    }))
}

pub(super) fn pool_versions(cluster: &Cluster, offered: OfferedVersions) -> Reply {
    let plane = cluster.version();
    let view = |version: Version| json!({"kubernetesVersion": version.to_string(), "default": Some(version) == plane});
    Reply::ok(json!({
        "id": format!("{}/availableagentpoolversions", cluster.body.text("id")), "name": "default",
        "properties": {"agentPoolVersions": for_pools(cluster, offered).into_iter().map(view).collect::<Value>()},
    }))
}

fn for_pools(cluster: &Cluster, offered: OfferedVersions) -> BTreeSet<Version> {
    let plane = cluster.version();
    let fits = |version: &Version| plane.is_some_and(|plane| version.runs_under(plane));
    offered.all().into_iter().filter(fits).chain(plane).collect()
}

fn upgrade_list(versions: impl IntoIterator<Item = Version>) -> Value {
    versions.into_iter().map(|version| json!({"kubernetesVersion": version.to_string()})).collect()
}
