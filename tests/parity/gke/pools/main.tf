# Every argument of a node pool.

variable "updated" {
  type = bool
}

resource "google_container_cluster" "main" {
  name                = "main"
  location            = "europe-west4"
  deletion_protection = false
  initial_node_count  = 1
  release_channel {
    channel = "UNSPECIFIED"
  }
  workload_identity_config {
    workload_pool = "poolwright-sandbox.svc.id.goog"
  }
}

resource "google_container_node_pool" "tuned" {
  cluster           = google_container_cluster.main.name
  project           = "poolwright-sandbox"
  location          = "europe-west4"
  deletion_policy   = var.updated ? "ABANDON" : "DELETE"
  name              = "tuned"
  node_count        = var.updated ? 2 : 1
  node_locations    = var.updated ? ["europe-west4-a", "europe-west4-b"] : ["europe-west4-a"]
  max_pods_per_node = 64
  version           = var.updated ? "1.35.5-gke.1241004" : "1.34.9-gke.1131000"
  management {
    auto_repair  = var.updated ? false : true
    auto_upgrade = var.updated ? false : true
  }
  upgrade_settings {
    strategy        = "SURGE"
    max_surge       = var.updated ? 3 : 2
    max_unavailable = var.updated ? 1 : 0
  }
  node_drain_config {
    respect_pdb_during_node_pool_deletion = var.updated ? true : false
  }
  network_config {
    create_pod_range     = true
    pod_range            = "tuned-pods"
    pod_ipv4_cidr_block  = "10.64.0.0/16"
    enable_private_nodes = var.updated ? true : false
    subnetwork           = "projects/poolwright-sandbox/regions/europe-west4/subnetworks/default"
    additional_node_network_configs {
      network    = "second"
      subnetwork = "second"
    }
    additional_pod_network_configs {
      subnetwork          = "second"
      secondary_pod_range = "second-pods"
      max_pods_per_node   = 32
    }
    network_performance_config {
      total_egress_bandwidth_tier = var.updated ? "TIER_1" : "TIER_UNSPECIFIED"
    }
    pod_cidr_overprovision_config {
      disabled = true
    }
  }
  node_config {
    machine_type              = var.updated ? "n2-standard-8" : "n2-standard-4"
    disk_size_gb              = var.updated ? 80 : 50
    disk_type                 = var.updated ? "pd-ssd" : "pd-balanced"
    image_type                = "COS_CONTAINERD"
    service_account           = "nodes@poolwright-sandbox.iam.gserviceaccount.com"
    oauth_scopes              = ["cloud-platform"]
    min_cpu_platform          = "Intel Ice Lake"
    boot_disk_kms_key         = "projects/poolwright-sandbox/locations/europe-west4/keyRings/ring/cryptoKeys/disk"
    local_ssd_count           = 1
    local_ssd_encryption_mode = "STANDARD_ENCRYPTION"
    logging_variant           = var.updated ? "MAX_THROUGHPUT" : "DEFAULT"
    metadata                  = { "disable-legacy-endpoints" = "true", team = "shop" }
    labels                    = var.updated ? { tier = "api" } : { tier = "web", old = "yes" }
    resource_labels           = var.updated ? { cost = "b" } : { cost = "a", old = "yes" }
    resource_manager_tags     = var.updated ? { "tagKeys/1" = "tagValues/2" } : { "tagKeys/1" = "tagValues/1" }
    tags                      = var.updated ? ["api", "internal"] : ["web"]
    taint {
      key    = "dedicated"
      value  = var.updated ? "api" : "web"
      effect = "NO_SCHEDULE"
    }
    dynamic "taint" {
      for_each = var.updated ? [1] : []
      content {
        key    = "draining"
        value  = "soon"
        effect = "PREFER_NO_SCHEDULE"
      }
    }
    advanced_machine_features {
      threads_per_core             = 1
      enable_nested_virtualization = true
      performance_monitoring_unit  = "STANDARD"
    }
    gcfs_config {
      enabled = true
    }
    gvnic {
      enabled = true
    }
    fast_socket {
      enabled = var.updated ? true : false
    }
    secondary_boot_disks {
      disk_image = "projects/poolwright-sandbox/global/images/cache"
      mode       = "CONTAINER_IMAGE_CACHE"
    }
    shielded_instance_config {
      enable_secure_boot          = true
      enable_integrity_monitoring = false
    }
    workload_metadata_config {
      mode = var.updated ? "GKE_METADATA" : "GCE_METADATA"
    }
    kubelet_config {
      allowed_unsafe_sysctls                 = var.updated ? ["kernel.sem", "net.*"] : ["kernel.sem"]
      container_log_max_files                = var.updated ? 4 : 3
      container_log_max_size                 = var.updated ? "30Mi" : "20Mi"
      cpu_cfs_quota                          = var.updated ? true : false
      cpu_cfs_quota_period                   = var.updated ? "50ms" : "100ms"
      cpu_manager_policy                     = var.updated ? "static" : "none"
      eviction_max_pod_grace_period_seconds  = var.updated ? 90 : 60
      image_gc_high_threshold_percent        = var.updated ? 80 : 70
      image_gc_low_threshold_percent         = var.updated ? 60 : 50
      image_maximum_gc_age                   = var.updated ? "2h" : "1h"
      image_minimum_gc_age                   = var.updated ? "2m" : "1m"
      insecure_kubelet_readonly_port_enabled = var.updated ? "FALSE" : "TRUE"
      max_parallel_image_pulls               = var.updated ? 4 : 3
      pod_pids_limit                         = var.updated ? 4096 : 2048
      single_process_oom_kill                = var.updated ? false : true
      eviction_soft {
        memory_available    = var.updated ? "300Mi" : "200Mi"
        nodefs_available    = var.updated ? "25%" : "20%"
        nodefs_inodes_free  = var.updated ? "25%" : "20%"
        imagefs_available   = var.updated ? "25%" : "20%"
        imagefs_inodes_free = var.updated ? "25%" : "20%"
        pid_available       = var.updated ? "25%" : "20%"
      }
      eviction_soft_grace_period {
        memory_available    = var.updated ? "1m" : "30s"
        nodefs_available    = var.updated ? "1m" : "30s"
        nodefs_inodes_free  = var.updated ? "1m" : "30s"
        imagefs_available   = var.updated ? "1m" : "30s"
        imagefs_inodes_free = var.updated ? "1m" : "30s"
        pid_available       = var.updated ? "1m" : "30s"
      }
      eviction_minimum_reclaim {
        memory_available    = var.updated ? "6%" : "5%"
        nodefs_available    = var.updated ? "6%" : "5%"
        nodefs_inodes_free  = var.updated ? "6%" : "5%"
        imagefs_available   = var.updated ? "6%" : "5%"
        imagefs_inodes_free = var.updated ? "6%" : "5%"
        pid_available       = var.updated ? "6%" : "5%"
      }
      memory_manager {
        policy = var.updated ? "Static" : "None"
      }
      topology_manager {
        policy = var.updated ? "restricted" : "best-effort"
        scope  = var.updated ? "pod" : "container"
      }
    }
    linux_node_config {
      cgroup_mode                  = "CGROUP_MODE_V2"
      sysctls                      = var.updated ? { "vm.max_map_count" = "262144" } : { "net.core.somaxconn" = "2048" }
      transparent_hugepage_enabled = var.updated ? "TRANSPARENT_HUGEPAGE_ENABLED_NEVER" : "TRANSPARENT_HUGEPAGE_ENABLED_ALWAYS"
      transparent_hugepage_defrag  = var.updated ? "TRANSPARENT_HUGEPAGE_DEFRAG_NEVER" : "TRANSPARENT_HUGEPAGE_DEFRAG_ALWAYS"
      accurate_time_config {
        enable_ptp_kvm_time_sync = var.updated ? false : true
      }
      hugepages_config {
        hugepage_size_1g = var.updated ? 2 : 1
        hugepage_size_2m = var.updated ? 128 : 64
      }
      node_kernel_module_loading {
        policy = var.updated ? "DO_NOT_ENFORCE_SIGNED_MODULES" : "ENFORCE_SIGNED_MODULES"
      }
      swap_config {
        enabled = true
        encryption_config {
          disabled = var.updated ? false : true
        }
        boot_disk_profile {
          swap_size_gib     = var.updated ? null : 4
          swap_size_percent = var.updated ? 10 : null
        }
      }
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

resource "google_container_node_pool" "gpu" {
  cluster = google_container_cluster.main.id
  name    = "gpu"
  autoscaling {
    total_min_node_count = var.updated ? 1 : 0
    total_max_node_count = var.updated ? 8 : 4
    location_policy      = var.updated ? "BALANCED" : "ANY"
  }
  management {
    auto_repair  = false
    auto_upgrade = true
  }
  queued_provisioning {
    enabled = true
  }
  placement_policy {
    type         = "COMPACT"
    policy_name  = "close"
    tpu_topology = "2x2"
  }
  network_config {
    accelerator_network_profile = "auto"
  }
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
  node_config {
    machine_type                = "a3-highgpu-1g"
    spot                        = true
    flex_start                  = true
    max_run_duration            = "3600s"
    enable_confidential_storage = true
    storage_pools               = var.updated ? ["projects/poolwright-sandbox/zones/europe-west4-a/storagePools/b"] : ["projects/poolwright-sandbox/zones/europe-west4-a/storagePools/a"]
    boot_disk {
      disk_type              = "hyperdisk-balanced"
      size_gb                = var.updated ? 200 : 100
      provisioned_iops       = var.updated ? 4000 : 3000
      provisioned_throughput = var.updated ? 200 : 140
    }
    confidential_nodes {
      enabled                    = true
      confidential_instance_type = "TDX"
    }
    guest_accelerator {
      type               = "nvidia-h100-80gb"
      count              = 1
      gpu_partition_size = "1g.10gb"
      gpu_driver_installation_config {
        gpu_driver_version = "LATEST"
      }
      gpu_sharing_config {
        gpu_sharing_strategy       = "TIME_SHARING"
        max_shared_clients_per_gpu = 2
      }
    }
    ephemeral_storage_local_ssd_config {
      local_ssd_count  = 2
      data_cache_count = 1
    }
    reservation_affinity {
      consume_reservation_type = "NO_RESERVATION"
    }
    linux_node_config {
      swap_config {
        enabled = true
        ephemeral_local_ssd_profile {
          swap_size_gib     = var.updated ? null : 4
          swap_size_percent = var.updated ? 10 : null
        }
      }
    }
  }
}

resource "google_container_node_pool" "sandboxed" {
  cluster            = google_container_cluster.main.id
  name               = "sandboxed"
  initial_node_count = 1
  autoscaling {
    min_node_count = var.updated ? 2 : 1
    max_node_count = var.updated ? 5 : 3
  }
  upgrade_settings {
    strategy = "BLUE_GREEN"
    blue_green_settings {
      node_pool_soak_duration = "600s"
      standard_rollout_policy {
        batch_node_count    = var.updated ? 2 : 1
        batch_soak_duration = "60s"
      }
    }
  }
  node_config {
    machine_type = "n2-standard-4"
    image_type   = "COS_CONTAINERD"
    node_group   = "tenants"
    labels       = var.updated ? { tier = "b" } : { tier = "a" }
    sandbox_config {
      type = "GVISOR"
    }
    local_nvme_ssd_block_config {
      local_ssd_count = 1
    }
    reservation_affinity {
      consume_reservation_type = "SPECIFIC_RESERVATION"
      key                      = "compute.googleapis.com/reservation-name"
      values                   = ["reserved"]
    }
    sole_tenant_config {
      min_node_cpus = 2
      node_affinity {
        key      = "compute.googleapis.com/node-group-name"
        operator = "IN"
        values   = ["tenants"]
      }
    }
    linux_node_config {
      swap_config {
        enabled = true
        dedicated_local_ssd_profile {
          disk_count = var.updated ? 2 : 1
        }
      }
    }
  }
}

resource "google_container_node_pool" "windows" {
  cluster     = google_container_cluster.main.id
  name_prefix = "windows-"
  node_count  = 1
  node_config {
    machine_type = "n2-standard-4"
    image_type   = "WINDOWS_LTSC_CONTAINERD"
    preemptible  = true
    windows_node_config {
      osversion = var.updated ? "OS_VERSION_LTSC2022" : "OS_VERSION_LTSC2019"
    }
  }
}
