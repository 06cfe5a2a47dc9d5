//! What the resources share once the provider block has been configured.

use std::sync::{Arc, OnceLock};

use poolwright_cloud::Transport;
use poolwright_model::{Diagnostic, Value, Variables};

use crate::api::Api;
use crate::preflight::LiveChecks;
use crate::settings::Settings;

/// Settings that only fill in what a resource omits, so that requests can be made while they are unknown.
const DEFAULTS: [&str; 7] = ["project", "region", "zone", "default_labels", "deletion_policy", "rotation", "preflight"];

#[derive(Clone, Default)]
pub(crate) struct Connection(Arc<OnceLock<Configured>>);

struct Configured {
    api: Arc<Api>,
    checks: LiveChecks,
    /// Those of [`DEFAULTS`] that are known only after apply.
    unknown: Vec<&'static str>,
}

impl Connection {
    pub(crate) fn configure(
        &self,
        config: &Value,
        transport: &Arc<dyn Transport>,
        variables: &Variables,
        is_skip_waived: bool,
    ) -> Result<(), Diagnostic> {
        if config.is_unknown() || config.entries().any(|(name, value)| value.has_unknown() && !DEFAULTS.contains(&name))
        {
            return Ok(());
        }
        let api = Arc::new(Api::new(Settings::read(config, &**variables)?, transport.clone()));
        api.manager.configure(config);
        api.preflight.configure(config, is_skip_waived);
        api.sign_in_early();
        let unknown = DEFAULTS.into_iter().filter(|name| config.get(name).has_unknown()).collect();
        self.0.get_or_init(|| Configured { checks: LiveChecks::new(api.clone()), api, unknown });
        Ok(())
    }

    pub(crate) fn api(&self) -> Result<&Arc<Api>, Diagnostic> {
        self.0.get().map(|configured| &configured.api).ok_or_else(|| {
            Diagnostic::error(
                "The gke provider cannot sign in yet",
                "Its block depends on values that are known only after apply. Apply those first, with -target.",
            )
        })
    }

    /// `None` if preflight is off, or the provider cannot sign in yet.
    pub(crate) fn for_preflight(&self) -> Option<&LiveChecks> {
        self.0.get().filter(|configured| configured.api.preflight.is_on()).map(|configured| &configured.checks)
    }

    /// The settings, unless the project or location of a resource with these values is still unknown.
    pub(crate) fn settings_to_locate(&self, values: &Value) -> Option<&Settings> {
        let is_placed = !["project", "location"].iter().any(|argument| values.get(argument).is_unknown());
        self.settings(&["project", "region", "zone"]).filter(|_| is_placed)
    }

    /// The settings, unless one of the `needed` ones is unknown.
    pub(crate) fn settings(&self, needed: &[&str]) -> Option<&Settings> {
        let configured = self.0.get()?;
        needed.iter().all(|name| !configured.unknown.contains(name)).then_some(&configured.api.settings)
    }
}
