variable "template" { default = { name = "web", version = "$Latest" } }
variable "release" { default = null }
variable "team" { default = "shop" }

resource "aws_eks_node_group" "web" {
  cluster_name    = "main"
  node_group_name = "web"
  node_role_arn   = "arn:aws:iam::111122223333:role/node"
  subnet_ids      = ["subnet-0a"]
  release_version = var.release
  labels          = { team = var.team }

  dynamic "launch_template" {
    for_each = var.template[*]
    content {
      name    = launch_template.value.name
      version = launch_template.value.version
    }
  }

  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 3
  }
}
