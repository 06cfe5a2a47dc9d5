//! A whole provider, from the [`Spec`] of its block and the types that it serves.

use std::sync::Arc;

use crate::schema::Block;
use crate::{
    DataSource, Diagnostics, Lookup, Provider, Remote, Resource, Spec, Value, Waivers, data_source, resource, table,
};

/// A [`Provider`] that is put together from its resources and data sources.
pub struct DeclaredProvider {
    block: &'static Spec,
    waivers: Waivers,
    configure: Box<dyn Fn(Value) -> Diagnostics + Send + Sync>,
    check: fn(&Value) -> Diagnostics,
    resources: Vec<Arc<dyn Resource>>,
    data_sources: Vec<Arc<dyn DataSource>>,
}

impl DeclaredProvider {
    /// `configure` is [`Provider::configure`].
    pub fn new(
        block: &'static Spec,
        waivers: Waivers,
        configure: impl Fn(Value) -> Diagnostics + Send + Sync + 'static,
    ) -> Self {
        let (resources, data_sources) = Default::default();
        Self { block, waivers, configure: Box::new(configure), check: |_| Diagnostics::new(), resources, data_sources }
    }

    /// Adds a check of the provider block that its rows cannot make, and that cannot be waived.
    pub fn checking(self, check: fn(&Value) -> Diagnostics) -> Self {
        Self { check, ..self }
    }

    /// Adds a resource type.
    pub fn resource(mut self, remote: impl Remote) -> Self {
        self.resources.push(resource(remote, &self.waivers));
        self
    }

    /// Adds a data source.
    pub fn data_source(mut self, lookup: impl Lookup) -> Self {
        self.data_sources.push(data_source(lookup, &self.waivers));
        self
    }
}

impl Provider for DeclaredProvider {
    fn schema(&self) -> Block {
        self.block.schema().block
    }

    fn validate(&self, config: &Value) -> Diagnostics {
        let refusals = self.waivers.report(self.block.evaluate_create(config, None));
        [table::notices(self.block.args, config), (self.check)(config), refusals].concat()
    }

    fn configure(&self, config: Value) -> Diagnostics {
        (self.configure)(config)
    }

    fn resources(&self) -> Vec<Arc<dyn Resource>> {
        self.resources.clone()
    }

    fn data_sources(&self) -> Vec<Arc<dyn DataSource>> {
        self.data_sources.clone()
    }
}
