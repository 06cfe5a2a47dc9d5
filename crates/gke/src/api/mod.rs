//! Google's APIs: clients, reads and operations.

mod client;
mod errors;
mod instance_groups;
pub(crate) mod machine_types;
mod operations;
mod reads;
mod timeout;

pub(crate) use client::Api;
pub(crate) use errors::{MAX_CONFLICTS, is_stale};
pub(crate) use instance_groups::{InstanceGroups, group_address};
pub(crate) use operations::Started;
