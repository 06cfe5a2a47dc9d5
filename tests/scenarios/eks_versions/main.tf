variable "kubernetes" { default = null }
variable "release" { default = null }
variable "types" { default = ["m5.large", "m6i.large"] }

resource "aws_eks_node_group" "web" {
  cluster_name    = "main"
  node_group_name = "web"
  node_role_arn   = "arn:aws:iam::111122223333:role/node"
  subnet_ids      = ["subnet-0a"]
  version         = var.kubernetes
  release_version = var.release
  instance_types  = var.types
  capacity_type   = "SPOT"

  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 3
  }
}
