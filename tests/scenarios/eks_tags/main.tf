variable "defaults" { default = { owner = "platform", cost = "shared" } }
variable "tags" { default = { team = "shop", cost = "own" } }
variable "disk" { default = 20 }

provider "aws" {
  default_tags {
    tags = var.defaults
  }

  ignore_tags {
    keys         = ["scanned"]
    key_prefixes = ["backup:"]
  }
}

resource "aws_eks_node_group" "web" {
  cluster_name    = "main"
  node_group_name = "web"
  node_role_arn   = "arn:aws:iam::111122223333:role/node"
  subnet_ids      = ["subnet-0a"]
  disk_size       = var.disk
  tags            = var.tags

  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 3
  }
}

resource "aws_eks_node_group" "bare" {
  cluster_name    = "main"
  node_group_name = "bare"
  node_role_arn   = "arn:aws:iam::111122223333:role/node"
  subnet_ids      = ["subnet-0a"]
  disk_size       = var.disk

  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 3
  }
}
