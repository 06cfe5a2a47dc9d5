//! Argument tables, and the walks that derive everything else from them.

mod arg;
mod codec;
mod compare;
mod context;
pub(crate) mod derived;
pub(crate) mod draft;
pub(crate) mod evaluate;
mod form;
mod notices;
pub(crate) mod ownership;
pub(crate) mod patch;
pub(crate) mod read;
mod requirement;
mod saved_plan;
mod schema;
pub(crate) mod unset;
mod walk;

pub use arg::{
    ApiField, Arg, Changing, Compatibility, Derivation, Entries, Exception, Flow, Kind, Lit, Off, Omission, Support,
    Table, Type, Unset, Update, joined, total_rows,
};
pub use codec::Codec;
pub use context::{RowContext, Test};
pub use draft::{Deleted, Deletion};
pub use form::Form;
pub use notices::notices;
pub use patch::{Change, Patch, Via};
pub use requirement::{Limit, Requirement};
pub use schema::block;
pub use walk::{Row, conform, rows};
