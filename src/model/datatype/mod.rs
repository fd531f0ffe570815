//! Type maps, worked out from the standard's definitions.
//!
//! The data that a type selects, in order, is its *stream*: each predefined element takes its C
//! `sizeof` there, so that a stream can be read as an array.

mod constructors;
mod family;
mod runs;

use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;

pub use constructors::{Argument, Constructor, Distribution};
pub use family::derived_family;
pub use runs::{Run, any_overlap};

use super::{Basic, Class};
use crate::problem::{Problem, Result, refuse};

/// How many blocks the constructors of one type may list, counting each use of a type anew.
pub const MAX_PARTS: u64 = 1_000_000;
/// Keeps every displacement far from overflow.
const MAX_BYTES: i128 = 1 << 50;

#[derive(Clone, Debug)]
pub struct Datatype {
    pub definition: Definition,
    /// The same for types that are written alike.
    pub id: u64,
    /// What `MPI_Type_size` says.
    pub size: i64,
    pub stream_bytes: i64,
    /// Predefined elements in the type map, a pair counting once.
    pub elements: i64,
    pub lb: i64,
    pub ub: i64,
    pub true_lb: i64,
    pub true_ub: i64,
    /// The only predefined type in the map, if there is just one.
    pub uniform: Option<Basic>,
    /// Whether any number of this type is a plain array of `uniform` from `true_lb` on.
    pub dense: bool,
    /// For a type that a step has made.
    pub owner: Option<Owner>,
    /// Whether `resized` has set its bounds, or those of a member.
    pub has_markers: bool,
    alignment: i64,
    depth: usize,
    weight: u64,
    pub parts: Vec<Part>,
    walked: runs::Walked,
}

#[derive(Clone, Debug)]
pub struct Owner {
    /// It holds the handle.
    pub var: u32,
    /// The same type without a handle.
    pub written: Rc<Datatype>,
    /// Whether a large-count constructor made it.
    pub is_large: bool,
}

#[derive(Clone, Debug)]
pub enum Definition {
    Predefined(Basic),
    Derived(Constructor),
}

/// `blocks` blocks, `stride` bytes apart, of `count` elements each. Every constructor is a list
/// of these.
#[derive(Clone, Debug)]
pub struct Part {
    pub displacement: i128,
    pub blocks: i64,
    pub stride: i128,
    pub count: i64,
    pub of: Rc<Datatype>,
}

impl Datatype {
    pub fn predefined(basic: Basic) -> Rc<Self> {
        Rc::new(Self {
            definition: Definition::Predefined(basic),
            id: hash(basic.constant),
            size: basic.size() as i64,
            stream_bytes: basic.extent() as i64,
            elements: 1,
            lb: 0,
            ub: basic.extent() as i64,
            true_lb: 0,
            true_ub: basic.true_extent() as i64,
            uniform: Some(basic),
            dense: true,
            owner: None,
            has_markers: false,
            alignment: basic.alignment() as i64,
            depth: 0,
            weight: 1,
            parts: Vec::new(),
            walked: Default::default(),
        })
    }

    /// `bounds` replaces the bounds that the parts would give.
    fn derived(
        constructor: Constructor,
        mut parts: Vec<Part>,
        bounds: Option<(i128, i128)>,
    ) -> Result<Rc<Self>> {
        let named = || constructor.types().chain(parts.iter().map(|part| &part.of));
        let depth = 1 + named().map(|of| of.depth).max().unwrap_or(0);
        let weight = 1 + parts.iter().map(|part| part.of.weight).sum::<u64>();
        let weight = weight.max(constructor.types().map(|of| of.weight).sum());
        crate::limits::within_nesting(depth, "the constructors of a datatype")?;
        if weight > MAX_PARTS {
            refuse!("a datatype may list {MAX_PARTS} blocks at most");
        }
        parts.retain(|part| part.blocks > 0 && part.count > 0);
        let markers = hull(&parts, |of| of.has_markers.then_some((of.lb, of.ub)));
        let markers = bounds.or(markers);
        parts.retain(|part| part.of.size > 0);

        let total = |of_one: fn(&Self) -> i64| {
            let each = |part: &Part| {
                (i128::from(part.blocks) * i128::from(part.count))
                    .saturating_mul(of_one(&part.of).into())
            };
            addressable(parts.iter().map(each).fold(0, i128::saturating_add))
        };
        let stream_bytes = total(|of| of.stream_bytes)?;
        let alignment = parts.iter().map(|part| part.of.alignment).max().unwrap_or(1);
        let (true_lb, true_ub) =
            hull(&parts, |of| Some((of.true_lb, of.true_ub))).unwrap_or((0, 0));
        let (true_lb, true_ub) = (addressable(true_lb)?, addressable(true_ub)?);
        let (lb, ub) = match markers {
            Some((lb, ub)) => (addressable(lb)?, addressable(ub)?),
            None => (true_lb, true_ub + (true_lb - true_ub).rem_euclid(alignment)),
        };
        let uniform = parts.first().and_then(|part| part.of.uniform);
        let uniform = uniform.filter(|_| parts.iter().all(|part| part.of.uniform == uniform));
        Ok(Rc::new(Self {
            id: hash(&constructor),
            definition: Definition::Derived(constructor),
            size: total(|of| of.size)?,
            stream_bytes,
            elements: total(|of| of.elements)?,
            lb,
            ub,
            true_lb,
            true_ub,
            uniform,
            dense: uniform.is_some() && ub - lb == stream_bytes && adjoin(&parts, true_lb),
            owner: None,
            has_markers: markers.is_some(),
            alignment,
            depth,
            weight,
            parts,
            walked: Default::default(),
        }))
    }

