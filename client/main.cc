#include "client/cli/commands.h"

int main(int argc, char** argv) { return tenon::cli::RunCommandLine(argc, argv); }
