//! After a case: what each rank tells each target, and the target's verdict on its windows.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::history::History;
use super::log::Reader;
use super::part::{Listing, Parts};
use super::spool::{Chunk, Cursor};
use super::{Windows, time_of_day};
use crate::judge::{Failure, RankOutcome};
use crate::model::order::{Order, Tick, Timeline};
use crate::model::window::{
    Access, Deed, Record, Snag, Testimony, Verdict, Wrong, has_scouted_witness, refutation,
    verdict, witness,
};
use crate::problem::Result;

const PARCEL_BYTES: usize = 256 << 10;
/// Logs of no more bytes go straight to the full judge, which also finds what is erroneous.
const SHORT: usize = 64 << 10;

/// A part of what one rank has to tell another.
#[derive(Default, Serialize, Deserialize)]
pub struct Parcel {
    ticks: Vec<ByteBuf>,
    accesses: Vec<ByteBuf>,
    amendments: Vec<(usize, Tick)>,
    pub is_last: bool,
}

#[derive(Default)]
struct Account {
    ticks: Vec<Chunk>,
    accesses: Vec<Chunk>,
    amendments: Vec<(usize, Tick)>,
}

pub struct Hearing {
    windows: Windows,
    amendments: Vec<(usize, Tick)>,
    /// By rank in the world, what it has told this one.
    accounts: Vec<Account>,
}

impl Hearing {
    pub fn new(mut windows: Windows, mut timeline: Timeline, ranks: usize) -> Self {
        // A window that the library had to refuse ends as it began.
        for (window, image) in std::mem::take(&mut windows.images) {
            windows.shelve(window, &image, image.initial.clone(), 0);
        }
        windows.clocks.resize(timeline.ticks.len(), time_of_day());
        windows.log_ticks(&mut timeline, windows.clocks.len());
        windows.ticks.seal(&mut windows.journal.spool);
        windows.journal.seal();
        timeline.amendments.sort_by_key(|amendment| amendment.0);
        let accounts = (0..ranks).map(|_| Account::default()).collect();
        Self { windows, amendments: timeline.amendments, accounts }
    }

    /// The next parcel for a target. `sent` counts the chunks that it has had, from 0.
    pub fn parcel(&mut self, target: usize, sent: &mut usize) -> Result<Parcel> {
        let (journal, ticks) = (&self.windows.journal, &self.windows.ticks.chunks);
        let accesses = journal.logs.get(&target).map_or(&[][..], |log| &log.reel.chunks);
        let (mut parcel, mut bytes) = (Parcel::default(), 0);
        while bytes < PARCEL_BYTES {
            let (chunk, into) = match sent.checked_sub(ticks.len()) {
                None => (&ticks[*sent], &mut parcel.ticks),
                Some(index) if index < accesses.len() => (&accesses[index], &mut parcel.accesses),
                Some(_) => {
                    // What the others tell this rank can have its memory.
                    self.windows.journal.logs.remove(&target);
                    return Ok(Parcel {
                        amendments: self.amendments.clone(),
                        is_last: true,
                        ..parcel
                    });
                }
            };
            into.push(ByteBuf::from(journal.spool.read(chunk)?));
            (bytes, *sent) = (bytes + chunk.len(), *sent + 1);
        }
        Ok(parcel)
    }

    pub fn accept(&mut self, from: usize, parcel: Parcel) {
        let (account, spool) = (&mut self.accounts[from], &mut self.windows.journal.spool);
        account.ticks.extend(parcel.ticks.into_iter().map(|bytes| spool.keep(bytes.into_vec())));
        account
            .accesses
            .extend(parcel.accesses.into_iter().map(|bytes| spool.keep(bytes.into_vec())));
        account.amendments.extend(parcel.amendments);
    }

    /// Judges this rank's windows, once every rank has told it all. `is_valid` says whether the
    /// checker can prove the case free of erroneous accesses.
    pub fn judge(&self, outcome: &mut RankOutcome, is_valid: impl FnOnce() -> bool) -> Result<()> {
        let chunks = self.accounts.iter().flat_map(|it| it.ticks.iter().chain(&it.accesses));
        let bytes = chunks.map(Chunk::len).sum::<usize>() + self.windows.archive.further_bytes;
        if bytes > SHORT {
            let (archive, spool) = (&self.windows.archive, &self.windows.journal.spool);
            let mut closed = archive.reader(spool);
            let load = &mut |index| closed(index)?.exposure(spool);
            let Some(snag) = witness(self.testimonies(), archive.len(), load)? else {
                return Ok(());
            };
            if let Some(failure) = self.refute(snag)?.filter(|_| is_valid()) {
                outcome.failure.get_or_insert(failure);
                return Ok(());
            }
            if has_scouted_witness(|| self.testimonies(), archive.len(), load)? {
                return Ok(());
            }
        }
        self.judge_in_full(outcome)
    }

