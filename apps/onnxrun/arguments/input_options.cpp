#include "arguments/input_options.h"

#include <algorithm>

#include "toolkit/formats/text.h"

namespace onnxrun::cli {
namespace {

constexpr int64_t kLongestSide = 1 << 20;

// "640x480", or "224" for a square.
Size parse_picture_size(const std::string& text) {
  const Strings sides = split(text, 'x');
  if (sides.size() > 2) fail(Fault::Usage, "\"{}\" is not a size such as 224 or 640x480", text);
  return {parse_integer(sides.front(), 1, kLongestSide), parse_integer(sides.back(), 1, kLongestSide)};
}

std::vector<double> parse_numbers(const std::string& text) {
  std::vector<double> numbers;
  for (const std::string& part : split(text, ','))
    numbers.push_back(parse_number(std::string(trimmed(part))));
  return numbers;
}

}  // namespace

FlagGroup InputOptions::flags(const std::string& value, const std::string& help) {
  const auto set_dimensions = [this](const std::string& text) {
    const size_t equals = text.rfind('=');
    if (equals == std::string::npos) fail(Fault::Usage, "\"{}\" is not NAME=SIZE", text);
    dimensions.emplace_back(text.substr(0, equals), parse_integer(text.substr(equals + 1), 0));
  };
  return {
      "Inputs",
      {{"-i,--input", value, help, store(arguments)},
       {"--layout", "nchw|nhwc", "Where the arrays have their channels, if the model has them elsewhere",
        [this](const std::string& text) { choose(layout.emplace(), {"nchw", "nhwc"})(text); }},
       {"--random", "", "Make up the inputs that are not given", turn_on(random)},
       {"--seed", "N", "Of the made-up inputs (default 0)", store(seed, 0)},
       {"--dim", "NAME=SIZE", "Repeatable. A free dimension, by its name or as INPUT:AXIS", set_dimensions}}};
}

FlagGroup InputOptions::picture_flags() {
  const auto set_resize = [this](const std::string& text) {
    framing.resize = parse_picture_size(text);
    framing.shorter_side = text.find('x') == std::string::npos ? framing.resize->width : 0;
  };
  const auto set_scale = [this](const std::string& text) {
    levels.scale = parse_number(text);
    if (*levels.scale <= 0) fail(Fault::Usage, "{} is not above zero", text);
  };
  const auto set_deviation = [this](const std::string& text) {
    levels.deviation = parse_numbers(text);
    if (std::ranges::count(levels.deviation, 0.0) != 0) fail(Fault::Usage, "cannot divide by zero");
  };
  return {"Pictures",
          {{"--resize", "N|WxH", "The shorter side, or width and height", set_resize},
           {"--filter", "bilinear|bicubic", "For resizing (default bilinear)",
            choose(framing.filter, {"bilinear", "bicubic"})},
           {"--crop", "N|WxH", "Keep the centre, after resizing",
            [this](const std::string& text) { framing.crop = parse_picture_size(text); }},
           {"--scale", "X", "The value of white (default 1, or 255 for integers)", set_scale},
           {"--mean", "X[,Y,Z]", "Subtract this next",
            [this](const std::string& text) { levels.mean = parse_numbers(text); }},
           {"--std", "X[,Y,Z]", "Then divide by this", set_deviation},
           {"--bgr", "", "Blue first; --mean and --std are in that order too", turn_on(levels.bgr)}}};
}

}  // namespace onnxrun::cli
