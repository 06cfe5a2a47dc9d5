//! Settings that AKS refuses together. A refusal has AKS's real error code where that is known.

use ipnet::IpNet;
use serde_json::Value;

use super::Answer;
use super::cluster::Cluster;
use super::errors::field_error;
use super::merge::differs;
use super::pool::Pool;
use crate::fields::{Fields, is_zero};

const NETWORK: &str = "properties.networkProfile";
const PORTS: &str = "networkProfile.loadBalancerProfile.allocatedOutboundPorts";

struct Conflict {
    code: &'static str,
    subcode: &'static str,
    target: &'static str,
    message: &'static str,
    holds: fn(&Cluster, &[&Pool]) -> bool,
}

const CONFLICTS: &[Conflict] = &[
    Conflict {
        code: "NetworkPolicyNotSupported",
        subcode: "NetworkPolicyCiliumRequiresCiliumDataplane",
        target: "networkProfile.networkPolicy",
        message: "The network policy cilium needs the data plane cilium.",
        holds: |cluster, _| {
            network(cluster).text("networkPolicy") == "cilium" && network(cluster).text("networkDataplane") != "cilium"
        },
    },
    Conflict {
        code: "NetworkPolicyNotSupportedForNone",
        subcode: "",
        target: "networkProfile.networkPolicy",
        message: "The network plugin none takes no network policy.",
        holds: |cluster, _| {
            network(cluster).text("networkPlugin") == "none" && network(cluster).text("networkPolicy") != "none"
        },
    },
    Conflict {
        code: "PodCidrOverlapServiceCidr",
        subcode: "",
        target: "networkProfile.podCidr",
        message: "The range of pods overlaps the range of services.",
        holds: |cluster, _| {
            let [pods, services] =
                ["podCidr", "serviceCidr"].map(|range| network(cluster).text(range).parse::<IpNet>());
            matches!((pods, services), (Ok(pods), Ok(services)) if pods.contains(&services) || services.contains(&pods))
        },
    },
    Conflict {
        code: "InvalidParameter",
        subcode: "ManagedNATGatewayWithCustomVNetNotAllowed",
        target: "properties.vnetSubnetID",
        message: "A managed NAT gateway cannot serve a pool in a custom network.",
        holds: |cluster, pools| network(cluster).text("outboundType") == "managedNATGateway" && has_own_subnet(pools),
    },
    Conflict {
        code: "LoadBalancerProfileAllocatedOutboundPortsMustBeMultipleOfEight",
        subcode: "",
        target: PORTS,
        message: "Outbound ports are allocated in multiples of 8.",
        holds: |cluster, _| cluster.properties().number(PORTS) % 8 != 0,
    },
    Conflict {
        code: "InvalidLoadBalancerProfileAllocatedOutboundPorts",
        subcode: "",
        target: PORTS,
        message: "The nodes need more ports than the outbound addresses have.",
        holds: lacks_ports,
    },
    Conflict {
        code: "BadRequest",
        subcode: "",
        target: "apiServerAccessProfile.subnetId",
        message: "Virtual network integration in a custom network needs a subnet for the API server.",
        holds: |cluster, pools| {
            let access = cluster.properties().at("apiServerAccessProfile");
            access.flag("enableVnetIntegration") && !access.has("subnetId") && has_own_subnet(pools)
        },
    },
    Conflict {
        code: "BadRequest",
        subcode: "",
        target: "securityProfile.azureKeyVaultKms",
        message: "Encryption with a key vault does not work under a system-assigned identity.",
        holds: |cluster, _| {
            cluster.properties().flag("securityProfile.azureKeyVaultKms.enabled")
                && cluster.body.text("identity.type") == "SystemAssigned"
        },
    },
    Conflict {
        code: "InvalidParameter",
        subcode: "",
        target: "name",
        message: "The name of the node resource group is longer than 80 characters.",
        holds: |cluster, _| cluster.properties().text("nodeResourceGroup").chars().count() > 80,
    },
    Conflict {
        code: "OperationNotAllowed",
        subcode: "",
        target: "nodeProvisioningProfile.mode",
        message: "The provisioning mode Auto needs the autoscaler off in every pool.",
        holds: |cluster, pools| {
            cluster.properties().text("nodeProvisioningProfile.mode") == "Auto"
                && pools.iter().any(|pool| pool.properties.flag("enableAutoScaling"))
        },
    },
    Conflict {
        code: "BadRequest",
        subcode: "",
        target: "agentPoolProfile.podSubnetID",
        message: "Either every pool has a subnet for its pods, or none has.",
        holds: |_, pools| {
            (1..pools.len()).contains(&pools.iter().filter(|pool| pool.properties.has("podSubnetID")).count())
        },
    },
];

