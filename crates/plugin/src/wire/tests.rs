use poolwright_model::Value;
use poolwright_model::schema::{Attribute, Block, NestedBlock, Nesting, Presence, Type};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::decode::DecodeError;
use super::*;
use crate::convert::string_attribute;

fn schema() -> Block {
    let attribute = |name, ty| Attribute { ty, ..string_attribute(name, "", Presence::Optional) };
    let body = Block { attributes: vec![attribute("key", Type::String)], ..Block::default() };
    Block {
        description: "",
        attributes: vec![
            attribute("on", Type::Bool),
            attribute("size", Type::Number),
            attribute("labels", Type::Map(Box::new(Type::String))),
        ],
        blocks: vec![NestedBlock { name: "taint", nesting: Nesting::Set, min_items: 0, max_items: 0, block: body }],
    }
}

fn round_trip(value: &Value, unknowns: UnknownEncoding) -> (Value, Vec<String>) {
    let mut problems = Vec::new();
    let bytes = encode(value, &schema(), unknowns, &mut problems);
    (decode(&bytes, &schema().ty()).unwrap(), problems.into_iter().map(|problem| problem.summary).collect())
}

fn or_absent(known: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop_oneof![1 => Just(Value::Null), 1 => Just(Value::Unknown), 4 => known]
}

fn values() -> impl Strategy<Value = Value> {
    let text = || or_absent(any::<String>().prop_map(Value::from));
    let number = prop_oneof![any::<i64>().prop_map(Value::from), (-1e12..1e12f64).prop_map(Value::from)];
    let labels = btree_map(any::<String>(), text(), 0..20).prop_map(Value::object);
    let taints = vec(text().prop_map(|key| Value::object([("key", key)])), 0..20).prop_map(Value::List);
    (or_absent(any::<bool>().prop_map(Value::from)), or_absent(number), or_absent(labels), taints).prop_map(
        |(on, size, labels, taint)| Value::object([("on", on), ("size", size), ("labels", labels), ("taint", taint)]),
    )
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_value_survives_the_wire(value in values()) {
        prop_assert_eq!(round_trip(&value, UnknownEncoding::Kept), (value, Vec::new()));
    }

    #[test]
    fn damaged_input_is_refused_or_read_and_never_panics(
        value in values(),
        damage in vec(any::<(prop::sample::Index, u8)>(), 1..4),
        cut in any::<prop::sample::Index>(),
    ) {
        let ty = schema().ty();
        let mut bytes = encode(&value, &schema(), UnknownEncoding::Kept, &mut Vec::new());
        prop_assert!(decode(&bytes[..cut.index(bytes.len())], &ty).is_err());
        for (position, byte) in damage {
            *position.get_mut(&mut bytes) = byte;
        }
        if let Ok(read) = decode(&bytes, &ty) {
            prop_assert!(matches!(read, Value::Map(_) | Value::Null | Value::Unknown));
        }
    }
}

#[test]
fn what_is_left_out_is_null_or_an_empty_list_of_blocks() {
    let (read, _) = round_trip(&json!({"on": true, "retired": 1}).into(), UnknownEncoding::Kept);
    assert_eq!(read, json!({"on": true, "size": null, "labels": null, "taint": []}).into());
}

#[test]
fn a_state_holds_no_unknown() {
    let value = Value::object([("on", Value::Unknown), ("taint", Value::Unknown)]);
    assert!(round_trip(&value, UnknownEncoding::Kept).0.get("taint").is_unknown());
    assert_eq!(
        round_trip(&value, UnknownEncoding::AsNull).0,
        json!({"on": null, "size": null, "labels": null, "taint": []}).into()
    );
}

#[test]
fn a_misfit_is_named_and_the_rest_is_kept() {
    let (read, problems) = round_trip(&json!({"size": 3, "taint": [{"key": 1}]}).into(), UnknownEncoding::AsNull);
    assert_eq!(read.get("size"), &Value::Int(3));
    assert_eq!(problems, ["The value of taint.key has the wrong type"]);
}

#[test]
fn reads_the_forms_that_only_the_engine_writes() {
    assert_eq!(decode(&[0xc7, 3, 12, 0x81, 1, 0xc2], &Type::String), Ok(Value::Unknown));
    assert_eq!(decode(&[0xcb, 0x3f, 0xe0, 0, 0, 0, 0, 0, 0], &Type::Number), Ok(Value::Float(0.5)));
}

#[test]
fn a_claimed_length_is_not_believed() {
    let list = Type::List(Box::new(Type::String));
    assert_eq!(decode(&[0xdd, 0xff, 0xff, 0xff, 0xff], &list), Err(DecodeError::Truncated));
}
