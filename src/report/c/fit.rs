//! Finds a short C expression of the rank and the loop variables that has given values.

use rustc_hash::{FxHashMap, FxHashSet};

use super::text::integer;

/// The rank, then the variable of each loop around a statement.
pub type Point = [i64];

/// Values at points, with only the variables that they depend on.
pub struct Samples {
    pub names: Vec<String>,
    pub values: Vec<(Vec<i64>, i128)>,
}

/// A piece of C, and its value at a point.
type Term<T> = (String, Box<dyn Fn(&Point) -> T>);

impl Samples {
    pub fn new(names: &[String], values: &[(&Point, i128)]) -> Self {
        let project = |kept: &[usize]| {
            let (mut seen, mut distinct) = (FxHashMap::default(), Vec::new());
            for (point, value) in values {
                let part: Vec<i64> = kept.iter().map(|axis| point[*axis]).collect();
                match seen.insert(part.clone(), *value) {
                    None => distinct.push((part, *value)),
                    Some(other) if other != *value => return None,
                    Some(_) => {}
                }
            }
            Some(distinct)
        };
        let mut kept: Vec<usize> = (0..names.len()).collect();
        for axis in 0..names.len() {
            let fewer: Vec<usize> = kept.iter().copied().filter(|other| *other != axis).collect();
            if project(&fewer).is_some() {
                kept = fewer;
            }
        }
        let values = project(&kept).expect("a statement runs once at each point");
        Self { names: kept.iter().map(|axis| names[*axis].clone()).collect(), values }
    }

    /// The least and the greatest value of a variable.
    pub fn range(&self, axis: usize) -> (i64, i64) {
        let all = || self.values.iter().map(|(point, _)| point[axis]);
        (all().min().unwrap_or(0), all().max().unwrap_or(0))
    }

    pub fn number(&self, size: usize) -> Option<String> {
        let fits_int = |(_, value): &(_, i128)| value.abs() < 1 << 30;
        if !self.values.iter().all(fits_int) {
            return None;
        }
        self.linear().or_else(|| self.cyclic(size)).or_else(|| self.scaled_term())
    }

    fn holds(&self, formula: impl Fn(&Point) -> i128) -> bool {
        self.values.iter().all(|(point, value)| formula(point) == *value)
    }

    fn linear(&self) -> Option<String> {
        let at: FxHashMap<&Point, i128> = self.values.iter().map(|(p, v)| (&p[..], *v)).collect();
        let slope = |axis: usize| {
            self.values.iter().find_map(|(point, value)| {
                (1..=4).find_map(|distance| {
                    let mut next = point.clone();
                    next[axis] += distance;
                    Some((at.get(&next[..])? - value) / i128::from(distance))
                })
            })
        };
        let slopes: Vec<i128> = (0..self.names.len()).map(slope).collect::<Option<_>>()?;
        let constant = self.values[0].1 - dot(&slopes, &self.values[0].0);
        self.holds(|point| constant + dot(&slopes, point))
            .then(|| sum(&slopes, &self.names, constant))
    }

    /// A sum of variables modulo a number: the neighbour in a ring.
    fn cyclic(&self, size: usize) -> Option<String> {
        let axes = u32::try_from(self.names.len()).ok().filter(|axes| *axes <= 3)?;
        let above = self.values.iter().map(|(_, value)| value + 1).max()?.max(1);
        let choices = (0..1 << axes).flat_map(|signs| [(signs, size as i128), (signs, above)]);
        choices.into_iter().find_map(|(signs, modulus): (u32, i128)| {
            let slopes: Vec<i128> = (0..axes).map(|k| 1 - 2 * i128::from(signs >> k & 1)).collect();
            let shift = (self.values[0].1 - dot(&slopes, &self.values[0].0)).rem_euclid(modulus);
            self.holds(|point| (shift + dot(&slopes, point)).rem_euclid(modulus)).then(|| {
                // C's remainder of a negative number is negative.
                let sums = self.values.iter().map(|(point, _)| shift + dot(&slopes, point));
                let lift = -sums.min().unwrap_or(0).min(0).div_euclid(modulus) * modulus;
                let inner = super::text::operand(&sum(&slopes, &self.names, shift + lift));
                format!("{inner} % {modulus}")
            })
        })
    }

    fn scaled_term(&self) -> Option<String> {
        let mut terms: Vec<Term<i128>> = Vec::new();
        match &self.names[..] {
            [x] if self.range(0).0 >= 0 => {
                terms.push((format!("({x} ^ 1)"), Box::new(|p| (p[0] ^ 1).into())));
                terms.push((format!("{x} * {x}"), Box::new(|p| i128::from(p[0]).pow(2))));
                if self.range(0).1 < 30 {
                    terms.push((format!("(1 << {x})"), Box::new(|p| 1 << p[0])));
                }
                for by in 2..=self.range(0).1.min(128) {
                    terms.push((format!("({x} % {by})"), Box::new(move |p| (p[0] % by).into())));
                    terms.push((format!("({x} / {by})"), Box::new(move |p| (p[0] / by).into())));
                }
            }
            [x, y] => {
                terms.push((format!("({x} ^ {y})"), Box::new(|p| (p[0] ^ p[1]).into())));
                let product = |p: &Point| i128::from(p[0]) * i128::from(p[1]);
                terms.push((format!("{x} * {y}"), Box::new(product)));
            }
            _ => {}
        }
        let (origin, base) = &self.values[0];
        terms.into_iter().find_map(|(text, term)| {
            let (other, value) = self.values.iter().find(|(p, _)| term(p) != term(origin))?;
            let slope = (value - base) / (term(other) - term(origin));
            let constant = base - slope * term(origin);
            self.holds(|p| constant + slope * term(p)).then(|| sum(&[slope], &[text], constant))
        })
    }

