//! The server side of Terraform's plugin protocol 6.
