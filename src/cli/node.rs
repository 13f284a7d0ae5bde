use std::path::PathBuf;

use crate::machine::{Gpu, GpuDiscovery, Machine, MachineSettings};
use crate::{Devices, Resources, Utilization};
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

use super::{Outcome, Verdict, print, say};

/// Show what this machine would register as a node, and how busy it is
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  heddle node --gpus 0,2\n  heddle node --conf conf/ --json")]
pub(super) struct Args {
    /// Ask nvidia-smi, offer no GPUs, or offer those in a list such as 0,2 [default: what --conf
    /// says, else auto if there is an nvidia-smi]
    #[arg(long, value_name = "auto|off|LIST")]
    gpus: Option<GpuDiscovery>,
    /// A Hadoop conf folder, a yarn-site.xml, or a node's .toml file
    #[arg(long, value_name = "PATH")]
    conf: Option<PathBuf>,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    resources: &'a Resources,
    devices: Devices,
    gpus: &'a [Gpu],
    utilization: Utilization,
}

pub(super) fn run(args: &Args) -> Outcome {
    let mut settings =
        args.conf.as_ref().map(MachineSettings::load).transpose()?.unwrap_or_default();
    if let Some(gpus) = args.gpus {
        settings = settings.gpus(gpus);
    }
    let mut machine = Machine::new(settings)?;
    machine.warnings().iter().for_each(|warning| say(format_args!("warning: {warning}")));
    let measured = machine.measure();
    measured.failures.iter().for_each(|failure| say(format_args!("warning: {failure}")));
    let report = Report {
        resources: machine.size(),
        devices: machine.devices(),
        gpus: machine.gpus(),
        utilization: measured.utilization,
    };
    print(if args.json { serde_json::to_string(&report)? } else { summary(&report) })?;
    Ok(Verdict::Good)
}

fn summary(Report { resources, devices, gpus, utilization }: &Report<'_>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header([
        "",
        "total in use",
        "average per unit or device",
    ]);
    for (name, _) in resources.iter().filter(|&(_, offered)| offered > 0.0) {
        let average = 100.0 * utilization.average_per_unit.get(name);
        table.add_row(match utilization.total.iter().find(|&(measured, _)| measured == name) {
            Some((_, total)) => [name.into(), total.to_string(), format!("{average:.1}%")],
            None => [name, "not measured", "-"].map(String::from),
        });
    }
    table.column_iter_mut().skip(1).for_each(|it| it.set_cell_alignment(CellAlignment::Right));
    let devices = if devices.is_empty() { "none".into() } else { devices.to_string() };
    let gpus = String::from_iter(gpus.iter().enumerate().map(describe));
    format!("resources: {resources}\ndevices: {devices}\n{gpus}utilization:\n{}", table.trim_fmt())
}

fn describe((index, gpu): (usize, &Gpu)) -> String {
    let memory = gpu.memory_used_mb.zip(gpu.memory_mb);
    let memory = memory.map(|(used, total)| format!("{used} of {total} MiB in use"));
    let known = [gpu.model.as_ref(), gpu.uuid.as_ref(), memory.as_ref()].into_iter().flatten();
    format!(
        "  {index}: {}\n",
        Vec::from_iter(known.map(|it| it.escape_debug().to_string())).join(", ")
    )
}
