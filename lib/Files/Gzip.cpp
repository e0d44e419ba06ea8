#include "Files/Gzip.h"

#include "Support/Error.h"

#define ZLIB_CONST
#include <zlib.h>

namespace tenon {

static constexpr int kGzipWindow = 15 + 16;
static constexpr size_t kStep = 1 << 20;
/// Real matrices pack less than ten to one, and filler a thousand to one.
static constexpr size_t kAlwaysUnpacked = 256 << 20, kMostGrowth = 100;

std::string gunzip(std::string_view bytes) {
  z_stream stream{};
  if (inflateInit2(&stream, kGzipWindow) != Z_OK)
    throw std::bad_alloc();
  std::unique_ptr<z_stream, int (*)(z_stream *)> owner(&stream, inflateEnd);
  std::string text;
  char piece[1 << 16];
  for (size_t packed = 0;;) {
    size_t offered = std::min(bytes.size() - packed, kStep);
    stream.next_in = reinterpret_cast<const Bytef *>(bytes.data() + packed);
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef *>(piece);
    stream.avail_out = sizeof piece;
    int status = inflate(&stream, Z_NO_FLUSH);
    size_t length = sizeof piece - stream.avail_out;
    packed += offered - stream.avail_in;
    if (text.size() + length > std::max(kAlwaysUnpacked, kMostGrowth * packed))
      fail("the gzip data grows to more than ", kAlwaysUnpacked >> 20,
           " MB and ", kMostGrowth,
           " times its size; if that is meant, unpack the file first");
    text.append(piece, length);
    if (status == Z_STREAM_END && !isGzipped(bytes.substr(packed)))
      return text;
    if (status == Z_STREAM_END)
      inflateReset(&stream);
    else if (status != Z_OK)
      fail("the gzip data is damaged or cut short");
  }
}

GzipWriter::GzipWriter(OutputFile &file)
    : file(file), stream(std::make_unique<z_stream>()) {
  if (deflateInit2(stream.get(), Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow,
                   8, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
}

GzipWriter::~GzipWriter() { deflateEnd(stream.get()); }

void GzipWriter::write(std::string_view text) { compress(text, Z_NO_FLUSH); }

void GzipWriter::finish() { compress({}, Z_FINISH); }

void GzipWriter::compress(std::string_view text, int flush) {
  stream->next_in = reinterpret_cast<const Bytef *>(text.data());
  stream->avail_in = text.size();
  do {
    char packed[1 << 14];
    stream->next_out = reinterpret_cast<Bytef *>(packed);
    stream->avail_out = sizeof packed;
    deflate(stream.get(), flush);
    file.write({packed, sizeof packed - stream->avail_out});
  } while (!stream->avail_out);
}

} // namespace tenon
