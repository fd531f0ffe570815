//! What a rank keeps of its own part of each window, to hold accesses against.

use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::diagnostic::Span;
use crate::model::Basic;
use crate::model::window::Time;
use crate::plan::Window;

/// A stretch of the target's time.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Period {
    pub span: Span,
    pub from: Time,
    pub until: Option<Time>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    pub window: u64,
    /// In the world.
    pub rank: usize,
    pub(super) span: Span,
    pub basic: Basic,
    pub(super) bytes: usize,
    pub(super) disp_unit: i64,
    pub(super) is_dynamic: bool,
    pub(super) attachments: Vec<(Range<i64>, Period)>,
    /// When it has promised `mode_noput`.
    pub(super) unwritten: Vec<Period>,
    /// It had too many periods to keep, so no access is held against them.
    pub(super) has_forgotten: bool,
}

impl Part {
    fn new(window: &Window) -> Self {
        Self {
            window: window.id,
            rank: window.comm.world_rank(),
            span: window.span.clone(),
            basic: window.memory.datatype.uniform.expect("a predefined type"),
            bytes: window.memory.stream_bytes(),
            disp_unit: window.disp_unit,
            is_dynamic: window.is_dynamic,
            attachments: Vec::new(),
            unwritten: Vec::new(),
            has_forgotten: false,
        }
    }

    pub(super) fn forget_periods_beyond(&mut self, most: usize) {
        if self.attachments.len() + self.unwritten.len() > most {
            (self.attachments, self.unwritten, self.has_forgotten) = (Vec::new(), Vec::new(), true);
        }
    }
}

/// Where a window is among its target's.
#[derive(Clone, Copy)]
pub struct Listing {
    pub index: usize,
    pub disp_unit: i64,
}

#[derive(Default)]
pub struct Parts {
    pub(super) all: Vec<Part>,
    by_window: FxHashMap<u64, usize>,
}

impl Parts {
    pub(super) fn find(&self, window: u64) -> Option<Listing> {
        let index = *self.by_window.get(&window)?;
        Some(Listing { index, disp_unit: self.all[index].disp_unit })
    }

    pub(super) fn add(&mut self, part: Part) -> usize {
        self.by_window.insert(part.window, self.all.len());
        self.all.push(part);
        self.all.len() - 1
    }

    /// A new one if there is none.
    pub(super) fn of(&mut self, window: &Window) -> &mut Part {
        let known = self.by_window.get(&window.id).copied();
        let index = known.unwrap_or_else(|| self.add(Part::new(window)));
        &mut self.all[index]
    }

    pub(super) fn remove(&mut self, window: u64) -> Part {
        let index = self.by_window.remove(&window).expect("a filled window");
        let part = self.all.swap_remove(index);
        self.by_window.extend(self.all.get(index).map(|moved| (moved.window, index)));
        part
    }
}
