variable "size" {
  type = number
}

data "kubernetes_nodes" "all" {
  lifecycle {
    postcondition {
      condition     = length(self.nodes) == var.size
      error_message = "Some Nodes are missing."
    }
  }
}
