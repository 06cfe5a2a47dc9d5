use std::collections::BTreeMap;

use poolwright_model::schema::Type;
use poolwright_model::{Key, Value};
use rmp::Marker;
use rmp::decode as read;

/// The messages never quote the value, which may be a secret.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("The value ends early.")]
    Truncated,
    #[error("Bytes follow the value.")]
    Trailing,
    #[error("Expected {0}.")]
    Expected(&'static str),
    #[error("There is no attribute {0:?}.")]
    Attribute(String),
}

type Decoded<T> = Result<T, DecodeError>;

/// Safe on malformed input: `ty` bounds the recursion, and a length prefix alone allocates nothing.
pub(crate) fn decode(mut input: &[u8], ty: &Type) -> Decoded<Value> {
    let value = value(&mut input, ty)?;
    if input.is_empty() { Ok(value) } else { Err(DecodeError::Trailing) }
}

fn value(input: &mut &[u8], ty: &Type) -> Decoded<Value> {
    use Marker::{Ext8, Ext16, Ext32, FixExt1, FixExt2, FixExt4, FixExt8, FixExt16, Null};

    let marker = Marker::from_u8(*input.first().ok_or(DecodeError::Truncated)?);
    match (marker, ty) {
        (Null, _) => take(input, 1).map(|_| Value::Null),
        // An unknown may come with refinements, such as a known prefix, which we have no use for.
        (FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 | Ext8 | Ext16 | Ext32, _) => {
            let size = read::read_ext_meta(input).map_err(|_| DecodeError::Truncated)?.size;
            take(input, size).map(|_| Value::Unknown)
        }
        (_, Type::Bool) => expect(read::read_bool(input), "a bool").map(Value::Bool),
        (_, Type::Number) => number(input, marker),
        (_, Type::String) => text(input).map(Value::from),
        (_, Type::List(item) | Type::Set(item)) => {
            let length = expect(read::read_array_len(input), "a list")?;
            (0..length).map(|_| value(input, item)).collect::<Decoded<_>>().map(Value::List)
        }
        (_, Type::Map(item)) => entries(input, |key| Some((key.to_owned().into(), item))),
        (_, Type::Object { attributes, .. }) => {
            entries(input, |name| attributes.get_key_value(name).map(|(name, ty)| (Key::from(*name), ty)))
        }
    }
}

fn number(input: &mut &[u8], marker: Marker) -> Decoded<Value> {
    let number = match marker {
        Marker::F32 => read::read_f32(input).ok().map(|number| f64::from(number).into()),
        Marker::F64 => read::read_f64(input).ok().map(Value::from),
        // A number that no float holds exactly, such as 0.1, comes as its digits.
        Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
            text(input)?.parse::<f64>().ok().map(Value::from)
        }
        _ => read::read_int::<i128, _>(input)
            .ok()
            .map(|it| i64::try_from(it).map_or(Value::Float(it as f64), Value::Int)),
    };
    number.ok_or(DecodeError::Expected("a number"))
}

fn text<'a>(input: &mut &'a [u8]) -> Decoded<&'a str> {
    let length = expect(read::read_str_len(input), "a string")?;
    expect(str::from_utf8(take(input, length)?), "UTF-8")
}

fn entries<'t>(input: &mut &[u8], look_up: impl Fn(&str) -> Option<(Key, &'t Type)>) -> Decoded<Value> {
    let length = expect(read::read_map_len(input), "a map")?;
    let entries = (0..length).map(|_| {
        let key = text(input)?;
        let (key, ty) = look_up(key).ok_or_else(|| DecodeError::Attribute(key.to_owned()))?;
        Ok((key, value(input, ty)?))
    });
    entries.collect::<Decoded<BTreeMap<_, _>>>().map(Value::Map)
}

fn take<'a>(input: &mut &'a [u8], length: u32) -> Decoded<&'a [u8]> {
    input.split_off(..length as usize).ok_or(DecodeError::Truncated)
}

fn expect<T, E>(read: Result<T, E>, what: &'static str) -> Decoded<T> {
    read.map_err(|_| DecodeError::Expected(what))
}
