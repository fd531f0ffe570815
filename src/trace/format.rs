//! The description of a runtime's log: what a record looks like and which rules it obeys.

use memchr::memmem::Finder;
use serde::Deserialize;
use toml::Spanned;

use super::TomlFile;
use super::template::{Field, Template, Values};
use crate::diagnostic::Diagnostic;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    name: String,
    hint: Option<String>,
    line: Spanned<String>,
    #[serde(default)]
    fragments: Vec<Spanned<String>>,
    send: String,
    receive: Spanned<String>,
    any_source: Option<i64>,
    #[serde(default)]
    world: String,
    kind: Spanned<Vec<KindDescription>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KindDescription {
    name: Spanned<String>,
    #[serde(default)]
    value: String,
    same: Spanned<Vec<Property>>,
    #[serde(default)]
    control: bool,
    after: Option<Spanned<String>>,
    answers: Option<Spanned<String>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Property {
    Tag,
    Size,
}

/// Messages that are matched in one sequence. Other kinds are named by their index.
#[derive(Debug)]
pub struct Kind {
    pub name: String,
    value: String,
    same_tag: bool,
    same_size: bool,
    /// Not the application's data, so not in the matrix.
    pub control: bool,
    /// A receive needs, and consumes, an earlier receive of that kind with its tag.
    pub after: Option<usize>,
    /// A send consumes an earlier receive of that kind with its tag, if there is one.
    pub answers: Option<usize>,
    /// Some kind consumes this one's receives.
    pub awaited: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Send,
    Receive,
}

/// What sender and receiver must agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub tag: Option<i64>,
    pub bytes: Option<u64>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub rank: u32,
    pub direction: Direction,
    /// `None` in a posted wildcard receive.
    pub peer: Option<u32>,
    pub kind: usize,
    pub tag: i64,
    pub bytes: u64,
    pub communicator: &'a [u8],
    pub buffer: &'a [u8],
}

#[derive(Debug)]
pub struct Format {
    pub name: String,
    /// How to turn tracing on.
    pub hint: Option<String>,
    pub world: String,
    pub kinds: Vec<Kind>,
    pub line: String,
    template: Template,
    fragments: Vec<Finder<'static>>,
    send: String,
    receive: String,
    any_source: Option<i64>,
}

impl Format {
    pub fn starpu() -> Self {
        Self::parse("starpu.toml", include_str!("starpu.toml")).expect("the built-in format")
    }

    pub fn parse(path: &str, text: &str) -> Result<Self, Diagnostic> {
        let file = TomlFile { path, text };
        let description: Description = file.deserialize()?;
        let Description { name, hint, line, fragments, send, receive, any_source, world, kind } =
            description;
        let template = Template::new(line.get_ref()).map_err(|why| file.error(&line, why))?;
        if send == *receive.get_ref() {
            return Err(file.error(&receive, "`send` and `receive` are the same"));
        }
        if let Some(empty) = fragments.iter().find(|text| text.get_ref().is_empty()) {
            return Err(file.error(empty, "an empty fragment would be found in every line"));
        }
        if template.has(Field::Communicator) == world.is_empty() {
            return Err(file.error(&line, "`{communicator}` and the key `world` go together"));
        }
        if kind.get_ref().is_empty() {
            return Err(file.error(&kind, "at least one `[[kind]]` is needed"));
        }
        let kinds = kind.get_ref();
        let kinds = (0..kinds.len()).map(|index| Kind::new(&file, &template, kinds, index));
        Ok(Self {
            kinds: kinds.collect::<Result<_, _>>()?,
            fragments: fragments.iter().map(|f| Finder::new(f.get_ref()).into_owned()).collect(),
            line: line.into_inner(),
            receive: receive.into_inner(),
            name,
            hint,
            world,
            template,
            send,
            any_source,
        })
    }

