resource "aws_eks_node_group" "batch" {
  provider = eks

  cluster_name    = "shop"
  node_group_name = "batch"
  node_role_arn   = "arn:aws:iam::111122223333:role/nodes"
  subnet_ids      = ["subnet-0000000000000000a", "subnet-0000000000000000b"]
  instance_types  = ["m6i.large"]

  scaling_config {
    min_size     = 1
    desired_size = 2
    max_size     = 5
  }

  taint {
    key    = "batch"
    value  = "true"
    effect = "NO_SCHEDULE"
  }
}
