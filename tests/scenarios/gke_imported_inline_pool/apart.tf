resource "google_container_node_pool" "apart" {
  name    = "apart"
  cluster = google_container_cluster.main.id

  lifecycle {
    prevent_destroy = true
  }
}
