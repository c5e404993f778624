import java.util.stream.IntStream;

/** The JVM handles null pointers and stack overflows by signals, and stops threads to collect. */
public class Busy {
  static int descend(int depth) {
    return descend(depth + 1) + 1;
  }

  public static void main(String[] arguments) throws Exception {
    System.out.println(IntStream.range(0, 500_000).parallel().map(n -> ("" + n).length()).sum());
    int nulls = 0;
    for (int n = 0; n < 200_000; n++) {
      try {
        (n % 50_000 == 49_999 ? null : "text").length();
      } catch (NullPointerException expected) {
        nulls++;
      }
    }
    try {
      descend(0);
    } catch (StackOverflowError expected) {
      System.out.println("overflow after " + nulls + " nulls");
    }
    System.gc();
    System.out.println(new ProcessBuilder("sh", "-c", "exit 3").start().waitFor());
  }
}
