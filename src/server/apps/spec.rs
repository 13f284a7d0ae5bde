//! From a client's submission to the engine's.

use std::time::Duration;

use super::asks::{self, LONGEST_PLACE};
use crate::server::options::Options;
use crate::server::units::Units;
use crate::yarn::wire::ApplicationSubmissionContext;
use crate::yarn::{Class, Fault};
use crate::{AppSpec, Ask};

pub(super) const LONGEST_NAME: usize = 1024;
const MOST_MASTER_ROWS: usize = 1000;

/// Refuses what is too large to be kept, and fills in what is missing.
pub(super) fn tidy(
    context: &mut ApplicationSubmissionContext,
    options: &Options,
) -> Result<(), Fault> {
    let (id, Options { most_tags, longest_tag, .. }) = (context.application_id, options);
    let (tags, rows) = (&mut context.application_tags, &context.am_container_resource_request);
    let labels =
        rows.iter().map(|it| &it.node_label_expression).chain([&context.node_label_expression]);
    let names = [&context.application_name, &context.application_type, &context.queue];
    let rule = if id.id <= 0 || id.cluster_timestamp <= 0 {
        "it has no id; ask for a new application first".into()
    } else if tags.len() > *most_tags || tags.iter().any(|tag| tag.len() > *longest_tag) {
        format!("it may have {most_tags} tags of up to {longest_tag} bytes each")
    } else if names.into_iter().chain(labels.flatten()).any(|it| it.len() > LONGEST_NAME) {
        format!("its name, type, queue and labels may have {LONGEST_NAME} bytes each")
    } else if rows.len() > MOST_MASTER_ROWS
        || rows.iter().any(|it| it.resource_name.len() > LONGEST_PLACE)
    {
        format!("its master may name {MOST_MASTER_ROWS} places of up to {LONGEST_PLACE} bytes each")
    } else {
        tags.iter_mut().for_each(|tag| *tag = tag.to_lowercase());
        if context.queue.trim().is_empty() {
            context.queue = "default".into();
        }
        return Ok(());
    };
    Err(Class::Yarn.because(format!("the application is refused: {rule}")))
}

/// All but the user, the priority and the lifetime.
pub(super) fn spec(
    context: &ApplicationSubmissionContext,
    queue: &str,
    units: &Units,
) -> Result<AppSpec, Fault> {
    let mut spec = AppSpec::new(queue)
        .name(&context.application_name)
        .max_attempts(context.max_app_attempts.max(0) as u32)
        .keep_containers(context.keep_containers_across_application_attempts);
    spec = asks::label(context.node_label_expression.as_deref())?
        .into_iter()
        .fold(spec, AppSpec::label);
    if let Ok(window @ 1..) = context.attempt_failures_validity_interval.try_into() {
        spec = spec.failure_window(Duration::from_millis(window));
    }
    Ok(if context.unmanaged_am { spec } else { spec.master(master_ask(context, units)?) })
}

fn master_ask(context: &ApplicationSubmissionContext, units: &Units) -> Result<Ask, Fault> {
    let rows = &context.am_container_resource_request;
    let total = rows.iter().find(|row| row.resource_name == "*");
    let size = total.map(|row| &row.capability).or(context.resource.as_ref());
    let unsized_master =
        || Class::InvalidResourceRequest.because("the master has no size; set its resource");
    let mut ask = Ask::new(units.read(size.ok_or_else(unsized_master)?)?);
    ask = asks::label(total.and_then(|row| row.node_label_expression.as_deref()))?
        .into_iter()
        .fold(ask, Ask::label);
    for row in rows.iter().filter(|row| row.resource_name != "*") {
        ask = match row.resource_name.starts_with('/') {
            true if row.relax_locality => ask.rack(&row.resource_name),
            true => ask,
            false => ask.host(&row.resource_name),
        };
    }
    Ok(if total.is_some_and(|row| !row.relax_locality) { ask.strict() } else { ask })
}