    /// `None` for other output; an error, with its reason, for a damaged record.
    pub fn record<'a>(&self, line: &'a [u8]) -> Result<Option<Record<'a>>, String> {
        match self.template.body(line) {
            Some(body) => self.interpret(&self.template.cut(body)?).map(Some),
            None if self.fragments.iter().any(|fragment| fragment.find(line).is_some()) => {
                Err("its beginning is missing".into())
            }
            None => Ok(None),
        }
    }

    fn interpret<'a>(&self, values: &Values<'a>) -> Result<Record<'a>, String> {
        let text = |field: Field| values[field as usize];
        let bad = |field: Field| {
            format!("`{}` is not a valid `{{{}}}`", text(field).escape_ascii(), field.name())
        };
        let integer = |field: Field, absent: i64| match text(field) {
            [] => Ok(absent),
            digits => parse_integer(digits).ok_or_else(|| bad(field)),
        };
        let rank = |field: Field, value: i64| {
            i32::try_from(value).ok().and_then(|v| v.try_into().ok()).ok_or_else(|| bad(field))
        };
        let natural =
            |field, absent| u64::try_from(integer(field, absent)?).map_err(|_| bad(field));

        let direction = match text(Field::Direction) {
            word if word == self.send.as_bytes() => Direction::Send,
            word if word == self.receive.as_bytes() => Direction::Receive,
            _ => return Err(bad(Field::Direction)),
        };
        let peer = integer(Field::Peer, 0)?;
        let is_wildcard = direction == Direction::Receive && Some(peer) == self.any_source;
        let kind = self.kinds.iter().position(|kind| kind.value.as_bytes() == text(Field::Kind));
        let bytes = natural(Field::Count, 0)?.checked_mul(natural(Field::TypeSize, 1)?);
        Ok(Record {
            rank: rank(Field::Rank, integer(Field::Rank, 0)?)?,
            direction,
            peer: if is_wildcard { None } else { Some(rank(Field::Peer, peer)?) },
            kind: kind.ok_or_else(|| bad(Field::Kind))?,
            tag: integer(Field::Tag, 0)?,
            bytes: bytes.ok_or_else(|| bad(Field::Count))?,
            communicator: text(Field::Communicator),
            buffer: text(Field::Buffer),
        })
    }

    pub fn signature(&self, record: &Record) -> Signature {
        let kind = &self.kinds[record.kind];
        Signature {
            tag: kind.same_tag.then_some(record.tag),
            bytes: kind.same_size.then_some(record.bytes),
        }
    }
}

pub(super) fn parse_integer<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

impl Kind {
    fn new(
        file: &TomlFile,
        template: &Template,
        all: &[KindDescription],
        index: usize,
    ) -> Result<Self, Diagnostic> {
        let KindDescription { name, value, same, control, after, answers } = &all[index];
        if all[..index].iter().any(|other| other.name == *name || other.value == *value) {
            return Err(file.error(name, "an earlier kind has the same name or value"));
        }
        if template.has(Field::Kind) == value.is_empty() {
            return Err(file.error(name, "`{kind}` in `line` and the key `value` go together"));
        }
        let compares = |property, field: Field| match same.get_ref().contains(&property) {
            true if !template.has(field) => {
                Err(file.error(same, format!("`line` has no `{{{}}}` to compare", field.name())))
            }
            compared => Ok(compared),
        };
        let find = |wanted: &Spanned<String>| {
            let found = all.iter().position(|other| other.name == *wanted && wanted != name);
            found.ok_or_else(|| file.error(wanted, "no other kind has this name"))
        };
        let mut consumed = all.iter().flat_map(|other| other.after.iter().chain(&other.answers));
        Ok(Self {
            name: name.get_ref().clone(),
            value: value.clone(),
            same_tag: compares(Property::Tag, Field::Tag)?,
            same_size: compares(Property::Size, Field::Count)?,
            control: *control,
            after: after.as_ref().map(find).transpose()?,
            answers: answers.as_ref().map(find).transpose()?,
            awaited: consumed.any(|wanted| wanted == name),
        })
    }
}
