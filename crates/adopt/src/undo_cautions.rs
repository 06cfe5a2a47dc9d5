//! Warnings for `--undo`: what would keep a resource's plan from being empty once it is back with upstream.

use poolwright_hcl::Item;
use poolwright_model::ResourceText;

use super::route::ResourceRoute;

/// Each caution names the fault and its cure.
pub(crate) fn cautions(resource: &ResourceRoute) -> Vec<&'static str> {
    let rotation = resource.has("rotation").then_some("Upstream has no `rotation` block. Delete it.");
    let own = resource.destination.replacement.cautions.iter().filter(|caution| (caution.applies)(resource));
    rotation.into_iter().chain(own.map(|caution| caution.message)).collect()
}

impl ResourceRoute<'_> {
    fn under(&self, name: &str) -> impl Iterator<Item = &Item> {
        let items = self.block.0.iter().flat_map(|(_, body)| &body.children);
        items.filter(move |item| item.name == name).flat_map(|block| &block.children)
    }
}

impl ResourceText for ResourceRoute<'_> {
    fn type_name(&self) -> &str {
        self.type_name
    }

    fn text(&self, argument: &str) -> Option<&str> {
        self.block.text(argument)
    }

    fn text_in(&self, blocks: &[&str], argument: &str) -> Option<&str> {
        let mut items = Vec::from_iter(self.block.0.iter().flat_map(|(_, body)| &body.children));
        for block in blocks {
            items = items.into_iter().filter(|item| item.name == *block).flat_map(|item| &item.children).collect();
        }
        items.into_iter().filter(|item| item.name == argument).find_map(|item| item.value.as_deref())
    }

    fn has(&self, name: &str) -> bool {
        self.block.get(name).is_some() || self.under("dynamic").any(|block| block.name == name)
    }

    fn ignores(&self, argument: &str) -> bool {
        let lists = self.under("lifecycle").filter(|item| item.name == "ignore_changes");
        lists.filter_map(|list| list.value.as_deref()).any(|list| list == "all" || list.contains(argument))
    }
}
