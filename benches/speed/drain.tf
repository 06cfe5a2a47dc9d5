variable "pools" {
  description = "Each pool's number of nodes."
  type        = map(number)
}

provider "azurerm" {
  features {}
  forecast = false

  rotation {}
}

resource "azurerm_kubernetes_cluster" "main" {
  name                = "bench"
  location            = "westeurope"
  resource_group_name = "bench"
  dns_prefix          = "bench"

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = 1
  }

  # The default range has room for 256 nodes.
  network_profile {
    network_plugin      = "azure"
    network_plugin_mode = "overlay"
    pod_cidr            = "10.224.0.0/12"
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "this" {
  for_each = var.pools

  name                  = each.key
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D4s_v5"
  node_count            = each.value
  node_labels           = { role = "web" }
}
