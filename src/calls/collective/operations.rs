//! Operations: which are valid for a type, and those that a spec defines.

use std::cell::RefCell;
use std::rc::Rc;

use crate::calls::fields::{AS, LARGE};
use crate::calls::{Call, Field};
use crate::constant;
use crate::formula::Value;
use crate::model::{Basic, Datatype, Operand, Operation, Predefined, UserOperation};
use crate::plan::{Arg, CFunction, CType, Context, Effect, Var, Word};
use crate::problem::{Problem, Result, refuse};

pub const OP: Field = Field::new("op", "The operation.").required();
const FORMULA: Field = Field::new(
    "formula",
    "The result for one element, from `a`, the lower ranks' operand, and `b`. It must be associative. \
     Default inputs are from 1 to 100, and an integer result wraps to its type.",
)
.of(&["a", "b"])
.required();
const COMMUTE: Field =
    Field::new("commute", "Tell the library that the order of the operands does not matter.");

const EXAMPLE: &str = r#"
    { call = "op_create", formula = "a", as = "keep_left" },
    { call = "op_commutative", op = "keep_left" },
    { call = "allreduce", op = "keep_left", type = "int", count = 64 },
    { call = "op_free", op = "keep_left" },
"#;

pub const CALLS: &[Call] = &[
    Call::new(
        "op_create",
        create,
        "Defines an operation. It works on derived types too, element by element.",
    )
    .fields(&[&[FORMULA, COMMUTE, LARGE, AS.required()]])
    .example(EXAMPLE),
    Call::new("op_commutative", commutative, "Asks whether an operation commutes.")
        .fields(&[&[OP]])
        .example(EXAMPLE),
    Call::new("op_free", free_step, "Frees an operation.").fields(&[&[OP]]).example(EXAMPLE),
];

/// The step's operation and its handle, unless that is `op_null`.
fn read(cx: &mut Context) -> Result<(Option<Operation>, Word)> {
    let null = constant!("op_null");
    let operation =
        cx.get(&OP, |value| if value.is(null) { Ok(None) } else { value.operation().map(Some) })?;
    let handle = match &operation {
        Some(Operation::Predefined(operation)) => operation.constant().into(),
        Some(Operation::User(user)) if cx.is_alive(user.var) => Word::Var(user.var),
        Some(Operation::User(_)) => return Err(cx.blame(&OP, "this operation is freed")),
        None => cx.invalid(&OP, "`op_null` is no operation").map(|()| null.into())?,
    };
    Ok((operation, handle))
}

/// The step's operation, which must be defined for the type.
pub fn read_operation(cx: &mut Context, datatype: &Datatype) -> Result<(Operation, Word)> {
    let (operation, handle) = read(cx)?;
    let operation = operation.unwrap_or(Operation::Predefined(Predefined::NoOp));
    match &operation {
        _ if cx.doomed() => {}
        Operation::Predefined(predefined) => {
            let name = operation.name();
            if predefined.is_one_sided_only() {
                return Err(cx.blame(&OP, format!("`{name}` is only for one-sided calls")));
            }
            if !datatype.as_predefined().is_some_and(|basic| predefined.is_defined_for(basic)) {
                let hint = match datatype.as_predefined() {
                    Some(_) => format!("`types_for({name})` lists the types that it takes"),
                    None => "a derived type needs an operation from `op_create`".to_owned(),
                };
                let message = format!("`{name}` is not defined for `{datatype}`");
                return Err(cx.blame(&OP, message).hint(hint));
            }
        }
        Operation::User(user) => {
            let mut basics: Vec<Basic> =
                datatype.signature(1).into_iter().map(|run| run.0).collect();
            basics.sort_by_key(|basic| basic.constant.index());
            basics.dedup();
            let basics = datatype.uniform.map_or(basics, |only| vec![only]);
            basics.into_iter().try_for_each(|basic| sample_laws(user, basic))?;
        }
    }
    Ok((operation, handle))
}

/// A library may group operands in any way, and reorder them if told that it can.
fn sample_laws(user: &Rc<UserOperation>, basic: Basic) -> Result<()> {
    let operation = Operation::User(user.clone());
    let combine = |left: &[u8; 32], mut right: [u8; 32]| {
        operation
            .combine(basic, &left[..basic.extent()], &mut right[..basic.extent()])
            .map(|()| right)
    };
    let differ = |one: [u8; 32], other: [u8; 32]| {
        basic.read(&one).into_iter().zip(basic.read(&other)).any(|(x, y)| {
            x != y
                && (x.to_f64() - y.to_f64()).abs()
                    >= 16.0 * basic.scalar.epsilon() * x.to_f64().abs()
        })
    };
    for key in 0..6 {
        let [a, b, c] = [0, 1, 2].map(|rank| {
            let mut bytes = [0; 32];
            Operand { key, operation: operation.clone(), rank, ranks: 3 }.fill(
                basic,
                0,
                &mut bytes[..basic.extent()],
            );
            bytes
        });
        let broken = if differ(combine(&combine(&a, b)?, c)?, combine(&a, combine(&b, c)?)?) {
            "associative"
        } else if user.commutes && differ(combine(&a, b)?, combine(&b, a)?) {
            "commutative"
        } else {
            continue;
        };
        let [a, b, c] = [a, b, c].map(|bytes| basic.show(&bytes));
        return Err(Problem::new(format!("this operation is not {broken}")).label(
            &user.formula.span,
            format!("for the `{}` values {a}, {b} and {c}", basic.name()),
        ));
    }
    Ok(())
}

fn create(cx: &mut Context) -> Result<()> {
    let (formula, slots, values) = cx.closure(&FORMULA).expect("the field is required");
    let (var, commutes) = (cx.new_var(), cx.flag(&COMMUTE)?);
    let user = Rc::new(UserOperation {
        var,
        commutes,
        formula,
        operands: [slots[0], slots[1]],
        values: RefCell::new(values),
    });
    let function = Arg::Function(CFunction::Reduction(user.clone()));
    cx.call(
        vec![
            function,
            usize::from(commutes).into(),
            Arg::create(var, CType::OP, constant!("op_null")),
        ],
        Effect::None,
    );
    cx.bind(Value::Operation(Operation::User(user)));
    cx.keep(var, move |cx| free(cx, var));
    Ok(())
}

fn commutative(cx: &mut Context) -> Result<()> {
    let (operation, handle) = read(cx)?;
    let commutes = match operation {
        Some(Operation::User(user)) => user.commutes,
        Some(Operation::Predefined(op)) if op.is_one_sided_only() => {
            refuse!("this is no reduction operation")
        }
        _ => true,
    };
    cx.call(vec![handle.into(), Arg::flag(commutes)], Effect::None);
    cx.bind(Value::Bool(commutes));
    Ok(())
}

fn free_step(cx: &mut Context) -> Result<()> {
    match read(cx)?.1 {
        Word::Var(var) => free(cx, var),
        predefined => {
            cx.invalid(&OP, "a predefined operation cannot be freed")?;
            cx.call(vec![Arg::Array(CType::OP, vec![predefined])], Effect::None);
            Ok(())
        }
    }
}

fn free(cx: &mut Context, var: Var) -> Result<()> {
    cx.forget(var);
    cx.also("op_free", vec![Arg::release(var, CType::OP, constant!("op_null"))], Effect::None);
    Ok(())
}
