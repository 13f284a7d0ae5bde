//! Jobs that come `after` others: the check that all can start, and who waits for whom in a replay.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::error::excerpt;
use super::job::Job;

/// The jobs that others name, as a trace has them.
pub(super) struct Graph(HashMap<String, Option<Vec<String>>>);

/// By the id of a job that was skipped: the jobs for which others wait in its place.
pub(super) type Bypasses = HashMap<String, Vec<String>>;

/// The jobs that `after` stands for, none of which was skipped.
pub(super) fn bypass(mut after: Vec<String>, bypasses: &Bypasses) -> Vec<String> {
    let (mut seen, mut real) = (HashSet::new(), Vec::new());
    while let Some(id) = after.pop() {
        match bypasses.get(&id) {
            Some(earlier) if seen.insert(id.clone()) => after.extend(earlier.iter().cloned()),
            Some(_) => {}
            None => real.push(id),
        }
    }
    real.reverse();
    real
}

/// How those jobs have come out so far.
pub(super) struct Dependencies(HashMap<String, Outcome>);

enum Outcome {
    /// With the jobs that are due and wait for it.
    Open(Vec<Job>),
    Finished,
    Unfinished,
}

impl Graph {
    pub(super) fn new(awaited: &BTreeSet<String>) -> Self {
        Self(awaited.iter().map(|id| (id.clone(), None)).collect())
    }

    pub(super) fn add(&mut self, job: Job) -> Result<(), String> {
        match self.0.get_mut(&job.id).and_then(|known| known.replace(job.after)) {
            Some(_) => Err(format!(
                "two jobs have the id {}, which another comes after; rename one",
                excerpt(&job.id)
            )),
            None => Ok(()),
        }
    }

    /// Lets others come after the jobs that were skipped. It leaves those whose id no real job has,
    /// each with the known jobs that it comes after.
    pub(super) fn waive(&mut self, skipped: &mut Bypasses) {
        skipped.retain(|id, _| matches!(self.0.get(id), Some(None)));
        self.0.extend(skipped.clone().into_iter().map(|(id, after)| (id, Some(after))));
        skipped
            .values_mut()
            .for_each(|after| after.retain(|id| matches!(self.0.get(id), Some(Some(_)))));
    }

    /// Leaves only the jobs that can never start: those in a circle, and those behind one.
    pub(super) fn blocked(&self) -> BTreeSet<&str> {
        let (mut followers, mut open) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for (id, after) in &self.0 {
            let after = Vec::from_iter(after.iter().flatten());
            open.insert(&**id, after.len());
            after.into_iter().for_each(|it| followers.entry(&**it).or_default().push(&**id));
        }
        let mut free = Vec::from_iter(open.extract_if(|_, count| *count == 0).map(|(id, _)| id));
        while let Some(id) = free.pop() {
            for follower in followers.remove(id).unwrap_or_default() {
                let count = open.entry(follower).or_insert(1);
                *count -= 1;
                if *count == 0 {
                    open.remove(follower);
                    free.push(follower);
                }
            }
        }
        open.into_keys().collect()
    }

    pub(super) fn check(&self, job: &Job, blocked: &BTreeSet<&str>) -> Result<(), String> {
        job.after.iter().try_for_each(|id| match self.0.get(id) {
            Some(Some(_)) if !blocked.contains(&**id) => Ok(()),
            Some(Some(_)) => Err(format!(
                "after names {}, which waits for jobs that wait for each other; break that circle",
                excerpt(id)
            )),
            _ => Err(format!(
                "after names {}, and no job has that id; write ids with spaces between them",
                excerpt(id)
            )),
        })
    }
}

impl Dependencies {
    pub(super) fn new(awaited: &BTreeSet<String>) -> Self {
        Self(awaited.iter().map(|id| (id.clone(), Outcome::Open(Vec::new()))).collect())
    }

    /// Keeps a job that must wait. In one that it gives back, `after` is empty, or else ends with a
    /// job that did not finish.
    pub(super) fn admit(&mut self, mut job: Job) -> Option<Job> {
        while let Some(id) = job.after.last() {
            match self.0.get_mut(id) {
                Some(Outcome::Open(waiting)) => {
                    waiting.push(job);
                    return None;
                }
                Some(Outcome::Unfinished) => break,
                Some(Outcome::Finished) | None => drop(job.after.pop()),
            }
        }
        Some(job)
    }

    /// Returns the jobs that waited for this one.
    pub(super) fn ended(&mut self, id: &str, is_finished: bool) -> Vec<Job> {
        let outcome = if is_finished { Outcome::Finished } else { Outcome::Unfinished };
        match self.0.get_mut(id).map(|known| std::mem::replace(known, outcome)) {
            Some(Outcome::Open(waiting)) => waiting,
            _ => Vec::new(),
        }
    }
}
