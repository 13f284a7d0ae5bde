//! What masters call: register, allocate and finish.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use prost::Message;

use super::asks::{Asks, Change, LONGEST_PLACE};
use super::{Application, Apps, Grant, Grants, ProgressSaver, State, Supervisor};
use crate::server::keys::Keys;
use crate::server::nodes::Nodes;
use crate::server::queues::QueueReports;
use crate::server::term::Term;
use crate::server::view::Viewer;
use crate::yarn::wire::{
    self, AllocateRequest, AllocateResponse, AttemptId, ContainerId, FinalApplicationStatus,
    FinishApplicationMasterRequest, MasterTokenIdentifier, NodeToken, Priority,
    RegisterApplicationMasterRequest, RegisterApplicationMasterResponse, SchedulerResourceTypes,
    YarnApplicationState,
};
use crate::yarn::{Class, Fault, next_response_id};
use crate::{Allocate, Allocation, Calculator, Error, Exit, Outcome};

/// What a master's token says.
pub(crate) type MasterLogin = MasterTokenIdentifier;

const LONGEST_ADDRESS: usize = 2048;
const MOST_AVOIDED: usize = 100_000;
/// More early releases than any application has containers are a master's mistake.
const MOST_EARLY_RELEASES: usize = 1 << 20;

/// One attempt's conversation.
#[derive(Default)]
pub(super) struct Session {
    asks: Asks,
    response_id: i32,
    /// The last answer, in case that was lost.
    response: Vec<u8>,
    /// Containers whose end was in that answer. Their nodes may forget them once it has arrived.
    pub(super) told: Vec<ContainerId>,
    /// By a node's registration: the key of the token that the master has for it.
    node_tokens: HashMap<u64, i32>,
    node_news_seen: u64,
    /// Kept only to bound it.
    blacklist: HashSet<String>,
    last_heard: Option<Instant>,
    /// Its master was stored before a restart, and its node shows that it was never started.
    pub(super) lacks_master: bool,
}

impl Session {
    fn avoid(&mut self, change: &wire::ResourceBlacklistRequest) -> Result<(), Fault> {
        let added = &change.blacklist_additions;
        if self.blacklist.len() + added.len() > MOST_AVOIDED
            || added.iter().any(|it| it.len() > LONGEST_PLACE)
        {
            let rule =
                format!("a blacklist has up to {MOST_AVOIDED} names of {LONGEST_PLACE} bytes");
            return Err(Class::InvalidResourceRequest.because(rule));
        }
        self.blacklist.extend(added.iter().cloned());
        change.blacklist_removals.iter().for_each(|place| _ = self.blacklist.remove(place));
        Ok(())
    }

    pub(super) fn hear(&mut self) {
        self.last_heard = Some(Instant::now());
    }

    pub(super) fn silence(&mut self) -> Duration {
        self.last_heard.get_or_insert_with(Instant::now).elapsed()
    }
}

/// It has no state of its own: each conversation is kept with its application.
pub(crate) struct Masters {
    pub(crate) term: Arc<Term>,
    pub(crate) apps: Arc<Apps>,
    pub(crate) nodes: Arc<Nodes>,
    pub(crate) grants: Arc<Grants>,
    pub(crate) keys: Arc<Keys>,
    pub(crate) queues: Arc<QueueReports>,
    pub(crate) viewer: Arc<Viewer>,
    pub(crate) saver: Arc<ProgressSaver>,
    pub(crate) supervisor: Arc<Supervisor>,
}

impl Masters {
    /// The application whose latest attempt this is. One that has finished still counts, so that its
    /// master can ask again whether that was stored.
    pub(crate) fn app_of_attempt(&self, attempt: AttemptId) -> Result<Arc<Application>, Fault> {
        let app = self.apps.get(attempt.application_id).map_err(|_| gone(attempt))?;
        check_current(&app.state.lock(), attempt)?;
        Ok(app)
    }

