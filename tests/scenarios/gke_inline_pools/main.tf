variable "pools" {
  type = map(object({ disk = number, spot = bool }))
}

variable "preemptible" {
  default = false
}

variable "labels" {
  default = { env = "test" }
}

provider "google" {
  default_labels = var.labels
  forecast       = false
}

resource "google_container_cluster" "inline" {
  name                = "inline"
  location            = "us-central1-a"
  deletion_protection = false
  dynamic "node_pool" {
    for_each = var.pools
    content {
      name       = node_pool.key
      node_count = 2
      node_config {
        disk_size_gb = node_pool.value.disk
        spot         = node_pool.value.spot
      }
    }
  }
}

resource "google_container_node_pool" "apart" {
  name    = "apart"
  cluster = google_container_cluster.inline.id
}

resource "google_container_cluster" "default" {
  for_each                 = { kept = false, removed = true }
  name                     = each.key
  location                 = "us-central1-a"
  initial_node_count       = 1
  remove_default_node_pool = each.value
  deletion_protection      = false
  node_config {
    preemptible = var.preemptible
  }
}
