//! The `_conf.xml` that lies beside a history.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use memchr::memmem;

use crate::Resources;
use crate::harness::trace::TraceError;
use crate::harness::trace::source::Source;

const LONGEST_MIB: u64 = 64;

/// A job's settings. Hadoop writes over a thousand, always in one form, so the few that matter are
/// searched for: parsing all would take longer than reading the history.
pub(super) struct Conf(Vec<u8>);

impl Conf {
    pub(super) fn beside(history: &Path, job: &str) -> Result<Option<Self>, TraceError> {
        // The id comes from the history's content, and must not lead to another folder.
        let is_plain = job.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let files = ["", ".gz"].map(|end| history.with_file_name(format!("{job}_conf.xml{end}")));
        let Some(file) = files.into_iter().find(|file| is_plain && file.is_file()) else {
            return Ok(None);
        };
        let (file, mut xml) = (Arc::from(file), Vec::with_capacity(1 << 18));
        let read = Source::open(&file)?.take(LONGEST_MIB << 20).read_to_end(&mut xml);
        read.map_err(|error| TraceError::io(&file, None, &error))?;
        if memmem::rfind(&xml, b"</configuration>").is_none() {
            let sentence = format!(
                "there is no </configuration> within {LONGEST_MIB} MiB; copy it again, or remove it"
            );
            return Err(TraceError::new(&file, None, sentence));
        }
        Ok(Some(Self(xml)))
    }

    pub(super) fn master_size(&self) -> Resources {
        self.size(["mb", "cpu-vcores"].map(|it| format!("yarn.app.mapreduce.am.resource.{it}")))
    }

    /// `kind` is `map` or `reduce`.
    pub(super) fn task_size(&self, kind: &str) -> Resources {
        self.size(["memory.mb", "cpu.vcores"].map(|it| format!("mapreduce.{kind}.{it}")))
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        let property = between(&self.0, &format!("<name>{key}</name>"), "</property>")?;
        let value = str::from_utf8(between(property, "<value>", "</value>")?).ok()?.trim();
        Some(value).filter(|value| !value.is_empty())
    }

    /// Leaves out an amount that is -1, which stands for the default.
    fn size(&self, keys: [String; 2]) -> Resources {
        let amounts = keys.map(|key| self.get(&key)?.parse::<u32>().ok().filter(|&it| it > 0));
        let known = ["memory", "vcores"].into_iter().zip(amounts);
        known.fold(Resources::default(), |size, (name, amount)| match amount {
            Some(amount) => size.with(name, amount.into()),
            None => size,
        })
    }
}

fn between<'a>(xml: &'a [u8], start: &str, end: &str) -> Option<&'a [u8]> {
    let rest = &xml[memmem::find(xml, start.as_bytes())? + start.len()..];
    Some(&rest[..memmem::find(rest, end.as_bytes())?])
}
