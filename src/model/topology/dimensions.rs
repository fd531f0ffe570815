//! The ways to factor a number of processes into the dimensions of a grid.

use crate::problem::{Result, refuse};

/// Every list of `count` factors of `nodes`.
pub fn grids(nodes: usize, count: usize) -> Result<Vec<Vec<usize>>> {
    factorings(nodes, count, false)
}

/// What `MPI_Dims_create` may give for `count` free dimensions, largest first.
///
/// The standard wants them "as close to each other as possible" and gives no measure. By every
/// measure they are not, if a factor of the largest can go to the smallest and leave it smaller
/// than the largest was. `closest` also asks for the least difference between those two.
pub fn balanced(nodes: usize, count: usize, closest: bool) -> Result<Vec<Vec<usize>>> {
    let mut all = factorings(nodes, count, true)?;
    let extremes = |dims: &[usize]| (*dims.first().unwrap_or(&1), *dims.last().unwrap_or(&1));
    let factors = divisors(nodes);
    all.retain(|dims| {
        let (most, least) = extremes(dims);
        !factors[1..].iter().any(|factor| most % factor == 0 && least * factor < most)
    });
    let spread = |dims: &Vec<usize>| extremes(dims).0 - extremes(dims).1;
    let least = all.iter().map(spread).min();
    all.retain(|dims| !closest || Some(spread(dims)) == least);
    Ok(all)
}

/// In rising order.
fn divisors(number: usize) -> Vec<usize> {
    let small = (1..=number.isqrt()).filter(|divisor| number.is_multiple_of(*divisor));
    let mut all: Vec<usize> = small.flat_map(|divisor| [divisor, number / divisor]).collect();
    all.sort_unstable();
    all.dedup();
    all
}

fn factorings(nodes: usize, count: usize, falling: bool) -> Result<Vec<Vec<usize>>> {
    const MOST_DIMENSIONS: usize = 64;
    const MOST_WAYS: usize = 20_000;
    if !(1..=i32::MAX as usize).contains(&nodes) || count > MOST_DIMENSIONS {
        refuse!("a grid has 1 to 2^31 - 1 processes, and {MOST_DIMENSIONS} dimensions at most");
    }
    let factors = divisors(nodes);
    // The dimensions so far, and the product of those to come.
    let mut ways = vec![(Vec::new(), nodes)];
    for later in (0..count as u32).rev() {
        let mut longer = Vec::new();
        for (dims, rest) in ways {
            let fits = |&&factor: &&usize| {
                let in_order = dims.last().is_none_or(|last| factor <= *last)
                    && factor.saturating_pow(later + 1) >= rest;
                rest % factor == 0 && (later > 0 || factor == rest) && (in_order || !falling)
            };
            let next = factors.iter().filter(fits);
            longer.extend(next.map(|factor| ([&dims[..], &[*factor]].concat(), rest / factor)));
            if longer.len() > MOST_WAYS {
                refuse!(
                    "{nodes} has too many ways to factor into {count}; the limit is {MOST_WAYS}"
                );
            }
        }
        ways = longer;
    }
    Ok(ways.into_iter().filter(|(_, rest)| *rest == 1).map(|(dims, _)| dims).collect())
}
