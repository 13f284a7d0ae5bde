//! Results as one HTML file.

mod chart;
mod observed;
mod pace;
mod run;
mod variants;

use maud::{Markup, html};

use super::compare::Comparison;
use super::page::page;

/// The page for a comparison, or with [`Comparison::from`] for a single run. Names from the trace
/// and the settings stay text.
pub(crate) fn html(comparison: &Comparison) -> String {
    let variants = comparison.variants.iter();
    let runs: Vec<_> = variants.filter_map(|it| Some((&it.name, it.runs.first()?))).collect();
    let trace = runs.first().map_or("", |(_, run)| &run.trace);
    let body = html! {
        @match runs.first().and_then(|(_, run)| run.pace.as_ref()) {
            Some(pace) => h1 { "Load on " (pace.server) ": " (trace) },
            None => h1 { "Replay of " (trace) },
        }
        @if let [(_, only)] = runs[..] {
            (run::section(only))
        } @else {
            (variants::section(comparison))
            @for (name, run) in runs {
                details {
                    summary { (name) " in detail, with seed " (run.seed) }
                    (run::section(run))
                }
            }
        }
    };
    page(trace, &body)
}

/// A chart under its title, with a legend of names and colours.
fn figure(title: &str, legend: &[(&str, chart::Colour)], chart: &Markup) -> Markup {
    html! {
        figure {
            figcaption { (title) }
            (chart)
            (self::legend(legend))
        }
    }
}

fn legend(entries: &[(&str, chart::Colour)]) -> Markup {
    html! {
        ul.legend {
            @for (name, colour) in entries {
                li { i style={ "background:" (chart::css(*colour)) } {} (name) }
            }
        }
    }
}
