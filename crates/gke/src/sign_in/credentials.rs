//! Which credentials the provider block and the environment select.

use std::path::{Path, PathBuf};
use std::time::Duration;

use poolwright_model::{Diagnostic, Json};
use secrecy::SecretString;
use url::Url;

use crate::provider_block::{PUBLIC_UNIVERSE, ProviderBlock, invalid};

pub(super) const CLOUD_PLATFORM: &str = "https://www.googleapis.com/auth/cloud-platform";
const DEFAULT_SCOPES: [&str; 2] = [CLOUD_PLATFORM, "https://www.googleapis.com/auth/userinfo.email"];
/// How long any token service gets to answer.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct SignIn {
    pub(super) method: Method,
    pub(super) impersonation: Option<Impersonation>,
    pub(super) scopes: Vec<String>,
}

#[derive(Clone)]
pub(super) enum Method {
    Token(SecretString),
    /// A key, a user's login, or an external or impersonated account.
    File(Json),
    Exchange {
        url: String,
        audience: String,
        identity_token: SecretString,
    },
    /// The metadata server: the standard one, or the one that `GCE_METADATA_HOST` names.
    Metadata,
}

#[derive(Clone)]
pub(super) struct Impersonation {
    pub(super) endpoint: Url,
    pub(super) account: String,
    pub(super) delegates: Vec<String>,
}

impl SignIn {
    /// Reads local files, but makes no request.
    pub(crate) fn choose(provider: ProviderBlock<'_>) -> Result<Self, Diagnostic> {
        let texts = |argument| provider.config.get(argument).strings().map(str::to_owned).collect::<Vec<_>>();
        let endpoint = provider.endpoint(&["iam_credentials"], "iamcredentials", "v1")?;
        let impersonation = match provider.text("external_credentials.service_account_email", &[]) {
            Some(account) => Some(Impersonation { endpoint, account, delegates: Vec::new() }),
            None => {
                provider.text("impersonate_service_account", &["GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"]).map(|account| {
                    Impersonation { endpoint, account, delegates: texts("impersonate_service_account_delegates") }
                })
            }
        };
        let scopes = Some(texts("scopes")).filter(|scopes| !scopes.is_empty());
        let scopes = scopes.unwrap_or_else(|| DEFAULT_SCOPES.map(String::from).into());
        Ok(Self { method: Method::choose(provider)?, impersonation, scopes })
    }

    /// Whether sign-in depends on an identity token that may last only minutes, and that we cannot renew.
    pub(crate) fn has_short_lived_token(&self) -> bool {
        match &self.method {
            Method::Exchange { .. } => true,
            Method::File(file) => file["credential_source"]["file"].is_string(),
            Method::Token(_) | Method::Metadata => false,
        }
    }
}

impl Method {
    fn choose(provider: ProviderBlock<'_>) -> Result<Self, Diagnostic> {
        if let Some(token) = provider.text("external_credentials.identity_token", &[]) {
            return Ok(Self::Exchange {
                url: format!("https://sts.{}/v1/token", provider.universe()),
                audience: provider.text("external_credentials.audience", &[]).unwrap_or_default(),
                identity_token: token.into(),
            });
        }
        // If either argument is set, all the variables are ignored.
        let (token, file) = match (provider.text("access_token", &[]), provider.text("credentials", &[])) {
            (None, None) => (
                provider.variable(&["GOOGLE_OAUTH_ACCESS_TOKEN"]),
                provider.variable(&["GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON"]),
            ),
            arguments => arguments,
        };
        if let Some(token) = token {
            return Ok(Self::Token(path_or_contents(token, "access_token", provider)?.trim().into()));
        }
        if let Some(file) = file {
            let origin = "The value of `credentials`, or of a variable for it such as GOOGLE_CREDENTIALS,";
            return Self::file(&path_or_contents(file, "credentials", provider)?, origin, provider);
        }
        if let Some(path) = provider.variable(&["GOOGLE_APPLICATION_CREDENTIALS"]) {
            // The path is not quoted, as the key itself is often put there by mistake.
            let text = std::fs::read_to_string(&path).map_err(|error| {
                let cure = "Set it to a file's path, or put the JSON itself in GOOGLE_CREDENTIALS.";
                let detail = format!("The file that it names could not be read: {error}. {cure}");
                Diagnostic::error("Invalid variable GOOGLE_APPLICATION_CREDENTIALS", detail)
            })?;
            return Self::file(&without_bom(&text), &format!("{path}, from GOOGLE_APPLICATION_CREDENTIALS,"), provider);
        }
        match gcloud_login(provider) {
            Some(path) => Self::file(&read(&path, "credentials")?, &path.display().to_string(), provider),
            None => Ok(Self::Metadata),
        }
    }

    fn file(text: &str, origin: &str, provider: ProviderBlock<'_>) -> Result<Self, Diagnostic> {
        let file =
            serde_json::from_str::<Json>(text).ok().filter(|file| file["type"].is_string()).ok_or_else(|| {
                let expected = "Give a service account key or another credentials file, as JSON or as its path.";
                invalid(
                    "credentials",
                    format!("{origin} is neither JSON with a \"type\" nor a file that holds it. {expected}"),
                )
            })?;
        let universe = file["universe_domain"].as_str().unwrap_or(PUBLIC_UNIVERSE);
        if universe != provider.universe() {
            let problem =
                format!("The credentials are for {universe:?}. Set `universe_domain` to that, or use others.");
            return Err(invalid("universe_domain", problem));
        }
        Ok(Self::File(file))
    }
}

fn gcloud_login(provider: ProviderBlock<'_>) -> Option<PathBuf> {
    let home = || provider.variable(&["HOME"]).map(|home| Path::new(&home).join(".config"));
    let folder = if cfg!(windows) { provider.variable(&["APPDATA"]).map(PathBuf::from) } else { home() }?;
    Some(folder.join("gcloud/application_default_credentials.json")).filter(|path| path.exists())
}

fn path_or_contents(text: String, argument: &str, provider: ProviderBlock<'_>) -> Result<String, Diagnostic> {
    let path = match (text.strip_prefix("~/"), provider.variable(&["HOME", "USERPROFILE"])) {
        (Some(rest), Some(home)) => Path::new(&home).join(rest),
        _ => PathBuf::from(&text),
    };
    if path.exists() { read(&path, argument) } else { Ok(without_bom(&text)) }
}

fn read(path: &Path, argument: &str) -> Result<String, Diagnostic> {
    let text = std::fs::read_to_string(path);
    text.map(|text| without_bom(&text))
        .map_err(|error| invalid(argument, format!("Could not read {}: {error}.", path.display())))
}

fn without_bom(text: &str) -> String {
    text.trim_start_matches('\u{feff}').to_owned()
}
