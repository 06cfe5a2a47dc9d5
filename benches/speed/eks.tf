variable "size" {
  type = number
}

resource "aws_eks_node_group" "group" {
  count           = var.size
  cluster_name    = "bench"
  node_group_name = "group${count.index}"
  node_role_arn   = "arn:aws:iam::111122223333:role/node"
  subnet_ids      = ["subnet-0a"]

  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 3
  }

  taint {
    key    = "group"
    value  = count.index
    effect = "NO_SCHEDULE"
  }
}
