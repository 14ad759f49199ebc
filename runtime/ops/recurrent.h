#pragma once

#include <array>
#include <limits>
#include <optional>
#include <vector>

#include "runtime/graph/op.h"
#include "runtime/ops/product.h"
#include "runtime/ops/unary.h"

namespace tenon {

// The gates lie one after another along the weights' rows, in ONNX's order.
enum class RecurrentCell : uint8_t {
  kSimple,  // One gate.
  kGru,     // Update, reset, candidate.
  kLstm,    // Input, output, forget, candidate.
};

enum class RecurrentDirection : uint8_t { kForward, kReverse, kBoth };

// outer_scale * function(inner_scale * x) + offset. With no function, it is affine.
struct RecurrentActivation {
  std::optional<Unary> function;
  float inner_scale = 1;
  float outer_scale = 1;
  float offset = 0;
};

// A product of float32 rows with int8 weights.
struct RecurrentQuantization {
  std::vector<float> weight_scales;  // One for each row of the weights.
  // The rows are rounded to these codes, or else over the range that each has.
  std::optional<Affine> codes;
  int32_t code_shift = 0;  // Added to each code after that rounding.
  DynamicProduct::Range range = DynamicProduct::Range::kSymmetricRows;
};

// What TFLite's LSTM has and ONNX's lacks. With one direction, it takes these optional inputs too:
//   8 projection weights [P, H]         10 layer normalisation's scales [4 * H]
//   9 projection bias [P]               11 its biases [4 * H]
// A projection makes the hidden state, and so the recurrent weights' rows, P long.
struct LstmExtensions {
  bool input_from_forget = false;  // Whether the input gate is 1 - the forget gate.
  Clamp cell_bounds;
  Clamp projection_bounds;
  // Where each gate's sum saturates in the integer form, before and after the recurrent part.
  std::optional<std::array<float, 4>> sum_limits;
  std::optional<RecurrentQuantization> input;
  std::optional<RecurrentQuantization> recurrent;
  std::optional<RecurrentQuantization> projection;
};

// A recurrent layer over a whole sequence, with the operands and meanings of ONNX's RNN, GRU and
// LSTM. For T steps, N rows, D directions and G gates of H units, it takes
//   0 x [T, N, I]                       4 sequence lengths? [N]
//   1 input weights [D, G * H, I]       5 initial hidden state? [D, N, H]
//   2 recurrent weights [D, G * H, H]   6 initial cell state? [D, N, H]
//   3 both biases? [D, 2 * G * H]       7 peepholes? [D, 3 * H]
// and gives, as far as the node has outputs, every hidden state [T, D, N, H], the last one
// [D, N, H] and an LSTM's last cell state [D, N, H]. Steps past a row's length give zeros.
struct Recurrent {
  RecurrentCell cell = RecurrentCell::kLstm;
  RecurrentDirection direction = RecurrentDirection::kForward;
  // Makes x [N, T, I], the states [N, D, H] and the first output [N, T, D, H].
  bool batch_first = false;
  // 1, 2 or 3 for each direction, as the cell needs. Empty for the usual sigmoids and tanh.
  std::vector<RecurrentActivation> activations;
  // Bounds the magnitude of each gate before its activation.
  float clip = std::numeric_limits<float>::infinity();
  // ONNX's input_forget: an LSTM's forget gate is 1 - its input gate.
  bool couple_input_forget = false;
  // Whether a GRU applies its reset gate after the recurrent product.
  bool linear_before_reset = false;
  LstmExtensions lstm;
};
OpPtr MakeOp(Recurrent attributes);

}  // namespace tenon
