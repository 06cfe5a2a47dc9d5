terraform {
  required_providers {
    azurerm     = { source = "hashicorp/azurerm" }
    google      = { source = "hashicorp/google" }
    google-beta = { source = "hashicorp/google-beta" }
  }
}

variable "subscription" { type = string }
variable "project" { type = string }
variable "team" { type = string }

# The environment names neither a subscription nor a project, so a resource that lost its block would fail.
provider "azurerm" {
  alias                           = "prod"
  subscription_id                 = var.subscription
  resource_provider_registrations = "none"
  features {}
}

provider "google" {
  project       = var.project
  poll_interval = "100ms"
}

provider "google-beta" {
  project       = var.project
  poll_interval = "100ms"
}

module "aks" {
  source    = "./aks"
  providers = { azurerm = azurerm.prod }
  team      = var.team
}

# The test packs ../platform, which `init` then downloads.
module "platform" {
  source = "ARCHIVE"
  team   = var.team
}
