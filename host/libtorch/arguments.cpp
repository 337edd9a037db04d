#include "arguments.hpp"

#include <ATen/ScalarOps.h>

#include <sluice/operator.hpp>

namespace sluice::backend {
namespace {

using c10::TypeKind;

bool is_number(int32_t type) {
  return type == SLUICE_VALUE_INT || type == SLUICE_VALUE_FLOAT || type == SLUICE_VALUE_BOOL;
}

at::Scalar to_scalar(const sluice_value& value) {
  if (value.type == SLUICE_VALUE_BOOL) return value.as.integer != 0;
  return value.type == SLUICE_VALUE_INT ? at::Scalar(value.as.integer) : at::Scalar(value.as.real);
}

/// As in Python, a number in a tensor's place does not widen the result's type.
at::Tensor wrapped_number(const sluice_value& value) {
  at::Tensor tensor = c10::scalar_to_tensor(to_scalar(value));
  tensor.unsafeGetTensorImpl()->set_wrapped_number(true);
  return tensor;
}

template <class Element>
c10::IValue make_list(int32_t count, const auto& element) {
  c10::List<Element> list;
  list.reserve(count);
  for (int32_t i = 0; i < count; ++i) list.push_back(element(i));
  return list;
}

const char* type_name(int32_t type) {
  constexpr std::array names{"none",     "a boolean",         "an integer",        "a number",
                             "a string", "a list of ints",    "a list of numbers", "a list of strings",
                             "a tensor", "a list of tensors", "a dtype",           "a device"};
  return type >= 0 && type < std::ssize(names) ? names[type] : "an unknown type";
}

}  // namespace

Argument::Kind Argument::kind_of(const c10::TypePtr& type) {
  switch (type->kind()) {
    case TypeKind::OptionalType: return kind_of(type->containedType(0));
    case TypeKind::TensorType: return Kind::tensor;
    case TypeKind::NumberType: return Kind::number;
    case TypeKind::IntType:
    case TypeKind::SymIntType:
    case TypeKind::LayoutType:
    case TypeKind::MemoryFormatType: return Kind::integer;
    case TypeKind::FloatType: return Kind::real;
    case TypeKind::BoolType:
    case TypeKind::SymBoolType: return Kind::flag;
    case TypeKind::StringType: return Kind::string;
    case TypeKind::ScalarTypeType: return Kind::dtype;
    case TypeKind::DeviceObjType: return Kind::device;
    case TypeKind::ListType: break;
    default: return Kind::unsupported;
  }
  const c10::TypePtr element = type->containedType(0);
  switch (kind_of(element)) {
    case Kind::integer: return Kind::integers;
    case Kind::real: return Kind::reals;
    case Kind::flag: return Kind::flags;
    case Kind::tensor: return element->kind() == TypeKind::OptionalType ? Kind::optional_tensors : Kind::tensors;
    default: return Kind::unsupported;
  }
}

Argument::Argument(const c10::Argument& declared)
    : declared_(&declared),
      optional_(declared.real_type()->kind() == TypeKind::OptionalType),
      kind_(kind_of(declared.real_type())) {
  const std::optional<c10::IValue>& given = declared.default_value();
  if (!given) return;
  if (given->isNone()) {
    fallback_ = sluice_value{};
  } else if (kind_ == Kind::dtype) {
    fallback_ = to_value(Dtype{dtype_code(given->toScalarType())});
  } else if (given->isString()) {
    fallback_ = to_value(given->toStringRef());
  } else if (given->isList()) {
    for (const c10::IValue& item : given->toListRef()) {
      fallback_integers_.push_back(item.isBool() ? static_cast<int64_t>(item.toBool()) : item.toInt());
    }
    fallback_ = to_value(fallback_integers_);
  } else if (given->isScalar()) {
    ResultLists unused;
    c10::IValue number = *given;
    fallback_ = to_result(number, unused);
  }
}

bool Argument::accepts(const sluice_value& value) const {
  const int32_t type = value.type;
  if (type == SLUICE_VALUE_NONE) return optional_;
  const bool empty_list = type == SLUICE_VALUE_INTS && value.count == 0;
  switch (kind_) {
    case Kind::tensor: return type == SLUICE_VALUE_TENSOR || is_number(type);
    case Kind::number:
    case Kind::real: return is_number(type);
    case Kind::integer: return type == SLUICE_VALUE_INT;
    case Kind::flag: return type == SLUICE_VALUE_BOOL || type == SLUICE_VALUE_INT;
    case Kind::string: return type == SLUICE_VALUE_STRING;
    case Kind::dtype: return type == SLUICE_VALUE_DTYPE;
    case Kind::device: return type == SLUICE_VALUE_DEVICE;
    case Kind::integers:
    case Kind::flags: return type == SLUICE_VALUE_INTS;
    case Kind::reals: return type == SLUICE_VALUE_FLOATS || type == SLUICE_VALUE_INTS;
    case Kind::tensors:
    case Kind::optional_tensors: return type == SLUICE_VALUE_TENSORS || empty_list;
    default: return false;
  }
}

void Argument::admit(sluice_value& value, std::array<int64_t, 6>& room) const {
  value.name = nullptr;
  if (value.type == SLUICE_VALUE_TENSOR && value.as.tensor == nullptr) value = {};
  if (kind_ == Kind::integers && value.type == SLUICE_VALUE_INT) {
    const int32_t length = declared_->N().value_or(0);
    if (length > 0 && length <= std::ssize(room)) {
      room.fill(value.as.integer);
      value = to_value(std::span<const int64_t>(room.data(), length));
    }
  }
  if (!accepts(value)) {
    throw Error("argument \"", name(), "\" must be ", declared_->real_type()->str(), ", not ", type_name(value.type));
  }
  if (kind_ == Kind::real && is_number(value.type) && value.type != SLUICE_VALUE_FLOAT)
    value = to_value(static_cast<double>(value.as.integer));
}

c10::IValue Argument::convert(const sluice_value& value) const {
  if (value.type == SLUICE_VALUE_NONE) return {};
  const auto& as = value.as;
  switch (kind_) {
    case Kind::tensor: return value.type == SLUICE_VALUE_TENSOR ? aten(as.tensor) : wrapped_number(value);
    case Kind::number: return to_scalar(value);
    case Kind::integer: return as.integer;
    case Kind::real: return as.real;
    case Kind::flag: return as.integer != 0;
    case Kind::string: return std::string(as.string);
    case Kind::dtype: return scalar_type(static_cast<sluice_dtype>(as.integer));
    case Kind::device: return aten_device(as.device);
    case Kind::integers: return at::IntArrayRef(as.integers, value.count);
    case Kind::flags: return make_list<bool>(value.count, [&](int i) { return as.integers[i] != 0; });
    case Kind::reals:
      return make_list<double>(value.count, [&](int i) {
        return value.type == SLUICE_VALUE_FLOATS ? as.reals[i] : static_cast<double>(as.integers[i]);
      });
    case Kind::tensors: return make_list<at::Tensor>(value.count, [&](int i) { return aten(as.tensors[i]); });
    default:
      return make_list<std::optional<at::Tensor>>(value.count, [&](int i) {
        return as.tensors[i] != nullptr ? std::optional(aten(as.tensors[i])) : std::nullopt;
      });
  }
}

sluice_value to_result(c10::IValue& result, ResultLists& lists) {
  if (result.isTensor())
    return {.type = SLUICE_VALUE_TENSOR, .as = {.tensor = owned_handle(std::move(result).toTensor())}};
  if (result.isNone()) return {};
  if (result.isBool()) return to_value(result.toBool());
  if (result.isInt()) return to_value(result.toInt());
  if (result.isDouble()) return to_value(result.toDouble());
  if (result.isIntList()) return to_value(lists.integers.emplace_back(result.toIntVector()));
  if (!result.isTensorList()) throw Error("a result of type ", result.tagKind(), " cannot cross the ABI");
  std::vector<sluice_tensor*>& list = lists.tensors.emplace_back();
  for (const at::Tensor& tensor : result.toTensorVector()) list.push_back(owned_handle(tensor));
  return {SLUICE_VALUE_TENSORS, static_cast<int32_t>(list.size()), nullptr, {.tensors = list.data()}};
}

}  // namespace sluice::backend
