//! Who may see and change an application.

use std::sync::Arc;

use super::{Application, Apps};
use crate::server::durable::Record;
use crate::server::term::Term;
use crate::server::view::{View, Viewer};
use crate::yarn::wire::{ApplicationAccessType, ApplicationId};
use crate::yarn::{Class, Fault};
use crate::{Acl, Identity};

pub(crate) type Right = ApplicationAccessType;

pub(crate) struct Rights {
    term: Arc<Term>,
    apps: Arc<Apps>,
    viewer: Arc<Viewer>,
}

impl Rights {
    pub(crate) fn new(term: &Arc<Term>, apps: &Arc<Apps>, viewer: &Arc<Viewer>) -> Arc<Self> {
        Arc::new(Self { term: term.clone(), apps: apps.clone(), viewer: viewer.clone() })
    }

    /// Whether a user may see an application's details, or change it.
    pub(crate) fn has(&self, who: &Identity, right: Right, record: &Record, view: &View) -> bool {
        let access = &self.term.shared.access;
        let mut lists = record.context.am_container_spec.application_acls.iter();
        !access.enforces_acls()
            || who.user() == record.user
            || access.is_administrator(who)
            || lists.any(|it| it.access_type() == right && Acl::from_hadoop(&it.acl).allows(who))
            || view
                .queue(&record.queue)
                .is_some_and(|queue| queue.settings.administrators.allows(who))
    }

    pub(crate) async fn app_for(
        &self,
        who: &Identity,
        right: Right,
        id: ApplicationId,
    ) -> Result<Arc<Application>, Fault> {
        let app = self.apps.get(id)?;
        if who.user() == app.user {
            return Ok(app);
        }
        let view = self.viewer.view().await?;
        if self.has(who, right, &app.state.lock().record, &view) {
            return Ok(app);
        }
        let verb = if right == Right::ViewApp { "see" } else { "change" };
        Err(Class::AccessDenied.because(format!(
            "user `{}` may not {verb} {id}; ask its owner, or an administrator of its queue",
            who.user()
        )))
    }
}
