//! The accesses of one origin to one target, in the form in which they are kept and sent.

use std::mem::replace;
use std::rc::{Rc, Weak};

use serde::{Deserialize, Serialize};

use super::journal::Issued;
use super::part::Listing;
use super::spool::{Chunk, Cursor, Reel, Spool};
use crate::diagnostic::Span;
use crate::model::Run;
use crate::model::order::Moment;
use crate::model::window::{Access, Action, Bytes, Deed, Lock, Time};
use crate::plan::{Route, WindowAccess};
use crate::problem::Result;

/// How many sites a log remembers.
const SITES: usize = 8;

/// What an origin saw of an access.
#[derive(Default)]
pub struct Seen<'a> {
    /// The streams of the origin buffer and of the compare buffer.
    pub operand: &'a [u8],
    pub fetched: &'a [u8],
    pub clock: u64,
}

/// What is the same each time that a loop makes an access.
#[derive(Serialize, Deserialize)]
struct Site {
    window: u64,
    span: Span,
    /// The runs start here, in units that only the target knows.
    disp: i64,
    is_direct: bool,
    action: Action,
    runs: Rc<[Run]>,
}

/// A time of the origin's: its ticks and its serial number.
type When = (usize, u64);

/// What a site's accesses mostly share in a loop. It is written only when it changes.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Habit {
    /// From that of the access before, which may be later.
    issued: (isize, i64),
    /// From `issued`. `None` leaves it to the next `Flush`.
    completed: Option<When>,
    /// With its epoch counted back from `issued`.
    lock: Option<Lock>,
    /// The bytes of the operand, and of what was fetched.
    lengths: (usize, usize),
}

#[derive(Serialize, Deserialize)]
enum Record {
    Site(u8, Site),
    /// Of the further accesses with this site's number.
    Habit(u8, Habit),
    /// With its clock, from that of the access before. Its operand and what it fetched follow it.
    Access(u8, i64),
    Flush(u64, When),
}

/// What the records so far have said, on which the next one builds.
#[derive(Default)]
struct Past {
    habits: [Habit; SITES],
    issued: When,
    clock: u64,
}

#[derive(Default)]
pub struct Log {
    pub reel: Reel,
    sites: [Weak<WindowAccess>; SITES],
    sites_written: usize,
    past: Past,
}

impl Log {
    #[inline]
    pub fn access(&mut self, finished: &Issued, seen: Seen, spool: &mut Spool) {
        let &Issued { issued: Time { moment, serial }, completed, lock, .. } = finished;
        let known =
            self.sites.iter().position(|site| site.as_ptr() == Rc::as_ptr(&finished.access));
        let site = known.unwrap_or_else(|| self.site(finished, spool));
        let operand = if finished.access.action.writes() { seen.operand } else { &[] };
        let before = replace(&mut self.past.issued, (moment.ticks, serial));
        let habit = Habit {
            issued: (moment.ticks.wrapping_sub(before.0) as _, serial.wrapping_sub(before.1) as _),
            completed: completed.map(|at| (at.moment.ticks - moment.ticks, at.serial - serial)),
            lock: lock.map(|lock| Lock { epoch: serial - lock.epoch, ..lock }),
            lengths: (operand.len(), seen.fetched.len()),
        };
        if replace(&mut self.past.habits[site], habit) != habit {
            self.reel.push(&Record::Habit(site as u8, habit), spool);
        }
        let clock = seen.clock.wrapping_sub(replace(&mut self.past.clock, seen.clock)) as i64;
        self.reel.push_with(&Record::Access(site as u8, clock), [operand, seen.fetched], spool);
    }

    fn site(&mut self, Issued { window, span, access, .. }: &Issued, spool: &mut Spool) -> usize {
        let (slot, mut runs) = (self.sites_written % SITES, Vec::new());
        access.block.for_each_run(|run, _| runs.push(run));
        let site = Site {
            window: *window,
            span: span.clone(),
            disp: access.disp,
            is_direct: matches!(access.route, Route::Memory(..)),
            action: access.action,
            runs: runs.into(),
        };
        self.reel.push(&Record::Site(slot as u8, site), spool);
        self.sites[slot] = Rc::downgrade(access);
        self.sites_written += 1;
        slot
    }

