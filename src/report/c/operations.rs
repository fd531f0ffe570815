//! Reduction operations as C: the predefined ones, and users' formulas.

use serde_json::{Value as Json, json};

use super::rank::Writer;
use super::text;
use crate::formula::{Binary, Expr, Node, Unary, Value};
use crate::model::{Basic, Number, UserOperation};
use crate::problem::{Problem, Result};

/// Name, the maker of its operands, and the result's parts from `a` and `b`.
const PREDEFINED: [(&str, &str, &str); 12] = [
    ("max", "extreme_operand", "b0 > a0 ? b0 : a0"),
    ("min", "extreme_operand", "b0 < a0 ? b0 : a0"),
    ("sum", "sum_operand", "a0 + b0, a1 + b1"),
    ("prod", "prod_operand, .multiplies = 1", "a0 * b0 - a1 * b1, a0 * b1 + a1 * b0"),
    ("land", "land_operand", "a0 && b0"),
    ("lor", "lor_operand", "a0 || b0"),
    ("lxor", "lxor_operand", "!a0 != !b0"),
    ("band", "band_operand", "(wide)a0 & (wide)b0"),
    ("bor", "bor_operand", "(wide)a0 | (wide)b0"),
    ("bxor", "any_operand", "(wide)a0 ^ (wide)b0"),
    (
        "maxloc",
        "NULL, .locates = 1",
        "b0 > a0 ? b0 : a0, b0 > a0 || (b0 == a0 && b1 < a1) ? b1 : a1",
    ),
    (
        "minloc",
        "NULL, .locates = 1",
        "b0 < a0 ? b0 : a0, b0 < a0 || (b0 == a0 && b1 < a1) ? b1 : a1",
    ),
];

/// For the template, with these bodies of user operations.
pub fn all<'a>(users: impl Iterator<Item = &'a String>) -> Vec<Json> {
    let predefined = PREDEFINED.iter().map(|(name, operand, result)| {
        let spell = |text: String, [from, to]: [&str; 2]| text.replace(from, to);
        let parts =
            [["a0", "a.part[0]"], ["a1", "a.part[1]"], ["b0", "b.part[0]"], ["b1", "b.part[1]"]];
        let result = parts.into_iter().fold(result.to_string(), spell);
        (name.to_string(), *operand, text::line(1, &returning(&result)))
    });
    let users = users.enumerate().map(|(at, body)| (user_name(at), "small_operand", body.clone()));
    let describe = |(name, operand, body): (String, &str, String)| {
        let fields = format!(".apply = {name}_apply, .operand = {operand}");
        json!({ "constant": name.to_uppercase(), "name": name, "fields": fields, "body": body })
    };
    predefined.chain(users).map(describe).collect()
}

fn returning(parts: &str) -> String {
    format!("return (struct value){{{{{parts}}}}};")
}

fn user_name(index: usize) -> String {
    format!("user_{}", index + 1)
}

impl Writer<'_, '_> {
    /// Its name in C.
    pub fn user_operation(&mut self, user: &UserOperation) -> Result<String> {
        let mut kinds = self.operand_types.get(&user.var).cloned().unwrap_or_default();
        let kind = |of: &Basic| (of.scalar.is_floating(), of.second().map(|s| s.0.is_floating()));
        kinds.sort_by_key(kind);
        kinds.dedup_by_key(|basic| kind(basic));
        let mut body = text::line(1, &format!("/* {} */", text::comment(&user.formula.text)));
        for (at, basic) in kinds.iter().enumerate() {
            let result =
                Translator { user, basic: *basic, bound: Vec::new() }.term(&user.formula.root)?;
            let parts = match result {
                Term::List(parts) => parts,
                single => vec![single],
            };
            let parts: Result<Vec<_>> = parts.iter().map(|part| Ok(part.number()?.0)).collect();
            let statement = returning(&parts?.join(", "));
            if at + 1 == kinds.len() {
                body += &text::line(1, &statement);
                break;
            }
            let (floating, second) = kind(basic);
            let second = second.map_or("!t->scalar[1]".to_owned(), |floating| {
                format!("t->scalar[1] && t->scalar[1]->floating == {}", u8::from(floating))
            });
            let first = format!("t->scalar[0]->floating == {}", u8::from(floating));
            body +=
                &(text::line(1, &format!("if ({first} && {second})")) + &text::line(2, &statement));
        }
        if kinds.is_empty() {
            body += &text::line(1, "return b;");
        }
        Ok(user_name(self.all.shared.user_operations.insert_full(body).0))
    }
}

