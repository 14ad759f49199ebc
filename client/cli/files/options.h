// What the user says about files whose meaning is not plain from their bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenon::cli {

// Each is worked out from the file where it is not given.
struct TextOptions {
  std::optional<int> skip_lines;
  std::optional<int> skip_columns;
  std::optional<char> decimal;
};

struct ImageOptions {
  std::string normalize;  // "imagenet", "0..1", "-1..1", "0..255" or empty.
  std::vector<float> mean;
  std::vector<float> deviation;
  std::string layout;  // "nhwc", "nchw" or empty.
  bool bgr = false;
  bool crop = false;

  bool normalizes() const { return !normalize.empty() || !mean.empty() || !deviation.empty(); }
};

enum class Fill : uint8_t { kZeros, kRandom };

struct InputOptions {
  std::vector<std::string> files;   // [NAME=]FILE
  std::vector<std::string> shapes;  // [NAME=]1,3,224,224
  std::string format;               // "text", "raw" or empty.
  std::optional<Fill> fill;         // For inputs that have no file.
  uint64_t seed = 0;
  bool quantize = false;
  TextOptions text;
  ImageOptions image;
};

struct ExpectOptions {
  std::vector<std::string> files;  // [NAME=]FILE
  std::optional<double> relative_tolerance;
  std::optional<double> absolute_tolerance;
};

}  // namespace tenon::cli
