//! The settings that a scenario has written so far.

use std::path::Path;
use std::time::Duration;

use super::error::{Halt, Mistake};
use crate::{BuiltInPlacement, ConfigError, HadoopConf, Settings};

const SCHEDULER_PREFIX: &str = "yarn.scheduler.capacity.";

/// A command that changes the draft, and does not start the engine.
#[derive(Debug, Clone)]
pub(crate) enum Setting {
    /// An empty value removes the key.
    Key {
        key: String,
        value: String,
    },
    Conf(Conf),
    Placement(BuiltInPlacement),
    Heartbeat(Duration),
}

impl Setting {
    pub(super) fn key(key: &str, value: &str) -> Self {
        let prefix = if key.starts_with("yarn.") { "" } else { SCHEDULER_PREFIX };
        Self::Key { key: format!("{prefix}{key}"), value: value.into() }
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Conf {
    Hadoop(HadoopConf),
    /// Invalid settings are no mistake: a scenario may expect them to be refused.
    Toml(Result<Box<Settings>, ConfigError>),
}

impl Conf {
    pub(super) fn load(path: &Path) -> Result<Self, Mistake> {
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            return HadoopConf::load(path).map(Self::Hadoop).map_err(|error| error.to_string());
        }
        match Settings::load(path) {
            Err(error) if error.is_unreadable() => Err(error.to_string()),
            loaded => Ok(Self::Toml(loaded.map(Box::new))),
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Draft {
    conf: Conf,
    placement: Option<BuiltInPlacement>,
    heartbeat: Duration,
}

impl Draft {
    pub(super) fn new() -> Self {
        Self { conf: Conf::Hadoop(HadoopConf::new()), placement: None, heartbeat: Duration::ZERO }
    }

    pub(super) fn write(&mut self, setting: &Setting, started: bool) -> Result<(), Mistake> {
        let too_late =
            |what| Err(format!("{what} is fixed by now; move this line above the first command"));
        match (setting, &mut self.conf) {
            (Setting::Key { .. }, Conf::Toml(_)) => {
                return Err("`set` writes Hadoop's keys, but `conf` names a TOML file; put the \
                            setting in that file"
                    .into());
            }
            (Setting::Key { key, .. }, _) if started && !key.starts_with(SCHEDULER_PREFIX) => {
                return too_late(&**key);
            }
            (Setting::Key { key, value }, Conf::Hadoop(conf)) if value.is_empty() => {
                conf.remove(key);
            }
            (Setting::Key { key, value }, Conf::Hadoop(conf)) => conf.set(key, value),
            (Setting::Conf(conf), _) => self.conf = conf.clone(),
            (Setting::Placement(_), _) if started => return too_late("the placement"),
            (Setting::Placement(policy), _) => self.placement = Some(*policy),
            (Setting::Heartbeat(_), _) if started => return too_late("the heartbeat"),
            (Setting::Heartbeat(interval), _) => self.heartbeat = *interval,
        }
        Ok(())
    }

    /// The settings, for a cluster in which nothing times out.
    pub(super) fn settings(&self) -> Result<Settings, Halt> {
        let settings = match &self.conf {
            Conf::Hadoop(conf) => conf.settings(),
            Conf::Toml(loaded) => loaded.clone().map(|settings| *settings),
        };
        let settings = settings
            .map_err(crate::Error::from)?
            .node_timeout(None)
            .master_timeout(None)
            .launch_timeout(None)
            .heartbeat_interval(self.heartbeat);
        Ok(self.placement.into_iter().fold(settings, Settings::placement))
    }
}
