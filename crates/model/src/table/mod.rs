//! Argument tables, and the walks that derive everything else from them.

mod arg;
mod codec;
mod compare;
mod context;
pub(crate) mod derived;
mod doubt;
pub(crate) mod draft;
mod form;
pub(crate) mod judge;
pub(crate) mod ownership;
pub(crate) mod patch;
pub(crate) mod read;
mod requirement;
mod schema;
pub(crate) mod unset;
mod walk;

pub use arg::{Arg, Exception, Flow, Kind, Lit, Off, Table, Type, Update, joined, total_rows};
pub use codec::Codec;
pub use context::{Context, Test};
pub use derived::Derivation;
pub use draft::{Deleted, Deletion};
pub use form::Form;
pub use judge::notices;
pub use patch::{Change, Patch, Via};
pub use requirement::{Limit, Requirement};
pub use schema::block;
pub use walk::{Row, conform, rows};
