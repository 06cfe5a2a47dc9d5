variable "updated" {
  type    = bool
  default = false
}

resource "azurerm_kubernetes_cluster" "main" {
  name                = "main"
  resource_group_name = "shop"
  location            = "West Europe"
  dns_prefix          = "main"
  tags                = { stage = var.updated ? "two" : "one" }

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = var.updated ? 2 : 1

    upgrade_settings {
      max_surge = "10%"
    }
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "work" {
  name                  = "work"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D4s_v5"
  orchestrator_version  = "1.32"
  node_count            = 1
  node_labels           = { stage = var.updated ? "two" : "one" }

  upgrade_settings {
    max_surge = "1"
  }
}
