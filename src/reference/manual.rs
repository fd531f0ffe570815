//! The reference of every key, call, field and function, as Markdown.

use super::example_spec;
use crate::calls::{CHAPTERS, Call, Field, FieldKind, Form, fields};
use crate::formula::functions::TOPICS;
use crate::model::{Constant, Kind, Shape};
use crate::spec::keys;

pub fn manual() -> String {
    let mut page = String::from(
        "# Reference\n\n`runner reference` prints this page from the descriptions that the parser uses, and\n\
         `runner reference CALL` prints one call. [The language](language.md) explains how the parts fit\n\
         together. The examples are written for two ranks, and the tests run each.\n\n",
    );
    let link = |title: &str| {
        format!("- [{title}](#{})\n", title.to_lowercase().replace(' ', "-").replace(',', ""))
    };
    let chapters = CHAPTERS.iter().map(|chapter| chapter.0);
    page.extend(
        ["Tables", "Functions and sets", "Constants"].into_iter().chain(chapters).map(link),
    );

    page += &format!("\n## Tables\n\n### The top level\n\n{}", field_table(keys::SPEC.iter()));
    for (_, header, table) in keys::TABLES {
        page += &format!("\n### `{header}`\n\n{}", field_table(table.iter().copied().flatten()));
    }
    page += &format!("\n### Any phase, group or step\n\n{}", field_table(keys::CONTROL.iter()));
    let common = field_table([&fields::ERROR, &fields::FORM].into_iter());
    page += &format!(
        "\n### Any call\n\n`form` is for calls with several forms. One that makes a request takes `as`.\n\n{common}"
    );

    page += "\n## Functions and sets\n";
    for (topic, functions) in TOPICS {
        page += &format!("\n### {topic}\n\n| formula | value |\n|---|---|\n");
        page.extend(
            functions
                .iter()
                .map(|function| format!("| `{}` | {} |\n", function.signature, cell(function.doc))),
        );
    }
    page += &constants();

    for (chapter, tables) in CHAPTERS {
        page += &format!("\n## {chapter}\n");
        let calls: Vec<&Call> = tables.iter().copied().flatten().collect();
        for (at, call) in calls.iter().enumerate() {
            let first_with_example =
                calls[..at].iter().find(|earlier| earlier.example == call.example);
            page += &format!("\n{}", entry(call, first_with_example.copied()));
        }
    }
    page
}

fn constants() -> String {
    let mut text = String::from("\n## Constants\n\n| kind | names |\n|---|---|\n");
    let mut kinds: Vec<Kind> = Constant::all().map(Constant::kind).collect();
    kinds.dedup();
    for kind in kinds {
        let names = Constant::all().filter(|constant| constant.kind() == kind).map(Constant::name);
        text += &format!("| {kind:?} | `{}` |\n", names.collect::<Vec<_>>().join("` `"));
    }
    text += "\n| communicator | what it is |\n|---|---|\n";
    text.extend(Shape::ALL.map(|(_, name, doc)| format!("| `{name}` | {doc} |\n")));
    text
}

pub fn describe_call(call: &Call) -> String {
    entry(call, None)
}

fn entry(call: &Call, example_at: Option<&Call>) -> String {
    let mut text = format!("### {}\n\n{}", call.name, call.doc);
    let forms =
        call.forms.iter().filter(|form| **form != Form::Blocking).map(|form| form.spell(call.name));
    let others: Vec<String> = forms.chain(call.aliases.iter().map(ToString::to_string)).collect();
    if !others.is_empty() {
        text += &format!(" Also `{}`.", others.join("`, `"));
    }
    let is_own = |field: &&Field| field.id != fields::ERROR.id && field.id != fields::FORM.id;
    let own: Vec<&Field> = call.fields_in(Form::Blocking).filter(is_own).collect();
    text += "\n\n";
    if !own.is_empty() {
        text += &(field_table(own.into_iter()) + "\n");
    }
    text + &match example_at {
        Some(other) => format!("The example of [{0}](#{0}) uses it.\n", other.name),
        None => format!("```toml\n{}```\n", example_spec(call)),
    }
}

fn field_table<'a>(fields: impl Iterator<Item = &'a Field>) -> String {
    let row = |field: &Field| format!("| `{}` | {} |\n", field.name, cell(&describe_field(field)));
    "| key | meaning |\n|---|---|\n".to_owned() + &fields.map(row).collect::<String>()
}

pub fn describe_field(field: &Field) -> String {
    let remark = match (field.default, field.kind) {
        (Some(default), _) => format!(" Default: `{default}`."),
        (None, FieldKind::Text) => " Text, in which `{formula}` is its value.".to_owned(),
        _ => String::new(),
    };
    format!("{}{remark}{}", field.doc, if field.required { " Required." } else { "" })
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
}
