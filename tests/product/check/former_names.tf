resource "azurerm_kubernetes_cluster_node_pool" "scaled" {
  name                  = "scaled"
  kubernetes_cluster_id = "/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/c"
  vm_size               = "Standard_D2s_v5"
  enable_auto_scaling   = true
  min_count             = 4
  max_count             = 3
}

resource "azurerm_kubernetes_cluster_node_pool" "spot" {
  name                  = "spot"
  kubernetes_cluster_id = azurerm_kubernetes_cluster_node_pool.scaled.kubernetes_cluster_id
  vm_size               = "Standard_D2s_v5"
  priority              = "Spot"

  upgrade_settings {
    max_surge = "1"
  }
}
