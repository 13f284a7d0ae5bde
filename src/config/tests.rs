//! Inheritance and templates, most of which show from outside only in long scenarios.

use std::time::Duration;

use super::*;
use crate::model::{Label, MILLI};

fn hadoop(lines: &str) -> Plan {
    let mut conf = HadoopConf::new();
    for (key, value) in lines.lines().filter_map(|line| line.trim_start().split_once(" = ")) {
        let prefix = if key.starts_with("yarn.") { "" } else { report::SCHEDULER_PREFIX };
        conf.set(format!("{prefix}{key}"), value);
    }
    conf.settings().unwrap().plan().unwrap()
}

fn rules<'a>(plan: &'a Plan, below_root: &str) -> &'a QueueRules {
    let child = |queue: &'a QueuePlan, name| {
        queue.children.iter().find(|child| &*child.name == name).unwrap()
    };
    &below_root.split('.').fold(&plan.root, child).rules
}

fn ordinary(rules: &QueueRules) -> &PartitionRules {
    rules.in_partition(&Label::default())
}

#[test]
fn a_default_lifetime_is_inherited_and_capped() {
    let plan = hadoop(
        "root.queues = a,b
        root.a.capacity = 100
        root.default-application-lifetime = 60
        root.b.maximum-application-lifetime = 10",
    );
    assert_eq!(rules(&plan, "a").default_lifetime, Some(Duration::from_secs(60)));
    assert_eq!(rules(&plan, "a").max_lifetime, None);
    assert_eq!(rules(&plan, "b").default_lifetime, Some(Duration::from_secs(10)));
}

#[test]
fn the_most_specific_template_wins() {
    let plan = hadoop(
        "root.queues = pool
        root.pool.capacity = 1w
        root.pool.auto-queue-creation-v2.enabled = true
        root.pool.auto-queue-creation-v2.template.capacity = 5w
        root.pool.auto-queue-creation-v2.parent-template.capacity = 15w
        root.pool.*.auto-queue-creation-v2.leaf-template.maximum-applications = 1
        root.pool.own.capacity = 9w",
    );
    let created = |path, leaf| plan.created_rules(path, leaf, rules(&plan, "pool"));
    let weight = |rules: &QueueRules| ordinary(rules).capacity.0[0];
    let (solo, team) = (created("root.pool.solo", true), created("root.pool.team", false));
    let member = plan.created_rules("root.pool.team.a", true, &team);
    assert_eq!(
        [&solo, &team, &member, &created("root.pool.own", true)].map(weight),
        [5.0, 15.0, 1.0, 9.0].map(Term::Weight)
    );
    assert_eq!((solo.max_apps, member.max_apps), (None, Some(1)));
    assert_eq!((solo.user_limit_factor, ordinary(&solo).master_share), (None, 1.0));
    assert_eq!((solo.creation, team.creation), (None, rules(&plan, "pool").creation));
}

#[test]
fn the_access_list_of_a_template_holds_under_a_closed_root() {
    let plan = hadoop(
        "yarn.acl.enable = true
        root.acl_submit_applications = \x20
        root.acl_administer_queue = admin
        root.auto-queue-creation-v2.enabled = true
        root.auto-queue-creation-v2.template.acl_submit_applications = ana,bo",
    );
    let submitters = plan.created_rules("root.new", true, &plan.root.rules).submitters;
    let allowed = ["ana", "bo", "admin", "eve"].map(|user| submitters.allows(&user.into()));
    assert_eq!(allowed, [true, true, true, false]);
}

#[test]
fn natively_the_first_list_of_submitters_closes_a_queue() {
    let closed = Queue::new("closed")
        .submitters(Acl::new().user("ana"))
        .child(Queue::new("inner").submitters(Acl::new().group("ops")));
    let plan = Settings::new().queue(Queue::new("open")).queue(closed).plan().unwrap();
    let allowed = |queue| {
        ["ana", "ops", "eve"].map(|user| rules(&plan, queue).submitters.allows(&user.into()))
    };
    assert_eq!(allowed("open"), [true, true, true]);
    assert_eq!(allowed("closed"), [true, false, false]);
    assert_eq!(allowed("closed.inner"), [true, true, false]);
}

