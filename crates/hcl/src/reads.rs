//! Finds the attributes that a file's expressions read, such as `TYPE.NAME[0].block[*].attribute`.

use hcl_edit::Span;
use hcl_edit::expr::{Traversal, TraversalOperator};
use hcl_edit::structure::Body;
use hcl_edit::visit::{Visit, visit_traversal};

use super::syntax::Item;

/// One chain of attribute accesses in an expression.
pub struct AttributeRead {
    /// Its byte offset in the file's text.
    pub offset: usize,
    /// The names between the dots, without the indexes and splats.
    pub names: Vec<String>,
}

#[derive(Default)]
struct Collector(Vec<AttributeRead>);

impl Visit for Collector {
    fn visit_traversal(&mut self, traversal: &Traversal) {
        if let Some(first) = traversal.expr.as_variable() {
            let attributes = traversal.operators.iter().filter_map(|operator| match operator.value() {
                TraversalOperator::GetAttr(name) => Some(name.as_str()),
                _ => None,
            });
            let names = [first.as_str()].into_iter().chain(attributes).map(Into::into).collect();
            let span = traversal.span().or(traversal.expr.span());
            self.0.push(AttributeRead { offset: span.unwrap_or_default().start, names });
        }
        visit_traversal(self, traversal);
    }
}

pub(crate) fn in_native(body: &Body) -> Vec<AttributeRead> {
    let mut collector = Collector::default();
    collector.visit_body(body);
    collector.0
}

/// JSON syntax holds its expressions in strings, as templates. A string that is no template reads nothing.
pub(crate) fn in_json(items: &[Item]) -> Vec<AttributeRead> {
    let in_item = |item: &Item| {
        let mut collector = Collector(Vec::new());
        if let Some(Ok(template)) = item.value.as_deref().map(hcl_edit::parser::parse_template) {
            collector.visit_template(&template);
        }
        let own = collector.0.into_iter().map(|read| AttributeRead { offset: item.span.start, ..read });
        own.chain(in_json(&item.children)).collect::<Vec<_>>()
    };
    items.iter().flat_map(in_item).collect()
}