    pub(crate) async fn register(
        &self,
        attempt: AttemptId,
        request: RegisterApplicationMasterRequest,
    ) -> Result<RegisterApplicationMasterResponse, Fault> {
        let (app, view) = (self.app_of_attempt(attempt)?, self.viewer.view().await?);
        let session = &mut *app.session.lock().await;
        let handle = app.live().map_err(|_| gone(attempt))?;
        let (report, was_registered) = (handle.report().await?, app.state.lock().is_registered);
        let context = app.state.lock().record.context.clone();
        if report.attempt as i32 != attempt.attempt_id {
            return Err(gone(attempt));
        }
        if was_registered
            && !(context.unmanaged_am && context.keep_containers_across_application_attempts)
        {
            // Clients look for these words.
            let words = format!("Application Master is already registered : {}", app.id);
            return Err(Class::InvalidMasterRequest.because(words));
        }
        check_length([&request.host, &request.tracking_url])?;
        if !context.unmanaged_am {
            handle.register().await.map_err(|error| attempt_fault(error, attempt))?;
        }
        (session.response_id, session.response, session.node_tokens) = Default::default();
        session.node_news_seen = self.nodes.news_count();
        session.hear();

        let mut state = app.state.lock();
        state.is_registered = true;
        if !context.unmanaged_am {
            self.saver.on_master_started(&app, &mut state, attempt.attempt_id);
        }
        let current = &mut state.record.attempt;
        (current.host, current.rpc_port) = (request.host, request.rpc_port);
        current.tracking_url = tracking_url(&request.tracking_url);
        let inherited = Vec::from_iter(
            state.running().filter(|it| was_registered || it.id.app_attempt_id != attempt),
        );
        let mut counted = vec![SchedulerResourceTypes::Memory.into()];
        counted.extend(
            (view.snapshot.calculator != Calculator::Memory)
                .then_some(SchedulerResourceTypes::Cpu as i32),
        );
        Ok(RegisterApplicationMasterResponse {
            maximum_capability: self
                .queues
                .largest_container(&view, view.queue(&report.queue).unwrap_or(view.root())),
            application_acls: context.am_container_spec.application_acls,
            containers_from_previous_attempts: inherited
                .iter()
                .map(|grant| grant.describe())
                .collect(),
            nm_tokens_from_previous_attempts: inherited
                .iter()
                .filter_map(|grant| self.new_node_token(&app, attempt, session, grant))
                .collect(),
            queue: report.queue,
            scheduler_resource_types: counted,
            resource_types: self.term.units.types.clone(),
        })
    }

    /// Returns the answer encoded, as it is also kept.
    pub(crate) async fn allocate(
        &self,
        login: &MasterLogin,
        mut request: AllocateRequest,
    ) -> Result<Vec<u8>, Fault> {
        let attempt = login.app_attempt_id;
        let app = self.app_of_attempt(attempt)?;
        let session = &mut *app.session.lock().await;
        check_registered(&app.state.lock(), attempt)?;
        session.hear();
        let response_id = next_response_id(request.response_id);
        if response_id == session.response_id && !session.response.is_empty() {
            return Ok(session.response.clone());
        }
        let Ok(handle) = app.live() else {
            return Ok(AllocateResponse { response_id, ..Default::default() }.encode_to_vec());
        };
        if request.response_id != session.response_id {
            // Clients read the numbers out of these words.
            return Err(Class::InvalidMasterRequest.because(format!(
                "Invalid responseId in AllocateRequest from application attempt: {attempt}, expect \
                 responseId to be {}, but get {}",
                session.response_id, request.response_id
            )));
        }
        if app.has_stale_labels {
            request.ask.iter_mut().for_each(|row| row.node_label_expression = None);
        }
        let (change, call) = self.translate(&app, attempt, session, &request)?;
        let allocation =
            handle.allocate(call).await.map_err(|error| attempt_fault(error, attempt))?;
        // What has been collected must reach the master whatever else fails.
        let headroom = handle.headroom().await.unwrap_or_default();
        for told in session.told.drain(..) {
            self.grants.forget(told);
        }

        let state = &mut *app.state.lock();
        state.progress =
            if request.progress.is_nan() { 0.0 } else { request.progress.clamp(0.0, 1.0) };
        if let Some(url) = request.tracking_url.as_deref().and_then(tracking_url) {
            state.record.attempt.tracking_url = Some(url);
        }
        let has_old_key = login.key_id != self.keys.master_key_id();
        let unsupported = |update_request| wire::UpdateContainerError {
            reason: "Heddle does not change containers; release it and ask for another".into(),
            update_request,
        };
        let response = AllocateResponse {
            response_id,
            limit: self.term.units.to_wire(&headroom),
            updated_nodes: self.nodes.news_since(&mut session.node_news_seen),
            num_cluster_nodes: self.nodes.count() as i32,
            am_rm_token: has_old_key.then(|| self.keys.master_token(attempt)),
            application_priority: Priority { priority: state.record.priority },
            update_errors: request.update_requests.into_iter().map(unsupported).collect(),
            ..self.deliver(&app, state, session, change, &allocation)
        };
        (session.response_id, session.response) = (response_id, response.encode_to_vec());
        Ok(session.response.clone())
    }

