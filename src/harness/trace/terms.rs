//! What a job asks of the engine beyond the sizes of its tasks, and the columns that say so.

use std::time::Duration;

use super::cells::{Measured, SizeColumns, optional_length, yes};
use super::columns::{Finder, MEBIBYTES, SECONDS};
use super::job::{self, MOST_TASKS};
use super::table::Row;
use crate::{Ask, Domain, Resources};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Terms {
    /// For each task.
    pub(crate) time_limit: Option<Duration>,
    pub(crate) least_run: Option<Duration>,
    pub(crate) is_protected: bool,
    pub(crate) crew: Option<Box<Crew>>,
}

/// What makes a job's tasks more than a gang of equal members anywhere.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Crew {
    /// With how many of its tasks it can work.
    pub(crate) least: Option<u32>,
    pub(crate) per_node: Option<u32>,
    pub(crate) within: Option<Domain>,
    pub(crate) prefer_within: Option<Domain>,
    /// One more member, which does none of the work.
    pub(crate) launcher: Option<Resources>,
    /// How long after the start its tasks need another size, and the amounts that change.
    pub(crate) resize: Option<(Duration, Resources)>,
}

impl Terms {
    /// For a job from a log. One that has run for longer than it asked was evidently let.
    pub(super) fn logged(limit: Option<Duration>, run_time: Duration) -> Self {
        Self {
            time_limit: limit.filter(|it| !it.is_zero()).map(|it| it.max(run_time)),
            ..Self::default()
        }
    }

    pub(crate) fn limit(&self, ask: Ask) -> Ask {
        self.time_limit.into_iter().fold(ask, Ask::time_limit)
    }
}

pub(super) struct Columns {
    time_limit: Option<Measured>,
    least_run: Option<Measured>,
    preemptable: Option<usize>,
    least: Option<usize>,
    per_node: Option<usize>,
    within: Option<usize>,
    prefer_within: Option<usize>,
    launcher: SizeColumns,
    resize_after: Option<Measured>,
    resize: SizeColumns,
}

impl Columns {
    pub(super) fn find(finder: &mut Finder<'_>) -> Result<Self, String> {
        let mut size = |kind: &str| {
            Ok::<_, String>(SizeColumns {
                memory: finder.measured(&[&format!("{kind}_memory")], MEBIBYTES)?,
                vcores: finder.column(&[&format!("{kind}_vcores")])?,
                gpus: finder.column(&[&format!("{kind}_gpus")])?,
            })
        };
        Ok(Self {
            launcher: size("launcher")?,
            resize: size("resize")?,
            resize_after: finder.measured(&["resize_after"], SECONDS)?,
            time_limit: finder.measured(&["time_limit", "timelimit"], SECONDS)?,
            least_run: finder.measured(&["least_run"], SECONDS)?,
            preemptable: finder.column(&["preemptable", "preemptible"])?,
            least: finder.column(&["min_tasks"])?,
            per_node: finder.column(&["per_node"])?,
            within: finder.column(&["within"])?,
            prefer_within: finder.column(&["prefer_within"])?,
        })
    }

    pub(super) fn terms(&self, row: Row<'_>, tasks: u32) -> Result<Terms, String> {
        let is_unlimited = |text: &str| ["unlimited", "infinite"].contains(&&*text.to_lowercase());
        let time_limit = self.time_limit.filter(|it| !row.text(it.index).is_some_and(is_unlimited));
        Ok(Terms {
            time_limit: optional_length(row, time_limit)?.filter(|it| !it.is_zero()),
            least_run: optional_length(row, self.least_run)?,
            is_protected: row.text(self.preemptable).is_some() && !yes(row, self.preemptable)?,
            crew: Some(self.crew(row, tasks)?).filter(|it| *it != Crew::default()).map(Box::new),
        })
    }

    fn crew(&self, row: Row<'_>, tasks: u32) -> Result<Crew, String> {
        let count = |column: Option<usize>, most, remedy| match column.zip(row.whole(column)?) {
            Some((column, count)) => match job::count(row.name(column), count, MOST_TASKS)? {
                count if (1..=most).contains(&count) => Ok(Some(count)),
                _ => Err(row.wrong(column, remedy)),
            },
            None => Ok(None),
        };
        let domain =
            |column: Option<usize>| Some(Domain::named(&row.known(column?)?.to_lowercase()));
        if domain(self.within).is_some() && domain(self.prefer_within).is_some() {
            return Err("within and prefer_within do not go together; leave one empty".into());
        }
        let resize = match (optional_length(row, self.resize_after)?, self.resize.stated(row)?) {
            (None, size) if size.is_zero() => None,
            (Some(after), size) if size.iter().next().is_some() => Some((after, size)),
            _ => return Err("a resize needs its time and its size; fill in resize_after and resize_memory, or neither".into()),
        };
        Ok(Crew {
            least: count(self.least, tasks, "give 1 or more, and no more than its tasks")?
                .filter(|&it| it < tasks),
            per_node: count(
                self.per_node,
                u32::MAX,
                "give at least 1, or leave it empty for no limit",
            )?,
            within: domain(self.within),
            prefer_within: domain(self.prefer_within),
            launcher: Some(self.launcher.asked(row)?).filter(|size| !size.is_zero()),
            resize,
        })
    }
}
