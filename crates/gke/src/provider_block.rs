//! Reads the provider block's arguments, falling back on their environment variables.

use std::time::Duration;

use poolwright_model::{Diagnostic, Path, Value, parse_go_duration};
use url::Url;

pub(crate) const PUBLIC_UNIVERSE: &str = "googleapis.com";

/// Looks up an environment variable.
pub(crate) type Environment<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

/// The provider block and the environment. An argument wins over its variables, and an empty value counts as unset.
#[derive(Clone, Copy)]
pub(crate) struct ProviderBlock<'a> {
    pub config: &'a Value,
    pub environment: Environment<'a>,
}

impl ProviderBlock<'_> {
    pub(crate) fn variable(&self, names: &[&str]) -> Option<String> {
        names.iter().filter_map(|name| (self.environment)(name)).find(|value| !value.is_empty())
    }

    pub(crate) fn text(&self, argument: &str, variables: &[&str]) -> Option<String> {
        self.config.at(argument).text().map(str::to_owned).or_else(|| self.variable(variables))
    }

    pub(crate) fn universe(&self) -> &str {
        self.config.get("universe_domain").text().unwrap_or(PUBLIC_UNIVERSE)
    }

    /// The custom endpoint of the first of `products` that has one, or else `https://HOST.UNIVERSE/PATH/`.
    pub(crate) fn endpoint(&self, products: &[&str], host: &str, path: &str) -> Result<Url, Diagnostic> {
        let custom = products.iter().find_map(|product| {
            let argument = format!("{product}_custom_endpoint");
            let address = self.text(&argument, &[&format!("GOOGLE_{}", argument.to_uppercase())])?;
            Some((argument, address))
        });
        let (argument, address) =
            custom.unwrap_or_else(|| ("universe_domain".into(), format!("https://{host}.{}/{path}/", self.universe())));
        let url = Url::parse(&address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| invalid(&argument, format!("{address:?} is not an http or https address.")))
    }

    pub(crate) fn duration(&self, argument: &str) -> Option<Duration> {
        self.config.get(argument).text().and_then(parse_go_duration).filter(|length| !length.is_zero())
    }
}

pub(crate) fn invalid(argument: &str, problem: impl Into<String>) -> Diagnostic {
    Diagnostic::error(format!("Invalid provider setting {argument}"), problem).at(Path::root(argument.to_owned()))
}
