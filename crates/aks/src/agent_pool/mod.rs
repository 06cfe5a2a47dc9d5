//! A pool's document, which AKS calls an agent pool profile. No I/O.
//!
//! The cluster resource uses it for its default pool, and the pool resource for every other pool.

pub(crate) mod allocatable;
mod format;
pub(crate) mod profile;
pub(crate) mod resources;
mod shape;
mod vm_size;

pub(crate) use self::format::{FORMAT, view};
