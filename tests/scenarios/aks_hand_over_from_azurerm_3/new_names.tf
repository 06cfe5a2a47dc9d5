variable "team" {
  default = "a"
}

resource "azurerm_kubernetes_cluster" "main" {
  name                      = "shop"
  resource_group_name       = "shop"
  location                  = "West Europe"
  dns_prefix                = "shop"
  automatic_upgrade_channel = "patch"
  tags                      = { team = var.team }

  api_server_access_profile {
    authorized_ip_ranges = ["192.0.2.0/24"]
  }

  default_node_pool {
    name                 = "system"
    vm_size              = "Standard_D2s_v5"
    auto_scaling_enabled = true
    min_count            = 1
    max_count            = 3
  }

  auto_scaler_profile {
    expander = "least-waste"
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "spot" {
  name                   = "spot"
  kubernetes_cluster_id  = azurerm_kubernetes_cluster.main.id
  vm_size                = "Standard_D4s_v5"
  priority               = "Spot"
  node_count             = 1
  node_public_ip_enabled = true

  kubelet_config {
    container_log_max_files = 5
  }
}
