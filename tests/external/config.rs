//! Real configurations are valid exactly if Hadoop 3.5.0 started with them.
//!
//! Run with `HEDDLE_SHARED=FOLDER cargo test --test external config::`.

use std::fs;
use std::path::PathBuf;

use heddle::Settings;

#[test]
fn validity_agrees_with_hadoop() {
    let shared =
        PathBuf::from(std::env::var_os("HEDDLE_SHARED").expect("HEDDLE_SHARED is not set"));
    let answers: Vec<_> = fs::read_dir(shared.join("conformance/configs")).unwrap().collect();
    assert!(!answers.is_empty());
    for file in answers.into_iter().map(|entry| entry.unwrap().path()) {
        let answer: serde_json::Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        let folder = file.file_stem().unwrap().to_str().unwrap().replace("__", "/");
        let outcome = Settings::load(shared.join("data/configs").join(&folder)).map(drop);
        assert_eq!(answer["valid"], outcome.is_ok(), "{folder}: {outcome:?}");
        assert!(!outcome.is_err_and(|error| error.is_unreadable()), "{folder} is unreadable");
    }
}
