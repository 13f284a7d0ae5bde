//! The memory limit of this process's own control group, as a container, systemd or Slurm sets it.

use std::fs;
use std::path::{Path, PathBuf};

/// The group with the tightest limit, of the process's own and those above it.
pub(super) struct MemoryGroup {
    pub(super) limit: u64,
    stat: PathBuf,
    /// The line of `memory.stat` that counts all but the page cache.
    in_use: &'static str,
}

impl MemoryGroup {
    /// `root` is that of the file system. In a container the groups above its own are not mounted,
    /// and its own is at the top.
    pub(super) fn find(root: &Path) -> Option<Self> {
        let memberships = fs::read_to_string(root.join("proc/self/cgroup")).ok()?;
        let groups = memberships.lines().filter_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let (mount, limit, in_use) = match controllers {
                "" => ("sys/fs/cgroup", "memory.max", "anon "),
                _ if controllers.split(',').any(|it| it == "memory") => {
                    ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss ")
                }
                _ => return None,
            };
            Some(Path::new(path.trim_start_matches('/')).ancestors().filter_map(move |group| {
                let folder = root.join(mount).join(group);
                let limit = fs::read_to_string(folder.join(limit)).ok()?.trim().parse().ok()?;
                Some(Self { limit, stat: folder.join("memory.stat"), in_use })
            }))
        });
        groups.flatten().min_by_key(|group| group.limit)
    }

    pub(super) fn in_use(&self) -> Result<u64, String> {
        let path = self.stat.display();
        let stat = fs::read_to_string(&self.stat).map_err(|error| format!("{path}: {error}"))?;
        let bytes = stat.lines().find_map(|line| line.strip_prefix(self.in_use)?.parse().ok());
        bytes.ok_or_else(|| format!("{path} has no line `{}`", self.in_use))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_and_use(files: &[(&str, &str)]) -> Option<(u64, u64)> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        MemoryGroup::find(root.path()).map(|group| (group.limit, group.in_use().unwrap()))
    }

    #[test]
    fn the_tightest_limit_above_the_process_counts() {
        let files = [
            ("proc/self/cgroup", "0::/slurm/job_7/step_0\n"),
            ("sys/fs/cgroup/slurm/memory.max", "900\n"),
            ("sys/fs/cgroup/slurm/job_7/memory.max", "500\n"),
            ("sys/fs/cgroup/slurm/job_7/memory.stat", "anon_thp 1\nanon 40\n"),
            ("sys/fs/cgroup/slurm/job_7/step_0/memory.max", "max\n"),
        ];
        assert_eq!(limit_and_use(&files), Some((500, 40)));
        assert_eq!(limit_and_use(&[files[0], files[4]]), None);
    }

    #[test]
    fn a_container_under_the_first_version_has_its_own_group_at_the_top() {
        let files = [
            ("proc/self/cgroup", "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n0::/\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n"),
            ("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 60\n"),
        ];
        assert_eq!(limit_and_use(&files), Some((700, 60)));
    }
}
