provider "aws" {
  dynamic "rotation" {
    for_each = var.defaults[*]
    content {
      allow_stranded = lookup(rotation.value, "allow_stranded", null)
      drain_timeout  = lookup(rotation.value, "drain_timeout", null)
      force          = lookup(rotation.value, "force", null)
      soak           = lookup(rotation.value, "soak", null)
      strategy       = lookup(rotation.value, "strategy", null)
    }
  }
}

locals {
  role = "arn:aws:iam::111122223333:role/node"
}

resource "aws_eks_node_group" "system" {
  cluster_name    = "main"
  node_group_name = "system"
  node_role_arn   = local.role
  subnet_ids      = ["subnet-0a"]

  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "this" {
  for_each = toset(var.pools)

  cluster_name    = "main"
  node_group_name = each.key
  node_role_arn   = local.role
  subnet_ids      = ["subnet-0a"]
  instance_types  = [var.cpus == 2 ? "m5.large" : "m5.xlarge"]
  disk_size       = var.pods
  labels          = { role = "web", generation = var.pods }

  scaling_config {
    min_size     = 1
    desired_size = 2
    max_size     = 5
  }

  dynamic "rotation" {
    for_each = var.rotation[*]
    content {
      allow_stranded = lookup(rotation.value, "allow_stranded", null)
      drain_timeout  = lookup(rotation.value, "drain_timeout", null)
      force          = lookup(rotation.value, "force", null)
      soak           = lookup(rotation.value, "soak", null)
      strategy       = lookup(rotation.value, "strategy", null)
    }
  }

  timeouts {
    update = var.update_timeout
  }
}
