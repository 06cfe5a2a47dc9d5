variable "team" {
  default = "a"
}

variable "labels" {
  default = { tier = "batch" }
}

variable "taints" {
  default = ["batch=yes:NoSchedule"]
}

resource "azurerm_resource_group" "main" {
  name     = "shop"
  location = "West Europe"
}

resource "azurerm_kubernetes_cluster" "main" {
  name                      = "shop"
  resource_group_name       = azurerm_resource_group.main.name
  location                  = azurerm_resource_group.main.location
  dns_prefix                = "shop"
  kubernetes_version        = "1.32.7"
  automatic_upgrade_channel = "stable"
  azure_policy_enabled      = true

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
  priority              = "Spot"
  node_count            = 1
  node_taints           = var.taints
  node_labels           = var.labels
}

resource "azurerm_kubernetes_cluster_node_pool" "scaled" {
  name                  = "scaled"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D4s_v5"
  orchestrator_version  = "1.32.7"
  auto_scaling_enabled  = true
  node_count            = 1
  min_count             = 1
  max_count             = 10
  tags                  = { team = var.team }
}

resource "azurerm_kubernetes_cluster_node_pool" "fixed" {
  name                  = "fixed"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D4s_v5"
  node_count            = 2
  node_taints           = ["db=yes:NoSchedule"]
}
