//! Hadoop's SYNTH format, which describes jobs by their distributions.

use std::time::Duration;

use fastrand::Rng;

use super::job::{self, Job, MOST_COPIES, MOST_NODES, MOST_TASKS, Machine, Place, Record, Tasks};
use super::json::{Fields, Stream, number};
use super::sls::Kind;
use super::{Reader, TraceError};
use crate::Resources;

/// Each task is drawn and kept singly.
const MOST_DRAWN_TASKS: u32 = MOST_TASKS / 10;
const LARGEST_MIB: usize = 16;

pub(super) struct Generator {
    objects: Stream,
    plan: Option<Plan>,
}

struct Plan {
    nodes: u32,
    racks: u32,
    workloads: Choice<Workload>,
    /// The start and the workload of each job that is left, the earliest last.
    starts: Vec<(Duration, usize)>,
    made: u32,
    dice: Rng,
}

struct Workload {
    queue: Option<String>,
    /// Ranges of whole seconds.
    times: Choice<(u64, u64)>,
    classes: Choice<Class>,
}

struct Class {
    user: Option<String>,
    /// In seconds, for a stream.
    lasts: Option<Sample>,
    tasks: Vec<TaskClass>,
}

struct TaskClass {
    stage: u32,
    count: Sample,
    millis: Sample,
    memory: Sample,
    vcores: Sample,
}

enum Sample {
    Constant(f64),
    Normal { mean: f64, deviation: f64 },
    LogNormal { mu: f64, sigma: f64 },
    Discrete(Choice<f64>),
}

/// Things, each with the sum of the weights up to and including its own.
struct Choice<T>(Vec<(f64, T)>);

impl Generator {
    pub(super) fn new(objects: Stream) -> Self {
        Self { objects, plan: None }
    }
}

impl Reader for Generator {
    fn next(&mut self) -> Result<Option<(u64, Record)>, TraceError> {
        let record = match self.plan.as_mut().and_then(Plan::next_job) {
            Some(record) => record,
            None => {
                let Some(plan) = self.objects.object(Plan::new)? else { return Ok(None) };
                let plan = self.plan.insert(plan);
                Ok(Record::Nodes(Machine::numbered(plan.nodes, plan.racks)))
            }
        };
        Ok(Some((self.objects.line, record.map_err(|sentence| self.objects.error(sentence))?)))
    }
}

impl Plan {
    fn new(object: &Fields<'_>) -> Result<Self, String> {
        if object.length > LARGEST_MIB << 20 {
            return Err(format!(
                "the description is above the limit of {LARGEST_MIB} MiB; shorten it"
            ));
        }
        let count = |key, most| job::count(key, or_zero(object, key)?, most);
        let nodes = count("num_nodes", MOST_NODES)?;
        let racks = nodes / count("nodes_per_rack", u32::MAX)?.max(1);
        let workloads = Choice::of(object, "workloads", "workload_weight", Workload::new)?;
        let mut dice = Rng::with_seed(or_zero(object, "rand_seed")? as i64 as u64);
        let start = |_| {
            let workload = workloads.index(&mut dice);
            let &(from, to) = workloads.0[workload].1.times.draw(&mut dice);
            (Duration::from_secs(dice.u64(from..to.max(from + 1))), workload)
        };
        let mut starts: Vec<_> = (0..count("num_jobs", MOST_COPIES)?).map(start).collect();
        starts.sort_unstable_by(|one, other| other.cmp(one));
        Ok(Self { nodes, racks, workloads, starts, made: 0, dice })
    }

    fn next_job(&mut self) -> Option<Result<Record, String>> {
        let (submit, workload) = self.starts.pop()?;
        self.made += 1;
        Some(self.job(submit, workload))
    }

