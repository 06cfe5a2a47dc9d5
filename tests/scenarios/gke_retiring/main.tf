variable "pools" {
  description = "Each pool's pods per node, whose change rotates it."
  type        = map(number)
}

variable "account" { default = "old" }

provider "google" {
  poll_interval = "100ms"
  forecast      = false
}

resource "google_container_cluster" "main" {
  name                     = "main"
  location                 = "us-central1"
  node_locations           = ["us-central1-a", "us-central1-b", "us-central1-c"]
  initial_node_count       = 1
  remove_default_node_pool = true
}

resource "google_service_account" "nodes" {
  account_id = "nodes-${var.account}"
}

resource "google_container_node_pool" "this" {
  for_each = var.pools

  name               = each.key
  cluster            = google_container_cluster.main.id
  initial_node_count = each.key == "flex" ? 0 : 1
  max_pods_per_node  = each.value

  autoscaling {
    total_min_node_count = 0
    total_max_node_count = 12
  }

  node_config {
    service_account = google_service_account.nodes.email
    flex_start      = each.key == "flex" ? true : null
  }

  dynamic "network_config" {
    for_each = each.key == "ranged" ? ["ranged-pods"] : []
    content {
      create_pod_range    = true
      pod_range           = network_config.value
      pod_ipv4_cidr_block = "10.64.0.0/16"
    }
  }
}
