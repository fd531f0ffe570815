//! Holds the counters of all ranks against a case's expectations.

use super::RankOutcome;
use super::readings::{Column, Reach, Readings, Unread, by_rank, columns, value_of};
use crate::formula::{Slot, Value};
use crate::plan::Case;
use crate::problem::{Problem, Result};
use crate::report::event::{BoundResult, CaseResult, CounterTable, Finding, Trial, Verdict};
use crate::spec::{Expectation, Origin, Phase};

/// Finds the mistakes in a case's expectations that show without a reading. It looks at no more
/// than `work` pairs of rank and peer for each.
pub fn check_expectations(case: &Case, work: u64) -> Result<()> {
    for expectation in &case.phase().watch.expectations {
        let Expectation { bounds, peer, element, manner, .. } = expectation;
        let uses = |slot: &Slot| bounds.user_of(*slot).is_some();
        if uses(element) || (uses(peer) && manner.object.is_some()) {
            // Only the library knows how many values there are: see `check_reach`.
            continue;
        }
        check_reach(case, expectation, if uses(peer) { case.size } else { 1 }, work)?;
    }
    Ok(())
}

/// The same for one expectation, whose counter has `length` values on every rank.
pub fn check_reach(case: &Case, expectation: &Expectation, length: usize, work: u64) -> Result<()> {
    let ranks = case.size.min((work as usize / length).max(1));
    let lengths = &mut std::iter::repeat_n(length, ranks);
    let mut found = false;
    visit(case, expectation, lengths, &[], |_, _, values| {
        found = true;
        match expectation.others.is_empty() {
            true => expectation.bounds.first_broken(&Value::Int(0), values).map(drop),
            false => Ok(()),
        }
    })?;
    match found || ranks < case.size {
        true => Ok(()),
        false => Err(case.locate(applies_to_nothing(expectation), None)),
    }
}

fn applies_to_nothing(expectation: &Expectation) -> Problem {
    let span = expectation.bounds.condition.as_ref().map_or(&expectation.span, |it| &it.span);
    Problem::new("this expectation applies to no rank or peer, so it would test nothing")
        .at(span)
        .hint("mend `where` or `bind`, or rule out this size with `requires`")
}

/// Calls `look` with each rank and index to which the expectation applies.
fn visit(
    case: &Case,
    expectation: &Expectation,
    lengths: &mut dyn Iterator<Item = usize>,
    others: &[(Slot, Value)],
    mut look: impl FnMut(usize, usize, &mut [Value]) -> Result<()>,
) -> Result<()> {
    for (rank, length) in lengths.enumerate() {
        let mut on_rank = || {
            let values = &mut case.phase_values(Some(rank))?;
            others.iter().for_each(|(slot, value)| values[*slot] = value.clone());
            for index in 0..length {
                values[expectation.peer] = index.into();
                values[expectation.element] = index.into();
                if expectation.bounds.applies(values)? {
                    look(rank, index, values)?;
                }
            }
            Ok(())
        };
        on_rank().map_err(|problem| case.locate(problem, Some(rank)))?;
    }
    Ok(())
}

enum Outcome {
    Held,
    Missed(Finding),
    Unchecked(String),
}

