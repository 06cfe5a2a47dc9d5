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
    name                 = var.pools[0]
    vm_size              = "Standard_D2s_v3"
    max_pods             = var.pods
    node_labels          = { role = "web" }
    auto_scaling_enabled = true
    node_count           = 2
    min_count            = 1
    max_count            = 5
  }

  identity {
    type = "SystemAssigned"
  }
}
