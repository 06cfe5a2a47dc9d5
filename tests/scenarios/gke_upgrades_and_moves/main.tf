variable "later" {
  default = false
}

variable "moved" {
  default = false
}

# The provider's project is not known until this exists.
resource "terraform_data" "project" {
  input = "poolwright-sandbox"
}

provider "google" {
  project  = terraform_data.project.output
  forecast = false
}

resource "google_container_cluster" "main" {
  name                     = "main"
  location                 = "us-central1-a"
  node_locations           = [var.later ? "us-central1-c" : "us-central1-b"]
  min_master_version       = var.later ? "1.34" : "1.33"
  initial_node_count       = 1
  remove_default_node_pool = var.later
  deletion_protection      = false
}

resource "google_container_cluster" "namesake" {
  count               = var.later ? 1 : 0
  name                = "main"
  location            = "us-central1-b"
  initial_node_count  = 1
  deletion_protection = false
}

resource "google_container_node_pool" "work" {
  name     = "work"
  cluster  = var.moved ? google_container_cluster.namesake[0].id : google_container_cluster.main.name
  location = var.moved ? null : "us-central1-a"
  version  = var.later && !var.moved ? "1.34" : "1.33"
}
