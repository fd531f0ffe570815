//! Turns tokens into a tree, resolving names on the way.

use super::arithmetic::{Binary, Unary};
use super::eval::{Comprehension, Expr, Node};
use super::functions::{self, Function};
use super::token::{Token, tokens};
use super::{Formula, Scope, Slot, Value};
use crate::diagnostic::{Span, did_you_mean};
use crate::model::{Constant, Shape, spec_spelling};
use crate::problem::{Problem, Result};

pub fn formula(text: &str, span: Span, scope: &mut Scope) -> Result<Formula> {
    Parser::new(text, &span, scope)?.finish(text, span)
}

pub fn loop_header(text: &str, span: Span, scope: &mut Scope) -> Result<(String, Formula)> {
    let mut parser = Parser::new(text, &span, scope)?;
    let name = parser.loop_name()?.to_owned();
    Ok((name, parser.finish(text, span)?))
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, Span)>,
    next: usize,
    scope: &'a mut Scope,
    uses: Vec<Slot>,
    shapes: u8,
    /// An upper bound on the depth of the tree, which evaluation recurses into.
    depth: usize,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, span: &Span, scope: &'a mut Scope) -> Result<Self> {
        let place = |within: Span| match span.len() == text.len() {
            true => span.start + within.start..span.start + within.end,
            false => span.clone(),
        };
        Ok(Self { tokens: tokens(text, place)?, next: 0, scope, uses: vec![], shapes: 0, depth: 0 })
    }

    fn finish(mut self, text: &str, span: Span) -> Result<Formula> {
        let root = self.expression()?;
        if self.tokens[self.next].0 != Token::End {
            let is_word = matches!(self.tokens[self.next].0, Token::Name("and" | "or"));
            let hint = is_word.then(|| "the logical operators are `&&`, `||` and `!`".to_owned());
            return Err(self.expected("an operator or the end of the formula").maybe_hint(hint));
        }
        Ok(Formula {
            root,
            text: text.trim().to_owned(),
            span,
            uses: self.uses,
            shapes: self.shapes,
        })
    }

    fn here(&self) -> Span {
        self.tokens[self.next].1.clone()
    }

    fn expected(&self, what: &str) -> Problem {
        Problem::new(format!("expected {what}")).at(&self.here())
    }

    fn take(&mut self, wanted: &str) -> bool {
        let found =
            matches!(self.tokens[self.next].0, Token::Symbol(s) | Token::Name(s) if s == wanted);
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, wanted: &str) -> Result<()> {
        if self.take(wanted) { Ok(()) } else { Err(self.expected(&format!("`{wanted}`"))) }
    }

    fn deeper(&mut self) -> Result<()> {
        self.depth += 1;
        crate::limits::within_nesting(self.depth, "the operators of a formula")
            .map_err(|problem| problem.at(&self.here()).note("`let` can name its parts"))
    }

    /// A node that began at `start` and ends with the last token taken.
    fn node(&self, start: &Span, node: Node) -> Expr {
        Expr { node, span: start.start..self.tokens[self.next - 1].1.end }
    }

    fn expression(&mut self) -> Result<Expr> {
        let (start, depth) = (self.here(), self.depth);
        self.deeper()?;
        let mut result = self.binary(0)?;
        if self.take("?") {
            let then = self.expression()?;
            self.expect(":")?;
            let branches = Box::new([result, then, self.expression()?]);
            result = self.node(&start, Node::Choice(branches));
        }
        self.depth = depth;
        Ok(result)
    }

    fn binary(&mut self, least_precedence: u8) -> Result<Expr> {
        let (start, depth) = (self.here(), self.depth);
        let mut left = self.unary()?;
        while let Token::Symbol(symbol) | Token::Name(symbol) = self.tokens[self.next].0
            && let Some((operator, precedence)) = Binary::find(symbol)
            && precedence >= least_precedence
        {
            self.next += 1;
            self.deeper()?;
            let operands = Box::new([left, self.binary(precedence + 1)?]);
            left = self.node(&start, Node::Binary(operator, operands));
        }
        self.depth = depth;
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr> {
        let start = self.here();
        if let Token::Symbol(symbol) = self.tokens[self.next].0
            && let Some(operator) = Unary::find(symbol)
        {
            self.next += 1;
            self.deeper()?;
            let operand = Box::new(self.unary()?);
            return Ok(self.node(&start, Node::Unary(operator, operand)));
        }
        let mut result = self.primary()?;
        while self.take("[") {
            self.deeper()?;
            let operands = Box::new([result, self.expression()?]);
            self.expect("]")?;
            result = self.node(&start, Node::Binary(Binary::Index, operands));
        }
        Ok(result)
    }

    fn primary(&mut self) -> Result<Expr> {
        let (token, start) = self.tokens[self.next].clone();
        if !matches!(token, Token::Literal(_) | Token::Name(_) | Token::Symbol("(" | "[")) {
            return Err(self.expected("a number, a name or `(`"));
        }
        self.next += 1;
        let node = match token {
            Token::Literal(value) => Node::Literal(value),
            Token::Name(name) if self.take("(") => self.call(name).map_err(|p| p.at(&start))?,
            Token::Name(name) => self.name(name).map_err(|problem| problem.at(&start))?,
            Token::Symbol("(") => {
                let inner = self.expression()?;
                self.expect(")")?;
                inner.node
            }
            _ => self.items("]")?,
        };
        Ok(self.node(&start, node))
    }

    /// A list or a comprehension, up to and with `closer`.
    fn items(&mut self, closer: &str) -> Result<Node> {
        if let Some(keyword) = self.find_for() {
            return self.comprehension(keyword, closer);
        }
        let mut items = Vec::new();
        while !self.take(closer) {
            items.push(self.expression()?);
            if !self.take(",") {
                self.expect(closer)?;
                break;
            }
        }
        Ok(Node::List(items))
    }

    /// The `for` that follows the first item, if any.
    fn find_for(&self) -> Option<usize> {
        let mut open = 0usize;
        for (at, (token, _)) in self.tokens.iter().enumerate().skip(self.next) {
            match token {
                Token::Symbol("(" | "[") => open += 1,
                Token::Symbol(")" | "]") => open = open.checked_sub(1)?,
                Token::Symbol(",") if open == 0 => return None,
                Token::Name("for") if open == 0 => return Some(at),
                _ => {}
            }
        }
        None
    }

    fn loop_name(&mut self) -> Result<&'a str> {
        match self.tokens[self.next..] {
            [(Token::Name(name), _), (Token::Name("in"), _), ..] => {
                self.next += 2;
                Ok(name)
            }
            _ => Err(self.expected("`NAME in VALUES`, such as `k in 0..size`")),
        }
    }

    /// The item comes first in the text but can only be parsed once its name is bound.
    fn comprehension(&mut self, keyword: usize, closer: &str) -> Result<Node> {
        let (item_at, mark) = (self.next, self.scope.enter());
        self.next = keyword + 1;
        let name_span = self.here();
        let name = self.loop_name()?;
        let over = self.expression()?;
        let slot = self.scope.bind(name).map_err(|problem| problem.at(&name_span))?;
        let condition = if self.take("if") { Some(self.expression()?) } else { None };
        self.expect(closer)?;
        let end = std::mem::replace(&mut self.next, item_at);
        let item = self.expression()?;
        self.expect("for")?;
        self.next = end;
        self.scope.leave(mark);
        self.uses.retain(|used| *used != slot);
        Ok(Node::Comprehension(Box::new(Comprehension { item, slot, over, condition })))
    }

    fn call(&mut self, typed: &str) -> Result<Node> {
        let name = spec_spelling(typed);
        let name = name.trim_start_matches("type_create_");
        let find = |name| functions::all().find(|function| function.name() == name);
        let found = find(name).or_else(|| find(name.strip_prefix("type_")?));
        let Some(function) = found.filter(|function| !function.is_set()) else {
            let names = functions::all().filter(|f| !f.is_set()).map(Function::name);
            return Err(Problem::new(format!("there is no function `{typed}`"))
                .maybe_hint(did_you_mean(name, names)));
        };
        let start = self.here();
        let arguments = match self.items(")")? {
            Node::List(items) => items,
            comprehension => vec![self.node(&start, comprehension)],
        };
        if !function.arity().contains(&arguments.len()) {
            let given = arguments.len();
            return Err(Problem::new(format!("`{name}` does not take {given} arguments"))
                .hint(format!("write `{}`", function.signature)));
        }
        Ok(Node::Call(function, arguments))
    }

    fn name(&mut self, typed: &str) -> Result<Node> {
        if let Some(slot) = self.scope.find(typed) {
            self.uses.push(slot);
            return Ok(Node::Slot(slot, typed.into()));
        }
        let name = spec_spelling(typed);
        if let Ok(truth) = name.parse() {
            return Ok(Node::Literal(Value::Bool(truth)));
        }
        if let Some(constant) = Constant::find(&name) {
            return Ok(Node::Literal(Value::from_constant(constant)));
        }
        if let Some((shape, ..)) = Shape::ALL.iter().find(|shape| shape.1 == name) {
            self.shapes |= 1 << *shape as u8;
            return Ok(Node::Literal(Value::Shape(*shape)));
        }
        let sets = || functions::all().filter(|function| function.is_set());
        if let Some(set) = sets().find(|set| set.name() == name) {
            self.shapes |= if name.ends_with("communicators") { u8::MAX } else { 0 };
            return Ok(Node::Call(set, Vec::new()));
        }
        let built_in = Constant::all().map(Constant::name).chain(sets().map(Function::name));
        let mut known: Vec<&str> = self.scope.names().collect();
        known.extend(built_in.chain(Shape::ALL.map(|shape| shape.1)).collect::<Vec<&str>>());
        let hint = match typed {
            "peer" => "`peer` exists in the per-peer fields of `v` and `w` calls, and in `expect`",
            "i" => "`i` exists in `data` and `result`",
            _ => {
                "name it with `let`, `for` or `sweep`, or for later steps with `as`; text needs \
                 quotes of its own: \"'a'\""
            }
        };
        let guess = did_you_mean(&name, known).filter(|_| !matches!(typed, "peer" | "i"));
        Err(Problem::new(format!("`{typed}` is not defined here")).hint(hint).maybe_hint(guess))
    }
}
