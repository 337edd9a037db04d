#include "report/page_text.hpp"

#include <boost/algorithm/string/replace.hpp>

namespace sluice {
namespace {

constexpr std::string_view page_markup =
#include "page.html.inc"
    ;
constexpr std::string_view page_style =
#include "page.css.inc"
    ;
constexpr std::string_view page_script =
#include "page.js.inc"
    ;

}  // namespace

std::string page_with(const Json& start) {
  // So that no user's text can end the script element that holds it.
  const std::string inert = boost::algorithm::replace_all_copy(dump(start), "<", "\\u003c");
  const std::string markup = boost::algorithm::replace_first_copy(std::string(page_markup), "CONNECT",
                                                                  start.contains("server") ? "'self'" : "'none'");
  return text(markup, "<style>", page_style, "</style>\n<script id=\"data\" type=\"application/json\">", inert,
              "</script>\n<script>\"use strict\";\n", page_script, "</script>\n");
}

}  // namespace sluice
