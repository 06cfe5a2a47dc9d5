# This cluster never mentions the image cleaner, so no plan and no request does, whoever else turns it on.
#   tofu apply -var team=search

terraform {
  required_providers {
    aks = { source = "terraform.local/poolwright/aks" }
  }
}

variable "team" {
  default = "shop"
}

provider "aks" {
  features {}
}

resource "azurerm_resource_group" "main" {
  provider = aks
  name     = "cleaner"
  location = "West Europe"
}

resource "azurerm_kubernetes_cluster" "main" {
  provider            = aks
  name                = "cleaner"
  dns_prefix          = "cleaner"
  location            = azurerm_resource_group.main.location
  resource_group_name = azurerm_resource_group.main.name
  tags                = { team = var.team }

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = 1
  }

  identity {
    type = "SystemAssigned"
  }
}
