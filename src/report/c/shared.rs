//! What the ranks and cases of one program share: its variables, datatypes and operations.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::code::Expr;
use crate::model::{Basic, Class, Datatype, Scalar};
use crate::plan::CType;

#[derive(Default)]
pub struct Shared {
    /// By name, each array's type and length.
    pub arrays: IndexMap<String, (String, usize)>,
    /// The members of `got`, by name: their type, and their length if they are arrays.
    pub outputs: IndexMap<String, (&'static str, Option<String>)>,
    /// Each type's name and definition, by its id.
    pub types: IndexMap<u64, (String, String)>,
    pub has_derived_types: bool,
    pub has_two_part_types: bool,
    /// The bodies of the user operations' functions.
    pub user_operations: IndexSet<String>,
    pub has_wildcards: bool,
    pub has_large_statuses: bool,
    pub longest_list: usize,
    /// What the runner checks and the program does not.
    pub gaps: BTreeSet<String>,
}

pub fn type_name(ctype: CType) -> &'static str {
    match ctype {
        CType::Int => "int",
        CType::Aint => "MPI_Aint",
        CType::Count => "MPI_Count",
        CType::Pointer => "void *",
        CType::Handle(name) => name,
    }
}

/// What the array of variables of this type is called.
pub fn array_name(ctype: CType) -> String {
    match ctype {
        CType::Int => "number".to_owned(),
        CType::Aint => "aint".to_owned(),
        CType::Count => "big_number".to_owned(),
        CType::Pointer => "address".to_owned(),
        CType::Handle(name) => {
            name.trim_start_matches("MPI_").trim_start_matches("T_").to_lowercase()
        }
    }
}

impl Shared {
    pub fn reserve(&mut self, array: &str, ctype: &str, slot: usize) {
        let (_, length) = self.arrays.entry(array.to_owned()).or_insert((ctype.to_owned(), 0));
        *length = (*length).max(slot + 1);
    }

    /// A member of `got`. Outputs of one name and different kinds get different members.
    pub fn output(&mut self, name: &str, ctype: &'static str, length: Option<String>) -> String {
        let mut name: String = name.replace(|c| !super::text::is_name_part(c), "_");
        let kind = (ctype, length);
        while *self.outputs.entry(name.clone()).or_insert(kind.clone()) != kind {
            name.push('_');
        }
        format!("got.{name}")
    }

    /// The address of the type's description.
    pub fn datatype(&mut self, datatype: &Datatype) -> Expr {
        self.describe(datatype).into()
    }

    fn describe(&mut self, datatype: &Datatype) -> String {
        if !self.types.contains_key(&datatype.id) {
            let sizes =
                format!("{}, {}, {}", datatype.stream_bytes, datatype.size, datatype.extent());
            let (name, parts, rest) = match datatype.as_predefined() {
                Some(basic) => (basic_name(basic), String::new(), self.scalars(basic)),
                None => self.derived(datatype),
            };
            let definition = format!("{parts}static const struct type {name} = {{{sizes}{rest}}};");
            // A type that a step has made has the id of the one that it is made as.
            self.types.entry(datatype.id).or_insert((name, definition));
        }
        format!("&{}", self.types[&datatype.id].0)
    }

    fn scalars(&mut self, basic: Basic) -> String {
        self.has_two_part_types |= basic.second().is_some();
        let name = |(scalar, _): (Scalar, _)| match scalar {
            Scalar::Bool => "&U1".to_owned(),
            Scalar::Unsigned(_) => format!("&U{}", 8 * scalar.bytes()),
            Scalar::Signed(_) => format!("&I{}", 8 * scalar.bytes()),
            _ => format!("&F{}", 8 * scalar.bytes()),
        };
        let pair = if basic.class == Class::Pair { ", .is_pair = 1" } else { "" };
        format!(", {{{}}}{pair}", basic.parts().map(name).collect::<Vec<_>>().join(", "))
    }

    fn derived(&mut self, datatype: &Datatype) -> (String, String, String) {
        self.has_derived_types = true;
        let mut parts = Vec::new();
        for part in &datatype.parts {
            let (stride, of) =
                (if part.blocks > 1 { part.stride } else { 0 }, self.describe(&part.of));
            let (at, blocks, count) = (part.displacement, part.blocks, part.count);
            parts.push(format!("{{{at}, {blocks}, {stride}, {count}, {of}}}"));
        }
        let name = format!("TYPE_{}", self.types.len());
        if parts.is_empty() {
            return (name, String::new(), String::new());
        }
        let list = format!("static const struct part {name}_PARTS[] = {{{}}};", parts.join(", "));
        let rest = format!(", .parts = {name}_PARTS");
        (name, super::text::line(0, &list) + "\n", rest)
    }
}

fn basic_name(basic: Basic) -> String {
    basic.name().replace("2int", "int_int").to_uppercase()
}
