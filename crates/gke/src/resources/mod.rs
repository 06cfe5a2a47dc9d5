//! The resources and data sources that the provider serves.

pub mod cluster;
mod common;
pub mod data_sources;
pub mod node_pool;
pub mod service_account;
