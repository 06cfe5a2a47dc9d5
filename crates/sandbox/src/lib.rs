//! A local AKS and GKE on loopback.