    /// Returns whether the outcome is stored. A master asks until it is.
    pub(crate) async fn finish(
        &self,
        attempt: AttemptId,
        request: FinishApplicationMasterRequest,
    ) -> Result<bool, Fault> {
        let app = self.app_of_attempt(attempt)?;
        let session = &mut *app.session.lock().await;
        check_current(&app.state.lock(), attempt)?;
        let Ok(handle) = app.live() else { return Ok(true) };
        check_registered(&app.state.lock(), attempt)?;
        check_length([&request.tracking_url])?;
        let verdict = request.final_application_status();
        let outcome = match verdict {
            FinalApplicationStatus::Failed => Outcome::Failed,
            FinalApplicationStatus::Killed => Outcome::Killed,
            _ => Outcome::Succeeded,
        };
        let finish = async {
            match handle.finish(outcome).await {
                // The engine has given the attempt up meanwhile, and no other is to follow it.
                Err(_) => handle.kill().await,
                finished => finished,
            }
        };
        let (end, words) = (
            (YarnApplicationState::Finished, verdict),
            (&*request.diagnostics, tracking_url(&request.tracking_url)),
        );
        let stored = self.supervisor.conclude(&app, session, end, words, finish).await;
        stored.map(|()| true).or_else(|_| self.term.check_in_office().map(|()| false))
    }

    fn translate(
        &self,
        app: &Application,
        attempt: AttemptId,
        session: &mut Session,
        request: &AllocateRequest,
    ) -> Result<(Change, Allocate), Fault> {
        if !request.scheduling_requests.is_empty() {
            return Err(
                Class::Yarn.because("scheduling requests are not supported; use resource requests")
            );
        }
        check_length(&request.tracking_url)?;
        let (change, asks) = session.asks.prepare(&request.ask, &self.term.units)?;
        let mut call = asks.into_iter().fold(Allocate::new(), Allocate::ask);
        if let Some(list) = &request.blacklist_request {
            session.avoid(list)?;
            call = list.blacklist_additions.iter().fold(call, |call, place| call.blacklist(place));
            call = list.blacklist_removals.iter().fold(call, |call, place| call.unblacklist(place));
        }
        let mut state = app.state.lock();
        let keeps = state.record.context.keep_containers_across_application_attempts;
        for &id in &request.release {
            if id.app() != app.id || (id.app_attempt_id != attempt && !keeps) {
                return Err(
                    Class::InvalidRelease.because(format!("{id} is not {attempt}'s to release"))
                );
            }
            match self.grants.get(id) {
                Some(grant) => call = grant.engine_id.into_iter().fold(call, Allocate::release),
                // Its node may return at any time.
                None if id.epoch() < self.term.epoch
                    && state.released_early.len() < MOST_EARLY_RELEASES =>
                {
                    state.released_early.insert(id);
                }
                None => {}
            }
        }
        Ok((change, call))
    }

