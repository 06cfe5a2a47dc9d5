//! Values as MessagePack, laid out by their type.

mod decode;
mod encode;
#[cfg(test)]
mod tests;

pub(crate) use decode::decode;
pub(crate) use encode::{UnknownEncoding, encode};

pub(crate) const NULL: &[u8] = &[0xc0];

pub(crate) fn is_null(bytes: &[u8]) -> bool {
    bytes.is_empty() || bytes == NULL
}