#[test]
fn only_relative_sizes_carry_over_to_other_partitions() {
    let plan = Settings::new()
        .queue(Queue::new("a").weight(3).max_percent(50))
        .queue(
            Queue::new("b").guarantee("cpu=2".parse().unwrap()).maximum("gpu=0".parse().unwrap()),
        )
        .plan()
        .unwrap();
    let (a, b) = (rules(&plan, "a"), rules(&plan, "b"));
    assert_eq!(a.other_partitions, *ordinary(a));
    assert_eq!(ordinary(b).capacity.0[1], Term::Absolute(2 * MILLI));
    assert_eq!(
        ordinary(b).maximum.0[..3],
        [Term::Absolute(0), Term::Absolute(0), Term::Fraction(0.0)]
    );
    assert_eq!(b.other_partitions.capacity, Capacity::ONE_WEIGHT);
}

#[test]
fn toml_and_the_builder_give_the_same_rules() {
    let label = || "GPU&SSD".parse().unwrap();
    let built = Queue::new("a")
        .percent(40)
        .order(AppOrder::Fair)
        .user_weight("ana", 0.5)
        .max_lifetime(Duration::from_secs(90))
        .partition(label(), Share::new().guarantee("gpu=4".parse().unwrap()).weight_of("cpu", 2))
        .priority_grant(PriorityGrant::new(Acl::new().user("ana"), 5).default_priority(2));
    let read = Settings::from_toml(
        r#"[queues.a]
        percent = 40
        order = "fair"
        user-weights = { ana = 0.5 }
        max-lifetime = "90s"
        partitions."SSD&GPU".guarantee = "gpu=4, cpu=2w"
        priority-grants = [{ users = ["ana"], highest = 5, default-priority = 2 }]"#,
    );
    let (built, read) =
        (Settings::new().queue(built).plan().unwrap(), read.unwrap().plan().unwrap());
    assert_eq!(rules(&built, "a"), rules(&read, "a"));
    let priority =
        |user: &str, asked| read.priority("root.a", rules(&read, "a"), &user.into(), asked).ok();
    assert_eq!(
        [None, Some(5), Some(6)].map(|asked| priority("ana", asked)),
        [Some(2), Some(5), None]
    );
    assert_eq!(priority("eve", None), None);
}

#[test]
fn mapping_rules_expand_variables_and_fall_back() {
    let plan = hadoop(
        "root.queues = default,gpu,users
        root.default.capacity = 100
        root.users.auto-create-child-queue.enabled = true
        queue-mappings = u:carol:%secondary_group,u:dave:%user,u:%user:users.%user",
    );
    let place = |asked, who| plan.place(asked, &who, "app", &plan.outline).unwrap().queue;
    let carol = Identity::new("carol").groups(["default", "visitors", "gpu"]);
    assert_eq!(place("default", carol), "root.gpu");
    assert_eq!(place("default", "dave".into()), "root.default");
    assert_eq!(place("default", "j.doe".into()), "root.users.j_dot_doe");
    assert_eq!(place("gpu", "j.doe".into()), "gpu");
}

#[test]
fn a_queue_may_be_removed_if_either_side_says_stopped() {
    let old = hadoop("root.queues = a,b\nroot.a.capacity = 100");
    let without = "root.queues = a\nroot.a.capacity = 100";
    let accepts = |next: &str, state| old.check_successor(&hadoop(next), &|_| Some(state)).is_ok();
    assert!(!accepts(without, QueueState::Running));
    assert!(!accepts(without, QueueState::Draining));
    assert!(accepts(without, QueueState::Stopped));
    assert!(accepts(&format!("{without}\nroot.b.state = STOPPED"), QueueState::Running));
}
