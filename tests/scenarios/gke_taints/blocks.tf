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
    taint {
      key    = "team"
      value  = "ml"
      effect = "NO_EXECUTE"
    }
    taint {
      key    = "team"
      value  = "ml"
      effect = "NO_SCHEDULE"
    }
  }
}
