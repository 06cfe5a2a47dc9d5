//! Reads a Terraform or OpenTofu configuration, in native or JSON syntax, without evaluating it.
//!
//! [`ModuleTree::load`] follows the module calls from a root folder. Each [`Module`] holds its [`File`]s, and each
//! file is a tree of [`Item`]s that know their position in its text.

mod module;
mod reads;
mod syntax;
mod tree;

pub use module::{MergedBlock, Module, ProviderRef};
pub use reads::AttributeRead;
pub use syntax::{File, Item, Normalized, display_path, quoted, read_text};
pub use tree::{Call, MANIFEST, ModuleTree, is_local};
