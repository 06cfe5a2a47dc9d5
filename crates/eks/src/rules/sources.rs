//! The evidence that rules cite as their `source`.

pub const SPECIFICATION: &str = "The EKS API's specification";
pub const REFERENCE: &str = "The EKS API reference";
pub const UPSTREAM: &str = "hashicorp/aws refuses it before sending";
