provider "azurerm" {
  skip_provider_registration = true
  features {}
}

variable "taints" {
  default = null
}

data "azurerm_subscription" "current" {}

resource "azurerm_resource_group" "main" {
  name     = "shop"
  location = "West Europe"
  tags     = { subscription = data.azurerm_subscription.current.display_name }
}

resource "azurerm_kubernetes_cluster" "main" {
  name                = "shop"
  resource_group_name = azurerm_resource_group.main.name
  location            = "West Europe"
  dns_prefix          = "shop"
  tags                = {}

  default_node_pool {
    name                  = "system"
    vm_size               = "Standard_D2s_v5"
    node_count            = 1
    enable_auto_scaling   = false
    enable_node_public_ip = false
    zones                 = []
  }

  service_principal {
    client_id     = "11111111-1111-1111-1111-111111111111"
    client_secret = "the cluster's own"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "work" {
  for_each              = toset(["gpu"])
  name                  = each.key
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_NC6s_v3"
  enable_auto_scaling   = true
  enable_node_public_ip = false
  node_count            = 1
  min_count             = 1
  max_count             = 10
  zones                 = []
  tags                  = {}
  node_taints           = var.taints

  lifecycle {
    ignore_changes = [node_count]
  }
}

output "cluster" {
  value = {
    host    = nonsensitive(azurerm_kubernetes_cluster.main.kube_config[0].host)
    nodes   = azurerm_kubernetes_cluster.main.node_resource_group
    policy  = azurerm_kubernetes_cluster.main.azure_policy_enabled
    network = azurerm_kubernetes_cluster.main.network_profile[0].service_cidr
  }
}
