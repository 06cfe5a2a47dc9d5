variable "priority" {
  default = "Spot"
}

variable "surge_on_spot" {
  default = false
}

variable "has_block" {
  default = true
}

resource "azurerm_resource_group" "main" {
  name     = "shop"
  location = "West Europe"
}

resource "azurerm_kubernetes_cluster" "main" {
  name                = "shop"
  resource_group_name = azurerm_resource_group.main.name
  location            = azurerm_resource_group.main.location
  dns_prefix          = "shop"

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = 1
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "spot" {
  name                  = "spot"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D4s_v5"
  node_count            = 1
  priority              = var.priority

  dynamic "upgrade_settings" {
    for_each = var.has_block ? [1] : []
    content {
      max_surge = var.priority != "Spot" || var.surge_on_spot ? "1" : null
    }
  }
}
