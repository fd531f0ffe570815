//! The counts of one rank's channels in one direction, in little room though a loop has new tags.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Channel, Tally};

/// With so many tallies, those that nobody else holds are put on pages.
const MOST_OPEN: usize = 8192;
const TAGS_PER_PAGE: i64 = 1024;

/// The counts of neighbouring tags, by their distance from the page's first.
type Page = Rc<BTreeMap<i64, u64>>;

#[derive(Debug, Default)]
pub struct Tallies {
    /// These are newer than the pages.
    open: FxHashMap<Channel, Tally>,
    /// How many of them could not be put away last time.
    held: usize,
    /// By the channel of their first tag.
    pages: FxHashMap<Channel, Page>,
    /// Tags that follow a pattern give the same few pages again and again.
    distinct: FxHashSet<Page>,
}

fn page_and_place(channel: Channel) -> (Channel, i64) {
    let place = channel.tag.rem_euclid(TAGS_PER_PAGE);
    (Channel { tag: channel.tag - place, ..channel }, place)
}

impl Tallies {
    #[inline]
    pub fn of(&mut self, case_key: u64, channel: Channel) -> &Tally {
        if self.open.len() >= MOST_OPEN + self.held {
            self.put_away();
        }
        self.open.entry(channel).or_insert_with(|| {
            let (page, place) = page_and_place(channel);
            let count = self.pages.get(&page).and_then(|page| page.get(&place));
            Tally::of_channel(case_key, channel, count.copied().unwrap_or(0))
        })
    }

    #[cold]
    fn put_away(&mut self) {
        let mut changed = FxHashMap::<Channel, Page>::default();
        for (channel, tally) in self.open.extract_if(|_, it| Rc::strong_count(&it.count) == 1) {
            let (first, place) = page_and_place(channel);
            let page = changed
                .entry(first)
                .or_insert_with(|| self.pages.remove(&first).unwrap_or_default());
            Rc::make_mut(page).insert(place, tally.count.get());
        }
        self.held = self.open.len();
        self.distinct.retain(|page| Rc::strong_count(page) > 1);
        for (first, page) in changed {
            let page = self.distinct.get(&page).cloned().unwrap_or(page);
            self.distinct.insert(page.clone());
            self.pages.insert(first, page);
        }
    }

    pub fn retire(&mut self, comm: u64) {
        self.open.retain(|channel, _| channel.comm != comm);
        self.pages.retain(|channel, _| channel.comm != comm);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::random::Random;

    fn channel(to: u32, tag: u64) -> Channel {
        Channel { comm: 1, from: 0, to, tag: tag as i64 }
    }

    #[test]
    fn no_count_is_lost_on_the_pages() {
        let (mut tallies, mut counts) = (Tallies::default(), FxHashMap::<_, u64>::default());
        let (mut random, held) = (Random::new(1, 0), tallies.of(0, channel(9, 0)).clone());
        for _ in 0..100_000 {
            let channel = channel(random.below(2) as u32, random.below(20_000));
            let (tally, count) = (tallies.of(0, channel), counts.entry(channel).or_default());
            assert_eq!(tally.count.get(), *count);
            tally.advance();
            held.advance();
            *count += 1;
        }
        assert_eq!(tallies.of(0, channel(9, 0)).count.get(), 100_000);
        tallies.retire(1);
        assert!(counts.keys().all(|channel| tallies.of(0, *channel).count.get() == 0));
    }

    #[test]
    fn tags_in_a_pattern_share_their_pages() {
        let mut tallies = Tallies::default();
        (0..200_000).for_each(|k| tallies.of(0, channel(1, 3 * k + 1)).advance());
        assert!(tallies.open.len() <= MOST_OPEN && tallies.distinct.len() <= 5);
    }
}
