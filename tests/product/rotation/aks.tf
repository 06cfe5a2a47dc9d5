resource "azurerm_resource_group" "main" {
  name     = "rotation"
  location = "westeurope"
}

resource "azurerm_kubernetes_cluster" "main" {
  name                = "main"
  location            = azurerm_resource_group.main.location
  resource_group_name = azurerm_resource_group.main.name
  dns_prefix          = "main"

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v3"
    node_count = 1
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "web" {
  count = var.pools

  name                  = "web"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D2s_v3"
  max_pods              = var.pods
  node_labels           = { role = "web" }
  auto_scaling_enabled  = true
  node_count            = 2
  min_count             = 1
  max_count             = 5

  temporary_name_for_rotation = var.temporary

  rotation {
    strategy       = var.strategy
    drain_timeout  = var.drain_timeout
    force          = var.force
    allow_stranded = var.allow_stranded
  }
}
