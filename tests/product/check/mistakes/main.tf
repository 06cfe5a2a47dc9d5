# Upstream plans all of this without a word, and the clouds refuse it.

variable "team" {
  default   = "hush-hush"
  sensitive = true
}

resource "terraform_data" "later" {
  input = 9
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

  network_profile {
    network_plugin = "kubenet"
  }
}

module "pools" {
  source     = "./pools"
  cluster_id = azurerm_kubernetes_cluster.main.id
  system_taints = {
    "fine"           = "CriticalAddonsOnly=true:NoSchedule"
    "@all `a` <b>.x" = "team=${var.team}:NoSchedule"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "windows" {
  name                  = "windows"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D2s_v5"
  os_type               = "Windows"
}

resource "google_container_cluster" "main" {
  name               = "main"
  location           = "europe-west4-a"
  initial_node_count = 1
  datapath_provider  = "ADVANCED_DATAPATH"

  network_policy {
    enabled = true
  }
}

resource "google_container_node_pool" "scaled" {
  for_each = { known = 4, unknown = terraform_data.later.output }

  name    = each.key
  cluster = google_container_cluster.main.id

  autoscaling {
    min_node_count = each.value
    max_node_count = 3
  }
}

resource "google_container_node_pool" "tainted" {
  name    = "tainted"
  cluster = google_container_cluster.main.id

  node_config {
    taint {
      key    = "my key"
      value  = "work"
      effect = "NO_SCHEDULE"
    }
  }
}
