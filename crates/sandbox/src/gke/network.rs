//! A cluster's addresses: its network, its ranges, and the endpoints of its control plane.

use serde_json::{Value, json};

use super::catalog::Location;
use super::refusal::{Result, refuse_if};
use super::{PROJECT, addresses, ids};
use crate::fields::Fields;
use crate::limits::GoogleLimits;

pub(super) const IP_ENDPOINTS: &str = "controlPlaneEndpointsConfig.ipEndpointsConfig";
const AUTHORIZED: &str = "controlPlaneEndpointsConfig.ipEndpointsConfig.authorizedNetworksConfig";

/// The CIDR for a range that was requested in full, by size alone (`/20`), or not at all.
pub(super) fn resolve_cidr(asked: &str, free_address: &str, default_size: u8) -> String {
    match asked {
        "" => format!("{free_address}/{default_size}"),
        size if size.starts_with('/') => format!("{free_address}{size}"),
        full => full.to_owned(),
    }
}

fn relative_path(link: &str, default_parent: &str) -> String {
    match link.split_once("projects/") {
        Some((_, rest)) => format!("projects/{rest}"),
        None => format!("projects/{PROJECT}/{default_parent}/{}", if link.is_empty() { "default" } else { link }),
    }
}

pub(super) fn subnetwork_path(link: &str, location: &Location) -> String {
    relative_path(link, &format!("regions/{}/subnetworks", location.region()))
}

pub(super) fn allocate(cluster: &mut Value, location: &Location, limits: &GoogleLimits) -> Result<()> {
    let network = relative_path(cluster.text("network"), "global/networks");
    let network_name = network.rsplit('/').next().unwrap_or_default();
    // An automatic network has a subnetwork of its own name in each region.
    let subnetwork = if cluster.has("subnetwork") { cluster.text("subnetwork") } else { network_name };
    let subnetwork = subnetwork_path(subnetwork, location);
    cluster.put("network", network_name);
    cluster.put("subnetwork", subnetwork.rsplit('/').next());
    cluster.overlay("networkConfig", &json!({"network": network, "subnetwork": subnetwork}));

    let mut policy = cluster.at("ipAllocationPolicy").clone();
    refuse_if!(
        cluster.has("clusterIpv4Cidr") && policy.has("clusterIpv4CidrBlock"),
        "Cluster.cluster_ipv4_cidr must be left blank when ip_allocation_policy.cluster_ipv4_cidr_block is set."
    );
    refuse_if!(
        policy.flag("useRoutes") && policy.flag("useIpAliases"),
        "Use_routes and use_ip_aliases cannot both be true."
    );
    let asked = if cluster.has("clusterIpv4Cidr") {
        cluster.text("clusterIpv4Cidr")
    } else {
        policy.text("clusterIpv4CidrBlock")
    };
    let listed = addresses::secondary(&subnetwork, policy.text("clusterSecondaryRangeName"), limits);
    let pods = listed.map_or_else(|| resolve_cidr(asked, "10.92.0.0", 14), |range| range.prefix.to_string());
    let services = resolve_cidr(policy.text("servicesIpv4CidrBlock"), "34.118.224.0", 20);
    if policy.flag("useRoutes") {
        cluster.put("nodeIpv4CidrSize", 24);
    } else {
        let range_name = format!("gke-{}-pods-{}", cluster.text("name"), ids::fingerprint(cluster.at("name")));
        policy.fill(json!({
            "clusterSecondaryRangeName": range_name,
            "networkTierConfig": {"networkTier": "NETWORK_TIER_DEFAULT"},
            "podCidrOverprovisionConfig": {},
            "useIpAliases": true,
        }));
        cluster.fill(json!({"defaultMaxPodsConstraint": {"maxPodsPerNode": "110"}}));
    }
    policy.fill(json!({"stackType": "IPV4"}));
    for (field, range) in [("clusterIpv4Cidr", pods), ("servicesIpv4Cidr", services)] {
        policy.put(field, range.as_str());
        policy.put(&format!("{field}Block"), range.as_str());
        cluster.put(field, range);
    }
    cluster.put("ipAllocationPolicy", policy);
    if cluster.flag("enableTpu") {
        cluster.put("tpuIpv4CidrBlock", "10.100.0.0/20");
    }
    Ok(())
}

