import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.zip.Deflater;

public class Threads {
  // Direct buffers and zlib streams come from malloc; a cleaner thread frees the buffers.
  static void allocate(AtomicLong sum) {
    for (int i = 0; i < 500; i++) {
      sum.addAndGet(ByteBuffer.allocateDirect(4 + 37 * i).putInt(0, i).getInt(0));
      new Deflater().end();
    }
  }

  // The virtual machine finds a null reference by handling SIGSEGV.
  static int countNulls() {
    int nulls = 0;
    int[][] rows = {new int[1], null};
    for (int i = 0; i < 200_000; i++) {
      try {
        rows[i % 10_000 == 9_999 ? 1 : 0][0]++;
      } catch (NullPointerException expected) {
        nulls++;
      }
    }
    return nulls;
  }

  public static void main(String[] arguments) throws Exception {
    var sum = new AtomicLong();
    var threads = new ArrayList<Thread>();
    for (int i = 0; i < 4; i++) threads.add(new Thread(() -> allocate(sum)));
    threads.forEach(Thread::start);
    for (var thread : threads) thread.join();
    System.gc();
    System.out.println(sum + " " + countNulls());
    System.in.read();
  }
}
