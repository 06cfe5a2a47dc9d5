resource "google_container_node_pool" "gpu" {
  name       = "gpu"
  cluster    = google_container_node_pool.base.cluster
  node_count = 1
  depends_on = [google_container_node_pool.base]
  node_config {
    machine_type = "n1-standard-4"
    guest_accelerator {
      type  = "nvidia-tesla-t4"
      count = 1
    }
    dynamic "taint" {
      for_each = var.taints == null ? [] : var.taints
      content {
        key    = taint.value.key
        value  = taint.value.value
        effect = taint.value.effect
      }
    }
  }
}
