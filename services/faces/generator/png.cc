// After the PNG specification (third edition). A general encoder's search for repeats takes longer
// than synthesis and finds few in a face, so this one only predicts each byte and codes the errors.
#include "services/faces/generator/png.h"

#include <zlib.h>

#include <vector>

namespace likeness::faces {
namespace {

using std::string_view_literals::operator""sv;

constexpr std::string_view kXmp =
    "<x:xmpmeta xmlns:x=\"adobe:ns:meta/\">"
    "<rdf:RDF xmlns:rdf=\"http://www.w3.org/1999/02/22-rdf-syntax-ns#\">"
    "<rdf:Description rdf:about=\"\" "
    "xmlns:Iptc4xmpExt=\"http://iptc.org/std/Iptc4xmpExt/2008-02-29/\" "
    "Iptc4xmpExt:DigitalSourceType="
    "\"http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia\"/>"
    "</rdf:RDF></x:xmpmeta>";

std::string BigEndian(uint32_t number) {
  std::string bytes;
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(number >> shift);
  return bytes;
}

void AppendChunk(std::string_view type, std::string_view data, std::string& file) {
  file += BigEndian(data.size());
  const size_t start = file.size();
  absl::StrAppend(&file, type, data);
  file += BigEndian(crc32_z(0, reinterpret_cast<const Bytef*>(&file[start]), file.size() - start));
}

// Each byte less the mean of those to its left and above it.
std::vector<uint8_t> Filtered(const Image& image) {
  constexpr uint8_t kAverageFilter = 3;
  const int64_t bytes = 3 * image.size().width;
  const std::vector<uint8_t> zeros(bytes);
  std::vector<uint8_t> rows((bytes + 1) * image.size().height);
  for (int64_t y = 0; y < image.size().height; ++y) {
    const uint8_t* const own = image.row(y);
    const uint8_t* const above = y > 0 ? image.row(y - 1) : zeros.data();
    uint8_t* out = &rows[y * (bytes + 1)];
    *out++ = kAverageFilter;
    for (int64_t i = 0; i < 3; ++i) out[i] = own[i] - above[i] / 2;
    for (int64_t i = 3; i < bytes; ++i) out[i] = own[i] - (own[i - 3] + above[i]) / 2;
  }
  return rows;
}

absl::StatusOr<std::string> Deflated(std::vector<uint8_t> bytes) {
  z_stream stream = {};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS, 8, Z_HUFFMAN_ONLY) != Z_OK) {
    return absl::ResourceExhaustedError("There is no memory to write a PNG file.");
  }
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = bytes.data();
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  const int outcome = deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  if (outcome != Z_STREAM_END) return absl::InternalError("zlib could not pack an image.");
  return packed;
}

}  // namespace

absl::StatusOr<std::string> EncodeSyntheticPng(const Image& image, std::string_view generator) {
  ASSIGN_OR_RETURN(const std::string pixels, Deflated(Filtered(image)));
  std::string file = "\x89PNG\r\n\x1a\n";
  // Eight bits for each of red, green and blue, without interlacing.
  AppendChunk(
      "IHDR",
      absl::StrCat(BigEndian(image.size().width), BigEndian(image.size().height), "\x08\2\0\0\0"sv),
      file);
  // Not compressed, and in no language.
  AppendChunk("iTXt", absl::StrCat("XML:com.adobe.xmp\0\0\0\0\0"sv, kXmp), file);
  AppendChunk("tEXt", "Software\0Likeness"sv, file);
  AppendChunk("tEXt",
              absl::StrCat("Comment\0This image is synthetic, and no photograph. "sv,
                           "A StyleGAN2 generator drew it (fingerprint ", generator, ")."),
              file);
  AppendChunk("IDAT", pixels, file);
  AppendChunk("IEND", "", file);
  return file;
}

}  // namespace likeness::faces
