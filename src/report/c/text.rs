//! C's lexical rules: literals, comments, names and line breaks.

use crate::model::Number;
use crate::report::text::printable;

const WIDTH: usize = 100;

/// A string literal. Octal escapes have a fixed length, and `??` could start a trigraph.
pub fn string(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// One line that can neither end a comment nor start one. It must not be the last on its line.
pub fn comment(text: &str) -> String {
    let line = printable(text).replace("*/", "*''/").replace("/*", "/''*").replace("??", "?''?''");
    let is_shown = |c: char| !matches!(c, '\u{2066}'..='\u{2069}');
    let line: String = line.chars().filter(|c| is_shown(*c)).collect();
    if line.ends_with('\\') { line + "." } else { line }
}

pub fn integer(value: i128) -> String {
    match value {
        _ if value == i64::MIN.into() => "INT64_MIN".to_owned(),
        _ if value > i64::MAX.into() => format!("{value}u"),
        _ => value.to_string(),
    }
}

pub fn number(value: Number) -> String {
    match value {
        Number::Int(value) => integer(value),
        Number::Float(value) if value.is_nan() => "NAN".to_owned(),
        Number::Float(value) => format!("{value:?}").replace("inf", "INFINITY"),
    }
}

/// Each character with whether it is code, rather than part of a string or a comment.
fn classified(text: &str) -> impl Iterator<Item = (usize, char, bool)> {
    let (mut end, mut skipped) = (None, 0);
    text.char_indices().map(move |(at, c)| {
        let was_code = end.is_none() && skipped == 0;
        match (end, c) {
            _ if skipped > 0 => skipped -= 1,
            (None, '"') => end = Some("\""),
            (None, '/') if text[at..].starts_with("/*") => (end, skipped) = (Some("*/"), 1),
            (Some("\""), '\\') => skipped = 1,
            (Some(mark), _) if text[at..].starts_with(mark) => {
                (end, skipped) = (None, mark.len() - 1)
            }
            _ => {}
        }
        (at, c, was_code && end.is_none())
    })
}

/// The text with blanks in place of its strings and comments.
pub fn code_only(text: &str) -> String {
    classified(text).map(|(_, c, is_code)| if is_code { c } else { ' ' }).collect()
}

pub fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The names that code refers to, members aside. A tag comes with its `struct`.
pub fn names(text: &str) -> Vec<String> {
    let code = code_only(text);
    let (mut found, mut at) = (Vec::new(), 0);
    for word in code.split(|c| !is_name_part(c)) {
        let before = &code[..at];
        if before.ends_with("struct ") {
            found.push(format!("struct {word}"));
        } else if !word.is_empty() && !before.ends_with('.') && !before.ends_with("->") {
            found.push(word.to_owned());
        }
        at += word.len() + 1;
    }
    found
}

/// As the operand of any operator.
pub fn operand(expression: &str) -> String {
    let mut depth = 0;
    let has_operator = code_only(expression).chars().any(|c| {
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        depth == 0 && c == ' '
    });
    if has_operator { format!("({expression})") } else { expression.to_owned() }
}

/// An indented line, broken after commas where it is too long.
pub fn line(depth: usize, text: &str) -> String {
    let mut out = "    ".repeat(depth);
    let (mut start, mut column) = (0, out.len());
    let is_break = |(at, c, is_code): &(usize, char, bool)| {
        *is_code && *c == ' ' && (text[..*at].ends_with(',') || text[*at..].starts_with(" : "))
    };
    let breaks = classified(text).filter(is_break).map(|(at, ..)| at);
    for end in breaks.chain([text.len()]) {
        if start > 0 && column + end - start > WIDTH {
            column = 4 * depth + 3;
            out += &format!("\n{:column$}", "");
        }
        out += &text[start..end];
        column += end - start;
        start = end;
    }
    out + "\n"
}
