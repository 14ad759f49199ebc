#include "client/cli/files/picture.h"

#include <arpa/inet.h>
#include <libexif/exif-data.h>
#include <stb_image.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "absl/strings/match.h"
#include "client/cli/files/text_lines.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

constexpr int64_t kMostPixels = 250'000'000;

// Feeds the decoder, and notices it asking for more than there is: left alone, it would make up
// the rest of a file that was cut short.
struct ImageReader {
  absl::string_view rest;
  bool ran_out = false;

  static int Read(void* self, char* to, int size) {
    auto& reader = *static_cast<ImageReader*>(self);
    if (reader.rest.empty() && size > 0) reader.ran_out = true;
    const size_t count = reader.rest.copy(to, size);
    reader.rest.remove_prefix(count);
    return static_cast<int>(count);
  }
  static void Skip(void* self, int size) {
    absl::string_view& rest = static_cast<ImageReader*>(self)->rest;
    rest.remove_prefix(std::min<size_t>(size, rest.size()));
  }
  static int AtEnd(void* self) { return static_cast<ImageReader*>(self)->rest.empty() ? 1 : 0; }
};

// libexif finds the tags in a JPEG file, but not in the chunk where PNG keeps them.
std::string ExifOfPng(absl::string_view file) {
  constexpr size_t kFraming = 12;  // A length and a name before the data, a checksum after.
  for (size_t at = 8; at + kFraming <= file.size();) {
    uint32_t length = 0;
    std::memcpy(&length, &file[at], sizeof(length));
    length = ntohl(length);
    if (file.substr(at + 4, 4) == "eXIf") {
      return absl::StrCat(absl::string_view("Exif\0\0", 6), file.substr(at + 8, length));
    }
    at += kFraming + length;
  }
  return "";
}

int ExifOrientation(absl::string_view file) {
  const bool is_png = absl::StartsWith(file, "\x89PNG");
  const std::string png_tags = is_png ? ExifOfPng(file) : "";
  if (is_png) file = png_tags;
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> tags(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(file.data()), file.size()),
      exif_data_unref);
  const ExifEntry* entry =
      tags ? exif_content_get_entry(tags->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(tags.get()));
}

}  // namespace

absl::StatusOr<Picture> Picture::Decode(const Buffer& file) {
  if (file.size() > INT_MAX) return Exhausted("the image file is over 2 GiB, the limit");
  const auto size = static_cast<int>(file.size());
  Picture picture;
  int& width = picture.stored_width_;
  int& height = picture.stored_height_;
  int channels = 0;
  if (stbi_info_from_memory(file.as<stbi_uc>(), size, &width, &height, &channels) != 0 &&
      std::abs(int64_t{width} * height) > kMostPixels) {
    return Exhausted("the image is ", width, " by ", height, "; the limit is ", kMostPixels,
                     " pixels");
  }
  picture.is_16_bit_ = stbi_is_16_bit_from_memory(file.as<stbi_uc>(), size) != 0;

  ImageReader reader = {AsText(file)};
  const stbi_io_callbacks calls = {ImageReader::Read, ImageReader::Skip, ImageReader::AtEnd};
  const auto load = [&](auto function) {
    picture.samples_.reset(function(&calls, &reader, &width, &height, &channels, 4),
                           stbi_image_free);
  };
  picture.is_16_bit_ ? load(stbi_load_16_from_callbacks) : load(stbi_load_from_callbacks);
  if (reader.ran_out) return Invalid("the image file is cut short");
  if (!picture.samples_ || width <= 0 || height <= 0) {
    return Invalid("cannot decode the image: ", absl::NullSafeStringView(stbi_failure_reason()));
  }

  const int turn = ExifOrientation(AsText(file));
  picture.transposed_ = turn >= 5 && turn <= 8;
  picture.mirrored_ = turn == 2 || turn == 3 || turn == 7 || turn == 8;
  picture.upside_down_ = turn == 3 || turn == 4 || turn == 6 || turn == 7;
  return picture;
}

std::array<float, 4> Picture::At(int x, int y) const {
  if (transposed_) std::swap(x, y);
  if (mirrored_) x = stored_width_ - 1 - x;
  if (upside_down_) y = stored_height_ - 1 - y;
  const size_t first = 4 * (static_cast<size_t>(y) * stored_width_ + x);
  std::array<float, 4> pixel;
  for (size_t i = 0; i < pixel.size(); ++i) {
    pixel[i] = is_16_bit_ ? static_cast<const uint16_t*>(samples_.get())[first + i] / 257.0F
                          : static_cast<const uint8_t*>(samples_.get())[first + i];
  }
  return pixel;
}

}  // namespace tenon::cli
