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
endif()
