//! How one failed case reads, in the terminal and in every report file.

use unicode_width::UnicodeWidthStr;

use super::event::{RunInfo, SpecInfo, Verdict};
use super::record::Place;
use super::text::{BLUE, counted, paint, printable, shell_word, style_of};
use crate::diagnostic::Excerpt;

/// How many failures with one cause are shown in full.
pub const SHOWN_IN_FULL: usize = 3;
const MOST_FINDINGS: usize = 8;
const MOST_NOTE_LINES: usize = 40;
/// Characters of a source line that are shown on either side of the mark.
const CONTEXT: usize = 160;

/// What failures that probably have one cause have in common.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cause {
    spec: String,
    ranks: usize,
    phase: String,
    pub line: Option<usize>,
    pub verdict: Verdict,
}

impl Cause {
    pub fn of(Place { spec, phase, case }: Place) -> Self {
        Self {
            spec: spec.info.path.clone(),
            ranks: spec.info.ranks,
            phase: phase.name.clone(),
            line: case.outcome.findings.iter().find_map(|it| it.at.as_ref()).map(|at| at.line),
            verdict: case.outcome.verdict,
        }
    }
}

/// The command that runs what `filter` selects of `spec`.
pub fn rerun(run: &RunInfo, spec: &SpecInfo, filter: &str) -> String {
    let ranks = spec.ranks.to_string();
    let mut words: Vec<_> = run.rerun.iter().map(|word| word.replace("{ranks}", &ranks)).collect();
    // A leading dash would make either of them an option.
    words.push(format!("{}{}", if spec.path.starts_with('-') { "./" } else { "" }, spec.path));
    if filter.starts_with('-') {
        words.push(format!("--filter={filter}"));
    } else {
        words.extend(["--filter".to_owned(), filter.to_owned()]);
    }
    printable(&words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "))
}

/// `FAIL specs/ring.toml, phase "shift", n = 3, 4 ranks`, where `detail` is `n = 3`.
pub fn heading(Place { spec, phase, case }: Place, detail: &str) -> String {
    let verdict = case.outcome.verdict;
    format!(
        "{} {}, phase \"{}\", {detail}{}{}",
        paint(style_of(verdict), verdict.name().to_uppercase()),
        printable(&spec.info.path),
        printable(&phase.name),
        if detail.is_empty() { "" } else { ", " },
        counted(spec.info.ranks, "rank"),
    )
}

/// With colours, and ending in a newline.
pub fn describe(run: Option<&RunInfo>, place: Place) -> String {
    let outcome = &place.case.outcome;
    let findings = &outcome.findings[..outcome.findings.len().min(MOST_FINDINGS)];
    let lines = findings.iter().filter_map(|finding| finding.at.as_ref()).map(|at| at.line);
    let mut block = Block {
        text: heading(place, &place.case.label()) + "\n",
        gutter: lines.max().unwrap_or(0).to_string().len().max(2),
    };
    let mut previous = None;
    for finding in findings {
        let Some(at) = &finding.at else { continue };
        if previous != Some(at) {
            block.source(at);
        }
        previous = Some(at);
        let indent = " ".repeat(around_mark(at).0.width());
        for (number, line) in finding.message.lines().enumerate() {
            let label = format!("{} {}", if number == 0 { '^' } else { ' ' }, printable(line));
            block.margin("", "|", &(indent.clone() + &paint(style_of(outcome.verdict), label)));
        }
    }
    for finding in findings.iter().filter(|finding| finding.at.is_none()) {
        block.remark("problem", &finding.message);
    }
    if outcome.findings.len() > findings.len() {
        block.remark("note", &counted(outcome.findings.len() - findings.len(), "more finding"));
    }
    if let Some(reason) = &outcome.reason {
        block.remark("reason", reason);
    }
    for note in &outcome.notes {
        block.remark("note", note);
    }
    if let Some(run) = run {
        block.remark("library", &run.library.to_string());
        block.remark("rerun", &rerun(run, &place.spec.info, &place.phase.name_of(place.case)));
    }
    block.text
}

struct Block {
    text: String,
    gutter: usize,
}

impl Block {
    fn margin(&mut self, number: &str, sign: &str, rest: &str) {
        let margin = paint(BLUE, format!("{number:>0$} {sign}", self.gutter));
        self.text += format!("{margin} {rest}").trim_end();
        self.text.push('\n');
    }

    fn source(&mut self, at: &Excerpt) {
        let arrow = paint(BLUE, format!("{:1$}-->", "", self.gutter));
        self.text += &format!("{arrow} {}:{}:{}\n", printable(&at.path), at.line, at.column());
        self.margin("", "|", "");
        let (before, after) = around_mark(at);
        self.margin(&at.line.to_string(), "|", &(before + &after));
    }

    fn remark(&mut self, name: &str, text: &str) {
        let mut lines = text.lines().map(without_tabs);
        let first = lines.next().unwrap_or_default();
        self.margin("", "=", &format!("{:8} {first}", format!("{name}:")));
        for line in lines.by_ref().take(MOST_NOTE_LINES) {
            self.margin("", " ", &format!("{:8} {line}", ""));
        }
        let more = lines.count();
        if more > 0 {
            self.margin("", " ", &format!("{:8} ({})", "", counted(more, "more line")));
        }
    }
}

fn without_tabs(line: &str) -> String {
    printable(&line.replace('\t', "    "))
}

/// The source line before its mark, and from it on.
fn around_mark(at: &Excerpt) -> (String, String) {
    let (before, after) = at.text.split_at_checked(at.marked.start).unwrap_or((&at.text, ""));
    let before = match before.char_indices().nth_back(CONTEXT) {
        Some((cut, _)) => format!("...{}", &before[cut..]),
        None => before.to_owned(),
    };
    let after = match after.char_indices().nth(CONTEXT) {
        Some((cut, _)) => format!("{}...", &after[..cut]),
        None => after.to_owned(),
    };
    (without_tabs(&before), without_tabs(&after))
}
