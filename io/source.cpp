// Reads a file, through zlib's `inflate` if it is gzip.
#include <adjoin/io/input.hpp>
#include <adjoin/io/source.hpp>
#include <algorithm>
#include <cerrno>
#include <system_error>

namespace adjoin::io::detail {
namespace {

// Every gzip member starts with these two bytes.
constexpr Bytef gzip_first = 0x1f;
constexpr Bytef gzip_second = 0x8b;

constexpr std::size_t input_buffer_bytes = mebibyte / 16;

}  // namespace

Source::Source(std::filesystem::path path)
    : path_(std::move(path)), file_(nullptr, &std::fclose), input_(input_buffer_bytes) {
  file_.reset(std::fopen(path_.c_str(), "rbe"));
  if (!file_) fail_in(path_, std::generic_category().message(errno));
  is_gzip_ = has_input() && stream_.avail_in >= 2 && input_[0] == gzip_first && input_[1] == gzip_second;
  constexpr int gzip_window = 16 + MAX_WBITS;  // Adding 16 tells zlib to expect a gzip header and checksum.
  if (is_gzip_ && inflateInit2(&stream_, gzip_window) != Z_OK) throw std::bad_alloc();
}

Source::~Source() {
  if (is_gzip_) inflateEnd(&stream_);
}

std::size_t Source::read(std::span<char> buffer) {
  stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
  stream_.avail_out = static_cast<uInt>(buffer.size());
  while (stream_.avail_out > 0 && (is_gzip_ ? in_member_ || start_member() : has_input())) {
    if (is_gzip_) {
      inflate_some();
      continue;
    }
    const uInt count = std::min(stream_.avail_in, stream_.avail_out);
    stream_.next_out = std::copy_n(stream_.next_in, count, stream_.next_out);
    stream_.next_in += count;
    stream_.avail_in -= count;
    stream_.avail_out -= count;
  }
  return buffer.size() - stream_.avail_out;
}

bool Source::has_input() {
  if (stream_.avail_in > 0) return true;
  if (std::feof(file_.get()) != 0) return false;
  stream_.next_in = input_.data();
  stream_.avail_in = static_cast<uInt>(std::fread(input_.data(), 1, input_.size(), file_.get()));
  if (std::ferror(file_.get()) != 0) fail_in(path_, std::generic_category().message(errno));
  return stream_.avail_in > 0;
}

// Starts the next gzip member, or returns false at the end of the file. It skips the zeros with which archivers pad.
bool Source::start_member() {
  for (; has_input() && *stream_.next_in == 0; --stream_.avail_in) ++stream_.next_in;
  if (!has_input()) return false;
  if (*stream_.next_in != gzip_first) fail_in(path_, "the gzip data is followed by something that is not gzip");
  inflateReset(&stream_);
  return in_member_ = true;
}

void Source::inflate_some() {
  const bool has_more = has_input();
  const int status = inflate(&stream_, Z_NO_FLUSH);
  in_member_ = status != Z_STREAM_END;
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  if (status == Z_BUF_ERROR && !has_more) fail_in(path_, "the gzip data ends too early; the file is truncated");
  if (status != Z_OK && status != Z_STREAM_END) fail_in(path_, "the gzip data is corrupt");
}

}  // namespace adjoin::io::detail
