# A cluster's add-ons, security and operations.

variable "updated" {
  type = bool
}

resource "google_container_cluster" "main" {
  name                     = "main"
  location                 = "europe-west4"
  deletion_protection      = false
  project                  = "poolwright-sandbox"
  description              = "Everything at once"
  deletion_policy          = var.updated ? "ABANDON" : "DELETE"
  initial_node_count       = 1
  remove_default_node_pool = true
  min_master_version       = var.updated ? "1.35.5-gke.1241004" : "1.34.9-gke.1131000"
  node_locations           = var.updated ? ["europe-west4-b", "europe-west4-c"] : ["europe-west4-a"]
  resource_labels          = var.updated ? { cost = "b" } : { cost = "a", old = "yes" }
  enable_legacy_abac       = var.updated ? false : true
  enable_shielded_nodes    = var.updated ? true : false
  addons_config {
    cloudrun_config {
      disabled           = var.updated ? false : true
      load_balancer_type = "LOAD_BALANCER_TYPE_INTERNAL"
    }
    horizontal_pod_autoscaling {
      disabled = var.updated ? false : true
    }
    http_load_balancing {
      disabled = var.updated ? false : true
    }
    network_policy_config {
      disabled = var.updated ? false : true
    }
    config_connector_config {
      enabled = var.updated ? true : false
    }
    dns_cache_config {
      enabled = var.updated ? true : false
    }
    gce_persistent_disk_csi_driver_config {
      enabled = var.updated ? true : false
    }
    gcp_filestore_csi_driver_config {
      enabled = var.updated ? true : false
    }
    gcs_fuse_csi_driver_config {
      enabled = var.updated ? true : false
    }
    gke_backup_agent_config {
      enabled = var.updated ? true : false
    }
    parallelstore_csi_driver_config {
      enabled = var.updated ? true : false
    }
    pod_snapshot_config {
      enabled = var.updated ? true : false
    }
    slice_controller_config {
      enabled = var.updated ? true : false
    }
    stateful_ha_config {
      enabled = var.updated ? true : false
    }
    lustre_csi_driver_config {
      enabled                   = true
      disable_multi_nic         = var.updated ? true : false
      enable_legacy_lustre_port = var.updated ? false : true
    }
    ray_operator_config {
      enabled = true
      ray_cluster_logging_config {
        enabled = var.updated ? true : false
      }
      ray_cluster_monitoring_config {
        enabled = var.updated ? true : false
      }
    }
  }
  network_policy {
    enabled  = var.updated ? true : false
    provider = "CALICO"
  }
  anonymous_authentication_config {
    mode = var.updated ? "LIMITED" : "ENABLED"
  }
  authenticator_groups_config {
    security_group = var.updated ? "gke-security-groups@b.example.com" : "gke-security-groups@a.example.com"
  }
  binary_authorization {
    evaluation_mode = var.updated ? "PROJECT_SINGLETON_POLICY_ENFORCE" : "DISABLED"
  }
  confidential_nodes {
    enabled                    = true
    confidential_instance_type = "SEV"
  }
  cost_management_config {
    enabled = var.updated ? true : false
  }
  identity_service_config {
    enabled = var.updated ? true : false
  }
  vertical_pod_autoscaling {
    enabled = var.updated ? true : false
  }
  service_external_ips_config {
    enabled = var.updated ? true : false
  }
  database_encryption {
    state    = var.updated ? "ENCRYPTED" : "DECRYPTED"
    key_name = var.updated ? "projects/poolwright-sandbox/locations/europe-west4/keyRings/ring/cryptoKeys/secrets" : null
  }
  enable_k8s_beta_apis {
    enabled_apis = var.updated ? ["resource.k8s.io/v1beta1/deviceclasses", "resource.k8s.io/v1beta1/resourceclaims"] : ["resource.k8s.io/v1beta1/deviceclasses"]
  }
  enterprise_config {
    desired_tier = var.updated ? "ENTERPRISE" : "STANDARD"
  }
  fleet {
    project         = "poolwright-sandbox"
    membership_type = var.updated ? "LIGHTWEIGHT" : null
  }
  dynamic "gke_auto_upgrade_config" {
    for_each = var.updated ? [1] : []
    content {
      patch_mode = "ACCELERATED"
    }
  }
  release_channel {
    channel = var.updated ? "RAPID" : "STABLE"
  }
  logging_config {
    enable_components = var.updated ? ["SYSTEM_COMPONENTS", "APISERVER", "WORKLOADS"] : ["SYSTEM_COMPONENTS"]
  }
  monitoring_config {
    enable_components = var.updated ? ["SYSTEM_COMPONENTS", "POD"] : ["SYSTEM_COMPONENTS"]
    managed_prometheus {
      enabled = true
      auto_monitoring_config {
        scope = var.updated ? "ALL" : "NONE"
      }
    }
    advanced_datapath_observability_config {
      enable_metrics = var.updated ? true : false
      enable_relay   = var.updated ? false : true
    }
  }
  maintenance_policy {
    recurring_window {
      start_time = var.updated ? "2030-01-05T02:00:00Z" : "2030-01-05T01:00:00Z"
      end_time   = var.updated ? "2030-01-05T10:00:00Z" : "2030-01-05T09:00:00Z"
      recurrence = var.updated ? "FREQ=DAILY" : "FREQ=WEEKLY;BYDAY=SA,SU"
    }
    maintenance_exclusion {
      exclusion_name = "sale"
      start_time     = "2030-11-20T00:00:00Z"
      end_time       = var.updated ? "2030-12-05T00:00:00Z" : "2030-11-30T00:00:00Z"
      exclusion_options {
        scope = var.updated ? "NO_MINOR_UPGRADES" : "NO_UPGRADES"
      }
    }
    dynamic "maintenance_exclusion" {
      for_each = var.updated ? [1] : []
      content {
        exclusion_name = "minor"
        start_time     = "2030-01-01T00:00:00Z"
        exclusion_options {
          scope             = "NO_MINOR_UPGRADES"
          end_time_behavior = "UNTIL_END_OF_SUPPORT"
        }
      }
    }
    disruption_budget {
      minor_version_disruption_interval = var.updated ? "5184000s" : "2592000s"
      patch_version_disruption_interval = var.updated ? "172800s" : "86400s"
    }
  }
  master_auth {
    client_certificate_config {
      issue_client_certificate = true
    }
  }
  mesh_certificates {
    enable_certificates = var.updated ? true : false
  }
  workload_identity_config {
    workload_pool = "poolwright-sandbox.svc.id.goog"
  }
  notification_config {
    pubsub {
      enabled = true
      topic   = var.updated ? "projects/poolwright-sandbox/topics/b" : "projects/poolwright-sandbox/topics/a"
      filter {
        event_type = var.updated ? ["UPGRADE_EVENT", "SECURITY_BULLETIN_EVENT"] : ["UPGRADE_EVENT"]
      }
    }
  }
  pod_autoscaling {
    hpa_profile = var.updated ? "PERFORMANCE" : "NONE"
  }
  rbac_binding_config {
    enable_insecure_binding_system_authenticated   = var.updated ? false : true
    enable_insecure_binding_system_unauthenticated = var.updated ? true : false
  }
  resource_usage_export_config {
    enable_network_egress_metering       = var.updated ? true : false
    enable_resource_consumption_metering = var.updated ? false : true
    bigquery_destination {
      dataset_id = var.updated ? "b" : "a"
    }
  }
  secret_manager_config {
    enabled = true
    rotation_config {
      enabled           = true
      rotation_interval = var.updated ? "300s" : "120s"
    }
  }
  secret_sync_config {
    enabled = true
    rotation_config {
      enabled           = true
      rotation_interval = var.updated ? "300s" : "120s"
    }
  }
  security_posture_config {
    mode               = var.updated ? "BASIC" : "DISABLED"
    vulnerability_mode = var.updated ? "VULNERABILITY_DISABLED" : "VULNERABILITY_BASIC"
  }
  user_managed_keys_config {
    aggregation_ca                    = "projects/poolwright-sandbox/locations/europe-west4/caPools/pool/certificateAuthorities/aggregation"
    cluster_ca                        = "projects/poolwright-sandbox/locations/europe-west4/caPools/pool/certificateAuthorities/cluster"
    etcd_api_ca                       = "projects/poolwright-sandbox/locations/europe-west4/caPools/pool/certificateAuthorities/etcd-api"
    etcd_peer_ca                      = "projects/poolwright-sandbox/locations/europe-west4/caPools/pool/certificateAuthorities/etcd-peer"
    control_plane_disk_encryption_key = var.updated ? "projects/poolwright-sandbox/locations/europe-west4/keyRings/ring/cryptoKeys/b" : "projects/poolwright-sandbox/locations/europe-west4/keyRings/ring/cryptoKeys/a"
    gkeops_etcd_backup_encryption_key = "projects/poolwright-sandbox/locations/europe-west4/keyRings/ring/cryptoKeys/backup"
    service_account_signing_keys      = ["projects/poolwright-sandbox/locations/europe-west4/keyRings/ring/cryptoKeys/sign/cryptoKeyVersions/1"]
    service_account_verification_keys = ["projects/poolwright-sandbox/locations/europe-west4/keyRings/ring/cryptoKeys/sign/cryptoKeyVersions/1"]
  }
}

resource "google_container_cluster" "zonal" {
  name                    = "zonal"
  location                = "europe-west4-a"
  deletion_protection     = false
  initial_node_count      = 1
  node_locations          = var.updated ? ["europe-west4-c"] : ["europe-west4-b"]
  min_master_version      = var.updated ? "1.35.5-gke.1241004" : "1.34.9-gke.1131000"
  node_version            = var.updated ? "1.35.5-gke.1241004" : "1.34.9-gke.1131000"
  enable_kubernetes_alpha = true
  enable_tpu              = true
  logging_service         = var.updated ? "none" : "logging.googleapis.com/kubernetes"
  monitoring_service      = var.updated ? "monitoring.googleapis.com/kubernetes" : "none"
  binary_authorization {
    enabled = var.updated ? false : true
  }
  maintenance_policy {
    daily_maintenance_window {
      start_time = var.updated ? "04:00" : "03:00"
    }
  }
}
