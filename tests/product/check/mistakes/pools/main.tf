variable "cluster_id" {}
variable "system_taints" {}

resource "azurerm_kubernetes_cluster_node_pool" "system" {
  for_each = var.system_taints

  name                  = "system${length(each.key)}"
  kubernetes_cluster_id = var.cluster_id
  vm_size               = "Standard_D2s_v5"
  node_count            = 1
  mode                  = "System"
  node_taints           = [each.value]
}
