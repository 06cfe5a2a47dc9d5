//! Which credentials are used, in upstream's order.

use std::collections::BTreeMap;
use std::path::PathBuf;

use aws_credential_types::Credentials;
use poolwright_cloud::Error;
use poolwright_model::{Diagnostic, Value, parse_go_duration};
use secrecy::SecretString;

use super::profiles::Profiles;
use super::settings::{Settings, invalid};

/// Where the first credentials come from.
#[derive(Clone)]
pub(super) enum CredentialSource {
    BlockKeys(Credentials),
    VariableKeys(Credentials),
    /// Read again at each renewal, as other tools rewrite temporary keys in the files.
    ProfileKeys {
        profile: String,
    },
    WebIdentity {
        role: Box<Role>,
        token: IdentityToken,
    },
    Sso(Sso),
    Process {
        profile: String,
        command: SecretString,
    },
    Container,
    Instance,
}

#[derive(Clone)]
pub(super) enum IdentityToken {
    Text(SecretString),
    File(PathBuf),
}

#[derive(Clone)]
pub(super) struct Sso {
    pub profile: String,
    pub session: Option<String>,
    pub start_url: String,
    pub region: String,
    pub account: String,
    pub role: String,
}

#[derive(Clone, Default)]
pub(super) struct Role {
    pub arn: String,
    pub session_name: Option<String>,
    pub seconds: Option<i32>,
    pub external_id: Option<String>,
    pub source_identity: Option<String>,
    pub policy: Option<String>,
    pub policy_arns: Vec<String>,
    pub tags: BTreeMap<String, String>,
    pub transitive_tag_keys: Vec<String>,
}

/// A source, and the roles that are assumed after it in turn.
pub(super) struct CredentialChain {
    pub source: CredentialSource,
    pub roles: Vec<Role>,
}

/// The part of a chain that the provider block gives, which is known without reading a file.
pub(super) struct BlockCredentials {
    source: Option<CredentialSource>,
    roles: Vec<Role>,
}

impl BlockCredentials {
    pub(super) fn read(settings: &Settings) -> Result<Self, Diagnostic> {
        let text = |argument| settings.text(argument, &[]);
        let source = match (text("access_key"), text("secret_key"), text("token")) {
            (Some(id), Some(secret), token) => Some(CredentialSource::BlockKeys(keys(id, secret, token))),
            (None, None, None) => web_identity_block(settings)?,
            (id, ..) => {
                let missing = if id.is_none() { "access_key" } else { "secret_key" };
                return Err(invalid(missing, "Set both `access_key` and `secret_key`, or neither and no `token`."));
            }
        };
        let roles = match settings.block.get("assume_role").items() {
            [only] if only.get("role_arn").text().is_none() => &[],
            blocks => blocks,
        };
        let roles = roles.iter().map(|block| Role::read(block, "assume_role", None)).collect::<Result<_, _>>()?;
        Ok(Self { source, roles })
    }

    pub(super) fn complete(&self, settings: &Settings, profiles: &Profiles) -> Result<CredentialChain, Error> {
        let outside_files = match &self.source {
            Some(source) => Some(source.clone()),
            None if settings.text("profile", &[]).is_some() => None,
            None => in_variables(settings)?,
        };
        let mut chain = match outside_files {
            Some(source) => CredentialChain { source, roles: Vec::new() },
            None => of_profile(&profiles.selected, &[], settings, profiles)?,
        };
        chain.roles.extend(self.roles.iter().cloned());
        Ok(chain)
    }
}

