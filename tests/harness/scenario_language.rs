//! Reading scenarios, judging what they print, and updating them.

use heddle::harness::scenario::{Driver, Playback, Scenario, ScenarioError};

/// Five lines, after which `a1` holds four containers.
const STORY: &str = "set root.queues = default
set root.default.capacity = 100
node n1 memory=4096 vcores=4
submit a1
ask a1 count=10
";

fn try_play(text: &str) -> Result<Playback, ScenarioError> {
    text.parse::<Scenario>()?.play(Driver::simulated(0))
}

fn play(ending: &str) -> Playback {
    try_play(&format!("{STORY}{ending}")).unwrap()
}

#[test]
fn ranges_and_alternatives_accept_only_what_they_name() {
    let accepts = |line| play(&format!("show a1 fields=state,containers\n> {line}")).passed();
    assert!(accepts("a1 state=RUNNING containers=4"));
    assert!(accepts("a1  state=KILLED|RUNNING  containers=4..5"));
    assert!(accepts("a1 state=RUNNING containers=1|3.5..4"));
    for wrong in [
        "a1 state=RUNNING containers=5..9",
        "a1 state=RUNNING containers=0..3",
        "a1 state=KILLED|FAILED containers=4",
        "a1 state=RUNNING",
        "a1 state=RUNNING containers=4 memory=4096",
        "a1 state=RUNNING vcores=4",
        "a2 state=RUNNING containers=4",
    ] {
        assert!(!accepts(wrong), "{wrong}");
    }
}

#[test]
fn a_difference_has_its_line_whether_a_line_is_wrong_missing_or_extra() {
    let playback = play(
        "show a1 root fields=containers\n> a1 containers=4\n> root containers=5\n\
         cancel a1\n> refused\n\
         submit a2 queue=nowhere\n",
    );
    let found = playback.differences().iter();
    let found: Vec<_> =
        found.map(|it| (it.line, it.expected.as_deref(), it.printed.as_deref())).collect();
    let wrong = (8, Some("root containers=5"), Some("root containers=4"));
    assert_eq!(found, [wrong, (10, Some("refused"), None), (11, None, Some("refused"))]);
    assert!(playback.differences()[2].reason.as_ref().unwrap().contains("nowhere"));
}

#[test]
fn an_expectation_of_why_may_stop_after_the_cause_and_nowhere_else() {
    let accepts = |line| play(&format!("submit a2\nwhy a2\n> {line}")).passed();
    assert!(accepts("a2 cause=master-limit"));
    assert!(accepts("a2 cause=user-limit|master-limit"));
    for wrong in ["a2", "a2 cause=master", "a2 cause=master-limit a2 in", "a2 not waiting"] {
        assert!(!accepts(wrong), "{wrong}");
    }
}

