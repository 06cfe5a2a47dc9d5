//! The evidence that rules cite as their `source`.

pub(crate) const SPECIFICATION: &str = "The EKS API's specification";
pub(crate) const REFERENCE: &str = "The EKS API reference";
pub(crate) const UPSTREAM: &str = "hashicorp/aws refuses it before sending";
