//! AKS's validation of clusters, pools and maintenance configurations.

use std::ops::RangeInclusive;

use serde_json::Value;

use super::Answer;
use super::errors::field_error;
use super::merge::differs;
use super::nodes::parse_taint;
use super::pool::{Pool, SPOT_LABEL, vm_sizes};
use crate::fields::Fields;
use crate::version::Version;

type Choices = &'static [(&'static str, &'static [&'static str])];
type Ranges = &'static [(&'static str, RangeInclusive<i64>)];

const POOL_CHOICES: Choices = &[
    ("kubeletDiskType", &["OS", "Temporary"]),
    ("osDiskType", &["Managed", "Ephemeral"]),
    ("osType", &["Linux", "Windows"]),
    ("scaleDownMode", &["Delete", "Deallocate"]),
    ("scaleSetEvictionPolicy", &["Delete", "Deallocate"]),
    ("upgradeSettings.undrainableNodeBehavior", &["Cordon", "Schedule"]),
];

const POOL_RANGES: Ranges = &[
    ("count", 0..=1000),
    ("minCount", 0..=1000),
    ("maxCount", 0..=1000),
    ("maxPods", 10..=250),
    ("osDiskSizeGB", 0..=2048),
    ("upgradeSettings.drainTimeoutInMinutes", 1..=1440),
    ("upgradeSettings.nodeSoakDurationInMinutes", 0..=30),
];

/// AKS is known to refuse the first eight. The rest are assumed, as no client changes them in place.
const FIXED_IN_POOL: &[&str] = &[
    "vmSize",
    "maxPods",
    "scaleSetPriority",
    "scaleSetEvictionPolicy",
    "spotMaxPrice",
    "hostGroupID",
    "proximityPlacementGroupID",
    "enableEncryptionAtHost",
    "availabilityZones",
    "capacityReservationGroupID",
    "creationData",
    "enableNodePublicIP",
    "enableUltraSSD",
    "gpuInstanceProfile",
    "gpuProfile",
    "kubeletConfig",
    "kubeletDiskType",
    "linuxOSConfig",
    "nodePublicIPPrefixID",
    "osDiskSizeGB",
    "osDiskType",
    "osType",
    "podSubnetID",
    "vnetSubnetID",
    "windowsProfile",
];

const CLUSTER_CHOICES: Choices = &[
    ("sku.tier", &["Free", "Standard", "Premium"]),
    ("properties.autoUpgradeProfile.nodeOSUpgradeChannel", &["None", "Unmanaged", "NodeImage", "SecurityPatch"]),
    ("properties.autoUpgradeProfile.upgradeChannel", &["rapid", "stable", "patch", "node-image", "none"]),
    ("properties.networkProfile.networkDataplane", &["azure", "cilium"]),
    ("properties.networkProfile.networkPlugin", &["azure", "kubenet", "none"]),
    ("properties.networkProfile.networkPolicy", &["none", "calico", "azure", "cilium"]),
    ("properties.supportPlan", &["KubernetesOfficial", "AKSLongTermSupport"]),
];

const FIXED_IN_CLUSTER: &[&str] = &[
    "location",
    "properties.diskEncryptionSetID",
    "properties.dnsPrefix",
    "properties.enableRBAC",
    "properties.fqdnSubdomain",
    "properties.networkProfile.dnsServiceIP",
    "properties.networkProfile.serviceCidr",
    "properties.nodeResourceGroup",
];

const WINDOW_RANGES: Ranges = &[
    ("durationHours", 4..=24),
    ("schedule.daily.intervalDays", 1..=7),
    ("schedule.weekly.intervalWeeks", 1..=4),
    ("schedule.absoluteMonthly.intervalMonths", 1..=6),
    ("schedule.absoluteMonthly.dayOfMonth", 1..=31),
    ("schedule.relativeMonthly.intervalMonths", 1..=6),
];

fn refuse_if(refused: bool, target: &str, code: &str, message: impl AsRef<str>) -> Answer<()> {
    if refused { Err(field_error(target, code, message)) } else { Ok(()) }
}

fn invalid_if(refused: bool, target: &str, message: impl AsRef<str>) -> Answer<()> {
    refuse_if(refused, target, "InvalidParameter", message)
}

fn within(object: &Value, choices: Choices, ranges: Ranges) -> Answer<()> {
    let choices = choices
        .iter()
        .map(|(path, allowed)| (path, allowed.iter().any(|choice| choice.eq_ignore_ascii_case(object.text(path)))));
    let ranges =
        ranges.iter().map(|(path, range)| (path, object.at(path).as_i64().is_some_and(|value| range.contains(&value))));
    choices.chain(ranges).try_for_each(|(path, valid)| {
        let value = object.at(path);
        invalid_if(!valid && !value.is_null(), path, format!("The value {value} of parameter {path} is invalid."))
    })
}