/// Moves a create request's deprecated endpoint fields to `controlPlaneEndpointsConfig`. Only the latter is stored.
pub(super) fn open_endpoints(cluster: &mut Value, location: &Location) {
    let old = cluster.at("privateClusterConfig").clone();
    let mut endpoints = cluster.at(IP_ENDPOINTS).clone();
    endpoints.fill(json!({"enabled": true}));
    if endpoints.flag("enabled") {
        endpoints.fill(json!({
            "authorizedNetworksConfig": cluster.at("masterAuthorizedNetworksConfig"),
            "enablePublicEndpoint": !old.flag("enablePrivateEndpoint"),
            "privateEndpointSubnetwork": old.at("privateEndpointSubnetwork"),
        }));
        let global = endpoints.flag("globalAccess") || old.flag("masterGlobalAccessConfig.enabled");
        endpoints.put_nonzero("globalAccess", global);
    }
    cluster.put(IP_ENDPOINTS, endpoints);
    if old.flag("enablePrivateNodes") {
        cluster.put("networkConfig.defaultEnablePrivateNodes", true);
    }
    if cluster.flag(&format!("{IP_ENDPOINTS}.enabled")) {
        let private = cluster.flag("networkConfig.defaultEnablePrivateNodes");
        let default = if private { "privateEndpointEnforcementEnabled" } else { "gcpPublicCidrsAccessEnabled" };
        let mut authorized = cluster.at(AUTHORIZED).clone();
        authorized.fill(json!({default: true}));
        cluster.put(AUTHORIZED, authorized);
    }
    cluster.clear("masterAuthorizedNetworksConfig");
    cluster.clear("privateClusterConfig");
    cluster.put("privateClusterConfig.masterIpv4CidrBlock", old.at("masterIpv4CidrBlock").clone());
    cluster.fill(json!({"controlPlaneEndpointsConfig": {"dnsEndpointConfig": {
        "allowExternalTraffic": false,
        "enableK8sCertsViaDns": false,
        "enableK8sTokensViaDns": false,
        // A reserved domain, so that a client which follows it reaches nobody.
        "endpoint": format!("gke-{}.{}.gke.invalid", ids::hex(36), location.name()),
    }}}));
}

pub(super) fn change_endpoints(cluster: &mut Value, wanted: &Value) {
    cluster.overlay("controlPlaneEndpointsConfig.dnsEndpointConfig", wanted.at("dnsEndpointConfig"));
    let mut wanted = wanted.at("ipEndpointsConfig").clone();
    if wanted.has("authorizedNetworksConfig") {
        authorize_networks(cluster, wanted.at("authorizedNetworksConfig"));
        wanted.clear("authorizedNetworksConfig");
    }
    cluster.overlay(IP_ENDPOINTS, &wanted);
}

pub(super) fn authorize_networks(cluster: &mut Value, wanted: &Value) {
    cluster.clear(&format!("{AUTHORIZED}.enabled"));
    cluster.clear(&format!("{AUTHORIZED}.cidrBlocks"));
    cluster.overlay(AUTHORIZED, wanted);
}

/// Adds the control plane's address to a cluster being read, in the newer fields and the older.
pub(super) fn show_endpoints(view: &mut Value, address: &str, location: &Location) {
    let mut endpoints = view.at(IP_ENDPOINTS).clone();
    let mut old = view.at("privateClusterConfig").clone();
    old.put("publicEndpoint", address);
    old.put_nonzero("enablePrivateNodes", view.flag("networkConfig.defaultEnablePrivateNodes"));
    if endpoints.flag("enabled") {
        let public = endpoints.at("enablePublicEndpoint") != false;
        endpoints.put("privateEndpoint", address);
        endpoints.put("publicEndpoint", public.then_some(address));
        if endpoints.has("privateEndpointSubnetwork") {
            endpoints.put(
                "privateEndpointSubnetwork",
                subnetwork_path(endpoints.text("privateEndpointSubnetwork"), location),
            );
        }
        old.put("privateEndpoint", address);
        old.put("privateEndpointSubnetwork", endpoints.at("privateEndpointSubnetwork").clone());
        old.put_nonzero("enablePrivateEndpoint", !public);
        old.put_nonzero("masterGlobalAccessConfig.enabled", endpoints.flag("globalAccess"));
        view.put("masterAuthorizedNetworksConfig", endpoints.at("authorizedNetworksConfig").clone());
        view.put("endpoint", address);
    } else {
        endpoints = json!({"enabled": false});
        view.put("endpoint", view.at("controlPlaneEndpointsConfig.dnsEndpointConfig.endpoint").clone());
    }
    view.put(IP_ENDPOINTS, endpoints);
    view.put("privateClusterConfig", old);
}
