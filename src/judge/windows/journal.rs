//! One rank's record of its one-sided calls. The checker and the runner keep the same.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::backlog::Backlog;
use super::log::{Log, Seen};
use super::part::{Parts, Period};
use super::spool::Spool;
use crate::diagnostic::Span;
use crate::model::order::{Tick, Timeline};
use crate::model::window::{Lock, Time};
use crate::plan::{OneSided, Reach, Route, Var, Window, WindowAccess, WindowEvent};

/// An access that has not been logged yet.
pub struct Issued {
    pub window: u64,
    pub span: Span,
    pub access: Rc<WindowAccess>,
    /// The caller's number for its buffers.
    pub loan: usize,
    /// In the world.
    target: Option<usize>,
    pub(super) issued: Time,
    /// When it was complete at its target, if it is.
    pub(super) completed: Option<Time>,
    pub(super) lock: Option<Lock>,
}

#[derive(Default)]
pub struct Journal {
    serial: u64,
    pub parts: Parts,
    /// The accesses that are not complete at their origin.
    open: Vec<Issued>,
    /// Those that are, and have not been logged.
    finished: VecDeque<Issued>,
    /// The windows and world ranks to which accesses are logged that are not complete there.
    unflushed: FxHashSet<(u64, usize)>,
    /// By window and target; `None` is `lock_all`.
    locks: FxHashMap<(u64, Option<usize>), Lock>,
    /// By their target's rank in the world.
    pub(super) logs: FxHashMap<usize, Log>,
    pub(super) spool: Spool,
    backlog: Option<Box<Backlog>>,
}

impl Journal {
    /// It is entered before whatever is noted next.
    pub(super) fn put_off(&mut self, backlog: Backlog) {
        self.catch_up();
        self.backlog = Some(backlog.into());
    }

    #[inline]
    fn catch_up(&mut self) {
        if let Some(backlog) = self.backlog.take() {
            backlog.enter_into(self);
        }
    }

    #[inline]
    fn now(&mut self, rank: usize, timeline: &Timeline) -> Time {
        self.serial += 1;
        Time { moment: timeline.now(rank), serial: self.serial }
    }

    /// `loan` is for an access. Afterwards, `log` each access that has finished.
    pub fn note(&mut self, span: &Span, effect: &OneSided, loan: usize, timeline: &mut Timeline) {
        self.catch_up();
        let OneSided { window, event } = effect;
        let rank = window.comm.world_rank();
        let now = self.now(rank, timeline);
        let period = |from| Period { span: span.clone(), from, until: None };
        match event {
            WindowEvent::Fill { .. } => _ = self.parts.of(window),
            WindowEvent::Access(access) => self.issue(span, window, access, loan, now),
            // With `mode_nocheck` the library takes no lock, so it protects nothing.
            &WindowEvent::Lock { target, exclusive, nocheck: false } => {
                self.locks.insert((window.id, target), Lock { epoch: now.serial, exclusive });
            }
            &WindowEvent::Flush { target, reach } => {
                self.complete(effect, now, target, reach != Reach::Origin);
                if reach == Reach::Unlock {
                    self.locks.remove(&(window.id, target));
                }
            }
            WindowEvent::Close => self.complete(effect, now, None, true),
            &WindowEvent::Fence { key, noput } => {
                self.complete(effect, now, None, true);
                self.end_promise(window, now);
                timeline.push(Tick::Signal(key));
                timeline.push(Tick::AwaitAll(key, window.comm.local.len() as u32));
                let after = self.now(rank, timeline);
                self.parts.of(window).unwritten.extend(noput.then(|| period(after)));
            }
            WindowEvent::Post { keys, noput } => {
                self.parts.of(window).unwritten.extend(noput.then(|| period(now)));
                keys.iter().for_each(|key| timeline.push(Tick::Signal(*key)));
            }
            WindowEvent::Start { posts, nocheck: false } => {
                posts.iter().for_each(|post| timeline.push(Tick::Await(post.1)));
            }
            WindowEvent::Complete(keys) => {
                self.complete(effect, now, None, true);
                keys.iter().for_each(|key| timeline.push(Tick::Signal(*key)));
            }
            WindowEvent::Wait(completes) => {
                completes.iter().for_each(|complete| timeline.push(Tick::Await(complete.1)));
                let after = self.now(rank, timeline);
                self.end_promise(window, after);
            }
            WindowEvent::Attach(bytes) => {
                self.parts.of(window).attachments.push((bytes.clone(), period(now)))
            }
            WindowEvent::Detach(start) => {
                let mut attachments = self.parts.of(window).attachments.iter_mut();
                if let Some((_, period)) = attachments.rfind(|it| it.0.start == *start) {
                    period.until = Some(now);
                }
            }
            _ => {}
        }
    }

