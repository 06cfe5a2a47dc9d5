variable "generation" {
  default = 1
}

resource "terraform_data" "generation" {
  input = var.generation
}

resource "kubernetes_node_taint" "gpu" {
  metadata {
    name = "a"
  }

  taint {
    key    = "gpu"
    value  = "yes"
    effect = "NoSchedule"
  }

  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [terraform_data.generation]
  }
}
