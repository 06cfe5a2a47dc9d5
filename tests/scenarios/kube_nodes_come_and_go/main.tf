variable "node" { type = string }

resource "kubernetes_node_taint" "ours" {
  metadata {
    name = var.node
  }

  taint {
    key    = "ours"
    effect = "NoSchedule"
  }

  taint {
    key    = "also"
    effect = "PreferNoSchedule"
  }
}
