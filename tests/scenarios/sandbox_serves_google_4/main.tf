variable "updated" {
  type    = bool
  default = false
}

data "google_project" "this" {}

resource "google_container_cluster" "main" {
  name                     = "main"
  project                  = data.google_project.this.project_id
  location                 = "europe-west4"
  initial_node_count       = 1
  remove_default_node_pool = true
  resource_labels          = { stage = var.updated ? "two" : "one" }
}

resource "google_container_node_pool" "work" {
  name       = "work"
  cluster    = google_container_cluster.main.id
  node_count = var.updated ? 2 : 1

  node_config {
    tags = [var.updated ? "two" : "one"]
  }

  # This release tries to remove what GKE adds, with empty requests that GKE refuses.
  lifecycle {
    ignore_changes = [node_config[0].kubelet_config, node_config[0].resource_labels]
  }
}