/// Checks a cluster with these pools. An existing conflict is allowed, as an older release may have stored one.
pub(super) fn check<'a>(
    before: Option<&Cluster>,
    after: &Cluster,
    pools: impl IntoIterator<Item = &'a Pool>,
) -> Answer<()> {
    let pools: Vec<_> = pools.into_iter().collect();
    let stood = |conflict: &Conflict| {
        before.is_some_and(|before| (conflict.holds)(before, &before.pools.iter().collect::<Vec<_>>()))
    };
    let conflict = CONFLICTS.iter().find(|conflict| (conflict.holds)(after, &pools) && !stood(conflict));
    conflict.map_or(Ok(()), |conflict| refuse(conflict.code, conflict.subcode, conflict.target, conflict.message))
}

/// Checks the network settings in the request itself, ignoring those that AKS has kept or filled in.
pub(super) fn check_request(before: Option<&Cluster>, after: &Cluster, sent: &Value) -> Answer<()> {
    let (sent, network) = (sent.at(NETWORK), network(after));
    if network.text("networkDataplane") == "cilium" && !["", "cilium"].contains(&sent.text("networkPolicy")) {
        let message = "The data plane cilium takes only the network policy cilium.";
        return refuse(
            "BadRequest",
            "CiliumDataplaneRequiresNetworkPolicyCilium",
            "networkProfile.networkPolicy",
            message,
        );
    }
    let is_routed = |network: &Value| network.text("outboundType") == "userDefinedRouting";
    let current = before.map(self::network).filter(|current| is_routed(current)).unwrap_or(&Value::Null);
    let settings =
        ["idleTimeoutInMinutes", "allocatedOutboundPorts", "managedOutboundIPs", "outboundIPs", "outboundIPPrefixes"];
    let is_asked = |setting| {
        let [sent, current] = [sent, current].map(|network| network.at("loadBalancerProfile").at(setting));
        !is_zero(sent) && differs(current, sent)
    };
    if is_routed(network) && settings.into_iter().any(is_asked) {
        let message = "A load balancer's outbound settings cannot stand beside user-defined routing.";
        return refuse(
            "InvalidUserDefinedRoutingWithLoadBalancerProfile",
            "",
            "networkProfile.loadBalancerProfile",
            message,
        );
    }
    Ok(())
}

fn refuse(code: &str, subcode: &str, target: &str, message: &str) -> Answer<()> {
    let mut reply = field_error(target, code, message);
    reply.body.put("subcode", subcode);
    Err(reply)
}

fn network(cluster: &Cluster) -> &Value {
    cluster.body.at(NETWORK)
}

fn has_own_subnet(pools: &[&Pool]) -> bool {
    pools.iter().any(|pool| pool.properties.has("vnetSubnetID"))
}

/// AKS also counts the nodes of an upgrade and the addresses in a prefix. Neither is known here.
fn lacks_ports(cluster: &Cluster, pools: &[&Pool]) -> bool {
    let balancer = network(cluster).at("loadBalancerProfile");
    let nodes: i64 =
        pools.iter().map(|pool| pool.properties.number("count").max(pool.properties.number("maxCount"))).sum();
    let addresses = balancer.items("effectiveOutboundIPs").len() as i64;
    addresses > 0
        && !balancer.has("outboundIPPrefixes")
        && nodes.saturating_mul(balancer.number("allocatedOutboundPorts")) > addresses * 64_000
}

