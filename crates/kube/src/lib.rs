//! The provider for Kubernetes node taints.

mod connection;
mod node_reads;
mod nodes;
mod settings;
mod taint;
mod upstream;

use std::sync::Arc;

use poolwright_model::schema::Block;
use poolwright_model::{DataSource, Diagnostics, Provider, Resource, Spec, Value, Waivers, data_source, resource};

use connection::Connection;
pub use nodes::NODES;
pub use settings::SETTINGS;
pub use taint::{NODE_TAINT, may_hide_a_hard_taint, taints_in};
pub use upstream::STAND_IN;

pub const RESOURCES: &[&Spec] = &[&NODE_TAINT];
pub const DATA_SOURCES: &[&Spec] = &[&NODES];

static BLOCK: Spec = Spec::new("kube", "provider", 0, SETTINGS, "Taints Kubernetes nodes, and lists them.");

pub fn provider(waivers: Waivers) -> Arc<dyn Provider> {
    Arc::new(Kube { waivers, connection: Arc::default() })
}

struct Kube {
    waivers: Waivers,
    connection: Arc<Connection>,
}

impl Provider for Kube {
    fn schema(&self) -> Block {
        BLOCK.schema().block
    }

    fn validate(&self, config: &Value) -> Diagnostics {
        [settings::validate(config), self.waivers.report(BLOCK.judge_create(config, None))].concat()
    }

    fn configure(&self, config: Value) -> Diagnostics {
        self.connection.configure(&config).err().into_iter().collect()
    }

    fn resources(&self) -> Vec<Arc<dyn Resource>> {
        vec![resource(taint::NodeTaint(self.connection.clone()), &self.waivers)]
    }

    fn data_sources(&self) -> Vec<Arc<dyn DataSource>> {
        vec![data_source(nodes::Nodes(self.connection.clone()), &self.waivers)]
    }
}
