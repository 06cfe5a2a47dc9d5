//! The modifiers that say how an API spells an argument.

use super::{Arg, Lit};
use crate::Codec;

/// What the argument's JSON path alone does not tell.
#[derive(Clone, Copy, Debug)]
pub struct ApiField {
    /// See [`Arg::codec`].
    pub codec: Codec,
    /// See [`Arg::via`].
    pub via: Option<&'static str>,
    /// See [`Arg::switch`].
    pub switch: Option<&'static str>,
    /// See [`Arg::when_absent`].
    pub absent: Option<Lit>,
}

impl ApiField {
    pub(super) const PLAIN: Self = Self { codec: Codec::Plain, via: None, switch: None, absent: None };
}

impl Arg {
    /// The API spells the value otherwise than a configuration does.
    pub const fn codec(mut self, codec: Codec) -> Self {
        self.api.codec = codec;
        self
    }

    /// Names the call or request field that carries changes to this row and to those inside it.
    pub const fn via(mut self, via: &'static str) -> Self {
        self.api.via = Some(via);
        self
    }

    /// Names the API's flag, relative to this block, that is true exactly when the block is configured.
    pub const fn switch(mut self, flag: &'static str) -> Self {
        self.api.switch = Some(flag);
        self
    }

    /// The value that a reply without the field stands for. By default that is zero, or the default of a defaulted
    /// text or number.
    pub const fn when_absent(mut self, value: Lit) -> Self {
        self.api.absent = Some(value);
        self
    }
}
