//! Reads a Terraform or OpenTofu configuration, in native or JSON syntax, without evaluating it.
//!
//! [`Tree::load`] follows the module calls from a root folder. Each [`Module`] holds its [`File`]s, and each
//! file is a tree of [`Item`]s that know their position in its text.

mod module;
mod reads;
mod syntax;
mod tree;

pub use module::{Merged, Module, Reference};
pub use reads::Read;
pub use syntax::{File, Item, Meaning, quoted, read_text, shown};
pub use tree::{Call, MANIFEST, Tree, is_local};
