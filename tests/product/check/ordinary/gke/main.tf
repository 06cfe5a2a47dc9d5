variable "network" {}

variable "pools" {
  type = map(object({ machine_type = optional(string), disk_size_gb = optional(number) }))
}

resource "google_service_account" "nodes" {
  account_id = "shop-nodes"
}

resource "google_container_cluster" "main" {
  name                     = "main"
  location                 = "europe-west4"
  network                  = var.network
  initial_node_count       = 1
  remove_default_node_pool = true

  dynamic "private_cluster_config" {
    for_each = [true]
    content {
      enable_private_nodes = private_cluster_config.value
    }
  }

  dynamic "ip_allocation_policy" {
    for_each = ["pods"]
    content {
      cluster_secondary_range_name = ip_allocation_policy.value
    }
  }
}

resource "google_container_node_pool" "main" {
  for_each = var.pools

  name    = each.key
  cluster = google_container_cluster.main.id

  dynamic "autoscaling" {
    for_each = [5]
    content {
      min_node_count = 1
      max_node_count = autoscaling.value
    }
  }

  dynamic "node_config" {
    for_each = [each.value]
    content {
      machine_type    = node_config.value.machine_type
      disk_size_gb    = node_config.value.disk_size_gb
      service_account = google_service_account.nodes.email
    }
  }
}

output "endpoint" {
  value = google_container_cluster.main.endpoint
}
