//! The defaults and generated values that AKS adds to a cluster.

use serde_json::{Value, json};

use super::versions::OfferedVersions;
use super::{Answer, SUBSCRIPTION, TENANT};
use crate::fields::{Fields, is_zero};
use crate::uuids;
use crate::version::Version;

const OUTBOUND_CHOICES: [&str; 3] = ["managedOutboundIPs", "outboundIPs", "outboundIPPrefixes"];

/// Completes a cluster over which the request `sent` has been merged.
pub(super) fn complete(body: &mut Value, group: &str, sent: &Value, offered: OfferedVersions) -> Answer<()> {
    let (name, location) = (body.text("name").to_owned(), body.text("location").to_owned());
    let node_group = format!("MC_{group}_{name}_{location}");
    body.fill(json!({
        "sku": {"name": "Base", "tier": "Free"},
        "properties": {"kubernetesVersion": format!("1.{}", offered.default_minor()), "nodeResourceGroup": node_group},
    }));
    let generated = GeneratedIds {
        seed: body.text("id").to_lowercase(),
        node_group: body.text("properties.nodeResourceGroup").to_owned(),
        name,
        location,
    };

    let mut cluster = body.at("properties").clone();
    let running = Version::parse(cluster.text("currentKubernetesVersion"));
    let version = offered.for_control_plane(cluster.text("kubernetesVersion"), running)?;
    cluster.put("currentKubernetesVersion", version.to_string());
    cluster.fill(json!({
        "powerState": {"code": "Running"}, "enableRBAC": true, "supportPlan": "KubernetesOfficial",
        "maxAgentPools": 100, "resourceUID": generated.uuid("uid").replace('-', ""),
        "autoUpgradeProfile": {"nodeOSUpgradeChannel": "NodeImage"},
        "securityProfile": {}, "workloadAutoScalerProfile": {},
        "storageProfile": {
            "diskCSIDriver": {"enabled": true}, "fileCSIDriver": {"enabled": true},
            "snapshotController": {"enabled": true},
        },
        "oidcIssuerProfile": {"enabled": version.minor >= 34},
        "metricsProfile": {"costAnalysis": {"enabled": false}},
        "nodeProvisioningProfile": {"mode": "Manual", "defaultNodePools": "Auto"},
        "bootstrapProfile": {"artifactSource": "Direct"},
    }));
    let network = network(cluster.at("networkProfile").clone(), sent.at("properties.networkProfile"), &generated);
    cluster.put("networkProfile", network);
    addresses(&mut cluster, &generated);
    features(&mut cluster, sent.at("properties"), &generated);
    add_ons(&mut cluster, &generated);
    body.put("properties", cluster);
    identity(body, &generated);
    Ok(())
}

/// Derives the ids of the resources that AKS creates for a cluster. They are the same on every update.
struct GeneratedIds {
    seed: String,
    name: String,
    location: String,
    node_group: String,
}

impl GeneratedIds {
    fn uuid(&self, purpose: &str) -> String {
        uuids::stable(&format!("{purpose} {}", self.seed))
    }

    fn resource(&self, kind: &str, name: &str) -> String {
        format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/{}/providers/{kind}/{name}", self.node_group)
    }

    fn identity(&self, name: &str) -> Value {
        json!({
            "resourceId": self.resource("Microsoft.ManagedIdentity/userAssignedIdentities", name),
            "clientId": self.uuid(&format!("client {name}")),
            "objectId": self.uuid(&format!("object {name}")),
        })
    }

    fn public_addresses(&self, count: i64) -> Value {
        let address = |index| self.resource("Microsoft.Network/publicIPAddresses", &self.uuid(&format!("ip {index}")));
        (0..count.min(100)).map(|index| json!({"id": address(index)})).collect()
    }
}

