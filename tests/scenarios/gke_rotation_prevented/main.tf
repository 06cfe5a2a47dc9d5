variable "pods" {
  default = 110
}

resource "google_container_cluster" "main" {
  name                = "main"
  location            = "us-central1-a"
  initial_node_count  = 1
  deletion_protection = false
}

resource "google_container_node_pool" "work" {
  name              = "work"
  cluster           = google_container_cluster.main.id
  node_count        = 1
  max_pods_per_node = var.pods
  deletion_policy   = "PREVENT"
}
