variable "mistaken" {
  type    = bool
  default = false
}

variable "system_taint" {
  type    = string
  default = "CriticalAddonsOnly=true:NoSchedule"
}

variable "work_version" {
  type    = string
  default = null
}

resource "azurerm_resource_group" "main" {
  name     = "shop"
  location = "West Europe"
}

resource "azurerm_kubernetes_cluster" "main" {
  name                = "main"
  resource_group_name = azurerm_resource_group.main.name
  location            = azurerm_resource_group.main.location
  dns_prefix          = "main"
  kubernetes_version  = "1.32"

  default_node_pool {
    name    = "system"
    vm_size = "Standard_D2s_v5"
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "windows" {
  name                  = var.mistaken ? "windows" : "window"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  os_type               = "Windows"
}

resource "azurerm_kubernetes_cluster_node_pool" "system" {
  name                  = "system2"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  mode                  = "System"
  node_taints           = [var.mistaken ? "team=shop:NoSchedule" : var.system_taint]
}

resource "azurerm_kubernetes_cluster_node_pool" "scaled" {
  name                  = "scaled"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  auto_scaling_enabled  = true
  min_count             = var.mistaken ? 4 : 3
  max_count             = 3
}

resource "azurerm_kubernetes_cluster_node_pool" "spot" {
  name                  = "spot"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  priority              = "Spot"

  upgrade_settings {
    max_surge = var.mistaken ? "1" : null
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "tainted" {
  name                  = "tainted"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  node_taints           = [var.mistaken ? "my key=1:NoSchedule" : "my-key=1:NoSchedule"]
}

resource "azurerm_kubernetes_cluster_node_pool" "work" {
  count = var.work_version == null ? 0 : 1

  name                  = "work"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  orchestrator_version  = var.work_version
}
