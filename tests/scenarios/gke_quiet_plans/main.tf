variable "labels" {
  type    = map(string)
  default = null
}

variable "tags" {
  type    = list(string)
  default = []
}

variable "driver" {
  default = "DEFAULT"
}

data "google_project" "current" {}

resource "google_service_account" "nodes" {
  account_id   = "pool-nodes"
  display_name = "Nodes ${length(var.tags)}"
  disabled     = length(var.tags) > 0
}

data "google_service_account" "nodes" {
  account_id = google_service_account.nodes.unique_id == "" ? "" : "pool-nodes"
}

resource "google_container_cluster" "main" {
  name                     = "main"
  location                 = "us-central1"
  project                  = data.google_project.current.project_id
  initial_node_count       = 1
  remove_default_node_pool = true
  deletion_protection      = false
  resource_labels          = var.labels
  node_config {
    machine_type = "e2-small"
  }
}

resource "google_container_node_pool" "as_written" {
  for_each           = { by-name = google_container_cluster.main.name, by-id = google_container_cluster.main.id }
  name               = each.key
  cluster            = each.value
  location           = "us-central1"
  initial_node_count = 1
  node_locations     = []
  node_config {
    labels          = {}
    disk_size_gb    = 10
    service_account = google_service_account.nodes.email
    oauth_scopes    = ["cloud-platform"]
    guest_accelerator {
      type  = "nvidia-tesla-t4"
      count = 0
    }
  }
  lifecycle {
    ignore_changes = [node_config[0].taint, initial_node_count]
  }
}

resource "google_container_node_pool" "sized" {
  for_each           = toset(["scaled", "started", "fixed"])
  name               = each.key
  cluster            = google_container_cluster.main.id
  node_locations     = ["us-central1-a"]
  node_count         = each.key == "started" ? null : 1
  initial_node_count = each.key == "started" ? 1 : null
  dynamic "autoscaling" {
    for_each = each.key == "scaled" ? [1] : []
    content {
      min_node_count = 0
      max_node_count = 9
    }
  }
  node_config {
    tags = var.tags
  }
}

resource "google_container_node_pool" "gpu" {
  name_prefix = "gpu-"
  cluster     = google_container_cluster.main.id
  node_config {
    machine_type    = "n1-standard-4"
    labels          = var.labels == null ? {} : var.labels
    resource_labels = var.labels
    guest_accelerator {
      type  = "nvidia-tesla-t4"
      count = 1
      gpu_driver_installation_config {
        gpu_driver_version = var.driver
      }
    }
  }
}

output "read" {
  value = {
    project   = data.google_project.current.number
    member    = data.google_service_account.nodes.member
    endpoint  = google_container_cluster.main.endpoint
    authority = google_container_cluster.main.master_auth[0].cluster_ca_certificate
    private   = google_container_cluster.main.private_cluster_config[0].enable_private_nodes
    taints    = length(google_container_node_pool.gpu.node_config[0].taint)
  }
}
