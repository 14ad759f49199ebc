// All the loops, for the one Highway target that the including file has chosen.
#pragma once

#include "runtime/kernels/vector/codes-inl.h"
#include "runtime/kernels/vector/elementwise-inl.h"
#include "runtime/kernels/vector/extreme-inl.h"
#include "runtime/kernels/vector/fold-inl.h"
#include "runtime/kernels/vector/interleave-inl.h"
#include "runtime/kernels/vector/lstm-inl.h"
#include "runtime/kernels/vector/normalize-inl.h"
#include "runtime/kernels/vector/resample-inl.h"

namespace tenon::HWY_NAMESPACE {

inline constexpr VectorLoops kLoops = {
    .name = TENON_ON_NEON     ? "neon"
            : TENON_ON_AVX512 ? "avx512"
            : TENON_ON_X86    ? "avx2"
                              : "scalar",
    .find_unary = FindUnary,
    .find_binary = FindBinary,
    .find_power = FindPower,
    .is_nan = MapIsNan,
    .is_either = MapIsEither,
    .quantize = QuantizeFloats,
    .dequantize = DequantizeCodes,
    .extend_range = ExtendRange,
    .flip_sign = FlipSigns,
    .look_up = LookUpBytes,
    .interleave = InterleavePlanes,
    .add_codes = AddCodes,
    .multiply_codes = MultiplyCodes,
    .fold_windows = FoldWindows,
    .fold_rows = FoldRows,
    .max_of_windows = MaxOfWindows,
    .find_extremes = FindExtremes,
    .softmax = SoftmaxOfLines,
    .normalize = NormalizeRows,
    .step_lstm = StepLstmCell,
    .blend_rows = BlendRows,
    .stretch_floats = StretchFloats,
    .stretch_codes = StretchCodes,
    .mix_floats = MixFloats,
    .mix_codes = MixCodes,
};

}  // namespace tenon::HWY_NAMESPACE
