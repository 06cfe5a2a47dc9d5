//! Google's APIs: clients, reads and operations.

mod client;
mod errors;
mod instance_groups;
pub mod machine_types;
mod operations;
mod reads;
mod timeout;

pub use client::Api;
pub use errors::{MAX_CONFLICTS, is_stale};
pub use instance_groups::{InstanceGroups, group_address};
pub use operations::Started;
