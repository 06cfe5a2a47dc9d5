# Node auto-provisioning, the defaults for new pools, and Autopilot.

variable "updated" {
  type = bool
}

resource "google_container_cluster" "surge" {
  name                = "surge"
  location            = "europe-west4"
  deletion_protection = false
  initial_node_count  = 1
  cluster_autoscaling {
    enabled                       = true
    autoscaling_profile           = var.updated ? "OPTIMIZE_UTILIZATION" : "BALANCED"
    auto_provisioning_locations   = var.updated ? ["europe-west4-a", "europe-west4-b"] : ["europe-west4-a"]
    default_compute_class_enabled = var.updated ? true : false
    resource_limits {
      resource_type = "cpu"
      minimum       = var.updated ? 2 : 1
      maximum       = var.updated ? 32 : 16
    }
    resource_limits {
      resource_type = "memory"
      maximum       = var.updated ? 128 : 64
    }
    auto_provisioning_defaults {
      boot_disk_kms_key = "projects/poolwright-sandbox/locations/europe-west4/keyRings/ring/cryptoKeys/disk"
      disk_size         = var.updated ? 80 : 50
      disk_type         = var.updated ? "pd-ssd" : "pd-balanced"
      image_type        = var.updated ? "UBUNTU_CONTAINERD" : "COS_CONTAINERD"
      min_cpu_platform  = var.updated ? "Intel Ice Lake" : "Intel Skylake"
      oauth_scopes      = var.updated ? ["https://www.googleapis.com/auth/monitoring.write", "https://www.googleapis.com/auth/cloud-platform"] : ["https://www.googleapis.com/auth/monitoring.write"]
      service_account   = var.updated ? "nodes@poolwright-sandbox.iam.gserviceaccount.com" : "default"
      management {
        auto_repair  = var.updated ? false : true
        auto_upgrade = true
      }
      shielded_instance_config {
        enable_secure_boot          = var.updated ? true : false
        enable_integrity_monitoring = var.updated ? false : true
      }
      upgrade_settings {
        strategy        = "SURGE"
        max_surge       = var.updated ? 2 : 1
        max_unavailable = var.updated ? 1 : 0
      }
    }
  }
  node_pool_auto_config {
    resource_manager_tags = var.updated ? { "tagKeys/1" = "tagValues/2" } : { "tagKeys/1" = "tagValues/1" }
    network_tags {
      tags = var.updated ? ["b", "c"] : ["a"]
    }
    node_kubelet_config {
      insecure_kubelet_readonly_port_enabled = var.updated ? "FALSE" : "TRUE"
    }
    linux_node_config {
      cgroup_mode = "CGROUP_MODE_V2"
      node_kernel_module_loading {
        policy = var.updated ? "DO_NOT_ENFORCE_SIGNED_MODULES" : "ENFORCE_SIGNED_MODULES"
      }
    }
  }
  node_pool_defaults {
    node_config_defaults {
      insecure_kubelet_readonly_port_enabled = var.updated ? "FALSE" : "TRUE"
      logging_variant                        = var.updated ? "MAX_THROUGHPUT" : "DEFAULT"
      gcfs_config {
        enabled = var.updated ? true : false
      }
      containerd_config {
        writable_cgroups {
          enabled = var.updated ? false : true
        }
        private_registry_access_config {
          enabled = true
          certificate_authority_domain_config {
            fqdns = var.updated ? ["a.example.com", "b.example.com"] : ["a.example.com"]
            gcp_secret_manager_certificate_config {
              secret_uri = var.updated ? "projects/poolwright-sandbox/secrets/ca/versions/2" : "projects/poolwright-sandbox/secrets/ca/versions/1"
            }
          }
        }
        registry_hosts {
          server = var.updated ? "b.example.com" : "a.example.com"
          hosts {
            host          = var.updated ? "https://b.example.com" : "https://a.example.com"
            capabilities  = var.updated ? ["HOST_CAPABILITY_PULL", "HOST_CAPABILITY_RESOLVE"] : ["HOST_CAPABILITY_PULL"]
            override_path = var.updated ? false : true
            dial_timeout  = var.updated ? "15s" : "10s"
            header {
              key   = "X-Team"
              value = var.updated ? ["a", "b"] : ["a"]
            }
            ca {
              gcp_secret_manager_secret_uri = var.updated ? "projects/poolwright-sandbox/secrets/ca/versions/2" : "projects/poolwright-sandbox/secrets/ca/versions/1"
            }
            client {
              cert {
                gcp_secret_manager_secret_uri = var.updated ? "projects/poolwright-sandbox/secrets/cert/versions/2" : "projects/poolwright-sandbox/secrets/cert/versions/1"
              }
              key {
                gcp_secret_manager_secret_uri = var.updated ? "projects/poolwright-sandbox/secrets/key/versions/2" : "projects/poolwright-sandbox/secrets/key/versions/1"
              }
            }
          }
        }
      }
    }
  }
}

resource "google_container_cluster" "count" {
  name                = "count"
  location            = "europe-west4"
  deletion_protection = false
  initial_node_count  = 1
  cluster_autoscaling {
    enabled = true
    resource_limits {
      resource_type = "cpu"
      maximum       = 16
    }
    resource_limits {
      resource_type = "memory"
      maximum       = 64
    }
    auto_provisioning_defaults {
      upgrade_settings {
        strategy = "BLUE_GREEN"
        blue_green_settings {
          node_pool_soak_duration = var.updated ? "900s" : "600s"
          standard_rollout_policy {
            batch_node_count    = var.updated ? 2 : 1
            batch_soak_duration = var.updated ? "90s" : "60s"
          }
        }
      }
    }
  }
}

resource "google_container_cluster" "share" {
  name                = "share"
  location            = "europe-west4"
  deletion_protection = false
  initial_node_count  = 1
  cluster_autoscaling {
    enabled = true
    resource_limits {
      resource_type = "cpu"
      maximum       = 16
    }
    resource_limits {
      resource_type = "memory"
      maximum       = 64
    }
    auto_provisioning_defaults {
      upgrade_settings {
        strategy = "BLUE_GREEN"
        blue_green_settings {
          node_pool_soak_duration = var.updated ? "900s" : "600s"
          standard_rollout_policy {
            batch_percentage    = var.updated ? 0.5 : 0.25
            batch_soak_duration = var.updated ? "90s" : "60s"
          }
        }
      }
    }
  }
}

resource "google_container_cluster" "autopilot" {
  name                           = "autopilot"
  location                       = "europe-west4"
  deletion_protection            = false
  enable_autopilot               = true
  allow_net_admin                = var.updated ? true : false
  autopilot_privileged_admission = var.updated ? ["gke://*", "gs://allowlists/*"] : ["gs://allowlists/*"]
  autopilot_cluster_policy_config {
    no_standard_node_pools  = var.updated ? true : false
    no_system_impersonation = var.updated ? false : true
    no_system_mutation      = var.updated ? true : false
    no_unsafe_webhooks      = var.updated ? false : true
  }
}
