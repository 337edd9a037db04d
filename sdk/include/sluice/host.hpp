// The link to the host: its tables, its log, and errors on both sides of the C boundary.
#pragma once

#include <sluice/sluice.h>

#include <array>
#include <charconv>
#include <concepts>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace sluice {

/// Set by the entry point, before any other plugin code runs.
inline const sluice_host* host = nullptr;

namespace detail {
template <class T>
void append(std::string& out, const T& part) {
  if constexpr (std::is_same_v<T, char> || std::is_convertible_v<const T&, std::string_view>) {
    out += part;
  } else if constexpr (std::is_arithmetic_v<T>) {
    std::array<char, 32> digits{};
    out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), part).ptr);
  } else if constexpr (requires { part.string(); }) {
    out += part.string();
  } else {
    const char* separator = "";
    out += '[';
    for (const auto& item : part) {
      out += separator;
      append(out, item);
      separator = ", ";
    }
    out += ']';
  }
}
}  // namespace detail

/// Joins strings, numbers, paths and lists into a message.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string out;
  (detail::append(out, parts), ...);
  return out;
}

/// A failure while running. Sluice exits with status 1.
class Error : public std::runtime_error {
 public:
  template <class... Parts>
  explicit Error(const Parts&... parts) : std::runtime_error(text(parts...)) {}
};

/// The user's config or data is at fault; say where, and how to fix it. Sluice exits with status 2.
class BadInput : public Error {
 public:
  using Error::Error;
};

/// Turns a status into an exception.
inline void check(sluice_status status) {
  if (status == SLUICE_OK) [[likely]]
    return;
  if (status == SLUICE_BAD_INPUT) throw BadInput(host->error());
  throw Error(host->error());
}

/// What the user is told of a std::bad_alloc.
inline constexpr const char* out_of_memory = "out of memory; use less data at once, or a machine with more memory";

/// Turns an exception into a status.
template <class Work>
sluice_status guard(const Work& work) noexcept {
  try {
    work();
    return SLUICE_OK;
  } catch (const BadInput& error) {
    return host->fail(SLUICE_BAD_INPUT, error.what());
  } catch (const std::bad_alloc&) {
    return host->fail(SLUICE_FAILED, out_of_memory);
  } catch (const std::exception& error) {
    return host->fail(SLUICE_FAILED, error.what());
  } catch (...) {
    return host->fail(SLUICE_FAILED, "an exception of unknown type");
  }
}

/// Runs `work`, putting `place` in front of any error's message.
template <class Work>
decltype(auto) within(std::string_view place, const Work& work) {
  try {
    return work();
  } catch (const BadInput& error) {
    throw BadInput(place, ": ", error.what());
  } catch (const std::bad_alloc&) {
    throw Error(place, ": ", out_of_memory);
  } catch (const std::exception& error) {
    throw Error(place, ": ", error.what());
  }
}

template <class... Parts>
void info(const Parts&... parts) {
  host->log(SLUICE_LOG_INFO, text(parts...).c_str());
}

template <class... Parts>
void warn(const Parts&... parts) {
  host->log(SLUICE_LOG_WARNING, text(parts...).c_str());
}

template <class Table>
const Table& extension(const char* name) {
  static const auto* const found = static_cast<const Table*>(host->extension(name, 1));
  if (found == nullptr) throw Error("this host has no extension ", name, "; use a newer Sluice");
  return *found;
}

namespace detail {
template <auto Method, class Type>
struct Callback;
template <auto Method, class Self, class... Args>
struct Callback<Method, void (Self::*)(Args...)> {
  static sluice_status run(void* self, Args... args) {
    return guard([&] { (static_cast<Self*>(self)->*Method)(args...); });
  }
};
template <auto Method, class Self, class... Args>
struct Callback<Method, void (Self::*)(Args...) const> : Callback<Method, void (Self::*)(Args...)> {};
}  // namespace detail

/// A member function that may throw, as a C function that takes `self` and returns a status.
template <auto Method>
inline constexpr auto callback = &detail::Callback<Method, decltype(Method)>::run;

/// One of the ABI's structs, with its size set and the fields after it as given.
template <class Struct, class... Fields>
Struct sized(Fields... fields) {
  return Struct{sizeof(Struct), fields...};
}

}  // namespace sluice