#[derive(Clone)]
enum Term {
    Integer(String),
    Real(String),
    List(Vec<Term>),
}

fn no_c_form() -> Problem {
    Problem::new("this part of the operation's formula has no plain C form")
        .hint("`a` and `b` can go through operators, lists and the functions of numbers")
}

impl Term {
    fn new(code: String, is_real: bool) -> Self {
        if is_real { Self::Real(code) } else { Self::Integer(code) }
    }

    fn of(value: &Value) -> Result<Self> {
        Ok(match value {
            Value::Float(value) => Self::Real(text::number(Number::Float(*value))),
            Value::List(_) | Value::Range(..) => Self::List(value.each(Self::of)?),
            _ => Self::Integer(format!("(wide){}", text::integer(value.int()?))),
        })
    }

    /// As an operand, and whether it is real.
    fn number(&self) -> Result<(String, bool)> {
        match self {
            Self::Integer(code) => Ok((text::operand(code), false)),
            Self::Real(code) => Ok((text::operand(code), true)),
            Self::List(_) => Err(no_c_form()),
        }
    }

    fn choose(condition: &str, yes: &Self, no: &Self) -> Result<Self> {
        if let (Self::List(yes), Self::List(no)) = (yes, no) {
            let both = yes.iter().zip(no).map(|(yes, no)| Self::choose(condition, yes, no));
            return both.collect::<Result<_>>().map(Self::List);
        }
        let (yes, no) = (yes.number()?, no.number()?);
        Ok(Self::new(format!("{condition} ? {} : {}", yes.0, no.0), yes.1 || no.1))
    }
}

struct Translator<'a> {
    user: &'a UserOperation,
    basic: Basic,
    /// The slots of the comprehensions' variables that depend on the operands.
    bound: Vec<(usize, Term)>,
}

impl Translator<'_> {
    fn term(&mut self, expr: &Expr) -> Result<Term> {
        match self.known(expr) {
            Some(value) => Term::of(&value),
            None => self.translate(expr),
        }
        .map_err(|problem| problem.at(&expr.span))
    }

    /// The value of what does not depend on the operands.
    fn known(&self, expr: &Expr) -> Option<Value> {
        let mut values = self.user.values.borrow_mut();
        let unknown = self.user.operands.iter().chain(self.bound.iter().map(|bound| &bound.0));
        unknown.for_each(|slot| values[*slot] = Value::Unset);
        expr.eval(&mut values).ok()
    }

    fn translate(&mut self, expr: &Expr) -> Result<Term> {
        Ok(match &expr.node {
            Node::Slot(slot, _) => match self.bound.iter().rfind(|bound| bound.0 == *slot) {
                Some((_, term)) => term.clone(),
                None => self.operand(if *slot == self.user.operands[0] { "a" } else { "b" }),
            },
            Node::Unary(operator, operand) => {
                let (code, is_real) = self.term(operand)?.number()?;
                match operator {
                    Unary::Plus => Term::new(code, is_real),
                    Unary::Minus => Term::new(format!("0 - {code}"), is_real),
                    Unary::Not => Term::Integer(format!("{code} == 0")),
                    Unary::Complement => Term::Integer(format!("~{code}")),
                }
            }
            Node::Binary(Binary::Index, both) => match (self.term(&both[0])?, self.known(&both[1]))
            {
                (Term::List(items), Some(index)) => {
                    items.get(index.natural()?).cloned().ok_or_else(no_c_form)?
                }
                (Term::List(items), None) => {
                    let index = self.term(&both[1])?.number()?.0;
                    let mut items = items.into_iter().enumerate().rev();
                    let last = items.next().ok_or_else(no_c_form)?.1;
                    items.try_fold(last, |rest, (at, item)| {
                        Term::choose(&format!("{index} == {at}"), &item, &rest)
                    })?
                }
                _ => return Err(no_c_form()),
            },
            Node::Binary(operator, both) => {
                binary(*operator, &self.term(&both[0])?, &self.term(&both[1])?)?
            }
            Node::Choice(branches) => {
                let condition = format!("{} != 0", self.term(&branches[0])?.number()?.0);
                Term::choose(&condition, &self.term(&branches[1])?, &self.term(&branches[2])?)?
            }
            Node::List(items) => Term::List(self.terms(items)?),
            Node::Call(function, arguments) => call(function.name(), self.terms(arguments)?)?,
            Node::Comprehension(comprehension) if comprehension.condition.is_none() => {
                let Term::List(over) = self.term(&comprehension.over)? else {
                    return Err(no_c_form());
                };
                let mut items = Vec::new();
                for item in over {
                    self.bound.push((comprehension.slot, item));
                    items.push(self.term(&comprehension.item)?);
                    self.bound.pop();
                }
                Term::List(items)
            }
            Node::Literal(_) | Node::Comprehension(_) => return Err(no_c_form()),
        })
    }

    fn terms(&mut self, exprs: &[Expr]) -> Result<Vec<Term>> {
        exprs.iter().map(|expr| self.term(expr)).collect()
    }

    fn operand(&self, name: &str) -> Term {
        let parts = self.basic.parts().enumerate().map(|(at, (scalar, _))| {
            let cast = if scalar.is_floating() { "double" } else { "wide" };
            Term::new(format!("({cast}){name}.part[{at}]"), scalar.is_floating())
        });
        let mut parts: Vec<Term> = parts.collect();
        if parts.len() == 1 { parts.remove(0) } else { Term::List(parts) }
    }
}

