// A dataset with two named inputs of varying length. Each line of its file is a class, a tab and a text, whose bytes
// are the tokens.
#include <fstream>
#include <sluice/sluice.hpp>

using namespace sluice;

struct TextLines : Dataset {
  explicit TextLines(const Context& context) {
    // The host pads each batch to its longest sample. No byte is 256.
    inputs = {{.name = "tokens", .varies = true, .padding = 256}, {.name = "mask", .varies = true, .padding = 0}};

    const std::string path = context.string("path");
    std::ifstream file(path);
    if (!file) throw BadInput(path, ": cannot be opened; check the path");
    for (std::string line; std::getline(file, line); ++count) {
      const size_t tab = line.find('\t');
      if (tab == std::string::npos) throw BadInput(path, ": line ", count + 1, " needs a tab after its class");
      const std::string name = line.substr(0, tab);
      if (std::ranges::count(classes, name) == 0) classes.push_back(name);
      labels.push_back(std::ranges::find(classes, name) - classes.begin());
      texts.push_back(line.substr(tab + 1));
    }
  }

  void read(sluice_sample& sample) const {
    const std::string& bytes = texts[sample.index];
    const int64_t length = std::ssize(bytes);
    auto* tokens = allocate<int64_t>(sample, input_of(sample, 0), {length});
    for (const unsigned char byte : bytes) *tokens++ = byte;
    std::fill_n(allocate<float>(sample, input_of(sample, 1), {length}), length, 1.0F);
    sample.target = make_array(&labels[sample.index], {});
  }

  Fields show(int64_t index) const { return {{"text", texts[index]}}; }

  Identity identify(int64_t index) const {
    return {.target = std::as_bytes(std::span(classes[labels[index]])),
            .input = std::as_bytes(std::span(texts[index]))};
  }

  std::vector<std::string> texts;
};

SLUICE_PLUGIN(TextLines, .name = "text_lines", .help = "Texts as bytes, with a mask",
              .options = {{"path", SLUICE_VALUE_PATH, nullptr, "A file with a class, a tab and a text on each line"}})
