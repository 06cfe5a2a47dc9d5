//! Argument tables, and the walks that derive everything else from them.

mod arg;
mod codec;
mod form;
mod requirement;

pub use arg::{Arg, Context, Exception, Flow, Kind, Lit, Table, Type, Update, joined, total_rows};
pub use codec::Codec;
pub use form::Form;
pub use requirement::{Limit, Requirement};
