variable "later" {
  default = false
}

provider "google" {
  forecast = false
}

resource "google_container_cluster" "main" {
  name                = "main"
  location            = "us-central1"
  node_locations      = var.later ? ["us-central1-a", "us-central1-b", "us-central1-c"] : ["us-central1-a", "us-central1-b"]
  initial_node_count  = 1
  deletion_protection = false
  datapath_provider   = var.later ? "LEGACY_DATAPATH" : null

  control_plane_endpoints_config {
    ip_endpoints_config {
      enabled = var.later ? null : true
    }
  }
}

resource "google_container_node_pool" "prefixed" {
  name_prefix    = var.later ? null : "work-"
  cluster        = google_container_cluster.main.id
  node_locations = var.later ? ["us-central1-b"] : ["us-central1-a"]

  upgrade_settings {
    strategy = "BLUE_GREEN"
    blue_green_settings {
      standard_rollout_policy {
        batch_percentage = var.later ? null : 0.5
        batch_node_count = var.later ? 2 : null
      }
    }
  }
}

resource "google_container_node_pool" "rotated" {
  name    = "rotated"
  cluster = google_container_cluster.main.id

  management {
    auto_repair  = false
    auto_upgrade = false
  }

  node_config {
    machine_type = "n1-standard-4"
    guest_accelerator {
      type  = "nvidia-tesla-t4"
      count = var.later ? 0 : 1
    }
    shielded_instance_config {
      enable_integrity_monitoring = false
    }
  }
}
