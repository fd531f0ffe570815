//! Default inputs for reductions: as hard as they can be while the result is defined and exact.

use super::random::{mix, scale};
use super::scalar::specialized;
use super::{Basic, Number, Operation, Predefined, Scalar};

/// One rank's input. At each position one rank, the leader, has the value that decides the
/// result or reaches for the type's limits, and the others leave room for it.
#[derive(Clone, Debug)]
pub struct Operand {
    pub key: u64,
    pub operation: Operation,
    pub rank: usize,
    pub ranks: usize,
}

/// The random bits of one element of one rank.
struct Draw {
    /// The same on all ranks.
    shared: u64,
    own: u64,
    /// How many ranks after the leader this one comes, counting round.
    behind: usize,
}

impl Operand {
    #[inline]
    pub fn fill(&self, basic: Basic, offset: usize, out: &mut [u8]) {
        self.fill_as(self.rank, basic, offset, out);
    }

    pub fn fill_as(&self, rank: usize, basic: Basic, offset: usize, out: &mut [u8]) {
        if basic.second().is_none() {
            return specialized!(basic.scalar, |scalar| self
                .fill_scalars(rank, scalar, offset, out));
        }
        for (index, element) in out.chunks_exact_mut(basic.extent()).enumerate() {
            self.write_two(basic, self.draw(rank, offset + index * basic.extent()), element);
        }
    }

    #[inline(always)]
    fn fill_scalars(&self, rank: usize, scalar: Scalar, offset: usize, out: &mut [u8]) {
        for (index, element) in out.chunks_exact_mut(scalar.bytes()).enumerate() {
            write(
                scalar,
                self.value(scalar, &self.draw(rank, offset + index * scalar.bytes())),
                element,
            );
        }
    }

    /// Writes this rank's input, and the reduction of all the ranks' inputs, in one pass. It is for
    /// a predefined operation on a few elements, where setting out costs more than they do.
    pub fn fill_and_fold(&self, basic: Basic, input: &mut [u8], result: &mut [u8]) {
        let Operation::Predefined(operation) = self.operation else {
            unreachable!("a user's operation")
        };
        specialized!(basic.scalar, |scalar| self
            .fold_scalars(operation, basic, scalar, input, result))
    }

    #[inline(always)]
    fn fold_scalars(
        &self,
        operation: Predefined,
        basic: Basic,
        scalar: Scalar,
        input: &mut [u8],
        result: &mut [u8],
    ) {
        for index in 0..result.len() / scalar.bytes() {
            let (offset, mut left, zero) = (index * scalar.bytes(), [0; 16], Number::Int(0));
            let (input, right) = (&mut input[offset..], &mut result[offset..]);
            for rank in (0..self.ranks).rev() {
                write(scalar, self.value(scalar, &self.draw(rank, offset)), &mut left);
                let mut number = scalar.read(&left);
                if rank == self.rank {
                    scalar.write(number, input);
                }
                if rank + 1 < self.ranks {
                    number = operation.apply(basic, [number, zero], [scalar.read(right), zero])[0];
                }
                scalar.write(number, right);
            }
        }
    }

    #[inline(always)]
    fn draw(&self, rank: usize, offset: usize) -> Draw {
        let shared = mix(self.key, offset as u64);
        let leader = scale(shared, self.ranks as u64) as usize;
        let behind = if rank >= leader { rank - leader } else { rank + self.ranks - leader };
        Draw { shared, own: mix(shared, rank as u64), behind }
    }