fn unchanged(before: &Value, after: &Value, paths: &[&str]) -> Answer<()> {
    paths.iter().try_for_each(|path| {
        let message = format!("Changing property '{path}' is not allowed.");
        refuse_if(differs(before.at(path), after.at(path)), path, "PropertyChangeNotAllowed", message)
    })
}

pub(super) fn pool(name: &str, pool: &Value, cluster: &Value) -> Answer<()> {
    within(pool, POOL_CHOICES, POOL_RANGES)?;
    let well_named = name.len() <= 12
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    invalid_if(!well_named, "agentPoolProfile.name", format!("The agent pool name '{name}' is invalid."))?;

    let system = pool.text("mode") == "System";
    let spot = pool.text("scaleSetPriority") == "Spot";
    invalid_if(system && spot, "agentPoolProfile.mode", "A system pool cannot be a Spot pool.")?;
    let is_empty = vm_sizes(pool).is_empty();
    invalid_if(system && is_empty, "agentPoolProfile.count", "A system pool needs at least one node.")?;
    if pool.flag("enableAutoScaling") {
        let ordered =
            pool.has("minCount") && pool.has("maxCount") && pool.number("minCount") <= pool.number("maxCount");
        invalid_if(!ordered, "agentPoolProfile.minCount", "Autoscaling needs a minCount of at most maxCount.")?;
    }
    if pool.text("osType") == "Windows" {
        let message = format!("Windows agent pool name '{name}' is longer than 6 characters.");
        refuse_if(name.len() > 6, "agentPoolProfile.name", "WindowsAgentPoolNameTooLong", message)?;
        invalid_if(system, "agentPoolProfile.mode", "A system pool must run Linux.")?;
        let kubenet = cluster.text("networkProfile.networkPlugin") == "kubenet";
        invalid_if(kubenet, "agentPoolProfile.osType", "Windows agent pools need the azure network plugin.")?;
    }
    upgrade_settings(pool.at("upgradeSettings"), spot, system)?;
    taints(pool, system)?;
    labels(pool, spot)?;
    skew(name, pool, cluster)
}

fn upgrade_settings(settings: &Value, spot: bool, system: bool) -> Answer<()> {
    let target = "agentPoolProfile.upgradeSettings";
    let amount = |field| match settings.text(field) {
        "" if !settings.has(field) => Ok(None),
        text => text.strip_suffix('%').unwrap_or(text).parse::<u32>().map(Some).map_err(|_| {
            field_error(
                target,
                "InvalidParameter",
                format!("{field} must be a string with an integer or a percentage."),
            )
        }),
    };
    let (surge, unavailable) = (amount("maxSurge")?, amount("maxUnavailable")?.unwrap_or(0));
    invalid_if(
        spot && surge.is_some(),
        "agentPoolProfile.upgradeSettings.maxSurge",
        "Spot pools can't set max surge.",
    )?;
    invalid_if(surge == Some(0) && unavailable == 0, target, "maxSurge and maxUnavailable cannot both be 0.")?;
    invalid_if(surge > Some(0) && unavailable > 0, target, "maxSurge and maxUnavailable cannot both be above 0.")?;
    invalid_if(system && unavailable > 0, target, "maxUnavailable cannot be set on a system pool.")
}

fn taints(pool: &Value, system: bool) -> Answer<()> {
    let target = "agentPoolProfile.nodeTaints";
    for text in pool.items("nodeTaints").iter().chain(pool.items("nodeInitializationTaints")) {
        let Some(taint) = text.as_str().and_then(parse_taint) else {
            return Err(field_error(target, "InvalidParameter", format!("The node taint {text} is invalid.")));
        };
        refuse_if(
            system && taint.key != "CriticalAddonsOnly" && taint.effect != "PreferNoSchedule",
            target,
            "SystemPoolHasRestrictedTaint",
            "A system pool takes no custom taints, except 'CriticalAddonsOnly' and those with effect \
             'PreferNoSchedule'.",
        )?;
    }
    Ok(())
}

fn labels(pool: &Value, spot: bool) -> Answer<()> {
    pool.entries("nodeLabels").try_for_each(|(key, value)| {
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        let under =
            |parent: &str| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        let reserved = (under("kubernetes.io") || under("k8s.io") || domain == "kubernetes.azure.com")
            && !(under("kubelet.kubernetes.io") || under("node.kubernetes.io"))
            && !(spot && key == SPOT_LABEL && value == "spot");
        let message = format!("The node label key '{key}' has a reserved prefix.");
        refuse_if(reserved, "agentPoolProfile.nodeLabels", "BadRequest", message)
    })
}

