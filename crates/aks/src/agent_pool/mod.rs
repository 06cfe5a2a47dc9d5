//! A pool's document, which AKS calls an agent pool profile. No I/O.
//!
//! A cluster's default pool and a pool that is a resource of its own have the same document, so both resources use this.

pub mod allocatable;
mod format;
pub mod profile;
pub mod resources;
mod shape;
mod vm_size;

pub use self::format::{FORMAT, view};
