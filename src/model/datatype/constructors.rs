//! The standard's type constructors.

use std::fmt;
use std::rc::Rc;

use super::{Datatype, Part, addressable};
use crate::constant;
use crate::model::{Basic, Constant};
use crate::problem::{Result, refuse};

/// The call that makes a type. `MPI_Type_get_contents` returns the same arguments, by kind.
#[derive(Clone, Debug, Hash)]
pub struct Constructor {
    /// As in a formula: `vector`.
    pub name: &'static str,
    /// In the C function's order, without the output.
    pub arguments: Vec<Argument>,
}

#[derive(Clone, Debug, Hash)]
pub enum Argument {
    /// The length of the lists that follow, which a formula leaves out.
    Length(i64),
    Int(i64),
    Ints(Vec<i64>),
    Address(i64),
    Addresses(Vec<i64>),
    Constant(Constant),
    Constants(Vec<Constant>),
    /// `darray`'s distribution arguments; `None` is the default.
    BlockSizes(Vec<Option<i64>>),
    Type(Rc<Datatype>),
    Types(Vec<Rc<Datatype>>),
}

/// How `darray` spreads one dimension.
#[derive(Clone, Copy)]
pub struct Distribution {
    pub size: i64,
    pub kind: Constant,
    pub block: Option<i64>,
    pub processes: i64,
}

impl Constructor {
    /// The C function, in lower case and without its prefix.
    pub fn function(&self) -> &'static str {
        match self.name {
            "dup" => "type_dup",
            "contiguous" => "type_contiguous",
            "vector" => "type_vector",
            "indexed" => "type_indexed",
            "hvector" => "type_create_hvector",
            "hindexed" => "type_create_hindexed",
            "indexed_block" => "type_create_indexed_block",
            "hindexed_block" => "type_create_hindexed_block",
            "struct" => "type_create_struct",
            "subarray" => "type_create_subarray",
            "darray" => "type_create_darray",
            _ => "type_create_resized",
        }
    }

    pub fn combiner(&self) -> Constant {
        Constant::named(&format!("combiner_{}", self.name))
    }

    pub fn types(&self) -> impl Iterator<Item = &Rc<Datatype>> {
        self.arguments.iter().flat_map(|argument| match argument {
            Argument::Type(of) => std::slice::from_ref(of),
            Argument::Types(types) => types,
            _ => &[],
        })
    }
}

impl fmt::Display for Constructor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn list<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
            format!("[{}]", items.iter().map(show).collect::<Vec<_>>().join(", "))
        }
        let shown = self.arguments.iter().filter_map(|argument| {
            Some(match argument {
                Argument::Length(_) => return None,
                Argument::Int(value) | Argument::Address(value) => value.to_string(),
                Argument::Ints(values) | Argument::Addresses(values) => format!("{values:?}"),
                Argument::Constant(constant) => constant.name().to_owned(),
                Argument::Constants(constants) => format!("{constants:?}"),
                Argument::BlockSizes(sizes) => list(sizes, |size| {
                    size.map_or("distribute_dflt_darg".to_owned(), |size| size.to_string())
                }),
                Argument::Type(of) => of.to_string(),
                Argument::Types(types) => list(types, ToString::to_string),
            })
        });
        write!(f, "{}({})", self.name, shown.collect::<Vec<_>>().join(", "))
    }
}

type Made = Result<Rc<Datatype>>;

fn make(
    name: &'static str,
    arguments: Vec<Argument>,
    parts: Vec<Part>,
    bounds: Option<(i128, i128)>,
) -> Made {
    if parts.iter().any(|part| part.blocks < 0 || part.count < 0) {
        refuse!("the counts and block lengths of `{name}` cannot be negative");
    }
    for argument in &arguments {
        let ints = match argument {
            Argument::Int(value) => std::slice::from_ref(value),
            Argument::Ints(values) => values,
            _ => &[],
        };
        if let Some(value) = ints.iter().find(|&&value| i32::try_from(value).is_err()) {
            refuse!("{value} does not fit the `int` that `{name}` takes");
        }
    }
    Datatype::derived(Constructor { name, arguments }, parts, bounds)
}

fn block(displacement: i128, count: i64, of: &Rc<Datatype>) -> Part {
    Part { displacement, blocks: 1, stride: 0, count, of: of.clone() }
}

/// Whether displacements count bytes (the `h` constructors) or elements.
fn unit(in_bytes: bool, of: &Datatype) -> i128 {
    if in_bytes { 1 } else { of.extent().into() }
}

