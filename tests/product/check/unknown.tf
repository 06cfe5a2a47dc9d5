# Each resource has a mistake, and beside it a value that is not known until apply.

variable "is_mended" {
  default = false
}

resource "terraform_data" "later" {
  input = { count = 2, range = "10.0.0.0/16" }
}

resource "azurerm_kubernetes_cluster" "main" {
  name                = "main"
  resource_group_name = "shop"
  location            = "West Europe"
  dns_prefix          = "main"

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = 1
  }

  identity {
    type = "SystemAssigned"
  }

  # One rule reads both ranges.
  dynamic "network_profile" {
    for_each = ["kubenet"]
    content {
      network_plugin = network_profile.value
      service_cidr   = terraform_data.later.output.range
      pod_cidr       = var.is_mended ? "10.244.0.0/16" : "172.30.0.0/16"
    }
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "system" {
  name                  = "core"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D2s_v5"
  mode                  = "System"
  node_taints           = var.is_mended ? [] : ["team=shop:NoSchedule"]
  auto_scaling_enabled  = true
  min_count             = terraform_data.later.output.count
  max_count             = 3
}

resource "google_container_node_pool" "scaled" {
  name     = "scaled"
  cluster  = "main"
  location = "europe-west4"

  autoscaling {
    min_node_count = terraform_data.later.output.count
    max_node_count = 3
  }

  upgrade_settings {
    max_surge       = var.is_mended ? 1 : 21
    max_unavailable = 0
  }
}

resource "google_container_node_pool" "disk" {
  name     = "disk"
  cluster  = "main"
  location = "europe-west4"

  node_config {
    disk_size_gb    = terraform_data.later.output.count
    resource_labels = { Team = "shop", size = terraform_data.later.output.count }

    boot_disk {
      size_gb = var.is_mended ? 50 : 12
    }
  }
}

# The plan shows this `dynamic` block just as it would show none, which would be a mistake.
resource "google_container_cluster" "meshed" {
  name               = "other"
  location           = "europe-west4"
  initial_node_count = 1

  mesh_certificates {
    enable_certificates = true
  }

  dynamic "workload_identity_config" {
    for_each = terraform_data.later.output.count > 1 ? ["shop.svc.id.goog"] : []
    content {
      workload_pool = workload_identity_config.value
    }
  }
}
