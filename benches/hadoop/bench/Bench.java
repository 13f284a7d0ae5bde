/** Runs one workload of docs/performance.md against Hadoop and prints one JSON line. */
public final class Bench {
  public static void main(String[] args) {
    org.apache.log4j.LogManager.getLoggerRepository().setThreshold(org.apache.log4j.Level.OFF);
    Options options;
    try {
      options = Options.parse(args);
    } catch (IllegalArgumentException e) {
      System.err.println(e.getMessage() + "\n" + Options.USAGE);
      System.exit(2);
      return;
    }
    try {
      System.out.println(run(options));
    } catch (Throwable e) {
      e.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    // Hadoop's services take seconds to stop and hold nothing worth saving.
    Runtime.getRuntime().halt(0);
  }

  private static Report run(Options options) throws Exception {
    Layout layout = Layout.of(options.workload(), options.tenths());
    var conf = HadoopSettings.of(layout, options.mode());
    Peer peer = options.level().equals("rm") ? new RmPeer(conf, layout) : new SchedulerPeer(conf, layout);
    Cluster cluster = new Cluster(layout, peer, options.mode());
    Report report = new Report(options, layout);
    switch (options.workload()) {
      case "fill", "memory" -> Fill.run(cluster, options, report);
      case "heartbeat" -> Heartbeat.run(cluster, options, report);
      default -> Churn.run(cluster, options, report);
    }
    return report;
  }
}
