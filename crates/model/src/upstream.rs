//! What the commands must know to put a provider of ours in the place of upstream's.

use crate::{Spec, Table};

/// How one provider of ours takes the place of upstream's.
pub struct UpstreamReplacement {
    /// The providers that it can replace.
    pub upstreams: &'static [Upstream],
    /// The provider block that stands in for theirs.
    pub settings: Table,
    /// Whether a setting of theirs that `settings` lacks concerns only other services, so that a copy can leave it out.
    pub is_for_other_services: fn(&str) -> bool,
    /// The types that `adopt` routes.
    pub moved: &'static [&'static Spec],
    /// The service that those types belong to, as a sentence names it.
    pub service: Option<&'static str>,
    /// What a sentence calls those types.
    pub nouns: &'static [&'static str],
    /// What `adopt --undo` warns of, as upstream would then plan a change or fail.
    pub cautions: &'static [Caution],
    /// Whether a library of the provider's makes HTTP clients of its own, for which the proxy variables must be
    /// restated. Programs that the provider runs, such as a cloud's CLI, then inherit the restated ones.
    pub has_foreign_clients: bool,
}

/// A provider of HashiCorp's.
pub struct Upstream {
    /// The last part of its address.
    pub name: &'static str,
    /// Where two upstreams share one provider of ours, the second one's configurations get this alias, or this prefix.
    pub alias: Option<&'static str>,
}

/// Something in a resource's block that would cause a diff or an error after going back to upstream.
pub struct Caution {
    /// Whether the block has it.
    pub applies: fn(&dyn ResourceText) -> bool,
    /// The fault and its cure.
    pub message: &'static str,
}

/// A resource block as it is written, with nothing evaluated.
pub trait ResourceText {
    /// The block's first label.
    fn type_name(&self) -> &str;
    /// An argument's expression, or a plain string's contents.
    fn text(&self, argument: &str) -> Option<&str>;
    /// Like [`Self::text`], for an argument inside nested blocks, outermost first. `None` if it is itself a block.
    fn text_in(&self, blocks: &[&str], argument: &str) -> Option<&str>;
    /// Whether it has this argument or block, be it a dynamic one.
    fn has(&self, name: &str) -> bool;
    /// Whether `ignore_changes` covers this argument.
    fn ignores(&self, argument: &str) -> bool;
}
