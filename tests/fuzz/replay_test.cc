#include <filesystem>

#include "gtest/gtest.h"
#include "runtime/base/file.h"
#include "tests/fuzz/targets/targets.h"

namespace tenon::fuzz {
namespace {

// Each is named TARGET/accepted-WHAT or TARGET/refused-WHAT.
TEST(Fuzz, InputsThatOnceFailed) {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/fuzz/inputs")) {
    if (!entry.is_regular_file()) continue;
    const Buffer input = ReadFile(entry.path()).value();
    const auto target = kTargets.at(entry.path().parent_path().filename());
    EXPECT_EQ(target({input.as<char>(), input.size()}),
              entry.path().filename().string().starts_with("accepted"))
        << entry.path();
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace tenon::fuzz
