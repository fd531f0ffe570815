//! Functions of numbers and lists.

use std::cmp::Ordering;

use super::{Arguments, Function, function};
use crate::formula::Value;
use crate::formula::arithmetic::{Binary, Unary, compare, equal, exact, finite};
use crate::problem::{Problem, Result, refuse};

pub const FUNCTIONS: &[Function] = &[
    function("min(x, ...)", "The least of the arguments, or of one list.", |a| {
        extreme(a, Ordering::Less)
    }),
    function("max(x, ...)", "The greatest of the arguments, or of one list.", |a| {
        extreme(a, Ordering::Greater)
    }),
    function(
        "sum(x, ...)",
        "The sum of the arguments or of one list: `sum(k * k for k in 0..size)`.",
        |a| fold(a, 0, Binary::Add),
    ),
    function("prod(x, ...)", "The product of the arguments, or of one list.", |a| {
        fold(a, 1, Binary::Multiply)
    }),
    function("abs(x)", "The absolute value.", |a| match a[0].float()? < 0.0 {
        true => Unary::Minus.apply(&a[0]),
        false => Ok(a[0].clone()),
    }),
    function("pow(base, exponent)", "A power; exact for integers.", |a| match a.given {
        [Value::Int(base), Value::Int(_)] => {
            exact(u32::try_from(a[1].natural()?).ok().and_then(|power| base.checked_pow(power)))
        }
        _ => finite(a[0].float()?.powf(a[1].float()?)),
    }),
    function("log2(x)", "The logarithm to base 2, rounded down for an integer.", |a| match a[0] {
        Value::Float(x) => finite(x.log2()),
        _ => Ok(Value::Int(positive(&a[0])?.ilog2().into())),
    }),
    function(
        "ceil_log2(n)",
        "The logarithm to base 2, rounded up: the depth of a binomial tree.",
        |a| Ok(Value::Int(positive(&a[0])?.next_power_of_two().ilog2().into())),
    ),
    function("sqrt(x)", "The square root, as a real number.", |a| finite(a[0].float()?.sqrt())),
    function("floor(x)", "The integer at or below `x`.", |a| rounded(&a[0], f64::floor)),
    function("ceil(x)", "The integer at or above `x`.", |a| rounded(&a[0], f64::ceil)),
    function("round(x)", "The integer nearest to `x`.", |a| rounded(&a[0], f64::round)),
    function("len(list)", "The number of items in a list or a range.", |a| {
        Ok(a[0].length()?.into())
    }),
    function("reverse(list)", "The items in reverse order.", |a| {
        Value::list(items(&a[0])?.into_iter().rev().collect())
    }),
    function("unique(list)", "The items without repeats, in their first order.", |a| {
        let mut seen = rustc_hash::FxHashSet::default();
        Value::list(
            items(&a[0])?.into_iter().filter(|item| seen.insert(item.to_string())).collect(),
        )
    }),
    function("index_of(list, x)", "The position of the first `x` in the list, or -1.", |a| {
        let found = items(&a[0])?.iter().position(|item| equal(item, &a[1]));
        Ok(Value::Int(found.map_or(-1, |at| at as i128)))
    }),
    function("text(x, ...)", "The arguments written one after another: `text('key', k)`.", |a| {
        repeated(&a.given.iter().map(Value::to_string).collect::<String>(), 1)
    }),
    function("repeat(text, n)", "The text, `n` times over.", |a| {
        repeated(&a[0].text()?, a[1].natural()?)
    }),
    function(
        "arrangements(list)",
        "Every choice of none, some or all of up to 6 items, in every order.",
        arrangements,
    ),
];

fn repeated(text: &str, times: usize) -> Result<Value> {
    const LONGEST: usize = 1 << 16;
    if text.len().saturating_mul(times) > LONGEST {
        refuse!("a text may be {LONGEST} bytes long at most");
    }
    Ok(Value::Text(text.repeat(times).into()))
}

fn arrangements(arguments: &Arguments) -> Result<Value> {
    let items = items(&arguments[0])?;
    if items.len() > 6 {
        refuse!("{} items have too many arrangements; the limit is 6", items.len());
    }
    let (mut all, mut next) = (vec![Vec::new()], 0);
    while let Some(start) = all.get(next).cloned() {
        let unused = (0..items.len()).filter(|index| !start.contains(index));
        all.extend(unused.map(|index| [&start[..], &[index]].concat()));
        next += 1;
    }
    let list = |chosen: Vec<usize>| Value::list_of(chosen.into_iter().map(|at| items[at].clone()));
    Value::list(all.into_iter().map(list).collect::<Result<_>>()?)
}

fn items(list: &Value) -> Result<Vec<Value>> {
    list.each(|item| Ok(item.clone()))
}

fn operands(arguments: &Arguments) -> Result<Vec<Value>> {
    match arguments.given {
        [only] => only.one_or_each(|item| Ok(item.clone())),
        several => Ok(several.to_vec()),
    }
}

fn fold(arguments: &Arguments, start: i128, operator: Binary) -> Result<Value> {
    operands(arguments)?.iter().try_fold(Value::Int(start), |so_far, x| operator.apply(&so_far, x))
}

fn extreme(arguments: &Arguments, wanted: Ordering) -> Result<Value> {
    let operands = operands(arguments)?;
    let first = operands.first().ok_or_else(|| Problem::new("the list is empty"))?;
    let better = |best, x| Ok(if compare(x, best)? == wanted { x } else { best });
    operands.iter().try_fold(first, better).cloned()
}

fn positive(value: &Value) -> Result<u128> {
    let number = u128::try_from(value.int()?).ok().filter(|number| *number > 0);
    number.ok_or_else(|| value.is_not("a positive number"))
}

fn rounded(value: &Value, round: fn(f64) -> f64) -> Result<Value> {
    match value {
        Value::Float(x) => exact(Some(round(*x) as i128)),
        _ => value.int().map(Value::Int),
    }
}