impl Role {
    fn read(block: &Value, argument: &str, default_arn: Option<String>) -> Result<Self, Diagnostic> {
        let text = |name| block.get(name).text().map(str::to_owned);
        let texts = |name| block.get(name).strings().map(str::to_owned).collect();
        let arn = text("role_arn").or(default_arn).filter(|arn| arn.starts_with("arn:")).ok_or_else(|| {
            invalid(argument, "Set `role_arn` to a role's ARN, such as arn:aws:iam::123456789012:role/deploy.")
        })?;
        let seconds = text("duration").map(|text| {
            let seconds = parse_go_duration(&text).and_then(|length| length.as_secs().try_into().ok());
            let problem = || invalid(argument, format!("`duration` is {text:?}, and must be from 15m to 12h."));
            seconds.filter(|seconds| (900..=43_200).contains(seconds)).ok_or_else(problem)
        });
        let tags = block.get("tags").entries().filter_map(|(key, value)| Some((key.into(), value.as_str()?.into())));
        Ok(Self {
            arn,
            session_name: text("session_name"),
            seconds: seconds.transpose()?,
            external_id: text("external_id"),
            source_identity: text("source_identity"),
            policy: text("policy"),
            policy_arns: texts("policy_arns"),
            tags: tags.collect(),
            transitive_tag_keys: texts("transitive_tag_keys"),
        })
    }
}

fn keys(id: String, secret: String, token: Option<String>) -> Credentials {
    Credentials::new(id, secret, token, None, "poolwright")
}

fn variable_keys(settings: &Settings) -> Option<CredentialSource> {
    let id = settings.variable(&["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"])?;
    let secret = settings.variable(&["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"])?;
    Some(CredentialSource::VariableKeys(keys(id, secret, settings.variable(&["AWS_SESSION_TOKEN"]))))
}

pub(super) fn profile_keys(profile: &str, profiles: &Profiles) -> Option<Credentials> {
    let get = |key| profiles.of(profile, key);
    Some(keys(get("aws_access_key_id")?, get("aws_secret_access_key")?, get("aws_session_token")))
}

fn web_identity_block(settings: &Settings) -> Result<Option<CredentialSource>, Diagnostic> {
    const NAME: &str = "assume_role_with_web_identity";
    let block = settings.block.get(NAME).block();
    if block.entries().all(|(_, value)| value.is_null() || value.is_empty()) {
        return Ok(None);
    }
    let text = |name| block.get(name).text().map(str::to_owned);
    let given = match (text("web_identity_token"), text("web_identity_token_file")) {
        (None, None) => {
            (settings.variable(&["TF_AWS_WEB_IDENTITY_TOKEN"]), settings.variable(&["AWS_WEB_IDENTITY_TOKEN_FILE"]))
        }
        written => written,
    };
    let token = match given {
        (Some(token), None) => IdentityToken::Text(token.into()),
        (None, Some(file)) => IdentityToken::File(settings.path(&file)),
        _ => {
            let cure = "Set exactly one of `web_identity_token` and `web_identity_token_file`, or else exactly one of \
                        TF_AWS_WEB_IDENTITY_TOKEN and AWS_WEB_IDENTITY_TOKEN_FILE.";
            return Err(invalid(NAME, cure));
        }
    };
    let mut role = Role::read(block, NAME, settings.variable(&["AWS_ROLE_ARN"]))?;
    role.session_name = role.session_name.or_else(|| settings.variable(&["AWS_ROLE_SESSION_NAME"]));
    Ok(Some(CredentialSource::WebIdentity { role: role.into(), token }))
}

fn in_variables(settings: &Settings) -> Result<Option<CredentialSource>, Error> {
    let (None, Some(file)) = (variable_keys(settings), settings.variable(&["AWS_WEB_IDENTITY_TOKEN_FILE"])) else {
        return Ok(variable_keys(settings));
    };
    let arn = settings.variable(&["AWS_ROLE_ARN"]).ok_or_else(|| {
        Error::SignIn("AWS_WEB_IDENTITY_TOKEN_FILE is set without AWS_ROLE_ARN. Set both, or neither.".into())
    })?;
    let role = Role { arn, session_name: settings.variable(&["AWS_ROLE_SESSION_NAME"]), ..Role::default() };
    Ok(Some(CredentialSource::WebIdentity { role: role.into(), token: IdentityToken::File(file.into()) }))
}

fn container(settings: &Settings) -> Option<CredentialSource> {
    let address = settings.variable(&["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"]);
    address.map(|_| CredentialSource::Container)
}

