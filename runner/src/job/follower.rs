//! Reads a job's folder, and gives each of its cases a result or says that it has none.

use std::ops::Range;
use std::rc::Rc;

use anyhow::{Context, Result};
use mpispec::plan::{Case, Function};
use mpispec::report::event::{CaseResult, Library, Verdict};

use super::folder::{Entry, Folder, Remains};
use super::plan::{Task, finalizes, full_name, may_fail};
use super::position::Stage;
use super::postmortem::Postmortem;

#[expect(clippy::large_enum_variant, reason = "nearly all news is a result")]
pub enum News {
    Result(Finished),
    Note(String),
}

pub struct Finished {
    pub case: Rc<Case>,
    /// Before `[[known]]` is applied.
    pub result: CaseResult,
    /// How many cases ran before it in its job.
    pub serial: usize,
}

/// How a job ended.
#[derive(Default)]
pub struct Conclusion {
    pub news: Vec<News>,
    /// The case on which the job's early end is pinned, with the function that is most to blame.
    pub fatal: Option<(Finished, Option<Function>)>,
    /// The case that has its result, but after which the job could not go on.
    pub tainted: Option<Rc<Case>>,
    /// The cases that have no result.
    pub unrun: Vec<Rc<Case>>,
}

pub struct Follower {
    pub folder: Folder,
    tasks: Vec<Task>,
    seed: u64,
    library: Library,
    offset: u64,
    /// How many results the journal has had.
    pub done: usize,
    /// A case that did not fail is kept back, to take the blame if the job's end does.
    kept: Option<Finished>,
    has_failure: bool,
    is_tainted: bool,
}

impl Follower {
    pub fn new(folder: Folder, tasks: Vec<Task>, seed: u64, library: Library) -> Self {
        let (offset, done, kept, has_failure, is_tainted) = Default::default();
        Self { folder, tasks, seed, library, offset, done, kept, has_failure, is_tainted }
    }

    pub fn has_setting(&self) -> bool {
        self.tasks.iter().any(|task| !task.case.env().is_empty())
    }

    /// What has happened since the last call. An invalid spec is an error.
    pub fn poll(&mut self) -> Result<Vec<News>> {
        let mut news = Vec::new();
        for entry in self.folder.read_journal(&mut self.offset)? {
            match entry {
                Entry::Result(result) => news.extend(self.accept(*result)?.map(News::Result)),
                Entry::Note(note) => news.push(News::Note(note)),
                Entry::Tainted => self.is_tainted = true,
                Entry::Refused(reason) => return Err(reason.into()),
            }
        }
        Ok(news)
    }

    fn accept(&mut self, result: CaseResult) -> Result<Option<Finished>> {
        let case = self.tasks.get(self.done).map(|task| task.case.clone());
        let case = case.filter(|case| case.index == result.index);
        let case = case.context("the job has reported a case that it was not given")?;
        let finished = Finished { case, result, serial: self.done };
        self.done += 1;
        let failed = finished.result.verdict.is_failure();
        self.has_failure |= failed;
        // An excuse for this case is none for what the others may have done.
        let hides = self.kept.is_some() && may_fail(&finished.case, &self.library);
        Ok(if failed || hides { Some(finished) } else { self.kept.replace(finished) })
    }

    fn cases(&self, range: Range<usize>) -> impl Iterator<Item = Rc<Case>> {
        self.tasks[range].iter().map(|task| task.case.clone())
    }

    fn postmortem<'a>(&'a self, serial: usize, ranks: &'a [Remains]) -> Postmortem<'a> {
        Postmortem { case: &self.tasks[serial].case, serial, seed: self.seed, ranks }
    }

    /// A rank can be one case ahead of the journal.
    fn furthest(&self, ranks: &[Remains]) -> usize {
        ranks.iter().map(|it| it.position.case).fold(self.done, usize::max)
    }

    /// Which case the ranks were in, and where.
    pub fn whereabouts(&self, ranks: &[Remains]) -> Option<String> {
        let serial = self.furthest(ranks);
        let name = full_name(&self.tasks.get(serial)?.case);
        Some(format!("{name}: {}", self.postmortem(serial, ranks).whereabouts()))
    }

    /// For a job that was stopped on purpose: nothing is blamed.
    pub fn abandon(mut self) -> Result<Conclusion> {
        let mut news = self.poll()?;
        // With no case left to run, this one's absence is what shows that the job never ended.
        let kept = self.kept.take().filter(|_| self.done < self.tasks.len() || self.has_failure);
        news.extend(kept.map(News::Result));
        let unrun = self.cases(self.done..self.tasks.len()).collect();
        Ok(Conclusion { news, unrun, ..Conclusion::default() })
    }

    /// Call it when the job is over.
    pub fn conclude(mut self, ranks: &[Remains]) -> Result<Conclusion> {
        let mut end = Conclusion { news: self.poll()?, ..Conclusion::default() };
        if let Some(invalid) = ranks.iter().find_map(Remains::invalid) {
            return Err(invalid.into());
        }
        let (serial, all) = (self.furthest(ranks), self.tasks.len());
        end.tainted = self.is_tainted.then(|| self.tasks[self.done - 1].case.clone());
        let is_sound = ranks.iter().all(Remains::has_finished);
        let is_ending = ranks.iter().any(|it| it.position.stage == Stage::Finalizing);
        let was_in_case = serial < all
            && !(self.is_tainted || is_ending)
            && (!is_sound || ranks.iter().all(|it| self.has_run_finalize(it, serial)));
        end.unrun.extend(self.cases(self.done..if was_in_case { serial } else { all }));
        if was_in_case {
            let (result, function) = self.postmortem(serial, ranks).verdict();
            let finished = Finished { case: self.tasks[serial].case.clone(), result, serial };
            match is_sound {
                true => end.news.push(News::Result(finished)),
                false => end.fatal = Some((finished, function)),
            }
            end.unrun.extend(self.cases(serial + 1..all));
        } else if !is_sound && !self.is_tainted && self.done > 0 {
            self.blame_end(ranks, &mut end);
        }
        end.news.extend(self.kept.map(News::Result));
        Ok(end)
    }

    /// A job that stopped at its first failure has also finished before a phase with `finalize`.
    fn has_run_finalize(&self, rank: &Remains, serial: usize) -> bool {
        finalizes(&self.tasks[serial].case) && rank.position.case == serial && rank.word.is_some()
    }

    fn blame_end(&mut self, ranks: &[Remains], end: &mut Conclusion) {
        let (has_failure, library) = (self.has_failure, &self.library);
        let kept = self.kept.take_if(|it| !(has_failure && may_fail(&it.case, library)));
        let serial = kept.as_ref().map_or(self.done - 1, |kept| kept.serial);
        let (mut result, _) = self.postmortem(serial, ranks).verdict();
        match kept {
            Some(kept) => {
                result.verdict = result.verdict.max(Verdict::Fail);
                result.notes.extend((self.done > 1).then(|| {
                    format!(
                        "its own steps passed; any of the job's {} cases may be the cause",
                        self.done
                    )
                }));
                end.fatal = Some((Finished { result, ..kept }, None));
            }
            None => end.news.extend(result.findings.first().map(|finding| {
                News::Note(format!("a job with failed cases also ended badly: {}", finding.message))
            })),
        }
    }
}
