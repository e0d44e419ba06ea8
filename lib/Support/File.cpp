#include "Support/File.h"

#include "Support/Error.h"

#include <atomic>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tenon {

std::shared_ptr<MappedFile> MappedFile::open(const std::string &path) {
  int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    fail(path, ": cannot read the file: ", std::strerror(errno));
  auto file = std::make_shared<MappedFile>();
  struct stat status{};
  int error = fstat(descriptor, &status) ? errno : 0;
  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    void *data =
        mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    file->mapped = data != MAP_FAILED;
    if (file->mapped)
      file->view = {static_cast<char *>(data), size_t(status.st_size)};
    else
      error = errno;
  } else {
    char chunk[1 << 16];
    ssize_t count;
    while ((count = read(descriptor, chunk, sizeof chunk)) > 0)
      file->buffer.append(chunk, count);
    error = count < 0 ? errno : error;
    file->view = file->buffer;
  }
  close(descriptor);
  if (error)
    fail(path, ": cannot read the file: ", std::strerror(error));
  return file;
}

MappedFile::~MappedFile() {
  if (mapped)
    munmap(const_cast<char *>(view.data()), view.size());
}

OutputFile::OutputFile(std::string name) : path(std::move(name)) {
  struct stat status{};
  bool exists = stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    // A device or a pipe cannot be replaced by renaming.
    descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    static std::atomic<int> serial;
    target = exists ? std::filesystem::canonical(path).string() : path;
    temporary = concatenate(target, ".", getpid(), "-", serial++, ".partial");
    descriptor = ::open(temporary.c_str(),
                        O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  }
  if (descriptor < 0)
    failWithErrno();
}

OutputFile::~OutputFile() {
  if (descriptor >= 0)
    close(descriptor);
  if (!temporary.empty())
    unlink(temporary.c_str());
}

void OutputFile::failWithErrno() const {
  fail(path, ": cannot write the file: ", std::strerror(errno));
}

void OutputFile::write(std::string_view bytes) {
  constexpr size_t kBufferBytes = 1 << 16;
  if (pending.size() + bytes.size() > kBufferBytes)
    flush();
  if (bytes.size() > kBufferBytes)
    writeThrough(bytes);
  else
    pending += bytes;
}

void OutputFile::flush() {
  writeThrough(pending);
  pending.clear();
}

void OutputFile::writeThrough(std::string_view bytes) {
  while (!bytes.empty()) {
    ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR)
      failWithErrno();
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

void OutputFile::commit(bool executable) {
  flush();
  struct stat status{};
  if (executable && !temporary.empty() && fstat(descriptor, &status) == 0)
    fchmod(descriptor, status.st_mode | (status.st_mode & 0444) >> 2);
  int closing = descriptor;
  descriptor = -1;
  if (close(closing) ||
      (!temporary.empty() && rename(temporary.c_str(), target.c_str())))
    failWithErrno();
  temporary.clear();
}

void writeFile(const std::string &path, std::string_view contents) {
  OutputFile file(path);
  file.write(contents);
  file.commit();
}

TemporaryFolder::TemporaryFolder(std::string prefix) {
  std::error_code error;
  std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  if (prefix.empty())
    prefix = (error ? "/tmp" : parent) / "tenon-";
  folder = prefix + "XXXXXX";
  if (!mkdtemp(folder.data()))
    fail("cannot make a temporary folder: ", std::strerror(errno));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
}

} // namespace tenon
