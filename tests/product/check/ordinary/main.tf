# Two clusters as modules declare them, on networks and identities that the same plan makes.

resource "azurerm_resource_group" "main" {
  name     = "shop"
  location = "West Europe"
}

resource "azurerm_subnet" "nodes" {
  name                 = "nodes"
  resource_group_name  = azurerm_resource_group.main.name
  virtual_network_name = "shop"
  address_prefixes     = ["10.1.0.0/16"]
}

module "aks" {
  source    = "./aks"
  group     = azurerm_resource_group.main.name
  location  = azurerm_resource_group.main.location
  subnet_id = azurerm_subnet.nodes.id
  network   = { plugin = "azure" }
  pools     = { work = { max_count = 5 }, batch = { max_count = 9, max_pods = 50 } }
}

resource "google_compute_network" "main" {
  name = "shop"
}

module "gke" {
  source  = "./gke"
  network = google_compute_network.main.id
  pools   = { work = { machine_type = "e2-standard-4" }, batch = { disk_size_gb = 200 } }
}

output "kubeconfig" {
  sensitive = true
  value     = module.aks.kubeconfig
}
