//! Evaluates a formula's tree.

use super::arithmetic::{Binary, Unary};
use super::functions::{Arguments, Function};
use super::{RANK, Slot, Value};
use crate::diagnostic::Span;
use crate::limits::within_items;
use crate::problem::{Problem, Result};

#[derive(Debug)]
pub struct Expr {
    pub node: Node,
    pub span: Span,
}

impl Expr {
    #[inline]
    pub fn eval(&self, values: &mut [Value]) -> Result<Value> {
        Evaluator::new(values).eval(self)
    }
}

#[derive(Debug)]
pub enum Node {
    Literal(Value),
    Slot(Slot, Box<str>),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<[Expr; 2]>),
    Choice(Box<[Expr; 3]>),
    List(Vec<Expr>),
    Comprehension(Box<Comprehension>),
    Call(&'static Function, Vec<Expr>),
}

#[derive(Debug)]
pub struct Comprehension {
    pub item: Expr,
    pub slot: Slot,
    pub over: Expr,
    pub condition: Option<Expr>,
}

pub struct Evaluator<'a> {
    values: &'a mut [Value],
    /// List items handled so far, so that no formula runs for long.
    work: usize,
}

impl<'a> Evaluator<'a> {
    #[inline]
    pub fn new(values: &'a mut [Value]) -> Self {
        Self { values, work: 0 }
    }

    #[inline]
    pub fn eval(&mut self, expr: &Expr) -> Result<Value> {
        match &expr.node {
            Node::Literal(value) => Ok(value.clone()),
            Node::Slot(slot, _) if !matches!(self.values[*slot], Value::Unset) => {
                Ok(self.values[*slot].clone())
            }
            node => self.compound(node).map_err(|problem| problem.at(&expr.span)),
        }
    }

    fn truth(&mut self, expr: &Expr) -> Result<bool> {
        self.eval(expr)?.truth().map_err(|problem| problem.at(&expr.span))
    }

    fn spend(&mut self, on: &Value) -> Result<()> {
        if matches!(on, Value::List(_) | Value::Range(..) | Value::Buffer(_)) {
            self.work = self.work.saturating_add(on.length()?);
            within_items(self.work, "a formula may go through")?;
        }
        Ok(())
    }

    fn compound(&mut self, node: &Node) -> Result<Value> {
        match node {
            Node::Literal(value) => Ok(value.clone()),
            Node::Slot(slot, name) => Err(unset(name, *slot, self.values)),
            Node::Unary(operator, operand) => operator.apply(&self.eval(operand)?),
            Node::Binary(Binary::And, both) => {
                Ok(Value::Bool(self.truth(&both[0])? && self.truth(&both[1])?))
            }
            Node::Binary(Binary::Or, both) => {
                Ok(Value::Bool(self.truth(&both[0])? || self.truth(&both[1])?))
            }
            Node::Binary(operator, both) => {
                let (left, right) = (self.eval(&both[0])?, self.eval(&both[1])?);
                if !matches!(
                    (&left, &right, operator),
                    (_, Value::Int(_), _) | (_, Value::Range(..), Binary::In)
                ) {
                    self.spend(&left)?;
                    self.spend(&right)?;
                }
                operator.apply(&left, &right)
            }
            Node::Choice(branches) => {
                let taken = if self.truth(&branches[0])? { 1 } else { 2 };
                self.eval(&branches[taken])
            }
            Node::List(items) => Value::list(self.all(items)?),
            Node::Comprehension(comprehension) => self.comprehension(comprehension),
            Node::Call(function, arguments) => {
                let given = self.all(arguments)?;
                if function.name() != "len" {
                    given.iter().try_for_each(|argument| self.spend(argument))?;
                }
                let result = (function.run)(&Arguments { given: &given, values: self.values })?;
                self.spend(&result)?;
                Ok(result)
            }
        }
    }

    fn all(&mut self, exprs: &[Expr]) -> Result<Vec<Value>> {
        exprs.iter().map(|expr| self.eval(expr)).collect()
    }

    fn comprehension(&mut self, comprehension: &Comprehension) -> Result<Value> {
        let Comprehension { item, slot, over, condition } = comprehension;
        let source = self.eval(over)?;
        self.spend(&source)?;
        let mut items = Vec::new();
        for index in 0..source.length().map_err(|problem| problem.at(&over.span))? {
            self.values[*slot] = source.item(index);
            if condition.as_ref().map_or(Ok(true), |condition| self.truth(condition))? {
                items.push(self.eval(item)?);
            }
        }
        Value::list(items)
    }
}

#[cold]
pub(super) fn unset(name: &str, slot: Slot, values: &[Value]) -> Problem {
    let hint = if slot == RANK || matches!(values[RANK], Value::Unset) {
        "`requires`, `sweep` and `known` are the same for all ranks: they cannot use `rank`, or a \
         name that depends on it"
    } else {
        "the step that names it has not run on this rank, or it is bound inside a loop that has ended"
    };
    Problem::not_known_yet(format!("`{name}` has no value here")).hint(hint)
}
