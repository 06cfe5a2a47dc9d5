use poolwright_model::schema::{Block, Nesting, Type};
use poolwright_model::{Diagnostic, Diagnostics, Value};
use rmp::encode::{self as write, ByteBuf};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum UnknownEncoding {
    Kept,
    /// Only a plan may hold an unknown. In a state, one would fail the apply and taint a healthy object.
    AsNull,
}

/// Writes what the schema declares: a missing attribute is null, and a missing list of blocks is empty.
///
/// A part that does not fit its type is reported and written as null, so that the engine still saves the rest.
pub(crate) fn encode(value: &Value, block: &Block, unknowns: UnknownEncoding, problems: &mut Diagnostics) -> Vec<u8> {
    let mut encoder = Encoder { out: ByteBuf::new(), unknowns, names: Vec::new(), problems };
    encoder.block(value, block);
    encoder.out.into_vec()
}

struct Encoder<'a> {
    /// Writing to this cannot fail, so the results of writes are ignored.
    out: ByteBuf,
    unknowns: UnknownEncoding,
    /// The attributes that lead to the value being written.
    names: Vec<&'static str>,
    problems: &'a mut Diagnostics,
}

impl Encoder<'_> {
    fn block(&mut self, value: &Value, block: &Block) {
        let Value::Map(_) = value else { return self.absent(value) };
        let _ = write::write_map_len(&mut self.out, (block.attributes.len() + block.blocks.len()) as u32);
        for attribute in &block.attributes {
            self.named(attribute.name, |this| this.value(value.get(attribute.name), &attribute.ty));
        }
        for nested in &block.blocks {
            self.named(nested.name, |this| match (nested.nesting, value.get(nested.name)) {
                (Nesting::Single, body) => this.block(body, &nested.block),
                (_, Value::Unknown) if this.unknowns == UnknownEncoding::Kept => this.absent(&Value::Unknown),
                (_, bodies @ (Value::Null | Value::Unknown | Value::List(_))) => {
                    this.list(bodies.items(), |this, body| this.block(body, &nested.block));
                }
                (_, misfit) => this.absent(misfit),
            });
        }
    }

    fn value(&mut self, value: &Value, ty: &Type) {
        match (value, ty) {
            (Value::Bool(flag), Type::Bool) => _ = write::write_bool(&mut self.out, *flag),
            (Value::Int(number), Type::Number) => _ = write::write_sint(&mut self.out, *number),
            // As digits, 0.1 equals the 0.1 of a configuration, which the engine holds more exactly than a float can.
            (Value::Float(number), Type::Number) if number.is_finite() => self.text(&number.to_string()),
            (Value::String(text), Type::String) => self.text(text),
            (Value::List(items), Type::List(item) | Type::Set(item)) => {
                self.list(items, |this, it| this.value(it, item))
            }
            (Value::Map(entries), Type::Map(item)) => {
                let _ = write::write_map_len(&mut self.out, entries.len() as u32);
                for (key, entry) in entries {
                    self.text(key);
                    self.value(entry, item);
                }
            }
            (Value::Map(_), Type::Object { attributes, .. }) => {
                let _ = write::write_map_len(&mut self.out, attributes.len() as u32);
                for (name, ty) in attributes {
                    self.named(name, |this| this.value(value.get(name), ty));
                }
            }
            _ => self.absent(value),
        }
    }

    /// A null, an unknown, or a value of the wrong type.
    fn absent(&mut self, value: &Value) {
        if value.is_unknown() && self.unknowns == UnknownEncoding::Kept {
            let _ = write::write_ext_meta(&mut self.out, 1, 0);
            return self.out.as_mut_vec().push(0);
        }
        if !value.is_null() && !value.is_unknown() {
            self.problems.push(Diagnostic::error(
                format!("The value of {} has the wrong type", self.names.join(".")),
                "It was left out. This is a bug in Poolwright, unless the state was edited by hand.",
            ));
        }
        let _ = write::write_nil(&mut self.out);
    }

    fn list(&mut self, items: &[Value], write_item: impl Fn(&mut Self, &Value)) {
        let _ = write::write_array_len(&mut self.out, items.len() as u32);
        items.iter().for_each(|item| write_item(self, item));
    }

    fn named(&mut self, name: &'static str, write_value: impl FnOnce(&mut Self)) {
        self.text(name);
        self.names.push(name);
        write_value(self);
        self.names.pop();
    }

    fn text(&mut self, text: &str) {
        let _ = write::write_str(&mut self.out, text);
    }
}
