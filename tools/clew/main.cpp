#include "clew/command_line.h"

int main(int argc, char** argv) { return clew::run_command_line(argc, argv); }
