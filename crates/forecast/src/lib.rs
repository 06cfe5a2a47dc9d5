//! Each pod's fate under a change to its cluster's nodes, with no I/O.

#![expect(dead_code, unused_imports, reason = "the snapshot is read by the simulation, which is not here yet")]

mod change;
mod labels;
mod outcome;
mod quantity;
mod resources;
mod snapshot;
mod summary;
mod taints;

pub use change::{Change, Drain, Edit, Method, Pool, Pools, Shape};
pub use outcome::{BudgetEffect, BudgetFate, Fate, Forecast, PodFate};
pub use quantity::{Quantity, QuantityError};
pub use snapshot::{Kind, PageError, Snapshot};
pub use summary::{Group, Summary};
