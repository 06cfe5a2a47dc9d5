variable "taints" { type = map(string) }
variable "force" { type = bool }

# One resource for each taint, all on one node.
resource "kubernetes_node_taint" "each" {
  for_each      = var.taints
  force         = var.force
  field_manager = "platform team"

  metadata {
    name = "a"
  }

  taint {
    key    = each.key
    value  = each.value
    effect = "NoSchedule"
  }
}
