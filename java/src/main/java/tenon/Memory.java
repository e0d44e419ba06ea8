package tenon;

import java.lang.ref.Cleaner;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.concurrent.atomic.AtomicLong;

/** A part of a direct buffer. Small ones share a buffer, since making one takes a microsecond. */
record Memory(ByteBuffer buffer, int offset, int bytes, long address) {
  static final Cleaner CLEANER = Cleaner.create();

  private static final int SLAB_BYTES = 1 << 16;
  private static final int SMALL_BYTES = 1 << 11;
  private static final long LEAST_COLLECTED = 64 << 20;
  private static final AtomicLong LIVE = new AtomicLong();
  private static final AtomicLong LOWEST = new AtomicLong();
  private static final ThreadLocal<Slab> SLAB = ThreadLocal.withInitial(Slab::new);

  private static final class Slab {
    Memory whole;
    int used = SLAB_BYTES;
  }

  static Memory allocate(long bytes) {
    if (bytes > Integer.MAX_VALUE - 64) {
      throw new TenonException("a tensor of " + bytes + " bytes does not fit a direct buffer");
    }
    if (bytes > SMALL_BYTES) {
      return fresh((int) bytes);
    }
    Slab slab = SLAB.get();
    if (slab.used + bytes >= SLAB_BYTES) {
      slab.whole = fresh(SLAB_BYTES);
      slab.used = 0;
    }
    int start = slab.used;
    slab.used += ((int) bytes + 15) & -16;
    return new Memory(
        slab.whole.buffer, slab.whole.offset + start, (int) bytes, slab.whole.address + start);
  }

  private static Memory fresh(int bytes) {
    // The collector does not feel direct memory, so it is asked once that has doubled.
    long live = LIVE.addAndGet(bytes);
    if (live > 2 * LOWEST.get() + LEAST_COLLECTED) {
      LOWEST.set(live);
      System.gc();
    }
    ByteBuffer buffer = ByteBuffer.allocateDirect(bytes + 63);
    CLEANER.register(buffer, () -> LOWEST.accumulateAndGet(LIVE.addAndGet(-bytes), Math::min));
    long address = Native.address(buffer);
    int offset = (int) (-address & 63);
    return new Memory(buffer, offset, bytes, address + offset);
  }

  ByteBuffer view() {
    return buffer.slice(offset, bytes).order(ByteOrder.nativeOrder());
  }
}
