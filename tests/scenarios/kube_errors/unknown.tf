resource "terraform_data" "cluster" {
  input = false
}

provider "kubernetes" {
  insecure = terraform_data.cluster.output
}
