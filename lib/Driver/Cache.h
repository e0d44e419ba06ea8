#ifndef TENON_DRIVER_CACHE_H
#define TENON_DRIVER_CACHE_H

#include "Driver/Options.h"

#include <filesystem>

namespace tenon {

/// Compiled libraries, kept in a folder that is private to the user.
class Cache {
public:
  Cache();

  /// The library's path, with its header beside it. Compiles unless a sound
  /// entry is there. Several processes may do this at once.
  std::string libraryFor(const Source &source, const Options &options) const;

  struct Entry {
    std::filesystem::path path;
    std::filesystem::file_time_type used;
    int64_t bytes;
  };
  /// The most recently used first.
  std::vector<Entry> entries() const;
  void clear() const;
  const std::filesystem::path &folder() const { return root; }
  static int64_t limitBytes();

private:
  void trim() const;

  std::filesystem::path root;
};

} // namespace tenon

#endif // TENON_DRIVER_CACHE_H
