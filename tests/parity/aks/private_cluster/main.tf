variable "updated" {
  type = bool
}

locals {
  others = "/subscriptions/5a4d0000-0000-4000-8000-000000000002/resourceGroups/parity/providers"
}

resource "azurerm_kubernetes_cluster" "main" {
  name                                = "main"
  resource_group_name                 = "parity"
  location                            = "West Europe"
  edge_zone                           = "microsoftvancouver1"
  dns_prefix_private_cluster          = "main"
  private_cluster_enabled             = true
  private_cluster_public_fqdn_enabled = var.updated
  private_dns_zone_id                 = "${local.others}/Microsoft.Network/privateDnsZones/privatelink.westeurope.azmk8s.io"

  default_node_pool {
    name       = "system"
    node_count = 1

    upgrade_settings {
      max_surge = "10%"
    }
  }

  service_principal {
    client_id     = var.updated ? "22222222-2222-2222-2222-222222222222" : "11111111-1111-1111-1111-111111111111"
    client_secret = var.updated ? "second" : "first"
  }

  api_server_access_profile {
    virtual_network_integration_enabled = true
    subnet_id                           = "${local.others}/Microsoft.Network/virtualNetworks/net/subnets/api"
  }

  network_profile {
    network_plugin = "kubenet"
    outbound_type  = "managedNATGateway"

    nat_gateway_profile {
      managed_outbound_ip_count = var.updated ? 2 : 1
      idle_timeout_in_minutes   = var.updated ? 10 : 5
    }
  }

  ingress_application_gateway {
    subnet_id = "${local.others}/Microsoft.Network/virtualNetworks/net/subnets/gateway"
  }
}
