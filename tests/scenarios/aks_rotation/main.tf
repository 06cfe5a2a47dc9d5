variable "size" {
  default = "Standard_D4s_v5"
}

variable "system_size" {
  default = "Standard_D2s_v5"
}

variable "system_name" {
  default = "system"
}

variable "priority" {
  default = "Regular"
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
    name       = var.system_name
    vm_size    = var.system_size
    node_count = 1
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "work" {
  name                  = "work"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = var.size
  priority              = var.priority
  auto_scaling_enabled  = true
  min_count             = 1
  max_count             = 10
}
