# One case, as each start of upstream takes seconds.

variable "updated" { type = bool }

provider "aws" {
  default_tags {
    tags = var.updated ? { owner = "platform", stage = "test" } : { owner = "nobody", cost = "shared" }
  }
}

resource "aws_eks_node_group" "plain" {
  cluster_name    = "parity"
  node_group_name = "plain"
  node_role_arn   = "arn:aws:iam::111122223333:role/node"
  subnet_ids      = ["subnet-0a"]

  scaling_config {
    min_size     = 0
    desired_size = var.updated ? 0 : 1
    max_size     = 2
  }
}

resource "aws_eks_node_group" "full" {
  cluster_name         = "parity"
  node_group_name      = "full"
  region               = "us-east-1"
  node_role_arn        = "arn:aws:iam::111122223333:role/node"
  subnet_ids           = ["subnet-0b", "subnet-0a"]
  instance_types       = ["m6g.large", "m7g.large"]
  ami_type             = "AL2023_ARM_64_STANDARD"
  capacity_type        = "SPOT"
  disk_size            = 50
  version              = "1.32"
  release_version      = var.updated ? "1.32.9-20260801" : "1.32.3-20260101"
  force_update_version = true
  labels               = var.updated ? { team = "search", tier = "web" } : { team = "shop", old = "yes" }
  tags                 = var.updated ? { owner = "search", new = "" } : { team = "shop" }

  remote_access {
    ec2_ssh_key               = "operators"
    source_security_group_ids = ["sg-0b", "sg-0a"]
  }

  scaling_config {
    min_size     = var.updated ? 2 : 1
    desired_size = var.updated ? 3 : 1
    max_size     = var.updated ? 6 : 3
  }

  taint {
    key    = "dedicated"
    value  = var.updated ? "search" : "shop"
    effect = "NO_SCHEDULE"
  }

  taint {
    key    = "spot"
    effect = var.updated ? "NO_EXECUTE" : "PREFER_NO_SCHEDULE"
  }

  update_config {
    max_unavailable            = var.updated ? null : 2
    max_unavailable_percentage = var.updated ? 33 : null
    update_strategy            = var.updated ? "MINIMAL" : "DEFAULT"
  }

  node_repair_config {
    enabled                            = true
    max_parallel_nodes_repaired_count  = var.updated ? 3 : 2
    max_unhealthy_node_threshold_count = 5

    node_repair_config_overrides {
      node_monitoring_condition = "NetworkingReady"
      node_unhealthy_reason     = "InterfaceNotUp"
      min_repair_wait_time_mins = var.updated ? 20 : 10
      repair_action             = "Replace"
    }
  }
}

resource "aws_eks_node_group" "templated" {
  cluster_name           = "parity"
  node_group_name_prefix = "templated-"
  node_role_arn          = "arn:aws:iam::111122223333:role/node"
  subnet_ids             = ["subnet-0a"]

  launch_template {
    id      = "lt-00000000000000001"
    version = var.updated ? "2" : "1"
  }

  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }

  update_config {
    max_unavailable = 2
  }

  node_repair_config {
    enabled                                 = true
    max_parallel_nodes_repaired_percentage  = 10
    max_unhealthy_node_threshold_percentage = 30
  }
}

resource "aws_eks_node_group" "custom" {
  cluster_name    = "parity"
  node_group_name = "custom"
  node_role_arn   = "arn:aws:iam::111122223333:role/node"
  subnet_ids      = ["subnet-0a"]
  instance_types  = ["m5.large"]

  launch_template {
    name    = "parity-2"
    version = var.updated ? "2" : "1"
  }

  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}
