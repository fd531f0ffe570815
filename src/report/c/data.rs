//! Test data and expected data as C.

use super::code::{Expr, c};
use super::rank::Writer;
use super::text;
use crate::model::{Block, Class, Comm, Content, Number, Operation, Predefined, Shape};
use crate::problem::Result;

/// The numbers in a block's stream; two for a complex number or a pair.
pub fn numbers(block: &Block, stream: &[u8]) -> Vec<Number> {
    let mut numbers = Vec::new();
    block.for_each_run(|run, offset| {
        let elements = stream.get(offset..).unwrap_or_default().chunks_exact(run.basic.extent());
        for element in elements.take(run.count) {
            numbers.extend(run.basic.parts().map(|(scalar, at)| scalar.read(&element[at..])));
        }
    });
    numbers
}

/// A series if the numbers are one, else a list of their shortest period.
pub fn literal(numbers: &[Number]) -> Expr {
    let is_small =
        |number: &Number| (number.to_f64() * 1024.0).fract() == 0.0 && number.to_f64().abs() < 1e9;
    let at = |index: usize| numbers.get(index).or(numbers.first()).map_or(0.0, |n| n.to_f64());
    let step = at(1) - at(0);
    if numbers.iter().all(is_small) && (1..numbers.len()).all(|k| at(k) - at(k - 1) == step) {
        return c!("series($, $)", real(at(0)), real(step));
    }
    let repeats = |period: &usize| numbers[*period..].iter().zip(numbers).all(|(a, b)| a == b);
    let period = (1..numbers.len().min(2048) / 2).find(repeats).unwrap_or(numbers.len());
    c!("values($, $)", period, list(&numbers[..period]))
}

/// A whole number can become an expression of the rank and the loop variables.
pub fn real(value: f64) -> Expr {
    match value.fract() == 0.0 && value.abs() < 1e15 {
        true => Expr::from(value as i64),
        false => text::number(Number::Float(value)).into(),
    }
}

pub fn list(numbers: &[Number]) -> Expr {
    Expr::List("const long double", numbers.iter().map(|number| text::number(*number)).collect())
}

pub fn written_out(block: &Block, content: &Content) -> Result<Expr> {
    Ok(literal(&numbers(block, &content.to_stream(block, block.stream_bytes())?)))
}

/// The number from which a communicator's, or a persistent request's, default data is made.
pub fn lane(id: u64) -> Expr {
    if id == world_lane() { "WORLD".into() } else { id.into() }
}

pub fn world_lane() -> u64 {
    Shape::World.realize(0, 1).map_or(0, |world: Comm| world.id)
}

/// How far a right result can be from the model's, if at all.
pub fn tolerance(block: &Block, content: &Content) -> Option<Expr> {
    let Content::Fold(fold) = content else { return None };
    use Predefined::{Land, Lor, Lxor};
    if matches!(fold.operand.operation, Operation::Predefined(Land | Lor | Lxor)) {
        return (fold.ranks.len() == 1).then(|| "OR_ONE".into());
    }
    let mut most = 0f64;
    block.for_each_run(|run, offset| {
        let is_inexact = matches!(run.basic.class, Class::Floating | Class::Complex)
            && fold.given.iter().any(Option::is_some);
        for at in (0..run.bytes()).step_by(run.basic.extent()).filter(|_| is_inexact) {
            most = most.max(fold.error_bound(run.basic, offset + at));
        }
    });
    (most > 0.0).then(|| text::number(Number::Float(most)).into())
}

impl Writer<'_, '_> {
    /// The address of an operation's description.
    pub fn operation(&mut self, operation: &Operation) -> Result<Expr> {
        let name = match operation {
            Operation::Predefined(predefined) => predefined.constant().name().to_owned(),
            Operation::User(user) => self.user_operation(user)?,
        };
        Ok(format!("&{}", name.to_uppercase()).into())
    }
}
