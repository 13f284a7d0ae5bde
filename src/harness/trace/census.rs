//! What a replay must know of a trace before its first job.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use super::Format;
use super::dependencies::Bypasses;
use super::error::excerpt;
use super::job::{Job, MOST_NODES, Machine, Place, Record};
use crate::Resources;

#[derive(Debug, Clone, Default)]
pub(crate) struct Census {
    pub(crate) jobs: u64,
    pub(crate) skipped: Vec<Skipped>,
    /// What the readers have assumed.
    pub(crate) notes: BTreeSet<String>,
    pub(crate) queues: BTreeSet<String>,
    pub(crate) has_jobs_without_queue: bool,
    pub(crate) models: BTreeSet<String>,
    pub(crate) needs_gpus: bool,
    pub(crate) knows_gpu_use: bool,
    /// The most members of a gang, and the most that one has in each type.
    pub(crate) largest_gang: (u32, Resources),
    /// Whether the tasks of any job are an estimate with bounds.
    pub(crate) has_bounds: bool,
    /// The ids of the jobs that others come after.
    pub(super) awaited: BTreeSet<String>,
    /// By the id of a job that was skipped: those that it comes after.
    pub(super) bypasses: Bypasses,
    listed: Vec<Machine>,
    listed_places: HashSet<Place>,
    implied: BTreeSet<Place>,
}

/// Records that were left out, for one reason.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// Why.
    pub reason: &'static str,
    /// How many.
    pub count: u64,
    /// The file and line of the first.
    pub first: String,
}

impl Census {
    pub(super) fn count(
        &mut self,
        record: Record,
        format: Format,
        place: impl FnOnce() -> String,
    ) -> Result<(), String> {
        match record {
            Record::Job(job, copies) => self.count_job(job, copies),
            Record::Note(note) => drop(self.notes.insert(note)),
            Record::Nodes(machines) => {
                machines.into_iter().try_for_each(|machine| self.list(machine, format))?
            }
            Record::SomeNodes(machines) => {
                self.implied.extend(machines.into_iter().map(|it| it.place))
            }
            Record::SkippedJob(reason, id, after) => {
                self.awaited.extend(after.iter().cloned());
                self.bypasses.insert(id, after);
                return self.count(Record::Skipped(reason), format, place);
            }
            Record::Skipped(reason) => match self.skipped.iter_mut().find(|it| it.reason == reason)
            {
                Some(skipped) => skipped.count += 1,
                None => self.skipped.push(Skipped { reason, count: 1, first: place() }),
            },
        }
        Ok(())
    }

    /// The nodes that the trace lists, or else those that it mentions.
    pub(crate) fn machines(&self) -> Vec<Machine> {
        match self.listed.is_empty() {
            true => self.implied.iter().cloned().map(Machine::at).collect(),
            false => self.listed.clone(),
        }
    }

    fn count_job(&mut self, job: Job, copies: u32) {
        self.jobs += u64::from(copies);
        self.has_jobs_without_queue |= job.queue.is_none();
        self.has_bounds |=
            job.duration_bounds.is_some_and(|[shortest, longest]| shortest < longest);
        self.queues.extend(job.queue);
        self.awaited.extend(job.after);
        self.needs_gpus |= job.executors.is_some_and(|it| it.size.get("gpu") > 0.0);
        for tasks in job.tasks.iter() {
            self.implied.extend(tasks.host.clone());
            self.models.extend(tasks.models.iter().cloned());
            self.needs_gpus |= tasks.size.get("gpu") > 0.0;
            self.knows_gpu_use |= tasks.gpu_busy.is_some();
            if tasks.gang {
                let (count, size) = &mut self.largest_gang;
                *count = tasks.count.max(*count);
                for (name, amount) in tasks.size.iter() {
                    if amount > size.get(name) {
                        *size = size.with(name, amount);
                    }
                }
            }
        }
    }

    fn list(&mut self, machine: Machine, format: Format) -> Result<(), String> {
        let Place { rack, host } = &machine.place;
        // Hadoop's simulator knows a node by its rack and its host.
        let rack = if format == Format::Sls { rack.clone() } else { String::new() };
        let is_new = format == Format::Synth
            || self.listed_places.insert(Place { rack, host: host.to_lowercase() });
        if !is_new {
            return Err(format!(
                "the node {} is listed twice; remove or rename one",
                excerpt(host)
            ));
        }
        if self.listed.len() >= MOST_NODES as usize {
            return Err(format!("there are more than {MOST_NODES} nodes; list fewer"));
        }
        self.listed.push(machine);
        Ok(())
    }
}
