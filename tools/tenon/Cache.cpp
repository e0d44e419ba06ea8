#include "Driver/Cache.h"

#include "tools/tenon/Commands.h"
#include "tools/tenon/Terminal.h"

#include <iostream>

namespace json = llvm::json;

namespace tenon {

int cacheCommand(Request request) {
  Cache cache;
  if (request.clear)
    cache.clear();
  int64_t bytes = 0, count = 0;
  for (const Cache::Entry &entry : cache.entries()) {
    bytes += entry.bytes;
    ++count;
  }
  if (request.json)
    printJSON(json::Object{{"folder", jsonText(cache.folder().string())},
                           {"libraries", count},
                           {"bytes", bytes},
                           {"limit_bytes", Cache::limitBytes()}});
  else
    std::cout << printable(cache.folder().string()) << ": " << count
              << " libraries, " << (bytes >> 20) << " of "
              << (Cache::limitBytes() >> 20) << " MB\n";
  return 0;
}

} // namespace tenon
