resource "google_container_cluster" "shop" {
  provider = gke
  name     = "shop"
  location = "europe-west1-b"

  # GKE needs a first pool. This one is deleted again, so that every pool is a resource of its own.
  initial_node_count       = 1
  remove_default_node_pool = true

  # True by default. While it is, the cluster cannot be destroyed.
  deletion_protection = false

  release_channel {
    channel = "REGULAR"
  }
}
