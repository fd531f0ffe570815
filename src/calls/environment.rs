//! Starting and ending MPI.

use super::{Call, Needs, attributes, requests};
use crate::model::Shape;
use crate::plan::{Arg, Context, Effect, Op};
use crate::problem::{Result, refuse};

const EXAMPLE: &str = r#"{ call = "initialized" }, { call = "finalized" },"#;

pub const CALLS: &[Call] = &[
    Call::new("finalize", finalize, "Ends MPI, which runs the delete callbacks on `self` in reverse order. Only the last phase can, and it cannot sweep.")
        .needs(Needs::FINALIZE)
        .example(r#"{ call = "finalize" }, { call = "finalized" },"#),
    Call::new("finalized", |cx| flag(cx, cx.state().finalized), "Must be false until `finalize` has returned, and true from then on.")
        .needs(Needs::ANY_TIME)
        .example(EXAMPLE),
    Call::new("initialized", |cx| flag(cx, true), "Must be true, also after `finalize`.").needs(Needs::ANY_TIME).example(EXAMPLE),
];

fn flag(cx: &mut Context, expected: bool) -> Result<()> {
    cx.call(vec![Arg::flag(expected)], Effect::None);
    Ok(())
}

fn finalize(cx: &mut Context) -> Result<()> {
    if std::mem::replace(&mut cx.state_mut().finalizing, true) || cx.doomed() {
        refuse!("`finalize` can only be called once, and must succeed");
    }
    let callbacks = attributes::at_finalize(cx)?;
    requests::ensure_none_active(cx)?;
    cx.forget_all();
    cx.state_mut().finalized = true;
    let world = cx.shape(Shape::World)?.0;
    cx.emit(Op { callbacks, ..cx.own_op(Vec::new(), Effect::Finalize(world)) });
    Ok(())
}
