variable "nodes" {
  default = 1
}

variable "size" {
  default = "Standard_D2s_v5"
}

variable "monitored" {
  default = true
}

resource "azurerm_resource_group" "main" {
  name     = "shop"
  location = "West Europe"
}

resource "azurerm_kubernetes_cluster" "main" {
  name                          = "shop"
  resource_group_name           = azurerm_resource_group.main.name
  location                      = azurerm_resource_group.main.location
  dns_prefix                    = "shop"
  public_network_access_enabled = true
  node_os_channel_upgrade       = "None"
  image_cleaner_enabled         = true

  agent_pool_profile {
    name            = "default"
    count           = var.nodes
    vm_size         = var.size
    os_type         = "Linux"
    os_disk_size_gb = 30
  }

  role_based_access_control {
    enabled = true
  }

  addon_profile {
    oms_agent {
      enabled                    = var.monitored
      log_analytics_workspace_id = var.monitored ? "${azurerm_resource_group.main.id}/providers/Microsoft.OperationalInsights/workspaces/logs" : null
    }
  }

  network_profile {
    network_plugin      = "azure"
    network_plugin_mode = "Overlay"
    load_balancer_sku   = "Standard"
    ebpf_data_plane     = "cilium"
    docker_bridge_cidr  = "172.17.0.1/16"
  }

  web_app_routing {
    dns_zone_id = "${azurerm_resource_group.main.id}/providers/Microsoft.Network/dnsZones/shop.test"
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "work" {
  name                    = "work"
  kubernetes_cluster_id   = azurerm_kubernetes_cluster.main.id
  node_count              = 1
  enable_host_encryption  = true
  message_of_the_day      = "hello"
  custom_ca_trust_enabled = true
}
