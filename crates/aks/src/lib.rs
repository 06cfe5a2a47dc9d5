//! The provider for Azure Kubernetes Service.

mod arm;
mod azure;
mod cluster;
mod environment;
mod family;
mod group;
mod id;
mod pool;
mod preflight;
mod retry;
mod rules;
mod settings;
mod sign_in;
mod specs;
mod tables;
mod upstream;

use std::sync::Arc;

use poolwright_cloud::{Network, Transport};
use poolwright_model::schema::Block;
use poolwright_model::{
    DataSource, Diagnostics, Provider, Resource, Spec, Value, Variables, Waivers, data_source, resource, table,
};

use crate::azure::Azure;
pub use crate::family::FAMILY;
pub use crate::settings::SETTINGS;
use crate::settings::Settings;
pub use crate::specs::{CLUSTER, DATA_SOURCES, GROUP, POOL, RESOURCES, SUBSCRIPTION};
pub use crate::upstream::STAND_IN;

static BLOCK: Spec = Spec::new("aks", "provider", 0, SETTINGS, "Azure Kubernetes Service.");

pub fn provider(waivers: Waivers) -> Arc<dyn Provider> {
    provider_over(Arc::new(Network::default()), Arc::new(|name| std::env::var(name).ok()), waivers)
}

/// The provider with a network and an environment of the caller's own.
pub fn provider_over(transport: Arc<dyn Transport>, variables: Variables, waivers: Waivers) -> Arc<dyn Provider> {
    Arc::new(Aks { azure: Arc::new(Azure::new(transport)), variables, waivers })
}

struct Aks {
    azure: Arc<Azure>,
    variables: Variables,
    waivers: Waivers,
}

impl Provider for Aks {
    fn schema(&self) -> Block {
        BLOCK.schema().block
    }

    fn validate(&self, config: &Value) -> Diagnostics {
        [table::notices(SETTINGS, config), self.waivers.report(BLOCK.judge_create(config, None))].concat()
    }

    fn configure(&self, config: Value) -> Diagnostics {
        self.azure.manager.configure(&config);
        self.azure.preflight.configure(&config, self.waivers.allows(preflight::SKIPPED.code));
        self.azure.settings.get_or_init(|| Settings::new(config, self.variables.clone()));
        self.azure.sign_in_early();
        Diagnostics::new()
    }

    fn resources(&self) -> Vec<Arc<dyn Resource>> {
        vec![
            resource(cluster::Clusters(self.azure.clone()), &self.waivers),
            resource(pool::Pools(self.azure.clone()), &self.waivers),
            resource(group::Groups(self.azure.clone()), &self.waivers),
        ]
    }

    fn data_sources(&self) -> Vec<Arc<dyn DataSource>> {
        vec![data_source(group::Subscriptions(self.azure.clone()), &self.waivers)]
    }
}
