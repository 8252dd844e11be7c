#include "arguments/input_flags.h"

#include <algorithm>

#include "toolkit/feed/random_inputs.h"
#include "toolkit/formats/sound.h"

namespace onnxrun::cli {
namespace {

constexpr int64_t kLongestChunk = int64_t{1} << 32;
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

FlagGroup InputFlags::flags() {
  const auto set_dimension = [this](const std::string& text) {
    const auto [name, size] = parse_assignment(text, "NAME=SIZE");
    feed.dimensions[name] = parse_integer(size, 0);
  };
  return {
      "Inputs",
      {{"-i,--input", "[NAME=]FILE",
        "Repeatable. An array, picture, sound, table or video; - for stdin; or 1.5, [1,2]", store(arguments)},
       {"--layout", "nchw|nhwc", "Where the arrays have their channels, if the model has them elsewhere",
        choose(feed.layout, {"nchw", "nhwc"})},
       {"--random", "", "Make up the inputs that are not given", turn_on(feed.random)},
       {"--seed", "N", "Of the made-up inputs (default 0)", store(feed.seed, 0)},
       {"--dim", "NAME=SIZE", "Repeatable. A free dimension, by its name or as INPUT:AXIS", set_dimension}}};
}

FlagGroup InputFlags::picture_flags() {
  const auto set_resize = [this](const std::string& text) {
    feed.framing.resize = parse_picture_size(text);
    feed.framing.shorter_side = text.find('x') == std::string::npos ? feed.framing.resize->width : 0;
  };
  const auto set_scale = [this](const std::string& text) {
    feed.levels.scale = parse_number(text);
    if (*feed.levels.scale <= 0) fail(Fault::Usage, "{} is not above zero", text);
  };
  const auto set_deviation = [this](const std::string& text) {
    feed.levels.deviation = parse_numbers(text);
    if (std::ranges::count(feed.levels.deviation, 0.0) != 0) fail(Fault::Usage, "cannot divide by zero");
  };
  return {"Reading pictures",
          {{"--resize", "N|WxH", "The shorter side, or width and height", set_resize},
           {"--filter", "bilinear|bicubic", "For resizing (default bilinear)",
            choose(feed.framing.filter, {"bilinear", "bicubic"})},
           {"--crop", "N|WxH", "Keep the centre, after resizing",
            [this](const std::string& text) { feed.framing.crop = parse_picture_size(text); }},
           {"--letterbox", "N|WxH", "Or fit the picture in, centred on grey, as YOLO expects",
            [this](const std::string& text) { feed.framing.letterbox = parse_picture_size(text); }},
           {"--scale", "X", "The value of white (default 1, or 255 for integers)", set_scale},
           {"--mean", "X[,Y,Z]", "Subtract this next",
            [this](const std::string& text) { feed.levels.mean = parse_numbers(text); }},
           {"--std", "X[,Y,Z]", "Then divide by this", set_deviation},
           {"--bgr", "", "Blue first; --mean and --std are in that order too", turn_on(feed.levels.bgr)}}};
}

FlagGroup InputFlags::sound_and_table_flags() {
  return {"Reading sound and tables",
          {{"--rate", "HZ", "Resample sound to this", store(feed.rate, 1, kHighestRate)},
           {"--columns", "A,B,...", "Those that go to the input, by name or by number from 1",
            [this](const std::string& text) { feed.table.columns = split(text, ','); }},
           {"--header", "no|yes", "Whether a table has one, where that is in doubt",
            choose(feed.table.header, {"no", "yes"})},
           {"--decimal", "point|comma", "A table's decimal mark, where that is in doubt",
            choose(feed.table.decimal, {"point", "comma"})}}};
}

FlagGroup InputFlags::stream_flags() {
  const auto set_carry = [this](const std::string& text) {
    auto [output, input] = parse_assignment(text, "OUTPUT=INPUT");
    if (!feed.carried.emplace(input, output).second) fail(Fault::Usage, "input \"{}\" is given twice", input);
  };
  return {"Streams",
          {{"--chunk", "N", "Cut sound into items of N samples, and tables of N rows",
            store(feed.chunk, 1, kLongestChunk)},
           {"--context", "N", "Start each chunk of sound with the N samples before it",
            store(feed.context, 0, kLongestChunk)},
           {"--carry", "OUTPUT=INPUT", "Repeatable. Feed it to the next item, from zeros or an --input",
            set_carry}}};
}

void InputFlags::check(const ModelFile& model) const {
  if (feed.framing.letterbox && (feed.framing.resize || feed.framing.crop))
    fail(Fault::Usage, "--letterbox goes with neither --resize nor --crop");
  if (feed.context != 0 && feed.chunk == 0) fail(Fault::Usage, "--context needs --chunk");
  with_context([] { return "--dim"; },
               [&] {
                 for (const auto& [name, size] : feed.dimensions) check_dimension_name(model.info(), name);
               });
  with_context([] { return "--carry"; },
               [&] {
                 for (const auto& [input, output] : feed.carried) {
                   check_value_name(model, output);
                   input_named(model.info(), input);
                 }
               });
}

}  // namespace onnxrun::cli
