find_package(GTest REQUIRED)

tenon_library(tenon_test_support FOLDERS support PUBLIC tenon_ops GTest::gmock)

tenon_test(tensor tenon_tensor)

# Every fast kernel against the reference evaluation.
tenon_test(products tenon_test_support)
tenon_test(vector_ops tenon_test_support)
tenon_test(ops tenon_test_support)

tenon_test(runtime tenon_runtime tenon_exec tenon_test_support)
tenon_program(test-driver SOURCES driver/main.cc PRIVATE tenon_runtime)

if(TENON_BUILD_PROGRAMS)
  tenon_test(server tenon_server)

  tenon_test(client tenon_cli)

  tenon_library(tenon_fuzz_targets FOLDERS fuzz/targets PUBLIC tenon_cli tenon_runtime)
  tenon_test(fuzz tenon_fuzz_targets)
  # Elsewhere it is only compiled, since libFuzzer has its main function.
  tenon_library(tenon_fuzz_entry FOLDERS fuzz/libfuzzer PUBLIC tenon_fuzz_targets)
  if(TENON_SANITIZE MATCHES "fuzzer")
    tenon_program(fuzz SOURCES fuzz/libfuzzer/main.cc PRIVATE tenon_fuzz_targets -fsanitize=fuzzer)
  endif()
endif()
