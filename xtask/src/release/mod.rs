//! Release files: an archive of the binary for each platform, and the providers as a mirror or a registry holds them.

mod dist;
mod join;
mod mirror;
mod sign;
mod sums;
#[cfg(test)]
mod tests;

pub use dist::dist;
pub use join::join;
pub use mirror::index;
pub use sign::SigningKey;
