//! Drives real Terraform and OpenTofu against the sandbox, for tests.
