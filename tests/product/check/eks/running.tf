# What runs before each plan. Poolwright makes it, as hashicorp/aws is slow to start.

variable "nodes" { default = 1 }
variable "least" { default = 0 }
variable "disk" { default = 20 }

locals {
  role = "arn:aws:iam::111122223333:role/node"
}

resource "aws_eks_node_group" "web" {
  provider        = eks
  cluster_name    = "main"
  node_group_name = "web"
  node_role_arn   = local.role
  subnet_ids      = ["subnet-0a"]
  labels          = { disk = "ssd" }
  launch_template {
    id      = "lt-0123456789abcdef0"
    version = "1"
  }
  scaling_config {
    min_size     = 0
    desired_size = var.nodes
    max_size     = 1
  }
}

resource "aws_eks_node_group" "batch" {
  provider        = eks
  cluster_name    = "main"
  node_group_name = "batch"
  node_role_arn   = local.role
  subnet_ids      = ["subnet-0a"]
  disk_size       = var.disk
  scaling_config {
    min_size     = var.least
    desired_size = 0
    max_size     = 3
  }
}

resource "aws_eks_node_group" "old" {
  provider        = eks
  cluster_name    = "main"
  node_group_name = "old"
  node_role_arn   = local.role
  subnet_ids      = ["subnet-0a"]
  version         = "1.29"
  launch_template {
    id      = "lt-0123456789abcdef0"
    version = "1"
  }
  scaling_config {
    min_size     = 0
    desired_size = 0
    max_size     = 1
  }
}
