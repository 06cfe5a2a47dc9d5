//! Proves that each row of a table survives the way to the API and back. The providers' tests call this.

use crate::table::{Flow, Kind, Row, conform, rows};
use crate::{Action, Arg, Codec, Limit, LiveContext, Spec, Stored, Table, Type, Value};

/// Sets each argument in turn, with its required neighbours, to a value picked by `seed`, and then to another. The
/// request must read back as that value, and the next plan must be empty. Returns the faults.
///
/// `examples` gives the values for an argument (dotted) whose own row does not tell which it takes.
pub fn round_trip(spec: &Spec, seed: usize, examples: fn(&str) -> Vec<Value>) -> Vec<String> {
    let rows = rows(spec.args);
    let is_sent = |row: &&Row| row.field.is_some() && !matches!(row.arg.kind, Kind::Output);
    let outputs: Vec<_> = rows.iter().filter(|row| !is_sent(row)).map(|row| format!("{}.", row.argument)).collect();
    let leaves = rows.iter().filter(is_sent).filter(|row| {
        row.arg.ty.table().is_none()
            && row.arg.flow == Flow::Both
            && !outputs.iter().any(|o| row.argument.starts_with(o))
    });
    let check = |row: &Row| {
        let mut prior = Stored::default();
        let mut live = spec.request(&Value::Null);
        for pick in [seed, seed.wrapping_add(1)] {
            let config =
                conform(spec.args, &Sampler { target: &row.argument, seed, pick, examples }.block(spec.args, "", &[]));
            let planned = spec.plan(&prior, &config, LiveContext::default()).planned;
            live = spec.patch(&prior.state, &planned, live).body;
            let (sent, read) = (planned.at(&row.argument), spec.read_all(&live, &planned));
            let read = read.at(&row.argument);
            let is_sent = row.update > crate::Update::AtCreate || prior.state.is_null();
            if is_sent && !row.arg.same([&planned; 2], sent, read) {
                return Some(format!("{}: sent {sent:?}, read {read:?} from {live}", row.argument));
            }
            prior = spec.refresh(&live, Stored { state: spec.settle(&live, &planned), ..prior });
            let again = spec.plan(&prior, &config, LiveContext::default());
            if is_sent && again.action() != Action::Keep {
                let changed: Vec<_> = again.planned.entries().filter(|(name, v)| *v != again.prior.get(name)).collect();
                return Some(format!("{}: does not settle: {changed:?} from {live}", row.argument));
            }
        }
        None
    };
    leaves.filter_map(check).collect()
}

struct Sampler<'a> {
    target: &'a str,
    seed: usize,
    /// Takes the place of `seed` for the target.
    pick: usize,
    examples: fn(&str) -> Vec<Value>,
}

impl Sampler<'_> {
    fn block(&self, table: Table, within: &str, keys: &[&str]) -> Value {
        Value::object(table.iter().filter_map(|arg| {
            let argument = crate::document::join(within, arg.name);
            let is_target = format!("{}.", self.target).starts_with(&format!("{argument}."));
            let value = match arg.ty.table() {
                _ if !is_target && !matches!(arg.kind, Kind::Required) && !keys.contains(&arg.name) => return None,
                Some(inner) => arg.wrap(vec![self.block(inner, &argument, arg.entries.keys)]),
                None => {
                    let given = Some((self.examples)(&argument)).filter(|given| !given.is_empty());
                    let values = given.unwrap_or_else(|| samples(arg, arg.ty));
                    values[if is_target { self.pick } else { self.seed } % values.len()].clone()
                }
            };
            Some((arg.name, value))
        }))
    }
}

fn samples(arg: &Arg, ty: Type) -> Vec<Value> {
    let texts = |texts: &[&str]| texts.iter().map(|text| Value::from(*text)).collect();
    match (ty, arg.requirement.map(|must| must.limit), arg.api.codec) {
        (Type::List(item) | Type::Set(item), ..) => {
            samples(arg, *item).into_iter().map(|i| Value::List(vec![i])).collect()
        }
        (Type::Map(item), ..) => samples(arg, *item).into_iter().map(|i| Value::object([("key", i)])).collect(),
        (Type::Bool, ..) => vec![true.into(), false.into()],
        (Type::Int | Type::Float, Some(Limit::Range(least, most)), _) => {
            vec![least.max(1).into(), most.min(1 << 30).into()]
        }
        (Type::Int, ..) => vec![1.into(), 7.into(), 4096.into()],
        (Type::Float, ..) => vec![0.25.into(), 1.into()],
        (_, Some(Limit::OneOf(values @ [_, ..])), _) => texts(values),
        (_, _, Codec::Renamed(pairs @ [_, ..])) => pairs.iter().map(|(ours, _)| Value::from(*ours)).collect(),
        (Type::Form(form), ..) if !form.examples.is_empty() => texts(form.examples),
        _ => texts(&["alpha", "beta", "gamma"]),
    }
}
