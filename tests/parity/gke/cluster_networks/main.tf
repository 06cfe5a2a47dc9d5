# A cluster's ranges, endpoints and dataplane.

variable "updated" {
  type = bool
}

resource "google_container_cluster" "private" {
  name                                     = "private"
  location                                 = "europe-west4"
  deletion_protection                      = false
  initial_node_count                       = 1
  network                                  = "shop"
  subnetwork                               = "nodes"
  networking_mode                          = "VPC_NATIVE"
  default_max_pods_per_node                = 64
  datapath_provider                        = "ADVANCED_DATAPATH"
  disable_l4_lb_firewall_reconciliation    = var.updated ? true : false
  enable_cilium_clusterwide_network_policy = var.updated ? true : false
  enable_fqdn_network_policy               = var.updated ? true : false
  enable_intranode_visibility              = var.updated ? false : true
  enable_l4_ilb_subsetting                 = var.updated ? true : false
  enable_multi_networking                  = var.updated ? true : false
  in_transit_encryption_config             = var.updated ? "IN_TRANSIT_ENCRYPTION_INTER_NODE_TRANSPARENT" : "IN_TRANSIT_ENCRYPTION_DISABLED"
  private_ipv6_google_access               = var.updated ? "PRIVATE_IPV6_GOOGLE_ACCESS_BIDIRECTIONAL" : "PRIVATE_IPV6_GOOGLE_ACCESS_TO_GOOGLE"
  ip_allocation_policy {
    cluster_secondary_range_name  = "pods"
    services_secondary_range_name = "services"
    stack_type                    = var.updated ? "IPV4_IPV6" : "IPV4"
    pod_cidr_overprovision_config {
      disabled = true
    }
    additional_pod_ranges_config {
      pod_range_names = var.updated ? ["b", "c"] : ["a", "b"]
    }
    additional_ip_ranges_config {
      subnetwork           = "projects/poolwright-sandbox/regions/europe-west4/subnetworks/more"
      pod_ipv4_range_names = var.updated ? ["more", "most"] : ["more"]
      status               = var.updated ? "DRAINING" : "ACTIVE"
    }
    network_tier_config {
      network_tier = var.updated ? "NETWORK_TIER_STANDARD" : "NETWORK_TIER_PREMIUM"
    }
  }
  private_cluster_config {
    enable_private_nodes    = true
    enable_private_endpoint = var.updated ? true : false
    master_ipv4_cidr_block  = "172.16.0.0/28"
    master_global_access_config {
      enabled = var.updated ? true : false
    }
  }
  master_authorized_networks_config {
    gcp_public_cidrs_access_enabled      = var.updated ? false : true
    private_endpoint_enforcement_enabled = var.updated ? true : false
    cidr_blocks {
      cidr_block   = var.updated ? "10.2.0.0/16" : "10.1.0.0/16"
      display_name = var.updated ? "vpn" : "office"
    }
  }
  control_plane_endpoints_config {
    dns_endpoint_config {
      allow_external_traffic    = var.updated ? true : false
      enable_k8s_certs_via_dns  = var.updated ? true : false
      enable_k8s_tokens_via_dns = var.updated ? false : true
    }
  }
  default_snat_status {
    disabled = var.updated ? true : false
  }
  dns_config {
    cluster_dns                   = "CLOUD_DNS"
    cluster_dns_scope             = "CLUSTER_SCOPE"
    cluster_dns_domain            = "cluster.local"
    additive_vpc_scope_dns_domain = var.updated ? "b.internal" : "a.internal"
  }
  gateway_api_config {
    channel = var.updated ? "CHANNEL_STANDARD" : "CHANNEL_DISABLED"
  }
  network_performance_config {
    total_egress_bandwidth_tier = var.updated ? "TIER_1" : "TIER_UNSPECIFIED"
  }
}

resource "google_container_cluster" "blocks" {
  name                = "blocks"
  location            = "europe-west4"
  deletion_protection = false
  initial_node_count  = 1
  ip_allocation_policy {
    cluster_ipv4_cidr_block  = "10.16.0.0/14"
    services_ipv4_cidr_block = "/22"
    auto_ipam_config {
      enabled = var.updated ? true : false
    }
  }
  private_cluster_config {
    enable_private_nodes        = var.updated ? true : false
    private_endpoint_subnetwork = "projects/poolwright-sandbox/regions/europe-west4/subnetworks/control"
  }
}

resource "google_container_cluster" "dns" {
  name                = "dns"
  location            = "europe-west4"
  deletion_protection = false
  initial_node_count  = 1
  control_plane_endpoints_config {
    ip_endpoints_config {
      enabled = var.updated ? false : true
    }
    dns_endpoint_config {
      allow_external_traffic = true
    }
  }
}

resource "google_container_cluster" "routes" {
  name                = "routes"
  location            = "europe-west4"
  deletion_protection = false
  initial_node_count  = 1
  networking_mode     = "ROUTES"
  cluster_ipv4_cidr   = "10.32.0.0/14"
}