fn network(mut network: Value, sent: &Value, generated: &GeneratedIds) -> Value {
    if !network.has("networkPlugin") {
        network.fill(json!({"networkPlugin": "azure", "networkPluginMode": "overlay"}));
    }
    for (one, all) in [("podCidr", "podCidrs"), ("serviceCidr", "serviceCidrs")] {
        let mut ranges = network.texts(all);
        match ranges.first_mut() {
            Some(first) if network.has(one) => network.text(one).clone_into(first),
            Some(first) => network.put(one, first.as_str()),
            None => {}
        }
        network.put_nonzero(all, ranges);
    }
    if network.text("networkPlugin") == "kubenet" || network.has("networkPluginMode") {
        network.fill(json!({"podCidr": "10.244.0.0/16"}));
        network.fill(json!({"podCidrs": [network.at("podCidr")]}));
    }
    network.fill(json!({
        "networkPolicy": if network.text("networkDataplane") == "cilium" { "cilium" } else { "none" },
        "networkDataplane": (network.text("networkPlugin") == "azure").then_some("azure"),
        "serviceCidr": "10.0.0.0/16", "dnsServiceIP": "10.0.0.10", "ipFamilies": ["IPv4"],
        "loadBalancerSku": "standard", "outboundType": "loadBalancer",
    }));
    network.fill(json!({"serviceCidrs": [network.at("serviceCidr")]}));

    if network.text("outboundType") == "managedNATGateway" {
        network
            .fill(json!({"natGatewayProfile": {"managedOutboundIPProfile": {"count": 1}, "idleTimeoutInMinutes": 4}}));
        let count = network.number("natGatewayProfile.managedOutboundIPProfile.count");
        network.put("natGatewayProfile.effectiveOutboundIPs", generated.public_addresses(count));
    }
    if network.text("loadBalancerSku").eq_ignore_ascii_case("standard") {
        let balancer = network.at("loadBalancerProfile").clone();
        let is_outbound = network.text("outboundType") == "loadBalancer";
        network.put(
            "loadBalancerProfile",
            load_balancer(balancer, sent.at("loadBalancerProfile"), is_outbound, generated),
        );
    }
    network
}

/// The three sources of outbound addresses exclude each other: the one that is sent wins.
fn load_balancer(mut balancer: Value, sent: &Value, is_outbound: bool, generated: &GeneratedIds) -> Value {
    balancer.fill(json!({"backendPoolType": "nodeIPConfiguration"}));
    let chooses = OUTBOUND_CHOICES.iter().any(|choice| sent.has(choice));
    for choice in OUTBOUND_CHOICES {
        if !is_outbound || is_zero(balancer.at(choice)) || (chooses && !sent.has(choice)) {
            balancer.clear(choice);
        }
    }
    if is_outbound && !balancer.has("outboundIPs") && !balancer.has("outboundIPPrefixes") {
        balancer.fill(json!({"managedOutboundIPs": {"count": 1}}));
    }
    let given =
        [balancer.items("outboundIPs.publicIPs"), balancer.items("outboundIPPrefixes.publicIPPrefixes")].concat();
    let managed = balancer.number("managedOutboundIPs.count");
    let effective = if given.is_empty() { generated.public_addresses(managed) } else { given.into() };
    balancer.put_nonzero("effectiveOutboundIPs", effective);
    balancer
}

fn addresses(cluster: &mut Value, generated: &GeneratedIds) {
    let prefix = [cluster.text("dnsPrefix"), cluster.text("fqdnSubdomain")].concat();
    let host = format!("{prefix}-{}", generated.uuid("host").split('-').next().unwrap_or_default());
    let location = &generated.location;
    let private = cluster.flag("apiServerAccessProfile.enablePrivateCluster");
    if private {
        cluster.fill(json!({
            "apiServerAccessProfile": {"privateDNSZone": "system", "enablePrivateClusterPublicFQDN": true},
        }));
        cluster.put("privateFQDN", format!("{host}.{}.privatelink.{location}.azmk8s.io", generated.uuid("zone")));
    }
    let public = !private || cluster.flag("apiServerAccessProfile.enablePrivateClusterPublicFQDN");
    cluster.put("fqdn", public.then(|| format!("{host}.hcp.{location}.azmk8s.io")));
    cluster.put("azurePortalFQDN", format!("{host}.portal.hcp.{location}.azmk8s.io"));
    if cluster.flag("oidcIssuerProfile.enabled") {
        let issuer = format!("https://{location}.oic.prod-aks.azure.com/{TENANT}/{}/", generated.uuid("issuer"));
        cluster.put("oidcIssuerProfile.issuerURL", issuer);
    }
}

