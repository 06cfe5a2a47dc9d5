//! Azure: sign-in, resource groups and AKS.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cloud::{Cloud, Context, Refusal};
use crate::message::{Call, Reply};
use crate::plane::ClusterShape;

pub const TENANT: &str = "5a4d0000-0000-4000-8000-000000000001";
pub const SUBSCRIPTION: &str = "5a4d0000-0000-4000-8000-000000000002";
pub const CLIENT_ID: &str = "5a4d0000-0000-4000-8000-000000000003";
pub const CLIENT_SECRET: &str = "sandbox-secret";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Azure {}

impl Cloud for Azure {
    fn serve(&mut self, call: &Call, _: &Context) -> Reply {
        self.refuse(call, Refusal::Status(501))
    }

    fn settle(&mut self, _: &Context) -> bool {
        false
    }

    fn refuse(&self, call: &Call, refusal: Refusal) -> Reply {
        Reply::new(501, json!({"error": {"message": format!("{refusal:?}: no route for {}", call.path)}}))
    }

    fn get(&self, _: &str, _: &Context) -> Option<Value> {
        None
    }

    fn edit(&mut self, _: &str, _: &mut dyn FnMut(&mut Value)) -> bool {
        false
    }

    fn touch(&mut self, _: &Call) {}

    fn occupy(&mut self, _: &str, _: &Context) -> bool {
        false
    }

    fn clusters(&self) -> Vec<ClusterShape> {
        Vec::new()
    }
}