    /// A Wait or a Test has completed this request, which may be a one-sided call's.
    pub fn note_completion(&mut self, request: Var, timeline: &Timeline) {
        self.catch_up();
        let found = self.open.iter().position(|open| open.access.route == Route::Request(request));
        if let Some(open) = found.map(|index| self.open.remove(index)) {
            let now = self.now(open.issued.moment.rank, timeline);
            self.finished.push_back(open.ended(now, false));
        }
    }

    pub fn has_open_access(&self) -> bool {
        !self.open.is_empty()
    }

    pub(super) fn holds_lock(&self) -> bool {
        !self.locks.is_empty()
    }

    /// Stands for noting once more the last `events`, which took all the locks that they used and
    /// left none, and completed all their `accesses` at the target. Afterwards, `log` those.
    pub(super) fn note_again(&mut self, events: usize, accesses: &mut [Issued]) {
        let later = events as u64;
        self.serial += later;
        for Issued { issued, completed, lock, .. } in accesses {
            issued.serial += later;
            completed.iter_mut().for_each(|time| time.serial += later);
            lock.iter_mut().for_each(|lock| lock.epoch += later);
        }
    }

    #[inline]
    pub fn next_finished(&mut self) -> Option<Issued> {
        self.finished.pop_front()
    }

    #[inline]
    pub fn log(&mut self, finished: &Issued, seen: Seen) {
        let Some(target) = finished.target else { return };
        self.logs.entry(target).or_default().access(finished, seen, &mut self.spool);
        if finished.completed.is_none() {
            self.unflushed.insert((finished.window, target));
        }
    }

    /// Call it before the logs are read.
    pub(super) fn seal(&mut self) {
        self.catch_up();
        self.logs.values_mut().for_each(|log| log.reel.seal(&mut self.spool));
    }

    fn end_promise(&mut self, window: &Window, now: Time) {
        if let Some(period) = self.parts.of(window).unwritten.last_mut() {
            period.until.get_or_insert(now);
        }
    }

    #[inline]
    fn issue(
        &mut self,
        span: &Span,
        window: &Window,
        access: &Rc<WindowAccess>,
        loan: usize,
        now: Time,
    ) {
        let lock = [access.target, None].iter().find_map(|key| self.locks.get(&(window.id, *key)));
        let open = Issued {
            window: window.id,
            span: span.clone(),
            access: access.clone(),
            loan,
            target: access.target.map(|target| window.comm.local.world_rank(target)),
            issued: now,
            completed: None,
            lock: lock.copied(),
        };
        match access.route {
            Route::Memory(..) => self.finished.push_back(open.ended(now, true)),
            Route::Call | Route::Request(_) => self.open.push(open),
        }
    }

    /// `target` is one rank of the window, or all.
    #[inline]
    fn complete(&mut self, effect: &OneSided, now: Time, target: Option<usize>, at_target: bool) {
        let OneSided { window, event } = effect;
        if at_target && !self.unflushed.is_empty() {
            let target = target.map(|target| window.comm.local.world_rank(target));
            let is_reached =
                |it: &(u64, usize)| it.0 == window.id && target.is_none_or(|t| t == it.1);
            for (window, target) in self.unflushed.extract_if(is_reached) {
                self.logs.entry(target).or_default().flush(window, now, &mut self.spool);
            }
        }
        let is_over = |open: &mut Issued| open.window == window.id && event.releases(&open.access);
        for open in self.open.extract_if(.., is_over) {
            self.finished.push_back(open.ended(now, at_target));
        }
    }
}

impl Issued {
    /// An access that does not write is over at its target once it is at its origin.
    #[inline]
    fn ended(self, now: Time, at_target: bool) -> Self {
        Self { completed: (at_target || !self.access.action.writes()).then_some(now), ..self }
    }
}
