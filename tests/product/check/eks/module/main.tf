# A group and its template, tied as terraform-aws-modules/eks ties them: by count, locals and a dynamic block.

variable "name" {}
variable "image" {}
variable "cluster_name" {}
variable "kubernetes" {}
variable "disk_size" {}
variable "template_id" { default = null }

resource "aws_launch_template" "this" {
  count                  = var.template_id == null ? 1 : 0
  image_id               = var.image
  update_default_version = true
}

locals {
  template = {
    id      = try(aws_launch_template.this[0].id, var.template_id)
    version = try(aws_launch_template.this[0].default_version, "$Default")
  }
}

resource "aws_eks_node_group" "this" {
  count                  = 1
  cluster_name           = var.cluster_name
  node_group_name_prefix = "${var.name}-"
  node_role_arn          = "arn:aws:iam::111122223333:role/node"
  subnet_ids             = ["subnet-0a"]
  version                = var.kubernetes
  disk_size              = var.disk_size
  dynamic "launch_template" {
    for_each = [1]
    content {
      id      = local.template.id
      version = local.template.version
    }
  }
  scaling_config {
    min_size     = 0
    desired_size = 1
    max_size     = 1
  }
}
