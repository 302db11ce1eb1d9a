#include "common/images/decode.h"

#include <vips/vips.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "common/errors/wording.h"

namespace likeness {
namespace {

using std::string_view_literals::operator""sv;

constexpr int64_t kMostPixels = 250'000'000;
constexpr int kStripRows = 16;

struct Format {
  std::string_view signature;
  const char* name;
  const char* loader;
  const char* loader_class;
  // To libjpeg, damaged data is only worth a warning. libtiff warns of every private tag.
  VipsFailOn fail_on = VIPS_FAIL_ON_ERROR;
};

constexpr Format kFormats[] = {
    {"\xff\xd8\xff", "JPEG", "jpegload_buffer", "VipsForeignLoadJpegBuffer", VIPS_FAIL_ON_WARNING},
    {"\x89PNG", "PNG", "pngload_buffer", "VipsForeignLoadPngBuffer"},
    {"RIFF", "WebP", "webpload_buffer", "VipsForeignLoadWebpBuffer"},
    {"II", "TIFF", "tiffload_buffer", "VipsForeignLoadTiffBuffer"},
    {"MM\0"sv, "TIFF", "tiffload_buffer", "VipsForeignLoadTiffBuffer"},
    {"GIF8", "GIF", "gifload_buffer", "VipsForeignLoadNsgifBuffer", VIPS_FAIL_ON_WARNING},
    {"BM", "BMP", "magickload_buffer", "VipsForeignLoadMagick7Buffer"},
};

// Quirks in the headers that some cameras write, which leave the pixels whole. Stray bytes are
// harmless only before a marker that precedes the pixels: after pixels, they betray damage.
constexpr std::string_view kHarmlessWarnings[] = {"Invalid SOS parameters", "unknown JFIF revision",
                                                  "before marker 0xdb",     "before marker 0xc0",
                                                  "before marker 0xc2",     "before marker 0xe"};

// By EXIF orientation, from 1.
constexpr Orientation kOrientations[] = {
    {false, false, false}, {true, false, false}, {true, true, false}, {false, true, false},
    {false, false, true},  {false, true, true},  {true, true, true},  {true, false, true}};

template <typename T>
using Owned = std::unique_ptr<T, void (*)(void*)>;

bool IsHarmless(std::string_view warning) {
  return std::ranges::any_of(kHarmlessWarnings,
                             [&](auto harmless) { return warning.find(harmless) != warning.npos; });
}

// Damage to JPEG data within a TIFF shows only as one of that format's many warnings.
thread_local bool jpeg_damage_seen = false;

void OnWarning(const char*, GLogLevelFlags, const char* text, void*) {
  const std::string_view warning = text;
  jpeg_damage_seen |=
      (warning.starts_with("Corrupt JPEG") || warning.starts_with("Premature end")) &&
      !IsHarmless(warning);
}

bool StartVips() {
  if (VIPS_INIT("likeness") != 0) return false;
  vips_concurrency_set(1);
  vips_cache_set_max(0);
  vips_operation_block_set("VipsForeignLoad", true);
  for (const Format& format : kFormats) vips_operation_block_set(format.loader_class, false);
  g_log_set_handler("VIPS", G_LOG_LEVEL_WARNING, OnWarning, nullptr);
  return true;
}

// Once for the process: a second start would block the loaders under another thread.
bool VipsIsStarted() {
  static const bool started = StartVips();
  return started;
}

std::shared_mutex error_buffer;

// libvips failed, and has the reason in its error buffer.
absl::Status VipsFailure() { return absl::DataLossError(""); }

// Opens the file and calls `use` on it. libvips has one error buffer for all threads, so a failure
// is repeated with no other thread at work, to learn its own reason.
template <typename T>
absl::StatusOr<T> WithImage(std::string_view file,
                            absl::FunctionRef<absl::StatusOr<T>(VipsImage*)> use) {
  if (!VipsIsStarted()) return absl::InternalError("libvips did not start.");
  const Format* format = std::ranges::find_if(
      kFormats, [&](const Format& each) { return file.starts_with(each.signature); });
  if (format == std::end(kFormats)) {
    return BadInput(file.empty() ? "It is empty" : "It is not a JPEG, PNG, WebP, TIFF, GIF or BMP",
                    ". Save the image in one of those formats, such as PNG, or take it out.");
  }
  const auto attempt = [&](VipsFailOn fail_on) -> absl::StatusOr<T> {
    VipsBlob* blob = vips_blob_new(nullptr, file.data(), file.size());
    VipsImage* image = nullptr;
    const int failed = vips_call(format->loader, blob, &image, "access", VIPS_ACCESS_SEQUENTIAL,
                                 "fail_on", fail_on, nullptr);
    vips_area_unref(VIPS_AREA(blob));
    if (failed != 0) return VipsFailure();
    jpeg_damage_seen = false;
    absl::StatusOr<T> result = use(Owned<VipsImage>(image, g_object_unref).get());
    if (jpeg_damage_seen) return VipsFailure();
    return result;
  };
  {
    const std::shared_lock beside_others(error_buffer);
    absl::StatusOr<T> result = attempt(format->fail_on);
    if (result.status() != VipsFailure()) return result;
  }
  const std::lock_guard alone(error_buffer);
  vips_error_clear();
  absl::StatusOr<T> result = attempt(format->fail_on);
  std::string reason = vips_error_buffer();
  if (IsHarmless(reason)) {
    vips_error_clear();
    result = attempt(VIPS_FAIL_ON_ERROR);
    reason = vips_error_buffer();
  }
  if (result.status() != VipsFailure()) return result;
  reason.resize(std::min(reason.find('\n'), reason.size()));
  return BadInput("This ", format->name, " file is truncated or damaged",
                  reason.empty() ? "" : absl::StrCat(" (", Quoted(reason), ")"),
                  ". Replace it with a whole copy or, if it looks right, save it again.");
}

Orientation OrientationOf(VipsImage* image) {
  return kOrientations[std::clamp(vips_image_get_orientation(image), 1, 8) - 1];
}

// The bands before alpha, or 0 if they are not grey, RGB or CMYK.
int ColourBands(VipsImage* image) {
  switch (image->Type) {
    case VIPS_INTERPRETATION_B_W:
    case VIPS_INTERPRETATION_GREY16:
      return 1;
    case VIPS_INTERPRETATION_sRGB:
    case VIPS_INTERPRETATION_RGB:
    case VIPS_INTERPRETATION_RGB16:
      return 3;
    case VIPS_INTERPRETATION_CMYK:
      return 4;
    default:
      return 0;
  }
}

absl::StatusOr<ImageHeader> HeaderOf(VipsImage* image) {
  const Size size{image->Xsize, image->Ysize};
  if (size.area() > kMostPixels) {
    return BadInput("It has ", size.width, " × ", size.height, " pixels, and the limit is ",
                    kMostPixels / 1'000'000, " million. Save a smaller copy.");
  }
  const int colours = ColourBands(image);
  if ((image->BandFmt != VIPS_FORMAT_UCHAR && image->BandFmt != VIPS_FORMAT_USHORT) ||
      colours == 0 || image->Bands < colours || image->Bands > colours + 1) {
    return BadInput("It has ", image->Bands, " channels of ",
                    vips_enum_nick(VIPS_TYPE_BAND_FORMAT, image->BandFmt), " samples (",
                    vips_enum_nick(VIPS_TYPE_INTERPRETATION, image->Type),
                    "). Save it as grey, RGB or CMYK with 8 or 16 unsigned bits a sample.");
  }
  return ImageHeader{OrientationOf(image).Upright(size), vips_image_get_n_pages(image),
                     image->Bands > colours};
}

int DivideBy255(int value) { return (value + 127) / 255; }

template <typename Sample>
void ConvertRow(const Sample* in, int64_t width, int bands, int colours, Rgb background,
                uint8_t* out) {
  const auto high_byte = [&](int band) -> int { return in[band] >> (8 * (sizeof(Sample) - 1)); };
  for (int64_t x = 0; x < width; ++x, in += bands) {
    const int alpha = bands > colours ? high_byte(colours) : 255;
    for (int channel = 0; channel < 3; ++channel) {
      int value = high_byte(colours == 1 ? 0 : channel);
      if (colours == 4) value = DivideBy255((255 - value) * (255 - high_byte(3)));
      *out++ =
          alpha == 255 ? value : DivideBy255(value * alpha + background[channel] * (255 - alpha));
    }
  }
}

absl::StatusOr<Image> PixelsOf(VipsImage* source, Rgb background) {
  RETURN_IF_ERROR(HeaderOf(source).status());
  const int width = source->Xsize;
  const int colours = ColourBands(source);
  Image image({width, source->Ysize}, OrientationOf(source));
  const Owned<VipsRegion> region(vips_region_new(source), g_object_unref);
  if (region == nullptr) return VipsFailure();
  for (int top = 0; top < source->Ysize; top += kStripRows) {
    const VipsRect strip{0, top, width, std::min(kStripRows, source->Ysize - top)};
    if (vips_region_prepare(region.get(), &strip) != 0) return VipsFailure();
    for (int y = top; y < top + strip.height; ++y) {
      const uint8_t* row = VIPS_REGION_ADDR(region.get(), 0, y);
      if (source->BandFmt == VIPS_FORMAT_USHORT) {
        ConvertRow(reinterpret_cast<const uint16_t*>(row), width, source->Bands, colours,
                   background, image.row(y));
      } else if (source->Bands == 3) {
        std::memcpy(image.row(y), row, size_t{3} * width);
      } else {
        ConvertRow(row, width, source->Bands, colours, background, image.row(y));
      }
    }
  }
  return image;
}

// `format` is an extension with any options, as libvips writes them.
absl::StatusOr<std::string> Encode(const Image& image, const char* format) {
  if (!VipsIsStarted()) return absl::InternalError("libvips did not start.");
  const Size size = image.size();
  const Owned<VipsImage> pixels(
      vips_image_new_from_memory(image.row(0), size.area() * 3, size.width, size.height, 3,
                                 VIPS_FORMAT_UCHAR),
      g_object_unref);
  void* bytes = nullptr;
  size_t length = 0;
  if (!pixels || vips_image_write_to_buffer(pixels.get(), format, &bytes, &length, "keep",
                                            VIPS_FOREIGN_KEEP_NONE, nullptr) != 0) {
    return absl::InternalError(absl::StrCat("libvips could not write a ", format, " file."));
  }
  const Owned<void> file(bytes, g_free);
  return std::string(static_cast<const char*>(bytes), length);
}

}  // namespace

absl::StatusOr<ImageHeader> ReadImageHeader(std::string_view file) {
  return WithImage<ImageHeader>(file, HeaderOf);
}

absl::StatusOr<Image> DecodeImage(std::string_view file, Rgb background) {
  return WithImage<Image>(file, [&](VipsImage* image) { return PixelsOf(image, background); });
}

absl::StatusOr<std::string> EncodeJpeg(const Image& image) { return Encode(image, ".jpg[Q=85]"); }
absl::StatusOr<std::string> EncodePng(const Image& image) { return Encode(image, ".png"); }

absl::StatusOr<Rgb> ParseColour(std::string_view text) {
  constexpr std::pair<std::string_view, uint8_t> kGreys[] = {
      {"white", 255}, {"grey", 128}, {"gray", 128}, {"black", 0}};
  for (const auto& [name, level] : kGreys) {
    if (absl::AsciiStrToLower(text) == name) return Rgb{level, level, level};
  }
  Rgb colour;
  std::string bytes;
  if (text.size() != 7 || text[0] != '#' || !absl::HexStringToBytes(text.substr(1), &bytes)) {
    return BadInput(Quoted(text), " is not a colour. Give white, grey, black or #RRGGBB.");
  }
  std::ranges::copy(bytes, colour.begin());
  return colour;
}

}  // namespace likeness
