resource "azurerm_kubernetes_cluster_node_pool" "work" {
  name                  = "work"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  node_count            = 1
  node_taints           = ["gpu=yes:NoSchedule"]

  upgrade_settings {
    max_surge = "10%"
  }
}
