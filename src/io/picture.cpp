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

/// The same from a table, whose steps are finer than a colour's.
colour nearest_colour(double fraction) {
  constexpr int steps = 2048;
  static const std::vector<colour> table = [] {
    std::vector<colour> all;
    for (int i = 0; i <= steps; ++i) all.push_back(colour_of(1.0 * i / steps));
    return all;
  }();
  if (std::isnan(fraction)) return colour_of(fraction);
  return table[static_cast<int>(std::clamp(fraction, 0.0, 1.0) * (2 * steps) + 1) / 2];
}

/// Steps of the golden angle round the hues keep nearby numbers apart.
colour label_colour(double label) {
  if (std::isnan(label)) return colour_of(label);
  colour found{};
  for (int i = 0; i < 3; ++i)
    found[i] = static_cast<std::uint8_t>(165 + 90 * std::cos(2.39996 * label + 2.0944 * i));
  return found;
}

constexpr colour ink = {40, 40, 40};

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
    constexpr std::string_view letters = "0123456789+-.=etzyx";
    constexpr int shapes[] = {075557, 026227, 071747, 071317, 055711, 074717, 074757,
                              071122, 075757, 075717, 002720, 000700, 000002, 007070,
                              025743, 027223, 007247, 055316, 000525};
    for (const char letter : text) {
      const std::size_t found = letters.find(letter);
      for (int i = 0; i < 15 && found != std::string_view::npos; ++i) {
        if ((shapes[found] >> (14 - i) & 1) != 0)
          fill(left + i % 3 * dot, top + i / 3 * dot, dot, dot, ink);
      }
      left += letter_width;
    }
  }

  [[nodiscard]] colour* row(int y) { return &pixels_[static_cast<std::size_t>(y) * width_]; }

  /// Enlarged cells repeat from row to row. So the differences from the row above are mostly runs
  /// of 0, which are quick to compress.
  std::string as_png(const path& file) {
    std::string bytes;
    png_structp writer = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
    png_infop header = png_create_info_struct(writer);
    const bool is_written = header != nullptr && write_png(writer, header, bytes);
    png_destroy_write_struct(&writer, &header);
    if (!is_written) throw file_error(file, "cannot make the picture");
    return bytes;
  }

 private:
  bool write_png(png_structp writer, png_infop header, std::string& bytes) {
    if (setjmp(png_jmpbuf(writer)) != 0) return false;  // libpng reports errors so.
    const auto append = [](png_structp own, png_bytep data, std::size_t size) {
      static_cast<std::string*>(png_get_io_ptr(own))->append(data, data + size);
    };
    png_set_write_fn(writer, &bytes, append, [](png_structp) {});
    png_set_IHDR(writer, header, width_, height_, 8, PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_sRGB(writer, header, PNG_sRGB_INTENT_PERCEPTUAL);
    png_set_compression_level(writer, 1);
    png_set_filter(writer, 0, PNG_FILTER_UP);
    png_write_info(writer, header);
    for (int y = 0; y < height_; ++y) png_write_row(writer, row(y)->data());
    png_write_end(writer, nullptr);
    return true;
  }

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

std::vector<index_t> cells_of_pixels(index_t pixels, index_t cells) {
  std::vector<index_t> found(pixels);
  for (index_t i = 0; i < pixels; ++i) found[i] = (2 * i + 1) * cells / (2 * pixels);
  return found;
}

template <class T>
file_draft draft_picture(const path& file, view<const T> plane, const shape& pixels,
                         const picture_options& options) {
  constexpr int margin = 16;
  constexpr int top = 2 * margin + canvas::letter_height;
  constexpr int bar_width = 20;
  constexpr int ticks = 4;
  const auto height = static_cast<int>(pixels[0]), width = static_cast<int>(pixels[1]);
  const int bar_left = 2 * margin + width;
  const int bar_height = std::max(height, 160);
  const int labels_left = bar_left + bar_width + margin / 2;
  const int title_width =
      2 * margin + static_cast<int>(options.title.size()) * canvas::letter_width;
  canvas page(std::max(options.has_labels ? bar_left : labels_left + 10 * canvas::letter_width,
                       title_width),
              top + bar_height + margin);

  page.write(margin, margin, options.title);
  const std::vector<index_t> rows = cells_of_pixels(height, plane.extent(0)),
                             columns = cells_of_pixels(width, plane.extent(1));
  const double range = options.most - options.least;
  for (int y = 0; y < height; ++y) {
    colour* const line = page.row(top + y) + margin;
    const index_t row = rows[height - 1 - y];
    if (y > 0 && row == rows[height - y]) {
      std::copy_n(page.row(top + y - 1) + margin, width, line);
      continue;
    }
    for (int x = 0; x < width; ++x) {
      const double value = plane(row, columns[x]);
      line[x] = x > 0 && columns[x] == columns[x - 1] ? line[x - 1]
                : options.has_labels                  ? label_colour(value)
                                     : nearest_colour((value - options.least) / range);
    }
  }
  if (options.has_labels) return {file, page.as_png(file)};
  for (int y = 0; y < bar_height; ++y)
    page.fill(bar_left, top + y, bar_width, 1, colour_of(1 - y / (bar_height - 1.0)));
  for (int tick = 0; tick <= ticks; ++tick) {
    const int y = top + (bar_height - 1) * (ticks - tick) / ticks;
    page.fill(bar_left + bar_width, y, margin / 4, 1, ink);
    page.write(labels_left, y - canvas::letter_height / 2,
               fmt::format("{:.4g}", std::lerp(options.least, options.most, 1.0 * tick / ticks)));
  }
  return {file, page.as_png(file)};
}

file_draft draft_chart(const path& file, const std::vector<curve>& curves,
                       const chart_options& options) {
  constexpr int left = 11 * canvas::letter_width, top = 48, width = 768, height = 400, ticks = 4;
  constexpr std::array<colour, 3> paints = {{{24, 56, 120}, {228, 132, 88}, {96, 156, 204}}};
  constexpr colour mark_paint = {140, 24, 36}, grid_paint = {225, 225, 225};
  canvas page(left + width + 6 * canvas::letter_width, top + height + 48);
  double most = 0;
  for (const curve& each : curves) most = std::max(most, std::ranges::max(each.values));
  if (most == 0) most = 1;
  const auto write_centred = [&](int x, int y, const std::string& text) {
    page.write(x - static_cast<int>(text.size()) * canvas::letter_width / 2, y, text);
  };
  for (int tick = 0; tick <= ticks; ++tick) {
    const int x = left + width * tick / ticks, y = top + height * (ticks - tick) / ticks;
    page.fill(x, top, 1, height, tick == 0 ? ink : grid_paint);
    page.fill(left, y, width, 1, tick == 0 ? ink : grid_paint);
    page.write(8, y - canvas::letter_height / 2, fmt::format("{:>9.3g}", most * tick / ticks));
    write_centred(
        x, top + height + 16,
        fmt::format("{:.4g}", std::lerp(options.left, options.right, 1.0 * tick / ticks)));
  }
  for (std::size_t i = 0; i < curves.size(); ++i) {
    const std::vector<double>& values = curves[i].values;
    const index_t count = std::ssize(values);
    // A column of pixels spans all its values, and joins the one before.
    for (index_t x = 0; x < width; ++x) {
      const index_t first = std::max<index_t>(x * count - 1, 0) / width,
                    end = ((x + 1) * count - 1) / width + 1;
      const auto [low, high] = std::ranges::minmax(std::span(values).subspan(first, end - first));
      const auto upper = static_cast<int>(height * (1 - high / most)),
                 lower = static_cast<int>(height * (1 - low / most));
      page.fill(left + static_cast<int>(x), top + upper - 1, 2, lower - upper + 2, paints.at(i));
    }
    const int key = left + 80 * static_cast<int>(i);
    if (!curves[i].name.empty()) page.fill(key, 22, 24, 4, paints.at(i));
    page.write(key + 32, 16, curves[i].name);
  }
  for (const double mark : options.marks) {
    if (!(mark >= options.left && mark <= options.right)) continue;
    const int x =
        left + static_cast<int>(width * (mark - options.left) / (options.right - options.left));
    page.fill(x, top - 8, 2, height + 8, mark_paint);
    write_centred(x, 16, fmt::format("{:.4g}", mark));
  }
  return {file, page.as_png(file)};
}

template file_draft draft_picture(const path&, view<const float>, const shape&,
                                  const picture_options&);
template file_draft draft_picture(const path&, view<const double>, const shape&,
                                  const picture_options&);

}  // namespace gridwright::io
