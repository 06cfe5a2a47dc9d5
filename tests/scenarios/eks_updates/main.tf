variable "labels" { default = { team = "shop", old = "yes" } }
variable "taints" { default = { gpu = "NO_SCHEDULE" } }
variable "unavailable" { default = null }
variable "repair" { default = true }

resource "aws_eks_node_group" "web" {
  cluster_name    = "main"
  node_group_name = "web"
  node_role_arn   = "arn:aws:iam::111122223333:role/node"
  subnet_ids      = ["subnet-0a"]
  labels          = var.labels

  dynamic "taint" {
    for_each = var.taints
    content {
      key    = taint.key
      effect = taint.value
    }
  }

  dynamic "update_config" {
    for_each = var.unavailable[*]
    content {
      max_unavailable            = lookup(update_config.value, "count", null)
      max_unavailable_percentage = lookup(update_config.value, "percent", null)
      update_strategy            = lookup(update_config.value, "strategy", null)
    }
  }

  dynamic "node_repair_config" {
    for_each = var.repair ? [1] : []
    content {
      enabled = true
    }
  }

  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 3
  }
}
