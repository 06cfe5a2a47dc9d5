variable "updated" {
  type = bool
}

locals {
  others = "/subscriptions/5a4d0000-0000-4000-8000-000000000002/resourceGroups/parity/providers"
}

resource "azurerm_kubernetes_cluster" "main" {
  name                             = "main"
  resource_group_name              = "parity"
  location                         = "West Europe"
  dns_prefix                       = "main"
  oidc_issuer_enabled              = true
  azure_policy_enabled             = !var.updated
  open_service_mesh_enabled        = var.updated
  http_application_routing_enabled = !var.updated
  ai_toolchain_operator_enabled    = var.updated

  default_node_pool {
    name       = "system"
    node_count = 1

    upgrade_settings {
      max_surge = "10%"
    }
  }

  identity {
    type = "SystemAssigned"
  }

  network_profile {
    network_plugin = "azure"
    network_mode   = "transparent"

    load_balancer_profile {
      outbound_ip_address_ids = var.updated ? null : ["${local.others}/Microsoft.Network/publicIPAddresses/out"]
      outbound_ip_prefix_ids  = var.updated ? ["${local.others}/Microsoft.Network/publicIPPrefixes/out"] : null
    }
  }

  aci_connector_linux {
    subnet_name = "instances"
  }

  confidential_computing {
    sgx_quote_helper_enabled = var.updated
  }

  oms_agent {
    log_analytics_workspace_id      = "${local.others}/Microsoft.OperationalInsights/workspaces/logs"
    msi_auth_for_monitoring_enabled = var.updated
  }

  ingress_application_gateway {
    gateway_name = var.updated ? null : "edge"
    subnet_cidr  = var.updated ? null : "10.225.0.0/16"
    gateway_id   = var.updated ? "${local.others}/Microsoft.Network/applicationGateways/edge" : null
  }

  key_vault_secrets_provider {
    secret_rotation_enabled  = var.updated
    secret_rotation_interval = var.updated ? "5m" : "2m"
  }

  monitor_metrics {
    annotations_allowed = "a,b"
    labels_allowed      = var.updated ? null : "c"
  }

  workload_autoscaler_profile {
    keda_enabled                    = !var.updated
    vertical_pod_autoscaler_enabled = var.updated
  }

  storage_profile {
    blob_driver_enabled         = var.updated
    disk_driver_enabled         = var.updated
    file_driver_enabled         = !var.updated
    snapshot_controller_enabled = !var.updated
  }

  web_app_routing {
    dns_zone_ids             = ["${local.others}/Microsoft.Network/dnsZones/shop.test"]
    default_nginx_controller = var.updated ? "External" : "Internal"
  }

  service_mesh_profile {
    mode                             = "Istio"
    revisions                        = var.updated ? ["asm-1-25", "asm-1-26"] : ["asm-1-25"]
    internal_ingress_gateway_enabled = true
    external_ingress_gateway_enabled = var.updated

    certificate_authority {
      key_vault_id           = "${local.others}/Microsoft.KeyVault/vaults/mesh"
      root_cert_object_name  = "root"
      cert_chain_object_name = "chain"
      cert_object_name       = "certificate"
      key_object_name        = "key"
    }
  }
}
