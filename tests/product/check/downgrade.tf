variable "release" {
  default = "1.32"
}

variable "prefix" {
  default = "shop"
}

locals {
  prefix = "shop"
}

resource "azurerm_kubernetes_cluster" "literal" {
  name                = "literal"
  resource_group_name = "shop"
  location            = "West Europe"
  dns_prefix          = "shop"
  kubernetes_version  = var.release

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = 1
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_kubernetes_cluster" "variable" {
  name                = "variable"
  resource_group_name = "shop"
  location            = "West Europe"
  dns_prefix          = var.prefix
  kubernetes_version  = var.release

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = 1
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_kubernetes_cluster" "local" {
  # With a channel we would take the version as a floor. Upstream sends it.
  automatic_upgrade_channel = "patch"

  name                = "local"
  resource_group_name = "shop"
  location            = "West Europe"
  dns_prefix          = local.prefix
  kubernetes_version  = var.release

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = 1
  }

  identity {
    type = "SystemAssigned"
  }
}