    /// The accesses to the window that were only complete at the origin are now complete.
    pub fn flush(&mut self, window: u64, now: Time, spool: &mut Spool) {
        self.reel.push(&Record::Flush(window, (now.moment.ticks, now.serial)), spool);
    }
}

/// A record as its target reads it. Windows count in its parts.
pub enum Told {
    Access { deed: Deed, span: Span, is_direct: bool, awaits_flush: bool },
    Flush { window: usize, at: Time },
}

pub struct Reader<'a> {
    cursor: Cursor<'a>,
    origin: usize,
    /// Looks a window up among the target's.
    find: Box<dyn FnMut(u64) -> Result<Option<Listing>> + 'a>,
    /// With their parts, and their runs in bytes from the start of those.
    sites: [Option<(usize, Site)>; SITES],
    past: Past,
}

impl<'a> Reader<'a> {
    pub fn new(
        spool: &'a Spool,
        chunks: &'a [Chunk],
        origin: usize,
        find: impl FnMut(u64) -> Result<Option<Listing>> + 'a,
    ) -> Self {
        Self {
            cursor: Cursor::new(spool, chunks),
            origin,
            find: Box::new(find),
            sites: Default::default(),
            past: Past::default(),
        }
    }

    /// Leaves out what concerns a window that the target has not made, as in a halted simulation.
    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<Told>> {
        let rank = self.origin;
        let time = |(ticks, serial)| Time { moment: Moment { rank, ticks }, serial };
        while let Some(record) = self.cursor.take()? {
            match record {
                Record::Site(slot, mut site) => {
                    self.sites[usize::from(slot)] =
                        (self.find)(site.window)?.map(|Listing { index, disp_unit }| {
                            let start = site.disp.saturating_mul(disp_unit).min(1 << 60);
                            Rc::make_mut(&mut site.runs)
                                .iter_mut()
                                .for_each(|run| run.displacement += start);
                            (index, site)
                        });
                }
                Record::Flush(window, at) => {
                    let Some(Listing { index: window, .. }) = (self.find)(window)? else {
                        continue;
                    };
                    return Ok(Some(Told::Flush { window, at: time(at) }));
                }
                Record::Habit(site, habit) => self.past.habits[usize::from(site)] = habit,
                Record::Access(site, clock) => {
                    let (past, site) = (&mut self.past, usize::from(site));
                    let Habit { issued: (ticks, serials), completed, lock, lengths } =
                        past.habits[site];
                    let (operand, fetched) =
                        self.cursor.take_bytes(lengths.0 + lengths.1)?.split_at(lengths.0);
                    let issued = (
                        past.issued.0.wrapping_add_signed(ticks),
                        past.issued.1.wrapping_add_signed(serials),
                    );
                    (past.issued, past.clock) = (issued, past.clock.wrapping_add_signed(clock));
                    let Some((window, site)) = &self.sites[site] else { continue };
                    let (ticks, serials) = completed.unwrap_or_default();
                    let access = Access {
                        step: 0,
                        action: site.action,
                        runs: site.runs.clone(),
                        operand: Bytes::from_slice(operand),
                        fetched: Bytes::from_slice(fetched),
                        issued: time(issued),
                        completed: time((issued.0 + ticks, issued.1 + serials)),
                        lock: lock.map(|lock| Lock { epoch: issued.1 - lock.epoch, ..lock }),
                    };
                    return Ok(Some(Told::Access {
                        deed: Deed { window: *window, clock: past.clock, access },
                        span: site.span.clone(),
                        is_direct: site.is_direct,
                        awaits_flush: completed.is_none(),
                    }));
                }
            }
        }
        Ok(None)
    }

    #[inline]
    pub fn read_deed(&mut self) -> Result<Option<Deed>> {
        while let Some(told) = self.read()? {
            if let Told::Access { deed, .. } = told {
                return Ok(Some(deed));
            }
        }
        Ok(None)
    }
}
