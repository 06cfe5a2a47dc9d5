variable "size" {
  type = number
}

resource "kubernetes_node_taint" "node" {
  count = var.size

  metadata {
    name = "node-${count.index}"
  }

  taint {
    key    = "dedicated"
    value  = "batch"
    effect = "NoSchedule"
  }
}
