# Google's own modules carry this block, and keep it when the provider's source is swapped for ours.
terraform {
  provider_meta "google" {
    module_name = "blueprints/terraform/example/v1.0.0"
  }
}

resource "google_service_account" "nodes" {
  account_id = "pool-nodes"
}
