//! EC2's launch templates. A version's data is kept as it was sent.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::errors::{Error, Result};
use super::ids;
use super::query::scalar;
use super::shapes::TemplateChoice;
use super::sts::Caller;
use crate::fields::Fields;

#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Templates(Vec<Template>);

#[derive(Serialize, Deserialize)]
struct Template {
    id: String,
    name: String,
    default: usize,
    /// Version N is at N - 1.
    versions: Vec<TemplateVersion>,
    tags: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct TemplateVersion {
    created: Timestamp,
    description: Option<String>,
    client_token: Option<String>,
    data: Value,
}

/// One version of a template, as a node group uses it.
pub(super) struct Resolved {
    /// The template's id and name, and the version as a number.
    pub choice: TemplateChoice,
    /// The version's data, keyed as in a request: `ImageId`, not `imageId`.
    pub data: Value,
}

impl Resolved {
    pub(super) fn image(&self) -> Option<&str> {
        self.data["ImageId"].as_str().filter(|image| !image.is_empty())
    }

    pub(super) fn instance_type(&self) -> Option<&str> {
        self.data["InstanceType"].as_str().filter(|name| !name.is_empty())
    }
}

impl Templates {
    pub(super) fn view(&self, id_or_name: &str) -> Option<Value> {
        self.0.iter().find(|it| it.id == id_or_name || it.name == id_or_name).map(Template::view)
    }

    /// Finds the template version that an EKS request names.
    pub(super) fn resolve(&self, choice: &TemplateChoice) -> Result<Resolved> {
        let find = || {
            let template = &self.0[self.position(choice.id.as_deref(), choice.name.as_deref())?];
            Ok((template, template.number(choice.version.as_deref().unwrap_or("$Default"))?))
        };
        let (template, number) = find().map_err(|error: Error| Error::parameter(error.message))?;
        let (id, name) = (Some(template.id.clone()), Some(template.name.clone()));
        let choice = TemplateChoice { id, name, version: Some(number.to_string()) };
        Ok(Resolved { choice, data: template.versions[number - 1].data.clone() })
    }

    /// Creates a template. Only a trusted call may choose the id, so that a test can write it into a configuration.
    pub(super) fn create(&mut self, body: &Value, trusted: bool) -> Result<Value> {
        let name = body.text("LaunchTemplateName");
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "()./_-".contains(letter);
        if !(3..=128).contains(&name.len()) || !name.chars().all(is_allowed) {
            let message = "A launch template's name has 3 to 128 letters, digits or any of ()./_-.";
            return Err(Error::new(400, "InvalidLaunchTemplateName.MalformedException", message));
        }
        if let Some(existing) = self.0.iter().find(|template| template.name == name) {
            let message = "Launch template name already in use.";
            let taken = Error::new(400, "InvalidLaunchTemplateName.AlreadyExistsException", message);
            return existing.made_by(body).map(|_| json!({"launchTemplate": existing.view()})).ok_or(taken);
        }
        let chosen = body["LaunchTemplateId"].as_str().filter(|_| trusted);
        let tags = body.items("TagSpecification").iter().flat_map(|specification| specification.items("Tag"));
        let template = Template {
            id: chosen.map_or_else(|| format!("lt-0{}", ids::hex(16)), str::to_owned),
            name: name.to_owned(),
            default: 1,
            versions: vec![TemplateVersion::new(body, json!({}))],
            tags: tags.map(|tag| (tag.text("Key").to_owned(), tag.text("Value").to_owned())).collect(),
        };
        let view = template.view();
        self.0.push(template);
        Ok(json!({"launchTemplate": view}))
    }

    pub(super) fn add_version(&mut self, body: &Value) -> Result<Value> {
        let template = self.named_mut(body)?;
        let number = match template.made_by(body) {
            Some(number) => number,
            None => {
                let source = scalar(&body["SourceVersion"]).map(|source| template.number(&source)).transpose()?;
                let inherited = source.map_or(json!({}), |number| template.versions[number - 1].data.clone());
                template.versions.push(TemplateVersion::new(body, inherited));
                template.versions.len()
            }
        };
        Ok(json!({"launchTemplateVersion": template.version_view(number)}))
    }

    pub(super) fn set_default(&mut self, body: &Value) -> Result<Value> {
        let template = self.named_mut(body)?;
        template.default = template.number(&scalar(&body["SetDefaultVersion"]).unwrap_or_default())?;
        Ok(json!({"launchTemplate": template.view()}))
    }

    pub(super) fn delete(&mut self, body: &Value) -> Result<Value> {
        let position = self.named(body)?;
        Ok(json!({"launchTemplate": self.0.remove(position).view()}))
    }

    /// A name in the request must exist, and one in the filter need not.
    pub(super) fn describe(&self, body: &Value, filter: &[String]) -> Result<Value> {
        if ["LaunchTemplateId", "LaunchTemplateName"].iter().any(|name| body[name].is_string()) {
            return Err(Error::new(400, "UnknownParameter", "Ids and names are lists, as in LaunchTemplateId.1."));
        }
        let (ids, names) = (body.texts("LaunchTemplateId"), body.texts("LaunchTemplateName"));
        let by_id = ids.iter().map(|id| self.position(Some(id), None));
        let asked =
            by_id.chain(names.iter().map(|name| self.position(None, Some(name)))).collect::<Result<Vec<_>>>()?;
        let found = self.0.iter().enumerate().filter(|(position, template)| {
            (asked.is_empty() || asked.contains(position)) && (filter.is_empty() || filter.contains(&template.name))
        });
        Ok(json!({"launchTemplates": Vec::from_iter(found.map(|(_, template)| template.view()))}))
    }