fn binary(operator: Binary, left: &Term, right: &Term) -> Result<Term> {
    use Binary::*;
    let ((a, real_a), (b, real_b)) = (left.number()?, right.number()?);
    let is_real = real_a || real_b;
    let symbols = "|| && | ^ & == != < <= > >= << >> + - * / %".split(' ');
    let mut symbols = symbols.filter(|s| Binary::find(s).is_some_and(|found| found.0 == operator));
    let symbol = symbols.next().ok_or_else(no_c_form)?;
    Ok(match operator {
        Divide if !is_real => Term::Integer(format!("floor_divide({a}, {b})")),
        Remainder if !is_real => Term::Integer(format!("floor_remainder({a}, {b})")),
        Remainder => Term::Real(format!("{a} - {b} * floor({a} / {b})")),
        Or | And => Term::Integer(format!("{a} != 0 {symbol} {b} != 0")),
        Add | Subtract | Multiply | Divide => Term::new(format!("{a} {symbol} {b}"), is_real),
        _ => Term::Integer(format!("(wide)({a} {symbol} {b})")),
    })
}

fn call(name: &str, mut arguments: Vec<Term>) -> Result<Term> {
    if let [Term::List(items)] = &arguments[..] {
        arguments = items.clone();
    }
    let (first, rest) = arguments.split_first().ok_or_else(no_c_form)?;
    let (x, is_real) = first.number()?;
    let fold = |combine: &dyn Fn(&Term, &Term) -> Result<Term>| {
        rest.iter().try_fold(first.clone(), |so_far, next| combine(&so_far, next))
    };
    let pick = |better| {
        fold(&|best, next| Term::choose(&binary(better, next, best)?.number()?.0, next, best))
    };
    Ok(match (name, rest) {
        ("min", _) => pick(Binary::Less)?,
        ("max", _) => pick(Binary::Greater)?,
        ("sum", _) => fold(&|a, b| binary(Binary::Add, a, b))?,
        ("prod", _) => fold(&|a, b| binary(Binary::Multiply, a, b))?,
        ("len", _) => Term::Integer(arguments.len().to_string()),
        ("abs", _) => Term::new(format!("{x} < 0 ? 0 - {x} : {x}"), is_real),
        ("pow", [Term::Integer(y)]) if !is_real => Term::Integer(format!("power({x}, {y})")),
        ("pow", [y]) => Term::Real(format!("pow({x}, {})", y.number()?.0)),
        ("log2", _) if !is_real => Term::Integer(format!("integer_log2({x})")),
        ("ceil_log2", _) => Term::Integer(format!("integer_log2(2 * {x} - 1)")),
        ("sqrt" | "log2", _) => Term::Real(format!("{name}({x})")),
        ("floor" | "ceil" | "round", _) if is_real => Term::Integer(format!("(wide){name}({x})")),
        ("floor" | "ceil" | "round", _) => first.clone(),
        _ => return Err(no_c_form()),
    })
}
