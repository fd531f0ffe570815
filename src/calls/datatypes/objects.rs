//! Types that a step makes and names, each with a handle of its own.

use std::rc::Rc;

use crate::calls::attributes::{self, OWN_TYPE};
use crate::calls::fields::{AS, LARGE, TYPE};
use crate::calls::{Call, Field, FieldKind, Needs, free_type, requests};
use crate::constant;
use crate::formula::Value;
use crate::model::Datatype;
use crate::model::datatype::Definition;
use crate::plan::{Arg, CType, Context, Effect, Expect, Op, Var, Word};
use crate::problem::{Problem, Result, refuse};

const COMMIT: Field =
    Field::new("commit", "`false` leaves it to a `type_commit` step.").default("true");
const NAME: Field = Field::new("name", "The name.").kind(FieldKind::Text).required();

/// The least `MPI_MAX_OBJECT_NAME`, without the NUL.
const LONGEST_NAME: usize = 63;

const EXAMPLE: &str = r#"
    { call = "type_create", type = "vector(3, 1, 2, int)", commit = false, as = "t" },
    { call = "type_commit", type = "t" },
    { call = "type_set_name", type = "t", name = "every other" },
    { call = "type_get_name", type = "t" },
    { call = "type_dup", type = "t", as = "copy" },
    { call = "type_free", type = "t" },
    { call = "bcast", root = 0, type = "copy", count = 2 },
"#;

pub const CALLS: &[Call] = &[
    Call::new("type_create", create, "Makes a derived type with a handle of its own, which can take attributes and a name, and be freed. With `large`, by the large-count constructors.")
        .fields(&[&[TYPE.required(), COMMIT, LARGE, AS.required()]])
        .needs(Needs::NO_FUNCTION)
        .example(EXAMPLE),
    Call::new("type_commit", commit_step, "Commits a type, which may be committed already.").fields(&[&[OWN_TYPE]]).example(EXAMPLE),
    Call::new("type_dup", dup, "Duplicates a type, which runs the copy callbacks of its attributes.")
        .fields(&[&[TYPE.required(), AS.required()]])
        .example(EXAMPLE),
    Call::new("type_free", free, "Frees a type. Requests and types that use it must not notice.").fields(&[&[OWN_TYPE]]).example(EXAMPLE),
    Call::new("type_set_name", set_name, "Names a type.").fields(&[&[OWN_TYPE, NAME]]).example(EXAMPLE),
    Call::new("type_get_name", get_name, "Checks a type's name and its length.").fields(&[&[OWN_TYPE, AS]]).example(EXAMPLE),
];

pub struct Held {
    committed: bool,
    name: Rc<str>,
}

/// Whether `test` holds for a type or for any that it is built from.
fn any_part(datatype: &Datatype, test: &mut impl FnMut(&Datatype) -> bool) -> bool {
    test(datatype)
        || matches!(&datatype.definition, Definition::Derived(constructor)
            if constructor.types().any(|of| any_part(of, test)))
}

/// Refuses a type that cannot be passed to a call, or cannot be built here.
pub fn ensure_alive(cx: &Context, field: &Field, datatype: &Datatype) -> Result<()> {
    match (datatype.held(), &datatype.definition) {
        (Some(var), _) if !cx.is_alive(var) => {
            Err(cx.blame(field, "this uses a type that is freed"))
        }
        (None, Definition::Derived(constructor)) => constructor.types().try_for_each(|of| {
            let handle = of.held().map(Word::Var).or(of.as_predefined().map(|b| b.constant.into()));
            if constructor.name == "dup"
                && handle.is_some_and(|word| attributes::has_any(cx, &(CType::DATATYPE, word)))
            {
                return Err(cx.blame(field, "a type with attributes needs a `type_dup` step"));
            }
            ensure_alive(cx, field, of)
        }),
        _ => Ok(()),
    }
}

/// Refuses a type that data cannot be moved with.
#[inline]
pub fn ensure_committed(cx: &Context, field: &Field, datatype: &Datatype) -> Result<()> {
    let state = cx.state();
    if !state.datatypes.has_held_any && state.attributes.is_empty() {
        return Ok(());
    }
    ensure_alive(cx, field, datatype)?;
    match datatype.held() {
        Some(var) if !state.datatypes.held[&var].committed => {
            cx.invalid(field, "this type is not committed")
        }
        _ => Ok(()),
    }
}

/// The step's type, committed or not, and its handle. `datatype_null` stands for `byte`.
pub fn read(cx: &mut Context) -> Result<(Rc<Datatype>, Word)> {
    let null = constant!("datatype_null");
    if cx.value(&TYPE)?.is(null) {
        cx.invalid(&TYPE, "`datatype_null` is no type")?;
        return Ok((Value::from_constant(constant!("byte")).datatype()?, null.into()));
    }
    let datatype = cx.get(&TYPE, Value::datatype)?;
    ensure_alive(cx, &TYPE, &datatype)?;
    Ok((datatype.clone(), cx.datatype(&datatype)))
}

/// The handle of the step's type, which must be the same object wherever it is named.
pub fn own_handle(cx: &mut Context) -> Result<Word> {
    let (datatype, handle) = read(cx)?;
    if datatype.held().is_none() && datatype.as_predefined().is_none() {
        return Err(cx
            .blame(&TYPE, "a type that a formula builds has no handle of its own")
            .hint("make it with `{ call = \"type_create\", type = ..., as = \"t\" }`"));
    }
    Ok(handle)
}