    /// The part of an answer that is about containers.
    fn deliver(
        &self,
        app: &Application,
        state: &mut State,
        session: &mut Session,
        change: Change,
        allocation: &Allocation,
    ) -> AllocateResponse {
        let (mut response, attempt) =
            (AllocateResponse::default(), app.id.attempt(state.record.attempt.number));
        let hosts = Vec::from_iter(allocation.granted.iter().map(|it| self.nodes.host_of(it.node)));
        let places = hosts.iter().map(|host| host.as_deref().map(|it| (&*it.id.host, &*it.rack)));
        let keys =
            session.asks.settle(change, allocation.granted.iter().map(|it| it.ask).zip(places));
        response.allocated_containers.reserve_exact(keys.len());
        for ((container, host), key) in allocation.granted.iter().zip(hosts).zip(keys) {
            let Some((host, key)) = host.zip(key) else { continue };
            let grant = self.grants.open(app, state, container, host, key);
            let container_token = Some(self.grants.token(state, &grant));
            response.nm_tokens.extend(self.new_node_token(app, attempt, session, &grant));
            response
                .allocated_containers
                .push(wire::Container { container_token, ..grant.describe() });
        }
        let statuses = &mut response.completed_container_statuses;
        statuses.reserve_exact(state.untold.len() + allocation.completed.len());
        statuses.extend(state.untold.drain(..).map(|grant| grant.status(None)));
        statuses.extend(
            allocation
                .completed
                .iter()
                .filter_map(|it| Some(state.close_grant(it.id, it.exit)?.status(Some(it.exit)))),
        );
        if !allocation.completed.is_empty() {
            self.saver.on_containers_ended();
        }
        session.told.extend(statuses.iter().map(|status| status.container_id));
        if !statuses.is_empty() || !allocation.granted.is_empty() {
            let preempted =
                allocation.completed.iter().filter(|it| it.exit == Exit::Preempted).count();
            self.apps.tallies.count(&state.record.queue, |tally| {
                tally.containers_granted += response.allocated_containers.len() as i64;
                tally.containers_ended += session.told.len() as i64;
                tally.containers_preempted += preempted as i64;
            });
        }
        let warned = Vec::from_iter(allocation.warned.iter().filter_map(|id| state.grants.get(id)));
        response.preempt = (!warned.is_empty()).then(|| preemption_message(&warned));
        response
    }

    fn new_node_token(
        &self,
        app: &Application,
        attempt: AttemptId,
        session: &mut Session,
        grant: &Grant,
    ) -> Option<NodeToken> {
        let key = self.keys.node_key_id();
        let is_new = session.node_tokens.insert(grant.host.registration, key) != Some(key);
        is_new.then(|| self.keys.node_token(attempt, &grant.host.id, &app.user))
    }
}

fn preemption_message(warned: &[&Arc<Grant>]) -> wire::PreemptionMessage {
    let wanted_back = |grant: &&Arc<Grant>| wire::PreemptionResourceRequest {
        resource: wire::ResourceRequest {
            priority: Priority { priority: grant.key.priority },
            resource_name: "*".into(),
            capability: grant.resource.clone(),
            num_containers: 1,
            ..Default::default()
        },
    };
    let container = warned.iter().map(|grant| wire::PreemptionContainer { id: grant.id }).collect();
    wire::PreemptionMessage {
        contract: wire::PreemptionContract {
            resource: warned.iter().map(wanted_back).collect(),
            container,
        },
    }
}

fn check_current(state: &State, attempt: AttemptId) -> Result<(), Fault> {
    let is_cut_short =
        matches!(state.yarn_state(), YarnApplicationState::Failed | YarnApplicationState::Killed);
    let current = &state.record.attempt;
    (current.number == attempt.attempt_id && current.launched > 0 && !is_cut_short)
        .then_some(())
        .ok_or_else(|| gone(attempt))
}

fn check_registered(state: &State, attempt: AttemptId) -> Result<(), Fault> {
    check_current(state, attempt)?;
    match state.is_registered || state.record.end.is_some() {
        true => Ok(()),
        false => Err(Class::MasterNotRegistered
            .because(format!("{attempt} has not registered here; register it"))),
    }
}

fn check_length<'a>(texts: impl IntoIterator<Item = &'a String>) -> Result<(), Fault> {
    match texts.into_iter().all(|text| text.len() <= LONGEST_ADDRESS) {
        true => Ok(()),
        false => {
            Err(Class::Yarn.because(format!("a host or URL may have {LONGEST_ADDRESS} bytes")))
        }
    }
}

fn gone(attempt: AttemptId) -> Fault {
    Class::AttemptNotFound.because(format!("{attempt} has ended, or never began"))
}

/// The engine may have ended an attempt before its supervisor has heard.
fn attempt_fault(error: Error, attempt: AttemptId) -> Fault {
    match error {
        Error::WrongState { .. } | Error::AppEnded { .. } | Error::UnknownApp { .. } => {
            gone(attempt)
        }
        other => other.into(),
    }
}

fn tracking_url(given: &str) -> Option<String> {
    Some(given.trim()).filter(|url| !url.is_empty() && *url != "N/A").map(Into::into)
}
