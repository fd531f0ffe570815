//! A JSON Schema of specs, for editors.

use serde_json::{Map, Value, json};

use super::manual::describe_field;
use crate::calls::{self, Field, FieldKind};
use crate::spec::keys;

pub fn schema() -> Value {
    let (mut spellings, mut rules) = (Vec::new(), Vec::new());
    for (name, call, form) in calls::spellings() {
        let as_in_c = format!("MPI_{}{}", name[..1].to_uppercase(), &name[1..]);
        let own = call.fields_in(form).map(|field| (field, field_shape(field)));
        let mut step = table(own.chain(keys::CONTROL.iter().map(with_shape)));
        step["properties"]["call"] = json!({ "description": call.doc });
        rules.push(json!({
            "if": { "required": ["call"], "properties": { "call": { "enum": [name, as_in_c] } } },
            "then": step,
        }));
        spellings.extend([name, as_in_c]);
    }
    let group = keys::PHASE.iter().filter(|key| key.name == "steps").chain(keys::CONTROL);
    rules.push(json!({ "if": { "required": ["call"] }, "else": table(group.map(with_shape)) }));

    let mut root = table(keys::SPEC.iter().map(with_shape));
    root["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    root["title"] = json!("An mpispec spec");
    root["definitions"] = json!({
        "step": { "type": "object", "properties": { "call": { "enum": spellings } }, "allOf": rules },
    });
    root
}

fn table<'a>(fields: impl Iterator<Item = (&'a Field, Value)>) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (field, mut shape) in fields {
        shape["description"] = json!(describe_field(field));
        properties.insert(field.name.to_owned(), shape);
        required.extend(field.required.then_some(field.name));
    }
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn formula() -> Value {
    json!({ "type": ["string", "number", "boolean", "array"] })
}

fn one_or_more(one: Value) -> Value {
    json!({ "anyOf": [{ "type": "array", "items": one }, one] })
}

fn steps() -> Value {
    one_or_more(json!({ "$ref": "#/definitions/step" }))
}

fn field_shape(field: &Field) -> Value {
    match field.kind {
        FieldKind::Name => json!({ "type": "string" }),
        FieldKind::Steps(_) => steps(),
        _ => formula(),
    }
}

/// For a key of a spec's own tables.
fn with_shape(key: &Field) -> (&Field, Value) {
    let shape = match (key.name, keys::TABLES.iter().find(|table| table.0 == key.name)) {
        ("steps", _) => steps(),
        ("env", _) => {
            let group = json!({ "type": "object", "additionalProperties": formula() });
            json!({ "type": "object", "additionalProperties": { "anyOf": [formula(), group] } })
        }
        ("let" | "sweep", _) => {
            json!({ "type": "object", "additionalProperties": formula() })
        }
        (name, Some((_, _, own))) => {
            let control = keys::CONTROL.iter().filter(|_| name == "phase");
            let own = table(own.iter().copied().flatten().chain(control).map(with_shape));
            match name {
                "counters" => {
                    let counter = one_or_more(json!({ "anyOf": [{ "type": "string" }, own] }));
                    json!({ "type": "object", "additionalProperties": counter })
                }
                _ => one_or_more(own),
            }
        }
        _ => json!({}),
    };
    (key, shape)
}