#[cfg(test)]
mod tests {
    use http::Method;
    use serde_json::json;

    use super::*;
    use crate::tests::{Fixture, cluster, pool};

    /// A cluster's PUT body. Layers set dotted paths under `properties`, or in the first pool after `pool.`.
    fn body(layers: &[&Value]) -> Value {
        let mut properties = json!({"dnsPrefix": "c", "networkProfile": {"networkPlugin": "azure"}});
        let mut pool = json!({"name": "system"});
        for (path, value) in layers.iter().filter_map(|layer| layer.as_object()).flatten() {
            match path.strip_prefix("pool.") {
                Some(path) => pool.put(path, value.clone()),
                None => properties.put(path, value.clone()),
            }
        }
        properties.put("agentPoolProfiles", json!([pool]));
        json!({"location": "westeurope", "identity": {"type": "SystemAssigned"}, "properties": properties})
    }

    #[rustfmt::skip]
    fn cases() -> Vec<(&'static str, Value, Value)> {
        let (policy, outbound) = ("networkProfile.networkPolicy", "networkProfile.outboundType");
        let plane = "networkProfile.networkDataplane";
        let idle = "networkProfile.loadBalancerProfile.idleTimeoutInMinutes";
        let kms = "securityProfile.azureKeyVaultKms.enabled";
        vec![
            ("InvalidUserDefinedRouting", json!({outbound: "userDefinedRouting", idle: 30}), json!({idle: null})),
            ("RequiresCiliumDataplane", json!({policy: "cilium"}), json!({plane: "cilium"})),
            ("RequiresNetworkPolicyCilium", json!({plane: "cilium", policy: "none"}), json!({policy: null})),
            ("NotSupportedForNone", json!({"networkProfile.networkPlugin": "none", policy: "calico"}),
                json!({policy: null})),
            ("PodCidrOverlap", json!({"networkProfile.podCidr": "10.0.0.0/15"}),
                json!({"networkProfile.podCidr": "10.2.0.0/15"})),
            ("WithCustomVNet", json!({outbound: "managedNATGateway", "pool.vnetSubnetID": "/s"}),
                json!({"pool.vnetSubnetID": null})),
            ("MultipleOfEight", json!({PORTS: 1001}), json!({PORTS: 1000})),
            ("more ports", json!({PORTS: 8000, "pool.count": 9}), json!({"pool.count": 8})),
            ("subnet for the API",
                json!({"apiServerAccessProfile.enableVnetIntegration": true, "pool.vnetSubnetID": "/s"}),
                json!({"apiServerAccessProfile.subnetId": "/a"})),
            ("system-assigned", json!({kms: true}), json!({kms: false})),
            ("longer than 80", json!({"nodeResourceGroup": "n".repeat(81)}),
                json!({"nodeResourceGroup": "n".repeat(80)})),
            ("mode Auto", json!({"nodeProvisioningProfile.mode": "Auto", "pool.enableAutoScaling": true,
                "pool.minCount": 1, "pool.maxCount": 2}),
                json!({"pool.enableAutoScaling": false})),
        ]
    }

    #[tokio::test]
    async fn each_conflict_is_refused_and_its_twin_is_created() {
        let fixture = Fixture::new().await;
        for (index, (words, broken, mend)) in cases().into_iter().enumerate() {
            let put = |body| fixture.sandbox.call(Method::PUT, &format!("{}{index}", cluster()), body);
            let refusal = put(body(&[&broken]));
            assert!(refusal.status == 400 && refusal.body.to_string().contains(words), "{words}: {}", refusal.body);
            let twin = put(body(&[&broken, &mend]));
            assert_eq!(twin.status, 201, "{words}: {}", twin.body);
        }
    }

    #[tokio::test]
    async fn a_new_pool_is_checked_against_the_others() {
        let fixture = Fixture::new().await;
        let refusal = fixture.put(&pool("a"), json!({"podSubnetID": "/pods"})).await;
        assert_eq!((refusal.status, refusal.body.text("target")), (400, "agentPoolProfile.podSubnetID"));
    }
}
