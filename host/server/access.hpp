// Who may ask. Other users of this machine lack the token, and other sites in the user's browser the right origin.
#pragma once

#include "server/http.hpp"

namespace sluice {

class Access {
 public:
  /// Draws a new token.
  Access();

  const std::string& token() const { return token_; }
  std::optional<HttpResponse> refusal(const HttpRequest& request) const;

 private:
  std::string token_;
};

HttpResponse error_response(unsigned status, const std::string& message);

}  // namespace sluice