    #[inline(always)]
    fn value(&self, scalar: Scalar, draw: &Draw) -> i128 {
        use Predefined::*;
        let (least, most) = scalar.exact_range();
        let (leads, own) = (draw.behind == 0, draw.own);
        let any = || within(own, least, most);
        // Set in about one rank of `2 * ranks`, so that a result is neither all ones nor zero.
        let sparse = || (0..=self.ranks.ilog2()).fold(own, |bits, k| bits & mix(own, k.into()));
        let truth = |yes: bool| match own & 6 {
            _ if !yes => 0,
            0 => 1,
            2 => ((most + 1) / 2).max(1),
            _ => Some(any()).filter(|value| *value != 0).unwrap_or(1),
        };
        let Operation::Predefined(operation) = self.operation else {
            return within(own, 1, most.min(100));
        };
        match operation {
            Sum => {
                // Without a branch, which no processor could predict.
                let small = most as u64 >> (usize::BITS - self.ranks.leading_zeros() + 1);
                let room = small * (self.ranks as u64 - 1);
                let top = std::hint::select_unpredictable(leads, most as u64 - room, small);
                if least < 0 {
                    i128::from(scale(own, 2 * top + 1)) - i128::from(top)
                } else {
                    up_to(own, top).into()
                }
            }
            Prod if leads => Some(any() / 32).filter(|value| *value != 0).unwrap_or(1),
            Prod => {
                let factor = if draw.behind <= 3 { within(own, 2, 3) } else { 1 };
                let factor = if scalar.is_floating() { 8 * factor } else { factor };
                if least < 0 && own & 1 == 1 { -factor } else { factor }
            }
            Max | Min if draw.shared & 7 == 0 && draw.behind <= 1 => {
                [least, most][(draw.shared >> 3 & 1) as usize]
            }
            Land => truth(!leads || draw.shared & 1 == 0),
            Lor => truth(draw.shared & 1 == 0 && (leads || own & 8 == 0)),
            Lxor => truth(own & 1 == 0),
            Band => (!sparse()).into(),
            Bor => sparse().into(),
            _ => any(),
        }
    }

    fn write_two(&self, basic: Basic, draw: Draw, out: &mut [u8]) {
        let (scalar, other) = (basic.scalar, mix(draw.own, 0));
        let (second_scalar, second_at) = basic.second().expect("a type of two parts");
        out.fill(0);
        let (first, second) = match self.operation {
            // Three values for all ranks make ties, and the indices are in no order.
            Operation::Predefined(Predefined::Maxloc | Predefined::Minloc) => {
                let (least, most) = scalar.exact_range();
                let value = within(mix(!draw.shared, scale(draw.own, 3)), least, most);
                (value, within(other, 0, i32::MAX.into()))
            }
            Operation::Predefined(Predefined::Prod) if draw.behind > 0 => {
                let units = [(1, 0), (0, 1), (-1, 0), (0, -1)];
                let small = [(1, 1), (1, -2), (-2, 1), (2, 0)];
                let (real, imaginary) =
                    if draw.behind <= 3 { small } else { units }[(draw.own & 3) as usize];
                return basic.write([real, imaginary].map(|x: i8| Number::Float(x.into())), out);
            }
            _ => {
                (self.value(scalar, &draw), self.value(second_scalar, &Draw { own: other, ..draw }))
            }
        };
        write(scalar, first, out);
        write(second_scalar, second, &mut out[second_at..]);
    }
}

#[inline(always)]
fn within(bits: u64, least: i128, most: i128) -> i128 {
    least + i128::from(up_to(bits, (most - least) as u64))
}

#[inline(always)]
fn up_to(bits: u64, most: u64) -> u64 {
    ((u128::from(bits) * u128::from(most) + u128::from(bits)) >> 64) as u64
}

/// Floating-point values are eighths, so that their sums are exact but not whole.
#[inline(always)]
fn write(scalar: Scalar, value: i128, out: &mut [u8]) {
    match scalar.is_floating() {
        true => scalar.write(Number::Float(value as i64 as f64 / 8.0), out),
        false => scalar.write(Number::Int(value), out),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{BASICS, Content, Fold};

    #[test]
    fn one_pass_gives_what_the_general_way_does() {
        for &basic in BASICS.iter().filter(|basic| basic.second().is_none()) {
            let operations = Predefined::ALL
                .into_iter()
                .filter(|it| it.is_defined_for(basic) && !it.is_one_sided_only());
            for (operation, ranks) in operations.flat_map(|it| [1, 2, 7].map(|ranks| (it, ranks))) {
                let operand = Operand {
                    key: 5,
                    operation: Operation::Predefined(operation),
                    rank: ranks / 2,
                    ranks,
                };
                let [mut input, mut result, mut own, mut all] = [[0; 64]; 4];
                operand.fill_and_fold(basic, &mut input, &mut result);
                operand.fill(basic, 0, &mut own);
                let fold =
                    Content::Fold(Fold { operand, ranks: 0..ranks, skip: 0, given: Vec::new() });
                fold.fill(basic, 0, &mut all).unwrap();
                assert_eq!(
                    (input, result),
                    (own, all),
                    "{operation:?} of {ranks} {}",
                    basic.name()
                );
            }
        }
    }
}
