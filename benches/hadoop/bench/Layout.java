import java.util.List;

/** The counts and the index arithmetic of docs/performance.md. */
record Layout(int nodes, int parents, int leavesPerParent, int apps, Shape node, List<Shape> shapes) {
  static final Shape MASTER = new Shape(2048, 1);

  static Layout of(String workload, int tenths) {
    Shape node = new Shape(196_608, 96);
    List<Shape> four = List.of(new Shape(1024, 1), new Shape(8192, 4), new Shape(2048, 1), new Shape(4096, 2));
    return switch (workload) {
      case "wide" -> new Layout(500 * tenths, 5 * tenths, 100, 1000 * tenths, node, four);
      case "heartbeat" -> new Layout(2000 * tenths, tenths, 10, 100 * tenths, new Shape(20_480, 10), List.of(MASTER));
      default -> new Layout(500 * tenths, tenths, 10, 100 * tenths, node, four);
    };
  }

  int leaves() {
    return parents * leavesPerParent;
  }

  long clusterVcores() {
    return (long) nodes * node.vcores();
  }

  int largestVcores() {
    return shapes.stream().mapToInt(Shape::vcores).max().orElseThrow();
  }

  String parentName(int parent) {
    return "p" + parent;
  }

  String leafName(int leaf) {
    return "q" + leaf;
  }

  String queueOf(int app) {
    int leaf = app % leaves();
    return "root." + parentName(leaf / leavesPerParent) + "." + leafName(leaf);
  }

  String userOf(int app) {
    return "u" + app / leaves() % 5;
  }

  Shape shapeOf(int app) {
    return shapes.get((app % leaves() + app / leaves()) % shapes.size());
  }
}
