#include "io/picture.hpp"

#include <fmt/format.h>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace gridwright::io {
namespace {

using colour = std::array<std::uint8_t, 3>;

/// Blue through off-white to red, which also reads without red-green vision.
colour colour_of(double fraction) {
  constexpr colour stops[] = {
      {24, 56, 120}, {96, 156, 204}, {244, 240, 232}, {228, 132, 88}, {140, 24, 36}};
  if (std::isnan(fraction)) return {0, 0, 0};
  const double place = std::clamp(fraction, 0.0, 1.0) * 4;
  const int below = std::min(static_cast<int>(place), 3);
  colour mixed{};
  for (int i = 0; i < 3; ++i) {
    mixed[i] = static_cast<std::uint8_t>(
        std::lround(std::lerp(stops[below][i], stops[below + 1][i], place - below)));
  }
  return mixed;
}

class canvas {
 public:
  static constexpr int dot = 3;
  static constexpr int letter_width = 4 * dot;
  static constexpr int letter_height = 5 * dot;

  canvas(int width, int height)
      : width_(width),
        height_(height),
        pixels_(static_cast<std::size_t>(width) * height, {255, 255, 255}) {}

  void fill(int left, int top, int width, int height, colour paint) {
    for (int y = top; y < std::min(top + height, height_); ++y) {
      for (int x = left; x < std::min(left + width, width_); ++x) pixels_[y * width_ + x] = paint;
    }
  }

  void write(int left, int top, std::string_view text) {
    // Five rows of three dots, as five octal digits.
    constexpr std::string_view letters = "0123456789+-.=etz";
    constexpr int shapes[] = {075557, 026227, 071747, 071317, 055711, 074717,
                              074757, 071122, 075757, 075717, 002720, 000700,
                              000002, 007070, 025743, 027223, 007247};
    for (const char letter : text) {
      const std::size_t found = letters.find(letter);
      for (int i = 0; i < 15 && found != std::string_view::npos; ++i) {
        if ((shapes[found] >> (14 - i) & 1) != 0)
          fill(left + i % 3 * dot, top + i / 3 * dot, dot, dot, {40, 40, 40});
      }
      left += letter_width;
    }
  }

  void save(const path& file) const {
    png_image image{};
    image.version = PNG_IMAGE_VERSION;
    image.width = width_;
    image.height = height_;
    image.format = PNG_FORMAT_RGB;
    image.flags = PNG_IMAGE_FLAG_FAST;
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    std::string bytes(size, '\0');
    if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels_.data(), 0, nullptr) ==
        0) {
      throw file_error(file, image.message);
    }
    replace_file(file, std::string_view(bytes).substr(0, size));
  }

 private:
  int width_;
  int height_;
  std::vector<colour> pixels_;
};

}  // namespace

shape picture_shape(const shape& plane, double aspect) {
  const double side = std::clamp(static_cast<double>(std::max(plane[0], plane[1])), 600.0, 1024.0);
  return {static_cast<int>(std::clamp(side * aspect, 24.0, side)),
          static_cast<int>(std::clamp(side / aspect, 24.0, side))};
}

template <class T>
void write_picture(const path& file, view<const T> plane, const picture_options& options) {
  constexpr int margin = 16;
  constexpr int top = 2 * margin + canvas::letter_height;
  constexpr int bar_width = 20;
  constexpr int ticks = 4;
  const shape pixels = picture_shape(plane.shape(), options.aspect);
  const auto height = static_cast<int>(pixels[0]), width = static_cast<int>(pixels[1]);
  const int bar_left = 2 * margin + width;
  const int bar_height = std::max(height, 160);
  const int labels_left = bar_left + bar_width + margin / 2;
  const int title_width =
      2 * margin + static_cast<int>(options.title.size()) * canvas::letter_width;
  canvas page(std::max(labels_left + 10 * canvas::letter_width, title_width),
              top + bar_height + margin);

  page.write(margin, margin, options.title);
  for (int y = 0; y < height; ++y) {
    const index_t row = cell_of_pixel(height - 1 - y, height, plane.extent(0));
    for (int x = 0; x < width; ++x) {
      const double value = plane(row, cell_of_pixel(x, width, plane.extent(1)));
      page.fill(margin + x, top + y, 1, 1,
                colour_of((value - options.least) / (options.most - options.least)));
    }
  }
  for (int y = 0; y < bar_height; ++y)
    page.fill(bar_left, top + y, bar_width, 1, colour_of(1 - y / (bar_height - 1.0)));
  for (int tick = 0; tick <= ticks; ++tick) {
    const int y = top + (bar_height - 1) * (ticks - tick) / ticks;
    page.fill(bar_left + bar_width, y, margin / 4, 1, {40, 40, 40});
    page.write(labels_left, y - canvas::letter_height / 2,
               fmt::format("{:.4g}", std::lerp(options.least, options.most, 1.0 * tick / ticks)));
  }
  page.save(file);
}

template void write_picture(const path&, view<const float>, const picture_options&);
template void write_picture(const path&, view<const double>, const picture_options&);

}  // namespace gridwright::io
