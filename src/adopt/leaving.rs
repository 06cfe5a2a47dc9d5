//! What stands between a resource and an empty plan once it is back with upstream.

use poolwright_model::ResourceText;

use super::route::Resource;
use super::syntax::Item;

/// Each is a sentence with the fault and its cure.
pub fn cautions(resource: &Resource) -> Vec<&'static str> {
    let rotation = resource.has("rotation").then_some("Upstream has no `rotation` block. Delete it.");
    let own = resource.served.stand_in.cautions.iter().filter(|caution| (caution.applies)(resource));
    rotation.into_iter().chain(own.map(|caution| caution.message)).collect()
}

impl Resource<'_> {
    fn under<'a>(&'a self, block: &'a str) -> impl Iterator<Item = &'a Item> {
        self.block.0.iter().flat_map(move |(_, body)| body.under(block))
    }
}

impl ResourceText for Resource<'_> {
    fn type_name(&self) -> &str {
        self.type_name
    }

    fn text(&self, argument: &str) -> Option<&str> {
        self.block.text(argument)
    }

    fn has(&self, name: &str) -> bool {
        self.block.get(name).is_some() || self.under("dynamic").any(|block| block.name == name)
    }

    fn ignores(&self, argument: &str) -> bool {
        let lists = self.under("lifecycle").filter(|item| item.name == "ignore_changes");
        lists.filter_map(|list| list.value.as_deref()).any(|list| list == "all" || list.contains(argument))
    }

    fn assigns(&self, block: &str, name: &str) -> bool {
        self.under(block).any(|item| item.name == name && item.value.is_some())
    }
}
