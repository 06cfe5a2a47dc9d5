# Written in the manner of terraform-aws-modules/eks: the groups are in a module within this one.
terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 6.28" }
  }

  provider_meta "aws" {
    user_agent = ["example.com/cluster"]
  }
}

variable "role_arn" { type = string }
variable "subnet_ids" { type = list(string) }
variable "groups" { type = map(object({ team = string })) }

resource "aws_eks_cluster" "this" {
  name     = "adopt"
  role_arn = var.role_arn

  vpc_config {
    subnet_ids = var.subnet_ids
  }
}

module "group" {
  source   = "./modules/group"
  for_each = var.groups

  name         = each.key
  cluster_name = aws_eks_cluster.this.name
  role_arn     = var.role_arn
  subnet_ids   = var.subnet_ids
  labels       = { team = each.value.team }
  taints       = { team = each.value.team }
}

output "groups" { value = module.group }
