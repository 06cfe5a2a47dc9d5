variable "taints" {
  type    = list(object({ key = string, value = string, effect = string }))
  default = null
}

resource "google_container_cluster" "main" {
  name                     = "main"
  location                 = "us-central1-a"
  initial_node_count       = 1
  remove_default_node_pool = true
  deletion_protection      = false
}

resource "google_container_cluster" "plain" {
  name                = "plain"
  location            = "us-central1-a"
  initial_node_count  = 1
  deletion_protection = false
  node_config {
    taint = var.taints
  }
}

# GKE taints a GPU pool only where another pool has no GPUs.
resource "google_container_node_pool" "base" {
  name    = "base"
  cluster = google_container_cluster.main.id
}
