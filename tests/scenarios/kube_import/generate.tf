# Both engines write the provider's own name into what they generate, whatever its local name.
terraform {
  required_providers {
    kube = { source = "terraform.local/poolwright/kube" }
  }
}

variable "id" { type = string }

import {
  to       = kubernetes_node_taint.ours
  id       = var.id
  provider = kube
}
