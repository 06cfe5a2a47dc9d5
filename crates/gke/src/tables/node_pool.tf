resource "google_container_node_pool" "batch" {
  provider = gke
  name     = "batch"
  cluster  = google_container_cluster.shop.id

  autoscaling {
    min_node_count = 0
    max_node_count = 10
  }

  node_config {
    machine_type = "e2-standard-4"

    # Taints can be written in three ways, which give the same pool. Use one of them.
    taint {
      key    = "dedicated"
      value  = "batch"
      effect = "NO_SCHEDULE"
    }

    # taint = [{ key = "dedicated", value = "batch", effect = "NO_SCHEDULE" }]

    # dynamic "taint" {
    #   for_each = var.taints
    #   content {
    #     key    = taint.value.key
    #     value  = taint.value.value
    #     effect = taint.value.effect
    #   }
    # }
  }
}
