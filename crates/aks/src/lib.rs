//! The provider for Azure Kubernetes Service.
