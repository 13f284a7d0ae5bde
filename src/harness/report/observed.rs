//! The part of a report that sets a replay beside what the real cluster did.

use maud::{Markup, html};

use super::chart::Axis;
use super::run::{cumulative, lines};
use crate::harness::replay::{Summary, span};

const SIDES: [&str; 2] = ["simulated", "observed"];
const PERCENTS: [f64; 2] = [50.0, 95.0];

/// It is empty unless the trace has such times.
pub(super) fn section(run: &Summary) -> Markup {
    html! {
        @if run.total.against_observed().next().is_some() {
            h2 { "Simulated against observed" }
            p.note { "The closer these are on today's settings, the more a change can be judged by a replay." }
            @if let Some(doubt) = run.doubt() { p.alarm { "Warning: " (doubt) "." } }
            .scroll { table {
                tr {
                    th { "Queue" } th.text { "Time" }
                    @for percent in PERCENTS { th { "Simulated p" (percent) } th { "Observed p" (percent) } }
                }
                @for queue in &run.queues {
                    @for (name, both) in queue.figures.against_observed() {
                        tr {
                            td { (queue.queue) } td.text { (name) }
                            @for percent in PERCENTS { @for times in both { td { (span(times.percentile(percent))) } } }
                        }
                    }
                }
            } }
            .charts {
                @for (name, both) in run.total.against_observed() {
                    @let each = SIDES.into_iter().zip(both.map(cumulative));
                    (lines(&format!("All jobs, by {name}"), [Axis::Seconds, Axis::Percent("% of jobs")], each))
                }
            }
        }
    }
}
