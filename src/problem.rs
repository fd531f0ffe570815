//! What is wrong with a spec, before it is tied to the file's text.

use crate::diagnostic::{Diagnostic, Excerpt, Span};

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// Boxed, so that a `Result` stays small on the paths that evaluate millions of formulas.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem(Box<Details>);

#[derive(Clone, Debug, Default, PartialEq)]
struct Details {
    message: String,
    places: Vec<(Span, String)>,
    notes: Vec<String>,
    hint: Option<String>,
    not_known_yet: bool,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details { message: message.into(), ..Details::default() }))
    }

    /// A name has no value at this point, which only some callers treat as an error.
    pub fn not_known_yet(message: impl Into<String>) -> Self {
        let mut problem = Self::new(message);
        problem.0.not_known_yet = true;
        problem
    }

    pub fn is_not_known_yet(&self) -> bool {
        self.0.not_known_yet
    }

    /// Gives the problem a place, unless it has a more exact one already.
    pub fn at(self, span: &Span) -> Self {
        if self.0.places.is_empty() { self.label(span, "") } else { self }
    }

    pub fn label(mut self, span: &Span, label: impl Into<String>) -> Self {
        self.0.places.push((span.clone(), label.into()));
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        self.maybe_hint(Some(hint.into()))
    }

    pub fn maybe_hint(mut self, hint: Option<String>) -> Self {
        self.0.hint = hint.or(self.0.hint.take());
        self
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn in_file(self, path: &str, source: &str) -> Diagnostic {
        let Details { message, places, notes, hint, .. } = *self.0;
        let places = places.into_iter();
        let places =
            places.map(|(span, label)| (Excerpt::new(path, source, span), label)).collect();
        Diagnostic { message, places, notes, hint }
    }
}

/// Returns a `Problem` with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::problem::Problem::new(format!($($message)*)).into())
    };
}
pub(crate) use refuse;
