//! A provider block's settings, and the connection to Resource Manager that is made from them on first use.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use poolwright_cloud::{Error, SharedRead, Transport};
use poolwright_model::{Job, Stop};

use crate::arm::Arm;
use crate::settings::Settings;
use crate::sign_in::has_short_lived_token;

const EARLY_SIGN_IN_LIMIT: Duration = Duration::from_secs(60);

pub(crate) struct Connection {
    pub settings: OnceLock<Settings>,
    transport: Arc<dyn Transport>,
    arm: OnceLock<Arc<Arm>>,
    connecting: SharedRead<Arc<Arm>>,
}

impl Connection {
    pub(crate) fn new(transport: Arc<dyn Transport>) -> Self {
        Self { settings: OnceLock::new(), transport, arm: OnceLock::new(), connecting: SharedRead::default() }
    }

    pub(crate) async fn arm(&self, job: &Job) -> Result<&Arm, Error> {
        if let Some(arm) = self.arm.get() {
            return Ok(arm);
        }
        let settings = self.settings.get().filter(|settings| settings.is_known()).ok_or_else(|| {
            Error::SignIn("the provider block depends on values that are not known yet. Apply those first.".into())
        })?;
        let connect = async { Arm::connect(settings, &self.transport, job).await.map(Arc::new) };
        let arm = self.connecting.get("", connect).await?;
        Ok(self.arm.get_or_init(|| arm))
    }

    /// Signs in now, in the background, if the credential is short-lived. The first request can wait for hours on other
    /// providers' resources, and the credential would have expired by then.
    pub(crate) fn sign_in_early(self: &Arc<Self>) {
        let is_due = self.settings.get().is_some_and(|settings| settings.is_known() && has_short_lived_token(settings));
        let Some(runtime) = tokio::runtime::Handle::try_current().ok().filter(|_| is_due) else { return };
        let connection = self.clone();
        runtime.spawn(async move {
            let job = Job::new(Stop::default(), EARLY_SIGN_IN_LIMIT);
            if let Err(error) = async { connection.arm(&job).await?.fetch_all_tokens().await }.await {
                log::warn!("Signing in will be tried again at the first request: {error}");
            }
        });
    }
}
