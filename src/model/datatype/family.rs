//! A seeded family of derived types, for sweeps.

use std::rc::Rc;

use super::{Datatype, Distribution};
use crate::constant;
use crate::model::random::Random;
use crate::problem::Result;

const CONSTRUCTORS: u64 = 12;

/// `count` types built on `bases`. They take the constructors in turn and nest up to three deep.
/// None is empty or overlaps itself, so each may be received into.
pub fn derived_family(count: u64, seed: u64, bases: &[Rc<Datatype>]) -> Result<Vec<Rc<Datatype>>> {
    let one = |index: u64| {
        let mut maker = Maker { random: Random::new(seed, index), bases };
        maker.construct(index % CONSTRUCTORS, index / CONSTRUCTORS % 3)
    };
    (0..count).map(one).collect()
}

struct Maker<'a> {
    random: Random,
    bases: &'a [Rc<Datatype>],
}

impl Maker<'_> {
    fn between(&mut self, least: i64, most: i64) -> i64 {
        least + self.random.below((most - least + 1) as u64) as i64
    }

    fn inner(&mut self, depth: u64) -> Result<Rc<Datatype>> {
        if depth == 0 {
            return Ok(self.bases[self.random.below(self.bases.len() as u64) as usize].clone());
        }
        let constructor = self.random.below(CONSTRUCTORS);
        self.construct(constructor, depth - 1)
    }

    /// Displacements of disjoint blocks, in units of `unit`, sometimes in descending order.
    fn spread(&mut self, lengths: &[i64], unit: i64) -> Vec<i64> {
        let descending = self.random.below(2) == 0;
        let mut next = self.between(-2, 2);
        let place = |&length: &i64| {
            let gap = self.between(0, 2);
            let at = if descending { next - length } else { next };
            next += if descending { -(length + gap) } else { length + gap };
            at * unit
        };
        lengths.iter().map(place).collect()
    }

    fn construct(&mut self, constructor: u64, depth: u64) -> Result<Rc<Datatype>> {
        let of = self.inner(depth)?;
        let in_bytes = constructor % 2 == 1;
        let unit = if in_bytes { of.extent() } else { 1 };
        let length = self.between(1, 3);
        let order = [constant!("order_c"), constant!("order_fortran")][self.between(0, 1) as usize];
        match constructor {
            0 | 1 => {
                let stride =
                    (length + self.between(0, 2)) * [1, 1, -1][self.between(0, 2) as usize];
                Datatype::vector(in_bytes, self.between(2, 4), length, stride * unit, of)
            }
            2 | 3 => {
                let lengths = vec![length, self.between(0, 2), self.between(1, 3)];
                let at = self.spread(&lengths, unit);
                Datatype::indexed(in_bytes, lengths, at, of)
            }
            4 | 5 => Datatype::indexed_block(in_bytes, length, self.spread(&[length; 3], unit), of),
            6 => Datatype::contiguous(length + 1, of),
            7 => self.structure(of, depth),
            8 => {
                let (before, after) = (self.between(0, 1), self.between(1, 2));
                let (lb, extent) = (of.lb - before * of.alignment, of.extent());
                Datatype::resized(of.clone(), lb, extent + (before + after) * of.alignment)
            }
            // The array constructors bound a type from 0, so their element must start there.
            9 => {
                let (sizes, starts) = (vec![length + 1, 4], vec![self.between(0, 1), 1]);
                Datatype::subarray(sizes, vec![length, 2], starts, order, self.inner(0)?)
            }
            10 => {
                let spread = |size, kind, block| Distribution { size, kind, block, processes: 2 };
                let rows = spread(length + 3, constant!("distribute_block"), None);
                let columns = spread(5, constant!("distribute_cyclic"), Some(self.between(1, 2)));
                Datatype::darray(4, self.between(0, 3), &[rows, columns], order, self.inner(0)?)
            }
            _ => Datatype::dup(of),
        }
    }

    /// Explicit bounds in one member would leave the others outside the extent, so the whole is
    /// resized to cover them all.
    fn structure(&mut self, first: Rc<Datatype>, depth: u64) -> Result<Rc<Datatype>> {
        let types = vec![first, self.inner(0)?, self.inner(depth.min(1))?];
        let lengths: Vec<i64> = types.iter().map(|_| self.between(1, 2)).collect();
        let mut end = 0i64;
        let mut at = Vec::new();
        for (of, length) in types.iter().zip(&lengths) {
            let start = end + (-end).rem_euclid(of.alignment) + self.between(0, 1) * of.alignment;
            at.push(start - of.lb);
            end = start + length * of.extent();
        }
        let whole = Datatype::structure(lengths, at, types)?;
        if !whole.has_markers {
            return Ok(whole);
        }
        Datatype::resized(whole.clone(), 0, end + i64::rem_euclid(-end, whole.alignment))
    }
}
