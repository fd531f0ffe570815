//! The accesses of one origin to one target, in the form in which they are kept and sent.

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

/// Differences take fewer bytes than what they stand for.
#[derive(Serialize, Deserialize)]
enum Record<'a> {
    Site(usize, Site),
    Access {
        site: usize,
        issued: When,
        /// From `issued`. `None` leaves it to the next `Flush`.
        completed: Option<When>,
        /// With its epoch counted back from `issued`.
        lock: Option<Lock>,
        /// From that of the access before.
        clock: i64,
        #[serde(with = "serde_bytes")]
        operand: &'a [u8],
        #[serde(with = "serde_bytes")]
        fetched: &'a [u8],
    },
    Flush(u64, When),
}

#[derive(Default)]
pub struct Log {
    pub reel: Reel,
    sites: [Weak<WindowAccess>; SITES],
    sites_written: usize,
    clock: u64,
}

impl Log {
    #[inline]
    pub fn access(&mut self, finished: &Issued, seen: Seen, spool: &mut Spool) {
        let &Issued { issued, completed, lock, .. } = finished;
        let known =
            self.sites.iter().position(|site| site.as_ptr() == Rc::as_ptr(&finished.access));
        let record = Record::Access {
            site: known.unwrap_or_else(|| self.site(finished, spool)),
            issued: (issued.moment.ticks, issued.serial),
            completed: completed
                .map(|at| (at.moment.ticks - issued.moment.ticks, at.serial - issued.serial)),
            lock: lock.map(|lock| Lock { epoch: issued.serial - lock.epoch, ..lock }),
            clock: seen.clock.wrapping_sub(std::mem::replace(&mut self.clock, seen.clock)) as i64,
            operand: if finished.access.action.writes() { seen.operand } else { &[] },
            fetched: seen.fetched,
        };
        self.reel.push(&record, spool);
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
        self.reel.push(&Record::Site(slot, site), spool);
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
    clock: u64,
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
            clock: 0,
        }
    }

    /// Leaves out what concerns a window that the target has not made, as in a halted simulation.
    #[inline]
    pub fn read(&mut self) -> Result<Option<Told>> {
        let rank = self.origin;
        let time = |(ticks, serial)| Time { moment: Moment { rank, ticks }, serial };
        while let Some(record) = self.cursor.take()? {
            match record {
                Record::Site(slot, mut site) => {
                    self.sites[slot] =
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
                Record::Access { site, issued, completed, lock, clock, operand, fetched } => {
                    self.clock = self.clock.wrapping_add_signed(clock);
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
                        deed: Deed { window: *window, clock: self.clock, access },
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