fn unusable(profile: &str, problem: &str) -> Error {
    Error::SignIn(format!("the profile {profile:?} {problem}"))
}

/// `referrers` are the profiles whose `source_profile` led here.
fn of_profile(
    name: &str,
    referrers: &[&str],
    settings: &Settings,
    profiles: &Profiles,
) -> Result<CredentialChain, Error> {
    let get = |key| profiles.of(name, key);
    // A profile may be its own source. Its role counts only the first time.
    let is_repeat = referrers.contains(&name);
    let role = if is_repeat { None } else { profile_role(name, profiles)? };
    let has_keys = profile_keys(name, profiles).is_some();
    let parent = get("source_profile").filter(|_| !is_repeat && (referrers.is_empty() || !has_keys));

    let mut chain = if let Some(parent) = parent {
        profiles.ensure_exists(&parent)?;
        of_profile(&parent, &[referrers, &[name]].concat(), settings, profiles)?
    } else {
        let source = match own_source(name, role.as_ref(), settings, profiles)? {
            Some(source @ CredentialSource::WebIdentity { .. }) => {
                return Ok(CredentialChain { source, roles: Vec::new() });
            }
            Some(source) => source,
            None if referrers.is_empty() => container(settings).unwrap_or(CredentialSource::Instance),
            None if is_repeat => {
                return Err(unusable(name, "leads back to itself through `source_profile`. Break the circle."));
            }
            None => return Err(unusable(name, "is a `source_profile`, but has no credentials. Give it some.")),
        };
        CredentialChain { source, roles: Vec::new() }
    };
    chain.roles.extend(role);
    Ok(chain)
}

fn profile_role(name: &str, profiles: &Profiles) -> Result<Option<Role>, Error> {
    let get = |key| profiles.of(name, key);
    let sources = ["source_profile", "credential_source", "web_identity_token_file"];
    let arn = match (get("role_arn"), &Vec::from_iter(sources.into_iter().filter(|key| get(key).is_some()))[..]) {
        (_, [one, other, ..]) => return Err(unusable(name, &format!("has both `{one}` and `{other}`. Keep one."))),
        (None, [key]) => return Err(unusable(name, &format!("has `{key}` but no `role_arn`. Add the role."))),
        (None, []) => return Ok(None),
        (Some(arn), _) => arn,
    };
    if get("mfa_serial").is_some() {
        return Err(unusable(name, &format!("needs an MFA code, which a provider cannot ask for. {EXPORT}")));
    }
    let seconds = get("duration_seconds").map(|text| text.parse()).transpose();
    let seconds = seconds.map_err(|_| unusable(name, "has a `duration_seconds` that is no number. Correct it."))?;
    let (session_name, external_id) = (get("role_session_name"), get("external_id"));
    // STS refuses a session shorter than 15 minutes, so like upstream, ask for the default length instead.
    let seconds = seconds.filter(|seconds| *seconds >= 900);
    Ok(Some(Role { arn, session_name, external_id, seconds, ..Role::default() }))
}

const EXPORT: &str =
    "Use another profile, with `credential_process = aws configure export-credentials --profile NAME` for this one.";