fn hold(
    cx: &mut Context,
    datatype: &Rc<Datatype>,
    var: Var,
    committed: bool,
    large: bool,
) -> Value {
    let value = Value::Type(datatype.held_in(var, large));
    let datatypes = &mut cx.state_mut().datatypes;
    datatypes.held.insert(var, Held { committed, name: "".into() });
    datatypes.has_held_any = true;
    cx.note_type(var, datatype);
    cx.keep(var, move |cx| free_type(cx, var));
    cx.bind(value.clone());
    value
}

fn create(cx: &mut Context) -> Result<()> {
    let datatype = cx.get(&TYPE, Value::datatype)?;
    if datatype.as_predefined().is_some() || datatype.held().is_some() {
        return Err(cx.blame(&TYPE, "this type exists already").hint("`type_dup` makes a copy"));
    }
    ensure_alive(cx, &TYPE, &datatype)?;
    let (large, committed) = (cx.function.large, cx.flag(&COMMIT)?);
    let var = cx.construct(&datatype, large);
    if committed {
        cx.also("type_commit", vec![Arg::update(var, CType::DATATYPE)], Effect::None);
    }
    hold(cx, &datatype, var, committed, large);
    Ok(())
}

/// The address of a handle that the call must leave as it is.
fn unchanged(handle: Word) -> Arg {
    let expect = vec![Expect::Is(handle.clone())];
    Arg::Out { name: "datatype", ctype: CType::DATATYPE, initial: Some(handle), expect }
}

fn commit_step(cx: &mut Context) -> Result<()> {
    let arg = match own_handle(cx)? {
        Word::Var(var) => {
            cx.state_mut().datatypes.held.entry(var).and_modify(|held| held.committed = true);
            Arg::update(var, CType::DATATYPE)
        }
        predefined => unchanged(predefined),
    };
    cx.call(vec![arg], Effect::None);
    Ok(())
}

fn dup(cx: &mut Context) -> Result<()> {
    let ((original, handle), var) = (read(cx)?, cx.new_var());
    let (from, to) = ((CType::DATATYPE, handle.clone()), (CType::DATATYPE, Word::Var(var)));
    let committed = original.held().is_none_or(|var| cx.state().datatypes.held[&var].committed);
    let callbacks = attributes::copy_all(cx, &from, &to)?;
    let args = vec![handle.into(), Arg::create(var, CType::DATATYPE, constant!("datatype_null"))];
    cx.emit(Op { callbacks, ..cx.own_op(args, Effect::None) });
    let copy = hold(cx, &Datatype::dup(original)?, var, committed, false);
    attributes::name_copy(cx, &to, &copy);
    Ok(())
}

fn free(cx: &mut Context) -> Result<()> {
    let var = match own_handle(cx)? {
        Word::Var(_) if cx.doomed() => {
            refuse!("only freeing a predefined type can be expected to fail")
        }
        Word::Var(var) => var,
        predefined => {
            cx.invalid(&TYPE, "a predefined type cannot be freed")?;
            cx.call(vec![unchanged(predefined)], Effect::None);
            return Ok(());
        }
    };
    let uses = |user: &Datatype| any_part(user, &mut |part| part.held() == Some(var));
    if attributes::has_any(cx, &(CType::DATATYPE, Word::Var(var)))
        && cx.living_types().chain(requests::open_types(cx)).any(uses)
    {
        return Err(Problem::new(
            "a library may put off the delete callbacks of a type that is in use",
        )
        .hint("first free the types and requests that use it, or delete its attributes"));
    }
    free_type(cx, var)
}

fn set_name(cx: &mut Context) -> Result<()> {
    let (handle, name) = (own_handle(cx)?, cx.text(&NAME)?);
    if name.len() > LONGEST_NAME {
        refuse!("the standard only promises names of {LONGEST_NAME} characters");
    }
    match handle {
        _ if cx.doomed() => {}
        Word::Var(var) => {
            cx.state_mut().datatypes.held.entry(var).and_modify(|held| held.name = name.clone());
        }
        _ => return Err(cx.blame(&TYPE, "the name of a predefined type would outlive the case")),
    }
    cx.call(vec![handle.into(), Arg::Text(name)], Effect::None);
    Ok(())
}

fn get_name(cx: &mut Context) -> Result<()> {
    let handle = own_handle(cx)?;
    let name: Rc<str> = match &handle {
        Word::Var(var) => cx.state().datatypes.held[var].name.clone(),
        Word::Constant(constant) => constant.c_name().into(),
        _ => unreachable!("a handle is a variable or a constant"),
    };
    // Trailing spaces do not count, and a synonym may go by either name.
    let synonym = match &*name {
        "MPI_LONG_LONG" => "MPI_LONG_LONG_INT",
        "MPI_C_FLOAT_COMPLEX" => "MPI_C_COMPLEX",
        _ => name.trim_end_matches(' '),
    };
    let mut allowed = vec![name.clone(), synonym.into()];
    allowed.dedup();
    let lengths = Expect::OneOf(allowed.iter().map(|name| name.len().into()).collect());
    let capacity = constant!("max_object_name").into();
    let text = Arg::OutText { name: "type_name", capacity, allowed };
    cx.call(vec![handle.into(), text, Arg::out_as("resultlen", CType::Int, lengths)], Effect::None);
    cx.bind(Value::Text(name));
    Ok(())
}
