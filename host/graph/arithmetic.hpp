// Python's arithmetic, for the graph's nodes that compute with sizes.
#pragma once

#include <cmath>
#include <map>
#include <sluice/operator.hpp>

namespace sluice {

struct Arithmetic {
  enum class Gives : uint8_t { like_operands, integer, real, flag };
  Gives gives;
  double (*apply)(double, double);

  /// Doubles hold every size exactly.
  sluice_value operator()(std::span<const sluice_value> operands) const {
    std::array<double, 2> numbers{};
    bool whole = gives != Gives::real;
    for (size_t i = 0; i < operands.size(); ++i) {
      const bool is_real = operands[i].type == SLUICE_VALUE_FLOAT;
      numbers.at(i) = is_real ? operands[i].as.real : static_cast<double>(operands[i].as.integer);
      if (is_real && gives == Gives::like_operands) whole = false;
    }
    const double result = apply(numbers[0], numbers[1]);
    if (gives == Gives::flag) return to_value(result != 0);
    if (whole && !(std::abs(result) <= 0x1p53)) throw Error("a size computation has no whole result");
    return whole ? to_value(static_cast<int64_t>(result)) : to_value(result);
  }
};

inline const std::map<std::string, Arithmetic>& arithmetic() {
  using enum Arithmetic::Gives;
  static const std::map<std::string, Arithmetic> all{
      {"add", {like_operands, [](double a, double b) { return a + b; }}},
      {"sub", {like_operands, [](double a, double b) { return a - b; }}},
      {"mul", {like_operands, [](double a, double b) { return a * b; }}},
      {"pow", {like_operands, [](double a, double b) { return std::pow(a, b); }}},
      {"floordiv", {like_operands, [](double a, double b) { return std::floor(a / b); }}},
      {"mod", {like_operands, [](double a, double b) { return a - (b * std::floor(a / b)); }}},
      {"neg", {like_operands, [](double a, double /*b*/) { return -a; }}},
      {"sym_max", {like_operands, [](double a, double b) { return std::max(a, b); }}},
      {"sym_min", {like_operands, [](double a, double b) { return std::min(a, b); }}},
      {"truediv", {real, [](double a, double b) { return a / b; }}},
      {"sym_float", {real, [](double a, double /*b*/) { return a; }}},
      {"_sym_sqrt", {real, [](double a, double /*b*/) { return std::sqrt(a); }}},
      {"trunc", {integer, [](double a, double /*b*/) { return std::trunc(a); }}},
      {"floor", {integer, [](double a, double /*b*/) { return std::floor(a); }}},
      {"ceil", {integer, [](double a, double /*b*/) { return std::ceil(a); }}},
      {"eq", {flag, [](double a, double b) { return a == b ? 1.0 : 0.0; }}},
      {"ne", {flag, [](double a, double b) { return a != b ? 1.0 : 0.0; }}},
      {"lt", {flag, [](double a, double b) { return a < b ? 1.0 : 0.0; }}},
      {"le", {flag, [](double a, double b) { return a <= b ? 1.0 : 0.0; }}},
      {"gt", {flag, [](double a, double b) { return a > b ? 1.0 : 0.0; }}},
      {"ge", {flag, [](double a, double b) { return a >= b ? 1.0 : 0.0; }}},
  };
  return all;
}

}  // namespace sluice
