//! The part of a report that is about one run.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::chart::{Axis, GREY, Mark, Series, colour, css, draw};
use super::{figure, legend, observed, pace};
use crate::harness::replay::{Distribution, Figures, Levels, QueueSummary, Summary, span};

/// Of more queues, only the busiest get charts.
pub(super) const MOST_CHARTED: usize = 12;

pub(super) fn section(run: &Summary) -> Markup {
    let mut charted: Vec<_> = run.queues.iter().collect();
    charted.sort_by_key(|queue| Reverse(queue.figures.tasks.completed));
    charted.truncate(MOST_CHARTED);
    charted.sort_by_key(|queue| &queue.queue);
    html! {
        (headline(run))
        @if let Some(pace) = &run.pace { (pace::section(pace)) }
        h2 { "Queues" }
        (queues(run))
        (costs(run))
        (observed::section(run))
        h2 { "Use against guarantee" }
        p.note {
            "As a percentage of the cluster, in the resource of which the queue has most."
            @if charted.len() < run.queues.len() { " The charts show the " (MOST_CHARTED) " busiest queues." }
        }
        .charts { @for (index, queue) in charted.iter().enumerate() { (usage(run, queue, index)) } }
        h2 { "Backlog, waits and preemptions" }
        .charts { (backlog(&charted)) (waits(&charted)) (preemptions(&charted)) }
        // A real server does not tell its masters why they wait.
        @if run.pace.is_none() { h2 { "Waiting by cause" } (causes(run)) }
        h2 { "Cluster" }
        .charts { (cluster(run)) (balance(run)) @if run.capacity.gpus > 0.0 { (gpus(run)) } }
        @if run.pace.is_none() { h2 { "Slowest jobs" } (slowest(run)) }
    }
}

fn headline(run: &Summary) -> Markup {
    let Figures { jobs, tasks, wait_seconds, used_percent, .. } = &run.total;
    let cards = [
        (format!("{} of {}", jobs.finished, jobs.submitted), "jobs finished"),
        (span(run.simulated_seconds), if run.pace.is_some() { "of load" } else { "simulated" }),
        (wait_seconds.show(95.0), "wait to start, p95"),
        (format!("{used_percent:.0}%"), "of the cluster used"),
        (tasks.preempted.to_string(), "preemptions"),
        match &run.pace {
            Some(pace) => (format!("{:.0}", pace.sustained_per_second), "containers a second"),
            None => (run.node_failures.to_string(), "node failures"),
        },
    ];
    html! {
        p.note {
            (run.nodes) " nodes, load " (run.load) ", pacing " (run.pacing) ", seed " (run.seed) ". "
            @for assumption in &run.assumptions { (assumption) ". " }
            @for it in &run.skipped { (it.count) " records were skipped, as " (it.reason) ". " }
            @if run.audit_violations.is_empty() && run.pace.is_none() { "The audit is clean." }
        }
        @for violation in &run.audit_violations { p.alarm { "The audit found: " (violation) } }
        @for reason in run.unfinished.iter().take(MOST_CHARTED) { p.alarm { (reason) } }
        .cards { @for (value, name) in cards { div { b { (value) } small { (name) } } } }
    }
}

fn queues(run: &Summary) -> Markup {
    let columns = ["Queue", "Jobs", "Finished", "Tasks", "Preempted", "Lost", "Guarantee", "Used"];
    html! {
        .scroll { table {
            tr {
                @for name in columns { th { (name) } }
                @for name in ["Wait p50", "p95", "max", "Turnaround p95"] { th { (name) } }
            }
            @for QueueSummary { queue, guarantee_percent, figures } in &run.queues {
                @let Figures { jobs, tasks, .. } = figures;
                tr {
                    td { (queue) }
                    @for count in [jobs.submitted, jobs.finished, tasks.completed, tasks.preempted, tasks.lost] {
                        td { (count) }
                    }
                    @for percent in [guarantee_percent, &figures.used_percent] { td { (format!("{percent:.0}%")) } }
                    @for percent in [50.0, 95.0, 100.0] { td { (figures.wait_seconds.show(percent)) } }
                    td { (figures.turnaround_seconds.show(95.0)) }
                }
            }
        } }
    }
}

fn costs(run: &Summary) -> Markup {
    html! {
        .scroll { table {
            tr { th { "Queue" } @for name in Figures::COSTS { th { (name) } } }
            @for queue in &run.queues {
                tr { td { (queue.queue) } @for cell in queue.figures.costs() { td { (cell) } } }
            }
        } }
    }
}

pub(super) fn over_time(figures: &Figures, value: impl Fn(Levels) -> f64) -> Vec<(f64, f64)> {
    figures.timeline.points().map(|(time, levels)| (time, value(levels))).collect()
}

/// The percentage of jobs that waited no longer than each time.
pub(super) fn cumulative(times: &Distribution) -> Vec<(f64, f64)> {
    let steps = (0..=200).map(|step| f64::from(step) / 2.0).filter(|_| !times.is_empty());
    steps.map(|percent| (times.percentile(percent), percent)).collect()
}

