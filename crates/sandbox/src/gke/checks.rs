//! GKE's validation of clusters and pools. The messages are GKE's own where those are known.

use std::collections::HashSet;

use serde_json::Value;

use super::catalog::{self, Location};
use super::cluster::Cluster;
use super::network::IP_ENDPOINTS;
use super::pool::series;
use super::refusal::{Result, refuse_if};
use crate::fields::Fields;

pub(super) fn is_rfc1035(name: &str, longest: usize) -> bool {
    name.len() <= longest
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && !name.ends_with('-')
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}

pub(super) fn name(field: &str, name: &str) -> Result<()> {
    refuse_if!(
        !is_rfc1035(name, 40),
        "Invalid value for field {field:?}: {name:?}. \
         Must be a match of regex '(?:[a-z](?:[-a-z0-9]{{0,38}}[a-z0-9])?)'."
    );
    Ok(())
}

pub(super) fn new_cluster(settings: &Value, location: &Location) -> Result<()> {
    name("cluster.name", settings.text("name"))?;
    if settings.flag("autopilot.enabled") {
        refuse_if!(location.is_zone(), "Autopilot clusters must be regional clusters.");
        refuse_if!(
            settings.has("nodePoolDefaults.nodeConfigDefaults.nodeKubeletConfig"),
            "Setting node_pool_defaults.node_config_defaults.node_kubelet_config is not allowed \
             on GKE Autopilot clusters."
        );
    } else if settings.has("nodePools") {
        refuse_if!(
            settings.has("initialNodeCount") || settings.has("nodeConfig"),
            "It's invalid to specify both cluster.node_pools and cluster.initial_node_count or cluster.node_config."
        );
    } else {
        refuse_if!(settings.number("initialNodeCount") <= 0, "Cluster.initial_node_count must be greater than zero.");
    }
    let master_range = settings.text("privateClusterConfig.masterIpv4CidrBlock");
    refuse_if!(
        !master_range.is_empty() && !master_range.ends_with("/28"),
        "The master range {master_range:?} must be a /28."
    );
    legacy_monitoring(settings)
}

fn legacy_monitoring(settings: &Value) -> Result<()> {
    refuse_if!(
        settings.text("monitoringService") == "monitoring.googleapis.com",
        "Legacy monitoring is not supported in clusters running Kubernetes 1.15 or above"
    );
    Ok(())
}

pub(super) fn cluster(cluster: &Cluster) -> Result<()> {
    let (settings, location) = (&cluster.settings, &cluster.location);
    let zones = settings.texts("locations");
    location.check_zones(&zones)?;
    refuse_if!(
        location.is_zone() && !zones.iter().any(|zone| zone == location.name()),
        "Cluster.locations must include the cluster's primary zone {:?}.",
        location.name()
    );
    refuse_if!(
        settings.flag("networkPolicy.enabled")
            && settings.text("networkConfig.datapathProvider") == "ADVANCED_DATAPATH",
        "Enabling NetworkPolicy for clusters with DatapathProvider=ADVANCED_DATAPATH is not allowed."
    );
    refuse_if!(
        settings.flag("networkConfig.defaultEnablePrivateNodes") && !cluster.is_vpc_native(),
        "Alias IP addresses are required for private cluster"
    );
    let networks = settings.at(IP_ENDPOINTS).items("authorizedNetworksConfig.cidrBlocks").len();
    refuse_if!(networks > 100, "Too many master authorized networks: {networks}.");
    refuse_if!(
        settings.flag("meshCertificates.enableCertificates") && !settings.has("workloadIdentityConfig.workloadPool"),
        "Mesh certificates require Workload Identity."
    );
    legacy_monitoring(settings)?;
    resource_labels(settings)
}

pub(super) fn pool(pool: &Value, cluster: &Cluster) -> Result<()> {
    let config = pool.at("config");
    cluster.location.check_zones(&pool.texts("locations"))?;
    node_count(pool.number("initialNodeCount"))?;
    autoscaling(pool.at("autoscaling"))?;
    taints_and_labels(config)?;
    resource_labels(config)?;
    machine(config)?;
    for tag in config.texts("tags") {
        refuse_if!(!is_rfc1035(&tag, 63), "Invalid network tag {tag:?}: it must comply with RFC 1035.");
    }
    for (key, _) in config.entries("metadata") {
        let reserved = ["cluster-name", "configure-sh", "instance-template", "kube-env", "startup-script", "user-data"];
        refuse_if!(reserved.contains(&key), "Metadata key {key:?} is reserved by GKE.");
    }
    refuse_if!(
        pool.flag("queuedProvisioning.enabled")
            && config.text("reservationAffinity.consumeReservationType") != "NO_RESERVATION",
        "Queued_provisioning requires reservation affinity to be set to none"
    );
    let hosts = config.items("containerdConfig.registryHosts").iter().flat_map(|registry| registry.items("hosts"));
    refuse_if!(
        hosts.flat_map(|host| host.items("client")).any(|client| !client.has("cert.gcpSecretManagerSecretUri")),
        "The cert field in client is required."
    );
    Ok(())
}

