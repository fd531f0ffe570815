//! The bounds of `expect` on MPI_T variables.

use super::code::{Expr, c};
use super::rank::Writer;
use super::text;
use crate::calls::Needs;
use crate::model::Number;
use crate::plan::{Arg, Bindable, Mark, Op};
use crate::problem::Result;
use crate::spec::{Expectation, Origin, Probe, Watch};

#[derive(Default)]
pub struct Counters {
    has_begun: bool,
    /// The objects of `bind` that this rank has, each with its number of peers if it has any.
    objects: Vec<(usize, Option<usize>)>,
}

/// The alternatives of an expectation's counter that have a plain C form.
fn probes<'a>(watch: &'a Watch, expectation: &Expectation) -> impl Iterator<Item = &'a Probe> {
    let all = watch.counters[expectation.counter].alternatives.iter().map(|at| &watch.probes[*at]);
    all.filter(|probe| probe.source.origin == Origin::MpiT && !probe.source.name.contains('{'))
}

/// Why the program leaves an expectation out, if it does.
pub fn obstacle(watch: &Watch, expectation: &Expectation) -> Option<&'static str> {
    let Expectation { bounds, manner, grade, others, element, .. } = expectation;
    [
        (probes(watch, expectation).next().is_none(), "only MPI_T variables can be read there"),
        (grade.is_some(), "it is graded over many cases"),
        (manner.each, "it bounds each match of a pattern"),
        (!others.is_empty(), "it reads other ranks' counters"),
        (bounds.user_of(*element).is_some(), "it depends on `i`"),
    ]
    .into_iter()
    .find_map(|(applies, why)| applies.then_some(why))
}

impl Writer<'_, '_> {
    pub fn mark(&mut self, op: &Op, mark: Mark) -> Result<()> {
        let case = self.all.case.clone();
        let (watch, needs) = (&case.phase().watch, case.phase().traits.needs);
        let kept: Vec<_> =
            watch.expectations.iter().filter(|it| obstacle(watch, it).is_none()).collect();
        let is_there = |writer: &Self, object: Option<usize>| {
            object.is_none_or(|index| writer.counters.objects.iter().any(|it| it.0 == index))
        };
        if let Mark::Bind(index, kind) = mark {
            let peers = if let Bindable::Comm(peers) = kind { Some(peers) } else { None };
            self.counters.objects.push((index, peers));
        }
        let has_begun = self.counters.has_begun || mark == Mark::Begin;
        self.counters.has_begun = has_begun;
        for (slot, expectation) in kept.iter().enumerate() {
            let handle = match (mark, expectation.manner.object, &op.args[..]) {
                (Mark::Begin, None, _) => "MPI_COMM_WORLD".into(),
                (Mark::Bind(index, _), Some(own), [Arg::Word(word)]) if index == own => {
                    self.word(word)
                }
                _ => continue,
            };
            self.open(slot, watch, expectation, &handle);
        }
        if mark == Mark::Begin && !kept.is_empty() {
            self.line(c!("OK(PMPI_Barrier(MPI_COMM_WORLD))"));
        }
        for (slot, expectation) in kept.iter().enumerate() {
            let object = expectation.manner.object;
            match mark {
                _ if !is_there(self, object) => {}
                Mark::Bind(index, _) if !has_begun || object != Some(index) => {}
                Mark::Begin | Mark::Bind(..) => self.line(c!("read_first(&counter[$])", slot)),
                Mark::Free(index) if object != Some(index) => {}
                Mark::End if needs.has(Needs::FINALIZE) => {}
                Mark::Free(_) | Mark::Read | Mark::End => {
                    self.line(c!("read_second(&counter[$], $)", slot, mark == Mark::End));
                }
            }
        }
        for (slot, expectation) in kept.iter().enumerate() {
            if mark == Mark::End && is_there(self, expectation.manner.object) {
                self.bound(slot, expectation)?;
            }
        }
        Ok(())
    }

    fn open(&mut self, slot: usize, watch: &Watch, expectation: &Expectation, handle: &Expr) {
        self.all.shared.reserve("counter", "struct counter", slot);
        let name = text::string(&watch.counters[expectation.counter].name);
        self.line(c!("counter[$] = (struct counter){$, $}", slot, name, expectation.manner.change));
        for Probe { source, .. } in probes(watch, expectation) {
            let class = source.class.map_or("-1".to_owned(), |class| {
                format!("MPI_T_PVAR_CLASS_{}", class.to_uppercase())
            });
            let (name, scale) =
                (text::string(&source.name), text::number(Number::Float(source.scale)));
            self.line(c!("WATCH(&counter[$], $, $, $, $)", slot, name, class, scale, handle));
        }
    }

    fn bound(&mut self, slot: usize, expectation: &Expectation) -> Result<()> {
        let Expectation { bounds, peer, manner, .. } = expectation;
        let mut objects = self.counters.objects.iter();
        let own = objects.find(|it| Some(it.0) == manner.object).and_then(|it| it.1);
        let peers = bounds.user_of(*peer).map(|_| own.unwrap_or(self.all.case.size));
        let values = &mut self.all.case.phase_values(Some(self.rank))?;
        self.each("peer", peers.unwrap_or(1), |writer, index| {
            values[*peer] = index.into();
            if bounds.applies(values)? {
                let [least, most] = bounds.interval(values)?.map(super::data::real);
                let index = peers.map_or("EVERY".into(), |_| Expr::from(index));
                writer.line(c!("bound(&counter[$], $, $, $)", slot, index, least, most));
            }
            Ok(())
        })
    }
}
