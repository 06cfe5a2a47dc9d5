# EKS deletes and shrinks a group with no regard for disruption budgets. Here a delete drains first, and a plan says
# what a lower count would break. Run it in `poolwright sandbox --eks-cluster shop`.
#   kubectl --kubeconfig "$POOLWRIGHT_KUBECONFIGS/shop" apply -f workload.yaml
#   tofu plan -var nodes=1
#   tofu apply -var instance_type=m7i.xlarge
# Delete the budget before `tofu destroy`, as its pods have nowhere else to go.

terraform {
  required_providers {
    eks = { source = "terraform.local/poolwright/eks" }
  }
}

variable "instance_type" {
  default = "m6i.large"
}

variable "nodes" {
  default = 2
}

resource "aws_eks_node_group" "apps" {
  provider        = eks
  cluster_name    = "shop"
  node_group_name = "apps"
  node_role_arn   = "arn:aws:iam::111122223333:role/nodes"
  subnet_ids      = ["subnet-0a", "subnet-0b"]
  instance_types  = [var.instance_type]

  scaling_config {
    min_size     = 0
    desired_size = var.nodes
    max_size     = 4
  }
}
