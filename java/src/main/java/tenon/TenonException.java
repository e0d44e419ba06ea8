package tenon;

/** Bad input: shapes or types that do not fit, a program that does not compile, a failed run. */
public final class TenonException extends RuntimeException {
  private static final long serialVersionUID = 1;

  TenonException(String message) {
    super(message);
  }

  TenonException(String message, Throwable cause) {
    super(message + ": " + cause.getMessage(), cause);
  }
}
