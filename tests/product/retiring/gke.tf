provider "google" {
  poll_interval = "100ms"

  dynamic "rotation" {
    for_each = var.defaults[*]
    content {
      allow_stranded = lookup(rotation.value, "allow_stranded", null)
      drain_timeout  = lookup(rotation.value, "drain_timeout", null)
      force          = lookup(rotation.value, "force", null)
      soak           = lookup(rotation.value, "soak", null)
      strategy       = lookup(rotation.value, "strategy", null)
    }
  }
}

resource "google_container_cluster" "main" {
  name                = "main"
  location            = "us-central1-a"
  initial_node_count  = 1
  deletion_protection = false
}

resource "google_container_node_pool" "this" {
  for_each = toset(var.pools)

  name               = each.key
  cluster            = google_container_cluster.main.id
  initial_node_count = 2
  max_pods_per_node  = var.pods

  autoscaling {
    min_node_count = 1
    max_node_count = 5
  }

  node_config {
    machine_type = "e2-standard-${var.cpus}"
    labels       = { role = "web", generation = var.pods }

    dynamic "taint" {
      for_each = var.taints
      content {
        key    = taint.value
        value  = "true"
        effect = "NO_SCHEDULE"
      }
    }
  }

  temporary_name_for_rotation = var.temporary

  dynamic "rotation" {
    for_each = var.rotation[*]
    content {
      allow_stranded = lookup(rotation.value, "allow_stranded", null)
      drain_timeout  = lookup(rotation.value, "drain_timeout", null)
      force          = lookup(rotation.value, "force", null)
      soak           = lookup(rotation.value, "soak", null)
      strategy       = lookup(rotation.value, "strategy", null)
    }
  }

  timeouts {
    update = var.update_timeout
  }
}
