variable "pools" {
  type    = set(string)
  default = []
}

variable "protected" {
  default = true
}

variable "policy" {
  default = "DELETE"
}

resource "google_container_cluster" "main" {
  name                     = "main"
  location                 = "us-central1-a"
  initial_node_count       = 1
  remove_default_node_pool = true
  deletion_protection      = var.protected
}

resource "google_container_node_pool" "each" {
  for_each        = var.pools
  name            = each.key
  cluster         = google_container_cluster.main.id
  deletion_policy = var.policy
}
