variable "tainted" {
  type    = list(string)
  default = []
}
variable "driver" { default = "DEFAULT" }
variable "max_pods" { default = 30 }

resource "google_container_cluster" "main" {
  name                = "main"
  location            = "us-central1-a"
  initial_node_count  = 1
  deletion_protection = false
}

resource "google_container_node_pool" "ssd" {
  for_each = toset(["a", "b"])

  name              = each.key
  cluster           = google_container_cluster.main.id
  node_count        = 1
  max_pods_per_node = each.key == "b" ? var.max_pods : 30

  node_config {
    machine_type = "n1-standard-4"
    labels       = { disk = "ssd" }

    guest_accelerator {
      type  = "nvidia-tesla-t4"
      count = 1

      gpu_driver_installation_config {
        gpu_driver_version = each.key == "a" ? var.driver : "DEFAULT"
      }
    }

    dynamic "taint" {
      for_each = contains(var.tainted, each.key) ? [1] : []
      content {
        key    = "reserved"
        value  = "yes"
        effect = "NO_EXECUTE"
      }
    }
  }
}
