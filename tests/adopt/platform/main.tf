variable "team" { type = string }

# Stays with upstream, which must still be inherited once the call has a `providers` map.
data "google_project" "this" {}

resource "google_container_cluster" "main" {
  name                     = "main"
  description              = "In ${data.google_project.this.project_id}"
  location                 = "europe-west1-b"
  initial_node_count       = 1
  remove_default_node_pool = true
}

module "pool" {
  source  = "./pool"
  cluster = google_container_cluster.main.name
  team    = var.team
}
