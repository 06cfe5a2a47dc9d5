//! The provider block and its environment variables.

use std::path::PathBuf;

use http::HeaderValue;
use poolwright_cloud::Trust;
use poolwright_model::{Diagnostic, Diagnostics, Path, Value, Variables};
use poolwright_net::Proxies;
use url::Url;

/// An argument wins over its variables, and an empty value counts as none. It has no `Debug`, as it holds secrets.
pub(super) struct Settings {
    pub block: Value,
    pub variables: Variables,
}

pub(super) fn invalid(argument: &str, problem: impl Into<String>) -> Diagnostic {
    Diagnostic::error(format!("Invalid provider setting {argument}"), problem).at(Path::root(argument.to_owned()))
}

impl Settings {
    pub(super) fn variable(&self, names: &[&str]) -> Option<String> {
        names.iter().filter_map(|name| (self.variables)(name)).find(|value| !value.is_empty())
    }

    pub(super) fn text(&self, argument: &str, variables: &[&str]) -> Option<String> {
        self.block.get(argument).text().map(str::to_owned).or_else(|| self.variable(variables))
    }

    pub(super) fn is_on(&self, argument: &str) -> bool {
        self.block.get(argument).is_true()
    }

    pub(super) fn region(&self) -> Option<String> {
        self.text("region", &["AWS_REGION", "AWS_DEFAULT_REGION"])
    }

    pub(super) fn limits_accounts(&self) -> bool {
        ["allowed_account_ids", "forbidden_account_ids"].iter().any(|list| !self.block.get(list).items().is_empty())
    }

    /// Fills in `$NAME`, `${NAME}` and a leading `~`, as upstream does.
    pub(super) fn path(&self, written: &str) -> PathBuf {
        let mut parts = written.split('$');
        let mut path = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let bare =
                || part.split_at(part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len()));
            let (name, rest) = part.strip_prefix('{').and_then(|part| part.split_once('}')).unwrap_or_else(bare);
            path += &if name.is_empty() { "$".to_owned() } else { self.variable(&[name]).unwrap_or_default() };
            path += rest;
        }
        match (path.strip_prefix("~/"), self.variable(&["HOME", "USERPROFILE"])) {
            (Some(rest), Some(home)) => PathBuf::from(home).join(rest),
            _ => path.into(),
        }
    }

    pub(super) fn user_agent(&self) -> Result<String, Diagnostic> {
        let appended = self.variable(&["TF_APPEND_USER_AGENT"]);
        let ours = [concat!("poolwright/", env!("CARGO_PKG_VERSION"))].into_iter();
        let products = ours.chain(self.block.get("user_agent").strings()).chain(appended.as_deref());
        let agent = products.map(str::trim).filter(|product| !product.is_empty()).collect::<Vec<_>>().join(" ");
        let problem = "`user_agent` or TF_APPEND_USER_AGENT holds a line break or a control character. Remove it.";
        HeaderValue::try_from(&agent).map(|_| agent).map_err(|_| invalid("user_agent", problem))
    }

    pub(super) fn proxies(&self) -> Result<Proxies, Diagnostic> {
        let written = |argument| self.block.get(argument).as_str().map(str::to_owned);
        for argument in ["http_proxy", "https_proxy"] {
            let alone = Proxies::read(&|name| written(argument).filter(|_| name == "HTTPS_PROXY"));
            if Url::parse("https://amazonaws.com").is_ok_and(|target| alone.proxy_for(&target).is_err()) {
                let cure = "Give a host and a port, or a URL that starts with http://, https:// or socks5://.";
                return Err(invalid(argument, cure));
            }
        }
        Ok(Proxies::read(&|name| match name {
            "HTTP_PROXY" => written("http_proxy").or_else(|| self.variable(&[name, "http_proxy"])),
            "HTTPS_PROXY" => written("https_proxy")
                .or_else(|| self.variable(&[name, "https_proxy"]))
                .or_else(|| written("http_proxy")),
            "NO_PROXY" => self.text("no_proxy", &[name, "no_proxy"]),
            _ => None,
        }))
    }

    pub(super) fn trust(&self) -> Trust {
        match self.text("custom_ca_bundle", &["AWS_CA_BUNDLE"]) {
            _ if self.is_on("insecure") => Trust::Any,
            Some(bundle) => Trust::Bundle(self.path(&bundle)),
            None => Trust::System,
        }
    }

    /// One warning for each setting that upstream honours and this provider does not.
    pub(super) fn warnings(&self) -> Diagnostics {
        let tag_policy = self.text("tag_policy_compliance", &["TF_AWS_TAG_POLICY_COMPLIANCE"]);
        let unfollowed = [
            (
                "tag_policy_compliance",
                tag_policy.is_some_and(|severity| severity != "disabled"),
                "This provider does not check node groups for the tags that your organization requires. Check them \
                 yourself, and set `tag_policy_compliance = \"disabled\"` in this provider's block.",
            ),
            (
                "retry_mode",
                self.block.get("retry_mode").text() == Some("adaptive"),
                "A throttled call waits and is tried again, but it does not slow other calls down. Remove \
                 `retry_mode` from this provider's block.",
            ),
            (
                "token_bucket_rate_limiter_capacity",
                self.block.get("token_bucket_rate_limiter_capacity").as_int().is_some_and(|capacity| capacity > 0),
                "Retries have no shared budget. Remove this argument from this provider's block, and limit them with \
                 `max_retries` and `timeouts`.",
            ),
            (
                "assume_role",
                matches!(self.block.get("assume_role").items(), [only] if only.get("role_arn").text().is_none()),
                "The block has no `role_arn`, so no role is assumed. Give it one, or remove the block.",
            ),
        ];
        let warning = |(argument, _, detail): (&'static str, bool, &str)| {
            Diagnostic::warning(format!("Provider setting {argument} has no effect"), detail).at(Path::root(argument))
        };
        unfollowed.into_iter().filter(|(_, is_set, _)| *is_set).map(warning).collect()
    }
}
