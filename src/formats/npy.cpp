#include "formats/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>
#include <charconv>
#include <cstring>

#include "formats/files.h"
#include "types/fail.h"

namespace clew::formats {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

using Code = std::pair<std::string_view, DType>;
constexpr auto codes = std::to_array<Code>({{"b1", DType::boolean},
                                            {"i1", DType::int8},
                                            {"i2", DType::int16},
                                            {"i4", DType::int32},
                                            {"i8", DType::int64},
                                            {"u1", DType::uint8},
                                            {"u2", DType::uint16},
                                            {"u4", DType::uint32},
                                            {"u8", DType::uint64},
                                            {"f2", DType::float16},
                                            {"f4", DType::float32},
                                            {"f8", DType::float64},
                                            {"c8", DType::complex64},
                                            {"c16", DType::complex128}});

struct Header {
  DType dtype = DType::undefined;
  /// The bytes of an element, and of each of the numbers or characters in it.
  size_t item_bytes = 0, word_bytes = 0;
  bool is_big_endian = false, is_fortran_order = false;
  std::vector<int64_t> shape;
};

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

int64_t take_number(std::string_view& text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), number);
  if (error != std::errc() || number < 0) fail("its header has no valid size at {:?}", text.substr(0, 24));
  text.remove_prefix(end - text.data());
  return number;
}

/// The rest of a Python dictionary's text from a key's value on.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  const size_t at = dictionary.find(key);
  if (at == std::string_view::npos) fail("its header lacks '{}'", key);
  dictionary.remove_prefix(at + key.size());
  skip(dictionary, "'\": ");
  return dictionary;
}

void parse_element(std::string_view code, Header& header) {
  if (code.starts_with('[')) fail("it holds records; save each field as an array of its own");
  code = code.substr(0, code.find_first_of("'\""));
  header.is_big_endian = code.starts_with('>');
  skip(code, "<>|=");
  if (code.starts_with('O')) fail("it holds pickled Python objects; save numbers or strings instead");
  if (code.starts_with('U') || code.starts_with('S')) {
    header.dtype = DType::string;
    header.word_bytes = code[0] == 'U' ? 4 : 1;
    code.remove_prefix(1);
    header.item_bytes = Array::bytes_for(DType::uint8, std::array{take_number(code)}) * header.word_bytes;
    return;
  }
  const auto* found = std::ranges::find(codes, code, &Code::first);
  if (found == codes.end()) fail("its element type {:?} has no ONNX equivalent", code);
  header.dtype = found->second;
  header.item_bytes = bits_of(header.dtype) / 8;
  header.word_bytes = code[0] == 'c' ? header.item_bytes / 2 : header.item_bytes;
}

/// Leaves the elements in `bytes`.
Header take_header(std::string_view& bytes) {
  if (!bytes.starts_with(magic)) {
    fail("it is not a .npy file{}", bytes.starts_with("PK") ? " but a zip archive, as .npz files are" : "");
  }
  if (bytes.size() < magic.size() + 6) fail("it is truncated inside its header");
  const int version = static_cast<uint8_t>(bytes[magic.size()]);
  if (version < 1 || version > 3) fail("it is of .npy version {}, and Clew reads 1 to 3", version);
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &bytes[magic.size() + 2], length_bytes);
  bytes.remove_prefix(magic.size() + 2 + length_bytes);
  if (length > bytes.size()) fail("it is truncated inside its header");
  const std::string_view dictionary = bytes.substr(0, length);
  bytes.remove_prefix(length);

  Header header;
  parse_element(value_of(dictionary, "descr"), header);
  header.is_fortran_order = value_of(dictionary, "fortran_order").starts_with("True");
  std::string_view shape = value_of(dictionary, "shape");
  // Python 2 wrote an L after each size.
  for (skip(shape, "( "); !shape.starts_with(')'); skip(shape, "L, ")) header.shape.push_back(take_number(shape));
  return header;
}

