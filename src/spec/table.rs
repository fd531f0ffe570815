//! TOML tables and values, with their places in the file.

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toml_parser::lexer::TokenKind;

use super::Binding;
use crate::diagnostic::{Span, did_you_mean};
use crate::formula::{Formula, Scope, Value};
use crate::limits::within_nesting;
use crate::problem::{Problem, Result};

/// Call it before a file is parsed: the parser's own limit is off, since no flag could raise it.
pub fn ensure_shallow(source: &str) -> Result<()> {
    // The depth outside each open bracket. Each dot of a key opens a table too.
    let (mut outer, mut depth, mut dots) = (Vec::new(), 0, 0);
    for token in toml_parser::Source::new(source).lex() {
        match token.kind() {
            TokenKind::Dot => dots += 1,
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => {
                outer.push((depth, token.kind()));
                depth += 1 + std::mem::take(&mut dots);
            }
            closing @ (TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket) => {
                let is_square = closing == TokenKind::RightSquareBracket;
                let closed =
                    outer.pop_if(|open| (open.1 == TokenKind::LeftSquareBracket) == is_square);
                (depth, dots) = (closed.map_or(depth, |open| open.0), 0);
            }
            TokenKind::Comma | TokenKind::Newline => dots = 0,
            _ => {}
        }
        let span = token.span().start()..token.span().end();
        within_nesting(depth + dots, "tables and arrays").map_err(|problem| problem.at(&span))?;
    }
    Ok(())
}

pub fn parse_document(source: &str) -> Result<Spanned<DeValue<'_>>> {
    ensure_shallow(source)?;
    let table = DeTable::parse(source).map_err(|error| {
        let problem = Problem::new(format!("this is not valid TOML: {}", error.message()));
        let hint = "formulas and names go in straight quotes: `count = \"2 * size\"`";
        let hint = error.message().contains("quote").then(|| hint.to_owned());
        problem.at(&error.span().unwrap_or(0..0)).maybe_hint(hint)
    })?;
    Ok(Spanned::new(0..0, DeValue::Table(table.into_inner())))
}

/// A value in the file.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub value: &'a Spanned<DeValue<'a>>,
    pub source: &'a str,
}

#[derive(Clone, Copy)]
pub struct Table<'a> {
    entries: &'a DeTable<'a>,
    item: Item<'a>,
}

impl<'a> Item<'a> {
    pub fn span(self) -> Span {
        self.value.span()
    }

    pub fn problem(self, message: impl Into<String>) -> Problem {
        Problem::new(message).at(&self.span())
    }

    fn is_not(self, wanted: &str) -> Problem {
        self.problem(format!("expected {wanted}, not a TOML {}", self.value.get_ref().type_str()))
    }

    pub fn table(self) -> Result<Table<'a>> {
        match self.value.get_ref() {
            DeValue::Table(entries) => Ok(Table { entries, item: self }),
            _ => Err(self.is_not("a table `{ ... }`")),
        }
    }

    pub fn is_array(self) -> bool {
        self.value.get_ref().is_array()
    }

    /// The items of an array; anything else stands for an array of one.
    pub fn items(self) -> Vec<Self> {
        match self.value.get_ref() {
            DeValue::Array(items) => items.iter().map(|value| Self { value, ..self }).collect(),
            _ => vec![self],
        }
    }

    pub fn text(self) -> Result<&'a str> {
        self.value.get_ref().as_str().ok_or_else(|| self.is_not("text in quotes"))
    }

    pub fn boolean(self) -> Result<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.is_not("true or false"))
    }

    /// Text, or a number or truth value as it is written.
    pub fn word(self) -> Result<&'a str> {
        match self.value.get_ref() {
            DeValue::Integer(_) | DeValue::Float(_) | DeValue::Boolean(_) => {
                Ok(&self.source[self.span()])
            }
            _ => self.text(),
        }
    }

    /// The place of a string's own text, unless escapes make that differ from the file's.
    pub fn text_span(self, text: &str) -> Span {
        let span = self.span();
        let written = self.source.get(span.clone()).and_then(|written| written.find(text));
        match written.filter(|_| !text.is_empty()) {
            Some(at) => span.start + at..span.start + at + text.len(),
            None => span,
        }
    }

    pub fn formula(self, scope: &mut Scope) -> Result<Formula> {
        let value = match self.value.get_ref() {
            DeValue::String(text) => return Formula::parse(text, self.text_span(text), scope),
            DeValue::Array(_) => {
                let items = self.items().into_iter().map(|item| item.formula(scope));
                return Ok(Formula::list(items.collect::<Result<_>>()?, self.span()));
            }
            DeValue::Boolean(truth) => Some(Value::Bool(*truth)),
            DeValue::Integer(integer) => i128::from_str_radix(integer.as_str(), integer.radix())
                .ok()
                .filter(|value| (i64::MIN.into()..=u64::MAX.into()).contains(value))
                .map(Value::Int),
            DeValue::Float(float) => {
                float.as_str().parse().ok().filter(|x: &f64| x.is_finite()).map(Value::Float)
            }
            _ => return Err(self.is_not("a formula")),
        };
        let value = value.ok_or_else(|| self.problem("a formula cannot hold this number"))?;
        Ok(Formula::literal(value, self.span()))
    }
}

impl<'a> Table<'a> {
    pub fn span(self) -> Span {
        self.item.span()
    }

    /// In the file's order, each with its key's place.
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Span, Item<'a>)> {
        let item = move |value| Item { value, ..self.item };
        self.entries.iter().map(move |(key, value)| (&**key.get_ref(), key.span(), item(value)))
    }

    pub fn get(self, key: &str) -> Option<Item<'a>> {
        self.entries.get(key).map(|value| Item { value, ..self.item })
    }

    /// `what` is the table's name in messages: "a phase".
    pub fn require(self, key: &str, what: &str) -> Result<Item<'a>> {
        self.get(key).ok_or_else(|| self.item.problem(format!("{what} needs `{key}`")))
    }

    /// Refuses every other key.
    pub fn allow(self, keys: &[&str], what: &str) -> Result<Self> {
        match self.entries().find(|(key, ..)| !keys.contains(key)) {
            None => Ok(self),
            Some((key, span, _)) => Err(Problem::new(format!("{what} has no `{key}`"))
                .at(&span)
                .hint(format!("it takes `{}`", keys.join("`, `")))
                .maybe_hint(did_you_mean(key, keys))),
        }
    }

    pub fn items(self, key: &str) -> Vec<Item<'a>> {
        self.get(key).map(Item::items).unwrap_or_default()
    }

    pub fn formula(self, key: &str, scope: &mut Scope) -> Result<Option<Formula>> {
        self.get(key).map(|item| item.formula(scope)).transpose()
    }

    /// Binds the names of the table under `key` in order, so that each sees those before it.
    pub fn bindings(self, key: &str, scope: &mut Scope) -> Result<Vec<Binding>> {
        let Some(item) = self.get(key) else { return Ok(Vec::new()) };
        let bind = |(name, span, item): (&str, Span, Item)| {
            let formula = item.formula(scope)?;
            let slot = scope.bind(name).map_err(|problem| problem.at(&span))?;
            Ok(Binding { name: name.to_owned(), slot, formula })
        };
        item.table()?.entries().map(bind).collect()
    }
}
