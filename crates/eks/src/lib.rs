//! The provider for Amazon EKS managed node groups.
