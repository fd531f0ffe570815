//! Words, numbers and colours that every report writes the same way.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

use super::event::Verdict;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const BLUE: Style = AnsiColor::BrightBlue.on_default();

pub fn style_of(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => GREEN,
        Verdict::Warn | Verdict::Skip => YELLOW,
        Verdict::Known => AnsiColor::Magenta.on_default(),
        Verdict::Fixed => AnsiColor::Cyan.on_default(),
        Verdict::Fail | Verdict::Crash | Verdict::Hang => RED,
    }
    .bold()
}

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Text of ours, with its colours taken out.
pub fn unpainted(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// One line that can neither steer a terminal nor break an XML parser.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{fffe}' | '\u{ffff}') {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}

/// `1 case`, `2 cases`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// A counter's value; a rank that gave none has NaN.
pub fn number(value: f64) -> String {
    // Adding zero turns -0 into 0.
    if value.is_nan() { "-".to_owned() } else { (value + 0.0).to_string() }
}

/// `word` as a POSIX shell reads it back.
pub fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:,=+@%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// `phase[a=1,b=int]`, as `--filter` takes it.
pub fn case_name<'a>(phase: &str, parameters: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let pairs: Vec<_> = parameters.map(|(name, value)| format!("{name}={value}")).collect();
    if pairs.is_empty() { phase.to_owned() } else { format!("{phase}[{}]", pairs.join(",")) }
}

/// The first `shown` of `items`, and how many were left out.
pub fn some_of(items: impl ExactSizeIterator<Item = String>, shown: usize) -> String {
    abridged(items, shown, "; ")
}

/// Ascending ranks as `0, 2-5`, with `shown` such runs at most.
pub fn runs_of(ranks: &[usize], shown: usize) -> String {
    let runs = ranks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    abridged(Vec::from_iter(runs).into_iter(), shown, ", ")
}

fn abridged(items: impl ExactSizeIterator<Item = String>, shown: usize, between: &str) -> String {
    let more = items.len().saturating_sub(shown);
    let list = items.take(shown).collect::<Vec<_>>().join(between);
    if more == 0 { list } else { format!("{list} and {more} more") }
}

/// A spec's path from its `specs` folder, which is the same wherever the run was started.
pub fn within_specs(path: &str) -> &str {
    let below = path.rsplit_once("/specs/").map(|(_, below)| below);
    below.or(path.strip_prefix("specs/")).unwrap_or(path.trim_start_matches("./"))
}
