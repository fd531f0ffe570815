//! One rank's record of its one-sided calls. The checker and the runner keep the same.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::diagnostic::Span;
use crate::model::order::{Tick, Timeline};
use crate::model::window::{Access, Lock, Time};
use crate::plan::{OneSided, Reach, Route, Var, Window, WindowAccess, WindowEvent};

/// An access, as its origin tells it to its target.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub(super) window: u64,
    pub(super) span: Span,
    /// The runs start here, in units that only the target knows.
    pub(super) disp: i64,
    pub(super) is_direct: bool,
    pub access: Access,
}

/// A stretch of the target's time.
pub(super) struct Period {
    pub span: Span,
    pub from: Time,
    pub until: Option<Time>,
}

/// This rank's part of a window.
pub struct Part {
    pub window: Rc<Window>,
    pub(super) attachments: Vec<(Range<i64>, Period)>,
    /// When it has promised `mode_noput`.
    pub(super) unwritten: Vec<Period>,
}

/// An access that is not complete at its target.
struct Pending {
    window: u64,
    target: usize,
    request: Option<Var>,
    entry: usize,
}

#[derive(Default)]
pub struct Journal {
    serial: u32,
    /// Each with its target's rank in the world.
    pub entries: Vec<(usize, Entry)>,
    pub parts: Vec<Part>,
    pending: Vec<Pending>,
    /// By window and target; `None` is `lock_all`.
    locks: FxHashMap<(u64, Option<usize>), Lock>,
}

impl Journal {
    fn now(&mut self, rank: usize, timeline: &Timeline) -> Time {
        self.serial += 1;
        Time { moment: timeline.now(rank), serial: self.serial }
    }

    fn part(&mut self, window: &Window) -> &mut Part {
        self.parts.iter_mut().rfind(|part| part.window.id == window.id).expect("a filled window")
    }

    pub fn note(&mut self, span: &Span, effect: &OneSided, timeline: &mut Timeline) {
        let OneSided { window, event } = effect;
        let rank = window.comm.world_rank();
        let now = self.now(rank, timeline);
        let period = |from| Period { span: span.clone(), from, until: None };
        let in_window = |pending: &Pending, _: &Access| pending.window == window.id;
        match event {
            WindowEvent::Fill { .. } => {
                let (attachments, unwritten) = Default::default();
                self.parts.push(Part { window: window.clone(), attachments, unwritten });
            }
            WindowEvent::Access(access) => self.issue(span, window, access, now),
            // With `mode_nocheck` the library takes no lock, so it protects nothing.
            &WindowEvent::Lock { target, exclusive, nocheck: false } => {
                self.locks.insert((window.id, target), Lock { epoch: now.serial, exclusive });
            }
            &WindowEvent::Flush { target, reach } => {
                self.complete(now, |pending, access| {
                    in_window(pending, access)
                        && target.is_none_or(|target| target == pending.target)
                        && (reach != Reach::Origin || !access.action.writes())
                });
                if reach == Reach::Unlock {
                    self.locks.remove(&(window.id, target));
                }
            }
            &WindowEvent::Fence { key, noput } => {
                self.complete(now, in_window);
                self.end_promise(window, now);
                timeline.push(Tick::Signal(key));
                timeline.push(Tick::Await(key));
                let after = self.now(rank, timeline);
                self.part(window).unwritten.extend(noput.then(|| period(after)));
            }
            WindowEvent::Post { keys, noput } => {
                self.part(window).unwritten.extend(noput.then(|| period(now)));
                keys.iter().for_each(|key| timeline.push(Tick::Signal(*key)));
            }
            WindowEvent::Start { posts, nocheck: false } => {
                posts.iter().for_each(|post| timeline.push(Tick::Await(post.1)));
            }
            WindowEvent::Complete(keys) => {
                self.complete(now, in_window);
                keys.iter().for_each(|key| timeline.push(Tick::Signal(*key)));
            }
            WindowEvent::Wait(completes) => {
                completes.iter().for_each(|complete| timeline.push(Tick::Await(complete.1)));
                let after = self.now(rank, timeline);
                self.end_promise(window, after);
            }
            WindowEvent::Attach(bytes) => {
                self.part(window).attachments.push((bytes.clone(), period(now)))
            }
            WindowEvent::Detach(start) => {
                let attachments = self.part(window).attachments.iter_mut().rev();
                attachments
                    .filter(|a| a.0.start == *start)
                    .take(1)
                    .for_each(|a| a.1.until = Some(now));
            }
            _ => {}
        }
    }

    /// A request completes at the origin, which ends only an access that does not write.
    pub fn note_completion(&mut self, request: Var, timeline: &Timeline) {
        if let Some(part) = self.parts.last() {
            let now = self.now(part.window.comm.world_rank(), timeline);
            self.complete(now, |pending, access| {
                pending.request == Some(request) && !access.action.writes()
            });
        }
    }

    fn end_promise(&mut self, window: &Window, now: Time) {
        if let Some(period) = self.part(window).unwritten.last_mut() {
            period.until.get_or_insert(now);
        }
    }

    fn issue(&mut self, span: &Span, window: &Window, planned: &WindowAccess, now: Time) {
        let &WindowAccess { action, target: Some(target), disp, route, .. } = planned else {
            return;
        };
        let mut runs = Vec::new();
        planned.block.for_each_run(|run, _| runs.push(run));
        let lock =
            [Some(target), None].iter().find_map(|key| self.locks.get(&(window.id, *key))).copied();
        let (operand, fetched) = Default::default();
        let access =
            Access { step: 0, action, runs, operand, fetched, issued: now, completed: now, lock };
        let is_direct = matches!(route, Route::Memory(..));
        if !is_direct {
            let request = if let Route::Request(var) = route { Some(var) } else { None };
            self.pending.push(Pending {
                window: window.id,
                target,
                request,
                entry: self.entries.len(),
            });
        }
        let entry = Entry { window: window.id, span: span.clone(), disp, is_direct, access };
        self.entries.push((window.comm.local.world_rank(target), entry));
    }

    fn complete(&mut self, now: Time, is_over: impl Fn(&Pending, &Access) -> bool) {
        self.pending.retain(|pending| {
            let access = &mut self.entries[pending.entry].1.access;
            let is_over = is_over(pending, access);
            if is_over {
                access.completed = now;
            }
            !is_over
        });
    }
}
