//! Getting a type's constructor and its arguments back.

use super::objects::read;
use super::queries::true_bounds;
use crate::calls::Call;
use crate::calls::fields::{AS, LARGE, TYPE};
use crate::constant;
use crate::formula::Value;
use crate::model::datatype::{Argument, Constructor, Definition};
use crate::model::{Constant, Datatype};
use crate::plan::{Arg, CType, Context, Effect, Expect, Function, Word};
use crate::problem::Result;

const EXAMPLE: &str = r#"
    { call = "type_get_envelope", type = "indexed([1, 2], [4, 0], contiguous(2, int))" },
    { call = "type_get_contents", type = "indexed([1, 2], [4, 0], contiguous(2, int))" },
"#;

pub const CALLS: &[Call] = &[
    Call::new("type_get_envelope", envelope_step, "Checks the combiner, which `as` names, and the numbers of its arguments.")
        .fields(&[&[TYPE.required(), LARGE, AS]])
        .example(EXAMPLE),
    Call::new("type_get_contents", contents_step, "Checks the constructor's arguments. The derived types among them are decoded in turn, and freed.")
        .fields(&[&[TYPE.required(), LARGE]])
        .example(EXAMPLE),
];

/// A constructor's arguments but the types, as `MPI_Type_get_contents` sorts them.
#[derive(Default)]
struct Numbers {
    integers: Vec<Word>,
    addresses: Vec<Word>,
    large_counts: Vec<Word>,
}

impl Numbers {
    fn of(constructor: &Constructor, made_large: bool) -> Self {
        let mut numbers = Self::default();
        let ints = |values: &[i64]| values.iter().map(|value| Word::Int(*value)).collect();
        let default = Word::from(constant!("distribute_dflt_darg"));
        for (position, argument) in constructor.arguments.iter().enumerate() {
            let words: Vec<Word> = match argument {
                Argument::Length(n) | Argument::Int(n) | Argument::Address(n) => vec![(*n).into()],
                Argument::Ints(values) | Argument::Addresses(values) => ints(values),
                Argument::Constant(constant) => vec![(*constant).into()],
                Argument::Constants(all) => all.iter().map(|one| (*one).into()).collect(),
                Argument::BlockSizes(sizes) => {
                    sizes.iter().map(|size| size.map_or(default.clone(), Word::Int)).collect()
                }
                Argument::Type(_) | Argument::Types(_) => continue,
            };
            let grows = match constructor.name {
                "subarray" => (1..=3).contains(&position),
                "darray" => position == 3,
                _ => true,
            };
            match argument {
                _ if made_large && grows => numbers.large_counts.extend(words),
                Argument::Address(_) | Argument::Addresses(_) => numbers.addresses.extend(words),
                _ => numbers.integers.extend(words),
            }
        }
        numbers
    }

    /// Each array that the function has: its name, its count's name, its type and its items.
    fn arrays(self, large: bool) -> Vec<(&'static str, &'static str, CType, Vec<Word>)> {
        let mut arrays = vec![
            ("array_of_integers", "num_integers", CType::Int, self.integers),
            ("array_of_addresses", "num_addresses", CType::Aint, self.addresses),
            ("array_of_large_counts", "num_large_counts", CType::Count, self.large_counts),
        ];
        arrays.truncate(2 + usize::from(large));
        arrays
    }
}

fn combiner(datatype: &Datatype) -> Constant {
    match &datatype.definition {
        Definition::Predefined(_) => constant!("combiner_named"),
        Definition::Derived(constructor) => constructor.combiner(),
    }
}

/// The arguments of `MPI_Type_get_envelope`, or with `large` of its large-count form.
pub fn envelope(datatype: &Datatype, handle: Word, made_large: bool, large: bool) -> Vec<Arg> {
    let (numbers, types) = match &datatype.definition {
        Definition::Predefined(_) => (Numbers::default(), 0),
        Definition::Derived(made) => (Numbers::of(made, made_large), made.types().count()),
    };
    let ctype = if large { CType::Count } else { CType::Int };
    let count = |name, count: usize| Arg::out_as(name, ctype, Expect::Is(count.into()));
    let mut args = vec![handle.into()];
    args.extend(numbers.arrays(large).iter().map(|(_, name, _, items)| count(*name, items.len())));
    args.extend([count("num_datatypes", types), Arg::out("combiner", combiner(datatype))]);
    args
}

/// `inherited` is for a type that was built as a part of another.
fn is_made_large(datatype: &Datatype, inherited: bool) -> bool {
    datatype.owner.as_ref().map_or(inherited, |owner| owner.is_large)
}

fn ensure_decodable(cx: &Context, datatype: &Datatype, made_large: bool) -> Result<()> {
    if made_large && !cx.function.large && combiner(datatype) != constant!("combiner_dup") {
        cx.invalid(&TYPE, "a type of a large-count constructor needs `large = true` here")?;
    }
    Ok(())
}

fn envelope_step(cx: &mut Context) -> Result<()> {
    let (datatype, handle) = read(cx)?;
    let made_large = is_made_large(&datatype, false);
    ensure_decodable(cx, &datatype, made_large)?;
    cx.call(envelope(&datatype, handle, made_large, cx.function.large), Effect::None);
    cx.bind(Value::Constant(combiner(&datatype)));
    Ok(())
}

fn contents_step(cx: &mut Context) -> Result<()> {
    let (datatype, handle) = read(cx)?;
    contents(cx, &datatype, handle, is_made_large(&datatype, false))
}

fn contents(cx: &mut Context, datatype: &Datatype, handle: Word, made_large: bool) -> Result<()> {
    ensure_decodable(cx, datatype, made_large)?;
    let (numbers, members) = match &datatype.definition {
        Definition::Derived(made) => (Numbers::of(made, made_large), made.types().collect()),
        Definition::Predefined(_) => {
            cx.invalid(&TYPE, "a predefined type has no contents")?;
            (Numbers::default(), Vec::new())
        }
    };
    cx.spend(1 + members.len())?;
    let (mut expect, mut derived) = (Vec::new(), Vec::new());
    for member in members {
        expect.push(match member.as_predefined() {
            Some(basic) => Expect::Is(basic.constant.into()),
            None => {
                let var = cx.new_var();
                derived.push((var, member));
                Expect::Kept(var)
            }
        });
    }
    let large = cx.function.large;
    let arrays = numbers.arrays(large);
    let mut args = vec![handle.into()];
    args.extend(arrays.iter().map(|array| array.3.len()).chain([expect.len()]).map(Arg::from));
    args.extend(arrays.into_iter().map(|(name, _, ctype, items)| Arg::Out {
        name,
        ctype,
        initial: None,
        expect: items.into_iter().map(Expect::Is).collect(),
    }));
    args.push(Arg::Out {
        name: "array_of_datatypes",
        ctype: CType::DATATYPE,
        initial: None,
        expect,
    });
    cx.call(args, Effect::None);
    derived.retain(|_| !cx.doomed());
    for (var, member) in derived {
        let (handle, made_large) = (Word::Var(var), is_made_large(member, made_large));
        let bounds = [handle.clone().into()].into_iter().chain(true_bounds(member, CType::Count));
        cx.also("type_get_true_extent_x", bounds.collect(), Effect::None);
        let function = Function { large, .."type_get_envelope".into() };
        cx.also(function, envelope(member, handle.clone(), made_large, large), Effect::None);
        contents(cx, member, handle, made_large)?;
        let release = Arg::release(var, CType::DATATYPE, constant!("datatype_null"));
        cx.also("type_free", vec![release], Effect::None);
    }
    Ok(())
}
