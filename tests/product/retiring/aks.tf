provider "azurerm" {
  features {}

  dynamic "rotation" {
    for_each = var.defaults[*]
    content {
      allow_stranded = lookup(rotation.value, "allow_stranded", null)
      drain_timeout  = lookup(rotation.value, "drain_timeout", null)
      force          = lookup(rotation.value, "force", null)
      soak           = lookup(rotation.value, "soak", null)
      strategy       = lookup(rotation.value, "strategy", null)
    }
  }
}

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

resource "azurerm_kubernetes_cluster_node_pool" "this" {
  for_each = toset(var.pools)

  name                  = each.key
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D${var.cpus}s_v3"
  max_pods              = var.pods
  node_labels           = { role = "web", generation = var.pods }
  node_taints           = [for key in var.taints : "${key}=true:NoSchedule"]
  auto_scaling_enabled  = true
  node_count            = 2
  min_count             = 1
  max_count             = 5

  temporary_name_for_rotation = var.temporary

  dynamic "rotation" {
    for_each = var.rotation[*]
    content {
      allow_stranded = lookup(rotation.value, "allow_stranded", null)
      drain_timeout  = lookup(rotation.value, "drain_timeout", null)
      force          = lookup(rotation.value, "force", null)
      soak           = lookup(rotation.value, "soak", null)
      strategy       = lookup(rotation.value, "strategy", null)
    }
  }

  timeouts {
    update = var.update_timeout
  }
}
