variable "side" { default = "blue" }
variable "size" { default = "Standard_D2s_v5" }

locals {
  versions = { blue = "1.31", green = "1.33" }
}

resource "azurerm_kubernetes_cluster" "main" {
  for_each = local.versions

  name                = each.key
  resource_group_name = "shop"
  location            = "West Europe"
  dns_prefix          = each.key
  kubernetes_version  = each.value

  default_node_pool {
    name       = "system"
    vm_size    = var.size
    node_count = 1

    temporary_name_for_rotation = each.key == "blue" ? "spare" : null
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "work" {
  name                  = "work"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main[var.side].id
  vm_size               = var.size
  orchestrator_version  = local.versions[var.side]
}
