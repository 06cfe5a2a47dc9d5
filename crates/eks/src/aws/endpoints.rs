//! Where each service is, by region, partition and settings.

use poolwright_cloud::Error;
use poolwright_model::parse_go_bool;
use url::Url;

use super::profiles::Profiles;
use super::settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Service {
    Eks,
    Ec2,
    Sts,
    Sso,
    SsoOidc,
}

impl Service {
    /// The service's name in the `endpoints` block, in a profile's `services` section and in a signature.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Eks => "eks",
            Self::Ec2 => "ec2",
            Self::Sts => "sts",
            Self::Sso => "sso",
            Self::SsoOidc => "sso_oidc",
        }
    }

    pub(super) fn host(self, region: &str, is_fips: bool, is_dual_stack: bool) -> String {
        let name = match self {
            Self::Sso => "portal.sso",
            Self::SsoOidc => "oidc",
            _ => self.name(),
        };
        let partition = PARTITIONS.iter().find(|(prefix, ..)| region.starts_with(prefix));
        let (_, domain, dual_stack_domain) = partition.unwrap_or(&COMMERCIAL);
        match (is_fips, is_dual_stack) {
            (false, false) => format!("{name}.{region}.{domain}"),
            (false, true) => format!("{name}.{region}.{dual_stack_domain}"),
            (true, true) => format!("{name}-fips.{region}.{dual_stack_domain}"),
            // GovCloud's usual addresses are the FIPS ones.
            (true, false) if region.starts_with("us-gov-") => format!("{name}.{region}.{domain}"),
            (true, false) if self == Self::Eks && partition.is_none() => format!("fips.eks.{region}.{domain}"),
            (true, false) => format!("{name}-fips.{region}.{domain}"),
        }
    }
}

/// A partition's region prefix, its domain, and its domain for dual-stack addresses.
type Partition = (&'static str, &'static str, &'static str);

const COMMERCIAL: Partition = ("", "amazonaws.com", "api.aws");

const PARTITIONS: [Partition; 6] = [
    ("cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"),
    ("eusc-", "amazonaws.eu", "api.amazonwebservices.eu"),
    ("us-iso-", "c2s.ic.gov", "api.aws.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov", "api.aws.scloud"),
    ("eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"),
    ("us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"),
];

/// A region goes into a host name, so even with validation off it must be one label. AWS adds regions, so only the
/// shape of the name is checked.
pub(super) fn check_region(region: &str, settings: &Settings) -> Result<(), String> {
    let words: Vec<_> = region.split('-').collect();
    let consists = |word: &str, test: fn(&u8) -> bool| !word.is_empty() && word.as_bytes().iter().all(test);
    if region.len() > 63 || !words.iter().all(|word| consists(word, u8::is_ascii_alphanumeric)) {
        return Err(format!("{region:?} is not a region. Write a name such as eu-west-1."));
    }
    let looks_right = matches!(&words[..], [place @ .., number] if place.len() > 1
        && place.iter().all(|word| consists(word, u8::is_ascii_lowercase))
        && consists(number, u8::is_ascii_digit));
    if looks_right || settings.is_on("skip_region_validation") {
        return Ok(());
    }
    Err(format!("{region:?} is not a region. Write a name such as eu-west-1, or set `skip_region_validation`."))
}

/// Parses an endpoint's URL. The error does not quote it, as it can hold a password.
pub(super) fn address(text: &str, origin: &str) -> Result<Url, String> {
    let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url));
    url.ok_or_else(|| format!("{origin} must be a URL that starts with https:// or http://, with no user or query."))
}

/// The service's URL in the provider's `endpoints` blocks.
pub(super) fn in_block(service: Service, settings: &Settings) -> Result<Option<Url>, String> {
    let mut blocks = settings.block.get("endpoints").items().iter();
    let text = blocks.find_map(|block| block.get(service.name()).text());
    text.map(|text| address(text, &format!("`endpoints.{}`", service.name()))).transpose()
}

/// The service's URL. A custom one is used unchanged, whatever the FIPS and dual-stack settings say.
pub(super) fn endpoint(service: Service, region: &str, settings: &Settings, profiles: &Profiles) -> Result<Url, Error> {
    let find = || {
        check_region(region, settings)?;
        if let Some(url) = in_block(service, settings)? {
            return Ok(url);
        }
        if let Some(url) = configured(service, settings, profiles)? {
            return Ok(url);
        }
        let is_on = |key: &str| Ok::<_, String>(settings.is_on(key) || flag(key, settings, profiles)?);
        let host = service.host(region, is_on("use_fips_endpoint")?, is_on("use_dualstack_endpoint")?);
        address(&format!("https://{host}"), &host)
    };
    find().map_err(Error::SignIn)
}

fn configured(service: Service, settings: &Settings, profiles: &Profiles) -> Result<Option<Url>, String> {
    if flag("ignore_configured_endpoint_urls", settings, profiles)? {
        return Ok(None);
    }
    let own = format!("AWS_ENDPOINT_URL_{}", service.name().to_uppercase());
    let older: &[&str] = if service == Service::Sts { &["TF_AWS_STS_ENDPOINT", "AWS_STS_ENDPOINT"] } else { &[] };
    let mut names = [own.as_str()].into_iter().chain(older.iter().copied()).chain(["AWS_ENDPOINT_URL"]);
    let in_variable = names.find_map(|name| Some(address(&settings.variable(&[name])?, name)));
    let in_profile = || {
        let text = profiles.endpoint_of(service.name()).or_else(|| profiles.get("endpoint_url"))?;
        Some(address(&text, &format!("`endpoint_url` of the profile {:?}", profiles.selected)))
    };
    in_variable.or_else(in_profile).transpose()
}

/// A flag's variable, or else its setting in the profile.
fn flag(key: &str, settings: &Settings, profiles: &Profiles) -> Result<bool, String> {
    let variable = format!("AWS_{}", key.to_uppercase());
    let Some(text) = settings.variable(&[&variable]).or_else(|| profiles.get(key)) else { return Ok(false) };
    parse_go_bool(&text.to_lowercase())
        .ok_or_else(|| format!("{variable}, or `{key}` in the profile, is {text:?}. Set it to true or false."))
}
