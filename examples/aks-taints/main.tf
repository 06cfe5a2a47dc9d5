# Adding, changing and deleting a pool's taints are each one write, and leave its size to the autoscaler.
#   tofu apply -var 'taints=["gpu=yes:NoSchedule"]'

terraform {
  required_providers {
    aks = { source = "terraform.local/poolwright/aks" }
  }
}

variable "taints" {
  type    = list(string)
  default = null
}

provider "aks" {
  features {}
}

resource "azurerm_resource_group" "main" {
  provider = aks
  name     = "taints"
  location = "West Europe"
}

resource "azurerm_kubernetes_cluster" "main" {
  provider            = aks
  name                = "taints"
  dns_prefix          = "taints"
  location            = azurerm_resource_group.main.location
  resource_group_name = azurerm_resource_group.main.name

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = 1
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "gpu" {
  provider              = aks
  name                  = "gpu"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D4s_v5"
  auto_scaling_enabled  = true
  min_count             = 1
  max_count             = 5
  node_taints           = var.taints
}