    pub(super) fn describe_versions(&self, body: &Value) -> Result<Value> {
        let template = &self.0[self.named(body)?];
        let asked = body.items("LaunchTemplateVersion").iter().filter_map(scalar);
        let asked = asked.map(|version| template.number(&version)).collect::<Result<Vec<_>>>()?;
        let bound = |name: &str| scalar(&body[name]).and_then(|text| text.parse().ok());
        let range = bound("MinVersion").unwrap_or(1)..=bound("MaxVersion").unwrap_or(usize::MAX);
        let numbers = (1..=template.versions.len()).rev();
        let found = numbers.filter(|number| range.contains(number) && (asked.is_empty() || asked.contains(number)));
        Ok(json!({"launchTemplateVersionSet": Vec::from_iter(found.map(|number| template.version_view(number)))}))
    }

    pub(super) fn tag(&mut self, body: &Value, adds: bool) -> Result<Value> {
        for id in body.texts("ResourceId") {
            let position = self.position(Some(&id), None)?;
            let tags = &mut self.0[position].tags;
            for tag in body.items("Tag") {
                tags.remove(tag.text("Key"));
                tags.extend(adds.then(|| (tag.text("Key").to_owned(), tag.text("Value").to_owned())));
            }
        }
        Ok(json!({"return": true}))
    }

    fn named(&self, body: &Value) -> Result<usize> {
        self.position(body["LaunchTemplateId"].as_str(), body["LaunchTemplateName"].as_str())
    }

    fn named_mut(&mut self, body: &Value) -> Result<&mut Template> {
        let position = self.named(body)?;
        Ok(&mut self.0[position])
    }

    fn position(&self, id: Option<&str>, name: Option<&str>) -> Result<usize> {
        let (code, wanted) = match (id, name) {
            (Some(id), None) => ("InvalidLaunchTemplateId.NotFound", id),
            (None, Some(name)) => ("InvalidLaunchTemplateName.NotFoundException", name),
            _ => {
                let message = "Either provide launch template ID or launch template name in the request.";
                return Err(Error::new(400, "InvalidParameterCombination", message));
            }
        };
        let found = self.0.iter().position(|it| Some(&*it.id) == id || Some(&*it.name) == name);
        found.ok_or_else(|| Error::new(400, code, format!("The launch template {wanted} does not exist.")))
    }
}

impl Template {
    fn number(&self, version: &str) -> Result<usize> {
        let number = match version {
            "$Latest" => Some(self.versions.len()),
            "$Default" => Some(self.default),
            _ => version.parse().ok().filter(|number| (1..=self.versions.len()).contains(number)),
        };
        let message = format!("The launch template {} has no version {version}.", self.id);
        number.ok_or_else(|| Error::new(400, "InvalidLaunchTemplateId.VersionNotFound", message))
    }

    /// The version that an earlier request with the same token made.
    fn made_by(&self, body: &Value) -> Option<usize> {
        let token = body["ClientToken"].as_str()?;
        Some(self.versions.iter().position(|version| version.client_token.as_deref() == Some(token))? + 1)
    }

    fn view(&self) -> Value {
        json!({
            "launchTemplateId": self.id, "launchTemplateName": self.name, "createdBy": Caller::User.arn(),
            "createTime": self.versions.first().map(|first| format!("{:.3}", first.created)),
            "defaultVersionNumber": self.default, "latestVersionNumber": self.versions.len(),
            "tagSet": Vec::from_iter(self.tags.iter().map(|(key, value)| json!({"key": key, "value": value}))),
        })
    }

    fn version_view(&self, number: usize) -> Value {
        let version = &self.versions[number - 1];
        json!({
            "launchTemplateId": self.id, "launchTemplateName": self.name, "createdBy": Caller::User.arn(),
            "createTime": format!("{:.3}", version.created), "versionNumber": number,
            "versionDescription": version.description, "defaultVersion": number == self.default,
            "launchTemplateData": as_replied(&version.data, ""),
        })
    }
}

impl TemplateVersion {
    fn new(body: &Value, inherited: Value) -> Self {
        let mut data = body["LaunchTemplateData"].clone();
        data.fill(inherited);
        let text = |name: &str| body[name].as_str().map(str::to_owned);
        Self {
            created: Timestamp::now(),
            description: text("VersionDescription"),
            client_token: text("ClientToken"),
            data,
        }
    }
}

/// Converts stored data to a reply's spelling: names start in lower case, and those of lists end in `Set`.
fn as_replied(data: &Value, parent: &str) -> Value {
    let rename = |name: &str, value: &Value| match (parent, name) {
        ("NetworkInterface", "SecurityGroupId") => "groupSet".to_owned(),
        (_, "LicenseSpecification") => "licenseSet".to_owned(),
        _ => {
            let mut letters = name.chars();
            let first: String = letters.next().iter().map(char::to_ascii_lowercase).collect();
            format!("{first}{}{}", letters.as_str(), if value.is_array() { "Set" } else { "" })
        }
    };
    match data {
        Value::Object(fields) => fields.iter().map(|(name, it)| (rename(name, it), as_replied(it, name))).collect(),
        Value::Array(items) => items.iter().map(|item| as_replied(item, parent)).collect(),
        _ => data.clone(),
    }
}
