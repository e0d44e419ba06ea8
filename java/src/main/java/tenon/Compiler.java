package tenon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Starts the compiler, which is a program of its own. */
final class Compiler {
  private static final Pattern LIBRARY = Pattern.compile("\"library\":\"((?:[^\"\\\\]++|\\\\.)*+)\"");

  private Compiler() {}

  /** Gives the library, in the compiler's cache. */
  static Path compile(Path source) {
    Matcher found = LIBRARY.matcher(run(source, "--to-cache"));
    if (!found.find()) {
      throw new TenonException(
          source + ": an input decides the model's structure; compile it with tenon compile --fix");
    }
    return Path.of(found.group(1).replaceAll("\\\\(.)", "$1"));
  }

  /** To {@code output}, or to the cache for null. */
  static Path compile(String mlir, Path output) {
    try {
      Path folder = Files.createTempDirectory("tenon-");
      Path source = folder.resolve("recorded.mlir");
      try {
        Files.writeString(source, mlir);
        if (output == null) {
          return compile(source);
        }
        run(source, "-o", output.toAbsolutePath().toString());
        return output;
      } catch (TenonException error) {
        // The places that matter are those in Java source.
        throw new TenonException(error.getMessage().replace(source + ": ", ""));
      } finally {
        Files.deleteIfExists(source);
        Files.delete(folder);
      }
    } catch (IOException error) {
      throw new TenonException("cannot write the program for the compiler", error);
    }
  }

  private static String run(Path source, String... options) {
    String program = System.getProperty("tenon.compiler", "tenon");
    List<String> command =
        new ArrayList<>(List.of(program, "compile", source.toAbsolutePath().toString()));
    command.addAll(List.of(options));
    try {
      Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
      process.getOutputStream().close();
      String printed = new String(process.getInputStream().readAllBytes(), UTF_8);
      if (process.onExit().join().exitValue() != 0) {
        throw new TenonException(printed.strip());
      }
      return printed;
    } catch (IOException error) {
      throw new TenonException(
          "cannot start the compiler; put tenon on the PATH or set the property tenon.compiler",
          error);
    }
  }
}
