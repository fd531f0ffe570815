//! Formulas: parsed once, with names resolved to slots, then evaluated many times.

mod arithmetic;
mod eval;
pub mod functions;
mod parse;
mod scope;
mod token;
mod value;

pub use arithmetic::{Binary, Unary};
pub use eval::{Expr, Node};
pub use scope::{RANK, SIZE, Scope, Slot};
pub use value::{Object, ObjectKind, Value};

use crate::diagnostic::Span;
use crate::problem::Result;

#[derive(Debug)]
pub struct Formula {
    pub root: Expr,
    pub text: String,
    /// In the file.
    pub span: Span,
    /// The slots that it reads.
    pub uses: Vec<Slot>,
    /// The `Shape`s that it can name, a bit for each.
    pub shapes: u8,
}

impl Formula {
    /// `span` is the text's place in its file. Errors point into it if it is as long as the text.
    pub fn parse(text: &str, span: Span, scope: &mut Scope) -> Result<Self> {
        parse::formula(text, span, scope)
    }

    /// `name in formula`, with the name not yet bound.
    pub fn parse_loop(text: &str, span: Span, scope: &mut Scope) -> Result<(String, Self)> {
        parse::loop_header(text, span, scope)
    }

    pub fn literal(value: Value, span: Span) -> Self {
        let text = value.to_string();
        let root = Expr { node: Node::Literal(value), span: span.clone() };
        Self { root, text, span, uses: Vec::new(), shapes: 0 }
    }

    pub fn list(items: Vec<Self>, span: Span) -> Self {
        let texts: Vec<&str> = items.iter().map(|item| item.text.as_str()).collect();
        let text = format!("[{}]", texts.join(", "));
        let uses = items.iter().flat_map(|item| item.uses.iter().copied()).collect();
        let shapes = items.iter().fold(0, |shapes, item| shapes | item.shapes);
        let node = Node::List(items.into_iter().map(|item| item.root).collect());
        Self { root: Expr { node, span: span.clone() }, text, span, uses, shapes }
    }

    /// `values` has a place for each slot of the scope; see `Scope::values`.
    #[inline]
    pub fn eval(&self, values: &mut [Value]) -> Result<Value> {
        self.root.eval(values)
    }

    /// Evaluates and converts, blaming this formula for a value of the wrong kind.
    #[inline]
    pub fn get<T>(
        &self,
        values: &mut [Value],
        convert: impl FnOnce(&Value) -> Result<T>,
    ) -> Result<T> {
        convert(&self.eval(values)?).map_err(|problem| problem.at(&self.span))
    }
}

/// Turns "a name has no value yet" into `None`.
pub fn if_known<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(problem) if problem.is_not_known_yet() => Ok(None),
        other => other.map(Some),
    }
}
