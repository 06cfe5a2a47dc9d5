variable "id" { type = string }

import {
  to = kubernetes_node_taint.ours
  id = var.id
}

resource "kubernetes_node_taint" "ours" {
  metadata {
    name = "a"
  }

  taint {
    key    = "bare"
    effect = "NoExecute"
  }

  taint {
    key    = "example.com/team"
    value  = "web"
    effect = "NoSchedule"
  }
}
