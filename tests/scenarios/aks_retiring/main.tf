variable "pods" { default = 30 }
variable "pools" { default = ["work"] }
variable "network" { default = "old" }

provider "azurerm" {
  features {}
  forecast = false

  rotation {}
}

resource "azurerm_resource_group" "main" {
  name     = "shop"
  location = "West Europe"
}

resource "azurerm_kubernetes_cluster" "main" {
  name                = "shop"
  resource_group_name = azurerm_resource_group.main.name
  location            = azurerm_resource_group.main.location
  dns_prefix          = "shop"

  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = 1
  }

  identity {
    type = "SystemAssigned"
  }
}

# It stands for a subnet, whose id is not known while it is being replaced.
resource "terraform_data" "subnet" {
  input            = "${azurerm_resource_group.main.id}/providers/Microsoft.Network/virtualNetworks/main/subnets/${var.network}"
  triggers_replace = var.network
}

resource "azurerm_kubernetes_cluster_node_pool" "this" {
  for_each = toset(var.pools)

  name                  = each.key
  kubernetes_cluster_id = azurerm_kubernetes_cluster.main.id
  vm_size               = "Standard_D2s_v5"
  max_pods              = var.pods
  vnet_subnet_id        = terraform_data.subnet.output
}