    fn ticks(&self, rank: usize) -> impl Iterator<Item = Result<(Tick, u64)>> {
        let account = &self.accounts[rank];
        let mut cursor = Cursor::new(&self.windows.journal.spool, &account.ticks);
        let mut amendments = account.amendments.iter().peekable();
        (0..).map_while(move |place| {
            let amended = amendments.next_if(|amendment| amendment.0 == place);
            let amend = |(tick, clock)| (amended.map_or(tick, |amendment| amendment.1), clock);
            Some(cursor.take().transpose()?.map(amend))
        })
    }

    fn reader<'a>(
        &'a self,
        origin: usize,
        find: impl FnMut(u64) -> Result<Option<Listing>> + 'a,
    ) -> Reader<'a> {
        Reader::new(&self.windows.journal.spool, &self.accounts[origin].accesses, origin, find)
    }

    fn testimonies(&self) -> Vec<Testimony<'_>> {
        let (archive, spool) = (&self.windows.archive, &self.windows.journal.spool);
        let testimony = |rank| {
            let mut reader = self.reader(rank, archive.finder(spool));
            let deeds = Box::new(std::iter::from_fn(move || reader.read_deed().transpose()));
            Testimony { deeds, ticks: Box::new(self.ticks(rank)) }
        };
        (0..self.accounts.len()).map(testimony).collect()
    }

    fn refute(&self, snag: Snag) -> Result<Option<Failure>> {
        let (archive, spool) = (&self.windows.archive, &self.windows.journal.spool);
        let closed = archive.reader(spool)(snag.window)?;
        let (part, exposure) = (&closed.part, closed.exposure(spool)?);
        let mut record = OneWindow { hearing: self, history: History::new(part) };
        let wrong = refutation(&mut record, part.basic, &exposure, snag.clock)?;
        Ok(wrong.map(|wrong| failure(wrong, &record.history)))
    }

    fn judge_in_full(&self, outcome: &mut RankOutcome) -> Result<()> {
        let ranks = 0..self.accounts.len();
        let timeline = |rank| self.ticks(rank).map(|timed| Ok(timed?.0)).collect();
        let order = Order::new(&ranks.clone().map(timeline).collect::<Result<Vec<_>>>()?);
        let (archive, spool) = (&self.windows.archive, &self.windows.journal.spool);
        let (mut closed, mut parts) = (archive.reader(spool), Parts::default());
        for index in 0..archive.len() {
            parts.add(closed(index)?.part);
        }
        let mut histories = History::of_each(&parts);
        for origin in ranks {
            let log = self.reader(origin, |window| Ok(parts.find(window)));
            History::add(&mut histories, log, |_| true)?;
        }
        for (index, history) in histories.into_iter().enumerate() {
            history.verify(&order)?;
            let (part, exposure) = (history.part, closed(index)?.exposure(spool)?);
            match verdict(part.basic, &exposure.initial, &exposure.last, &history.accesses, &order)
            {
                Verdict::Explained => {}
                Verdict::Undecided(why) => _ = outcome.skip.get_or_insert(why.to_owned()),
                Verdict::Wrong(wrong) => {
                    _ = outcome.failure.get_or_insert(failure(wrong, &history))
                }
            }
        }
        Ok(())
    }
}

fn failure(Wrong { by, step, message }: Wrong, history: &History) -> Failure {
    let whose = match by {
        Some(origin) => format!("its window as rank {origin} read it"),
        None => "its window at the end".to_owned(),
    };
    let span = step.map_or(&history.part.span, |step| &history.spans[step as usize]).clone();
    Failure { span, text: format!("{whose}, {message}") }
}

struct OneWindow<'a> {
    hearing: &'a Hearing,
    /// It has the steps of the accesses that were sifted last.
    history: History<'a>,
}

impl Record for OneWindow<'_> {
    fn ranks(&self) -> usize {
        self.hearing.accounts.len()
    }

    fn ticks(&self, rank: usize) -> impl Iterator<Item = Result<(Tick, u64)>> {
        self.hearing.ticks(rank)
    }

    fn sift(&mut self, mut keeps: impl FnMut(&Deed) -> bool) -> Result<Vec<Access>> {
        let part = self.history.part;
        let listing = Listing { index: 0, disp_unit: part.disp_unit };
        self.history = History::new(part);
        for origin in 0..self.ranks() {
            let log = self.hearing.reader(origin, |it| Ok((it == part.window).then_some(listing)));
            History::add(std::slice::from_mut(&mut self.history), log, &mut keeps)?;
        }
        Ok(std::mem::take(&mut self.history.accesses))
    }
}
