//! What happened in a run, in words, for whoever has to understand a failure.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::judge::Reports;
use crate::engine::probe::{AppEvent, Event, Flush, Layout, Piece, QueueEvent, Take, kinds_of};
use crate::{AppId, NodeId, NoticeKind};

/// Only the last so many are kept.
const MOST_MOMENTS: usize = 2000;

#[derive(Debug, Clone)]
pub(super) struct Timeline {
    pub(super) layout: Layout,
    pub(super) moments: VecDeque<Moment>,
    /// How many earlier ones are no longer kept.
    pub(super) dropped: usize,
    /// The last state that passed, and a later one if that did not.
    pub(super) passed: Option<Reports>,
    pub(super) failed: Option<Reports>,
    nodes: BTreeMap<NodeId, String>,
    apps: BTreeMap<AppId, String>,
    now: Duration,
    /// Whoever makes the next call.
    caller: String,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Moment {
    pub(super) at: Duration,
    pub(super) actor: String,
    pub(super) deed: Deed,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Deed {
    /// A line of the trace, or what a host says or does.
    Told(String),
    /// What only the engine knows of.
    Inner(String),
    Notice(NoticeKind),
}

impl Timeline {
    pub(super) fn new(layout: Layout) -> Self {
        let (moments, dropped, passed, failed, nodes, apps, now, caller) = Default::default();
        Self { layout, moments, dropped, passed, failed, nodes, apps, now, caller }
    }

    pub(super) fn turn_to(&mut self, caller: &str, now: Duration) {
        (self.caller, self.now) = (caller.into(), now);
    }

    pub(super) fn tell(&mut self, text: String) {
        self.push(self.caller.clone(), Deed::Told(text));
    }

    pub(super) fn call(&mut self, event: &Event) {
        let text = match event {
            Event::App(app, AppEvent::LetGo(ask))
            | Event::Queue(QueueEvent::Forward(app, AppEvent::LetGo(ask))) => {
                format!("drops lease {ask} of {app}")
            }
            Event::App(app, AppEvent::Close) => format!("drops its job {app}"),
            _ => match (event.call_name(), event.app()) {
                (Some(name), Some(app)) => format!("calls {name} of {app}"),
                (Some(name), None) => format!("calls {name}"),
                (None, _) => format!("sends {}", describe([event])),
            },
        };
        self.tell(text);
    }

    /// Of a turn that only the judge has asked for, the notices alone count.
    pub(super) fn flush(&mut self, flush: &Flush<'_>, sent: usize, is_seen: bool) {
        let lane = self.layout.name_of(flush.turn.lane);
        self.now = flush.now.since_start();
        let took = match flush.turn.take {
            Take::AllMail => Some("handles its mail"),
            Take::FirstPiece => Some("handles one piece of mail"),
            Take::Nothing => None,
        };
        let mut deeds = Vec::from_iter(took.map(|text| Deed::Inner(text.into())));
        for piece in &flush.pieces[..sent] {
            match *piece {
                Piece::Mail(to) => {
                    let (events, to) =
                        (describe(&flush.outbox.batches[to]), self.layout.name_of(to));
                    deeds.push(Deed::Inner(format!("sends {to} {events}")));
                }
                Piece::Notices => {
                    deeds.extend(
                        flush.outbox.notices.iter().map(|it| Deed::Notice(it.kind.clone())),
                    );
                }
                Piece::Answers(_) => deeds.push(Deed::Inner("answers".into())),
            }
        }
        let deeds = deeds.into_iter().filter(|deed| is_seen || matches!(deed, Deed::Notice(_)));
        deeds.for_each(|deed| self.push(lane.clone(), deed));
    }

    /// A state that is about to be judged.
    pub(super) fn see(&mut self, reports: &Reports) {
        self.nodes.extend(reports.snapshot.nodes.iter().map(|it| (it.id, it.name.clone())));
        let named = reports.snapshot.apps.iter().filter(|app| !app.name.is_empty());
        self.apps.extend(named.map(|app| (app.id, app.name.clone())));
        self.failed = Some(reports.clone());
    }

    pub(super) fn pass(&mut self) {
        self.passed = self.failed.take();
    }

    pub(super) fn node(&self, id: NodeId) -> String {
        self.nodes.get(&id).cloned().unwrap_or_else(|| id.to_string())
    }

    pub(super) fn app(&self, id: AppId) -> String {
        self.apps.get(&id).map_or_else(|| id.to_string(), |name| format!("{id} ({name})"))
    }

    pub(super) fn words(&self, deed: &Deed) -> String {
        let notice = match deed {
            Deed::Told(text) | Deed::Inner(text) => return text.clone(),
            Deed::Notice(notice) => notice,
        };
        match notice {
            NoticeKind::Node { node, state } => format!("{} is {state:?}", self.node(*node)),
            NoticeKind::App { app, state } => format!("{} is {state:?}", self.app(*app)),
            NoticeKind::Attempt { app, attempt, state } => {
                format!("attempt {attempt} of {} is {state:?}", self.app(*app))
            }
            NoticeKind::Granted { container: it } => {
                format!("{} is granted on {}, with {}", it.id, self.node(it.node), it.size)
            }
            NoticeKind::Resized { container } => format!("{} has {}", container.id, container.size),
            NoticeKind::Warned { container } => format!("{container} is warned"),
            NoticeKind::Reprieved { container } => format!("{container} is reprieved"),
            NoticeKind::Preempted { app, victims, .. } => {
                let victims = Vec::from_iter(victims.iter().map(ToString::to_string)).join(", ");
                format!("{} preempts {victims}", self.app(*app))
            }
            NoticeKind::Ended { container, exit } => format!("{container} has ended: {exit}"),
            NoticeKind::QueueCreated { queue } => format!("{queue} is created"),
            NoticeKind::QueueRemoved { queue } => format!("{queue} is removed"),
        }
    }

    pub(super) fn line(&self, Moment { at, actor, deed }: &Moment) -> String {
        format!("{:>7}  {actor}: {}", humantime::format_duration(*at).to_string(), self.words(deed))
    }

    fn push(&mut self, actor: String, deed: Deed) {
        if self.moments.len() == MOST_MOMENTS {
            self.moments.pop_front();
            self.dropped += 1;
        }
        self.moments.push_back(Moment { at: self.now, actor, deed });
    }
}

/// Such as `completion, 2 × grant`.
fn describe<'a>(events: impl IntoIterator<Item = &'a Event>) -> String {
    let mut counts: BTreeMap<&str, u64> = BTreeMap::new();
    for event in events {
        let kinds = event.call_name().map_or_else(|| kinds_of(event), |name| vec![(name, 1)]);
        kinds.into_iter().for_each(|(kind, count)| *counts.entry(kind).or_default() += count);
    }
    let words = counts.into_iter().map(|(kind, count)| match count {
        1 => kind.to_owned(),
        _ => format!("{count} × {kind}"),
    });
    Vec::from_iter(words).join(", ")
}
