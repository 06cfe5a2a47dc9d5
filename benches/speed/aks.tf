variable "size" {
  type = number
}

variable "team" {
  default = "shop"
}

resource "azurerm_kubernetes_cluster" "main" {
  name                = "bench"
  dns_prefix          = "bench"
  location            = "westeurope"
  resource_group_name = "bench"

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = 1
    upgrade_settings {
      max_surge = "10%"
    }
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "pool" {
  count                 = var.size
  name                  = "pool${count.index}"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D2s_v5"
  node_count            = 1
  node_taints           = ["pool=${count.index}:NoSchedule"]
  tags                  = { team = var.team }

  upgrade_settings {
    max_surge = "10%"
  }
}