fn features(cluster: &mut Value, sent: &Value, generated: &GeneratedIds) {
    if cluster.flag("aadProfile.managed") {
        cluster.fill(json!({"aadProfile": {"tenantID": TENANT}}));
    }
    if cluster.has("httpProxyConfig") {
        let own = ["localhost", "127.0.0.1", "konnectivity"].map(str::to_owned);
        let ranges = ["podCidrs", "serviceCidrs"].map(|key| cluster.at("networkProfile").texts(key)).concat();
        let mut direct = cluster.texts("httpProxyConfig.noProxy");
        let added = Vec::from_iter(own.into_iter().chain(ranges).filter(|host| !direct.contains(host)));
        direct.extend(added);
        cluster.put("httpProxyConfig.noProxy", direct);
    }
    if cluster.has("windowsProfile") {
        cluster.fill(json!({"windowsProfile": {"enableCSIProxy": true}}));
    }
    if cluster.flag("ingressProfile.webAppRouting.enabled") {
        cluster.put(
            "ingressProfile.webAppRouting.identity",
            generated.identity(&format!("webapprouting-{}", generated.name)),
        );
    }
    let autoscales = sent.items("agentPoolProfiles").iter().any(|pool| pool.flag("enableAutoScaling"));
    if cluster.has("autoScalerProfile") || autoscales {
        let mut profile = json!({
            "balance-similar-node-groups": "false", "expander": "random", "max-empty-bulk-delete": "10",
            "max-graceful-termination-sec": "600", "max-node-provision-time": "15m",
            "max-total-unready-percentage": "45", "new-pod-scale-up-delay": "0s", "ok-total-unready-count": "3",
            "scale-down-delay-after-add": "10m", "scale-down-delay-after-delete": "10s",
            "scale-down-delay-after-failure": "3m", "scale-down-unneeded-time": "10m",
            "scale-down-unready-time": "20m", "scale-down-utilization-threshold": "0.5", "scan-interval": "10s",
            "skip-nodes-with-local-storage": "false", "skip-nodes-with-system-pods": "true",
        });
        for (name, value) in cluster.entries("autoScalerProfile").filter(|(_, value)| *value != "" && !value.is_null())
        {
            profile.put(name, value.clone());
        }
        cluster.put("autoScalerProfile", profile);
    }
}

fn add_ons(cluster: &mut Value, generated: &GeneratedIds) {
    let mut add_ons = serde_json::Map::new();
    for (name, add_on) in cluster.entries("addonProfiles") {
        let mut add_on = add_on.clone();
        if add_on.flag("enabled") {
            add_on.put("identity", generated.identity(&format!("{}-{}", name.to_lowercase(), generated.name)));
            match name {
                "httpApplicationRouting" => {
                    let zone = format!("{}.{}.aksapp.io", generated.uuid("routing"), generated.location);
                    add_on.put("config.HTTPApplicationRoutingZoneName", zone);
                }
                "ingressApplicationGateway" => {
                    let gateway = match add_on.text("config.applicationGatewayId") {
                        "" => generated.resource("Microsoft.Network/applicationGateways", "applicationgateway"),
                        given => given.to_owned(),
                    };
                    add_on.put("config.effectiveApplicationGatewayId", gateway);
                }
                _ => {}
            }
        } else {
            add_on = json!({"enabled": false, "config": null});
        }
        add_ons.insert(name.to_owned(), add_on);
    }
    cluster.put_nonzero("addonProfiles", add_ons);
}

fn identity(body: &mut Value, generated: &GeneratedIds) {
    match body.text("identity.type") {
        "SystemAssigned" => body.put(
            "identity",
            json!({"type": "SystemAssigned", "principalId": generated.uuid("principal"), "tenantId": TENANT}),
        ),
        "UserAssigned" => {
            let assigned = body.entries("identity.userAssignedIdentities").map(|(id, _)| {
                let uuid = |purpose| uuids::stable(&format!("{purpose} {id}"));
                (id, json!({"clientId": uuid("client"), "principalId": uuid("principal")}))
            });
            let assigned: Value = assigned.collect();
            body.put("identity", json!({"type": "UserAssigned", "userAssignedIdentities": assigned}));
        }
        _ => return body.clear("identity"),
    }
    body.put("properties.servicePrincipalProfile", json!({"clientId": "msi"}));
    let kubelet = generated.identity(&format!("{}-agentpool", generated.name));
    body.fill(json!({"properties": {"identityProfile": {"kubeletidentity": kubelet}}}));
}
