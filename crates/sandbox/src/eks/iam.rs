//! IAM's roles. A role grants nothing here, but its trust policy says who may use it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use percent_encoding::utf8_percent_encode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::AWS_ACCOUNT;
use super::errors::{Error, Result};
use super::ids::{self, Arn};
use super::signature::RESERVED;
use crate::fields::Fields;

/// By name.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Roles(BTreeMap<String, Role>);

#[derive(Serialize, Deserialize)]
struct Role {
    path: String,
    created: Timestamp,
    trust: Value,
    description: Option<String>,
    max_session_seconds: i64,
    boundary: Option<String>,
    tags: BTreeMap<String, String>,
    /// The ARNs of the attached managed policies. The sandbox accepts any ARN.
    policies: BTreeSet<String>,
}

pub(super) fn role_id(name: &str) -> String {
    format!("AROA{}", ids::stable_hex(name).to_uppercase())
}

pub(super) fn is_name(text: &str) -> bool {
    text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_+=,.@-".contains(letter))
}

impl Roles {
    /// The principals of one kind, such as `Service`, that may assume a role. None if IAM does not know the role.
    pub(super) fn trusted_by(&self, role_arn: &str, kind: &str) -> Option<Vec<&str>> {
        let role = self.0.get(Arn::parse(role_arn).filter(|arn| arn.account == AWS_ACCOUNT)?.role_name()?)?;
        let allowing = one_or_many(&role.trust["Statement"]).iter().filter(|statement| statement["Effect"] == "Allow");
        let principals = allowing.map(|statement| &statement["Principal"]);
        let named = principals.flat_map(|it| one_or_many(if it.is_string() { it } else { &it[kind] }));
        Some(named.filter_map(Value::as_str).collect())
    }

    /// Whether an AWS service may assume a role. A role that was not created in the sandbox trusts every service.
    pub(super) fn trusts(&self, role_arn: &str, service: &str) -> bool {
        self.trusted_by(role_arn, "Service").is_none_or(|trusted| trusted.contains(&service) || trusted.contains(&"*"))
    }

    pub(super) fn view(&self, name: &str) -> Option<Value> {
        let role = self.0.get(name)?;
        let boundary = |arn| json!({"PermissionsBoundaryType": "Policy", "PermissionsBoundaryArn": arn});
        Some(json!({
            "RoleName": name, "RoleId": role_id(name), "Path": role.path,
            "Arn": format!("arn:aws:iam::{AWS_ACCOUNT}:role{}{name}", role.path),
            "CreateDate": format!("{:.0}", role.created),
            "AssumeRolePolicyDocument": utf8_percent_encode(&role.trust.to_string(), RESERVED).to_string(),
            "Description": role.description, "MaxSessionDuration": role.max_session_seconds,
            "PermissionsBoundary": role.boundary.as_ref().map(boundary),
            "Tags": Vec::from_iter(role.tags.iter().map(|(key, value)| json!({"Key": key, "Value": value}))),
        }))
    }

    pub(super) fn serve(&mut self, action: &str, body: &Value) -> Result<Value> {
        let name = body.text("RoleName");
        if name.is_empty() && !action.contains("Role") {
            return Err(Error::unknown_action(action));
        }
        if action == "CreateRole" {
            self.create(name, body)?;
        }
        let role = self.0.get_mut(name).ok_or_else(|| absent(format!("The role with name {name} cannot be found.")))?;
        let policy = body.text("PolicyArn");
        match action {
            "CreateRole" | "GetRole" | "UpdateRoleDescription" => {
                role.update(body);
                return Ok(json!({"Role": self.view(name)}));
            }
            "ListRolePolicies" => return Ok(json!({"PolicyNames": [], "IsTruncated": false})),
            "ListInstanceProfilesForRole" => return Ok(json!({"InstanceProfiles": [], "IsTruncated": false})),
            "ListAttachedRolePolicies" => {
                let listed = |arn: &String| json!({"PolicyArn": arn, "PolicyName": arn.rsplit('/').next()});
                let policies = Vec::from_iter(role.policies.iter().map(listed));
                return Ok(json!({"AttachedPolicies": policies, "IsTruncated": false}));
            }
            "UpdateRole" | "TagRole" | "PutRolePermissionsBoundary" => role.update(body),
            "UntagRole" => role.tags.retain(|key, _| !body.texts("TagKeys").contains(key)),
            "DeleteRolePermissionsBoundary" => role.boundary = None,
            "UpdateAssumeRolePolicy" => role.trust = policy_document(body.at("PolicyDocument"))?,
            "AttachRolePolicy" if policy.starts_with("arn:") => drop(role.policies.insert(policy.to_owned())),
            "AttachRolePolicy" => return Err(Error::new(400, "InvalidInput", format!("ARN {policy} is not valid."))),
            "DetachRolePolicy" if role.policies.contains(policy) => drop(role.policies.remove(policy)),
            "DetachRolePolicy" => return Err(absent(format!("Policy {policy} was not found."))),
            "DeleteRole" if role.policies.is_empty() => drop(self.0.remove(name)),
            "DeleteRole" => return Err(Error::new(409, "DeleteConflict", "Detach all policies from the role first.")),
            _ => return Err(Error::unknown_action(action)),
        }
        Ok(json!({}))
    }

    fn create(&mut self, name: &str, body: &Value) -> Result<()> {
        if !(1..=64).contains(&name.len()) || !is_name(name) {
            return Err(Error::new(400, "ValidationError", "RoleName must have 1 to 64 letters, digits or _+=,.@-."));
        }
        if self.0.contains_key(name) {
            return Err(Error::new(409, "EntityAlreadyExists", format!("Role with name {name} already exists.")));
        }
        let role = Role {
            path: body["Path"].as_str().unwrap_or("/").to_owned(),
            created: Timestamp::now(),
            trust: policy_document(body.at("AssumeRolePolicyDocument"))?,
            description: None,
            max_session_seconds: 3600,
            boundary: None,
            tags: BTreeMap::new(),
            policies: BTreeSet::new(),
        };
        self.0.insert(name.to_owned(), role);
        Ok(())
    }
}

impl Role {
    /// Applies the settings that the request includes.
    fn update(&mut self, body: &Value) {
        let text = |name: &str| body[name].as_str().map(str::to_owned);
        self.description = text("Description").or(self.description.take());
        self.boundary = text("PermissionsBoundary").or(self.boundary.take());
        if body.has("MaxSessionDuration") {
            self.max_session_seconds = body.number("MaxSessionDuration");
        }
        self.tags.extend(body.items("Tags").iter().map(|tag| (tag.text("Key").into(), tag.text("Value").into())));
    }
}

/// Parses a policy. Clients send it as a JSON string, and tests may send an object.
fn policy_document(sent: &Value) -> Result<Value> {
    let document = sent.as_str().map_or_else(|| Some(sent.clone()), |text| serde_json::from_str(text).ok());
    let document = document.filter(|document| document.has("Statement"));
    document.ok_or_else(|| Error::new(400, "MalformedPolicyDocument", "The policy is not JSON with a Statement."))
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn absent(message: String) -> Error {
    Error::new(404, "NoSuchEntity", message)
}
