variable "group" {}
variable "location" {}
variable "subnet_id" {}

variable "release" {
  default = null
}

variable "network" {
  type = object({ plugin = string, policy = optional(string), service_cidr = optional(string) })
}

variable "pools" {
  type = map(object({ max_count = number, max_pods = optional(number), os_sku = optional(string) }))
}

locals {
  pools = { for name, pool in var.pools : name => merge(pool, { subnet_id = var.subnet_id }) }
}

resource "azurerm_user_assigned_identity" "main" {
  name                = "main"
  resource_group_name = var.group
  location            = var.location
}

resource "azurerm_kubernetes_cluster" "main" {
  name                = "main"
  resource_group_name = var.group
  location            = var.location
  dns_prefix          = var.group
  kubernetes_version  = var.release

  dynamic "default_node_pool" {
    for_each = ["system"]
    content {
      name           = default_node_pool.value
      vm_size        = "Standard_D2s_v5"
      node_count     = 2
      vnet_subnet_id = var.subnet_id
    }
  }

  identity {
    type         = "UserAssigned"
    identity_ids = [azurerm_user_assigned_identity.main.id]
  }

  dynamic "network_profile" {
    for_each = [var.network]
    content {
      network_plugin = network_profile.value.plugin
      network_policy = network_profile.value.policy
      service_cidr   = network_profile.value.service_cidr
    }
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "main" {
  for_each = local.pools

  name                  = each.key
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D4s_v5"
  vnet_subnet_id        = each.value.subnet_id
  orchestrator_version  = var.release
  auto_scaling_enabled  = true
  min_count             = 1
  max_count             = each.value.max_count
  max_pods              = each.value.max_pods
  os_sku                = each.value.os_sku
}

output "kubeconfig" {
  sensitive = true
  value     = azurerm_kubernetes_cluster.main.kube_config_raw
}
