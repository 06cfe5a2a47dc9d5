variable "subscription" {
  default = null
}

resource "azurerm_resource_group" "main" {
  name     = "shop"
  location = "West Europe"
}

import {
  to = azurerm_resource_group.main
  identity = {
    subscription_id = var.subscription
    name            = "shop"
  }
}
