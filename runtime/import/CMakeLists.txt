tenon_library(tenon_import FOLDERS . PUBLIC tenon_exec PRIVATE tenon_import_onnx tenon_import_tflite)
add_subdirectory(onnx)
add_subdirectory(tflite)
