// Plain data as bytes and back, for the cache. Only the build that wrote the bytes reads them, so they have no version.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <boost/pfr/core.hpp>
#include <boost/unordered/unordered_flat_map.hpp>

#include "ir/graph.h"
#include "native/cache/store.h"

namespace clew::native {

/// One description of each type serves for writing and for reading. A struct is the list of its members, so a new
/// member needs no change here.
class Archive {
 public:
  /// The digest of these values, and of this build of Clew.
  template <class... Values>
  static Digest key_of(const Values&... values) {
    Archive archive;
    archive.bytes_ = build_id();
    archive.visit_all(const_cast<Values&>(values)...);
    return digest_of(archive.bytes_);
  }

  template <class Value>
  static void keep(const Digest& key, const Value& value) {
    Archive archive;
    archive.visit(const_cast<Value&>(value));
    keep_entry(key, archive.bytes_, archive.weights_);
  }

  template <class Value>
  static std::optional<Value> find(const Digest& key) {
    std::optional<std::string> bytes = find_entry(key);
    if (!bytes) return std::nullopt;
    Archive archive;
    archive.bytes_ = std::move(*bytes);
    archive.is_reading_ = true;
    std::optional<Value> value(std::in_place);
    archive.visit(*value);
    if (archive.lacks_weights_) value.reset();
    return value;
  }

 private:
  static std::string_view build_id();

  void copy(void* data, size_t count);
  /// Gives the value that was written.
  template <class T>
  T pass(T value) {
    return visit(value), value;
  }
  template <class... Values>
  void visit_all(Values&... values) {
    (visit(values), ...);
  }

  template <class T>
    requires std::is_arithmetic_v<T> || std::is_enum_v<T>
  void visit(T& number) {
    copy(&number, sizeof number);
  }
  template <class T>
    requires std::is_aggregate_v<T>
  void visit(T& members) {
    boost::pfr::for_each_field(members, [this](auto& member) { this->visit(member); });
  }
  template <class T>
  void visit(std::vector<T>& list) {
    list.resize(pass(list.size()));
    for (T& item : list) visit(item);
  }
  template <class Name, class T>
  void visit(std::map<Name, T>& table) {
    std::vector<std::pair<Name, T>> rows(table.begin(), table.end());
    rows.resize(pass(rows.size()));
    for (auto& [name, value] : rows) visit_all(name, value);
    if (is_reading_) table.insert(rows.begin(), rows.end());
  }
  template <class T>
  void visit(std::optional<T>& value) {
    if (pass(value.has_value())) visit(value ? *value : value.emplace());
  }
  template <class T>
  void visit(std::unique_ptr<T>& owner) {
    if (!owner) owner = std::make_unique<T>();
    visit(*owner);
  }
  template <class T>
  void visit(std::shared_ptr<const T>& shared) {
    if (!pass(shared != nullptr)) return;
    if (is_reading_) shared = std::make_shared<T>();
    visit(const_cast<T&>(*shared));
  }
  template <class... Cases>
  void visit(std::variant<Cases...>& value) {
    boost::mp11::mp_with_index<sizeof...(Cases)>(pass(value.index()), [&](auto index) {
      this->visit(is_reading_ ? value.template emplace<index>() : std::get<index>(value));
    });
  }
  void visit(Digest& digest) { copy(digest.data(), sizeof digest); }
  void visit(std::string& text);
  void visit(Dim& dim) { visit_all(dim.size, dim.name); }
  void visit(Type& type);
  void visit(Array& array);
  void visit(ir::Value*& value);
  void visit(ir::Node& node);
  void visit(ir::Graph& graph);

  /// Passes the number of something that may be mentioned again, which is the count so far the first time.
  size_t pass_number(const void* identity, size_t count);

  std::string bytes_;
  size_t position_ = 0;
  bool is_reading_ = false, lacks_weights_ = false;
  std::vector<Weights> weights_;
  boost::unordered_flat_map<const void*, size_t> numbers_;
  std::vector<Array> arrays_{Array()};
  std::vector<ir::Value*> values_{nullptr};
  std::vector<ir::Graph*> graphs_;
};

}  // namespace clew::native
