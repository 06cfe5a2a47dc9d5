variable "size" {
  type = number
}

resource "google_container_cluster" "main" {
  name                     = "bench"
  location                 = "europe-west1-b"
  initial_node_count       = 1
  remove_default_node_pool = true
}

resource "google_container_node_pool" "pool" {
  count      = var.size
  name       = "pool${count.index}"
  cluster    = google_container_cluster.main.id
  node_count = 1

  node_config {
    machine_type = "e2-standard-2"
    taint {
      key    = "pool"
      value  = count.index
      effect = "NO_SCHEDULE"
    }
  }
}
