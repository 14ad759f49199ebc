// What --help says of each command, apart from its flags.
#pragma once

namespace tenon::cli {

struct CommandHelp {
  const char* summary;
  const char* examples;
};

inline constexpr char kAboutTenon[] = "Runs, inspects and load-tests TFLite and ONNX models.";
inline constexpr char kTenonExamples[] = R"(Examples:
  tenon inspect model.onnx
  tenon run model.tflite -i cat.jpg --top 3 --labels labels.txt
  tenon infer digits -i digit.npy --server 127.0.0.1:8001
  tenon bench digits --concurrency 8

Exit status: 0 for success, 1 for failure, 2 for wrong usage.)";

inline constexpr CommandHelp kRunHelp = {"Run a model file in this process", R"(Examples:
  tenon run model.onnx -i input.npy -o output.npy
  tenon run resnet.onnx -i cat.jpg --normalize imagenet --top 5 --labels labels.txt
  tenon run bert.onnx -i input_ids=ids.txt -i attention_mask=mask.txt -o all.npz
  tenon run model.tflite -i input.npy --expect golden.npy --atol 1e-3
  tenon run model.onnx --shape 1,3,320,320 --profile)"};

inline constexpr CommandHelp kInferHelp = {"Run a model on a server", R"(Examples:
  tenon infer mobilenet -i cat.jpg --top 3 --labels labels.txt
  tenon infer mobilenet -i photos/ -o scores/
  echo 5.1 3.5 1.4 0.2 | tenon infer iris -i - --json
  tenon infer keywords -i clip.npy --quantize --dequantize --server edge:8001 --tls)"};

inline constexpr CommandHelp kBenchHelp = {"Time a model file, or load-test a server", R"(Examples:
  tenon bench model.onnx --threads 1
  tenon bench mobilenet --server 127.0.0.1:8001 --concurrency 8
  tenon bench mobilenet --rate 200 --poisson --duration 30 --check
  tenon bench mobilenet --concurrency 1,2,4,8,16 --html sweep.html
  tenon bench mobilenet=3 bert=1 --shape bert:input_ids=1,128 --slo p99=20ms)"};

inline constexpr CommandHelp kReportHelp = {"Compare saved benchmarks", R"(Example:
  tenon bench mobilenet -c 1,4,16 --json > calls.json
  tenon bench mobilenet -c 1,4,16 --json --stream > stream.json
  tenon report calls.json stream.json --html both.html)"};

inline constexpr CommandHelp kInspectHelp = {"Show what a model file holds", R"(Examples:
  tenon inspect model.tflite
  tenon inspect bert.onnx --shape input_ids=1,128 --shape attention_mask=1,128
  tenon inspect model.onnx --dot | dot -Tsvg > model.svg)"};

inline constexpr CommandHelp kOperatorsHelp = {"List the operators that can be loaded", R"(Example:
  tenon operators | grep -i resize)"};

inline constexpr CommandHelp kModelsHelp = {"Show what a server holds", R"(Examples:
  tenon models
  tenon models mobilenet --server 127.0.0.1:8001 --json)"};

inline constexpr CommandHelp kHealthHelp = {"Succeed if a server is ready", R"(Example:
  until tenon health --server 127.0.0.1:8001 --timeout 2s; do sleep 1; done)"};

inline constexpr CommandHelp kLoadHelp = {"Load a model of a server's repository", R"(Example:
  tenon-server models/ --model-control-mode explicit &
  tenon load mobilenet)"};

inline constexpr CommandHelp kUnloadHelp = {"Unload a model from a server", R"(Example:
  tenon unload mobilenet)"};

}  // namespace tenon::cli
