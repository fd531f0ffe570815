//! A line template, such as `msg {rank}>{peer} tag={tag}`, and the cutting of a line by it.

use memchr::memmem::Finder;

use crate::diagnostic::did_you_mean;

/// A longer record is refused, which also bounds the search for the end of a communicator's name.
const LONGEST_RECORD: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Rank,
    Direction,
    Peer,
    Kind,
    Tag,
    Communicator,
    Buffer,
    Count,
    TypeSize,
    Text,
    Number,
}

/// In the order of [`Field`].
const FIELDS: [(&str, Field); 11] = [
    ("rank", Field::Rank),
    ("direction", Field::Direction),
    ("peer", Field::Peer),
    ("kind", Field::Kind),
    ("tag", Field::Tag),
    ("communicator", Field::Communicator),
    ("buffer", Field::Buffer),
    ("count", Field::Count),
    ("type_size", Field::TypeSize),
    ("text", Field::Text),
    ("number", Field::Number),
];

impl Field {
    pub fn name(self) -> &'static str {
        FIELDS[self as usize].0
    }

    fn is_integer(self) -> bool {
        use Field::*;
        matches!(self, Rank | Peer | Tag | Count | TypeSize | Number)
    }
}

/// The text of each field, indexed by [`Field`]; empty where the template has none.
pub type Values<'a> = [&'a [u8]; FIELDS.len()];

#[derive(Debug)]
pub struct Template {
    opening: Finder<'static>,
    /// Each field with the text that follows it, which only the last may lack.
    parts: Vec<(Field, Vec<u8>)>,
}

impl Template {
    pub fn new(text: &str) -> Result<Self, String> {
        let mut pieces = text.trim_end().split('{');
        let opening = pieces.next().unwrap_or_default();
        if opening.trim().is_empty() {
            return Err("begin with fixed text, which tells records from other output".into());
        }
        let mut template = Self { opening: Finder::new(opening).into_owned(), parts: Vec::new() };
        for piece in pieces {
            let (name, following) = piece.split_once('}').ok_or("a `{` is not closed")?;
            let Some(&(_, field)) = FIELDS.iter().find(|(known, _)| *known == name) else {
                let names = FIELDS.map(|(name, _)| name);
                let hint = did_you_mean(name, names).unwrap_or(format!("use {}", names.join(", ")));
                return Err(format!("no field `{name}`: {hint}"));
            };
            if template.has(field) && !matches!(field, Field::Text | Field::Number) {
                return Err(format!("`{{{name}}}` appears twice"));
            }
            if template.parts.last().is_some_and(|(_, following)| following.is_empty()) {
                return Err(format!("fixed text must separate `{{{name}}}` from the field before"));
            }
            template.parts.push((field, following.into()));
        }
        match [Field::Rank, Field::Direction, Field::Peer].iter().find(|&&f| !template.has(f)) {
            Some(field) => Err(format!("`{{{}}}` is missing", field.name())),
            None => Ok(template),
        }
    }

    pub fn has(&self, field: Field) -> bool {
        self.parts.iter().any(|(part, _)| *part == field)
    }

    /// What follows the opening text, if the line has it.
    pub fn body<'a>(&self, line: &'a [u8]) -> Option<&'a [u8]> {
        let start = self.opening.find(line)? + self.opening.needle().len();
        Some(line[start..].trim_ascii_end())
    }

    pub fn cut<'a>(&self, body: &'a [u8]) -> Result<Values<'a>, String> {
        if body.len() > LONGEST_RECORD {
            return Err(format!("it is longer than {LONGEST_RECORD} bytes"));
        }
        if self.opening.find(body).is_some() {
            return Err("another record begins inside it".into());
        }
        let mut values = Values::default();
        cut(&self.parts, body, &mut values)
            .map_err(|field| format!("it does not fit the format at `{{{}}}`", field.name()))?;
        Ok(values)
    }
}

/// Fails with the field that did not fit.
fn cut<'a>(
    parts: &[(Field, Vec<u8>)],
    mut rest: &'a [u8],
    values: &mut Values<'a>,
) -> Result<(), Field> {
    for (index, (field, following)) in parts.iter().enumerate() {
        let is_last = index + 1 == parts.len();
        let text = rest;
        let mut ends = (0..text.len()).filter(|&at| begins(&text[at..], following));
        let end = if is_last {
            rest.strip_suffix(&following[..]).map(<[u8]>::len)
        } else if field.is_integer() {
            // A minus sign belongs to the number, also where `-` separates fields.
            ends.find(|&at| at > 0)
        } else {
            ends.next()
        };
        let end = end.ok_or(*field)?;
        values[*field as usize] = &rest[..end];
        if field.is_integer() && !is_integer(&rest[..end]) {
            return Err(*field);
        }
        rest = &rest[end + following.len()..];

        // Users choose communicators' names, so one may hold the separator.
        if *field == Field::Communicator && !is_last {
            let later = &parts[index + 1..];
            return cut(later, rest, values).or_else(|misfit| {
                let fits = |end: &usize| cut(later, &text[end + following.len()..], values).is_ok();
                let end = ends.find(fits).ok_or(misfit)?;
                values[*field as usize] = &text[..end];
                Ok(())
            });
        }
    }
    Ok(())
}

/// `starts_with`, without a call to `memcmp` for the usual separator of one byte.
fn begins(text: &[u8], start: &[u8]) -> bool {
    text.first() == start.first() && (start.len() == 1 || text.starts_with(start))
}

fn is_integer(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
}
