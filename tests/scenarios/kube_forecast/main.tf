variable "effect" { type = string }
variable "forecast" { default = null }

provider "kubernetes" {
  forecast = var.forecast
}

resource "kubernetes_node_taint" "ssd" {
  metadata {
    name = "ssd"
  }

  taint {
    key    = "maintenance"
    effect = var.effect
  }
}