fn displacement_list(in_bytes: bool, displacements: Vec<i64>) -> Argument {
    if in_bytes { Argument::Addresses(displacements) } else { Argument::Ints(displacements) }
}

fn same_length(lengths: &[usize]) -> Result<Argument> {
    if lengths.iter().any(|length| *length != lengths[0]) {
        refuse!("the lists must be equally long, but their lengths are {lengths:?}");
    }
    Ok(Argument::Length(lengths[0] as i64))
}

impl Datatype {
    pub fn dup(of: Rc<Self>) -> Made {
        let parts = vec![block(0, 1, &of)];
        make("dup", vec![Argument::Type(of)], parts, None)
    }

    pub fn contiguous(count: i64, of: Rc<Self>) -> Made {
        let parts = vec![block(0, count, &of)];
        make("contiguous", vec![Argument::Int(count), Argument::Type(of)], parts, None)
    }

    pub fn vector(in_bytes: bool, blocks: i64, length: i64, stride: i64, of: Rc<Self>) -> Made {
        let bytes = i128::from(stride) * unit(in_bytes, &of);
        let parts = vec![Part { blocks, stride: bytes, ..block(0, length, &of) }];
        let stride = if in_bytes { Argument::Address(stride) } else { Argument::Int(stride) };
        let arguments =
            vec![Argument::Int(blocks), Argument::Int(length), stride, Argument::Type(of)];
        make(if in_bytes { "hvector" } else { "vector" }, arguments, parts, None)
    }

    pub fn indexed(in_bytes: bool, lengths: Vec<i64>, at: Vec<i64>, of: Rc<Self>) -> Made {
        let count = same_length(&[lengths.len(), at.len()])?;
        let part = |(&length, &at)| block(i128::from(at) * unit(in_bytes, &of), length, &of);
        let parts = lengths.iter().zip(&at).map(part).collect();
        let at = displacement_list(in_bytes, at);
        let arguments = vec![count, Argument::Ints(lengths), at, Argument::Type(of)];
        make(if in_bytes { "hindexed" } else { "indexed" }, arguments, parts, None)
    }

    pub fn indexed_block(in_bytes: bool, length: i64, at: Vec<i64>, of: Rc<Self>) -> Made {
        let count = Argument::Length(at.len() as i64);
        let part = |&at| block(i128::from(at) * unit(in_bytes, &of), length, &of);
        let parts = at.iter().map(part).collect();
        let at = displacement_list(in_bytes, at);
        let arguments = vec![count, Argument::Int(length), at, Argument::Type(of)];
        make(if in_bytes { "hindexed_block" } else { "indexed_block" }, arguments, parts, None)
    }

    pub fn structure(lengths: Vec<i64>, at: Vec<i64>, types: Vec<Rc<Self>>) -> Made {
        let count = same_length(&[lengths.len(), at.len(), types.len()])?;
        let parts = (0..types.len()).map(|k| block(at[k].into(), lengths[k], &types[k])).collect();
        let arguments =
            vec![count, Argument::Ints(lengths), Argument::Addresses(at), Argument::Types(types)];
        make("struct", arguments, parts, None)
    }

    /// A struct of these runs of predefined elements, one behind the other and each aligned.
    pub fn of_signature(signature: &[(Basic, usize)]) -> Made {
        let mut next = 0usize;
        let place = |(basic, count): &(Basic, usize)| {
            let start = next.next_multiple_of(basic.alignment());
            next = start + count * basic.extent();
            start as i64
        };
        let at = signature.iter().map(place).collect();
        let runs = signature.iter().map(|(basic, count)| (*count as i64, Self::predefined(*basic)));
        let (lengths, types) = runs.unzip();
        Self::structure(lengths, at, types)
    }

    pub fn resized(of: Rc<Self>, lb: i64, extent: i64) -> Made {
        let parts = vec![block(0, 1, &of)];
        let arguments = vec![Argument::Type(of), Argument::Address(lb), Argument::Address(extent)];
        make("resized", arguments, parts, Some((lb.into(), i128::from(lb) + i128::from(extent))))
    }

