# AKS refuses a surge on a Spot pool, so the plan does. A null surge is the same as none.
#   tofu plan -var max_surge=1

terraform {
  required_providers {
    aks = { source = "terraform.local/poolwright/aks" }
  }
}

variable "max_surge" {
  type    = string
  default = null
}

provider "aks" {
  features {}
}

resource "azurerm_resource_group" "main" {
  provider = aks
  name     = "spot"
  location = "West Europe"
}

resource "azurerm_kubernetes_cluster" "main" {
  provider            = aks
  name                = "spot"
  dns_prefix          = "spot"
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

resource "azurerm_kubernetes_cluster_node_pool" "spot" {
  provider              = aks
  name                  = "spot"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D4s_v5"
  node_count            = 1
  priority              = "Spot"

  upgrade_settings {
    max_surge = var.max_surge
  }
}
