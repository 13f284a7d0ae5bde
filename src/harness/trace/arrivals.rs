//! The jobs of a trace in order of time, read as they are needed.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;

use super::job::{Job, Record};
use super::{Reader, Trace, TraceError};

/// The longest that an added job follows the one that it repeats.
const LONGEST_ECHO: Duration = Duration::from_secs(3600);

pub(crate) struct Arrivals {
    feeds: Vec<Feed>,
    /// By time, and then in the order of reading.
    waiting: BTreeMap<(Duration, u64), Job>,
    queued: u64,
    load: f64,
    echo: Duration,
    dice: Rng,
}

struct Feed {
    reader: Box<dyn Reader>,
    /// Subtracted from every time.
    origin: Duration,
    disorder: Duration,
    /// No job that is yet to be read is earlier than this.
    horizon: Duration,
}

impl Arrivals {
    /// At a `load` of 1.3 every job comes once, and with a chance of 0.3 a second time.
    pub(crate) fn new(trace: &Trace, load: f64, seed: u64) -> Result<Self, TraceError> {
        let feed = |part: &super::Part| {
            let (reader, disorder) = (part.open(&trace.options)?, part.disorder);
            let origin =
                if part.format.is_dated(part.first) { trace.origin } else { Duration::ZERO };
            Ok(Feed { reader, origin, disorder, horizon: Duration::ZERO })
        };
        Ok(Self {
            feeds: trace.parts.iter().map(feed).collect::<Result<_, _>>()?,
            waiting: BTreeMap::new(),
            queued: 0,
            load,
            echo: (trace.span() / 10).min(LONGEST_ECHO),
            dice: Rng::with_seed(seed),
        })
    }

    /// When the next job is submitted.
    pub(crate) fn next_time(&mut self) -> Result<Option<Duration>, TraceError> {
        loop {
            let first = self.waiting.first_key_value().map(|(&(time, _), _)| time);
            let behind = self.feeds.iter().enumerate().min_by_key(|(_, feed)| feed.horizon);
            match behind {
                Some((index, feed)) if first.is_none_or(|it| feed.horizon < it) => {
                    self.read(index)?
                }
                _ => return Ok(first),
            }
        }
    }

    pub(crate) fn take_due(&mut self, now: Duration) -> Result<Option<Job>, TraceError> {
        let is_due = self.next_time()?.is_some_and(|time| time <= now);
        Ok(is_due.then(|| self.waiting.pop_first()).flatten().map(|(_, job)| job))
    }

    fn read(&mut self, index: usize) -> Result<(), TraceError> {
        let feed = &mut self.feeds[index];
        match feed.reader.next()? {
            None => drop(self.feeds.remove(index)),
            Some((_, Record::Job(mut job, copies))) => {
                job.submit = job.submit.saturating_sub(feed.origin);
                feed.horizon = feed.horizon.max(job.submit.saturating_sub(feed.disorder));
                match copies {
                    1 => self.scale(job),
                    _ => (1..=copies).for_each(|copy| {
                        self.scale(Job { id: format!("{}#{copy}", job.id), ..job.clone() });
                    }),
                }
            }
            Some(_) => {}
        }
        Ok(())
    }

    /// Each job has dice of its own, so that a higher load holds every job of a lower one.
    fn scale(&mut self, job: Job) {
        let mut dice = self.dice.fork();
        let times = (self.load + dice.f64()) as u32;
        let echo = |number| Job {
            id: format!("{}+{number}", job.id),
            submit: job.submit + Duration::from_millis(dice.u64(..=self.echo.as_millis() as u64)),
            observed: Default::default(),
            ..job.clone()
        };
        let echoes: Vec<_> = (1..times).map(echo).collect();
        for job in (times > 0).then_some(job).into_iter().chain(echoes) {
            self.waiting.insert((job.submit, self.queued), job);
            self.queued += 1;
        }
    }
}