/// Copies the elements to `out` in row-major order and little-endian.
void normalize(const Header& header, std::string_view in, int64_t count, char* out) {
  const size_t total = count * header.item_bytes;
  if (total == 0) return;
  if (header.is_fortran_order) {
    std::vector<size_t> strides{header.item_bytes};
    for (const int64_t size : header.shape) strides.push_back(strides.back() * size);
    std::vector<int64_t> index(header.shape.size());
    for (size_t from = 0, to = 0; to < total; to += header.item_bytes) {
      std::memcpy(out + to, &in[from], header.item_bytes);
      for (size_t axis = index.size(); axis-- > 0;) {
        from += strides[axis];
        if (++index[axis] < header.shape[axis]) break;
        index[axis] = 0;
        from -= strides[axis + 1];
      }
    }
  } else {
    in.copy(out, total);
  }
  if (!header.is_big_endian) return;
  for (size_t at = 0; at < total; at += header.word_bytes) std::reverse(out + at, out + at + header.word_bytes);
}

template <class Character>
void read_strings(const Header& header, std::string_view in, Array& array) {
  const size_t width = header.item_bytes / sizeof(Character);
  std::basic_string<Character> padded(array.size() * width, 0);
  normalize(header, in, array.size(), reinterpret_cast<char*>(padded.data()));
  auto* out = static_cast<std::string*>(array.mutable_data());
  for (int64_t i = 0; i < array.size(); ++i) {
    auto text = padded.substr(i * width, width);
    text.resize(text.find_last_not_of(Character{0}) + 1);
    if constexpr (sizeof(Character) == 1) {
      out[i] = std::move(text);
    } else {
      out[i] = boost::locale::conv::utf_to_utf<char>(text);
    }
  }
}

void write_header(AtomicFile& file, std::string_view code, Sizes shape) {
  std::string text = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}", code,
                                 fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  const size_t prefix = magic.size() + 4;
  text.append(63 - (prefix + text.size()) % 64, ' ') += '\n';
  file.write(magic);
  file.write(std::string{1, 0, static_cast<char>(text.size() & 0xff), static_cast<char>(text.size() >> 8)});
  file.write(text);
}

void write_strings(AtomicFile& file, const Array& array) {
  std::vector<std::u32string> texts;
  size_t width = 1;
  for (const std::string& text : array.as<std::string>()) {
    try {
      texts.push_back(boost::locale::conv::utf_to_utf<char32_t>(text, boost::locale::conv::stop));
    } catch (const boost::locale::conv::conversion_error&) {
      fail("a .npy file cannot hold the string {:?}, which is not UTF-8", text);
    }
    width = std::max(width, texts.back().size());
  }
  write_header(file, fmt::format("U{}", width), array.shape());
  for (std::u32string& text : texts) {
    text.resize(width);
    file.write({reinterpret_cast<const char*>(text.data()), width * sizeof(char32_t)});
  }
}

}  // namespace

Array parse_npy(std::string_view bytes) {
  const Header header = take_header(bytes);
  const size_t count = Array::bytes_for(DType::uint8, header.shape);
  if (count > bytes.size() / std::max<size_t>(header.item_bytes, 1)) {
    fail("it is truncated: {} bytes are too few for {}[{}]", bytes.size(), name_of(header.dtype),
         fmt::join(header.shape, ","));
  }
  Array array = Array::allocate(header.dtype, header.shape);
  if (header.dtype != DType::string) {
    normalize(header, bytes, array.size(), static_cast<char*>(array.mutable_data()));
  } else if (header.word_bytes == 1) {
    read_strings<char>(header, bytes, array);
  } else {
    read_strings<char32_t>(header, bytes, array);
  }
  return array;
}

// Not shared with the mapping, because NumPy rewrites its files in place.
Array read_npy(const std::filesystem::path& path) {
  return parse_file(path, [](const FileBytes& file) { return parse_npy(file.bytes); });
}

bool npy_can_hold(DType dtype) {
  return dtype == DType::string || std::ranges::find(codes, dtype, &Code::second) != codes.end();
}

void write_npy(const Array& array, const std::filesystem::path& path) {
  if (!npy_can_hold(array.dtype())) {
    fail("cannot write '{}': NumPy has no {} type; cast the tensor first", path.string(), name_of(array.dtype()));
  }
  AtomicFile file(path);
  if (array.dtype() == DType::string) {
    write_strings(file, array);
  } else {
    write_header(file, std::ranges::find(codes, array.dtype(), &Code::second)->first, array.shape());
    file.write(bytes_of(array));
  }
  file.commit();
}

}  // namespace clew::formats
