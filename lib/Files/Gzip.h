#ifndef TENON_FILES_GZIP_H
#define TENON_FILES_GZIP_H

#include "Support/File.h"

struct z_stream_s;

namespace tenon {

inline bool isGzipped(std::string_view bytes) {
  return bytes.starts_with("\x1f\x8b");
}

/// Takes members one after another. Throws where the data is damaged, or grows
/// as no table of numbers does.
std::string gunzip(std::string_view bytes);

class GzipWriter {
public:
  explicit GzipWriter(OutputFile &file);
  ~GzipWriter();

  void write(std::string_view text);
  void finish();

private:
  void compress(std::string_view text, int flush);

  OutputFile &file;
  std::unique_ptr<z_stream_s> stream;
};

} // namespace tenon

#endif // TENON_FILES_GZIP_H
