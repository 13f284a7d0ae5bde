//! Reads answers from files, and tells them apart by their content.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crate::HadoopConf;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::answer::Answer;
use super::history::History;

const GZIP: &[u8] = &[0x1f, 0x8b];
/// Enough to get past a licence at the top of an XML file.
const HEAD_BYTES: u64 = 1 << 14;
const UNRELATED: &str = "it is no JSON of applications, nodes, labels, the scheduler or its keys";
const SAVE_AGAIN: &str = "save it again with `curl -L -H 'Accept: application/json' URL -o FILE`";

/// A folder may hold other things too, but a file that is named must be of use.
pub(super) fn read(path: &Path, history: &mut History) -> Result<(), String> {
    if !path.is_dir() {
        let unrelated = || format!("{}: {UNRELATED}; {SAVE_AGAIN}", path.display());
        return read_file(path, history)?.then_some(()).ok_or_else(unrelated);
    }
    let entries = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.map_err(|error| unreadable(path, &error))?;
    let visible = entries.iter().filter(|it| !it.file_name().to_string_lossy().starts_with('.'));
    let mut files = Vec::from_iter(visible.map(|it| it.path()).filter(|it| it.is_file()));
    files.sort();
    for file in files {
        if !read_file(&file, history)? {
            history.passed_over.push(format!("{}: {UNRELATED}", file.display()));
        }
    }
    Ok(())
}

/// Returns whether it was of any use.
fn read_file(path: &Path, history: &mut History) -> Result<bool, String> {
    let (head, rest) = open(path).map_err(|error| unreadable(path, &error))?;
    let start = String::from_utf8_lossy(head.trim_ascii_start());
    let mut is_of_use = false;
    if start.starts_with('{') {
        for answer in Answer::each(head.as_slice().chain(rest)) {
            let broken = |error| format!("{}: {error}; {SAVE_AGAIN}", path.display());
            is_of_use |= history.add(answer.map_err(broken)?);
        }
    } else if start.starts_with('<') && start.contains("<configuration") {
        history.keys.adopt(HadoopConf::load(path).map_err(|error| error.to_string())?.iter());
        is_of_use = true;
    }
    history.sources.extend(is_of_use.then(|| path.display().to_string()));
    Ok(is_of_use)
}

/// The start of the text, and the rest of it.
fn open(path: &Path) -> io::Result<(Vec<u8>, impl Read)> {
    let mut bytes = BufReader::new(File::open(path)?);
    let bytes: Box<dyn Read> = match bytes.fill_buf()?.starts_with(GZIP) {
        true => Box::new(MultiGzDecoder::new(bytes)),
        false => Box::new(bytes),
    };
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let mut head = Vec::new();
    text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head, text))
}

fn unreadable(path: &Path, error: &io::Error) -> String {
    let remedy = "name saved answers, or an address such as http://localhost:8088";
    format!("{}: {error}; {remedy}", path.display())
}
