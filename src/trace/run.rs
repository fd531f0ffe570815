//! The files of one job, and the comparison of what was sent with what was received.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::format::{Direction, Format};
use super::source::Source;
use super::summary::{Link, Member, Sequence, Summary, Unannounced};
use crate::diagnostic::Diagnostic;

/// From one rank to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Channel<'a> {
    pub communicator: &'a [u8],
    pub from: u32,
    pub to: u32,
}

/// One process's view of a channel, for one kind of message.
#[derive(Clone, Copy)]
pub struct End<'a> {
    pub source: &'a Source,
    pub member: Member,
    pub direction: Direction,
    pub sequence: &'a Sequence,
}

/// Ends that should have agreed. In order there is at most one a side.
pub struct Difference<'a> {
    pub channel: Channel<'a>,
    pub kind: usize,
    pub in_order: bool,
    pub senders: Vec<End<'a>>,
    pub receivers: Vec<End<'a>>,
}

#[derive(Default)]
pub struct Findings<'a> {
    pub differences: Vec<Difference<'a>>,
    pub unannounced: Vec<(Channel<'a>, &'a Source, &'a Unannounced)>,
    /// Communicators in which some order could not be checked.
    pub unordered: BTreeSet<&'a [u8]>,
    /// By kind, the receives that nothing consumed.
    pub unconsumed: BTreeMap<usize, u64>,
}

#[derive(Debug)]
pub struct Run {
    /// Set where the input holds several jobs.
    pub name: Option<PathBuf>,
    pub files: Vec<Summary>,
}

impl Run {
    /// The files are one job unless a rank is in two of them. Then each merged log is a job, as is
    /// each folder of per-rank files.
    pub fn group(files: Vec<Summary>) -> Result<Vec<Self>, Diagnostic> {
        let whole = Self { name: None, files };
        if whole.check_ranks_are_distinct().is_ok() {
            return Ok(vec![whole]);
        }
        let mut jobs = BTreeMap::<PathBuf, Vec<Summary>>::new();
        for file in whole.files {
            let path = &file.source.path;
            let job = match file.source.job_and_rank() {
                Some((job, _)) => job,
                None if file.ranks.len() > 1 => path,
                None => path.parent().unwrap_or(Path::new("")),
            };
            jobs.entry(job.to_owned()).or_default().push(file);
        }
        let runs = jobs.into_iter().map(|(name, files)| Self { name: Some(name), files });
        runs.map(|run| run.check_ranks_are_distinct().map(|()| run)).collect()
    }

    fn check_ranks_are_distinct(&self) -> Result<(), Diagnostic> {
        let mut homes = BTreeMap::new();
        for file in &self.files {
            let path = file.source.path.display();
            for rank in &file.ranks {
                if let Some(first) = homes.insert(rank, &file.source.path) {
                    let message = format!("rank {rank} is in both {} and {path}", first.display());
                    return Err(Diagnostic::new(message)
                        .hint("give the files of one job, with each rank's records in one file"));
                }
            }
        }
        Ok(())
    }

    /// The world's ranks that have records.
    pub fn ranks(&self) -> BTreeSet<u32> {
        self.files.iter().flat_map(|file| file.ranks.iter().copied()).collect()
    }

    /// The ranks that have records under a communicator's name.
    pub fn members(&self, communicator: &[u8]) -> BTreeSet<u32> {
        let traffic = self.files.iter().filter_map(|file| file.communicators.get(communicator));
        traffic.flat_map(|traffic| traffic.members().map(|member| member.rank)).collect()
    }

    /// Each link in a fixed order, with the channel on which it sends.
    fn links(&self) -> Vec<(Channel<'_>, &Source, Member, &Link)> {
        let mut links = Vec::new();
        for file in &self.files {
            for (communicator, traffic) in &file.communicators {
                links.extend(traffic.links.iter().map(|(&(member, to), link)| {
                    (Channel { communicator, from: member.rank, to }, &file.source, member, link)
                }));
            }
        }
        links.sort_by_key(|&(channel, _, member, _)| (channel, member));
        links
    }

    /// The messages and bytes of the chosen kinds sent on each channel that has any.
    pub fn sent(&self, chosen: impl Fn(usize) -> bool) -> BTreeMap<Channel<'_>, (u64, u128)> {
        let mut totals = BTreeMap::<_, (u64, u128)>::new();
        for (channel, _, _, link) in self.links() {
            for (kind, sequence) in link.sent.iter().enumerate() {
                if chosen(kind) && sequence.messages > 0 {
                    let total = totals.entry(channel).or_default();
                    *total = (total.0 + sequence.messages, total.1 + sequence.bytes);
                }
            }
        }
        totals
    }

    pub fn check(&self, format: &Format) -> Findings<'_> {
        let mut findings = Findings::default();
        let mut ends = BTreeMap::<_, Vec<End>>::new();
        for (outward, source, member, link) in self.links() {
            let inward = Channel { from: outward.to, to: outward.from, ..outward };
            for kind in 0..format.kinds.len() {
                for (channel, direction, sequence) in [
                    (outward, Direction::Send, &link.sent[kind]),
                    (inward, Direction::Receive, &link.received[kind]),
                ] {
                    if sequence.messages > 0 {
                        let end = End { source, member, direction, sequence };
                        ends.entry((channel, kind)).or_default().push(end);
                    }
                }
            }
            findings.unannounced.extend(link.first_unannounced.iter().map(|u| (inward, source, u)));
            for (&(kind, _), count) in &link.unconsumed {
                *findings.unconsumed.entry(kind).or_default() += count;
            }
        }
        let mixed = self.mixed();
        for ((channel, kind), ends) in ends {
            let Channel { communicator, from, to } = channel;
            let (senders, receivers) =
                ends.into_iter().partition::<Vec<_>, _>(|end| end.direction == Direction::Send);
            let in_order = ![from, to].iter().any(|&rank| mixed.contains(&(communicator, rank)));
            let differ =
                |(senders, receivers)| Difference { channel, kind, in_order, senders, receivers };
            if in_order {
                findings.differences.extend(unpaired(senders, receivers).map(differ));
            } else {
                findings.unordered.insert(communicator);
                if pooled(&senders) != pooled(&receivers) {
                    findings.differences.push(differ((senders, receivers)));
                }
            }
        }
        findings
    }

    fn mixed(&self) -> BTreeSet<(&[u8], u32)> {
        let traffic = self.files.iter().flat_map(|file| &file.communicators);
        traffic.flat_map(|(name, all)| all.mixed.iter().map(|&rank| (&name[..], rank))).collect()
    }
}

/// The halves of a split communicator have the same name and ranks, so a channel can have several
/// senders, and the log does not say whose receiver is whose. Each needs its own that agrees.
fn unpaired<'a>(
    mut senders: Vec<End<'a>>,
    mut receivers: Vec<End<'a>>,
) -> impl Iterator<Item = (Vec<End<'a>>, Vec<End<'a>>)> {
    senders.retain(|sender| {
        let partner = receivers.iter().position(|end| end.sequence.matches(sender.sequence));
        partner.map(|index| receivers.remove(index)).is_none()
    });
    (0..senders.len().max(receivers.len())).map(move |index| {
        let at = |ends: &[End<'a>]| ends.get(index).copied().into_iter().collect();
        (at(&senders), at(&receivers))
    })
}

pub fn messages(ends: &[End]) -> u64 {
    ends.iter().map(|end| end.sequence.messages).sum()
}

fn pooled(ends: &[End]) -> (u64, u64) {
    (messages(ends), ends.iter().fold(0, |sum, end| sum.wrapping_add(end.sequence.in_any_order)))
}
