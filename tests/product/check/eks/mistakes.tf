# One plan with every kind of mistake, as hashicorp/aws is slow to start. It plans all but `ours`.

locals {
  role = "arn:aws:iam::111122223333:role/node"
  # A plan does not show that no template's unknown version reaches this.
  disk_size = null
}

import {
  to = aws_eks_cluster.main
  id = "main"
}

resource "aws_eks_cluster" "main" {
  name     = "main"
  version  = "1.33"
  role_arn = "arn:aws:iam::111122223333:role/cluster"
  vpc_config {
    subnet_ids = ["subnet-0a", "subnet-0b"]
  }
  lifecycle {
    ignore_changes = [role_arn, vpc_config, access_config, bootstrap_self_managed_addons]
  }
}

import {
  to = aws_launch_template.web
  id = "lt-0123456789abcdef0"
}

resource "aws_launch_template" "web" {
  name          = "web"
  instance_type = "m5.large"
  iam_instance_profile {
    name = "node"
  }
}

resource "aws_eks_node_group" "web" {
  cluster_name         = aws_eks_cluster.main.name
  node_group_name      = "web"
  node_role_arn        = local.role
  subnet_ids           = ["subnet-0a"]
  labels               = { disk = "ssd" }
  force_update_version = true
  launch_template {
    id      = aws_launch_template.web.id
    version = aws_launch_template.web.latest_version
  }
  scaling_config {
    min_size     = 0
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "batch" {
  cluster_name    = aws_eks_cluster.main.name
  node_group_name = "batch"
  node_role_arn   = local.role
  subnet_ids      = ["subnet-0a"]
  version         = aws_eks_cluster.main.version
  scaling_config {
    min_size     = 2
    desired_size = 2
    max_size     = 3
  }
  lifecycle {
    ignore_changes = [scaling_config[0].desired_size]
  }
}

resource "aws_eks_node_group" "old" {
  cluster_name    = aws_eks_cluster.main.name
  node_group_name = "old"
  node_role_arn   = local.role
  subnet_ids      = ["subnet-0a"]
  scaling_config {
    min_size     = 0
    desired_size = 0
    max_size     = 1
  }
}

resource "aws_eks_node_group" "careless" {
  cluster_name   = aws_eks_cluster.main.name
  node_role_arn  = local.role
  subnet_ids     = ["subnet-0a"]
  ami_type       = "AL2_x86_64"
  instance_types = ["m7g.large"]
  labels         = { "node-role.kubernetes.io/web" = "true" }
  scaling_config {
    min_size     = 5
    desired_size = 9
    max_size     = 2
  }
}

resource "aws_launch_template" "typed" {
  instance_type = "m5.large"
}

resource "aws_iam_role" "wrong" {
  assume_role_policy = jsonencode({
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "eks.amazonaws.com" } }]
  })
}

resource "aws_subnet" "public" {
  vpc_id     = "vpc-1"
  cidr_block = "10.0.0.0/24"
  tags       = { "kubernetes.io/role/elb" = "1" }
}

resource "aws_eks_node_group" "ours" {
  provider       = eks
  cluster_name   = aws_eks_cluster.main.name
  node_role_arn  = aws_iam_role.wrong.arn
  subnet_ids     = [aws_subnet.public.id]
  instance_types = ["m5.large"]
  launch_template {
    id      = aws_launch_template.typed.id
    version = aws_launch_template.typed.latest_version
  }
  scaling_config {
    min_size     = 0
    desired_size = 0
    max_size     = 1
  }
}

resource "terraform_data" "other_template" {}

# The plan shows both references, and not which of them is taken.
resource "aws_eks_node_group" "either" {
  provider       = eks
  cluster_name   = aws_eks_cluster.main.name
  node_role_arn  = "arn:aws:iam::111122223333:role/node"
  subnet_ids     = ["subnet-0a"]
  instance_types = ["m5.large"]
  launch_template {
    id      = terraform.workspace == "typed" ? aws_launch_template.typed.id : terraform_data.other_template.id
    version = "1"
  }
  scaling_config {
    min_size     = 0
    desired_size = 0
    max_size     = 1
  }
}

module "group" {
  source       = "./module"
  for_each     = { custom = "ami-0123456789abcdef0", sound = null }
  name         = each.key
  image        = each.value
  disk_size    = local.disk_size
  cluster_name = aws_eks_cluster.main.name
  kubernetes   = aws_eks_cluster.main.version
}