pub(super) fn skew(name: &str, pool: &Value, cluster: &Value) -> Answer<()> {
    let (nodes, plane) = (pool.text("currentOrchestratorVersion"), cluster.text("currentKubernetesVersion"));
    let apart = Version::parse(nodes).zip(Version::parse(plane)).is_some_and(|(nodes, plane)| !nodes.runs_under(plane));
    let message = format!("Version {nodes} of node pool {name} and control plane version {plane} are incompatible.");
    refuse_if(apart, "agentPoolProfile.orchestratorVersion", "NodePoolMcVersionIncompatible", message)
}

pub(super) fn pool_change(before: &Value, after: &Value) -> Answer<()> {
    unchanged(before, after, FIXED_IN_POOL)?;
    if before.text("osType") == "Windows" {
        unchanged(before, after, &["osSKU"])?;
    }
    let [from, to] = [before, after].map(|pool| Version::parse(pool.text("currentOrchestratorVersion")));
    let message = "An agent pool cannot be downgraded.";
    refuse_if(to < from, "agentPoolProfile.orchestratorVersion", "OperationNotAllowed", message)
}

/// Checks the pools that a cluster would be left with.
pub(super) fn pools<'a>(pools: impl IntoIterator<Item = &'a Pool>) -> Answer<()> {
    let modes: Vec<_> = pools.into_iter().map(Pool::is_system).collect();
    let message = "There has to be at least one system agent pool.";
    refuse_if(!modes.contains(&true), "agentPoolProfile.mode", "OperationNotAllowed", message)?;
    invalid_if(modes.len() > 100, "agentPoolProfiles", "A cluster can have at most 100 agent pools.")
}

pub(super) fn new_cluster(body: &Value) -> Answer<()> {
    refuse_if(!body.has("location"), "location", "LocationRequired", "The location property is required.")?;
    let named = body.has("properties.dnsPrefix") || body.has("properties.fqdnSubdomain");
    invalid_if(!named, "dnsPrefix", "Required parameter dnsPrefix is missing.")?;
    let signs_in =
        body.text("identity.type").ends_with("Assigned") || body.has("properties.servicePrincipalProfile.clientId");
    invalid_if(!signs_in, "servicePrincipalProfile", "Required parameter servicePrincipalProfile is missing.")
}

pub(super) fn cluster(body: &Value) -> Answer<()> {
    within(body, CLUSTER_CHOICES, &[])?;
    let (cluster, tier) = (body.at("properties"), body.text("sku.tier"));
    if cluster.flag("securityProfile.imageCleaner.enabled") {
        let in_range = (24..=2160).contains(&cluster.number("securityProfile.imageCleaner.intervalHours"));
        invalid_if(
            !in_range,
            "securityProfile.imageCleaner",
            "The image cleaner's interval must be 24 to 2160 hours.",
        )?;
    }
    let needs = |feature: &str, met: bool, need: &str| {
        refuse_if(cluster.flag(feature) && !met, feature, "BadRequest", format!("{feature} requires {need}."))
    };
    needs("securityProfile.workloadIdentity.enabled", cluster.flag("oidcIssuerProfile.enabled"), "the OIDC issuer")?;
    needs("disableLocalAccounts", cluster.flag("aadProfile.managed"), "managed Entra integration")?;
    needs("metricsProfile.costAnalysis.enabled", tier != "Free", "the Standard or Premium tier")?;
    let open = !cluster.has("apiServerAccessProfile.authorizedIPRanges");
    needs("apiServerAccessProfile.enablePrivateCluster", open, "that no authorized IP ranges are set")?;
    let long_term = cluster.text("supportPlan") == "AKSLongTermSupport";
    invalid_if(long_term && tier != "Premium", "supportPlan", "Long-term support requires the Premium tier.")
}

pub(super) fn cluster_change(before: &Value, after: &Value) -> Answer<()> {
    unchanged(before, after, FIXED_IN_CLUSTER)?;
    let issuer = "properties.oidcIssuerProfile.enabled";
    let message = "The OIDC issuer cannot be disabled.";
    refuse_if(before.flag(issuer) && !after.flag(issuer), issuer, "OIDCIssuerFeatureCannotBeDisabled", message)
}

pub(super) fn maintenance(configuration: &Value) -> Answer<()> {
    within(configuration.at("maintenanceWindow"), &[], WINDOW_RANGES)
}
