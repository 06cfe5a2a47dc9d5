variable "key" { default = "ours" }
variable "effect" { default = "NoSchedule" }

resource "kubernetes_node_taint" "ours" {
  metadata {
    name = "a"
  }

  taint {
    key    = var.key
    effect = var.effect
  }
}