fn usage(run: &Summary, queue: &QueueSummary, index: usize) -> Markup {
    let used = over_time(&queue.figures, |levels| levels.percent_of(run.capacity));
    let guarantee = [0.0, run.simulated_seconds].map(|time| (time, queue.guarantee_percent));
    let series =
        [Series(Mark::Area, colour(index), used), Series(Mark::Dashes, GREY, guarantee.into())];
    let chart = draw(Axis::Seconds, Axis::Percent("% of cluster"), &series);
    figure(&queue.queue, &[("used", colour(index)), ("guarantee", GREY)], &chart)
}

/// One line for each name.
pub(super) fn lines<'a>(
    title: &str,
    [x, y]: [Axis; 2],
    lines: impl Iterator<Item = (&'a str, Vec<(f64, f64)>)>,
) -> Markup {
    let line = |(index, (name, points))| {
        ((name, colour(index)), Series(Mark::Line, colour(index), points))
    };
    let (legend, series): (Vec<_>, Vec<_>) = lines.enumerate().map(line).unzip();
    figure(title, &legend, &draw(x, y, &series))
}

fn backlog(queues: &[&QueueSummary]) -> Markup {
    let each =
        queues.iter().map(|it| (&*it.queue, over_time(&it.figures, |levels| levels.backlog)));
    lines("Backlog", [Axis::Seconds, Axis::Count("containers wanted")], each)
}

fn waits(queues: &[&QueueSummary]) -> Markup {
    let each = queues.iter().map(|it| (&*it.queue, cumulative(&it.figures.wait_seconds)));
    lines("Wait for the first task", [Axis::Seconds, Axis::Percent("% of jobs started")], each)
}

fn preemptions(queues: &[&QueueSummary]) -> Markup {
    let each =
        queues.iter().map(|it| (&*it.queue, over_time(&it.figures, |levels| levels.preempted)));
    lines("Preemptions", [Axis::Seconds, Axis::Count("tasks preempted so far")], each)
}

fn causes(run: &Summary) -> Markup {
    let all = run.total.causes();
    let colours: Vec<_> = all.iter().enumerate().map(|(index, it)| (it.0, colour(index))).collect();
    html! {
        @if all.is_empty() { p { "No job lacked a container that it wanted." } } @else {
            p.note { "The time for which jobs lacked a container that they wanted, added up." }
            .scroll { table {
                tr { th { "Queue" } th { "Waiting" } th.text { "Causes" } th.text { "Mostly" } }
                @for QueueSummary { queue, figures, .. } in &run.queues {
                    @let causes = figures.causes();
                    @let total: f64 = causes.iter().map(|(_, seconds)| seconds).sum();
                    @if let Some((main, most)) = causes.first() {
                        tr {
                            td { (queue) }
                            td { (span(total)) }
                            td width="55%" { .bar {
                                @for (cause, colour) in &colours {
                                    @if let Some(seconds) = figures.waiting_seconds_by_cause.get(cause) {
                                        div title={ (cause) ": " (span(*seconds)) }
                                            style=(format!("flex:{:.1};background:{}", seconds / total * 1e3, css(*colour))) {}
                                    }
                                }
                            } }
                            td.text { (main) ", " (format!("{:.0}%", most / total * 100.0)) }
                        }
                    }
                }
            } }
            (legend(&colours))
        }
    }
}

fn cluster(run: &Summary) -> Markup {
    let percent = |part: fn(Levels) -> f64| {
        over_time(&run.total, |levels| part(levels) / part(run.capacity).max(1.0) * 100.0)
    };
    let each = [("memory", percent(|it| it.memory)), ("vcores", percent(|it| it.vcores))];
    lines("Allocation", [Axis::Seconds, Axis::Percent("% of cluster")], each.into_iter())
}

fn balance(run: &Summary) -> Markup {
    let mut percents = run.node_percents.clone();
    percents.sort_by(|one, other| other.total_cmp(one));
    let at = |step: usize| {
        Some((
            step as f64 / 2.0,
            *percents.get((step * percents.len() / 200).min(percents.len().checked_sub(1)?))?,
        ))
    };
    let series = [Series(Mark::Area, colour(0), (0..=200).filter_map(at).collect())];
    let chart =
        draw(Axis::Percent("% of nodes, busiest first"), Axis::Percent("% of node"), &series);
    figure("Node balance", &[("average allocation over the run", colour(0))], &chart)
}

fn gpus(run: &Summary) -> Markup {
    let mut each = vec![("allocated", over_time(&run.total, |levels| levels.gpus))];
    each.extend(
        run.knows_gpu_use.then(|| ("busy, in total", over_time(&run.total, |it| it.busy_gpus))),
    );
    let title = format!("GPU allocation and utilisation, of {} GPUs", run.capacity.gpus);
    html! {
        div {
            (lines(&title, [Axis::Seconds, Axis::Count("GPUs")], each.into_iter()))
            @if !run.knows_gpu_use { p.note { "The trace does not record how busy its GPUs were." } }
        }
    }
}

fn slowest(run: &Summary) -> Markup {
    html! {
        @if run.slowest_jobs.is_empty() { p { "No job waited." } } @else {
            .scroll { table {
                tr {
                    th { "Job" } th.text { "Queue" } th.text { "State" } th { "Submitted" } th { "Waiting" }
                    th.text { "Mostly because" }
                }
                @for job in &run.slowest_jobs {
                    tr {
                        td { (job.id) } td.text { (job.queue) } td.text { (job.state) }
                        td { (span(job.submit_s)) } td { (span(job.waiting_s)) } td.prose { (job.explanation) }
                    }
                }
            } }
        }
    }
}
