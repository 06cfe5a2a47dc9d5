variable "effects" { type = list(string) }

data "kubernetes_nodes" "gpu" {
  metadata {
    labels = { "example.com/kind" = "gpu" }
  }
}

resource "kubernetes_node_taint" "gpu" {
  metadata {
    name = data.kubernetes_nodes.gpu.nodes[0].metadata[0].name
  }

  dynamic "taint" {
    for_each = var.effects
    content {
      key    = "gpu"
      value  = "yes"
      effect = taint.value
    }
  }
}
