//! Each call of the protocol, in terms of the provider's traits.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use poolwright_model::schema::{Block, Presence, Schema, Type};
use poolwright_model::{
    ApplyRequest, DataSource, Diagnostic, Diagnostics, Import, Json, PlanRequest, Private, Provider, Resource, Stop,
    Stored, Value,
};

use crate::convert::{identity_block, string_attribute, truncate_at_set};
use crate::proto::{
    self, ApplyCall, ApplyReply, ConfigCall, ConfigureCall, DiagnosticsReply, DynamicValue, IdentityData,
    IdentitySchemasReply, ImportCall, ImportReply, Imported, MoveCall, MoveReply, PlanCall, PlanReply, RawState,
    ReadCall, ReadReply, SchemasReply, ServerCapabilities, StateReply, UpgradeCall, UpgradeIdentityReply,
    ValidateProviderCall, ValidateProviderReply,
};
use crate::wire::{self, UnknownEncoding};

type Outcome<T> = Result<T, Diagnostic>;

/// A provider, resource or data source with its schema, which is built lazily because most launches use few.
struct WithSchema<T: ?Sized> {
    inner: Arc<T>,
    build: fn(&T) -> Schema,
    schema: OnceLock<Schema>,
    ty: OnceLock<Type>,
}

impl<T: ?Sized> WithSchema<T> {
    fn new(inner: Arc<T>, build: fn(&T) -> Schema) -> Self {
        Self { inner, build, schema: OnceLock::new(), ty: OnceLock::new() }
    }

    fn schema(&self) -> &Schema {
        self.schema.get_or_init(|| (self.build)(&self.inner))
    }

    fn ty(&self) -> &Type {
        self.ty.get_or_init(|| self.schema().block.ty())
    }

    fn decode(&self, value: Option<DynamicValue>) -> Outcome<Value> {
        decode(value, self.ty())
    }

    fn encode(&self, value: &Value, unknowns: UnknownEncoding, problems: &mut Diagnostics) -> Option<DynamicValue> {
        Some(DynamicValue { msgpack: wire::encode(value, &self.schema().block, unknowns, problems) })
    }
}

impl WithSchema<dyn Resource> {
    /// The resource identity taken from `values`, or `None` if a required attribute is missing.
    fn identity_of(&self, values: &Value, problems: &mut Diagnostics) -> Option<IdentityData> {
        let identity = self.inner.identity()?;
        identity.required.iter().all(|name| values.get(name).text().is_some()).then(|| {
            let mut values = values.clone();
            identity.implied.inspect(|add| add(&mut values));
            let msgpack = wire::encode(&values, &identity_block(identity), UnknownEncoding::AsNull, problems);
            IdentityData { identity_data: Some(DynamicValue { msgpack }) }
        })
    }

    /// Prefers the stored identity to a new one, as the upstream provider refuses an identity that has changed.
    fn keep_identity(
        &self,
        known: Option<IdentityData>,
        state: &Value,
        problems: &mut Diagnostics,
    ) -> Option<IdentityData> {
        let known =
            known.filter(|known| known.identity_data.as_ref().is_some_and(|data| !wire::is_null(&data.msgpack)));
        if state.is_null() { None } else { known.or_else(|| self.identity_of(state, problems)) }
    }
}

pub(crate) struct Service {
    provider: WithSchema<dyn Provider>,
    resources: BTreeMap<&'static str, WithSchema<dyn Resource>>,
    data_sources: BTreeMap<&'static str, WithSchema<dyn DataSource>>,
    stop: Stop,
}

impl Service {
    pub(crate) fn new(provider: Arc<dyn Provider>, stop: Stop) -> Self {
        let resources =
            provider.resources().into_iter().map(|it| (it.type_name(), WithSchema::new(it, |it| it.schema())));
        let data_sources =
            provider.data_sources().into_iter().map(|it| (it.type_name(), WithSchema::new(it, |it| it.schema())));
        Self {
            resources: resources.collect(),
            data_sources: data_sources.collect(),
            provider: WithSchema::new(provider, |provider| Schema { version: 0, block: provider.schema() }),
            stop,
        }
    }

    pub(crate) fn schemas(&self) -> SchemasReply {
        // A module whose provider `source` was swapped for ours may still carry upstream's `provider_meta` block.
        let module_name = string_attribute("module_name", "The module's name. It has no effect.", Presence::Optional);
        let meta = Schema { version: 0, block: Block { attributes: vec![module_name], ..Block::default() } };
        SchemasReply {
            provider: Some(self.provider.schema().into()),
            resource_schemas: schemas(&self.resources),
            data_source_schemas: schemas(&self.data_sources),
            diagnostics: Vec::new(),
            provider_meta: Some((&meta).into()),
            server_capabilities: Some(ServerCapabilities {
                plan_destroy: true,
                get_provider_schema_optional: true,
                move_resource_state: true,
            }),
        }
    }

