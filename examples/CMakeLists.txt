tenon_program(example-client SOURCES client.cc PRIVATE tenon_client)
tenon_program(example-embedded SOURCES embedded.cc PRIVATE tenon_runtime)
