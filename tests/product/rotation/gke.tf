resource "google_container_cluster" "main" {
  name                = "main"
  location            = "us-central1-a"
  initial_node_count  = 1
  deletion_protection = false
}

resource "google_container_node_pool" "web" {
  count = var.pools

  name               = "web"
  cluster            = google_container_cluster.main.id
  initial_node_count = 2
  max_pods_per_node  = var.pods

  autoscaling {
    min_node_count = 1
    max_node_count = 5
  }

  node_config {
    labels = { role = "web" }
  }

  temporary_name_for_rotation = var.temporary

  rotation {
    strategy       = var.strategy
    drain_timeout  = var.drain_timeout
    force          = var.force
    allow_stranded = var.allow_stranded
  }
}
