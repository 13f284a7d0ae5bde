//! Hadoop's keys, read as the server needs them.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use super::ServerError;
use crate::HadoopConf;

const FILES: [&str; 2] = ["yarn-site.xml", "capacity-scheduler.xml"];

/// Where the keys come from.
pub(super) struct Source {
    pub(super) folder: Option<PathBuf>,
    /// These outweigh the files'.
    pub(super) keys: HadoopConf,
}

#[derive(Clone)]
pub(super) struct Conf {
    pub(super) keys: HadoopConf,
    folder: PathBuf,
}

impl Source {
    pub(super) fn read(&self) -> Result<Conf, ServerError> {
        if let Some(folder) =
            self.folder.as_ref().filter(|it| !FILES.iter().any(|name| it.join(name).exists()))
        {
            let reason =
                format!("it has neither {} nor {}; name Hadoop's conf folder", FILES[0], FILES[1]);
            return Err(ServerError::setting(&folder.display().to_string(), reason));
        }
        let mut keys = self.folder.as_ref().map(HadoopConf::load).transpose()?.unwrap_or_default();
        let folder = self.folder.clone().unwrap_or_default();
        let core = self.folder.as_ref().map(|it| it.join("core-site.xml")).filter(|it| it.exists());
        for (key, value) in core.map(HadoopConf::load).transpose()?.unwrap_or_default().iter() {
            if keys.get(key).is_none() {
                keys.set(key, value);
            }
        }
        self.keys.iter().for_each(|(key, value)| keys.set(key, value));
        // Hadoop has these queues in a file of defaults.
        if keys.get("yarn.scheduler.capacity.root.queues").is_none()
            && !folder.join("capacity-scheduler.xml").exists()
        {
            keys.set("yarn.scheduler.capacity.root.queues", "default");
            keys.set("yarn.scheduler.capacity.root.default.capacity", "100");
        }
        Ok(Conf { keys, folder })
    }
}

/// A key of the ResourceManager's own.
pub(super) fn rm(name: &str) -> String {
    format!("yarn.resourcemanager.{name}")
}

impl Conf {
    /// Trimmed, and `None` if that leaves nothing.
    pub(super) fn text(&self, key: &str) -> Result<Option<String>, ServerError> {
        Ok(self.keys.expanded(key)?.map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()))
    }

    pub(super) fn list(&self, key: &str) -> Result<Vec<String>, ServerError> {
        let text = self.text(key)?.unwrap_or_default();
        Ok(text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect())
    }

    pub(super) fn flag(&self, key: &str) -> Result<bool, ServerError> {
        Ok(self.parsed(key, "true or false")?.unwrap_or(false))
    }

    pub(super) fn number(&self, key: &str, default: u32) -> Result<u32, ServerError> {
        Ok(self.parsed(key, "a whole number that is not negative")?.unwrap_or(default))
    }

    /// A number of which 0 shuts everybody out, though elsewhere it often means no limit.
    pub(super) fn limit(&self, key: &str, default: u32) -> Result<u32, ServerError> {
        let limit = self.number(key, default)?;
        if limit == 0 {
            tracing::warn!(
                "{key} is 0, so everything is refused; for no limit, give a large number"
            );
        }
        Ok(limit)
    }

    /// Or a time with its unit, such as `15m`.
    pub(super) fn millis(&self, key: &str, default: u32) -> Result<Duration, ServerError> {
        if let Some(time) = self.text(key)?.and_then(|it| humantime::parse_duration(&it).ok()) {
            return Ok(time.min(Duration::from_millis(u32::MAX.into())));
        }
        Ok(Duration::from_millis(self.number(key, default)?.into()))
    }

    /// A relative path starts in the conf folder.
    pub(super) fn path(&self, key: &str) -> Result<Option<PathBuf>, ServerError> {
        let Some(text) = self.text(key)? else { return Ok(None) };
        if text.contains("${") {
            let reason =
                format!("`{text}` refers to a key that is not set; set it, or write the path out");
            return Err(ServerError::setting(key, reason));
        }
        Ok(Some(self.resolve(text.strip_prefix("file:").unwrap_or(&text))))
    }

    pub(super) fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.join(path)
    }

    /// What the file that a key names holds.
    pub(super) fn file(&self, key: &str) -> Result<Option<String>, ServerError> {
        self.path(key)?.map(|path| read(key, &path)).transpose()
    }

    fn parsed<T: FromStr>(&self, key: &str, expected: &str) -> Result<Option<T>, ServerError> {
        let parse = |text: String| {
            let refusal = format!("`{text}` is not understood; write {expected}");
            text.to_lowercase().parse().map_err(|_| ServerError::setting(key, refusal))
        };
        self.text(key)?.map(parse).transpose()
    }
}

pub(super) fn read(key: &str, path: &Path) -> Result<String, ServerError> {
    let bytes = std::fs::read(path).map_err(|error| {
        let path = path.display();
        ServerError::setting(
            key,
            format!("cannot read {path}: {error}; create it, or unset the key"),
        )
    })?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
