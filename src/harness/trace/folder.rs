//! Which files a folder stands for.

use std::path::{Path, PathBuf};

use super::source::Source;
use super::{TraceError, history};
use crate::harness::output::Output;

/// What a folder may hold beside its traces.
const NOT_TRACES: [&str; 6] = ["xml", "toml", "md", "html", "properties", "summary"];
/// MapReduce's history server has four levels of folders.
const DEEPEST: usize = 8;

/// What is in a folder and not hidden, in the order of the names.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>, TraceError> {
    let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.map_err(|error| TraceError::io(&folder.into(), None, &error))?;
    let visible = entries.iter().filter(|it| !it.file_name().to_string_lossy().starts_with('.'));
    let mut paths = Vec::from_iter(visible.map(|entry| entry.path()));
    paths.sort();
    Ok(paths)
}

/// The traces in a folder, and the histories of jobs in the folders below it.
pub(super) fn traces(path: &Path) -> Result<Vec<PathBuf>, TraceError> {
    let mut found = Vec::new();
    match path.is_dir() && !history::is_rolled_log(path) {
        true => gather(path, 0, &mut found)?,
        false => found.push(path.into()),
    }
    Ok(found)
}

fn gather(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) -> Result<(), TraceError> {
    for path in entries(folder)? {
        if history::is_rolled_log(&path) || (path.is_file() && is_trace(&path, depth)) {
            found.push(path);
        } else if path.is_dir() && !path.is_symlink() && depth < DEEPEST {
            gather(&path, depth + 1, found)?;
        }
    }
    Ok(())
}

fn is_trace(file: &Path, depth: usize) -> bool {
    let name = file.to_string_lossy();
    if name
        .trim_end_matches(".gz")
        .rsplit_once('.')
        .is_some_and(|(_, end)| NOT_TRACES.contains(&end))
    {
        return false;
    }
    // A file that cannot be read is left for its reader to complain of.
    let Ok(head) = Source::head(&file.into()) else { return depth == 0 };
    match depth {
        0 => Output::ALL.iter().all(|kind| !kind.begins(&head)),
        _ => history::format_of(file, &head).is_some(),
    }
}
