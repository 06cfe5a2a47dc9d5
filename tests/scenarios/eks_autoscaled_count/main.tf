variable "min" { default = 1 }
variable "desired" { default = 2 }
variable "max" { default = 8 }
variable "disk" { default = 20 }

resource "aws_eks_node_group" "web" {
  cluster_name    = "main"
  node_group_name = "web"
  node_role_arn   = "arn:aws:iam::111122223333:role/node"
  subnet_ids      = ["subnet-0a"]
  disk_size       = var.disk

  scaling_config {
    min_size     = var.min
    desired_size = var.desired
    max_size     = var.max
  }
}

# As the popular module has it.
resource "aws_eks_node_group" "ignoring" {
  cluster_name    = "main"
  node_group_name = "ignoring"
  node_role_arn   = "arn:aws:iam::111122223333:role/node"
  subnet_ids      = ["subnet-0a"]
  disk_size       = var.disk

  scaling_config {
    min_size     = var.min
    desired_size = var.desired
    max_size     = var.max
  }

  lifecycle {
    ignore_changes = [scaling_config[0].desired_size]
  }
}
