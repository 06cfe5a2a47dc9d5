variable "updated" {
  type = bool
}

locals {
  others = "/subscriptions/5a4d0000-0000-4000-8000-000000000002/resourceGroups/parity/providers"
}

resource "azurerm_kubernetes_cluster" "main" {
  name                                = "main"
  resource_group_name                 = "parity"
  location                            = "West Europe"
  dns_prefix                          = "main"
  kubernetes_version                  = var.updated ? "1.33" : "1.32"
  node_resource_group                 = "machines"
  sku_tier                            = var.updated ? "Premium" : "Standard"
  support_plan                        = var.updated ? "AKSLongTermSupport" : "KubernetesOfficial"
  cost_analysis_enabled               = var.updated
  automatic_upgrade_channel           = var.updated ? "stable" : "patch"
  node_os_upgrade_channel             = var.updated ? "NodeImage" : "SecurityPatch"
  run_command_enabled                 = var.updated
  role_based_access_control_enabled   = true
  local_account_disabled              = var.updated
  oidc_issuer_enabled                 = true
  workload_identity_enabled           = !var.updated
  image_cleaner_enabled               = true
  image_cleaner_interval_hours        = var.updated ? 96 : 24
  disk_encryption_set_id              = "${local.others}/Microsoft.Compute/diskEncryptionSets/disks"
  custom_ca_trust_certificates_base64 = [base64encode(var.updated ? "two" : "one")]
  tags                                = { team = var.updated ? "b" : "a" }

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = var.updated ? 2 : 1

    upgrade_settings {
      max_surge = "10%"
    }

    kubelet_config {
      container_log_max_line = 4
    }

    linux_os_config {
      transparent_huge_page_enabled = "never"
    }
  }

  identity {
    type         = "UserAssigned"
    identity_ids = ["${local.others}/Microsoft.ManagedIdentity/userAssignedIdentities/plane"]
  }

  kubelet_identity {
    client_id                 = "11111111-1111-1111-1111-111111111111"
    object_id                 = "22222222-2222-2222-2222-222222222222"
    user_assigned_identity_id = "${local.others}/Microsoft.ManagedIdentity/userAssignedIdentities/kubelet"
  }

  azure_active_directory_role_based_access_control {
    tenant_id              = "5a4d0000-0000-4000-8000-000000000001"
    admin_group_object_ids = ["33333333-3333-3333-3333-333333333333"]
    azure_rbac_enabled     = var.updated
  }

  api_server_access_profile {
    authorized_ip_ranges = var.updated ? ["198.51.100.0/24", "203.0.113.0/24"] : ["198.51.100.0/24"]
  }

  network_profile {
    network_plugin      = "azure"
    network_plugin_mode = "overlay"
    network_policy      = "cilium"
    network_data_plane  = "cilium"
    ip_versions         = ["IPv4", "IPv6"]
    pod_cidr            = "10.64.0.0/16"
    pod_cidrs           = ["10.64.0.0/16", "fd12:3456:789a::/64"]
    service_cidr        = "10.8.0.0/16"
    service_cidrs       = ["10.8.0.0/16", "fd12:3456:789a:1::/108"]
    dns_service_ip      = "10.8.0.10"
    load_balancer_sku   = "standard"
    outbound_type       = "loadBalancer"

    load_balancer_profile {
      managed_outbound_ip_count   = var.updated ? 2 : 1
      managed_outbound_ipv6_count = var.updated ? 2 : 1
      outbound_ports_allocated    = var.updated ? 1600 : 800
      idle_timeout_in_minutes     = var.updated ? 20 : 10
      backend_pool_type           = var.updated ? "NodeIP" : "NodeIPConfiguration"
    }

    advanced_networking {
      observability_enabled = true
      security_enabled      = var.updated
    }
  }

  auto_scaler_profile {
    expander                                      = var.updated ? "least-waste" : "priority"
    balance_similar_node_groups                   = !var.updated
    scan_interval                                 = var.updated ? "30s" : "20s"
    new_pod_scale_up_delay                        = "5s"
    max_node_provisioning_time                    = "20m"
    max_unready_nodes                             = var.updated ? 5 : 4
    max_unready_percentage                        = var.updated ? 33.5 : 50
    scale_down_delay_after_add                    = "11m"
    scale_down_delay_after_delete                 = "12s"
    scale_down_delay_after_failure                = "13m"
    scale_down_unneeded                           = "14m"
    scale_down_unready                            = "15m"
    scale_down_utilization_threshold              = "0.6"
    empty_bulk_delete_max                         = "7"
    max_graceful_termination_sec                  = "300"
    skip_nodes_with_local_storage                 = !var.updated
    skip_nodes_with_system_pods                   = var.updated
    daemonset_eviction_for_empty_nodes_enabled    = !var.updated
    daemonset_eviction_for_occupied_nodes_enabled = var.updated
    ignore_daemonsets_utilization_enabled         = !var.updated
  }

  node_provisioning_profile {
    mode               = var.updated ? "Auto" : "Manual"
    default_node_pools = "None"
  }

  bootstrap_profile {
    artifact_source       = "Cache"
    container_registry_id = "${local.others}/Microsoft.ContainerRegistry/registries/mirror"
  }

  http_proxy_config {
    http_proxy  = "http://proxy.test:3128/"
    https_proxy = "http://proxy.test:3129/"
    no_proxy    = var.updated ? ["a.test", "b.test"] : ["a.test"]
    trusted_ca  = base64encode("authority")
  }

  linux_profile {
    admin_username = "operator"

    ssh_key {
      key_data = "ssh-rsa AAAAB3NzaC1yc2E"
    }
  }

  microsoft_defender {
    log_analytics_workspace_id = "${local.others}/Microsoft.OperationalInsights/workspaces/logs"
  }

  key_management_service {
    key_vault_key_id         = "https://keys.vault.invalid/keys/etcd/${var.updated ? 2 : 1}"
    key_vault_network_access = "Public"
  }

  upgrade_override {
    force_upgrade_enabled = var.updated
    effective_until       = "2090-01-01T00:00:00Z"
  }

  maintenance_window {
    allowed {
      day   = "Monday"
      hours = var.updated ? [3] : [1, 2]
    }

    not_allowed {
      start = "2090-12-20T10:00:00Z"
      end   = "2090-12-31T10:00:00Z"
    }
  }

  maintenance_window_auto_upgrade {
    frequency    = var.updated ? "AbsoluteMonthly" : "RelativeMonthly"
    interval     = var.updated ? 2 : 1
    day_of_week  = var.updated ? null : "Monday"
    week_index   = var.updated ? null : "First"
    day_of_month = var.updated ? 5 : null
    duration     = var.updated ? 6 : 4
    start_time   = "02:00"
    utc_offset   = "+01:00"
    start_date   = var.updated ? "2090-02-01T00:00:00Z" : "2090-01-01T00:00:00Z"

    not_allowed {
      start = "2090-12-20T00:00:00Z"
      end   = "2090-12-31T00:00:00Z"
    }
  }

  maintenance_window_node_os {
    frequency    = var.updated ? "AbsoluteMonthly" : "RelativeMonthly"
    interval     = var.updated ? 2 : 1
    day_of_week  = var.updated ? null : "Monday"
    week_index   = var.updated ? null : "First"
    day_of_month = var.updated ? 5 : null
    duration     = var.updated ? 6 : 4
    start_time   = "02:00"
    utc_offset   = "+01:00"
    start_date   = var.updated ? "2090-02-01T00:00:00Z" : "2090-01-01T00:00:00Z"

    not_allowed {
      start = "2090-12-20T00:00:00Z"
      end   = "2090-12-31T00:00:00Z"
    }
  }
}
