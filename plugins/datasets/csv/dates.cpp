#include "dates.hpp"

#include <chrono>
#include <ctime>

#include "tables/misfits.hpp"

namespace csv {
namespace {

struct DateFormat {
  const char* pattern;  ///< for strptime
  DateOrder order = DateOrder::unknown;
};

constexpr auto date_formats = std::to_array<DateFormat>({{"%Y-%m-%d"},
                                                         {"%Y/%m/%d"},
                                                         {"%Y.%m.%d"},
                                                         {"%Y年%m月%d日"},
                                                         {"%d %b %Y"},
                                                         {"%d-%b-%Y"},
                                                         {"%d/%b/%Y"},
                                                         {"%d%b%Y"},
                                                         {"%d-%b-%y"},
                                                         {"%d %b %y"},
                                                         {"%b %d, %Y"},
                                                         {"%b %d %Y"},
                                                         {"%a, %d %b %Y"},
                                                         {"%a, %b %d, %Y"},
                                                         {"%d/%m/%Y", DateOrder::day_first},
                                                         {"%d.%m.%Y", DateOrder::day_first},
                                                         {"%d-%m-%Y", DateOrder::day_first},
                                                         {"%d/%m/%y", DateOrder::day_first},
                                                         {"%d.%m.%y", DateOrder::day_first},
                                                         {"%d-%m-%y", DateOrder::day_first},
                                                         {"%m/%d/%Y", DateOrder::month_first},
                                                         {"%m.%d.%Y", DateOrder::month_first},
                                                         {"%m-%d-%Y", DateOrder::month_first},
                                                         {"%m/%d/%y", DateOrder::month_first},
                                                         {"%m-%d-%y", DateOrder::month_first},
                                                         {"%y/%m/%d", DateOrder::year_first},
                                                         {"%y.%m.%d", DateOrder::year_first},
                                                         {"%y-%m-%d", DateOrder::year_first},
                                                         {"%Y-%m"},
                                                         {"%m/%Y"},
                                                         {"%b %Y"},
                                                         {"%b-%Y"}});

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

/// The first of the hundred years that keep `used` together, so that '55 comes before '75. `used` are two-digit years.
int first_year_for(const std::set<int>& used) {
  constexpr int usual = usual_first_year % 100;
  int usual_gap = 0;
  int widest_gap = 0;
  int middle = usual;
  int last = used.empty() ? 0 : *used.rbegin() - 100;
  for (const int year : used) {
    if ((last < usual && usual <= year) || last < usual - 100) usual_gap = year - last;
    if (year - last > widest_gap) {
      widest_gap = year - last;
      middle = (last + year + 1) / 2;
    }
    last = year;
  }
  return 2 * usual_gap >= widest_gap ? usual_first_year : 1900 + middle - (middle > usual ? 100 : 0);
}

/// A column's different words, read as dates in one style.
struct Dates {
  /// Gives up on a column that is mostly something else, unless `reads_all`.
  Dates(const tables::Column& column, DateStyle given, bool is_order_given, bool reads_all = false)
      : style(given), is_given_(is_order_given) {
    constexpr size_t most_tries = 50;
    for (const std::string& word : column.words) {
      if (!reads_all && days.size() - hits > most_tries && !are_most()) break;
      const std::optional<double> value = read(word);
      hits += value ? 1 : 0;
      if (!value && word.find_first_of("0123456789") != std::string::npos && misses++ == 0) first_miss = days.size();
      days.push_back(value.value_or(NAN));
      if (value) std::tie(earliest_, latest_) = std::pair(std::min(earliest_, *value), std::max(latest_, *value));
    }
  }

  bool are_most() const { return 2 * hits > days.size(); }
  double span() const { return latest_ - earliest_; }

  DateStyle style;
  std::vector<double> days;
  size_t hits = 0;
  size_t misses = 0;  ///< words that have a digit and are no date; any others stand for a blank
  size_t first_miss = 0;
  bool use_order = false;
  std::set<int> short_years;

 private:
  std::optional<double> read(const std::string& word) {
    constexpr size_t shortest = 5;
    if (word.size() < shortest) return std::nullopt;
    for (const DateFormat& format : date_formats) {
      if (format.order != DateOrder::unknown && format.order != style.order) continue;
      const std::optional<double> value = read(word, format.pattern);
      if (!value) continue;
      use_order = use_order || format.order != DateOrder::unknown;
      return value;
    }
    return word[2] == ':' || word[1] == ':' ? time_of_day(word.c_str()) : std::nullopt;
  }

  std::optional<double> read(const std::string& word, const char* pattern) {
    std::tm parts{.tm_mday = 1};
    const char* rest = strptime(word.c_str(), pattern, &parts);
    if (rest == nullptr) return std::nullopt;
    const auto has = [&](const char* part) { return std::strstr(pattern, part) != nullptr; };
    int year = parts.tm_year + 1900;
    const bool is_short = has("%y");
    if (is_short) year = style.first_year + ((year + 300 - style.first_year) % 100);
    const bool is_version = is_short && has(".") && rest - word.c_str() < 8 && !is_given_;  // as in 1.2.10
    const bool is_code = !has("%d") && (year < 1900 || year > 2099 || word.size() < 7 || *rest != '\0');
    const auto date = std::chrono::year(year) / (parts.tm_mon + 1) / parts.tm_mday;
    if (year < 1000 || !date.ok() || is_version || is_code) return std::nullopt;  // %Y takes two digits too
    const std::optional<double> time = *rest == '\0'                                  ? 0.0
                                       : *rest == 'T' || *rest == ' ' || *rest == ',' ? time_of_day(rest + 1)
                                                                                      : std::nullopt;
    if (!time) return std::nullopt;
    if (is_short) short_years.insert(year % 100);
    return static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count()) + *time;
  }

