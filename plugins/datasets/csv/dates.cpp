#include "dates.hpp"

#include <chrono>
#include <ctime>

namespace csv {
namespace {

struct DateFormat {
  const char* pattern;  ///< for strptime
  DateOrder order = DateOrder::unknown;
  /// 01/02/03 may even start with its year, so only the user can tell its order.
  bool must_be_asked = false;
};

constexpr auto date_formats = std::to_array<DateFormat>({{"%Y-%m-%d"},
                                                         {"%Y/%m/%d"},
                                                         {"%Y.%m.%d"},
                                                         {"%d %b %Y"},
                                                         {"%d-%b-%Y"},
                                                         {"%d-%b-%y"},
                                                         {"%b %d, %Y"},
                                                         {"%b %d %Y"},
                                                         {"%d/%m/%Y", DateOrder::day_first},
                                                         {"%d.%m.%Y", DateOrder::day_first},
                                                         {"%d-%m-%Y", DateOrder::day_first},
                                                         {"%d/%m/%y", DateOrder::day_first, true},
                                                         {"%d.%m.%y", DateOrder::day_first, true},
                                                         {"%d-%m-%y", DateOrder::day_first, true},
                                                         {"%m/%d/%Y", DateOrder::month_first},
                                                         {"%m.%d.%Y", DateOrder::month_first},
                                                         {"%m-%d-%Y", DateOrder::month_first},
                                                         {"%m/%d/%y", DateOrder::month_first, true},
                                                         {"%m-%d-%y", DateOrder::month_first, true}});

/// As in "13:05", "1:05:09 PM" or "13:05:09.25+01:00". It is in days, and in UTC if a zone is given.
std::optional<double> time_of_day(const char* at) {
  std::tm time{};
  at = strptime(at, "%H:%M", &time);
  if (at != nullptr && *at == ':') at = strptime(at, ":%S", &time);
  if (at == nullptr) return std::nullopt;
  double seconds = time.tm_sec;
  if (*at == '.' || *at == ',') {
    double worth = 1;
    for (++at; *at >= '0' && *at <= '9'; ++at) {
      worth /= 10;
      seconds += worth * (*at - '0');
    }
  }
  const std::string rest = sluice::lower_case(sluice::trimmed(at));
  if ((rest == "am" || rest == "pm") && time.tm_hour <= 12) {
    time.tm_hour = (time.tm_hour % 12) + (rest == "pm" ? 12 : 0);
  } else if (!rest.empty() && rest != "utc" && rest != "gmt") {
    at = strptime(at, " %z", &time);
    if (at == nullptr || *at != '\0') return std::nullopt;
  }
  return (seconds + static_cast<double>((time.tm_hour * 3600) + (time.tm_min * 60) - time.tm_gmtoff)) / 86400;
}

std::optional<double> days_in(const std::string& word, const DateFormat& format) {
  std::tm read{};
  const char* rest = strptime(word.c_str(), format.pattern, &read);
  if (rest == nullptr) return std::nullopt;
  const int year = read.tm_year + 1900;
  const auto date = std::chrono::year(year) / (read.tm_mon + 1) / read.tm_mday;
  if (year < 1000 || !date.ok()) return std::nullopt;  // %Y takes two digits too
  const auto days = static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
  if (*rest == '\0') return days;
  const std::optional<double> time =
      *rest == 'T' || *rest == ' ' || *rest == ',' ? time_of_day(rest + 1) : std::nullopt;
  return time ? std::optional(days + *time) : std::nullopt;
}

/// A column's different words, read as dates in one order.
struct Dates {
  Dates(const tables::Column& column, DateOrder given) : order(given) {
    constexpr size_t most_tries = 50;
    for (const std::string& word : column.words) {
      if (misses > most_tries && 2 * misses > days.size()) break;
      const std::optional<double> value = read(word);
      if (!value && misses++ == 0) first_miss = days.size();
      days.push_back(value.value_or(NAN));
    }
  }

  bool are_most() const { return 2 * misses < days.size(); }

  DateOrder order;
  std::vector<double> days;
  size_t misses = 0;
  size_t first_miss = 0;
  bool use_order = false;
  bool must_be_asked = false;

 private:
  std::optional<double> read(const std::string& word) {
    constexpr size_t shortest = 5;
    if (word.size() < shortest) return std::nullopt;
    for (const DateFormat& format : date_formats) {
      if (format.order != DateOrder::unknown && format.order != order) continue;
      const std::optional<double> value = days_in(word, format);
      if (!value) continue;
      use_order = use_order || format.order != DateOrder::unknown;
      must_be_asked = must_be_asked || format.must_be_asked;
      return value;
    }
    return word[2] == ':' || word[1] == ':' ? time_of_day(word.c_str()) : std::nullopt;
  }
};

/// The best reading of a column, and what speaks against it.
struct Verdict {
  Dates dates;
  std::string doubt;
};

Verdict judge(const tables::Sheet& sheet, const tables::Column& column, DateOrder asked) {
  const auto cite = [&](size_t word) {
    const auto row = std::ranges::find(column.values, static_cast<double>(word)) - column.values.begin();
    const std::string_view cell = column.words[word];
    return sluice::text(sheet.place(row), ": \"", cell.substr(0, sluice::utf8_prefix(cell.substr(0, 80))),
                        "\" in the column \"", column.name, '"');
  };
  Dates best(column, asked == DateOrder::unknown ? DateOrder::day_first : asked);
  if (asked == DateOrder::unknown && (best.use_order || best.misses > 0)) {
    Dates other(column, DateOrder::month_first);
    const bool fit_both = best.misses == 0 && other.misses == 0 && best.days != other.days;
    const size_t unclear = fit_both ? std::ranges::mismatch(best.days, other.days).in1 - best.days.begin() : 0;
    if (other.are_most() && (other.misses < best.misses || !best.are_most())) best = std::move(other);
    if (fit_both || (best.misses == 0 && best.must_be_asked)) {
      return {std::move(best),
              cite(unclear) + R"( can be read as more than one date; set "dates" to "day_first" or "month_first")"};
    }
  }
  if (best.misses == 0) return {std::move(best), ""};
  const char* order = best.order == DateOrder::day_first ? " with the day first" : " with the month first";
  std::string doubt = sluice::text(cite(best.first_miss), " is not a date", best.use_order ? order : "",
                                   "; write it as in 2024-01-31, or leave it empty");
  return {std::move(best), std::move(doubt)};
}

}  // namespace

std::optional<DateOrder> take_dates(tables::Sheet& sheet, const std::string& name, DateOrder asked) {
  const auto [dates, doubt] = judge(sheet, sheet.column(name), asked);
  if (!dates.are_most()) return std::nullopt;
  if (!doubt.empty()) {
    sluice::warn(doubt, R"(. Until then the column is taken as categories; list it in "categorical" if that is right)");
    return std::nullopt;
  }
  const char* order = dates.order == DateOrder::day_first ? ", with the day first" : ", with the month first";
  sluice::info("taking the dates or times in \"", name, "\" as numbers", dates.use_order ? order : "");
  sheet.make_numbers(name, dates.days);
  return dates.use_order ? dates.order : DateOrder::unknown;
}

void require_dates(tables::Sheet& sheet, const std::string& name, DateOrder order) {
  const auto [dates, doubt] = judge(sheet, sheet.column(name), order);
  if (!doubt.empty()) throw sluice::BadInput(doubt, ", since the column held dates in training");
  sheet.make_numbers(name, dates.days);
}

}  // namespace csv
