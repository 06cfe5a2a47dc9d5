# `taint` takes a list of objects as well as blocks, and deleting it removes the taints in place.
#   tofu apply -var taints=null

terraform {
  required_providers {
    gke = { source = "terraform.local/poolwright/gke" }
  }
}

variable "taints" {
  type    = list(object({ key = string, value = string, effect = string }))
  default = [{ key = "dedicated", value = "batch", effect = "NO_SCHEDULE" }]
}

resource "google_container_cluster" "main" {
  provider                 = gke
  name                     = "taints"
  location                 = "europe-west1-b"
  initial_node_count       = 1
  remove_default_node_pool = true
  deletion_protection      = false
}

resource "google_container_node_pool" "batch" {
  provider   = gke
  name       = "batch"
  cluster    = google_container_cluster.main.id
  node_count = 1

  node_config {
    machine_type = "e2-standard-4"
    taint        = var.taints
  }
}
