//! A failure as one HTML file, which has no script and needs no network.

use maud::{Markup, html};

use super::Failure;
use super::judge::Reports;
use super::timeline::{Deed, Moment, Timeline};
use crate::harness::page::page;

const LAST_ROWS: usize = 20;

impl Failure {
    /// A page with the broken property, a timeline of the lanes and tasks, and the state before it.
    pub fn to_html(&self) -> String {
        let body = html! {
            h1 { "“" (self.invariant) "” does not hold" }
            p.alarm { (self.detail) }
            @if let Some(timeline) = &self.timeline {
                @if let Some(reports) = &timeline.passed {
                    (state("The last state that passed", reports, timeline))
                }
                @if let Some(reports) = &timeline.failed {
                    (state("The state that failed", reports, timeline))
                }
                (self.moments(timeline))
            }
            details { summary { "The trace" } pre.scroll { (self.trace) } }
        };
        page(&format!("{} does not hold", self.invariant), &body)
    }

    /// The end comes first to the eye, and all before it is folded away.
    fn moments(&self, timeline: &Timeline) -> Markup {
        let moments = Vec::from_iter(&timeline.moments);
        let spells = Vec::from_iter(moments.chunk_by(|a, b| (a.at, &a.actor) == (b.at, &b.actor)));
        let (earlier, last) = spells.split_at(spells.len().saturating_sub(LAST_ROWS));
        html! {
            h2 { "Timeline" }
            p.note {
                "Time runs downward. Notices are bold, and mail within the engine is grey."
                @if timeline.dropped > 0 { " The first " (timeline.dropped) " events are left out." }
            }
            @if !earlier.is_empty() {
                details { summary { (earlier.len()) " earlier steps" } (rows(earlier, timeline)) }
            }
            (rows(last, timeline))
            p.alarm { (self.invariant) ": " (self.detail) }
        }
    }
}

/// A column for all that is outside the engine, and one for each lane that has acted.
fn rows(spells: &[&[&Moment]], timeline: &Timeline) -> Markup {
    let lanes = (0..timeline.layout.lanes()).map(|lane| timeline.layout.name_of(lane));
    let lanes = Vec::from_iter(lanes.filter(|lane| spells.iter().any(|it| it[0].actor == *lane)));
    html! {
        div.scroll { table.timeline {
            tr { th { "Time" } th { "Outside" } @for lane in &lanes { th { (lane) } } }
            @for spell in spells {
                @let column = lanes.iter().position(|lane| *lane == spell[0].actor);
                tr {
                    td { (humantime::format_duration(spell[0].at)) }
                    @for place in [None].into_iter().chain((0..lanes.len()).map(Some)) {
                        td.busy[place == column] {
                            @for moment in spell.iter().filter(|_| place == column) {
                                @let words = timeline.words(&moment.deed);
                                @match moment.deed {
                                    Deed::Told(_) => div { i { (moment.actor) ": " } (words) },
                                    Deed::Inner(_) => div.note { (words) },
                                    Deed::Notice(_) => div { b { (words) } },
                                }
                            }
                        }
                    }
                }
            }
        } }
    }
}

fn state(title: &str, reports: &Reports, names: &Timeline) -> Markup {
    let Reports { snapshot, containers, waits } = reports;
    html! {
        h2 { (title) ", at " (humantime::format_duration(snapshot.at)) }
        div.scroll { table.state {
            tr { th { "Node" } th { "State" } th { "Rack" } th { "Has" } th { "Runs" } th { "Holds room for" } }
            @for node in &snapshot.nodes {
                tr {
                    td { (node.name) } td { (format!("{:?}", node.state)) } td { (node.rack) } td { (node.total) }
                    td {
                        @for it in containers.iter().map(|it| &it.container).filter(|it| it.node == node.id) {
                            div { (it.id) " of " (names.app(it.id.app())) ": " (it.size) }
                        }
                    }
                    td { @for hold in &node.holds { div { (names.app(hold.app)) ": " (hold.size) } } }
                }
            }
        } }
        @for wait in waits { p { (wait.to_string().replacen(&wait.app.to_string(), &names.app(wait.app), 1)) } }
    }
}