/// Adds the bounds and counters to the verdict on the calls. Graded bounds are left to `Grader`.
pub(super) fn judge(case: &Case, outcomes: &[(usize, RankOutcome)], result: &mut CaseResult) {
    let watch = &case.phase().watch;
    let is_cut_short = outcomes.iter().any(|(_, outcome)| outcome.abandoned);
    if watch.expectations.is_empty() || !result.data_checked || is_cut_short {
        return;
    }
    let ranks: Vec<&Readings> = outcomes.iter().filter_map(|it| it.1.readings.as_ref()).collect();
    let counters = watch.counters.iter().map(|counter| match ranks.len() == case.size {
        true => columns(watch, counter, &ranks),
        false => Err("not every rank's counters could be collected".to_owned()),
    });
    let counters: Vec<_> = counters.collect();
    let is_one_host = ranks.iter().all(|readings| readings.host == ranks[0].host);
    let judge = Judge { case, counters: &counters, is_one_host };
    for (index, expectation) in watch.expectations.iter().enumerate() {
        match &counters[expectation.counter] {
            Err(reason) => {
                let counter = &watch.counters[expectation.counter];
                let name =
                    counter.name.clone() + &watch.suffix(&watch.probes[counter.alternatives[0]]);
                judge.record(index, name, Outcome::Unchecked(reason.clone()), result);
            }
            Ok(columns) => columns.iter().for_each(|column| judge.column(index, column, result)),
        }
    }
    for (index, columns) in counters.iter().enumerate() {
        let is_noisy = watch.expectations.iter().any(|it| it.counter == index && it.noisy);
        result.counters.extend(columns.iter().flatten().filter_map(|it| table(it, is_noisy)));
    }
    if !result.findings.is_empty() {
        (result.verdict, result.reason) = (Verdict::Fail, None);
    }
}

fn table(column: &Column, is_noisy: bool) -> Option<CounterTable> {
    let mut rows = column.rows.clone().ok()?;
    let width = rows.iter().map(Vec::len).max()?;
    rows.iter_mut().for_each(|row| row.resize(width, f64::NAN));
    Some(CounterTable { counter: column.name.clone(), noisy: column.noisy || is_noisy, rows })
}

struct Judge<'a> {
    case: &'a Case,
    counters: &'a [Result<Vec<Column>, String>],
    is_one_host: bool,
}

