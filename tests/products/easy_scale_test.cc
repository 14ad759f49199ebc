#include "runtime/kernels/easy_scale.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "gtest/gtest.h"

namespace tenon {
namespace {

double CodeOf(const EasyScale& easy, int32_t sum) {
  float result = std::fma(std::bit_cast<float>(easy.start + sum), easy.multiplier, easy.intercept);
  if (easy.is_wide) result = std::clamp(result, kEasyZero - 128, kEasyZero + 127);
  return std::clamp<int16_t>(static_cast<int16_t>(std::bit_cast<uint32_t>(result)), -128, 127);
}

TEST(EasyScale, RoundsLikeTheRealValueUnlessThatIsNextToATie) {
  std::mt19937 random(1);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  int found = 0;
  for (int i = 0; i < 2000; ++i) {
    const auto multiplier = static_cast<float>(std::exp2(between(-22, 1)));
    const auto reach = static_cast<int32_t>(between(1, std::min(4e6, 3e5 / multiplier)));
    const double centre = std::floor(between(-0.05, 0.05) * reach);
    const double bias = between(-200, 200);
    const std::optional<EasyScale> easy = FindEasyScale(multiplier, centre, bias, reach);
    if (!easy) continue;
    ++found;
    for (const double target : {-1e9, between(-130, 0), between(0, 130), 1e9}) {
      const double sum = std::clamp<double>(std::round(target / multiplier), -reach, reach);
      const double real = std::clamp(multiplier * (sum - centre) + bias, -128.0, 127.0);
      ASSERT_NEAR(CodeOf(*easy, static_cast<int32_t>(sum)), real, 0.5 + 1.0 / 512) << multiplier;
    }
  }
  EXPECT_GT(found, 1900);
}

TEST(EasyScale, RefusesWhatCouldLeaveItsRange) {
  EXPECT_FALSE(FindEasyScale(1e-3F, 0, 0, 1 << 22));
  EXPECT_FALSE(FindEasyScale(3, 0, 0, 100));
  EXPECT_FALSE(FindEasyScale(0.5F, 0, std::nan(""), 100));
}

TEST(EasyScale, TakesAMultiplierCloseToASimpleFraction) {
  for (int bias = 0; bias < 50; ++bias) {
    const std::optional<EasyScale> easy = FindEasyScale(1.0F / 24 + 2e-8F, 0, bias + 0.01, 4000);
    ASSERT_TRUE(easy) << bias;
    EXPECT_EQ(CodeOf(*easy, 240), bias + 10);
  }
}

TEST(EasyScale, APrunedChannelGivesItsBias) {
  EXPECT_EQ(CodeOf(FindEasyScale(1e-14F, 0, 17.2, 4000).value(), -4000), 17);
  EXPECT_EQ(CodeOf(FindEasyScale(1e-3F, 0, 1e12, 4000).value(), -4000), 127);
}

}  // namespace
}  // namespace tenon
