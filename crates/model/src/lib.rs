//! Values, argument tables, rules and the resource traits, with no I/O.
