//! Values as MessagePack, laid out by their type.

mod decode;
mod encode;
#[cfg(test)]
mod tests;

pub use decode::decode;
pub use encode::{Unknowns, encode};

pub const NULL: &[u8] = &[0xc0];

pub fn is_null(bytes: &[u8]) -> bool {
    bytes.is_empty() || bytes == NULL
}
