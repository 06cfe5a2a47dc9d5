//! The provider, and the connection that its resources share.

use std::sync::{Arc, OnceLock};

use poolwright_cloud::{Network, Transport};
use poolwright_model::{Diagnostic, Diagnostics, Provider, ProviderShell, Spec, Value, Variables, Waivers};

use crate::api::Api;
use crate::settings::Settings;
use crate::{SETTINGS, cluster, data, pool, preflight, service_account};

static BLOCK: Spec = Spec::new("gke", "provider", 0, SETTINGS, "Signs in to Google Cloud.");

/// Settings that only fill in what a resource omits, so that requests can be made while they are unknown.
const DEFAULTS: [&str; 7] = ["project", "region", "zone", "default_labels", "deletion_policy", "rotation", "preflight"];

pub fn provider(waivers: Waivers) -> Arc<dyn Provider> {
    provider_over(Arc::new(Network::default()), Arc::new(|name| std::env::var(name).ok()), waivers)
}

/// The provider, with something else in place of the network and the environment.
pub fn provider_over(transport: Arc<dyn Transport>, variables: Variables, waivers: Waivers) -> Arc<dyn Provider> {
    let connection = Connection::default();
    let (configured, is_gap_waived) = (connection.clone(), waivers.allows(preflight::SKIPPED.code));
    let configure = move |config| {
        Diagnostics::from_iter(configured.configure(&config, &transport, &variables, is_gap_waived).err())
    };
    let shell = ProviderShell::new(&BLOCK, waivers, configure)
        .resource(cluster::Clusters(connection.clone()))
        .resource(pool::Pools(connection.clone()))
        .resource(service_account::Accounts(connection.clone()))
        .data_source(data::Projects(connection.clone()))
        .data_source(data::Accounts(connection));
    Arc::new(shell)
}

#[derive(Clone, Default)]
pub struct Connection(Arc<OnceLock<Configured>>);

struct Configured {
    api: Arc<Api>,
    /// Those of [`DEFAULTS`] that are known only after apply.
    unknown: Vec<&'static str>,
}

impl Connection {
    fn configure(
        &self,
        config: &Value,
        transport: &Arc<dyn Transport>,
        variables: &Variables,
        is_gap_waived: bool,
    ) -> Result<(), Diagnostic> {
        if config.is_unknown() || config.entries().any(|(name, value)| value.has_unknown() && !DEFAULTS.contains(&name))
        {
            return Ok(());
        }
        let api = Arc::new(Api::new(Settings::read(config, &**variables)?, transport.clone()));
        api.manager.configure(config);
        api.preflight.configure(config, is_gap_waived);
        api.sign_in_early();
        let unknown = DEFAULTS.into_iter().filter(|name| config.get(name).has_unknown()).collect();
        self.0.get_or_init(|| Configured { api, unknown });
        Ok(())
    }

    pub fn api(&self) -> Result<&Arc<Api>, Diagnostic> {
        self.0.get().map(|configured| &configured.api).ok_or_else(|| {
            Diagnostic::error(
                "The gke provider cannot sign in yet",
                "Its block depends on values that are known only after apply. Apply those first, with -target.",
            )
        })
    }

    /// The API, if preflight is on and the provider can sign in.
    pub fn for_preflight(&self) -> Option<&Api> {
        self.api().ok().map(Arc::as_ref).filter(|api| api.preflight.is_on())
    }

    /// The settings, if it is known where a resource with these values goes.
    pub fn placing(&self, values: &Value) -> Option<&Settings> {
        let is_placed = !["project", "location"].iter().any(|argument| values.get(argument).is_unknown());
        self.settings(&["project", "region", "zone"]).filter(|_| is_placed)
    }

    /// The settings, unless one of the `needed` ones is unknown.
    pub fn settings(&self, needed: &[&str]) -> Option<&Settings> {
        let configured = self.0.get()?;
        needed.iter().all(|name| !configured.unknown.contains(name)).then_some(&configured.api.settings)
    }
}
