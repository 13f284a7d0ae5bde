//! What each of Hadoop's keys for a queue means.

use super::known_keys;
use super::value::{self, Parsed, count, expected, float, int, list, optional_count, seconds};
use crate::config::error::Problem;
use crate::config::plan::{AppOrder, LabelAccess, QueueOrder};
use crate::config::queue::{QueueSpec, Template};
use crate::config::share::{Share, Size};
use crate::model::{Label, LabelSelector, ResourceError, ResourceTypes, Resources};

pub(super) struct PropertyReader<'a> {
    pub(super) types: &'a ResourceTypes,
    pub(super) legacy: bool,
    pub(super) is_root: bool,
    /// Warnings about the key.
    pub(super) notes: Vec<Problem>,
}

impl PropertyReader<'_> {
    /// `name` is what follows the queue's path in the key.
    pub(super) fn read(&mut self, spec: &mut QueueSpec, name: &str, text: &str) -> Parsed<()> {
        for kind in Template::ALL {
            if let Some(name) =
                name.strip_prefix(kind.key().0).and_then(|rest| rest.strip_prefix('.'))
            {
                self.is_root = false;
                return self.plain(spec.templates.entry(kind).or_default(), name, text);
            }
        }
        self.plain(spec, name, text)
    }

    fn plain(&mut self, spec: &mut QueueSpec, name: &str, text: &str) -> Parsed<()> {
        match name {
            "capacity" | "maximum-capacity" | "maximum-am-resource-percent" => {
                self.share(&mut spec.share, name, text, false)?;
            }
            "accessible-node-labels" => spec.access = Some(self.access(text)),
            "default-node-label-expression" => spec.default_label = Some(selector(text)?),
            "state" => spec.state = Some(value::state(text)?),
            "ordering-policy" => self.order(spec, text)?,
            "ordering-policy.fair.enable-size-based-weight" => spec.by_size = self.flag(text),
            "priority" => spec.priority = Some(int(text)?),
            "minimum-user-limit-percent" => spec.minimum_user_percent = Some(float(text)?),
            "user-limit-factor" => spec.user_limit_factor = Some(value::user_limit_factor(text)?),
            "maximum-applications" => spec.max_apps = optional_count(text)?,
            "max-parallel-apps" => spec.max_parallel_apps = Some(value::bare_count(text)?),
            "maximum-allocation" => spec.max_allocation = Some(self.allocation(text)?),
            "maximum-allocation-mb" => spec.max_allocation_mb = optional_count(text)?,
            "maximum-allocation-vcores" => spec.max_allocation_vcores = optional_count(text)?,
            "default-application-lifetime" => spec.default_lifetime = seconds(text)?,
            "maximum-application-lifetime" => spec.max_lifetime = seconds(text)?,
            "default-application-priority" => spec.default_priority = Some(int(text)?),
            "acl_application_max_priority" => {
                spec.priority_grants = Some(value::priority_grants(text)?);
            }
            "acl_submit_applications" => spec.submitters = Some(value::acl(text)),
            "acl_administer_queue" => spec.administrators = Some(value::acl(text)),
            "disable_preemption" => spec.preemptable = self.flag(text).map(|off| !off),
            "intra-queue-preemption.disable_preemption" => {
                spec.preempts_within = self.flag(text).map(|off| !off);
            }
            "allow-zero-capacity-sum" => spec.allows_zero_sum = self.flag(text),
            "auto-create-child-queue.max-queues" => spec.max_legacy_queues = Some(count(text)?),
            "auto-create-child-queue.fail-on-exceeding-parent-capacity" => {
                spec.refuses_when_full = self.flag(text);
            }
            "auto-queue-creation-v2.max-queues" => spec.max_flexible_queues = Some(count(text)?),
            "auto-queue-creation-v2.maximum-queue-depth" => spec.max_depth = Some(count(text)?),
            "auto-queue-creation-v2.queue-auto-removal.enable" => spec.expires = self.flag(text),
            // These shape the configured tree. A created parent always creates.
            "queues" | "auto-create-child-queue.enabled" | "auto-queue-creation-v2.enabled" => {}
            "reservable" if self.flag(text) == Some(true) => {
                return Err(Problem::new(
                    "the ReservationSystem is not supported, and Hadoop allows it only on leaves",
                    "remove the key, as a leaf runs here as an ordinary one",
                ));
            }
            "reservable" => {}
            _ => self.with_name_inside(spec, name, text)?,
        }
        Ok(())
    }

    /// The keys that hold the name of a user or a label, and those that are not known.
    fn with_name_inside(&mut self, spec: &mut QueueSpec, name: &str, text: &str) -> Parsed<()> {
        let user =
            name.strip_prefix("user-settings.").and_then(|rest| rest.strip_suffix(".weight"));
        let labelled =
            name.strip_prefix("accessible-node-labels.").and_then(|rest| rest.split_once('.'));
        if let Some(user) = user {
            spec.user_weights.insert(user.into(), float(text)?);
        } else if let Some((label, name)) = labelled {
            match label.parse::<Label>() {
                Ok(label) => self.share(spec.share_mut(label), name, text, true)?,
                Err(error) => self.notes.push(Problem::from_sentence(&error)),
            }
        } else {
            self.notes.push(known_keys::judge_property(name));
        }
        Ok(())
    }

    fn note(&mut self, cause: impl Into<String>, remedy: impl Into<String>) {
        self.notes.push(Problem::new(cause, remedy));
    }

    fn flag(&mut self, text: &str) -> Option<bool> {
        value::flag(text).map_err(|problem| self.notes.push(problem)).ok()
    }

    fn share(&mut self, share: &mut Share, name: &str, text: &str, labelled: bool) -> Parsed<()> {
        let (slot, unset) = match name {
            "capacity" => (&mut share.capacity, 0.0),
            "maximum-capacity" => (&mut share.maximum, 100.0),
            "maximum-am-resource-percent" => {
                share.master_share = Some(float(text)?);
                return Ok(());
            }
            _ => {
                self.notes.push(known_keys::judge_label_property(name));
                return Ok(());
            }
        };
        let size = match self.size(text, unset) {
            Ok(Size::Percent(-1.0)) if name == "maximum-capacity" && !labelled => {
                Size::Percent(100.0)
            }
            Ok(Size::Percent(percent))
                if name == "maximum-capacity" && !labelled && !(0.0..=100.0).contains(&percent) =>
            {
                let nearest = percent.clamp(0.0, 100.0);
                self.note(format!("{percent}% is taken as {nearest}%"), "give 0 to 100");
                Size::Percent(nearest)
            }
            Ok(Size::Weight(-1.0)) => return Ok(()),
            Ok(size) => size,
            Err(_) if self.is_root && name == "capacity" => return Ok(()),
            Err(problem) => {
                *slot = Some(Size::Garbled);
                return Err(problem);
            }
        };
        let limits_children = self.legacy && name == "maximum-capacity" && !labelled;
        let is_idle = match size {
            Size::Percent(percent) => percent != 100.0 && percent != -1.0 && !limits_children,
            Size::ByType(..) => true,
            Size::Weight(_) | Size::Garbled => false,
        };
        if self.is_root && is_idle {
            self.note("the root always has the whole cluster", "remove the key");
        }
        *slot = Some(size);
        Ok(())
    }

    /// `unset` is the percentage that Hadoop falls back to.
    fn size(&mut self, text: &str, unset: f64) -> Parsed<Size> {
        let trimmed = text.trim();
        let malformed =
            || expected(text, "a percentage, a weight such as 3w, or [memory=4Gi,vcores=2]");
        if let Some(inside) = trimmed.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            if text.contains(['\n', '\t']) {
                return Err(Problem::new("Hadoop needs this value on one line", "join it up"));
            }
            if self.legacy && trimmed != text {
                let cause = format!("with white space around it, this counts as {unset}%");
                self.note(cause, "remove the white space");
                return Ok(Size::Percent(unset));
            }
            self.vector(inside, unset)
        } else if let Some(weight) = trimmed.strip_suffix('w') {
            let weight = float(weight).map_err(|_| malformed())?;
            if text.ends_with('w') { Ok(Size::Weight(weight)) } else { Err(value::padded()) }
        } else {
            float(trimmed).map(Size::Percent).map_err(|_| malformed())
        }
    }

    fn vector(&mut self, inside: &str, unset: f64) -> Parsed<Size> {
        let (mut amounts, mut parts) = (Resources::default(), Vec::new());
        for pair in list(inside) {
            let (name, amount) =
                pair.split_once('=').ok_or_else(|| expected(pair, "TYPE=AMOUNT"))?;
            let (name, amount) = (name.trim(), amount.trim());
            // Unlike Heddle's own settings, Hadoop does not take `gpu` for `yarn.io/gpu`.
            if self
                .types
                .position(name)
                .is_none_or(|kind| kind >= 2 && self.types.name(kind) != name)
            {
                let cause = format!("{name} is not a declared resource type, so it is left out");
                self.note(cause, "add it to yarn.resource-types");
            } else if let Some(percent) = amount.strip_suffix('%') {
                parts.push((name.into(), Size::Percent(float(percent)?)));
            } else if let Some(weight) = amount.strip_suffix('w') {
                parts.push((name.into(), Size::Weight(float(weight)?)));
            } else if amount.contains('.')
                && self.types.position(name) < Some(2)
                && !inside.contains('%')
            {
                return Err(expected(pair, "a whole number"));
            } else {
                match pair.parse() {
                    Ok(one) => amounts = amounts.overlaid(&one),
                    // Hadoop leaves out an amount whose unit it does not know.
                    Err(error @ ResourceError::BadUnit { .. }) => {
                        self.notes.push(Problem::from_sentence(&error));
                    }
                    Err(error) => return Err(Problem::from_sentence(&error)),
                }
            }
        }
        if self.legacy && !parts.is_empty() {
            self.note(
                format!("in the legacy queue mode such a vector counts as {unset}%"),
                "turn legacy-queue-mode.enabled off",
            );
            return Ok(Size::Percent(unset));
        }
        if self.legacy && amounts.memory_mb() == 0 && !amounts.is_zero() {
            self.note("without memory, the other amounts do not count", "add memory");
            amounts = Resources::default();
        }
        Ok(Size::ByType(amounts, parts))
    }

    fn allocation(&mut self, text: &str) -> Parsed<Resources> {
        let size = value::allocation(text)?;
        let named: Vec<_> = size.iter().filter_map(|(name, _)| self.types.position(name)).collect();
        for kind in (0..self.types.len()).filter(|kind| !named.contains(kind)) {
            let name = self.types.name(kind);
            self.note(format!("{name} is not named, so containers may have none"), "name it too");
        }
        Ok(size)
    }

    fn access(&mut self, text: &str) -> LabelAccess {
        if list(text).any(|label| label == "*") {
            return LabelAccess::All;
        }
        let valid = |label| selector(label).map_err(|problem| self.notes.push(problem)).ok();
        LabelAccess::Only(list(text).filter_map(valid).collect())
    }

    fn order(&mut self, spec: &mut QueueSpec, text: &str) -> Parsed<()> {
        const PACKAGE: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.policy.";
        let policy = text.trim();
        match (policy, policy.strip_prefix(PACKAGE)) {
            ("fifo", _) | (_, Some("FifoOrderingPolicy")) => spec.app_order = Some(AppOrder::Fifo),
            ("fair", _) | (_, Some("FairOrderingPolicy")) => spec.app_order = Some(AppOrder::Fair),
            ("fifo-with-partitions" | "fifo-for-pending-apps", _) => {
                self.note(format!("{policy} is taken as fifo"), "write fifo");
                spec.app_order = Some(AppOrder::Fifo);
            }
            ("utilization", _) => spec.child_order = Some(QueueOrder::Utilization),
            ("priority-utilization", _) => spec.child_order = Some(QueueOrder::PriorityUtilization),
            _ => {
                let choice =
                    "fifo or fair on a leaf, utilization or priority-utilization on a parent";
                return Err(expected(text, choice));
            }
        }
        Ok(())
    }
}

fn selector(text: &str) -> Parsed<LabelSelector> {
    text.parse().map_err(|error| Problem::from_sentence(&error))
}
