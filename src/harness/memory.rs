/// One of the kernel's figures for this process: `VmRSS:` is resident memory, and `VmHWM:` the most
/// that it has been. Only Linux has them.
pub(crate) fn memory_mb(figure: &str) -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(figure))?;
    let kilobytes: f64 = line.split_whitespace().next()?.parse().ok()?;
    Some((kilobytes / 102.4).round() / 10.0)
}
