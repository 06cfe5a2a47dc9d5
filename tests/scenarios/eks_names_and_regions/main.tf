variable "disk" { default = 20 }
variable "region" { default = null }
variable "accounts" { default = null }

provider "aws" {
  allowed_account_ids = var.accounts
}

resource "aws_eks_node_group" "generated" {
  cluster_name           = "main"
  node_group_name_prefix = "a-prefix-that-leaves-no-room-at-all-1"
  region                 = var.region
  node_role_arn          = "arn:aws:iam::111122223333:role/node"
  subnet_ids             = ["subnet-0a"]
  disk_size              = var.disk

  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 3
  }

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_eks_node_group" "fixed" {
  cluster_name    = "far"
  node_group_name = "a-name-of-sixty-three-characters-that-leaves-no-room-for-suffix"
  region          = "eu-west-1"
  node_role_arn   = "arn:aws:iam::111122223333:role/node"
  subnet_ids      = ["subnet-0a"]
  disk_size       = var.disk

  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 3
  }

  lifecycle {
    create_before_destroy = true
  }
}
