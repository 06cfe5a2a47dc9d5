variable "updated" {
  default = false
}

provider "aws" {
  assume_role {
    role_arn = "arn:aws:iam::111122223333:role/deploy"
  }
}

locals {
  subnets = ["subnet-0000000000000000a", "subnet-0000000000000000b"]
}

data "aws_subnet" "second" {
  id = local.subnets[1]
}

resource "aws_iam_role" "for" {
  for_each = { cluster = "eks", node = "ec2" }
  name     = each.key
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "${each.value}.amazonaws.com" }
    }]
  })
}

resource "aws_iam_role_policy_attachment" "node" {
  role       = aws_iam_role.for["node"].name
  policy_arn = "arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy"
}

resource "aws_eks_cluster" "main" {
  name     = "main"
  role_arn = aws_iam_role.for["cluster"].arn
  version  = var.updated ? "1.33" : "1.32"

  access_config {
    authentication_mode = "API"
  }

  vpc_config {
    subnet_ids = local.subnets
  }
}

resource "aws_launch_template" "work" {
  name                   = "work"
  instance_type          = var.updated ? "m5.xlarge" : "m5.large"
  update_default_version = true
  vpc_security_group_ids = ["sg-00000000000000001"]
  tags                   = { team = "shop & <co>" }

  block_device_mappings {
    device_name = "/dev/xvda"
    ebs {
      volume_size = 40
      encrypted   = true
    }
  }

  metadata_options {
    http_tokens = "required"
  }

  tag_specifications {
    resource_type = "instance"
    tags          = { Name = "work" }
  }
}

resource "aws_eks_node_group" "work" {
  cluster_name    = aws_eks_cluster.main.name
  node_group_name = "work"
  node_role_arn   = aws_iam_role.for["node"].arn
  subnet_ids      = local.subnets
  version         = aws_eks_cluster.main.version
  labels          = var.updated ? { stage = "two" } : { first = "yes" }
  tags            = var.updated ? { "stage name" = "two" } : { "a/b c" = "one", other = "one" }
  depends_on      = [aws_iam_role_policy_attachment.node]

  launch_template {
    id      = aws_launch_template.work.id
    version = aws_launch_template.work.default_version
  }

  scaling_config {
    min_size     = 1
    desired_size = var.updated ? 3 : 2
    max_size     = 3
  }

  taint {
    key    = "work"
    effect = var.updated ? "NO_EXECUTE" : "NO_SCHEDULE"
  }
}
