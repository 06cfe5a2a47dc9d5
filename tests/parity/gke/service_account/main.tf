# Every argument of a service account.

variable "updated" {
  type = bool
}

resource "google_service_account" "nodes" {
  project                      = "poolwright-sandbox"
  account_id                   = "cluster-nodes"
  display_name                 = var.updated ? "Cluster nodes" : "Nodes"
  description                  = var.updated ? "Runs every node" : "Runs nodes"
  create_ignore_already_exists = true
  deletion_policy              = var.updated ? "ABANDON" : "DELETE"
}

resource "google_service_account" "retired" {
  account_id = "retired"
  disabled   = var.updated ? true : false
}
