#include "server/http.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <sluice/host.hpp>
#include <thread>

namespace sluice {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using Failure = boost::system::error_code;

constexpr int most_connections = 64;
constexpr int idle_seconds = 20;

/// Each connection has a thread, and gives up on a client that takes too long over a request or its answer.
class Connection {
 public:
  explicit Connection(const HttpService& service) : service_(service) {}
  tcp::socket& socket() { return socket_; }

  void serve() {
    while (serve_one()) {
    }
    // Closing with unread bytes would reset the connection before the client has seen why.
    Failure ignored;
    std::ignore = socket_.shutdown(tcp::socket::shutdown_send, ignored);
    std::array<char, 65536> unread{};
    for (int reads = 0;
         reads < 1024 && !within_time([&](auto done) { socket_.async_read_some(asio::buffer(unread), done); }, 1);
         ++reads) {
    }
  }

 private:
  Failure within_time(const auto& begin, int seconds = idle_seconds) {
    std::optional<Failure> outcome;
    begin([&](const Failure& failure, size_t /*bytes*/) { outcome = failure; });
    events_.restart();
    events_.run_for(std::chrono::seconds(seconds));
    if (!outcome) {
      Failure ignored;
      std::ignore = socket_.close(ignored);
      events_.run();
    }
    return outcome.value_or(asio::error::timed_out);
  }

  /// Returns whether another request may follow.
  bool send(HttpResponse answer, bool may_go_on) {
    http::response<http::string_body> response;
    response.result(answer.status);
    response.set(http::field::content_type, text(answer.content_type, "; charset=utf-8"));
    response.set(http::field::cache_control, "no-store");
    response.set("Referrer-Policy", "no-referrer");
    response.set("X-Content-Type-Options", "nosniff");
    response.set("Content-Security-Policy", "frame-ancestors 'none'");
    response.keep_alive(may_go_on);
    response.body() = std::move(answer.body);
    response.prepare_payload();
    return !within_time([&](auto done) { http::async_write(socket_, response, done); }) && may_go_on;
  }

  bool refuse(const Failure& failure) {
    if (failure == http::error::header_limit)
      return send({431, R"({"error": "the request's header is too long"})"}, false);
    if (failure == http::error::body_limit) return send({413, R"({"error": "a request may have 2 MiB"})"}, false);
    const bool is_malformed = failure.category() == make_error_code(http::error::bad_method).category() &&
                              failure != http::error::end_of_stream;
    return is_malformed && send({400, R"({"error": "this is not HTTP"})"}, false);
  }

  bool serve_one() {
    http::request_parser<http::string_body> parser;
    parser.header_limit(HttpService::most_header_bytes);
    parser.body_limit(HttpService::most_body_bytes);
    if (const Failure failure =
            within_time([&](auto done) { http::async_read_header(socket_, buffer_, parser, done); }))
      return refuse(failure);
    const auto& given = parser.get();
    HttpRequest request{.method = given.method_string(),
                        .target = given.target(),
                        .host = given.count(http::field::host) == 1 ? std::string(given[http::field::host]) : "",
                        .authorization = given[http::field::authorization],
                        .content_type = given[http::field::content_type]};
    if (given.count(http::field::origin) > 0) request.origin = given[http::field::origin];
    if (std::optional<HttpResponse> refusal = service_.refusal(request)) return send(std::move(*refusal), false);
    if (const Failure failure = within_time([&](auto done) { http::async_read(socket_, buffer_, parser, done); }))
      return refuse(failure);
    request.body = std::move(parser.get().body());
    return send(service_.answer(request), given.keep_alive());
  }

  const HttpService& service_;
  asio::io_context events_;
  tcp::socket socket_{events_};
  boost::beast::flat_buffer buffer_;
};

}  // namespace

void serve_http(int port, const HttpService& service) {
  asio::io_context events;
  std::optional<tcp::acceptor> acceptor;
  try {
    acceptor.emplace(events, tcp::endpoint(asio::ip::address_v4::loopback(), static_cast<uint16_t>(port)));
  } catch (const boost::system::system_error& error) {
    throw BadInput("cannot listen on port ", port, " (", error.code().message(), "); choose another --port");
  }
  service.on_listening(acceptor->local_endpoint().port());
  static std::atomic<int> open = 0;
  while (true) {
    auto connection = std::make_unique<Connection>(service);
    Failure failure;
    std::ignore = acceptor->accept(connection->socket(), failure);
    if (failure) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    if (failure || open >= most_connections) continue;
    std::ignore = connection->socket().set_option(tcp::no_delay(true), failure);
    ++open;
    std::thread([own = std::move(connection)] {
      guard([&] { own->serve(); });
      --open;
    }).detach();
  }
}

}  // namespace sluice
