terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 6.28" }
  }

  provider_meta "aws" {
    user_agent = ["example.com/cluster"]
  }
}

variable "name" { type = string }
variable "cluster_name" { type = string }
variable "role_arn" { type = string }
variable "subnet_ids" { type = list(string) }
variable "labels" { type = map(string) }
variable "taints" { type = map(string) }
variable "region" { default = null }
variable "ssh_key" { default = null }

resource "aws_eks_node_group" "this" {
  count = 1

  region                 = var.region
  cluster_name           = var.cluster_name
  node_group_name_prefix = "${var.name}-"
  node_role_arn          = var.role_arn
  subnet_ids             = var.subnet_ids
  labels                 = var.labels
  tags                   = { Name = var.name }

  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 3
  }

  dynamic "taint" {
    for_each = var.taints

    content {
      key    = taint.key
      value  = taint.value
      effect = "NO_SCHEDULE"
    }
  }

  dynamic "remote_access" {
    for_each = var.ssh_key[*]

    content {
      ec2_ssh_key = remote_access.value
    }
  }

  dynamic "update_config" {
    for_each = [33]

    content {
      max_unavailable_percentage = update_config.value
      max_unavailable            = null
      update_strategy            = null
    }
  }

  lifecycle {
    create_before_destroy = true
    ignore_changes        = [scaling_config[0].desired_size]
  }
}

output "resources" { value = try(aws_eks_node_group.this[0].resources, null) }
output "scaling_groups" { value = try(flatten(aws_eks_node_group.this[0].resources[*].autoscaling_groups[*].name), []) }
output "taints" { value = try(aws_eks_node_group.this[0].taint, []) }
output "labels" { value = try(aws_eks_node_group.this[0].labels, {}) }
output "status" { value = try(aws_eks_node_group.this[0].status, null) }
