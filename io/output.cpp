// Atomic writing, through POSIX and zlib.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <adjoin/io/input.hpp>
#include <adjoin/io/output.hpp>
#include <cerrno>
#include <random>

namespace adjoin::io::detail {
namespace {

namespace fs = std::filesystem;

// A temporary file beside the target. `finish` renames it to the target, and otherwise the destructor removes it.
class PendingFile {
 public:
  explicit PendingFile(const fs::path& path) : path_(path), target_(path) {
    std::error_code absent;
    const fs::file_status old = fs::status(path, absent);
    if (fs::is_directory(old)) fail_to_write(path, EISDIR);
    if (!path.has_filename()) fail_to_write(path, ENOENT);
    if (absent && absent != std::errc::no_such_file_or_directory) fail_to_write(path, absent.value());
    if (fs::exists(old) && ::access(path.c_str(), W_OK) != 0) fail_to_write(path, errno);
    if (fs::is_other(old)) return;
    while (fs::is_symlink(target_)) target_ = target_.parent_path() / fs::read_symlink(target_);
    temporary_ = target_.parent_path() / fmt::format(".adjoin-{:08x}.tmp", std::random_device()());
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ < 0) fail_to_write(path, errno);
    if (fs::exists(old)) fs::permissions(temporary_, old.permissions(), absent);
  }

  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  ~PendingFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }

  void finish(std::string_view contents) {
    if (temporary_.empty()) descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail_to_write(path_, errno);
    // zlib gets a duplicate because it closes its descriptor, and ours is needed for `fsync`. Mode T does not compress.
    gzFile file = gzdopen(::dup(descriptor_), path_.extension() == ".gz" ? "wb" : "wbT");
    if (file == nullptr) fail_to_write(path_, errno);
    const bool is_complete = gzfwrite(std::to_address(contents.begin()), 1, contents.size(), file) == contents.size();
    const int error = errno;
    if (gzclose(file) != Z_OK || !is_complete) fail_to_write(path_, is_complete ? errno : error);
    if (temporary_.empty()) return;
    if (::fsync(descriptor_) != 0 || ::rename(temporary_.c_str(), target_.c_str()) != 0) fail_to_write(path_, errno);
    temporary_.clear();
  }

 private:
  fs::path path_;
  fs::path target_;
  fs::path temporary_;  // Empty for a device or a pipe.
  int descriptor_ = -1;
};

}  // namespace

void fail_to_write(const fs::path& path, int error) {
  const std::string message =
      fmt::format("{}: cannot be written: {}", path.string(), std::generic_category().message(error));
  if (error == ENOSPC || error == EDQUOT || error == EFBIG || error == EIO) throw DiskError(message);
  throw FileError(message);
}

void require_writable(const fs::path& path) { const PendingFile trial(path); }

void write_atomically(const fs::path& path, std::string_view contents) { PendingFile(path).finish(contents); }

}  // namespace adjoin::io::detail
