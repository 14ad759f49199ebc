# Another project's use of Tenon: installed, or fetched from -DTENON_GIT_URL.
cmake_minimum_required(VERSION 4.4)
project(Outside LANGUAGES CXX)

if(TENON_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(Tenon GIT_REPOSITORY ${TENON_GIT_URL} GIT_TAG origin/HEAD)
  FetchContent_MakeAvailable(Tenon)
else()
  find_package(Tenon 0.1 REQUIRED COMPONENTS runtime client)
  add_executable(client ../../examples/client.cc)
  target_link_libraries(client PRIVATE Tenon::client)
endif()

add_executable(embedded ../../examples/embedded.cc)
target_link_libraries(embedded PRIVATE Tenon::runtime)
