#include "native/cache/archive.h"

#include <link.h>

#include <algorithm>

#include "types/fail.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the linker's name for this file's start
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace clew::native {

std::string_view Archive::build_id() {
  const auto* start = reinterpret_cast<const char*>(&__ehdr_start);
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(start + __ehdr_start.e_phoff), __ehdr_start.e_phnum);
  for (const ElfW(Phdr) & segment : segments) {
    for (size_t at = segment.p_vaddr; segment.p_type == PT_NOTE && at < segment.p_vaddr + segment.p_filesz;) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(start + at);
      const auto padded = [&](size_t offset) { return (offset + segment.p_align - 1) & -segment.p_align; };
      const size_t contents = padded(at + sizeof note + note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID) return {start + contents, note.n_descsz};
      at = padded(contents + note.n_descsz);
    }
  }
  throw InternalError("Clew was linked without a build ID");
}

void Archive::copy(void* data, size_t count) {
  if (is_reading_) {
    position_ += bytes_.copy(static_cast<char*>(data), count, position_);
  } else {
    bytes_.append(static_cast<const char*>(data), count);
  }
}

size_t Archive::pass_number(const void* identity, size_t count) {
  return pass(identity ? numbers_.try_emplace(identity, count).first->second : 0);
}

void Archive::visit(std::string& text) {
  text.resize(pass(text.size()));
  copy(text.data(), text.size());
}

void Archive::visit(Type& type) {
  const auto become = [&](const auto& make) { is_reading_ ? void(type = make()) : void(); };
  const Type::Kind kind = pass(type.kind());
  if (kind == Type::Kind::tensor) {
    const Type element = pass(type ? type.element() : Type());
    const bool has_rank = pass(type.has_rank());
    auto dims = pass(std::vector(type.dims().begin(), type.dims().end()));
    become([&] { return has_rank ? Type::tensor(element, std::move(dims)) : Type::tensor(element); });
  } else if (kind == Type::Kind::primitive) {
    const DType dtype = pass(type.dtype());
    become([&] { return Type(dtype); });
  } else if (kind == Type::Kind::sequence || kind == Type::Kind::optional || kind == Type::Kind::map) {
    const Type element = pass(type ? type.element() : Type());
    const DType key = pass(type.kind() == Type::Kind::map ? type.key() : DType::undefined);
    become([&] {
      if (kind == Type::Kind::map) return Type::map(key, element);
      return kind == Type::Kind::sequence ? Type::sequence(element) : Type::optional(element);
    });
  } else if (kind != Type::Kind::unknown) {
    const std::string text = pass(type.str());
    become([&] { return Type::parse(text); });
  }
}

void Archive::visit(Array& array) {
  if (const size_t number = pass_number(array.identity(), arrays_.size()); number < arrays_.size()) {
    if (is_reading_) array = arrays_[number];
    return;
  }
  const DType type = pass(array ? array.dtype() : DType::undefined);
  const auto shape = pass(array ? std::vector(array.shape().begin(), array.shape().end()) : std::vector<int64_t>());
  if (is_mapped_when_kept(type, shape)) {
    const Digest digest = pass(is_reading_ ? Digest() : digest_of(array));
    if (is_reading_) array = find_weights(digest, type, shape);
    lacks_weights_ |= !array;
    weights_.push_back({digest, array});
  } else {
    if (is_reading_) array = Array::allocate(type, shape);
    void* data = const_cast<void*>(array.data());
    if (type != DType::string) copy(data, array.bytes());
    for (int64_t i = 0; type == DType::string && i < array.size(); ++i) visit(static_cast<std::string*>(data)[i]);
  }
  arrays_.push_back(array);
}

void Archive::visit(ir::Value*& value) {
  if (const size_t number = pass_number(value, values_.size()); number < values_.size()) {
    if (is_reading_) value = values_[number];
    return;
  }
  // A value belongs to one of the graphs that are being visited.
  const size_t depth = pass(value ? std::ranges::find(graphs_, value->owner) - graphs_.begin() : 0);
  if (is_reading_) value = graphs_.at(depth)->add_value();
  auto& [owner, producer, type, name, constant, default_value, notes] = *values_.emplace_back(value);
  visit_all(type, name, constant, default_value, notes);
}

// Boost.PFR cannot count a node's members under Clang.
void Archive::visit(ir::Node& node) {
  auto& [domain, op, version, name, location, inputs, outputs, attributes, regions, notes] = node;
  visit_all(domain, op, version, name, location, inputs, outputs, attributes, regions, notes);
}

void Archive::visit(ir::Graph& graph) {
  graphs_.push_back(&graph);
  visit_all(graph.name, graph.inputs, graph.nodes, graph.outputs, graph.declared_inputs, graph.declared_outputs,
            graph.notes);
  graphs_.pop_back();
  if (!is_reading_) return;
  for (const auto& node : graph.nodes) {
    for (ir::Value* output : node->outputs) {
      if (output) output->producer = node.get();
    }
  }
}

}  // namespace clew::native
