//! A new crate outside the repository depends on Heddle by a git URL, without default features.
//! It needs git and builds every dependency afresh: `cargo test --test external embedder::`.

use std::fs;
use std::path::Path;
use std::process::Command;

const MAIN: &str = r#"
fn main() -> Result<(), heddle::Error> {
    let rm = heddle::Engine::builder().start()?;
    rm.add_node("gpu-1", "cpu=8,gpu=2".parse()?).wait()?;
    let lease = rm.job("default").open().wait()?.acquire("gpu=0.5".parse()?).wait()?;
    print!("{} {}", lease.node(), lease.devices());
    Ok(())
}
"#;

fn cargo(folder: &Path, arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO"))
        .args(arguments)
        .current_dir(folder)
        .env_remove("CARGO_TARGET_DIR")
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn it_takes_a_lease_without_cli_http_or_protobuf_crates() {
    let folder = tempfile::tempdir().unwrap();
    let manifest = format!(
        "[package]\nname = 'embedder'\nedition = '2024'\n\n[dependencies]\n\
         heddle-rm = {{ git = 'file://{}', default-features = false }}\n",
        env!("CARGO_MANIFEST_DIR")
    );
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    fs::create_dir(folder.path().join("src")).unwrap();
    fs::write(folder.path().join("src/main.rs"), MAIN).unwrap();
    assert_eq!(cargo(folder.path(), &["run"]), "gpu-1 0");

    let tree = cargo(folder.path(), &["tree", "--prefix", "none"]);
    let crates: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(crates.contains(&"actix"));
    for unwanted in ["clap", "http", "hyper", "axum", "actix-web", "prost", "protobuf"] {
        assert!(!crates.iter().any(|name| name.starts_with(unwanted)), "{unwanted} is in:\n{tree}");
    }
}