#[test]
fn an_update_changes_only_the_expectations_that_differ() {
    let before = "# kept\nshow a1\n  fields=state,containers,memory\n\
                  > a1 state=RUNNING|KILLED containers=3..5 memory=1..2\n\n\
                  cancel a1\n> refused\n\
                  show a1 fields=attempt\n>a1   attempt=1\n\
                  show root\n  fields=containers";
    let after = "# kept\nshow a1\n  fields=state,containers,memory\n\
                 > a1 state=RUNNING|KILLED containers=3..5 memory=4096\n\n\
                 cancel a1\n\
                 show a1 fields=attempt\n>a1   attempt=1\n\
                 show root\n  fields=containers\n> root containers=4\n";
    for end in ["\n", "\r\n"] {
        let [before, after] = [before, after].map(|it| format!("{STORY}{it}").replace('\n', end));
        assert_eq!(try_play(&before).unwrap().updated(), Some(&*after));
        assert!(try_play(&after).unwrap().passed());
    }
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let clean = format!("{STORY}show a1\n fields=containers\n> a1 containers=0\n");
    for text in [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', "  \n\n"),
        clean.replace(' ', "\t"),
        clean.replace("submit", "SUBMIT"),
        format!("\n{clean}").replace('\n', "\n    "),
    ] {
        let printed = try_play(&text).unwrap().differences()[0].printed.clone();
        assert_eq!(printed.as_deref(), Some("a1 containers=4"), "{text:?}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line_and_remedy() {
    for (line, remedy) in [
        ("sumbit a2", "write `submit`"),
        ("submit a1", "choose another"),
        ("submit root.x", "something else"),
        ("submit a2 qeueu=default", "write `queue`"),
        ("submit a2 master=false am-memory=1", "has no option `am-memory`"),
        ("ask a1 cuont=2", "neither an option nor a resource type"),
        ("ask a1 yarn.io/gpu=1", "declare the type"),
        ("ask a1 count=-1", "whole number"),
        ("ask a1 count=1 count=2", "keep one"),
        ("ask a1 count = 2", "option=value"),
        ("ask a1 memory=lots", "write a number"),
        ("ask a1 host=n9", "add it with `node`"),
        ("ask a1 host=n1 label=x", "keep one"),
        ("ask a1 label=*", "Join several"),
        ("ask a1 gang=yes", "true or false"),
        ("ask a1 cardinality=web:3..1", "TAG:MIN..MAX"),
        ("ask a1 # more", "a line of its own"),
        ("ask", "ask APP"),
        ("move a1", "add `queue=`"),
        ("node n2 memory=1", "`vcores=`"),
        ("node n memory=1 vcores=1 count=10001", "at most 10000"),
        ("node n2 memory=1 vcores=1 devices=64", "below 64"),
        ("remove-node n9", "add it with `node`"),
        ("advance 5", "such as 30s"),
        ("refresh now", "remove `now`"),
        ("show a1 fields=min-memory", "its fields are"),
        ("set capacity", "set KEY = VALUE"),
        ("set yarn.acl.enable = true", "move this line"),
        ("placement pack", "move this line"),
        ("conf no-such-folder", "no-such-folder"),
    ] {
        let error = try_play(&format!("{STORY}{line}\n")).expect_err(line);
        assert_eq!(error.line(), Some(6), "{line}");
        assert!(error.to_string().contains(remedy), "{line}: {error}");
    }
    assert_eq!(try_play("> refused\nrefresh").unwrap_err().line(), Some(1));
    assert!(try_play("# nothing\nset root.queues = a").is_err());
    let toml = try_play("conf tests/scenarios/features/conf/native.toml\nset a = 1\nrefresh");
    assert_eq!(toml.unwrap_err().line(), Some(2));
}

#[test]
fn without_queues_the_start_is_refused_and_tried_again() {
    let playback = try_play(&format!("refresh\n> refused\n{STORY}")).unwrap();
    assert_eq!(playback.differences(), []);
}

#[test]
fn the_longest_advance_ends() {
    assert!(play("advance 500000000000y\nshow a1 fields=containers\n> a1 containers=4").passed());
}

#[test]
fn a_seed_fixes_the_choice_of_nodes_and_seeds_differ() {
    let ending = "cancel a1\nnode m memory=8192 vcores=8 count=5\nask a1 count=20\nshow a1 host=m1";
    let text = format!("{STORY}{ending}");
    let scenario: Scenario = text.parse().unwrap();
    let result = |seed| scenario.play(Driver::simulated(seed)).unwrap().updated().map(String::from);
    assert!((0..10).all(|seed| result(seed) == result(seed)));
    assert!((1..10).any(|seed| result(seed) != result(0)));
}

#[test]
fn the_examples_of_the_manual_pass() {
    let blocks = include_str!("../../docs/scenarios.md").split("```scenario").skip(1);
    let examples: Vec<_> = blocks.map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(!examples.is_empty());
    for example in examples {
        assert_eq!(try_play(example).unwrap().differences(), []);
    }
}
