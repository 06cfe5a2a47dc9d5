variable "taints" {
  type    = list(string)
  default = ["team"]
}

resource "google_container_cluster" "main" {
  name                     = "main"
  location                 = "us-central1-a"
  initial_node_count       = 1
  remove_default_node_pool = true
  resource_labels          = { team = "ml" }
}

resource "google_container_node_pool" "base" {
  name       = "base"
  cluster    = google_container_cluster.main.name
  location   = "us-central1-a"
  node_count = 1
}

resource "google_container_node_pool" "gpu" {
  name       = "gpu"
  cluster    = google_container_cluster.main.id
  depends_on = [google_container_node_pool.base]
  autoscaling {
    min_node_count = 0
    max_node_count = 3
  }
  node_config {
    machine_type = "n1-standard-4"
    oauth_scopes = ["cloud-platform"]
    labels       = { team = "ml" }
    guest_accelerator {
      type  = "nvidia-tesla-t4"
      count = 1
    }
  }
}

resource "google_container_node_pool" "tainted" {
  name       = "tainted"
  cluster    = google_container_cluster.main.id
  depends_on = [google_container_node_pool.gpu]
  node_config {
    dynamic "taint" {
      for_each = var.taints
      content {
        key    = taint.value
        value  = "yes"
        effect = "NO_SCHEDULE"
      }
    }
  }
}
