//! The provider for Amazon EKS managed node groups.

pub mod aws;
