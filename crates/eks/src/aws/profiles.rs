//! The shared config and credentials files.

use std::path::PathBuf;

use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use aws_runtime::env_config::property::PropertiesKey;
use aws_runtime::env_config::section::EnvConfigSections;
use aws_types::os_shim_internal::{Env, Fs};
use poolwright_cloud::{Error, causes};
use poolwright_net::redacted_path;

use super::settings::Settings;

pub(super) struct Profiles {
    pub sections: EnvConfigSections,
    /// The profile that the block or a variable names, or `default`.
    pub selected: String,
    /// The files that were searched, for error messages.
    paths: Vec<PathBuf>,
}

struct File {
    kind: EnvConfigFileKind,
    path: PathBuf,
    text: String,
}

impl Profiles {
    /// A file that is missing counts as empty, but a profile that is asked for by name must exist.
    pub(super) async fn load(settings: &Settings) -> Result<Self, Error> {
        let mut files = Vec::new();
        for (kind, argument, variable, usual) in [
            (EnvConfigFileKind::Config, "shared_config_files", "AWS_CONFIG_FILE", "~/.aws/config"),
            (
                EnvConfigFileKind::Credentials,
                "shared_credentials_files",
                "AWS_SHARED_CREDENTIALS_FILE",
                "~/.aws/credentials",
            ),
        ] {
            let mut paths: Vec<_> = settings.block.get(argument).strings().map(|path| settings.path(path)).collect();
            if paths.is_empty() {
                paths.push(settings.path(settings.variable(&[variable]).as_deref().unwrap_or(usual)));
            }
            for path in paths {
                files.push(File::read(kind, path)?);
            }
        }
        let sections = match parse(&files).await {
            Ok(sections) => sections,
            Err(error) => {
                // The library gets contents without paths, so parse each file alone to find the faulty one.
                for file in &files {
                    parse(std::slice::from_ref(file)).await.map_err(|error| file.unusable(&error))?;
                }
                return Err(Error::SignIn(error));
            }
        };
        let named = settings.text("profile", &["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]);
        let selected = named.clone().unwrap_or_else(|| "default".into());
        let profiles = Self { sections, selected, paths: files.into_iter().map(|file| file.path).collect() };
        named.map_or(Ok(()), |name| profiles.ensure_exists(&name))?;
        Ok(profiles)
    }

    pub(super) fn ensure_exists(&self, profile: &str) -> Result<(), Error> {
        self.sections.get_profile(profile).map(drop).ok_or_else(|| {
            let paths = Vec::from_iter(self.paths.iter().map(|path| redacted_path(path))).join(" or ");
            Error::SignIn(format!(
                "there is no profile {profile:?} in {paths}. Correct its name, or create it with `aws configure`. Its \
                 heading is [profile NAME] in a config file, and [NAME] in a credentials file."
            ))
        })
    }

    pub(super) fn of(&self, profile: &str, key: &str) -> Option<String> {
        self.sections.get_profile(profile)?.get(key).filter(|value| !value.is_empty()).map(str::to_owned)
    }

    /// A setting of the selected profile.
    pub(super) fn get(&self, key: &str) -> Option<String> {
        self.of(&self.selected, key)
    }

    /// From the `services` section that the selected profile names.
    pub(super) fn endpoint_of(&self, service: &str) -> Option<String> {
        let section = PropertiesKey::builder().section_key("services").section_name(self.get("services")?);
        let key = section.property_name(service).sub_property_name("endpoint_url").build().ok()?;
        self.sections.other_sections().get(&key).cloned()
    }
}

impl File {
    fn read(kind: EnvConfigFileKind, path: PathBuf) -> Result<Self, Error> {
        let mut file = Self { kind, path, text: String::new() };
        if file.path.exists() {
            let bytes = std::fs::read(&file.path).map_err(|error| file.unusable(&error.to_string()))?;
            file.text = without_indents(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'));
        }
        Ok(file)
    }

    fn unusable(&self, cause: &str) -> Error {
        let cause = cause.split_whitespace().collect::<Vec<_>>().join(" ");
        Error::SignIn(format!("{} cannot be used: {cause}. Correct the file.", self.path.display()))
    }
}

async fn parse(files: &[File]) -> Result<EnvConfigSections, String> {
    let files = files.iter().fold(EnvConfigFiles::builder(), |all, file| all.with_contents(file.kind, &file.text));
    let (fs, env) = (Fs::from_slice(&[]), Env::from_slice(&[]));
    aws_config::profile::load(&fs, &env, &files.build(), None).await.map_err(|error| causes(&error))
}

/// Removes indentation. Upstream and the AWS CLI accept indented settings, but the library reads them as continuation
/// lines. Only the lines under a name with no value, such as `eks =`, stay indented.
fn without_indents(text: &str) -> String {
    let mut parent = None;
    let lines = text.lines().map(|line| {
        let bare = line.trim_start();
        let indent = line.len() - bare.len();
        if bare.is_empty() || bare.starts_with(['#', ';']) {
            return "";
        }
        if parent.is_some_and(|parent| indent > parent) {
            return line;
        }
        parent = bare.split_once('=').filter(|(_, value)| value.trim().is_empty()).map(|_| indent);
        bare
    });
    lines.collect::<Vec<_>>().join("\n")
}
