//! GPU discovery and utilisation, with a shell script standing in for `nvidia-smi`.
#![cfg(unix)]

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use heddle::machine::{GpuDiscovery, Machine, MachineError, MachineSettings, Meter, MeterError};
use heddle::{Constraint, Engine, Error, HadoopConf, Heartbeat, Resources};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{HEDDLE, xml};

const PLUGINS: &str = "yarn.nodemanager.resource-plugins";
const DEVICES: &str = "yarn.nodemanager.resource-plugins.gpu.allowed-gpu-devices";
const PROGRAM: &str = "yarn.nodemanager.resource-plugins.gpu.path-to-discovery-executables";

/// A folder with an `nvidia-smi` that notes each of its runs.
struct StandIn(TempDir);

impl StandIn {
    fn new(script: &str) -> Self {
        let stand_in = Self(TempDir::new().unwrap());
        let program =
            "#!/bin/sh\nPATH=/usr/bin:/bin\ncd \"${0%/*}\"\necho \"$*\" >> runs\n. ./script";
        // A file that this process had open for writing while another test forked could not be run.
        let install = r#"printf '%s\n' "$1" > "$0" && chmod +x "$0""#;
        let mut shell = Command::new("sh");
        shell.args(["-c", install]).arg(stand_in.file("nvidia-smi")).arg(program);
        assert!(shell.status().unwrap().success());
        stand_in.switch_to(script);
        stand_in
    }

