variable "cured" { type = bool }

resource "azurerm_kubernetes_cluster" "main" {
  name                = "main"
  resource_group_name = "back"
  location            = "westeurope"
  dns_prefix          = "main"

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D4s_v5"
    node_count = 1
    upgrade_settings { max_surge = "10%" }
  }

  identity { type = "SystemAssigned" }
}

resource "azurerm_kubernetes_cluster_node_pool" "spot" {
  name                  = "spot"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D4s_v5"
  node_count            = 1
  priority              = "Spot"
  eviction_policy       = var.cured ? "Delete" : null
  node_taints           = var.cured ? ["kubernetes.azure.com/scalesetpriority=spot:NoSchedule"] : null
  node_labels           = var.cured ? { "kubernetes.azure.com/scalesetpriority" = "spot" } : null
}

resource "azurerm_kubernetes_cluster_node_pool" "plain" {
  name                  = "plain"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D4s_v5"
  node_count            = 1

  dynamic "upgrade_settings" {
    for_each = var.cured ? [1] : []
    content { max_surge = "10%" }
  }
}

resource "google_container_cluster" "main" {
  name                     = "main"
  location                 = "europe-west1-b"
  initial_node_count       = 1
  remove_default_node_pool = true
}

resource "google_container_node_pool" "resized" {
  name               = "resized"
  cluster            = google_container_cluster.main.id
  initial_node_count = 1
}
