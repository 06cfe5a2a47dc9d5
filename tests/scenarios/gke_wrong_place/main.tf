variable "endpoint" {
  type    = string
  default = null
}

provider "google" {
  container_custom_endpoint = var.endpoint
}

resource "google_container_node_pool" "orphan" {
  name     = "orphan"
  cluster  = "missing"
  location = "us-central1-a"
}
