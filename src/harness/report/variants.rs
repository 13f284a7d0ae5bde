//! The part of a report that sets variants side by side.

use maud::{Markup, html};

use super::chart::Axis;
use super::run::{MOST_CHARTED, cumulative, lines, over_time};
use crate::harness::compare::{Change, Comparison, Line};
use crate::harness::replay::Figures;

pub(super) fn section(comparison: &Comparison) -> Markup {
    let table = comparison.lines();
    let mut queues: Vec<_> = table.iter().map(|line| &*line.queue).collect();
    queues.dedup();
    html! {
        h2 { "Variants" }
        p.note {
            (comparison.legend()) "."
        }
        .scroll { table {
            tr {
                th { "Queue" } th.text { "Figure" }
                @for variant in &comparison.variants {
                    th.text {
                        (variant.name)
                        @if let Some(run) = variant.runs.first() {
                            br; small { (run.nodes) " nodes, load " (run.load) ", pacing " (run.pacing) }
                        }
                    }
                }
            }
            @for lines in table.chunk_by(|one, other| one.queue == other.queue) {
                @for (index, line) in lines.iter().enumerate() {
                    tr { td { @if index == 0 { b { (line.queue) } } } td.text { (line.metric) } (cells(line)) }
                }
            }
        } }
        h2 { "Wait for the first task, with the first seed" }
        .charts {
            @for queue in queues.iter().take(MOST_CHARTED) {
                (chart(comparison, queue, Axis::Percent("% of jobs started"), |it| cumulative(&it.wait_seconds)))
            }
        }
        h2 { "Backlog, with the first seed" }
        .charts {
            @for queue in queues.iter().take(MOST_CHARTED) {
                (chart(comparison, queue, Axis::Count("containers wanted"), |it| over_time(it, |it| it.backlog)))
            }
        }
    }
}

fn cells(line: &Line) -> Markup {
    html! {
        @for cell in &line.cells {
            @let verdict = match cell.and_then(|cell| cell.change) {
                Some(Change::Better) => "better",
                Some(Change::Worse) => "worse",
                _ => "",
            };
            td class={ "text " (verdict) } {
                @if let Some(cell) = cell { (line.metric.show_spread(cell.spread)) " " b { (verdict) } } @else { "–" }
            }
        }
    }
}

fn chart(
    comparison: &Comparison,
    queue: &str,
    y: Axis,
    points: fn(&Figures) -> Vec<(f64, f64)>,
) -> Markup {
    let each = comparison.variants.iter().map(|variant| {
        let figures = variant.runs.first().and_then(|run| run.figures_of(queue));
        (&*variant.name, figures.as_ref().map(points).unwrap_or_default())
    });
    lines(queue, [Axis::Seconds, y], each)
}
