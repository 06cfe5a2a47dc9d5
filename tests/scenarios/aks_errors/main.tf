variable "count_of_nodes" {
  default = 1
}

variable "cluster" {
  default = null
}

variable "has_second" {
  default = false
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

resource "azurerm_kubernetes_cluster_node_pool" "work" {
  name                  = "work"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  node_count            = var.count_of_nodes
}

resource "azurerm_kubernetes_cluster_node_pool" "second" {
  count                 = var.has_second ? 1 : 0
  name                  = "second"
  kubernetes_cluster_id = coalesce(var.cluster, azurerm_kubernetes_cluster.main.id)
  node_count            = 1
}
