# Not find_package: its files demand a flatc beside the library, which a cross build does not have.
find_library(TENON_FLATBUFFERS_LIBRARY NAMES libflatbuffers.a flatbuffers REQUIRED)
find_path(TENON_FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

tenon_generate_flatbuffer(schema schema.fbs)
tenon_library(tenon_import_tflite FOLDERS . SOURCES ${schema}
  PRIVATE tenon_import tenon_exec ${TENON_FLATBUFFERS_LIBRARY})
target_include_directories(tenon_import_tflite SYSTEM PRIVATE ${TENON_FLATBUFFERS_INCLUDE_DIR})
