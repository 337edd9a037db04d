// HTTP on this machine's loopback address, with Boost.Beast.
#pragma once

#include <functional>
#include <optional>
#include <string>

namespace sluice {

struct HttpRequest {
  std::string method;
  std::string target;
  std::string host;
  std::optional<std::string> origin;
  std::string authorization;
  std::string content_type;
  std::string body;
};

struct HttpResponse {
  unsigned status = 200;
  std::string body;
  const char* content_type = "application/json";
};

struct HttpService {
  static constexpr size_t most_header_bytes = size_t{16} << 10U;
  static constexpr size_t most_body_bytes = size_t{2} << 20U;

  std::function<void(int port)> on_listening;
  /// Before the body is read. Nothing lets the request through.
  std::function<std::optional<HttpResponse>(const HttpRequest&)> refusal;
  std::function<HttpResponse(const HttpRequest&)> answer;
};

/// Serves on several threads until the process ends. The port 0 is any that is free.
[[noreturn]] void serve_http(int port, const HttpService& service);

}  // namespace sluice
