variable "later" {
  default = false
}

resource "azurerm_resource_group" "main" {
  name     = "shop"
  location = "West Europe"
}

resource "azurerm_kubernetes_cluster" "main" {
  name                = "shop"
  resource_group_name = azurerm_resource_group.main.name
  location            = azurerm_resource_group.main.location
  dns_prefix          = "shop"

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = 1
  }

  identity {
    type = "SystemAssigned"
  }

  api_server_access_profile {
    authorized_ip_ranges = ["203.0.113.7"]
  }

  azure_active_directory_role_based_access_control {
    azure_rbac_enabled = var.later
  }

  maintenance_window_node_os {
    frequency  = "Daily"
    interval   = 1
    duration   = var.later ? 5 : 4
    start_time = "03:00"
    start_date = "2020-01-01T00:00:00Z"
  }
}

resource "azurerm_kubernetes_cluster" "former" {
  name                = "former"
  resource_group_name = azurerm_resource_group.main.name
  location            = azurerm_resource_group.main.location
  dns_prefix          = "former"

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = 1
  }

  identity {
    type = "SystemAssigned"
  }

  dynamic "role_based_access_control" {
    for_each = var.later ? [] : [true]
    content {
      enabled = true
    }
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "gpu" {
  name                  = "gpu"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_NC6s_v3"
  gpu_driver            = var.later ? null : "Install"
  spot_max_price        = 0
  eviction_policy       = var.later ? "Delete" : null

  kubelet_config {
    pod_max_pid             = 1000
    cpu_manager_policy      = var.later ? "none" : null
    image_gc_high_threshold = var.later ? null : 85
  }

  upgrade_settings {
    max_surge       = var.later ? null : "0"
    max_unavailable = "1"
  }
}
