//! The table engine, driven as an engine drives it, against a document held in memory.
#![cfg(test)]

mod collections;
mod fixture;
mod kinds;
mod parsers;
mod rules;
