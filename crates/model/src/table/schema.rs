//! The schema that a table stands for.

use super::{Arg, Kind, Table, Type};
use crate::schema::{self, Attribute, Block, NestedBlock, Nesting, Presence};

/// The schema of a block with these rows, each under its current and its former names.
pub fn block(table: Table, description: &'static str) -> Block {
    let mut block = Block { description, ..Block::default() };
    for arg in table {
        add(&mut block, arg, arg.name);
        for name in arg.compatibility.former_names {
            add(&mut block, arg, name);
        }
    }
    block
}

fn add(parent: &mut Block, arg: &Arg, name: &'static str) {
    let presence = match arg.kind {
        Kind::Output => Presence::Computed,
        // Under two names, neither can be required.
        Kind::Required if arg.compatibility.former_names.is_empty() => Presence::Required,
        Kind::Kept | Kind::Defaulted(_) if name == arg.name => Presence::OptionalComputed,
        Kind::Owned if arg.omission.shown && name == arg.name => Presence::OptionalComputed,
        _ => Presence::Optional,
    };
    let (table, nesting, max_items) = match arg.ty {
        Type::Block(table) if presence != Presence::Computed => (table, Nesting::List, 1),
        Type::Blocks(table) if presence != Presence::Computed => (table, Nesting::List, 0),
        Type::BlockSet(table) if presence != Presence::Computed => (table, Nesting::Set, 0),
        Type::Single(table) if presence != Presence::Computed => (table, Nesting::Single, 0),
        ty => {
            let (ty, description, sensitive) = (wire_type(ty), arg.doc, arg.sensitive);
            // No attribute is marked as deprecated: the engines would warn of each output that holds one, set or not.
            return parent.attributes.push(Attribute { name, ty, description, presence, sensitive });
        }
    };
    let min_items = i64::from(presence == Presence::Required && nesting != Nesting::Single);
    parent.blocks.push(NestedBlock { name, nesting, min_items, max_items, block: block(table, arg.doc) });
}

fn wire_type(ty: Type) -> schema::Type {
    match ty {
        Type::Bool => schema::Type::Bool,
        Type::Int | Type::Float => schema::Type::Number,
        Type::Text | Type::Form(_) => schema::Type::String,
        Type::List(item) => schema::Type::List(wire_type(*item).into()),
        Type::Set(item) => schema::Type::Set(wire_type(*item).into()),
        Type::Map(item) => schema::Type::Map(wire_type(*item).into()),
        Type::Single(table) => object(table),
        Type::BlockSet(table) => schema::Type::Set(object(table).into()),
        Type::Block(table) | Type::Blocks(table) | Type::Objects(table) => schema::Type::List(object(table).into()),
    }
}

fn object(table: Table) -> schema::Type {
    let keys = || table.iter().flat_map(|arg| arg.names().map(move |name| (name, arg)));
    schema::Type::Object {
        attributes: keys().map(|(name, arg)| (name, wire_type(arg.ty))).collect(),
        optional: keys()
            .filter(|(_, arg)| arg.compatibility.added_later || !arg.compatibility.former_names.is_empty())
            .map(|(name, _)| name)
            .collect(),
    }
}
