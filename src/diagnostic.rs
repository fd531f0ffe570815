//! Messages about bad input, with the source line that they concern.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

/// Byte offsets into a source file.
pub type Span = Range<usize>;

/// A place in a file, with enough of the text to show it without the file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub path: String,
    /// From 1.
    pub line: usize,
    /// The whole line, without its ending.
    pub text: String,
    /// The bytes of `text` to underline.
    pub marked: Span,
}

impl Excerpt {
    /// The first line of `span` in `source`.
    pub fn new(path: &str, source: &str, span: Span) -> Self {
        let boundary = |at: usize| (0..=at).rfind(|&at| source.is_char_boundary(at)).unwrap_or(0);
        let start = boundary(span.start.min(source.len()));
        let line_start = source[..start].rfind('\n').map_or(0, |at| at + 1);
        let text = source[line_start..].lines().next().unwrap_or("");
        let in_line = |at: usize| (at.max(start) - line_start).min(text.len());
        Self {
            path: path.to_owned(),
            line: source[..start].matches('\n').count() + 1,
            text: text.to_owned(),
            marked: in_line(start)..in_line(boundary(span.end.min(source.len()))),
        }
    }

    /// From 1, in characters.
    pub fn column(&self) -> usize {
        self.text.get(..self.marked.start).map_or(0, |before| before.chars().count()) + 1
    }
}

/// An error in the user's input, ready to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub message: String,
    /// Each place, with a label that may be empty. The first is the main one.
    pub places: Vec<(Excerpt, String)>,
    pub notes: Vec<String>,
    pub hint: Option<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), places: Vec::new(), notes: Vec::new(), hint: None }
    }

    pub fn at(mut self, excerpt: Excerpt, label: impl Into<String>) -> Self {
        self.places.push((excerpt, label.into()));
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// With ANSI colours, for a stream that strips them where they are not wanted.
    pub fn styled(&self) -> String {
        self.render(&Renderer::styled())
    }

    fn render(&self, renderer: &Renderer) -> String {
        let snippets = self.places.iter().map(|(excerpt, label)| {
            let mark = AnnotationKind::Primary.span(excerpt.marked.clone());
            Snippet::source(&excerpt.text)
                .path(&excerpt.path)
                .line_start(excerpt.line)
                .annotation(mark.label((!label.is_empty()).then_some(label)))
        });
        let group = Level::ERROR
            .primary_title(&self.message)
            .elements(snippets)
            .elements(self.notes.iter().map(|note| Level::NOTE.message(note)))
            .elements(self.hint.iter().map(|hint| Level::HELP.message(hint)));
        renderer.render(&[group])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

impl std::error::Error for Diagnostic {}

/// "did you mean `x`?" for the candidate nearest to `typed`, if one is near.
pub fn did_you_mean<S: AsRef<str>>(
    typed: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Option<String> {
    const LONGEST_NAME: usize = 200;
    if typed.len() > LONGEST_NAME {
        return None;
    }
    let typed = typed.to_lowercase();
    let distance = |name: &S| strsim::osa_distance(&typed, &name.as_ref().to_lowercase());
    let nearest = candidates.into_iter().min_by_key(distance)?;
    (distance(&nearest) <= (typed.len() / 3).max(1))
        .then(|| format!("did you mean `{}`?", nearest.as_ref()))
}
