variable "tainted" {
  type    = list(string)
  default = []
}

resource "google_container_cluster" "main" {
  for_each = toset(["blue", "green"])

  name                = each.key
  location            = "us-central1-a"
  initial_node_count  = 1
  deletion_protection = false
}

resource "google_container_node_pool" "ssd" {
  for_each = { blue-a = "blue", blue-b = "blue", green-a = "green" }

  name       = split("-", each.key)[1]
  cluster    = google_container_cluster.main[each.value].id
  node_count = 1

  node_config {
    labels = { disk = "ssd" }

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