    /// The same type, as the object in a variable.
    pub fn held_in(self: &Rc<Self>, var: u32, is_large: bool) -> Rc<Self> {
        let owner = Some(Owner { var, written: self.clone(), is_large });
        Rc::new(Self { owner, ..Self::clone(self) })
    }

    #[inline]
    pub fn held(&self) -> Option<u32> {
        self.owner.as_ref().map(|owner| owner.var)
    }

    pub fn extent(&self) -> i64 {
        self.ub - self.lb
    }

    pub fn as_predefined(&self) -> Option<Basic> {
        match self.definition {
            Definition::Predefined(basic) => Some(basic),
            Definition::Derived(_) => None,
        }
    }

    /// The lowest and one past the highest byte of data in `count` elements.
    pub fn reach(&self, count: i64) -> Result<Option<(i64, i64)>> {
        if count <= 0 || self.size == 0 {
            return Ok(None);
        }
        addressable(i128::from(count) * i128::from(self.stream_bytes))?;
        let last = addressable(i128::from(count - 1) * i128::from(self.extent()))?;
        Ok(Some((self.true_lb + last.min(0), self.true_ub + last.max(0))))
    }

    /// The type signature of `count` elements, run-length encoded. `2int` counts as two `int`s.
    pub fn signature(&self, count: i64) -> Vec<(Basic, usize)> {
        let mut signature: Vec<(Basic, usize)> = Vec::new();
        let mut add = |basic: Basic, count: usize| {
            let (basic, count) = match Basic::find(crate::constant!("int")) {
                Some(int) if basic.constant == crate::constant!("2int") => (int, 2 * count),
                _ => (basic, count),
            };
            match signature.last_mut() {
                Some(last) if last.0 == basic => last.1 += count,
                _ => signature.push((basic, count)),
            }
        };
        match self.uniform {
            Some(basic) if count > 0 => add(basic, (count * self.elements) as usize),
            _ => self.for_each_run(0, count, &mut |run| add(run.basic, run.count)),
        }
        signature
    }

    /// What `MPI_Get_elements` says of a message with this many stream bytes.
    pub fn elements_in(&self, stream_bytes: i64) -> i64 {
        if self.stream_bytes == 0 {
            return 0;
        }
        let (mut per_type, mut in_rest) = (0, 0);
        let mut rest = (stream_bytes % self.stream_bytes) as usize;
        for (basic, count) in self.signature(1) {
            let weight = if basic.class == Class::Pair { 2 } else { 1 };
            per_type += weight * count;
            in_rest += weight * count.min(rest / basic.extent());
            rest = rest.saturating_sub(count * basic.extent());
        }
        stream_bytes / self.stream_bytes * per_type as i64 + in_rest as i64
    }
}

/// The range that the parts' copies of `bounds` cover.
fn hull(parts: &[Part], bounds: fn(&Datatype) -> Option<(i64, i64)>) -> Option<(i128, i128)> {
    let of_part = |part: &Part| {
        let (low, high) = bounds(&part.of)?;
        let across =
            part.stride.saturating_mul((part.blocks - 1).into()).clamp(-1 << 120, 1 << 120);
        let within = i128::from(part.count - 1) * i128::from(part.of.extent());
        let low = part.displacement + i128::from(low) + across.min(0) + within.min(0);
        Some((low, part.displacement + i128::from(high) + across.max(0) + within.max(0)))
    };
    parts.iter().filter_map(of_part).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// Whether the parts follow each other from `start` without a gap.
fn adjoin(parts: &[Part], start: i64) -> bool {
    let follow = |next: i128, part: &Part| {
        let block = i128::from(part.count) * i128::from(part.of.stream_bytes);
        let tight = part.of.dense && (part.blocks == 1 || part.stride == block);
        (tight && part.displacement + i128::from(part.of.true_lb) == next)
            .then(|| next + block * i128::from(part.blocks))
    };
    parts.iter().try_fold(start.into(), follow).is_some()
}

pub(super) fn addressable(bytes: i128) -> Result<i64> {
    if bytes.unsigned_abs() > MAX_BYTES as u128 {
        return Err(Problem::new("this spans more than 2^50 bytes, which no machine can hold"));
    }
    Ok(bytes as i64)
}

fn hash(value: impl Hash) -> u64 {
    std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default().hash_one(value)
}

impl Hash for Datatype {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id.hash(state);
        self.held().inspect(|var| var.hash(state));
    }
}

impl PartialEq for Datatype {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && self.held() == other.held()
    }
}

/// As a formula would write it.
impl fmt::Display for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.definition {
            Definition::Predefined(basic) => f.write_str(basic.name()),
            Definition::Derived(constructor) => constructor.fmt(f),
        }
    }
}
