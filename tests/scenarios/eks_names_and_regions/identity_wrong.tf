import {
  to = aws_eks_node_group.fixed
  identity = {
    account_id      = "444455556666"
    region          = "eu-west-1"
    cluster_name    = "far"
    node_group_name = "a-name-of-sixty-three-characters-that-leaves-no-room-for-suffix"
  }
}
