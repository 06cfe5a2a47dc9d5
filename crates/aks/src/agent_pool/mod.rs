//! A pool's document, which AKS calls an agent pool profile. No I/O.
//!
//! The cluster resource uses it for its default pool, and the pool resource for every other pool.

pub mod allocatable;
mod format;
pub mod profile;
pub mod resources;
mod shape;
mod vm_size;

pub use self::format::{FORMAT, view};
