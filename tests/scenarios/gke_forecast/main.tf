variable "effect" {
  default = "PREFER_NO_SCHEDULE"
}

variable "forecast" {
  default = true
}

variable "zones" {
  default = ["us-central1-b"]
}

provider "google" {
  forecast = var.forecast
}

resource "google_container_cluster" "main" {
  name                = "main"
  location            = "us-central1-a"
  node_locations      = var.zones
  initial_node_count  = 1
  deletion_protection = false
}

resource "google_container_node_pool" "batch" {
  name    = "batch"
  cluster = google_container_cluster.main.id
  node_config {
    labels = { disk = "ssd" }
    taint  = [{ key = "batch", value = "yes", effect = var.effect }]
  }
}
