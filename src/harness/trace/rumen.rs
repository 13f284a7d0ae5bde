//! The job histories that Hadoop's Rumen writes.

use std::time::Duration;

use super::job::{self, DATES_IN_SECONDS, Job, Place, Record, Tasks};
use super::json::Fields;
use crate::Resources;

pub(super) fn job(object: &Fields<'_>) -> Result<Record, String> {
    let id = object.text("jobID")?.ok_or("the object has no jobID; give Rumen's trace of jobs")?;
    let Some(submit) = date(object, "submitTime")? else {
        return Ok(Record::Skipped("the job's submit time is unknown"));
    };
    let mut tasks = Vec::new();
    for (stage, key) in [(0, "mapTasks"), (1, "reduceTasks")] {
        for task in object.objects(key) {
            let Some(attempt) = &task?.objects("attempts").last().transpose()? else {
                return Ok(Record::Skipped("a task has no attempts"));
            };
            let span = date(attempt, "startTime")?.zip(date(attempt, "finishTime")?);
            let Some(duration) = span.and_then(|(start, finish)| finish.checked_sub(start)) else {
                return Ok(Record::Skipped("a task's run time is unknown"));
            };
            let host = attempt.text("hostName")?.map(|path| Place::parse(&path));
            tasks.push(Tasks { count: 1, duration, stage, host, ..Tasks::default() });
        }
    }
    if tasks.is_empty() {
        return Ok(Record::Skipped("the job has no tasks"));
    }
    let (queue, user) = (object.text("queue")?, object.text("user")?);
    let (master, tasks) = (Some(Resources::default()), tasks.into());
    Ok(Record::Job(Job { id, queue, user, submit, master, tasks, ..Job::default() }, 1))
}

/// -1 means unknown.
fn date(object: &Fields<'_>, key: &str) -> Result<Option<Duration>, String> {
    match object.number(key)?.filter(|&millis| millis != -1.0) {
        Some(number) if DATES_IN_SECONDS.contains(&(number as i64)) => {
            Err(format!("{key} is {number}, which is a date in seconds; give milliseconds"))
        }
        millis => millis.map(|millis| job::time(key, millis, 1e-3)).transpose(),
    }
}
