terraform {
  required_providers {
    azurerm = { source = "hashicorp/azurerm" }
  }
}

variable "team" { type = string }

resource "azurerm_kubernetes_cluster" "main" {
  name                = "main"
  resource_group_name = "adopt"
  location            = "West Europe"
  dns_prefix          = "main"

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D4s_v5"
    node_count = 1
    upgrade_settings { max_surge = "10%" }
  }

  identity { type = "SystemAssigned" }
}

resource "azurerm_kubernetes_cluster_node_pool" "team" {
  name                  = "team"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D4s_v5"
  node_count            = 1
  node_taints           = ["team=${var.team}:NoSchedule"]
  upgrade_settings { max_surge = "10%" }
}
