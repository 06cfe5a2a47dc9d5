//! The resources and data sources that the provider serves.

pub(crate) mod cluster;
mod common;
pub(crate) mod data_sources;
pub(crate) mod node_pool;
pub(crate) mod service_account;
