//! Seeded properties of the parsers and of the model.

use std::rc::Rc;

use mpispec::calls::{self, FieldKind};
use mpispec::formula::{Formula, Scope};
use mpispec::model::datatype::{Argument, Definition, derived_family};
use mpispec::model::{
    BASICS, Basic, Block, Content, Datatype, Fold, Layout, Number, Operand, Operation, POISON,
    Predefined,
};
use mpispec::reference::example_spec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::seeded;
use crate::support::check;

const WORDS: &[&str] = &[
    "0",
    "1",
    "-1",
    "2",
    "3",
    "size",
    "rank",
    "1 - rank",
    "2147483647",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "0.5",
    "true",
    "[]",
    "[0, 1]",
    "[int, 1]",
    "0..size",
    "0..9223372036854775807",
    "'a'",
    "int",
    "double_int",
    "c_long_double_complex",
    "datatype_null",
    "contiguous(0, int)",
    "resized(int, 0, -4)",
    "resized(int, 0, 0)",
    "vector(2, 1, -3, double)",
    "hvector(2, 1, 1125899906842624, char)",
    "sum",
    "replace",
    "proc_null",
    "any_source",
    "root",
    "undefined",
    "self",
    "comm_null",
    "inter_halves",
    "world_reversed",
    "request_null",
    "persistent",
    "truncate",
    "any",
];
const SYMBOLS: &[&str] = &[
    "+", "-", "*", "/", "%", "<<", ">>", "..", "==", "<", "&&", "in", "?", ":", ",", "(", ")", "[",
    "]", "for k in", "k", "é",
];

fn formula() -> impl Strategy<Value = String> {
    let functions: Vec<_> =
        mpispec::formula::functions::all().filter(|function| !function.is_set()).collect();
    select(WORDS).prop_map(String::from).prop_recursive(3, 16, 8, move |inner| {
        let call = (select(functions.clone()), prop::collection::vec(inner.clone(), 8)).prop_map(
            |(function, arguments)| {
                format!(
                    "{}({})",
                    function.name(),
                    arguments[..*function.arity().start()].join(", ")
                )
            },
        );
        prop_oneof![
            call,
            (inner.clone(), select(SYMBOLS), inner)
                .prop_map(|(a, symbol, b)| format!("({a}) {symbol} ({b})"))
        ]
    })
}

/// The type map by the standard's definitions, one entry at a time, for the constructors of lists.
fn type_map(datatype: &Datatype) -> Option<Vec<(i64, Basic)>> {
    use Argument::*;
    let constructor = match &datatype.definition {
        Definition::Predefined(basic) => return Some(vec![(0, *basic)]),
        Definition::Derived(constructor) => constructor,
    };
    let blocks: Vec<(i64, i64, &Rc<Datatype>)> = match &constructor.arguments[..] {
        [Type(of), ..] => vec![(0, 1, of)],
        [Int(count), Type(of)] => vec![(0, *count, of)],
        [Int(count), Int(length), Int(stride), Type(of)] => {
            (0..*count).map(|k| (k * stride * of.extent(), *length, of)).collect()
        }
        [Int(count), Int(length), Address(stride), Type(of)] => {
            (0..*count).map(|k| (k * stride, *length, of)).collect()
        }
        [_, Ints(lengths), Ints(at), Type(of)] => {
            at.iter().zip(lengths).map(|(at, n)| (at * of.extent(), *n, of)).collect()
        }
        [_, Ints(lengths), Addresses(at), Type(of)] => {
            at.iter().zip(lengths).map(|(at, n)| (*at, *n, of)).collect()
        }
        [_, Int(length), Ints(at), Type(of)] => {
            at.iter().map(|at| (at * of.extent(), *length, of)).collect()
        }
        [_, Int(length), Addresses(at), Type(of)] => {
            at.iter().map(|at| (*at, *length, of)).collect()
        }
        [_, Ints(lengths), Addresses(at), Types(types)] => {
            (0..at.len()).map(|k| (at[k], lengths[k], &types[k])).collect()
        }
        _ => return None,
    };
    let mut map = Vec::new();
    for (start, count, of) in blocks {
        let inner = type_map(of)?;
        map.extend((0..count).flat_map(|k| {
            inner.iter().map(move |(at, basic)| (start + k * of.extent() + at, *basic))
        }));
    }
    Some(map)
}

fn elements(content: &Content, basic: Basic) -> Vec<[Number; 2]> {
    let mut bytes = vec![0; 24 * basic.extent()];
    content.fill(basic, 0, &mut bytes).unwrap();
    bytes.chunks(basic.extent()).map(|element| basic.read(element)).collect()
}