    fn job(&mut self, submit: Duration, workload: usize) -> Result<Record, String> {
        let (workload, dice) = (&self.workloads.0[workload].1, &mut self.dice);
        let class = workload.classes.draw(dice);
        let mut tasks = Vec::new();
        for class in &class.tasks {
            let room = MOST_DRAWN_TASKS - tasks.len() as u32;
            let count = job::count("a job's number of tasks", class.count.draw(dice), room)?;
            let memory = job::amount("max_memory", class.memory.draw(dice).max(1024.0))?;
            let vcores = job::amount("max_vcores", class.vcores.draw(dice).max(1.0))?;
            let size = Resources::new(memory as u64, vcores as u64);
            for _ in 0..count {
                let duration = job::time("a task's time", class.millis.draw(dice).max(1.0), 1e-3)?;
                let host =
                    (self.nodes > 0).then(|| Place::numbered(dice.u32(..self.nodes), self.racks));
                let (size, stage) = (size.clone(), class.stage);
                tasks.push(Tasks { count: 1, duration, size, stage, host, ..Tasks::default() });
            }
        }
        if tasks.is_empty() {
            return Ok(Record::Skipped("the job has no tasks"));
        }
        let job = Job {
            id: format!("job_{}", self.made),
            queue: workload.queue.clone(),
            user: class.user.clone(),
            submit,
            master: Some(Resources::default()),
            lasts: class
                .lasts
                .as_ref()
                .map(|it| job::time("duration", it.draw(dice), 1.0))
                .transpose()?,
            tasks: tasks.into(),
            ..Job::default()
        };
        Ok(Record::Job(job.checked()?, 1))
    }
}

impl Workload {
    fn new(object: &Fields<'_>) -> Result<Self, String> {
        let mut times = Choice::of(object, "time_distribution", "weight", |entry| {
            job::time("time", or_zero(entry, "time")?, 1.0).map(|it| (it.as_secs(), it.as_secs()))
        })?;
        for index in 1..times.0.len() {
            times.0[index - 1].1.1 = times.0[index].1.0;
        }
        let classes = Choice::of(object, "job_classes", "class_weight", Class::new)?;
        Ok(Self { queue: object.text("queue_name")?, times, classes })
    }
}

impl Class {
    fn new(object: &Fields<'_>) -> Result<Self, String> {
        let user = object.text("user_name")?;
        if !object.has("tasks") {
            let tasks = vec![
                TaskClass::flat(object, 0, "m", "map")?,
                TaskClass::flat(object, 1, "r", "reduce")?,
            ];
            return Ok(Self { user, lasts: None, tasks });
        }
        let kind = Kind::parse(object.text("type")?)?;
        let task = |task: &Fields<'_>| {
            let [count, millis, memory, vcores] =
                ["count", "time", "max_memory", "max_vcores"].map(|key| Sample::new(task, key));
            let stage = kind.stage(task.text("type")?)?;
            Ok(TaskClass {
                stage,
                count: count?,
                millis: millis?,
                memory: memory?,
                vcores: vcores?,
            })
        };
        let tasks = object.objects("tasks").map(|it| task(&it?)).collect::<Result<_, String>>()?;
        let lasts = (kind == Kind::Stream).then(|| Sample::new(object, "duration")).transpose()?;
        Ok(Self { user, lasts, tasks })
    }
}

impl TaskClass {
    /// From the older form, whose keys begin with a letter or a word.
    fn flat(object: &Fields<'_>, stage: u32, letter: &str, word: &str) -> Result<Self, String> {
        let sample = |key: String| match or_zero(object, &format!("{key}_avg"))? {
            0.0 => Ok(Sample::Constant(0.0)),
            mean => Sample::spread(&key, mean, or_zero(object, &format!("{key}_stddev"))?, false),
        };
        Ok(Self {
            stage,
            count: sample(format!("{letter}tasks"))?,
            millis: sample(format!("{letter}time"))?,
            memory: sample(format!("{word}_max_memory"))?,
            vcores: sample(format!("{word}_max_vcores"))?,
        })
    }
}