    fn switch_to(&self, script: &str) {
        fs::write(self.file("script"), script).unwrap();
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn runs(&self) -> Vec<String> {
        fs::read_to_string(self.file("runs")).unwrap_or_default().lines().map(Into::into).collect()
    }

    fn settings(&self) -> MachineSettings {
        MachineSettings::new().nvidia_smi(self.0.path()).timeout(Duration::from_secs(600))
    }

    /// `heddle node`, with nothing but this folder on the `PATH`.
    fn node(&self, args: &[&str]) -> Output {
        let mut heddle = Command::new(HEDDLE);
        heddle.env("PATH", self.0.path()).current_dir(self.0.path());
        heddle.arg("node").args(args).output().unwrap()
    }
}

/// A script that reports GPUs with these utilisations.
fn reporting(loads: &[&str]) -> String {
    let gpu = |(index, load)| {
        format!(
            "<gpu id=\"00000000:{index:02}:00.0\">\n<product_name>Stand-in</product_name>\n\
             <uuid>GPU-{index}f</uuid>\n<minor_number>N/A</minor_number>\n\
             <fb_memory_usage><total>81559 MiB</total><used>9 MiB</used></fb_memory_usage>\n\
             <utilization>\n<gpu_util>{load}</gpu_util>\n<memory_util>7 %</memory_util>\n</utilization>\n\
             <processes>\n</processes>\n</gpu>\n"
        )
    };
    format!(
        "cat <<END\n<?xml version=\"1.0\" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM \"nvsmi_device_v12.dtd\">\n\
         <nvidia_smi_log>\n<attached_gpus>{}</attached_gpus>\n{}</nvidia_smi_log>\nEND\n",
        loads.len(),
        String::from_iter(loads.iter().enumerate().map(gpu)),
    )
}

fn printed(output: &Output) -> Value {
    assert!(output.status.success(), "{}", complaint(output));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn complaint(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

fn hadoop(keys: &[(&str, &str)]) -> Result<Machine, MachineError> {
    let mut conf = HadoopConf::new();
    keys.iter().for_each(|&(key, value)| conf.set(key, value));
    Machine::new(MachineSettings::from_hadoop(&conf)?)
}

#[test]
fn four_gpus_at_sixty_percent_are_a_total_of_two_point_four() {
    let smi = StandIn::new(&reporting(&["100 %", "20 %", "60 %", "60 %"]));
    let node = printed(&smi.node(&["--json"]));
    assert_eq!(node["resources"]["yarn.io/gpu"], 4);
    assert_eq!(node["devices"], json!([0, 1, 2, 3]));
    assert_eq!(node["utilization"]["total"]["yarn.io/gpu"], 2.4);
    assert_eq!(node["utilization"]["average_per_unit"]["yarn.io/gpu"], 0.6);
    assert!(node["utilization"]["total"]["memory-mb"].as_u64() > Some(0));
    assert!(node["utilization"]["average_per_unit"]["vcores"].as_f64().unwrap() <= 1.0);
    assert_eq!(smi.runs()[0], "-x -q");

    let text = String::from_utf8(smi.node(&[]).stdout).unwrap();
    let row = text.lines().last().unwrap().split_whitespace();
    assert_eq!(Vec::from_iter(row), ["yarn.io/gpu", "2.4", "60.0%"]);
}

#[test]
fn a_list_and_off_start_no_process() {
    let smi = StandIn::new(&reporting(&["60 %"]));
    for (gpus, devices) in [("2, 0", json!([0, 2])), ("1:4,3:0", json!([1, 3])), ("OFF", json!([]))]
    {
        let node = printed(&smi.node(&["--gpus", gpus, "--json"]));
        assert_eq!(node["devices"], devices);
        assert_eq!(node["resources"]["yarn.io/gpu"], devices.as_array().unwrap().len());
        assert_eq!(node["utilization"]["total"].get("yarn.io/gpu"), None);
    }
    assert!(smi.runs().is_empty());
}

#[test]
fn a_missing_program_is_an_error_only_for_one_who_asked_for_discovery() {
    let smi = StandIn::new("");
    fs::remove_file(smi.file("nvidia-smi")).unwrap();
    let unasked = smi.node(&["--json"]);
    assert_eq!(printed(&unasked)["devices"], json!([]));
    assert!(complaint(&unasked).contains("no nvidia-smi"));
    let asked = smi.node(&["--gpus", "auto"]);
    assert_eq!((asked.status.code(), asked.stdout.len()), (Some(2), 0));
    assert!(complaint(&asked).contains("nvidia-smi was not found"));
    assert!(matches!(Machine::new(smi.settings()), Err(MachineError::Missing { .. })));
}

#[test]
fn a_broken_program_is_reported_with_the_cause() {
    for (script, cause) in [
        (
            "echo 'Driver/library version mismatch'; exit 18",
            "18, `Driver/library version mismatch`",
        ),
        ("true", "expected XML"),
        ("echo '<html><gpu/></html>'", "found `<html>"),
        ("echo '<nvidia_smi_log><gpu></gpu><gpu>'", "is not a GPU report"),
        ("echo '<nvidia_smi_log><gpu></gpu>'", "is not a GPU report"),
        ("exec yes", "more than 16 MiB"),
        (&reporting(&["250 %"]), "`250 %` is no utilisation"),
        (&reporting(&["0 %"; 65]), "65 GPUs"),
    ] {
        let error = Machine::new(StandIn::new(script).settings()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_hanging_program_is_killed() {
    for script in ["echo $$ > pid; exec sleep 600", "echo $$ > pid; exec sleep 600 >&- 2>&-"] {
        let smi = StandIn::new(script);
        let error = Machine::new(smi.settings().timeout(Duration::from_secs(1))).unwrap_err();
        assert!(matches!(error, MachineError::TimedOut { .. }), "{error}");
        // On a very busy machine it is killed before it can say who it is.
        let Ok(pid) = fs::read_to_string(smi.file("pid")) else { continue };
        let mut probe = Command::new("sh");
        probe.args(["-c", &format!("kill -0 {pid}")]).stderr(Stdio::null());
        assert!((0..10_000).any(|_| !probe.status().unwrap().success()));
    }
}

#[test]
fn only_failures_in_a_row_end_the_probing() {
    let (works, fails) = (&reporting(&["50 %"]), "exit 1");
    let smi = StandIn::new(works);
    let mut machine = Machine::new(smi.settings().max_failures(2)).unwrap();
    for script in [fails, works, fails, fails] {
        smi.switch_to(script);
        let measured = machine.measure();
        assert_eq!(measured.failures.len(), usize::from(script == fails));
        assert!(measured.utilization.total.memory_mb() > 0, "other meters still count");
    }
    smi.switch_to(works);
    assert!(machine.measure().failures[0].to_string().contains("2 times in a row"));
    assert_eq!(smi.runs().len(), 5);
    machine.set_gpus(GpuDiscovery::Auto).unwrap();
    assert_eq!(machine.measure().utilization.total.get("gpu"), 0.5);
}

#[test]
fn a_gpu_that_cannot_tell_its_load_is_still_offered() {
    let smi = StandIn::new(&reporting(&["N/A", "30 %"]));
    let mut machine = Machine::new(smi.settings()).unwrap();
    assert_eq!(machine.devices().len(), 2);
    assert_eq!(machine.measure().utilization.total.get("gpu"), 0.3);
}

#[test]
fn switching_leaves_containers_their_devices() {
    let smi = StandIn::new(&reporting(&["0 %", "0 %"]));
    let mut machine = Machine::new(smi.settings()).unwrap();
    let engine = Engine::builder().simulate().unwrap();
    let mut switch = |gpus: &str| {
        machine.set_gpus(gpus.parse().unwrap()).unwrap();
        engine.register_node(machine.node_spec("n")).wait().unwrap();
    };
    let job = engine.job("default").open().wait().unwrap();
    let take = || job.acquire("gpu=1".parse().unwrap()).wait();
    switch("auto");
    let held = take().unwrap();
    assert_eq!(held.devices().to_string(), "0");

    switch("off");
    assert!(matches!(take(), Err(Error::WouldHang)));
    switch("0");
    assert!(matches!(take(), Err(Error::WouldHang)), "device 0 is still held");
    switch("0,3");
    assert_eq!(take().unwrap().devices().to_string(), "3");
    assert_eq!((held.revocation(), smi.runs().len()), (None, 2));
    assert!(engine.audit().wait().unwrap().is_clean());
}

#[test]
fn a_failed_switch_changes_nothing() {
    let smi = StandIn::new("exit 1");
    let mut machine = Machine::new(smi.settings().gpus("1".parse().unwrap())).unwrap();
    assert!(machine.set_gpus(GpuDiscovery::Auto).is_err());
    assert!(machine.measure().failures.is_empty());
    assert_eq!((machine.devices().to_string(), smi.runs().len()), ("1".into(), 1));
}

#[test]
fn a_plug_in_s_figure_reaches_the_cluster() {
    struct Fixed;
    impl Meter for Fixed {
        fn in_use(&mut self) -> Result<Resources, MeterError> {
            Ok("gpu=1.5".parse()?)
        }
    }
    let settings = MachineSettings::new().gpus("0,1".parse().unwrap());
    let mut machine = Machine::new(settings).unwrap().meter(Fixed);
    let engine = Engine::builder().simulate().unwrap();
    let node = engine.register_node(machine.node_spec("n")).wait().unwrap();
    node.heartbeat(Heartbeat::new().utilization(machine.measure().utilization.total)).unwrap();
    engine.settle().wait().unwrap();
    let cluster = engine.snapshot().wait().unwrap().utilization;
    assert_eq!((cluster.total.get("gpu"), cluster.average_per_unit.get("gpu")), (1.5, 0.75));
}

#[test]
fn a_bad_list_names_its_fault() {
    for (list, fault) in [
        (" ", "empty"),
        ("0,0", "GPU 0 is listed twice"),
        ("0:0,0:1", "GPU 0 is listed twice"),
        ("0:", "`0:` is no GPU"),
        ("0:1:2", "`0:1:2` is no GPU"),
        ("-1", "`-1` is no GPU"),
        ("64", "below 64"),
    ] {
        let error = list.parse::<GpuDiscovery>().unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
}

#[test]
fn hadoop_s_keys_mean_what_they_mean_to_a_node_manager() {
    let smi = StandIn::new(&reporting(&["0 %"; 3]));
    let path = smi.file("nvidia-smi");
    let (plugin, program) =
        ((PLUGINS, "yarn.io/fpga, yarn.io/gpu"), (PROGRAM, path.to_str().unwrap()));
    let devices = |keys: &[_]| hadoop(keys).unwrap().devices().to_string();
    assert_eq!(devices(&[program]), "");
    assert_eq!(devices(&[program, (PLUGINS, "yarn.io/fpga")]), "");
    assert_eq!(devices(&[program, plugin, (DEVICES, "0:1,2:0")]), "0,2");
    assert!(smi.runs().is_empty());
    assert_eq!(devices(&[program, plugin]), "0,1,2");

    assert!(hadoop(&[(DEVICES, "0:0")]).unwrap().warnings()[0].contains("add yarn.io/gpu"));
    assert!(hadoop(&[plugin, (DEVICES, "x")]).unwrap_err().to_string().starts_with(DEVICES));
    let memory = "yarn.nodemanager.resource.memory-mb";
    assert_eq!(hadoop(&[(memory, " 4096 ")]).unwrap().size(), &Resources::new(4096, 8));
    assert!(hadoop(&[(memory, "4g")]).unwrap_err().to_string().starts_with(memory));
    let detected = hadoop(&[("yarn.nodemanager.resource.detect-hardware-capabilities", "true")]);
    let found = Machine::new(MachineSettings::new().gpus(GpuDiscovery::Off));
    assert_eq!(detected.unwrap().size(), found.unwrap().size());
}

#[test]
fn settings_come_from_toml_or_a_conf_folder_and_the_flag_overrides_them() {
    let smi = StandIn::new("exit 1");
    let toml = "\u{feff}gpus = [1, 3]\r\nsize = \"cpu=3,memory=1Gi\"\r\ntimeout = \"2s\"\r\n";
    fs::write(smi.file("node.toml"), toml).unwrap();
    let node = printed(&smi.node(&["--conf", "node.toml", "--json"]));
    assert_eq!(node["resources"], json!({"memory-mb": 1024, "vcores": 3, "yarn.io/gpu": 2}));

    fs::write(smi.file("yarn-site.xml"), xml("", &[(PLUGINS, "yarn.io/gpu")])).unwrap();
    assert_eq!(
        printed(&smi.node(&["--conf", ".", "--gpus", "5", "--json"]))["devices"],
        json!([5])
    );
    assert!(complaint(&smi.node(&["--conf", "."])).contains("nvidia-smi failed"));

    fs::write(smi.file("node.toml"), "\ngpu = \"off\"").unwrap();
    let refused = complaint(&smi.node(&["--conf", "node.toml"]));
    assert!(refused.contains("node.toml:2: unknown field `gpu`"), "{refused}");
}

#[test]
fn a_lease_names_discovered_gpus_by_their_uuids_and_can_ask_for_their_model() {
    let smi = StandIn::new(&reporting(&["0 %"; 3]));
    let machine = Machine::new(smi.settings().size("cpu=8".parse().unwrap())).unwrap();
    let engine = Engine::builder().simulate().unwrap();
    engine.add_node("plain", "cpu=8,gpu=3".parse().unwrap()).wait().unwrap();
    engine.register_node(machine.node_spec("found")).wait().unwrap();
    let job = engine.job("default").open().wait().unwrap();
    let gpus = |count: f64| job.acquire(Resources::default().with("gpu", count));
    let on = |name, value| gpus(1.0).constraint(Constraint::attribute_is(name, value));

    let first = on("gpu-model", "Stand-in").wait().unwrap();
    let mut second = on("gpu-memory-mb", "81559").wait().unwrap();
    second.resize_blocking("gpu=2".parse().unwrap()).unwrap();
    let leases = [first, second, gpus(2.0).wait().unwrap()];
    assert_eq!(leases.map(|it| it.visible_devices()), ["GPU-0f", "GPU-1f,GPU-2f", "0,1"]);
    assert_eq!(printed(&smi.node(&["--json"]))["gpus"][2]["memory_used_mb"], 9);
}

#[test]
fn no_name_of_a_process_stops_the_metering() {
    for name in ["a&b", "<ray::Actor>", "x</process_name><gpu>", "two\nlines", "\u{1}", "<!--"] {
        let process = format!("<processes><process_name>{name}</process_name>");
        let smi = StandIn::new(&reporting(&["50 %"; 2]).replace("<processes>", &process));
        let measured = Machine::new(smi.settings()).unwrap().measure();
        assert_eq!(measured.utilization.total.get("gpu"), 1.0, "{name}");
    }
}