proptest! {
    #![proptest_config(seeded::config())]

    #[test]
    fn any_formula_gives_a_value_or_an_error_with_a_place(text in formula()) {
        let mut scope = Scope::default();
        let value = Formula::parse(&text, 0..text.len(), &mut scope).and_then(|f| f.eval(&mut scope.values(Some(1), 3)));
        if let Err(problem) = value {
            prop_assert!(!problem.in_file("f", &text).places.is_empty());
        }
    }

    #[test]
    fn a_damaged_spec_is_valid_or_refused_with_a_place(call: Index, cuts: [(Index, Index); 2]) {
        let mut text: Vec<char> = example_spec(call.get::<&calls::Call>(&calls::all().collect::<Vec<_>>())).chars().collect();
        for (at, with) in cuts {
            let at = at.index(text.len());
            text.splice(at..=at, with.get(&[SYMBOLS, &["", "\"", "{", "}", "=", "\r", "\0", "9"]].concat()).chars());
        }
        if let Err(diagnostic) = check(&text.iter().collect::<String>(), 2) {
            prop_assert!(diagnostic.to_string().contains("test.toml:"), "{diagnostic}");
        }
    }

    #[test]
    fn any_argument_is_valid_or_refused_with_a_place(call: Index, changes: [(Index, Index); 2], size in 1..4usize) {
        let call = *call.get(&calls::all().collect::<Vec<_>>());
        let fields: Vec<_> = call.fields_in(call.forms[0]).filter(|field| field.kind != FieldKind::Name).collect();
        let mut spec: toml::Table = example_spec(call).parse().unwrap();
        let steps = spec["phase"][0]["steps"].as_array_mut().unwrap().iter_mut();
        for step in steps.filter(|step| step.get("call").and_then(|name| name.as_str()) == Some(call.name) && !fields.is_empty()) {
            for (field, word) in &changes {
                step.as_table_mut().unwrap().insert(field.get(&fields).name.into(), (*word.get(WORDS)).into());
            }
        }
        if let Err(diagnostic) = check(&spec.to_string(), size) {
            prop_assert!(diagnostic.to_string().contains("test.toml:"), "{diagnostic}");
        }
    }

    #[test]
    fn derived_types_have_the_type_map_of_their_definition(seed: u64, which in 0..36usize, count in 1..4i64) {
        let bases = ["char", "int", "double"].map(|name| Datatype::predefined(*BASICS.iter().find(|b| b.name() == name).unwrap()));
        let datatype = derived_family(which as u64 + 1, seed, &bases).unwrap().remove(which);
        let layout = Layout::new(vec![Block::new(0, count, datatype.clone()).unwrap()]);
        prop_assert!(!layout.overlaps(), "{datatype}");
        let mut visited = Vec::new();
        layout.blocks[0].for_each_run(|run, _| {
            visited.extend((0..run.count).map(|k| (run.displacement + (k * run.basic.extent()) as i64, run.basic)));
        });
        prop_assert!(visited.iter().all(|(at, basic)| layout.low <= *at && at + basic.size() as i64 <= layout.high));
        prop_assert_eq!(visited.iter().map(|(_, basic)| basic.size() as i64).sum::<i64>(), count * datatype.size);
        if let Some(map) = type_map(&Datatype::contiguous(count, datatype).unwrap()) {
            prop_assert_eq!(visited, map);
        }
    }

    #[test]
    fn default_operands_reduce_exactly_in_any_order(key: u64, op: Index, of: Index, ranks in select(&[1, 2, 3, 4, 7, 64, 300][..])) {
        let operation = *op.get(&Predefined::ALL[..12]);
        let basic = *of.get(&BASICS.iter().filter(|basic| operation.is_defined_for(**basic)).copied().collect::<Vec<_>>());
        let operand = |rank| Operand { key, operation: Operation::Predefined(operation), rank, ranks };
        let inputs: Vec<_> = (0..ranks).map(|rank| elements(&Content::Operand(operand(rank)), basic)).collect();
        let folded = elements(&Content::Fold(Fold { operand: operand(0), ranks: 0..ranks, skip: 0, given: Vec::new() }), basic);
        for (k, expected) in folded.iter().enumerate() {
            // From the other end, and in 128-bit integers or doubles, where an overflow would show.
            let exact = inputs.iter().map(|input| input[k]).reduce(|a, b| operation.apply(basic, a, b)).unwrap();
            prop_assert_eq!(exact, *expected, "{:?} of {}", operation, basic.name());
        }
    }

    #[test]
    fn default_data_is_the_same_in_any_pieces_and_never_poison(key: u64, basic in select(BASICS), cut in 0..9usize) {
        let (mut whole, mut pieces) = (vec![0; 9 * basic.extent()], vec![0; 9 * basic.extent()]);
        let (head, tail) = pieces.split_at_mut(cut * basic.extent());
        Content::Pattern(key).fill(basic, head.len(), tail).unwrap();
        Content::Pattern(key).fill(basic, 0, head).unwrap();
        Content::Pattern(key).fill(basic, 0, &mut whole).unwrap();
        prop_assert_eq!(&whole, &pieces);
        prop_assert!(basic.scalar.bytes() == 16 || !whole.contains(&POISON));
        prop_assert!(whole.chunks(basic.extent()).all(|element| basic.read(element).iter().all(|x| x.to_f64().is_finite())));
    }
}