    /// A condition that holds just where the value is not 0.
    pub fn condition(&self) -> Option<String> {
        let all = self.conjunction(true).map(|atoms| atoms.join(" && "));
        let any = self.conjunction(false).map(|atoms| atoms.join(" || "));
        all.into_iter().chain(any).min_by_key(String::len)
    }

    /// Comparisons that together single out the points with this truth; for `false`, negated.
    fn conjunction(&self, truth: bool) -> Option<Vec<String>> {
        const MOST: usize = 3;
        let (inside, mut outside): (Vec<_>, Vec<_>) =
            self.values.iter().partition(|(_, value)| (*value != 0) == truth);
        let mut atoms = self.atoms(&inside, &outside, truth);
        atoms.retain(|(_, holds)| inside.iter().all(|(point, _)| holds(point)));
        let mut chosen = Vec::new();
        while !outside.is_empty() && chosen.len() < MOST {
            let left = |atom: &&Term<bool>| outside.iter().filter(|(p, _)| atom.1(p)).count();
            let (text, holds) = atoms.iter().min_by_key(left)?;
            outside.retain(|(point, _)| holds(point));
            chosen.push(text.clone());
        }
        outside.is_empty().then_some(chosen)
    }

    fn atoms(
        &self,
        inside: &[&(Vec<i64>, i128)],
        outside: &[&(Vec<i64>, i128)],
        truth: bool,
    ) -> Vec<Term<bool>> {
        type Relation = (&'static str, &'static str, fn(i64, i64) -> bool);
        const RELATIONS: [Relation; 4] = [
            ("==", "!=", |a, b| a == b),
            ("!=", "==", |a, b| a != b),
            ("<=", ">", |a, b| a <= b),
            (">=", "<", |a, b| a >= b),
        ];
        let mut atoms: Vec<Term<bool>> = Vec::new();
        for (yes, no, holds) in RELATIONS {
            let sign = if truth { yes } else { no };
            for (x, name) in self.names.iter().enumerate() {
                let within = || inside.iter().map(|(point, _)| point[x]);
                let others = outside.iter().take(8).map(|(point, _)| point[x]);
                let mut seen = FxHashSet::default();
                let bounds = within().min().into_iter().chain(within().max()).chain(others);
                for to in bounds.filter(|bound| seen.insert(*bound)) {
                    atoms.push((format!("{name} {sign} {to}"), Box::new(move |p| holds(p[x], to))));
                }
                for (y, other) in self.names.iter().enumerate().skip(x + 1) {
                    let text = format!("{name} {sign} {other}");
                    atoms.push((text, Box::new(move |p| holds(p[x], p[y]))));
                    let sums = || inside.iter().map(|(point, _)| point[x] + point[y]);
                    for to in sums().min().into_iter().chain(sums().max()) {
                        let text = format!("{name} + {other} {sign} {to}");
                        atoms.push((text, Box::new(move |p| holds(p[x] + p[y], to))));
                    }
                }
            }
        }
        for (yes, no, holds) in &RELATIONS[..2] {
            let (sign, holds) = (if truth { yes } else { no }, *holds);
            for (x, name) in self.names.iter().enumerate() {
                for (by, rest) in (2..=4).flat_map(|by| (0..by).map(move |rest| (by, rest))) {
                    let text = format!("{name} % {by} {sign} {rest}");
                    atoms.push((text, Box::new(move |p| holds(p[x] % by, rest))));
                }
            }
        }
        atoms
    }
}

fn dot(slopes: &[i128], point: &Point) -> i128 {
    slopes.iter().zip(point).map(|(slope, x)| slope * i128::from(*x)).sum()
}

/// With what is added before what is taken away: `3 - rank`.
fn sum(slopes: &[i128], names: &[String], constant: i128) -> String {
    let product = |(slope, name): (&i128, &String)| match slope.abs() {
        1 => (*slope, name.clone()),
        factor => (*slope, format!("{factor} * {name}")),
    };
    let mut terms: Vec<_> = slopes.iter().zip(names).map(product).collect();
    terms.push((constant, integer(constant.abs())));
    terms.retain(|(slope, _)| *slope != 0);
    terms.sort_by_key(|(slope, _)| *slope < 0);
    let signed = |(at, (slope, text)): (usize, &(i128, String))| match (at, *slope < 0) {
        (0, false) => text.clone(),
        (0, true) => format!("-{text}"),
        (_, false) => format!(" + {text}"),
        (_, true) => format!(" - {text}"),
    };
    terms.iter().enumerate().map(signed).collect()
}
