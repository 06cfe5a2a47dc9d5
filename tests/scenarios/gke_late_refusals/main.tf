variable "minimum" {
  default = 1
}

variable "network_policy" {
  default = false
}

variable "taint_key" {
  default = "dedicated"
}

resource "google_container_cluster" "main" {
  name                = "main"
  location            = "europe-west4-a"
  initial_node_count  = 1
  datapath_provider   = "ADVANCED_DATAPATH"
  deletion_protection = false

  network_policy {
    enabled = var.network_policy
  }
}

resource "google_container_node_pool" "work" {
  name     = "work"
  cluster  = "main"
  location = "europe-west4-a"

  autoscaling {
    min_node_count = var.minimum
    max_node_count = 3
  }

  node_config {
    taint {
      key    = var.taint_key
      value  = "work"
      effect = "NO_SCHEDULE"
    }
  }
}