fn own_source(
    name: &str,
    role: Option<&Role>,
    settings: &Settings,
    profiles: &Profiles,
) -> Result<Option<CredentialSource>, Error> {
    let get = |key| profiles.of(name, key);
    if profile_keys(name, profiles).is_some() {
        return Ok(Some(CredentialSource::ProfileKeys { profile: name.to_owned() }));
    }
    if let Some(kind) = get("credential_source") {
        let source = match kind.as_str() {
            "Environment" => variable_keys(settings).ok_or("Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."),
            "EcsContainer" => container(settings).ok_or("Run in a container that has a role."),
            "Ec2InstanceMetadata" => Ok(CredentialSource::Instance),
            _ => Err("Write Environment, EcsContainer or Ec2InstanceMetadata."),
        };
        let absent = |cure| unusable(name, &format!("has the `credential_source` {kind:?}, which is not here. {cure}"));
        return source.map(Some).map_err(absent);
    }
    if let (Some(file), Some(role)) = (get("web_identity_token_file"), role) {
        return Ok(Some(CredentialSource::WebIdentity {
            role: role.clone().into(),
            token: IdentityToken::File(file.into()),
        }));
    }
    // Tools that sign in through `credential_process` keep some `sso_` settings of their own beside it.
    let process = get("credential_process");
    if ["sso_session", "sso_start_url", "sso_account_id", "sso_role_name"].into_iter().any(|key| get(key).is_some()) {
        match sso(name, profiles) {
            Err(_) if process.is_some() => {}
            outcome => return outcome.map(|sso| Some(CredentialSource::Sso(sso))),
        }
    }
    if let Some(command) = process {
        return Ok(Some(CredentialSource::Process { profile: name.to_owned(), command: command.into() }));
    }
    if get("login_session").is_some() {
        return Err(unusable(name, &format!("comes from `aws login`, which is not supported. {EXPORT}")));
    }
    if get("aws_access_key_id").or_else(|| get("aws_secret_access_key")).is_some() {
        return Err(unusable(name, "has half of a key. Set both `aws_access_key_id` and `aws_secret_access_key`."));
    }
    Ok(None)
}

fn sso(name: &str, profiles: &Profiles) -> Result<Sso, Error> {
    let lacks = |what: &str| unusable(name, &format!("lacks {what}. Run `aws configure sso`."));
    let session = profiles.of(name, "sso_session");
    let section = session.as_deref().map(|session| {
        profiles.sections.sso_session(session).ok_or_else(|| lacks(&format!("its section [sso-session {session}]")))
    });
    let section = section.transpose()?;
    let need = |key: &str| {
        let in_section = section.and_then(|section| section.get(key)).map(str::to_owned);
        in_section.or_else(|| profiles.of(name, key)).ok_or_else(|| lacks(&format!("`{key}`")))
    };
    Ok(Sso {
        profile: name.to_owned(),
        start_url: need("sso_start_url")?,
        region: need("sso_region")?,
        account: need("sso_account_id")?,
        role: need("sso_role_name")?,
        session,
    })
}

impl CredentialSource {
    /// The error for when this source gave no credentials, or ones that were refused.
    pub(super) fn failed(&self, cause: &str) -> Error {
        let cure = match self {
            Self::BlockKeys(_) | Self::VariableKeys(_) | Self::ProfileKeys { .. } => {
                "Check that the key is whole, active and not expired.".into()
            }
            Self::WebIdentity { .. } => "Check that the token is current, and that the role trusts its issuer.".into(),
            Self::Sso(Sso { profile, .. }) => format!("Run `aws sso login --profile {profile}`."),
            Self::Process { .. } => "Run that command yourself, and check what it prints.".into(),
            Self::Container => "Check the container's role, and the AWS_CONTAINER_ variables.".into(),
            Self::Instance => "No other credentials were found. Name a profile that holds some, or set both \
                               AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give the instance a role."
                .into(),
        };
        failure(&format!("{} did not work", self.name()), cause, &cure)
    }

    pub(super) fn name(&self) -> String {
        match self {
            Self::BlockKeys(_) => "the key in the provider block".into(),
            Self::VariableKeys(_) => "the key in AWS_ACCESS_KEY_ID".into(),
            Self::ProfileKeys { profile } => format!("the key of the profile {profile:?}"),
            Self::WebIdentity { role, .. } => format!("the web identity for {}", role.arn),
            Self::Sso(Sso { profile, .. }) => format!("the SSO login of the profile {profile:?}"),
            Self::Process { profile, .. } => format!("the `credential_process` of the profile {profile:?}"),
            Self::Container => "the container's role".into(),
            Self::Instance => "the EC2 instance's role".into(),
        }
    }
}

/// A sign-in error. `cause` comes from a server or a program, so its control characters are replaced.
pub(super) fn failure(what: &str, cause: &str, cure: &str) -> Error {
    let cause: String = cause.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    Error::SignIn(format!("{what}: {}.\n\n{cure}", cause.trim().trim_end_matches('.')))
}
