#include "arrow_array.hpp"

#include "numbers.hpp"
#include "python/helper.hpp"

namespace tables {

ArrowArray::ArrowArray(const nlohmann::json& layout, std::shared_ptr<const sluice::python::Answer> memory)
    : memory_(std::move(memory)), offset_(layout.at("offset")), keys_(layout.at("keys")) {
  static const std::vector<std::string> names{"text",    "bool",    "int64", "uint64",
                                              "float32", "float64", "list",  "struct"};
  type_ = static_cast<Type>(std::ranges::find(names, layout.at("type").get<std::string>()) - names.begin());
  const std::array buffers{&valid_, &values_, &letters_};
  for (size_t i = 0; const int64_t start : layout.at("buffers"))
    *buffers.at(i++) = start < 0 ? nullptr : memory_->bytes.data() + memory_->first_buffer + start;
  for (const nlohmann::json& child : layout.at("children")) children_.emplace_back(child, memory_);
}

bool ArrowArray::bit(const char* bits, int64_t row) const {
  const auto at = static_cast<uint64_t>(offset_ + row);
  return ((static_cast<uint8_t>(bits[at / 8]) >> (at % 8)) & 1U) != 0;
}

template <class T>
T ArrowArray::value(int64_t row) const {
  T found;
  std::memcpy(&found, values_ + ((offset_ + row) * sizeof found), sizeof found);
  return found;
}

std::string_view ArrowArray::text(int64_t row) const {
  return {letters_ + value<int64_t>(row), letters_ + value<int64_t>(row + 1)};
}

double ArrowArray::number(int64_t row) const {
  if (is_null(row)) return NAN;
  if (type_ == Type::int64) return static_cast<double>(value<int64_t>(row));
  if (type_ == Type::float64) return value<double>(row);
  // Through its shortest spelling, so that 0.1 is the same number as in a CSV file.
  const auto single = value<float>(row);
  std::array<char, 32> digits{};
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), single).ptr;
  return plain_number({digits.data(), end}).value_or(single);
}

nlohmann::ordered_json ArrowArray::json(int64_t row) const {
  using Json = nlohmann::ordered_json;
  if (is_null(row)) return nullptr;
  switch (type_) {
    case Type::text: return text(row);
    case Type::boolean: return bit(values_, row);
    case Type::int64: return value<int64_t>(row);
    case Type::uint64: return value<uint64_t>(row);
    case Type::list: {
      Json items = Json::array();
      for (auto i = value<int64_t>(row); i < value<int64_t>(row + 1); ++i) items.push_back(children_[0].json(i));
      return items;
    }
    case Type::record: {
      Json members = Json::object();
      for (size_t i = 0; i < keys_.size(); ++i) members[keys_[i]] = children_[i].json(row);
      return members;
    }
    default: {
      const double real = number(row);
      return std::isnan(real) ? Json() : std::isinf(real) ? Json(sluice::text(real)) : Json(real);
    }
  }
}

std::string_view ArrowArray::cell(int64_t row, std::string& room) const {
  if (is_null(row)) return {};
  if (type_ == Type::text) return text(row);
  if (type_ == Type::int64) return room = sluice::text(value<int64_t>(row));
  const nlohmann::ordered_json found = json(row);
  return room = found.is_null() ? "" : found.is_string() ? found.get<std::string>() : found.dump();
}

const ArrowArray* ArrowArray::member(std::string_view name) const {
  const auto found = std::ranges::find(keys_, name);
  return found != keys_.end() ? &children_[found - keys_.begin()] : nullptr;
}

}  // namespace tables
