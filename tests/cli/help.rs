//! What every command has in common.

use crate::support::Desk;

fn commands(desk: &Desk) -> Vec<String> {
    let help = desk.run("--help").out;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next()).filter(|it| *it != "help");
    names.map(String::from).collect()
}

#[test]
fn every_help_has_an_example_with_options_that_exist() {
    let desk = Desk::with(&[]);
    assert!(commands(&desk).len() >= 13);
    for command in commands(&desk) {
        let help = desk.run(&format!("{command} --help")).out;
        let (options, examples) =
            help.split_once("\nExample").unwrap_or_else(|| panic!("{command}"));
        assert!(examples.contains(&format!("heddle {command}")), "{command}");
        let own = examples.lines().filter(|line| {
            line.contains(&format!("heddle {command} ")) || line.starts_with("    ")
        });
        for option in own.flat_map(str::split_whitespace).filter(|word| word.starts_with("--")) {
            assert!(options.contains(&format!("{option} ")), "{command} has no {option}");
        }
    }
}

#[test]
fn completions_know_every_command() {
    let desk = Desk::with(&[]);
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = desk.run(&format!("completions {shell}")).out;
        assert!(commands(&desk).iter().all(|command| script.contains(command)), "{shell}");
        assert!(script.contains("shared-cluster"), "{shell}");
    }
    desk.refuses("completions csh", &["bash"]);
}
