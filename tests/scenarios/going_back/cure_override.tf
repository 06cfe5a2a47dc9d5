resource "google_container_node_pool" "resized" {
  lifecycle {
    ignore_changes = [initial_node_count]
  }
}