/// Checks the requested mode only, because an existing pool keeps its mode when its cluster disables Workload Identity.
pub(super) fn workload_metadata(wanted: &Value, cluster: &Cluster) -> Result<()> {
    refuse_if!(
        wanted.text("workloadMetadataConfig.mode") == "GKE_METADATA"
            && !cluster.settings.has("workloadIdentityConfig.workloadPool"),
        "Workload Identity must be enabled on the cluster before GKE_METADATA can be used."
    );
    Ok(())
}

pub(super) fn node_count(count: i64) -> Result<()> {
    refuse_if!(!(0..=1000).contains(&count), "A node pool holds 0 to 1000 nodes in each zone, not {count}.");
    Ok(())
}

fn autoscaling(limits: &Value) -> Result<()> {
    if !limits.flag("enabled") {
        return Ok(());
    }
    let [min, max, total_min, total_max] =
        ["minNodeCount", "maxNodeCount", "totalMinNodeCount", "totalMaxNodeCount"].map(|field| limits.number(field));
    refuse_if!(
        max == 0 && total_max == 0,
        "Node_pool_autoscaling.max_node_count and node_pool_autoscaling.total_max_node_count \
         cannot be both set to zero."
    );
    refuse_if!(
        (min, max) != (0, 0) && (total_min, total_max) != (0, 0),
        "Node_pool_autoscaling cannot have both total and per-zone limits."
    );
    refuse_if!(min > max || total_min > total_max, "Node_pool_autoscaling's maximum must not be below its minimum.");
    Ok(())
}

fn taints_and_labels(config: &Value) -> Result<()> {
    let mut seen = HashSet::new();
    for taint in config.items("taints") {
        let (key, effect) = (taint.text("key"), taint.text("effect"));
        refuse_if!(effect.is_empty(), "Node taint with key {key:?} has no effect.");
        refuse_if!(!is_label(key, taint.text("value")), "Invalid node taint with key {key:?}.");
        refuse_if!(!seen.insert((key, effect)), "Found more than one taint with key {key} and effect {effect}.");
    }
    for (key, value) in config.entries("labels") {
        refuse_if!(!is_label(key, value.as_str().unwrap_or_default()), "Invalid node label with key {key:?}.");
        refuse_if!(
            ["kubernetes.io/", "k8s.io/", "node-role.kubernetes.io/"].iter().any(|prefix| key.starts_with(prefix)),
            "Applying kubernetes label is not allowed: {key}."
        );
    }
    Ok(())
}

fn is_label(key: &str, value: &str) -> bool {
    let word = |text: &str, longest: usize, punctuation: &str| {
        text.len() <= longest
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.ends_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
    };
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(|prefix| word(prefix, 253, "-."))
        && word(name, 63, "-_.")
        && (value.is_empty() || word(value, 63, "-_."))
}

fn resource_labels(owner: &Value) -> Result<()> {
    let plain = |text: &str| {
        text.chars().count() <= 63
            && text.chars().all(|c| (c.is_alphanumeric() && !c.is_uppercase()) || "-_".contains(c))
    };
    for (key, value) in owner.entries("resourceLabels") {
        refuse_if!(
            !(key.starts_with(char::is_alphabetic) && plain(key) && plain(value.as_str().unwrap_or_default())),
            "Invalid resource label {key:?}: only lowercase letters, digits, underscores and dashes are allowed."
        );
    }
    Ok(())
}

fn machine(config: &Value) -> Result<()> {
    let (image, disk, machine) = (config.text("imageType"), config.text("diskType"), config.text("machineType"));
    refuse_if!(
        matches!(image, "COS" | "UBUNTU"),
        "Creation of node pools using node images based on Docker container runtimes \
         is not supported in GKE v1.24+ clusters"
    );
    refuse_if!(!catalog::IMAGE_TYPES.contains(&image), "Image type {image:?} is not supported.");
    refuse_if!(config.number("diskSizeGb") < 10, "The boot disk must be at least 10 GB.");
    refuse_if!(
        catalog::needs_hyperdisk(series(machine)) && disk.starts_with("pd-"),
        "[{disk}, {machine}] features are not compatible for creating instance."
    );
    refuse_if!(
        config.text("sandboxConfig.type") == "GVISOR" && image != "COS_CONTAINERD",
        "GKE Sandbox requires the COS_CONTAINERD image type."
    );
    Ok(())
}
