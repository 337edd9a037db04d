#include "server/access.hpp"

#include <sys/random.h>

#include <boost/algorithm/hex.hpp>

#include "files/json.hpp"

namespace sluice {
namespace {

/// With any port, since a tunnel may have another. A name that an attacker has pointed here is none of these.
bool is_loopback(std::string_view host) {
  const size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && host.find_first_not_of("0123456789", colon + 1) == std::string_view::npos)
    host = host.substr(0, colon);
  return host == "127.0.0.1" || host == "[::1]" || lower_case(host) == "localhost";
}

std::string_view token_in(const HttpRequest& request) {
  if (request.authorization.starts_with("Bearer ")) return std::string_view(request.authorization).substr(7);
  for (const char* key : {"?token=", "&token="}) {
    if (const size_t at = request.target.find(key); at != std::string::npos) {
      const std::string_view rest = std::string_view(request.target).substr(at + 7);
      return rest.substr(0, rest.find('&'));
    }
  }
  return "";
}

/// In a time that does not tell how much of it was right.
bool is_same_secret(std::string_view given, std::string_view secret) {
  if (given.size() != secret.size()) return false;
  unsigned differences = 0;
  for (size_t i = 0; i < secret.size(); ++i)
    differences |= static_cast<unsigned>(static_cast<uint8_t>(given[i]) ^ static_cast<uint8_t>(secret[i]));
  return differences == 0;
}

}  // namespace

HttpResponse error_response(unsigned status, const std::string& message) {
  return {status, dump({{"error", message}})};
}

Access::Access() {
  std::string bytes(16, '\0');
  if (getentropy(bytes.data(), bytes.size()) != 0) throw Error("no token can be drawn (", last_system_error(), ')');
  token_ = boost::algorithm::hex_lower(bytes);
}

std::optional<HttpResponse> Access::refusal(const HttpRequest& request) const {
  if (!is_loopback(request.host))
    return error_response(403, "use the host 127.0.0.1 or localhost; from another machine, through an SSH tunnel");
  if (request.origin && lower_case(*request.origin) != "http://" + lower_case(request.host))
    return error_response(403, "requests from another site are refused");
  if (!is_same_secret(token_in(request), token_))
    return error_response(403, "use the whole address that sluice serve printed, with its token");
  return std::nullopt;
}

}  // namespace sluice
