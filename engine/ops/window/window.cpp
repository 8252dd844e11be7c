#include "ops/window/window.h"

#include <algorithm>

#include "core/limits.h"

namespace onnxrun {
namespace {

using kernels::WindowAxis;
using kernels::WindowGeometry;

// With every size and extent within the limits, kernels can add a few of them without checking.
void require_between(std::string_view name, const Ints& values, int64_t least) {
  for (const int64_t value : values) {
    require(value >= least, "{} is {}, but each value must be at least {}", name, values, least);
    require(value <= limits::kElements, "{} is {}, which is too large", name, values);
  }
}

// An empty list counts as left out, as some exporters mean it.
Ints read_list(OpContext& op, std::string_view name, size_t count, int64_t least) {
  Ints values = op.attribute(name, Ints{});
  if (values.empty()) values.assign(count, least);
  require(values.size() == count, "{} is {}, but must have {} values", name, values, count);
  require_between(name, values, least);
  return values;
}

int64_t count_windows(const WindowAxis& axis, bool ceil_mode) {
  const int64_t room = axis.image + axis.pad_begin + axis.pad_end - axis.extent();
  const int64_t reach = ceil_mode ? room + axis.stride - 1 : room;
  if (reach < 0) return 0;
  const int64_t last = reach / axis.stride;
  // ceil_mode drops a last window that would start beyond the image.
  return ceil_mode && axis.start(last) >= axis.image ? last : last + 1;
}

}  // namespace

Window::Window(OpContext& op) : Window(op, op.attribute<Ints>("kernel_shape")) {}

Window::Window(OpContext& op, Shape kernel) {
  const size_t rank = kernel.size();
  require(rank > 0, "the kernel must have at least one dimension");
  require_between("the kernel's shape", kernel, 1);
  const Ints declared = op.attribute("kernel_shape", Ints{});
  require(declared.empty() || declared == kernel, "kernel_shape is {}, but the weights' kernel is {}",
          declared, kernel);
  const Ints strides = read_list(op, "strides", rank, 1);
  const Ints dilations = read_list(op, "dilations", rank, 1);
  Ints pads = read_list(op, "pads", 2 * rank, 0);
  ceil_mode_ = op.flag("ceil_mode");
  if (!op.attribute("auto_pad", std::string()).empty()) {
    auto_pad_ = static_cast<AutoPad>(op.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
  }
  // Beside SAME, some exporters write the pads that it gives for their sample.
  if (pads_to_same()) std::ranges::fill(pads, 0);
  require(auto_pad_ != AutoPad::Valid || std::ranges::max(pads) == 0,
          "pads is {} although auto_pad is VALID; only one of the two may be used", pads);

  for (size_t i = 0; i < rank; ++i) {
    require(checked_mul(kernel[i] - 1, dilations[i]) < limits::kElements,
            "a kernel of {} with dilations of {} is too large", kernel, dilations);
    axes_.push_back({.kernel = kernel[i],
                     .stride = strides[i],
                     .dilation = dilations[i],
                     .pad_begin = pads[i],
                     .pad_end = pads[rank + i]});
  }
}

int64_t Window::leading_share(int64_t padding) const {
  return auto_pad_ == AutoPad::SameUpper ? padding / 2 : padding - padding / 2;
}

void Window::require_rank(const Shape& spatial) const {
  require(spatial.size() == axes_.size(), "the kernel has {} dimensions, but the image, {}, has {}",
          axes_.size(), spatial, spatial.size());
  require_between("the image's shape", spatial, 0);
}

WindowGeometry Window::over(const Shape& image) const {
  require_rank(image);
  WindowGeometry geometry{axes_};
  for (size_t i = 0; i < image.size(); ++i) {
    WindowAxis& axis = geometry.axes[i];
    axis.image = image[i];
    if (pads_to_same()) {
      axis.windows = ceil_div(axis.image, axis.stride);
      const int64_t padding = std::max<int64_t>(axis.overhang(), 0);
      axis.pad_begin = leading_share(padding);
      axis.pad_end = padding - axis.pad_begin;
    } else {
      axis.windows = count_windows(axis, ceil_mode_ && auto_pad_ == AutoPad::NotSet);
    }
    require(axis.windows > 0 || axis.image == 0,
            "the image, {}, is too small: along axis {} it has {} elements with its padding, and a window "
            "spans {}",
            image, i, axis.image + axis.pad_begin + axis.pad_end, axis.extent());
  }
  return geometry;
}

WindowGeometry Window::transposed(const Shape& windows, const Ints& output_padding,
                                  const Shape& output_shape) const {
  require_rank(windows);
  for (const auto& [name, list] :
       {std::pair{"output_padding", &output_padding}, {"output_shape", &output_shape}}) {
    require(list->empty() || list->size() == axes_.size(), "{} is {}, but must have {} values", name, *list,
            axes_.size());
    require_between(name, *list, 0);
  }

  WindowGeometry geometry{axes_};
  for (size_t i = 0; i < windows.size(); ++i) {
    WindowAxis& axis = geometry.axes[i];
    axis.windows = windows[i];
    require(checked_mul(axis.windows, axis.stride) <= limits::kElements, "a stride of {} is too large",
            axis.stride);
    const int64_t covered = (axis.windows - 1) * axis.stride + axis.extent();
    const int64_t unpadded = covered + (output_padding.empty() ? 0 : output_padding[i]);
    if (!output_shape.empty() || pads_to_same()) {
      axis.image = output_shape.empty() ? axis.windows * axis.stride : output_shape[i];
      axis.pad_begin = leading_share(std::max<int64_t>(unpadded - axis.image, 0));
    } else {
      axis.image = unpadded - axis.pad_begin - axis.pad_end;
      require(axis.image >= 0, "along axis {} the pads take {} elements from an output that has only {}", i,
              axis.pad_begin + axis.pad_end, unpadded);
    }
    axis.pad_end = covered - axis.pad_begin - axis.image;
  }
  return geometry;
}

void Window::pad(std::span<const int64_t> before, std::span<const int64_t> after) {
  auto_pad_ = AutoPad::NotSet;
  for (size_t i = 0; i < axes_.size(); ++i) {
    axes_[i].pad_begin += before[i];
    axes_[i].pad_end += after[i];
  }
}

Window Window::with_pads(std::span<const int64_t> before, std::span<const int64_t> after) const {
  Window window = *this;
  for (WindowAxis& axis : window.axes_) axis.pad_begin = axis.pad_end = 0;
  window.pad(before, after);
  return window;
}

bool Window::is_plain_halving() const {
  return axes_ == std::vector(2, WindowAxis{.kernel = 2, .stride = 2});
}

Divider Window::divider(const WindowGeometry& geometry, std::function<Parameters(Window)> with_window,
                        std::vector<size_t> like_output, int64_t windows_per_row) const {
  Window padded = *this;
  padded.ceil_mode_ = ceil_mode_ && auto_pad_ == AutoPad::NotSet;
  padded.auto_pad_ = AutoPad::NotSet;
  for (size_t i = 0; i < axes_.size(); ++i) {
    padded.axes_[i].pad_begin = geometry.axes[i].pad_begin;
    padded.axes_[i].pad_end = geometry.axes[i].pad_end;
  }
  return [=, ceil_mode = ceil_mode_, with_window = std::move(with_window),
          like_output = std::move(like_output)](int64_t axis, Range rows) -> std::optional<Band> {
    if (axis > 1) return std::nullopt;
    Band band;
    Range image_rows = rows;
    if (axis == 1) {
      const WindowAxis& vertical = geometry.axes[0];
      const int64_t first = vertical.start(rows.begin * windows_per_row);
      const int64_t end = vertical.start(rows.end * windows_per_row - 1) + vertical.extent();
      image_rows = {std::max<int64_t>(first, 0), std::min(end, vertical.image)};
      if (image_rows.size() <= 0) return std::nullopt;
      // A last window that starts beyond the image would be dropped from the band.
      if (ceil_mode && end - vertical.extent() >= vertical.image) return std::nullopt;

      Window own = padded;
      own.axes_[0].pad_begin = image_rows.begin - first;
      own.axes_[0].pad_end = std::min(end - image_rows.end, vertical.pad_end);
      band.parameters = with_window(std::move(own));
    }
    band.inputs.push_back({0, axis, image_rows});
    for (const size_t input : like_output) band.inputs.push_back({input, axis, rows});
    return band;
  };
}

Ints channels_last(int64_t rank) {
  Ints layout = iota(rank);
  std::rotate(layout.begin() + 1, layout.end() - 1, layout.end());
  return layout;
}

const Window& pool_window(OpContext& op) {
  return op.parameters<Window>([&] { return Window(op); });
}

Shape spatial_shape(const Shape& shape, bool channels_last) {
  require(shape.size() >= 3,
          "the input must have a batch, channels and at least one more dimension, but is {}", shape);
  return channels_last ? Shape(shape.begin() + 1, shape.end() - 1) : Shape(shape.begin() + 2, shape.end());
}

Shape image_shape(int64_t batch, int64_t channels, const Shape& spatial, bool channels_last) {
  Shape shape = spatial;
  shape.insert(channels_last ? shape.end() : shape.begin(), channels);
  shape.insert(shape.begin(), batch);
  return shape;
}

}  // namespace onnxrun