    pub(crate) fn identity_schemas(&self) -> IdentitySchemasReply {
        let schemas =
            self.resources.iter().filter_map(|(name, it)| Some((name.to_string(), it.inner.identity()?.into())));
        IdentitySchemasReply { identity_schemas: schemas.collect(), diagnostics: Vec::new() }
    }

    pub(crate) fn validate_provider(&self, call: ValidateProviderCall) -> Outcome<ValidateProviderReply> {
        let config = self.provider.decode(call.config)?;
        Ok(ValidateProviderReply { diagnostics: report(self.provider.inner.validate(&config)) })
    }

    pub(crate) fn validate_resource(&self, call: ConfigCall) -> Outcome<DiagnosticsReply> {
        let resource = find(&self.resources, &call.type_name)?;
        Ok(DiagnosticsReply { diagnostics: report(resource.inner.validate(&resource.decode(call.config)?)) })
    }

    pub(crate) fn validate_data_source(&self, call: ConfigCall) -> Outcome<DiagnosticsReply> {
        let source = find(&self.data_sources, &call.type_name)?;
        Ok(DiagnosticsReply { diagnostics: report(source.inner.validate(&source.decode(call.config)?)) })
    }

    pub(crate) fn configure(&self, call: ConfigureCall) -> Outcome<DiagnosticsReply> {
        Ok(DiagnosticsReply { diagnostics: report(self.provider.inner.configure(self.provider.decode(call.config)?)) })
    }

    pub(crate) fn upgrade_state(&self, call: UpgradeCall) -> Outcome<StateReply> {
        let resource = find(&self.resources, &call.type_name)?;
        let state = resource.inner.upgrade(call.version, raw_json(call.raw)?)?;
        let mut problems = Vec::new();
        Ok(StateReply {
            state: resource.encode(&state, UnknownEncoding::AsNull, &mut problems),
            diagnostics: report(problems),
        })
    }

    /// An incomplete identity is dropped, and the next read rebuilds it from the state.
    pub(crate) fn upgrade_identity(&self, call: UpgradeCall) -> Outcome<UpgradeIdentityReply> {
        let resource = find(&self.resources, &call.type_name)?;
        let mut problems = Vec::new();
        let none = || IdentityData { identity_data: Some(DynamicValue { msgpack: wire::NULL.to_vec() }) };
        let identity = resource.identity_of(&raw_json(call.raw)?.into(), &mut problems).unwrap_or_else(none);
        Ok(UpgradeIdentityReply { upgraded_identity: Some(identity), diagnostics: report(problems) })
    }

    /// Terraform asks for this when an object changes its address and its provider in one step.
    pub(crate) fn move_state(&self, call: MoveCall) -> Outcome<MoveReply> {
        let resource = find(&self.resources, &call.target_type_name)?;
        if call.source_type_name != call.target_type_name {
            return Err(Diagnostic::error(
                format!("A {} cannot become a {}", call.source_type_name, call.target_type_name),
                "`moved` works between resources of one type. Use a `removed` block and an `import` block instead.",
            ));
        }
        let state = resource.inner.upgrade(call.source_schema_version, raw_json(call.source_state)?)?;
        let mut problems = Vec::new();
        Ok(MoveReply {
            target_state: resource.encode(&state, UnknownEncoding::AsNull, &mut problems),
            target_private: call.source_private,
            target_identity: resource.identity_of(&state, &mut problems),
            diagnostics: report(problems),
        })
    }

    pub(crate) async fn read(&self, call: ReadCall) -> Outcome<ReadReply> {
        let resource = find(&self.resources, &call.type_name)?;
        let prior = Stored { state: resource.decode(call.current_state)?, private: decode_private(&call.private) };
        let found = resource.inner.read(prior, &self.stop).await?.unwrap_or_default();
        let mut problems = Vec::new();
        Ok(ReadReply {
            new_state: resource.encode(&found.state, UnknownEncoding::AsNull, &mut problems),
            new_identity: resource.keep_identity(call.current_identity, &found.state, &mut problems),
            private: encode_private(found.private),
            diagnostics: report(problems),
        })
    }