    pub fn subarray(
        sizes: Vec<i64>,
        subsizes: Vec<i64>,
        starts: Vec<i64>,
        order: Constant,
        of: Rc<Self>,
    ) -> Made {
        let count = same_length(&[sizes.len(), subsizes.len(), starts.len()])?;
        let mut dimensions = Vec::new();
        for (d, &size) in sizes.iter().enumerate() {
            let (length, start) = (subsizes[d], starts[d]);
            if length < 1 || start < 0 || start.saturating_add(length) > size {
                refuse!("dimension {d}: {length} elements from {start} are no part of {size}");
            }
            dimensions.push((size, vec![Stripes { start, blocks: 1, stride: 0, length }]));
        }
        let lists = [sizes, subsizes, starts].map(Argument::Ints);
        let arguments = [count].into_iter().chain(lists).collect();
        array("subarray", arguments, dimensions, order, of)
    }

    pub fn darray(
        size: i64,
        rank: i64,
        distributions: &[Distribution],
        order: Constant,
        of: Rc<Self>,
    ) -> Made {
        let grid = distributions.iter().try_fold(1i64, |grid, d| grid.checked_mul(d.processes));
        let positive = distributions.iter().all(|d| d.processes > 0 && d.size > 0);
        if !positive || grid != Some(size) || !(0..size).contains(&rank) {
            refuse!("`darray` needs positive sizes, a grid of `size` processes and a rank in it");
        }
        let mut below = size;
        let mut dimensions = Vec::new();
        for distribution in distributions {
            below /= distribution.processes;
            let coordinate = rank / below % distribution.processes;
            dimensions.push((distribution.size, distribution.stripes(coordinate)?));
        }
        let each = || distributions.iter();
        let arguments = vec![
            Argument::Int(size),
            Argument::Int(rank),
            Argument::Length(distributions.len() as i64),
            Argument::Ints(each().map(|d| d.size).collect()),
            Argument::Constants(each().map(|d| d.kind).collect()),
            Argument::BlockSizes(each().map(|d| d.block).collect()),
            Argument::Ints(each().map(|d| d.processes).collect()),
        ];
        array("darray", arguments, dimensions, order, of)
    }
}

/// The indices that a process takes in one dimension of an array.
struct Stripes {
    start: i64,
    blocks: i64,
    stride: i64,
    length: i64,
}

impl Distribution {
    fn stripes(self, coordinate: i64) -> Result<Vec<Stripes>> {
        let Self { size, kind, block, processes } = self;
        let small = |value: i64| (1..=i32::MAX.into()).contains(&value);
        if !(small(size) && small(processes) && block.is_none_or(small)) {
            refuse!("the sizes of `darray` must be positive `int`s");
        }
        let length = match kind.name() {
            "distribute_block" => block.unwrap_or((size + processes - 1) / processes),
            "distribute_cyclic" => block.unwrap_or(1),
            "distribute_none" if processes == 1 => size,
            other => refuse!("`{other}` cannot spread a dimension over {processes} processes"),
        };
        let (start, stride) = (coordinate * length, processes * length);
        if kind == constant!("distribute_block") && stride < size {
            refuse!("{processes} blocks of {length} do not cover {size} elements");
        }
        let blocks = (size - start - length + stride).max(0) / stride;
        let last = start + blocks * stride;
        let rest = Stripes { start: last, blocks: 1, stride: 0, length: (size - last).max(0) };
        Ok(vec![Stripes { start, blocks, stride, length }, rest])
    }
}

/// Wraps `of` in one dimension after another, fastest first, each as wide as the whole array.
fn array(
    name: &'static str,
    mut arguments: Vec<Argument>,
    mut dimensions: Vec<(i64, Vec<Stripes>)>,
    order: Constant,
    of: Rc<Datatype>,
) -> Made {
    match order.name() {
        _ if dimensions.is_empty() => refuse!("`{name}` needs at least one dimension"),
        "order_c" => dimensions.reverse(),
        "order_fortran" => {}
        other => refuse!("the order must be `order_c` or `order_fortran`, not `{other}`"),
    }
    let mut inner = of.clone();
    for (size, stripes) in dimensions {
        let extent = i128::from(inner.extent());
        let part = |stripes: &Stripes| Part {
            blocks: stripes.blocks,
            stride: i128::from(stripes.stride) * extent,
            ..block(i128::from(stripes.start) * extent, stripes.length, &inner)
        };
        let whole = addressable(i128::from(size) * extent)?;
        inner =
            make(name, Vec::new(), stripes.iter().map(part).collect(), Some((0, whole.into())))?;
    }
    arguments.extend([Argument::Constant(order), Argument::Type(of)]);
    make(name, arguments, vec![block(0, 1, &inner)], None)
}