impl Sample {
    fn new(parent: &Fields<'_>, key: &str) -> Result<Self, String> {
        let wrong = || format!("{key} is no sample; give val, or val and std, or discrete");
        let Some(value) = parent.get(key) else { return Ok(Self::Constant(0.0)) };
        let object = Fields::new(key, value).map_err(|_| wrong())?;
        let numbers =
            |list| object.list(list).map(|it| number(key, it)).collect::<Result<Vec<_>, _>>();
        match (object.number("val")?, object.number("std")?, object.has("discrete")) {
            (Some(value), None, false) if value >= 0.0 => Ok(Self::Constant(value)),
            (Some(value), None, false) => Err(format!("{key} is {value}; it cannot be negative")),
            (Some(mean), Some(deviation), false) => {
                let is_normal =
                    object.text("dist")?.is_some_and(|it| it.eq_ignore_ascii_case("norm"));
                Self::spread(key, mean, deviation, is_normal)
            }
            (None, None, true) => {
                let (values, mut weights) = (numbers("discrete")?, numbers("weights")?);
                if weights.is_empty() {
                    weights = vec![1.0; values.len()];
                }
                if weights.len() != values.len() {
                    return Err(format!(
                        "{key} has more or fewer weights than values; give one for each"
                    ));
                }
                Choice::new(key, weights.into_iter().zip(values)).map(Self::Discrete)
            }
            _ => Err(wrong()),
        }
    }

    fn spread(key: &str, mean: f64, deviation: f64, is_normal: bool) -> Result<Self, String> {
        if mean <= 0.0 || deviation < 0.0 {
            return Err(format!(
                "{key} has mean {mean} and deviation {deviation}; make both positive"
            ));
        }
        let deviation = if deviation == 0.0 { mean / 6.0 } else { deviation };
        let variance = (deviation / mean).powi(2).ln_1p();
        Ok(match is_normal {
            true => Self::Normal { mean, deviation },
            false => Self::LogNormal { mu: mean.ln() - variance / 2.0, sigma: variance.sqrt() },
        })
    }

    /// A whole number that is not negative.
    fn draw(&self, dice: &mut Rng) -> f64 {
        // The Box-Muller transform.
        let mut normal =
            || (-2.0 * (1.0 - dice.f64()).ln()).sqrt() * (std::f64::consts::TAU * dice.f64()).cos();
        let value = match self {
            Self::Constant(value) => *value,
            Self::Normal { mean, deviation } => mean + deviation * normal(),
            Self::LogNormal { mu, sigma } => (mu + sigma * normal()).exp(),
            Self::Discrete(choice) => *choice.draw(dice),
        };
        value.round().max(0.0)
    }
}

impl<T> Choice<T> {
    fn new(key: &str, weighted: impl IntoIterator<Item = (f64, T)>) -> Result<Self, String> {
        let (mut sum, mut entries) = (0.0, Vec::new());
        for (weight, thing) in weighted {
            sum += job::amount(&format!("a weight of {key}"), weight)?;
            entries.push((sum, thing));
        }
        (sum > 0.0)
            .then_some(Self(entries))
            .ok_or_else(|| format!("nothing in {key} has a weight; give one"))
    }

    /// From a list of objects, each of which has its weight.
    fn of(
        parent: &Fields<'_>,
        key: &str,
        weight: &str,
        read: impl Fn(&Fields<'_>) -> Result<T, String>,
    ) -> Result<Self, String> {
        let entries =
            parent.objects(key).map(|it| it.and_then(|it| Ok((or_zero(&it, weight)?, read(&it)?))));
        Self::new(key, entries.collect::<Result<Vec<_>, String>>()?)
    }

    fn index(&self, dice: &mut Rng) -> usize {
        let last = self.0.len() - 1;
        let point = dice.f64() * self.0[last].0;
        self.0.partition_point(|&(sum, _)| sum <= point).min(last)
    }

    fn draw(&self, dice: &mut Rng) -> &T {
        &self.0[self.index(dice)].1
    }
}

fn or_zero(object: &Fields<'_>, key: &str) -> Result<f64, String> {
    object.number(key).map(Option::unwrap_or_default)
}
