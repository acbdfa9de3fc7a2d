// Reads a model's inputs from the files that the command line names.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace clew::cli {

/// Each argument is NAME=FILE. An input that takes its default is left empty.
std::vector<Datum> read_inputs(const std::vector<std::string>& arguments, const ir::Graph& graph);
/// As `read_inputs`, but any input may be left empty.
std::vector<Datum> read_some_inputs(const std::vector<std::string>& arguments, const ir::Graph& graph);
/// Several calls. An input may be named many times, and a file may hold many batches. One that has a single value has
/// that in every call.
std::vector<std::vector<Datum>> read_samples(const std::vector<std::string>& arguments, const ir::Graph& graph);

}  // namespace clew::cli
