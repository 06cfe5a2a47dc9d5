//! IAM's service accounts, and the endpoints that hand out tokens.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::messages::snake_case;
use super::refusal::{Refusal, Result, refuse_if};
use super::routes::listing;
use super::{ACCESS_TOKEN, PROJECT, checks, forbidden, ids, no_route, unauthenticated};
use crate::fields::Fields;
use crate::message::Call;

/// The fields that a user may write, each with its longest length in bytes.
const WRITABLE: [(&str, usize); 2] = [("displayName", 100), ("description", 256)];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Accounts(Vec<Value>);

impl Accounts {
    /// `path` is what follows `serviceAccounts`.
    pub(super) fn serve(&mut self, call: &Call, path: &[&str]) -> Result<Value> {
        match (call.method.as_str(), path) {
            ("GET", []) => Ok(listing("accounts", self.0.iter().cloned())),
            ("POST", []) => self.create(call.body.text("accountId"), call.body.at("serviceAccount")),
            ("GET", [name]) => self.get(name).cloned(),
            ("PATCH", [name]) => {
                let mask = call.query.get("updateMask").map_or(call.body.text("updateMask"), String::as_str);
                patch(self.get_mut(name)?, call.body.at("serviceAccount"), mask)
            }
            ("DELETE", [name]) => {
                self.0.remove(self.position(name)?);
                Ok(json!({}))
            }
            ("POST", [action]) => match action.rsplit_once(':') {
                Some((name, verb @ ("disable" | "enable"))) => {
                    self.get_mut(name)?.put_nonzero("disabled", verb == "disable");
                    Ok(json!({}))
                }
                _ => Err(no_route(call)),
            },
            _ => Err(no_route(call)),
        }
    }

    pub(super) fn get(&self, name: &str) -> Result<&Value> {
        Ok(&self.0[self.position(name)?])
    }

    pub(super) fn get_mut(&mut self, name: &str) -> Result<&mut Value> {
        let position = self.position(name)?;
        Ok(&mut self.0[position])
    }

    /// `name` is an email address or a unique id.
    fn position(&self, name: &str) -> Result<usize> {
        if let Some((_, domain)) = name.split_once('@')
            && let Some(project) = domain.strip_suffix(".iam.gserviceaccount.com")
            && project != PROJECT
        {
            return Err(forbidden(project));
        }
        let position =
            self.0.iter().position(|account| account.text("email") == name || account.text("uniqueId") == name);
        position.ok_or_else(|| Refusal::new(404, "Unknown service account"))
    }

    fn create(&mut self, id: &str, settings: &Value) -> Result<Value> {
        refuse_if!(
            id.len() < 6 || !checks::is_rfc1035(id, 30),
            "The account ID {id:?} must be 6 to 30 characters that match [a-z]([-a-z0-9]*[a-z0-9])."
        );
        let email = format!("{id}@{PROJECT}.iam.gserviceaccount.com");
        if self.position(&email).is_ok() {
            return Err(Refusal::new(
                409,
                format!("Service account {id} already exists within project projects/{PROJECT}."),
            ));
        }
        let unique_id = ids::digits(21);
        let mut account = json!({
            "email": email,
            "etag": "MDEwMjE5MjA=",
            "name": format!("projects/{PROJECT}/serviceAccounts/{email}"),
            "oauth2ClientId": unique_id,
            "projectId": PROJECT,
            "uniqueId": unique_id,
        });
        patch(&mut account, settings, "display_name,description")?;
        self.0.push(account.clone());
        Ok(account)
    }
}

/// The reply holds only the name and the fields in the mask.
fn patch(account: &mut Value, settings: &Value, mask: &str) -> Result<Value> {
    let (mut patched, mut reply) = (account.clone(), json!({"name": account.at("name")}));
    for masked in mask.split(',') {
        let Some((field, longest)) = WRITABLE.into_iter().find(|(field, _)| snake_case(field) == snake_case(masked))
        else {
            return Err(Refusal::bad_request(format!("The update mask cannot hold {masked:?}.")));
        };
        let text = settings.text(field);
        refuse_if!(text.len() > longest, "The {masked} is longer than {longest} bytes.");
        patched.put_nonzero(field, text);
        reply.put_nonzero(field, text);
    }
    *account = patched;
    Ok(reply)
}

/// OAuth's and STS's `/google/.../token`, and IAM Credentials' `:generateAccessToken`. No signature is checked.
pub(super) fn sign_in(call: &Call) -> Result<Value> {
    if call.path.ends_with("/token") {
        refuse_if!(
            !call.body.has("grant_type") && !call.body.has("grantType"),
            "Missing required parameter: grant_type"
        );
        Ok(json!({
            "access_token": ACCESS_TOKEN,
            "expires_in": 3600,
            "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
            "token_type": "Bearer",
        }))
    } else if !call.path.ends_with(":generateAccessToken") {
        Err(no_route(call))
    } else if call.bearer() == Some(ACCESS_TOKEN) {
        Ok(json!({"accessToken": ACCESS_TOKEN, "expireTime": Timestamp::now() + SignedDuration::from_hours(1)}))
    } else {
        Err(unauthenticated())
    }
}
