//! The bodies that create and update a cluster: what AKS needs beyond the table's rows, and what it refuses.

use poolwright_cloud::{Error, segment};
use poolwright_model::document::without_grafts;
use poolwright_model::table::Change;
use poolwright_model::{Job, Json, Value, document};
use serde_json::json;

use crate::agent_pool::profile::{self, make_default};
use crate::arm::{Address, Arm};
use crate::id::ClusterId;
use crate::tables::cluster::CLEANER_HOURS;
use crate::tables::set_if_absent;
use crate::values::region;

const NETWORK: &str = "properties.networkProfile";
const CLEANER: &str = "properties.securityProfile.imageCleaner";
const KMS: &str = "properties.securityProfile.azureKeyVaultKms";

pub(super) fn for_create(mut request: Json, planned: &Value) -> Json {
    let mut pool = document::take(&mut request, "@defaultPool");
    make_default(&mut pool);
    document::set(&mut request, "properties.agentPoolProfiles", json!([profile::for_create(pool)]));
    document::set(&mut request, "location", region(planned));
    if let Some(zone) = request.get_mut("extendedLocation") {
        set_if_absent(zone, "type", "EdgeZone");
    }
    set_if_absent(&mut request, "properties.enableRBAC", true);
    set_if_absent(&mut request, "properties.servicePrincipalProfile.clientId", "msi");
    // Sovereign clouds refuse a request that names an add-on which they lack, even a disabled one.
    if let Some(Json::Object(addons)) = request.pointer_mut("/properties/addonProfiles") {
        addons.retain(|_, addon| addon["enabled"] != false);
    }
    completed(request)
}

pub(super) fn for_update(mut cluster: Json, changes: &[Change]) -> Json {
    let is_changed = |field: &str| changes.iter().any(|change| change.field.starts_with(field));
    // AKS refuses the client and principal ids that it lists for each identity.
    if let Some(Json::Object(identities)) = cluster.pointer_mut("/identity/userAssignedIdentities") {
        identities.values_mut().for_each(|identity| *identity = json!({}));
    }
    // AKS refuses a disabled Defender profile in a subscription without Defender. An omitted profile stays unchanged.
    let defender = "properties.securityProfile.defender";
    if !is_changed(defender) && document::get(&cluster, defender)["securityMonitoring"]["enabled"] != true {
        document::take(&mut cluster, defender);
    }
    if is_changed(NETWORK) {
        fit_outbound(document::entry(&mut cluster, NETWORK), changes);
        // AKS keeps a network policy that an update omits, and the Cilium data plane allows only the policy `cilium`.
        if document::get(&cluster, NETWORK)["networkDataplane"] == "cilium" {
            set_if_absent(document::entry(&mut cluster, NETWORK), "networkPolicy", "cilium");
        }
    }
    // When KMS is turned off, AKS would take any other field for a change to the vault's access.
    if is_changed(KMS) && document::get(&cluster, KMS)["enabled"] == false {
        document::set(&mut cluster, KMS, json!({"enabled": false}));
    }
    if is_changed(CLEANER) {
        complete_cleaner(&mut cluster);
    }
    set_if_absent(&mut cluster, "sku.name", "Base");
    without_grafts(cluster)
}

fn completed(mut cluster: Json) -> Json {
    complete_cleaner(&mut cluster);
    set_if_absent(&mut cluster, "sku.name", "Base");
    if let Some(network) = cluster.pointer_mut("/properties/networkProfile") {
        drop_empty_addresses(network);
    }
    without_grafts(cluster)
}

fn complete_cleaner(cluster: &mut Json) {
    if let Some(cleaner) = cluster.pointer_mut("/properties/securityProfile/imageCleaner") {
        set_if_absent(cleaner, "enabled", false);
        if cleaner["enabled"] == true {
            set_if_absent(cleaner, "intervalHours", CLEANER_HOURS);
        }
    }
}

/// The load balancer takes its outbound addresses from exactly one source: `MANAGED`, or one of `SUPPLIED`, each of
/// which is given with the name of its list.
const MANAGED: &str = "loadBalancerProfile.managedOutboundIPs";
const SUPPLIED: [(&str, &str); 2] =
    [("loadBalancerProfile.outboundIPs", "publicIPs"), ("loadBalancerProfile.outboundIPPrefixes", "publicIPPrefixes")];

fn drop_empty_addresses(network: &mut Json) {
    for (source, list) in SUPPLIED {
        if document::get(network, source)[list][0].is_null() {
            document::take(network, source);
        }
    }
}

fn fit_outbound(network: &mut Json, changes: &[Change]) {
    let is_changed = |field: &str| changes.iter().any(|change| change.field.contains(field));
    drop_empty_addresses(network);
    let sources = [SUPPLIED[0].0, SUPPLIED[1].0, MANAGED];
    if sources.into_iter().any(is_changed) {
        let chosen = sources.into_iter().find(|source| is_changed(source) && !document::get(network, source).is_null());
        for source in sources.into_iter().filter(|source| chosen.is_some_and(|chosen| chosen != *source)) {
            document::take(network, source);
        }
        if sources.iter().all(|source| document::get(network, source).is_null()) {
            document::set(network, MANAGED, json!({"count": 1}));
        }
    }
    if is_changed("outboundType") {
        let outbound = network["outboundType"].as_str().unwrap_or_default().to_owned();
        if outbound != "loadBalancer" {
            document::take(network, "loadBalancerProfile");
        }
        if !outbound.ends_with("NATGateway") {
            document::take(network, "natGatewayProfile");
        }
    }
}

/// The resource id of the vault that holds the key for etcd, which AKS needs in order to reach it privately.
pub(super) async fn private_vault_id(
    arm: &Arm,
    id: &ClusterId,
    planned: &Value,
    job: &Job,
) -> Result<Option<String>, Error> {
    if planned.at("key_management_service.key_vault_network_access").as_str() != Some("Private") {
        return Ok(None);
    }
    let key = planned.at("key_management_service.key_vault_key_id").as_str().unwrap_or_default();
    let name = key.trim_start_matches("https://").split('.').next().unwrap_or_default();
    let filter = format!("resourceType eq 'Microsoft.KeyVault/vaults' and name eq '{}'", name.replace('\'', "''"));
    let resources = Address::resources(format!("/subscriptions/{}/resources", segment(&id.group.subscription)));
    let vaults = arm.list(resources.get().query("$filter", filter), job).await?;
    vaults.iter().find_map(|vault| vault["id"].as_str()).map(|id| Some(id.to_owned())).ok_or_else(|| {
        Error::Unexpected {
            call: format!("The search for the key vault {name:?}"),
            problem: "the cluster's subscription has no vault of that name that this identity may read".into(),
        }
    })
}

pub(super) fn set_vault_id(cluster: &mut Json, vault: Option<&str>) {
    if document::get(cluster, KMS).is_object() {
        document::set(document::entry(cluster, KMS), "keyVaultResourceId", vault);
    }
}
