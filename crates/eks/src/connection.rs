//! What the node groups of one provider block share.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use poolwright_cloud::Transport;
use poolwright_model::{Diagnostic, Diagnostics, Value};

use crate::api::Api;
use crate::aws::Session;
use crate::tags::TagPolicy;

/// Settings that may still be unknown when the provider signs in.
const NOT_FOR_SIGNING_IN: [&str; 4] = ["default_tags", "forecast", "ignore_tags", "rotation"];

pub(crate) struct Connection {
    transport: Option<Arc<dyn Transport>>,
    variables: Arc<BTreeMap<String, String>>,
    api: OnceLock<Api>,
    tags: OnceLock<TagPolicy>,
}

impl Connection {
    pub(crate) fn new(transport: Option<Arc<dyn Transport>>, variables: BTreeMap<String, String>) -> Self {
        Self { transport, variables: Arc::new(variables), api: OnceLock::new(), tags: OnceLock::new() }
    }

    pub(crate) fn configure(&self, config: &Value) -> Diagnostics {
        self.tags.get_or_init(|| TagPolicy::read(config, &self.variables));
        let is_needed = |(name, value): (&str, &Value)| value.has_unknown() && !NOT_FOR_SIGNING_IN.contains(&name);
        if config.is_unknown() || config.entries().any(is_needed) {
            return Diagnostics::new();
        }
        let variables = self.variables.clone();
        match Session::new(config, Arc::new(move |name| variables.get(name).cloned()), self.transport.clone()) {
            Ok(session) => {
                let api = self.api.get_or_init(|| Api::new(session));
                api.manager.configure(config);
                api.session.warnings()
            }
            Err(problem) => vec![problem],
        }
    }

    pub(crate) fn api(&self) -> Result<&Api, Diagnostic> {
        self.api.get().ok_or_else(|| {
            Diagnostic::error(
                "The eks provider cannot sign in yet",
                "Its block depends on values that are known only after apply. Apply those first, with -target.",
            )
        })
    }

    pub(crate) fn tags(&self) -> &TagPolicy {
        self.tags.get_or_init(|| TagPolicy::read(&Value::Unknown, &self.variables))
    }
}
