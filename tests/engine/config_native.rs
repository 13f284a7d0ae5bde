//! Settings from the builder and from TOML.

use std::time::Duration;

use heddle::{Preemption, Queue, QueueMapping, ResourceType, Settings};

use crate::support::size;

/// The line and key of each problem.
fn places(toml: &str) -> Vec<(u32, String)> {
    let error = Settings::from_toml(toml).unwrap_err();
    let place = |each: &heddle::Problem| (each.line.unwrap(), each.key.clone().unwrap());
    let mut places: Vec<_> = error.problems().iter().map(place).collect();
    places.sort();
    places
}

#[test]
fn nothing_needs_to_be_set() {
    for settings in [Settings::new(), Settings::from_toml("").unwrap()] {
        settings.validate().unwrap();
        assert_eq!(settings.resource_types(), ["memory-mb", "vcores", "yarn.io/gpu"]);
    }
}

#[test]
fn declaring_a_type_again_replaces_it() {
    let types = ["gpu", "disk", "disk"].map(ResourceType::new);
    let settings = types.into_iter().fold(Settings::new(), Settings::resource_type);
    assert_eq!(settings.resource_types(), ["memory-mb", "vcores", "gpu", "disk"]);
}

#[test]
fn mistakes_in_code_name_the_queue_and_the_cause() {
    let new = Settings::new;
    let with = |queue| new().queue(queue);
    let a = || Queue::new("a");
    let many_types = (0..6).map(|at| ResourceType::new(&format!("t{at}")));
    for (settings, words) in [
        (with(a().weight(-1)), "queue root.a: the weight -1"),
        (with(a().percent(f64::NAN)), "not a percentage"),
        (with(a().percent(70)).queue(Queue::new("b").percent(40)), "add up to 110"),
        (with(a()).queue(a()), "two children are named a"),
        (with(Queue::new("a.b")), "no name for a queue"),
        (with(a().guarantee(size("disk=1"))), "`disk` is not a declared resource type"),
        (with(a().guarantee(size("gpu=4")).maximum(size("gpu=2"))), "above the maximum"),
        (with(a().user_limit_factor(0)), "leaves users nothing"),
        (with(a().leaf_template(a())), "creates no queues"),
        (with(a().creates_queues(true).leaf_template(a().max_percent(200))), "200 is not"),
        (new().mapping(QueueMapping::to("nowhere")), "there is no queue nowhere"),
        (new().minimum_allocation(size("cpu=2")).maximum_allocation(size("cpu=1")), "vcores, 2,"),
        (new().preemption(Preemption::new().interval(Duration::ZERO)), "no time between"),
        (new().preemption(Preemption::new().pace_percent(150)), "pace-percent cannot be 150"),
        (new().max_attempts(0), "no attempt"),
        (new().threads(0), "threads cannot be 0"),
        (many_types.fold(new(), Settings::resource_type), "9 resource types"),
    ] {
        let error = settings.validate().expect_err(words);
        assert_eq!(error.problems().len(), 1, "{error}");
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn toml_reports_every_problem_with_its_line() {
    let toml = r#"node-timeout = 10
[runtime]
gap = 0
[queues.a]
wieght = 3
order = "lifo"
[queues.a.queues.x]
max-percent = 200
partitions.GPU.guarantee = "disk=1"
"#;
    let expected = [
        (1, "node-timeout"),
        (3, "runtime.gap"),
        (5, "queues.a.wieght"),
        (6, "queues.a.order"),
        (8, "queues.a.queues.x.max-percent"),
        (9, "queues.a.queues.x.partitions.GPU.guarantee"),
    ];
    assert_eq!(places(toml), expected.map(|(line, key)| (line, key.to_owned())));
    assert!(Settings::from_toml(toml).unwrap_err().to_string().contains("did you mean `weight`?"));
}

#[test]
fn toml_of_another_version_is_refused_for_that_alone() {
    assert_eq!(places("version = 2\nnew-key = 1"), [(1, "version".to_owned())]);
}

#[test]
fn a_queue_has_one_kind_of_guarantee() {
    assert_eq!(places("\n[queues.a]\nweight = 1\npercent = 5"), [(2, "queues.a".to_owned())]);
}

#[test]
fn broken_toml_is_unreadable() {
    let deep = format!("\na = {}", "[".repeat(100_000));
    for text in ["version = 1\n[queues", &deep] {
        let error = Settings::from_toml(text).unwrap_err();
        assert!(error.is_unreadable());
        assert_eq!(error.problems()[0].line, Some(2));
    }
}

#[test]
fn a_toml_file_may_come_from_windows() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}[resource-types.disk]\r\nunit = \"Gi\"\r\n").unwrap();
    assert_eq!(Settings::load(&file).unwrap().resource_types()[3], "disk");
}

#[test]
fn the_examples_of_the_manual_are_valid() {
    let manual = include_str!("../../docs/configuration.md");
    let examples: Vec<_> = manual.split("```toml").skip(1).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let toml = example.split("```").next().unwrap();
        assert_eq!(Settings::from_toml(toml).err(), None, "{toml}");
    }
}
