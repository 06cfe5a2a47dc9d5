# Each pool omits all that the cloud can fill in.

variable "replaced" { default = "" }
variable "max_pods" {
  type    = number
  default = null
}

resource "azurerm_kubernetes_cluster" "main" {
  name                = "main"
  dns_prefix          = "main"
  location            = "westeurope"
  resource_group_name = "shop"

  default_node_pool {
    name        = "system"
    vm_size     = "Standard_D2s_v5"
    node_count  = 1
    node_labels = { pool = "system" }

    only_critical_addons_enabled = var.replaced == "critical"
    fips_enabled                 = var.replaced == "fips"

    upgrade_settings {
      max_surge = "10%"
    }
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "terraform_data" "image" {
  input = var.replaced == "triggered"
}

resource "terraform_data" "suffix" {
  input = var.replaced == "created_first" ? "b" : "a"
}

resource "azurerm_kubernetes_cluster_node_pool" "deleted_first" {
  name                  = var.replaced == "deleted_first" ? "other" : "first"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D4s_v5"
  node_count            = 1
  node_labels           = { pool = "deleted_first" }

  upgrade_settings {
    max_surge = "10%"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "created_first" {
  name                  = "work${terraform_data.suffix.output}"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D4s_v5"
  node_count            = 1
  max_pods              = var.max_pods
  gpu_driver            = var.replaced == "same_name" ? "None" : null
  node_labels           = { pool = "created_first" }

  upgrade_settings {
    max_surge = "10%"
  }

  lifecycle {
    create_before_destroy = true
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "triggered" {
  name                  = "triggered"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D4s_v5"
  auto_scaling_enabled  = true
  min_count             = 1
  max_count             = 3
  node_labels           = { pool = "triggered" }

  upgrade_settings {
    max_surge = "10%"
  }

  lifecycle {
    replace_triggered_by = [terraform_data.image]
  }
}
