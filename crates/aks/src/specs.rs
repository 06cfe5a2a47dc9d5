//! The types that this provider serves.

use poolwright_model::{Identity, Spec, Timeouts};

use crate::{rules, tables};

const PROVIDER: &str = "aks";

const fn minutes(write: u64) -> Timeouts {
    Timeouts { create: write, read: 5, update: write, delete: write }
}

/// `azurerm_kubernetes_cluster`, which also declares the default pool.
pub static CLUSTER: Spec = Spec {
    timeouts: minutes(90),
    rules: rules::CLUSTER,
    preflight_rules: &[("", rules::preflight::CLUSTER), ("default_node_pool", rules::preflight::POOL)],
    import_ids: &["/subscriptions/{subscription}/resourceGroups/{group}/providers/\
         Microsoft.ContainerService/managedClusters/{cluster}"],
    example: r#"resource "azurerm_kubernetes_cluster" "main" {
  provider            = aks
  name                = "shop"
  resource_group_name = azurerm_resource_group.main.name
  location            = azurerm_resource_group.main.location
  dns_prefix          = "shop"

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D4s_v5"
    node_count = 2
  }

  identity {
    type = "SystemAssigned"
  }
}"#,
    ..Spec::new(
        PROVIDER,
        "azurerm_kubernetes_cluster",
        2,
        tables::cluster::CLUSTER,
        "An AKS cluster, with its first system pool.",
    )
};

/// `azurerm_kubernetes_cluster_node_pool`: any pool but the default one.
pub static POOL: Spec = Spec {
    timeouts: minutes(60),
    rules: rules::POOL,
    preflight_rules: &[("", rules::preflight::POOL)],
    import_ids: &["/subscriptions/{subscription}/resourceGroups/{group}/providers/\
         Microsoft.ContainerService/managedClusters/{cluster}/agentPools/{pool}"],
    example: r#"resource "azurerm_kubernetes_cluster_node_pool" "batch" {
  provider              = aks
  name                  = "batch"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D8s_v5"
  auto_scaling_enabled  = true
  min_count             = 1
  max_count             = 10
  node_taints           = ["batch=yes:NoSchedule"]
}"#,
    ..Spec::new(
        PROVIDER,
        "azurerm_kubernetes_cluster_node_pool",
        1,
        tables::pool::POOL,
        "A node pool in an AKS cluster.",
    )
};

/// `azurerm_resource_group`.
pub static GROUP: Spec = Spec {
    timeouts: minutes(90),
    identity: Some(Identity { version: 0, required: &["name", "subscription_id"], optional: &[], implied: None }),
    import_ids: &["/subscriptions/{subscription}/resourceGroups/{group}"],
    example: r#"resource "azurerm_resource_group" "main" {
  provider = aks
  name     = "shop"
  location = "West Europe"
}"#,
    ..Spec::new(PROVIDER, "azurerm_resource_group", 0, tables::group::GROUP, "A resource group.")
};

pub(crate) static SUBSCRIPTION: Spec = Spec {
    example: r#"data "azurerm_subscription" "current" {
  provider = aks
}"#,
    ..Spec::new(PROVIDER, "azurerm_subscription", 0, tables::group::SUBSCRIPTION, "An Azure subscription.")
};

/// Every resource type that the provider serves.
pub static RESOURCES: &[&Spec] = &[&CLUSTER, &POOL, &GROUP];
/// Every data source that the provider serves.
pub static DATA_SOURCES: &[&Spec] = &[&SUBSCRIPTION];

#[cfg(test)]
mod tests {
    use poolwright_model::testing::round_trip;
    use poolwright_model::{Action, LiveContext, Stored, Update, Value};
    use serde_json::json;

    use super::*;

    #[test]
    fn every_row_survives_the_way_to_the_api_and_back() {
        for (spec, seed) in RESOURCES.iter().flat_map(|spec| (0..3).map(move |seed| (spec, seed))) {
            // A window's day is sent only with a frequency that has one.
            let faults = |examples: fn(&str) -> Vec<Value>, with_date: bool| {
                let faults = round_trip(spec, seed, examples).into_iter();
                faults.filter(move |fault| fault.contains(".day_of_month:") == with_date)
            };
            let relative = faults(|argument| frequency(argument, "RelativeMonthly"), false);
            let absolute = faults(|argument| frequency(argument, "AbsoluteMonthly"), true);
            assert_eq!(relative.chain(absolute).collect::<Vec<_>>(), [""; 0], "{}, seed {seed}", spec.type_name);
        }
    }

    fn frequency(argument: &str, frequency: &str) -> Vec<Value> {
        argument.ends_with(".frequency").then(|| frequency.into()).into_iter().collect()
    }

    fn action(state: &Value, config: &Value) -> Action {
        let prior = Stored { state: CLUSTER.upgrade(2, state.to_json()).unwrap(), ..Stored::default() };
        CLUSTER.plan(&prior, config, LiveContext::default()).action()
    }

    fn created(config: &Value) -> Value {
        let planned = CLUSTER.plan(&Stored::default(), config, LiveContext::default()).planned;
        CLUSTER.settle(&CLUSTER.request(&planned), &planned)
    }

    #[test]
    fn a_value_that_is_not_known_yet_does_not_replace_a_cluster_that_can_take_any() {
        let config = Value::from(json!({
            "service_principal": [{"client_id": "a", "client_secret": "a"}],
            "api_server_access_profile": [{"subnet_id": null}],
            "network_profile": [{"network_plugin": "azure", "network_policy": null}],
            "windows_profile": [{"admin_username": "a", "gmsa": [{"dns_server": "a", "root_domain": "a"}]}],
        }));
        for argument in [
            "service_principal.client_id",
            "service_principal.client_secret",
            "api_server_access_profile.subnet_id",
            "network_profile.network_policy",
            "windows_profile.gmsa.dns_server",
        ] {
            let mut changed = config.clone();
            *changed.at_mut(argument).unwrap() = Value::Unknown;
            assert!(matches!(action(&created(&config), &changed), Action::Update(Some(_))), "{argument}");
        }
        let managed = Value::from(json!({"identity": [{"type": "SystemAssigned"}]}));
        assert_eq!(action(&created(&managed), &config), Action::Replace);
    }

    #[test]
    fn what_azurerm_3_filled_in_or_spelt_otherwise_is_no_diff() {
        let config = |tier, os_sku| {
            Value::from(json!({
                "sku_tier": tier,
                "default_node_pool": [{"name": "a", "os_sku": os_sku}],
                "network_profile": [{"network_plugin": "azure"}],
                "storage_profile": [{"blob_driver_enabled": true}],
            }))
        };
        let mut state = created(&config("Standard", "AzureLinux"));
        *state.at_mut("network_profile.docker_bridge_cidr").unwrap() = "172.17.0.1/16".into();
        *state.at_mut("storage_profile.disk_driver_version").unwrap() = "v1".into();
        assert_eq!(action(&state, &config("Paid", "Mariner")), Action::Keep);
        assert_eq!(action(&state, &config("Paid", "Ubuntu")), Action::Update(Some(Update::RecreatesNodes)));
        assert_eq!(CLUSTER.request(&config("Paid", "Mariner"))["sku"]["tier"], "Standard");
    }
}