impl Judge<'_> {
    fn column(&self, index: usize, column: &Column, result: &mut CaseResult) {
        let expectation = &self.case.phase().watch.expectations[index];
        let outcome = self.outcome(expectation, column).unwrap_or_else(|problem| {
            // No grade may excuse it, so it is no mere miss.
            let mistake = self.case.spec.explain(problem.at(&expectation.span));
            result.findings.push(Finding {
                at: mistake.places.first().map(|place| place.0.clone()),
                message: format!("a mistake in the spec: {}", mistake.message),
            });
            Outcome::Unchecked(mistake.message)
        });
        if matches!(outcome, Outcome::Missed(_)) && self.may_lack_bind(expectation) {
            const NOTE: &str =
                "a variable of a communicator is read on `world`, unless `bind` names another";
            result.notes.extend(result.notes.is_empty().then(|| NOTE.to_owned()));
        }
        self.record(index, column.name.clone(), outcome, result);
    }

    fn may_lack_bind(&self, expectation: &Expectation) -> bool {
        let Phase { watch, traits, .. } = self.case.phase();
        let probe = &watch.probes[watch.counters[expectation.counter].alternatives[0]];
        traits.names_comm
            && probe.source.origin == Origin::MpiT
            && probe.manner.object.is_none()
            && expectation.grade.is_none()
    }

    fn record(&self, index: usize, counter: String, outcome: Outcome, result: &mut CaseResult) {
        let expectation = &self.case.phase().watch.expectations[index];
        let (verdict, reason, miss) = match outcome {
            Outcome::Held => (Verdict::Pass, None, None),
            Outcome::Missed(miss) => (Verdict::Fail, Some(miss.message.clone()), Some(miss)),
            Outcome::Unchecked(reason) => (Verdict::Skip, Some(reason), None),
        };
        match (expectation.grade, verdict) {
            (_, Verdict::Skip) if result.verdict == Verdict::Pass => {
                (result.verdict, result.reason) = (Verdict::Skip, reason.clone());
            }
            (_, Verdict::Skip) => {}
            (None, _) => result.findings.extend(miss),
            (Some(_), _) => {
                result.trials.push(Trial { expectation: index, bound: result.bounds.len(), miss });
            }
        }
        let mut values = self.case.phase_values(None).unwrap_or_default();
        let bound = expectation.bounds.describe(&mut values);
        result.bounds.push(BoundResult { counter, bound, verdict, reason });
    }

    fn outcome(&self, expectation: &Expectation, column: &Column) -> Result<Outcome> {
        let missed = |span: &std::ops::Range<usize>, message| {
            Outcome::Missed(Finding { at: Some(self.case.spec.excerpt(span.clone())), message })
        };
        let is_survey = expectation.manner.each && expectation.grade.is_some();
        let rows = match &column.rows {
            Ok(rows) => rows,
            Err(Unread::Unusable(why)) if !is_survey => return Ok(Outcome::Unchecked(why.clone())),
            Err(Unread::Unusable(why) | Unread::Wrong(why)) => {
                return Ok(missed(&expectation.span, why.clone()));
            }
        };
        if column.reach == Reach::Network && self.is_one_host && !is_survey {
            return Ok(Outcome::Unchecked(
                "all ranks share one host, so their messages need not cross a network device; run \
                 on two hosts or more"
                    .to_owned(),
            ));
        }
        let mut others = Vec::new();
        for (slot, counter) in &expectation.others {
            match self.counters[*counter].as_ref().map(|columns| &columns[0].rows) {
                Ok(Ok(rows)) => others.push((*slot, by_rank(rows)?)),
                Ok(Err(Unread::Wrong(why))) => return Ok(missed(&expectation.span, why.clone())),
                Ok(Err(Unread::Unusable(why))) | Err(why) => {
                    return Ok(Outcome::Unchecked(why.clone()));
                }
            }
        }
        let (mut checked, mut wrong, mut first) = (0usize, 0, None);
        let lengths = &mut rows.iter().map(Vec::len);
        visit(self.case, expectation, lengths, &others, |rank, index, values| {
            checked += 1;
            let broken = expectation.bounds.first_broken(&value_of(rows[rank][index]), values)?;
            wrong += usize::from(broken.is_some());
            first = first.take().or(broken.map(|broken| (rank, index, broken)));
            Ok(())
        })?;
        let Some((rank, index, broken)) = first else {
            return match (checked, column.reach) {
                (1.., _) => Ok(Outcome::Held),
                (0, Reach::Process) => Err(applies_to_nothing(expectation)),
                (0, _) => Ok(Outcome::Unchecked(
                    "each rank that `where` names shares its device with a lower rank, for which \
                     the device is counted"
                        .to_owned(),
                )),
            };
        };
        let is_per_peer = expectation.bounds.user_of(expectation.peer).is_some();
        let (place, of) = match rows[rank].len() {
            1 => (String::new(), "ranks"),
            length if is_per_peer || length == self.case.size => {
                (format!(", peer {index}"), "pairs")
            }
            _ => (format!(", element {index}"), "values"),
        };
        let (name, expected, got) = (&column.name, broken.expected, value_of(rows[rank][index]));
        let share = format!("{wrong} of {checked} {of} differ");
        let message =
            format!("rank {rank}{place}, {name}: expected {expected}, got {got} ({share})");
        Ok(missed(&broken.span, message))
    }
}

/// Refuses `peer` on a counter that does not have a value for each peer. `peers` is unknown for an
/// object that is no communicator.
pub fn check_length(
    expectation: &Expectation,
    name: &str,
    length: usize,
    peers: Option<usize>,
) -> Result<()> {
    let fits = peers.map_or(length > 1, |peers| peers == length);
    let Some(user) = expectation.bounds.user_of(expectation.peer).filter(|_| !fits) else {
        return Ok(());
    };
    let (has, hint) = match length {
        1 => ("one value".to_owned(), "leave `peer` out"),
        _ => (format!("{length} values"), "its index is `i`"),
    };
    let message = format!("`{name}` has {has} on a rank, not one for each peer");
    Err(Problem::new(message).at(&user.span).hint(hint))
}