  bool is_given_;
  double earliest_ = INFINITY;
  double latest_ = -INFINITY;
};

/// The readings under which most of a column are dates, the one with the fewest misses first. If there are several,
/// nothing tells them apart.
std::vector<Dates> readings_of(const tables::Column& column, DateOrder asked, std::optional<int> first_year) {
  std::vector<Dates> found;
  for (const DateOrder order : {DateOrder::day_first, DateOrder::month_first, DateOrder::year_first}) {
    if (asked != DateOrder::unknown && order != asked) continue;
    Dates dates(column, {order, first_year.value_or(usual_first_year)}, order == asked);
    if (const int fitting = first_year_for(dates.short_years); !first_year && fitting != usual_first_year)
      dates = Dates(column, {order, fitting}, order == asked);
    if (!dates.are_most()) continue;
    const bool is_plain = !dates.use_order && dates.misses == 0;
    // Most dates such as 25/12/23 can be read with the year first too, but then they scatter over decades.
    const bool scatter = order == DateOrder::year_first && std::ranges::any_of(found, [&](const Dates& other) {
                           return 2 * other.span() < dates.span();
                         });
    if (!scatter) found.push_back(std::move(dates));
    if (is_plain) break;
  }
  std::ranges::stable_sort(found, {}, &Dates::misses);
  // For the same reason, it is no proof of that order if it alone fits every cell.
  while (found.size() > 1 && found.back().misses > found[0].misses && found[0].style.order != DateOrder::year_first)
    found.pop_back();
  return found;
}

const char* words_for(const Dates& dates) {
  if (!dates.use_order) return "";
  if (dates.style.order == DateOrder::year_first) return " with the year first";
  return dates.style.order == DateOrder::day_first ? " with the day first" : " with the month first";
}

/// Refuses a cell that the first reading does not take, or takes otherwise than another does.
void refuse_doubt(const tables::Sheet& sheet, const tables::Column& column, const std::vector<Dates>& readings,
                  bool others_are_blank, const char* fix) {
  const auto cite = [&](size_t word) {
    return tables::cite(sheet, column, first_row_of_word(column, word), column.words[word]);
  };
  const Dates& best = readings[0];
  if (best.misses > 0 && !others_are_blank) {
    throw sluice::BadInput(cite(best.first_miss), " is not a date", words_for(best),
                           "; write it as in 2024-01-31, or leave it empty", fix);
  }
  const auto agree = [](double one, double other) { return one == other || (std::isnan(one) && std::isnan(other)); };
  for (const Dates& other : std::span(readings).subspan(1)) {
    const auto unclear = std::ranges::mismatch(best.days, other.days, agree).in1;
    if (unclear == best.days.end()) continue;
    throw sluice::BadInput(
        cite(unclear - best.days.begin()),
        R"( can be read as more than one date; set "dates" to "day_first", "month_first" or "year_first")", fix);
  }
}

}  // namespace

bool holds_dates(const tables::Column& column) { return !readings_of(column, DateOrder::unknown, {}).empty(); }

std::optional<DateStyle> take_dates(tables::Sheet& sheet, const std::string& name, DateOrder asked,
                                    bool others_are_blank) {
  const tables::Column& column = sheet.column(name);
  const std::vector<Dates> readings = readings_of(column, asked, {});
  if (readings.empty()) return std::nullopt;
  const Dates& dates = readings[0];
  refuse_doubt(sheet, column, readings, others_are_blank,
               dates.misses > 0 && !others_are_blank
                   ? R"(, or list the column in "numeric" (where such cells count as blank), "categorical" or "ignore")"
                   : R"(, or list the column in "categorical" or "ignore")");
  const auto blank = std::ranges::find_if(dates.days, [](double days) { return std::isnan(days); });
  sluice::info("taking the dates or times in \"", name, "\" as numbers", dates.use_order ? "," : "", words_for(dates),
               blank == dates.days.end()
                   ? ""
                   : sluice::text(", and cells such as \"", column.words[blank - dates.days.begin()], "\" as blank"));
  sheet.make_numbers(name, dates.days);
  return DateStyle{dates.use_order ? dates.style.order : DateOrder::unknown, dates.style.first_year};
}

void require_dates(tables::Sheet& sheet, const std::string& name, DateStyle style, bool others_are_blank) {
  const tables::Column& column = sheet.column(name);
  std::vector<Dates> readings = readings_of(column, style.order, style.first_year);
  if (readings.empty()) readings.emplace_back(column, style, true, true);
  refuse_doubt(sheet, column, readings, others_are_blank, ", since the column held dates in training");
  sheet.make_numbers(name, readings[0].days);
}

}  // namespace csv