    pub(crate) async fn plan(&self, call: PlanCall) -> Outcome<PlanReply> {
        let resource = find(&self.resources, &call.type_name)?;
        let prior = Stored { state: resource.decode(call.prior_state)?, private: decode_private(&call.prior_private) };
        // The second half of a replacement is a new object, though the engine sends the old identity with it.
        let planned_identity = call.prior_identity.filter(|_| !prior.state.is_null());
        let request = PlanRequest { prior, config: resource.decode(call.config)? };
        let mut plan = resource.inner.plan(request, &self.stop).await;
        Ok(PlanReply {
            planned_state: resource.encode(&plan.planned.state, UnknownEncoding::Kept, &mut plan.diagnostics),
            requires_replace: plan.replace.iter().map(|path| truncate_at_set(path, resource.ty()).into()).collect(),
            planned_private: encode_private(plan.planned.private),
            diagnostics: report(plan.diagnostics),
            legacy_type_system: true,
            planned_identity,
        })
    }

    pub(crate) async fn apply(&self, call: ApplyCall) -> Outcome<ApplyReply> {
        let resource = find(&self.resources, &call.type_name)?;
        let planned =
            Stored { state: resource.decode(call.planned_state)?, private: decode_private(&call.planned_private) };
        let (prior, config) = (resource.decode(call.prior_state)?, resource.decode(call.config)?);
        let request = ApplyRequest { prior, planned, config };
        let mut done = resource.inner.apply(request, &self.stop).await;
        Ok(ApplyReply {
            new_state: resource.encode(&done.stored.state, UnknownEncoding::AsNull, &mut done.diagnostics),
            new_identity: resource.keep_identity(call.planned_identity, &done.stored.state, &mut done.diagnostics),
            private: encode_private(done.stored.private),
            diagnostics: report(done.diagnostics),
            legacy_type_system: true,
        })
    }

    pub(crate) async fn import(&self, call: ImportCall) -> Outcome<ImportReply> {
        let resource = find(&self.resources, &call.type_name)?;
        let import = match (call.identity, resource.inner.identity()) {
            (Some(given), Some(identity)) if call.id.is_empty() => {
                Import::Identity(decode(given.identity_data, &identity_block(identity).ty())?)
            }
            _ => Import::Id(call.id),
        };
        let found = resource.inner.import(import, &self.stop).await?;
        let mut problems = Vec::new();
        let imported = Imported {
            type_name: call.type_name,
            state: resource.encode(&found.state, UnknownEncoding::AsNull, &mut problems),
            identity: resource.identity_of(&found.state, &mut problems),
            private: encode_private(found.private),
        };
        Ok(ImportReply { imported_resources: vec![imported], diagnostics: report(problems) })
    }

    pub(crate) async fn read_data_source(&self, call: ConfigCall) -> Outcome<StateReply> {
        let source = find(&self.data_sources, &call.type_name)?;
        let state = source.inner.read(source.decode(call.config)?, &self.stop).await?;
        let mut problems = Vec::new();
        Ok(StateReply {
            state: source.encode(&state, UnknownEncoding::AsNull, &mut problems),
            diagnostics: report(problems),
        })
    }
}

fn schemas<T: ?Sized>(served: &BTreeMap<&str, WithSchema<T>>) -> BTreeMap<String, proto::Schema> {
    served.iter().map(|(name, it)| (name.to_string(), it.schema().into())).collect()
}

fn find<'a, T>(served: &'a BTreeMap<&str, T>, name: &str) -> Outcome<&'a T> {
    served.get(name).ok_or_else(|| {
        let names = served.keys().copied().collect::<Vec<_>>().join(", ");
        Diagnostic::error(format!("This provider does not serve {name}"), format!("It serves {names}."))
    })
}

fn decode(value: Option<DynamicValue>, ty: &Type) -> Outcome<Value> {
    let Some(value) = value.filter(|value| !wire::is_null(&value.msgpack)) else { return Ok(Value::Null) };
    wire::decode(&value.msgpack, ty)
        .map_err(|error| Diagnostic::error("The engine sent a value that does not fit the schema", error.to_string()))
}

fn raw_json(raw: Option<RawState>) -> Outcome<Json> {
    serde_json::from_slice(&raw.unwrap_or_default().json).map_err(|error| {
        Diagnostic::error(
            "The saved state is not JSON",
            format!("{error}. If Terraform 0.11 or older saved it, apply once with the provider that made it."),
        )
    })
}

/// A resource's private data is safe to lose, so anything but a JSON object is read as empty.
fn decode_private(bytes: &[u8]) -> Private {
    serde_json::from_slice(bytes).unwrap_or_default()
}

fn encode_private(private: Private) -> Vec<u8> {
    if private.is_empty() { Vec::new() } else { Json::Object(private).to_string().into_bytes() }
}

fn report(diagnostics: Diagnostics) -> Vec<proto::Diagnostic> {
    diagnostics.into_iter().map(Into::into).collect()
}
