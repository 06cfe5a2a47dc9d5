resource "google_container_cluster" "main" {
  name     = "main"
  location = "us-central1-a"

  node_pool {
    name       = "inline"
    node_count = 1
  }
}
