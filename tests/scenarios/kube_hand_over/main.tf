variable "value" { type = string }
variable "force" { default = null }

resource "kubernetes_node_taint" "ours" {
  force = var.force

  metadata {
    name = "a"
  }

  taint {
    key    = "team"
    value  = var.value
    effect = "NoSchedule"
  }

  taint {
    key    = "bare"
    value  = ""
    effect = "PreferNoSchedule"
  }
}
