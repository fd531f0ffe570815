//! The windows that a rank has closed, numbered in that order, on pages that may leave memory.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::part::{Listing, Part};
use super::spool::{Chunk, Spool, unreadable};
use crate::model::window::Exposure;
use crate::problem::Result;

/// How many windows a page has.
const PAGE: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub struct Closed {
    pub part: Part,
    pub initial: Chunk,
    pub last: Chunk,
    pub clock: u64,
}

#[derive(Default)]
pub struct Archive {
    full_pages: Vec<Chunk>,
    last_page: Vec<Closed>,
    /// Those that outlived a page of others, and so lie far from the time of some accesses.
    long_lived: FxHashMap<u64, Listing>,
    /// About what holding all but the first would take.
    pub further_bytes: usize,
}

impl Closed {
    pub fn exposure(&self, spool: &Spool) -> Result<Exposure> {
        let (initial, last) = (spool.read(&self.initial)?.into(), spool.read(&self.last)?.into());
        Ok(Exposure { initial, last, closed: self.clock })
    }

    fn listing(&self, index: usize) -> (u64, Listing) {
        (self.part.window, Listing { index, disp_unit: self.part.disp_unit })
    }
}

impl Archive {
    pub fn len(&self) -> usize {
        self.full_pages.len() * PAGE + self.last_page.len()
    }

    /// `elders` is what `len` was when the window was made.
    pub fn add(&mut self, window: Closed, elders: usize, spool: &mut Spool) {
        let index = self.len();
        self.long_lived.extend((index - elders > PAGE).then(|| window.listing(index)));
        self.further_bytes += if index > 0 { size_of::<Closed>() + window.part.bytes } else { 0 };
        self.last_page.push(window);
        if self.last_page.len() == PAGE {
            let page = postcard::to_stdvec(&std::mem::take(&mut self.last_page));
            self.full_pages.push(spool.keep(page.expect("a window has a plain shape")));
        }
    }

    fn page(&self, number: usize, spool: &Spool) -> Result<Cow<'_, [Closed]>> {
        let Some(chunk) = self.full_pages.get(number) else { return Ok((&self.last_page).into()) };
        postcard::from_bytes(&spool.read(chunk)?).map(Cow::Owned).map_err(unreadable)
    }

    /// Gives windows by their number, quickest in about that order.
    pub fn reader(&self, spool: &Spool) -> impl FnMut(usize) -> Result<Closed> {
        let (mut number, mut page) = (None, Cow::default());
        move |index| {
            if number != Some(index / PAGE) {
                (page, number) = (self.page(index / PAGE, spool)?, Some(index / PAGE));
            }
            Ok(page[index % PAGE].clone())
        }
    }

    /// Finds windows by their id, quickest in the order of their use.
    pub fn finder(&self, spool: &Spool) -> impl FnMut(u64) -> Result<Option<Listing>> {
        let (mut near, mut next) = (FxHashMap::<u64, Listing>::default(), 0);
        move |window| {
            let mut numbers = (next..=self.full_pages.len()).chain(0..next);
            loop {
                let found = self.long_lived.get(&window).or(near.get(&window)).copied();
                let (None, Some(number)) = (found, numbers.next()) else { return Ok(found) };
                near.retain(|_, it| (it.index / PAGE).abs_diff(number) <= 2);
                let page = self.page(number, spool)?;
                near.extend(page.iter().zip(number * PAGE..).map(|(it, index)| it.listing(index)));
                next = number + 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::BASICS;

    fn closed(window: u64, spool: &mut Spool) -> Closed {
        let part = Part {
            window,
            rank: 0,
            span: 0..0,
            basic: BASICS[0],
            bytes: 8,
            disp_unit: window as i64,
            is_dynamic: false,
            attachments: Vec::new(),
            unwritten: Vec::new(),
            has_forgotten: false,
        };
        let [initial, last] = [window, !window].map(|it| spool.keep(it.to_le_bytes().into()));
        Closed { part, initial, last, clock: 0 }
    }

    #[test]
    fn each_window_is_found_in_any_order_though_few_are_held() {
        let (mut archive, mut spool) = (Archive::default(), Spool::default());
        for index in 0..30_000 {
            let elders = if index == 20_000 { 0 } else { index };
            archive.add(closed(7 * index as u64, &mut spool), elders, &mut spool);
        }
        assert!(archive.last_page.len() < PAGE && archive.long_lived.len() == 1);
        let (mut find, mut read) = (archive.finder(&spool), archive.reader(&spool));
        for index in (0..30_000).chain([5, 29_999, 20_000, 12_345, 0]) {
            let window = 7 * index as u64;
            let found = find(window).unwrap().unwrap();
            assert_eq!((found.index, found.disp_unit), (index, window as i64));
            assert_eq!(
                read(index).unwrap().exposure(&spool).unwrap().last,
                (!window).to_le_bytes()
            );
        }
        assert!(find(1).unwrap().is_none());
    }
}
