# One key can carry several effects, and dropping one leaves the other.
#   tofu apply -var 'effects=["NoSchedule"]'

terraform {
  required_providers {
    aks  = { source = "terraform.local/poolwright/aks" }
    kube = { source = "terraform.local/poolwright/kube" }
  }
}

variable "effects" {
  type    = list(string)
  default = ["NoSchedule", "NoExecute"]
}

provider "aks" {
  features {}
}

resource "azurerm_resource_group" "main" {
  provider = aks
  name     = "nodes"
  location = "West Europe"
}

resource "azurerm_kubernetes_cluster" "main" {
  provider            = aks
  name                = "nodes"
  dns_prefix          = "nodes"
  location            = azurerm_resource_group.main.location
  resource_group_name = azurerm_resource_group.main.name

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = 1
  }

  identity {
    type = "SystemAssigned"
  }
}

locals {
  access = azurerm_kubernetes_cluster.main.kube_config[0]
}

provider "kube" {
  host                   = local.access.host
  cluster_ca_certificate = base64decode(local.access.cluster_ca_certificate)
  client_certificate     = base64decode(local.access.client_certificate)
  client_key             = base64decode(local.access.client_key)
}

data "kubernetes_nodes" "all" {
  provider   = kube
  depends_on = [azurerm_kubernetes_cluster.main]
}

resource "kubernetes_node_taint" "maintenance" {
  provider = kube

  metadata {
    name = data.kubernetes_nodes.all.nodes[0].metadata[0].name
  }

  dynamic "taint" {
    for_each = var.effects
    content {
      key    = "maintenance"
      effect = taint.value
    }
  }
}
