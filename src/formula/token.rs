//! Splits a formula into tokens.

use super::Value;
use crate::diagnostic::Span;
use crate::problem::{Problem, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    Literal(Value),
    Name(&'a str),
    Symbol(&'static str),
    End,
}

/// Longer ones first.
const SYMBOLS: &[&str] = &[
    "..", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "%", "<", ">", "!",
    "~", "&", "|", "^", "?", ":", "(", ")", "[", "]", ",",
];

/// `place` turns offsets in `text` into a place in the file.
pub fn tokens<'a>(text: &'a str, place: impl Fn(Span) -> Span) -> Result<Vec<(Token<'a>, Span)>> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let (length, token) = next(rest, first);
        let start = text.len() - rest.len();
        let span = place(start..start + length);
        tokens.push((token.map_err(|problem| problem.at(&span))?, span));
        rest = rest[length..].trim_start();
    }
    tokens.push((Token::End, place(text.len()..text.len())));
    Ok(tokens)
}

fn next(rest: &str, first: char) -> (usize, Result<Token<'_>>) {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let word = &rest[..rest.find(|c| !is_word(c)).unwrap_or(rest.len())];
    let fraction = first == '.' && rest[1..].starts_with(|c: char| c.is_ascii_digit());
    if (first.is_ascii_digit() || fraction) && !word.eq_ignore_ascii_case("2int") {
        let length = number_length(rest.as_bytes());
        return (length, number(&rest[..length]).map(Token::Literal));
    }
    if !word.is_empty() {
        return (word.len(), Ok(Token::Name(word)));
    }
    if first == '\'' || first == '"' {
        return match rest[1..].find(first) {
            Some(end) => (end + 2, Ok(Token::Literal(Value::Text(rest[1..=end].into())))),
            None => (rest.len(), Err(Problem::new("this text has no closing quote"))),
        };
    }
    if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
        return (symbol.len(), Ok(Token::Symbol(symbol)));
    }
    let hint = match first {
        '=' => Some("compare with `==`; a range `a..b` excludes `b`"),
        '\u{2212}' | '\u{2013}' => Some("this is a typographic dash; type `-`"),
        _ => None,
    };
    let problem = Problem::new(format!("`{}` has no meaning in a formula", first.escape_debug()));
    (first.len_utf8(), Err(problem.maybe_hint(hint.map(Into::into))))
}

fn number_length(text: &[u8]) -> usize {
    let is_hex = text.len() > 1 && text[1].eq_ignore_ascii_case(&b'x');
    let continues = |at: usize| match text[at] {
        b'.' => text.get(at + 1) != Some(&b'.'),
        b'+' | b'-' => !is_hex && text[at - 1].eq_ignore_ascii_case(&b'e'),
        other => other.is_ascii_alphanumeric() || other == b'_',
    };
    (1..text.len()).find(|&at| !continues(at)).unwrap_or(text.len())
}

fn number(text: &str) -> Result<Value> {
    let digits = text.replace('_', "").to_lowercase();
    let (radix, digits) = digits.strip_prefix("0x").map_or((10, &*digits), |hex| (16, hex));
    let value = if digits.chars().all(|c| c.is_digit(radix)) {
        u64::from_str_radix(digits, radix).ok().map(|value| Value::Int(value.into()))
    } else {
        digits.parse().ok().filter(|v: &f64| radix == 10 && v.is_finite()).map(Value::Float)
    };
    value.ok_or_else(|| {
        Problem::new(format!("`{text:.40}` is not a number that a formula can hold"))
            .hint("integers go up to 2^64 - 1, and a product needs its `*`")
    })
}
