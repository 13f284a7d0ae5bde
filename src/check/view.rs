use std::fmt;
use std::rc::Rc;

use super::host::Lasting;
use super::judge::Reports;
use crate::{AppReport, Container, NodeReport, Notice, Snapshot, Wait};

/// What a property sees: the cluster at a moment when the engine has nothing in flight.
pub struct View<'a> {
    pub(super) reports: &'a Reports,
    pub(super) waits: &'a [Wait],
    pub(super) notices: &'a [Notice],
    pub(super) host: Option<(&'a Lasting, bool)>,
}

/// A job or an application in a [`View`].
#[derive(Debug, Clone, Copy)]
pub struct JobView<'a> {
    view: &'a View<'a>,
    report: &'a AppReport,
}

impl View<'_> {
    /// The time, and the partitions, queues, nodes and applications.
    pub fn snapshot(&self) -> &Snapshot {
        &self.reports.snapshot
    }

    /// All jobs and applications, oldest first, with those that have ended since the engine started.
    pub fn jobs(&self) -> impl Iterator<Item = JobView<'_>> {
        self.snapshot().apps.iter().map(|report| JobView { view: self, report })
    }

    /// The newest with this [name](crate::JobBuilder::name), which in a scenario is the application's.
    pub fn job(&self, name: &str) -> Option<JobView<'_>> {
        self.jobs().filter(|job| job.report.name == name).last()
    }

    /// Each container that is granted, with its node.
    pub fn containers(&self) -> impl Iterator<Item = (&Container, &NodeReport)> {
        self.reports.containers.iter().filter_map(|report| {
            let node =
                self.snapshot().nodes.iter().find(|node| node.id == report.container.node)?;
            Some((&report.container, node))
        })
    }

    /// All that waits, and why.
    pub fn waits(&self) -> &[Wait] {
        self.waits
    }

    /// Every notice of the run so far.
    pub fn notices(&self) -> &[Notice] {
        self.notices
    }

    /// What a host keeps in [`Sim::lasting`](super::Sim::lasting), once it has any.
    pub fn lasting<T: 'static>(&self) -> Option<Rc<T>> {
        self.host?.0.get()
    }

    /// Whether a host has acted on all that it has been told. Until then its books may lag.
    pub fn is_host_idle(&self) -> bool {
        self.host.is_none_or(|(_, is_idle)| is_idle)
    }
}

impl<'a> JobView<'a> {
    /// Its name, queue, state and totals.
    pub fn report(self) -> &'a AppReport {
        self.report
    }

    /// Each of its containers, with its node.
    pub fn containers(self) -> impl Iterator<Item = (&'a Container, &'a NodeReport)> {
        self.view.containers().filter(move |(container, _)| container.id.app() == self.report.id)
    }

    /// What it waits for.
    pub fn waits(self) -> impl Iterator<Item = &'a Wait> {
        self.view.waits.iter().filter(move |wait| wait.app == self.report.id)
    }
}

impl fmt::Debug for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("at", &self.snapshot().at).finish_non_exhaustive()
    }
}
